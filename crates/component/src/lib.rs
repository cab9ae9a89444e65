//! The Component record, its reconciler, and the up and down runs.

pub mod api;
mod apply;
mod compose;
mod context;
pub mod controller;
mod delete;
mod error;
pub mod event;
mod flux;
mod hook;
pub mod known_keys;
pub mod names;
pub mod operand;
mod placed;
pub mod policy;
pub mod preview;
mod progress;
mod prune;
mod reconciler;
pub mod run;
pub mod secret_values;
pub mod spelling;
mod store;
mod teardown;
pub mod template;

pub use delete::foreign_objects;
pub use error::{Error, Result};
pub use store::{components, definition};
