//! Upgrades a cluster node by node, with the resources and the signals of k0s Autopilot.

pub mod api;
mod channel;
mod controller;
pub mod cordon;
pub mod leader;
pub mod machine;
pub mod options;
mod plan;
mod probe;
pub mod progress;
pub mod signal;
pub mod version;
pub mod web;
mod window;

pub use controller::{Settings, controller};

/// The field manager of every write. It is not `windlass`, so that a Plan in a blueprint shows no drift.
pub const FIELD_MANAGER: &str = "windlass-autopilot";
/// The version of the annotations that hold JSON.
const FORMAT: u32 = 1;
