//! The custom resources `Stack` and `Config`, as they are stored.

mod config;
mod crd;
mod spec;
mod status;

pub use config::{Config, ConfigSpec};
pub use crd::{CRDS, definitions};
pub use spec::{
    CAPABILITIES, DeletionPolicy, DriftDetection, OnFailure, OutputsTarget, ParameterSource,
    SourceKind, Stack, StackSpec, StoreKind, TemplateSource,
};
pub use status::{
    Action, Attempt, FORMAT, Outcome, Ownership, OwnershipBasis, StackResource, StackStatus,
};
