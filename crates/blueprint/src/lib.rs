//! Reads manifests, kustomizations, blueprints and Windsor projects into Components.
//!
//! [`load`] reads and checks the files without a cluster. [`Loaded::resolve`] then gives each
//! object its namespace.

mod check;
mod components;
mod diagnostic;
mod document;
mod flux;
mod graph;
mod input;
mod kustomize;
mod load;
mod loaded;
mod manifest;
mod origin;
mod parallel;
mod placed;
mod project;
mod secret_values;
mod source;
mod suggest;
#[cfg(test)]
mod tests;
mod variables;
mod yaml;

pub use diagnostic::{Diagnostic, Diagnostics};
pub use load::{Options, load, load_fetching, name_of};
pub use loaded::Loaded;
pub use project::{Context, Fetch, LATER, Outcome, Project, run_tests};
