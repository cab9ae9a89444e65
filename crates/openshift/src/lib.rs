//! Runs OpenShift's controller manager and route controller manager.
//!
//! `config` and `objects` are a pure function from the cluster's settings to two Components, and `status` one from
//! what is live to conditions. `controller` reads and writes for them.

mod api;
mod config;
mod controller;
mod manager;
mod objects;
mod pull_secrets;
mod settings;
mod status;

pub use controller::controller;
pub use settings::{LeaseSettings, Release, Settings};
