//! Holds the original's Lease, and reads and writes for the pure functions while it does.

mod leftovers;
mod reading;
mod reconciler;

use std::convert::Infallible;

use tokio::time::Instant;
use windlass_component::{Error, operand};
use windlass_engine::{
    Cluster,
    backoff::{Backoff, SHORT},
    controller::{Candidate, Controller, Harness},
    watch::Observer,
};

use self::reconciler::OperandReconciler;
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
    loop {
        harness.leadership.won().await;
        tokio::select! {
            never = repeat(&harness, OperandReconciler::new(&harness, &settings)) => match never {},
            never = repeat(&harness, leftovers::Retired) => match never {},
            never = repeat(&harness, leftovers::PullSecrets) => match never {},
            never = operand::heal(harness.clone(), NAME) => match never {},
            () = harness.leadership.lost() => {}
        }
    }
}

/// Work that is done again whenever something that it read has changed.
trait Chore {
    /// Gives when to look again even if nothing has.
    async fn pass(&mut self, observer: &Observer) -> Result<Option<Instant>, Error>;
}

async fn repeat(harness: &Harness, mut chore: impl Chore) -> Infallible {
    let (observer, mut backoff) = (Observer::new(&harness.cluster), Backoff::default());
    let mut said = String::new();
    loop {
        let outcome = chore.pass(&observer).await;
        harness.meter.reconciled(outcome.is_ok());
        let wake_at = match outcome {
            Ok(wake_at) => {
                (backoff, said) = Default::default();
                wake_at
            }
            Err(error) => {
                let is_race = matches!(&error, Error::Cluster(it) if it.is_conflict());
                if !is_race && said != error.to_string() {
                    tracing::warn!(%error, operand = NAME, "cannot reconcile");
                    said = error.to_string();
                }
                Some(backoff.failed(SHORT))
            }
        };
        observer.release_unread();
        observer.changed(wake_at).await;
    }
}
