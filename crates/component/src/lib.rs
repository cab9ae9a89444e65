//! The Component record, its reconciler, and the up and down runs.

mod apply;
mod compose;
mod context;
pub mod controller;
mod delegate;
mod delegated;
mod delete;
mod error;
pub mod event;
mod flux;
mod hook;
pub mod operand;
mod placed;
pub mod preview;
mod progress;
mod prune;
mod reconciler;
pub mod run;
mod store;
mod teardown;

pub use delete::foreign_objects;
pub use error::{Error, Result};
pub use store::{components, definition};

/// Every delegate that there is. The code that applies and deletes objects knows them only through this list.
const DELEGATES: [&dyn delegate::Delegate; 1] = [&flux::Flux];
