//! The reconciler of a Component, and its two drivers: the runs of `up` and `down`, and the operator.
//!
//! Each folder uses only those before it: `store`, then `apply` and `delete`, `flux`, `reconcile`, `plan`, and
//! last `run` and `controller`.

mod apply;
mod compose;
mod context;
pub mod controller;
mod delegate;
mod delete;
mod error;
pub mod event;
mod flux;
pub mod operand;
pub mod plan;
mod progress;
mod reconcile;
pub mod run;
mod settled;
mod store;
mod team;
#[cfg(test)]
mod tests;

pub use delete::foreign_objects;
pub use error::{Error, Result};
pub use store::{components, definition, location};

/// Every delegate that there is. The code that applies and deletes objects knows them only through this list.
const DELEGATES: [&dyn delegate::Delegate; 1] = [&flux::Flux];
