//! CloudFormation stacks as Kubernetes resources.

mod annotations;
pub mod api;
mod aws;
mod aws_stack;
mod controller;
mod decide;
mod family;
mod inputs;
mod readiness;
mod references;
pub mod relations;
mod secrecy;
mod settings;

pub use api::{CRDS, definitions};
pub use controller::run;
pub use family::Family;
pub use settings::{Pace, Settings};
