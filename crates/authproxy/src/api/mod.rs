//! `AuthProxyWorkload`, as it is stored.

mod status;

pub use status::{FORMAT, ProxyStatus, Takeover, WorkloadStatus};
