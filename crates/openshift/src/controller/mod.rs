//! The controller, which does all reads and writes. It runs while it holds the Lease of OpenShift's own operator.

mod leftovers;
mod reading;
mod reconciler;

use std::convert::Infallible;

use windlass_component::{Error, operand};
use windlass_engine::{
    Cluster,
    controller::{Candidate, Controller, Harness, run},
};

use self::{
    leftovers::{LeftoverReconciler, Leftovers},
    reconciler::OperandReconciler,
};
use crate::{
    Settings,
    api::{CRDS, NAME},
};

/// The controller, which writes only while the operator leads and holds the original's Lease as well.
pub fn controller(name: &'static str, cluster: &Cluster, settings: Settings) -> Controller {
    let candidate = Candidate {
        namespace: settings.lease.namespace.clone(),
        name: settings.lease.name.clone(),
        duration: settings.lease.duration,
        identity: settings.identity.clone(),
        label: None,
        is_dead: settings.is_dead,
    };
    Controller::with_lease(name, &CRDS, cluster, candidate, move |it| {
        lead(it, settings.clone())
    })
}

async fn lead(harness: Harness, settings: Settings) -> Infallible {
    let work = || async {
        tokio::select! {
            never = run(OperandReconciler::new(&harness, &settings)) => never,
            never = run(LeftoverReconciler::new(&harness, Leftovers::Retired)) => never,
            never = run(LeftoverReconciler::new(&harness, Leftovers::PullSecrets)) => never,
            never = operand::heal(harness.clone(), NAME) => never,
        }
    };
    harness.leadership.while_leading(work).await
}

fn log_failure(error: &Error) {
    tracing::warn!(%error, operand = NAME, "cannot reconcile");
}
