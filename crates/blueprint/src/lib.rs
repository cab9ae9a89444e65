//! Renders a document of components into objects: YAML, kustomize, variables and diagnostics.
//!
//! A front end builds a [`Document`](document::Document), and [`render`] reads and checks its files
//! without a cluster. [`Loaded::resolve`] then gives each object its namespace. Plain manifests,
//! kustomizations and blueprints are read here, as an [`Input`](input::Input).

mod check;
mod components;
mod diagnostic;
pub mod document;
pub mod flux;
pub mod graph;
pub mod input;
mod kustomize;
mod loaded;
mod manifest;
pub mod origin;
pub mod parallel;
mod placed;
pub mod remote;
mod render;
mod secret_values;
pub mod source;
pub mod suggest;
mod variables;
pub mod yaml;

pub use check::is_label;
pub use diagnostic::{Blanks, Diagnostic, Diagnostics, Place, Report};
pub use loaded::{Extras, LATER, Loaded};
pub use placed::Placed;
pub use render::{Files, Options, render};
