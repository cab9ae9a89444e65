//! The custom resource `AuthProxyWorkload`, as it is stored.

mod container;
mod crd;
mod spec;
mod status;

pub use container::{
    AdminServer, Authentication, ContainerSpec, RefreshStrategy, RolloutStrategy, Telemetry,
    Verbatim,
};
pub use crd::{CRDS, FINALIZER, KIND, definitions, resource};
pub use spec::{AuthProxyWorkload, Instance, ProxySpec, WorkloadSelector};
pub use status::{FORMAT, ProxyStatus, Takeover, WorkloadStatus};
