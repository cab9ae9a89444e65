//! Contends for Autopilot's Lease, and does the leader's work while it is held.

mod events;
mod obstacles;
mod reconciler;

mod standby;
mod survey;

use std::{convert::Infallible, time::Duration};

use windlass_engine::{
    Cluster, Object,
    cluster::Query,
    controller::{Candidate, Controller, Harness, tend_each},
};

use self::reconciler::PlanReconciler;
use crate::{
    api::{CRDS, update_configs},
    channel::ChannelReconciler,
    cordon::{CordonReconciler, has_cordon_work},
    leader::{CORDONING_LABEL, IDENTITY_PREFIX, LEASE, NAMESPACE},
    machine::{Reach, Role},
};

const LEASE_DURATION: Duration = Duration::from_secs(60);

/// What the operator's flags say.
#[derive(Clone)]
pub struct Settings {
    /// Of a ControlNode that names none.
    pub api_port: u16,
    /// A Plan that targets one of these is `Restricted`.
    pub excluded: Vec<Role>,
    /// Between two checks of a periodic channel.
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
    let (cluster, configs) = (&harness.cluster, Query::all(&update_configs()));
    let follow = |config: &Object| {
        ChannelReconciler::new(harness, settings.update_period, config).map(ChannelReconciler::run)
    };
    loop {
        tokio::select! {
            () = harness.leadership.won() => {}
            never = standby::release_plans(operators) => match never {},
        }
        tokio::select! {
            never = PlanReconciler::new(harness, settings).run() => match never {},
            never = run_cordons(cluster, Role::Controller, settings) => match never {},
            never = run_cordons(cluster, Role::Worker, settings) => match never {},
            never = tend_each(cluster, &configs, follow) => match never {},
            () = harness.leadership.lost() => {}
        }
    }
}

async fn run_cordons(cluster: &Cluster, role: Role, settings: &Settings) -> Infallible {
    let start = |object: &Object| {
        let is_needed = has_cordon_work(object);
        is_needed.then(|| {
            CordonReconciler::of_leader(cluster, role, object.name(), settings.api_port).run()
        })
    };
    tend_each(cluster, &Reach::All.query(role, ""), start).await
}
