//! The Component record, its reconciler, and the up and down runs.

pub mod api;
pub mod event;
pub mod names;
pub mod policy;
pub mod template;
