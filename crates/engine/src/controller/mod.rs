//! The controller runtime: the reconcile loop, the wait for CRDs, leader election, metrics and Events.

mod election;
mod events;
mod gate;
mod leadership;
mod logged;
mod managed;
mod metrics;
mod predecessor;
mod reconcile;
mod supervisor;
mod tasks;
#[cfg(test)]
mod tests;

pub use election::{Candidate, Election};
pub use events::{Recorder, Regarding, Severity};
pub use gate::{Gate, Missing};
pub use leadership::Leadership;
pub use logged::LastLogged;
pub use managed::Managed;
pub use metrics::{Meter, Metrics, Queued};
pub use predecessor::Predecessor;
pub use prometheus_client::metrics::gauge::Gauge;
pub use reconcile::{Next, Quiet, Reconcile, run};
pub use supervisor::{Controller, Crashed, NotReady, Operator, Readiness};
pub use tasks::run_each;

use crate::Cluster;

/// The shared services that a controller is given when it starts.
#[derive(Clone)]
pub struct Harness {
    /// The cluster. Its fence is closed while another process leads.
    pub cluster: Cluster,
    /// Whether this process may write.
    pub leadership: Leadership,
    /// The controller's metrics.
    pub meter: Meter,
    /// Where its Events go.
    pub recorder: Recorder,
    /// What keeps the operator from being ready, beside CRDs.
    pub not_ready: NotReady,
}
