//! CloudFormation stacks as Kubernetes resources.
//!
//! A `Stack` is the Kubernetes object, and a stack is what it stands for in AWS. The "originals"
//! are the two operators that this controller replaces: linki's, and its fork by cuppett.

mod annotations;
pub mod api;
mod api_group;
mod aws;
mod aws_stack;
mod controller;
mod decide;
mod inputs;
mod readiness;
mod references;
pub mod relations;
mod secrecy;
mod settings;

pub use api::{CRDS, definitions};
pub use api_group::ApiGroup;
pub use controller::run;
pub use settings::{Intervals, Settings};
