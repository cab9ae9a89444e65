//! Reads manifests, kustomizations and blueprints into Components.
//!
//! [`load`] reads and checks the files without a cluster. [`Loaded::resolve`] then gives each
//! object its namespace.

mod check;
mod diagnostic;
mod document;
mod graph;
mod input;
mod kustomize;
mod load;
mod loaded;
mod manifest;
mod origin;
mod parallel;
mod project;
mod source;
mod suggest;
#[cfg(test)]
mod tests;
mod variables;
mod yaml;

pub use diagnostic::{Diagnostic, Diagnostics};
pub use load::{Options, load};
pub use loaded::Loaded;
pub use project::{Outcome, run_tests};
