//! CloudFormation stacks as Kubernetes resources.

pub mod api;
mod family;
pub mod references;

pub use api::{CRDS, definitions};
pub use family::Family;
