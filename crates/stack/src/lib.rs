//! CloudFormation stacks as Kubernetes resources.

pub mod api;
mod aws;
mod controller;
mod decide;
mod family;
mod found;
mod inputs;
mod references;
pub mod relations;
mod requests;
mod secrecy;
mod settings;
mod standing;

pub use api::{CRDS, definitions};
pub use controller::run;
pub use family::Family;
pub use settings::{Pace, Settings};
