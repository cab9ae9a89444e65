//! Contends for Autopilot's Lease, and does the leader's work while it is held.

mod blockers;
mod events;
mod reconciler;
mod snapshot;
mod standby;

use std::{convert::Infallible, time::Duration};

use windlass_engine::{
    Cluster,
    controller::{Candidate, Controller, Harness, run},
    watch::Observer,
};

use self::{reconciler::PlanReconciler, standby::StandbyReconciler};
use crate::{
    api::CRDS,
    channel, cordon,
    leader::{CORDONING_LABEL, IDENTITY_PREFIX, LEASE, NAMESPACE},
    machine::Role,
};

const LEASE_DURATION: Duration = Duration::from_secs(60);

/// The controller's settings, from the operator's flags.
#[derive(Clone)]
pub struct Settings {
    /// The API server's port, for a ControlNode that names none.
    pub api_port: u16,
    /// A Plan that targets one of these is `Restricted`.
    pub excluded: Vec<Role>,
    /// The time between two checks of a periodic channel.
    pub update_period: Duration,
    /// This process's name, which no other has. It must fit in a label, after [`IDENTITY_PREFIX`].
    pub identity: String,
    /// Whether the process that a holder's identity ends with is known to be dead.
    pub is_dead: fn(&str) -> bool,
}

/// The controller, which writes only while the operator leads and holds Autopilot's Lease as well.
pub fn controller(name: &'static str, cluster: &Cluster, settings: Settings) -> Controller {
    let candidate = Candidate {
        namespace: NAMESPACE.to_owned(),
        name: LEASE.to_owned(),
        duration: LEASE_DURATION,
        identity: format!("{IDENTITY_PREFIX}{}", settings.identity),
        label: Some(CORDONING_LABEL),
        is_dead: settings.is_dead,
    };
    let operators = cluster.clone();
    Controller::with_lease(name, &CRDS, cluster, candidate, move |harness| {
        let (operators, settings) = (operators.clone(), settings.clone());
        async move { lead(&harness, &operators, &settings).await }
    })
}

async fn lead(harness: &Harness, operators: &Cluster, settings: &Settings) -> Infallible {
    let (cluster, leadership) = (&harness.cluster, &harness.leadership);
    let work = || async {
        tokio::select! {
            never = run(PlanReconciler::new(harness, settings)) => never,
            never = cordon::run_as_leader(cluster, Role::Controller, settings.api_port) => never,
            never = cordon::run_as_leader(cluster, Role::Worker, settings.api_port) => never,
            never = channel::run(harness, settings.update_period) => never,
        }
    };
    let standby = || run(StandbyReconciler(Observer::new(operators)));
    tokio::select! {
        never = leadership.while_leading(work) => never,
        never = leadership.while_standing_by(standby) => never,
    }
}
