//! CloudFormation stacks as Kubernetes resources.

pub mod api;
mod family;
pub mod references;
pub mod relations;

pub use api::{CRDS, definitions};
pub use family::Family;
