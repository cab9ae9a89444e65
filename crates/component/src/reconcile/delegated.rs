//! Waits for the appliers of a record that a delegate drives.

use std::collections::HashMap;

use windlass_engine::{Object, ObjectId, readiness::Health, watch::Observer};

use crate::{
    Result,
    apply::{ObjectSet, Summary, Writes},
    context::Context,
    delegate::{Applier, Delegate},
    progress::{Progress, Reason},
};

/// The readiness of one record's appliers.
pub(crate) struct DelegatedReadiness {
    delegate: &'static dyn Delegate,
    /// Flux withdraws `Ready` at every reconcile, which must not undo what this run has seen.
    has_been_ready: bool,
    /// See [`Applier::requested_at`].
    requested_at: HashMap<ObjectId, Option<Vec<String>>>,
}

impl DelegatedReadiness {
    pub fn new(delegate: &'static dyn Delegate) -> Self {
        Self {
            delegate,
            has_been_ready: false,
            requested_at: HashMap::new(),
        }
    }

    /// Adds to `summary` the health of each applier that is as declared.
    pub async fn update(
        &mut self,
        context: &Context,
        observer: &Observer,
        set: &ObjectSet,
        summary: &mut Summary,
        writes: Writes,
    ) -> Result<()> {
        if self.has_been_ready {
            return Ok(());
        }
        let delegate = self.delegate;
        let is_applier = |it: &&Object| it.is(delegate.applier_kind());
        for live in set.as_declared().filter(is_applier) {
            let id = live.id();
            let requested_at = self.requested_at.entry(id.clone()).or_default();
            let applier = Applier {
                context,
                observer,
                live,
                may_write: writes.changes,
                requested_at,
            };
            summary.hold_up(match delegate.reconcile(applier).await? {
                Health::Current => continue,
                Health::InProgress(why) | Health::Undecided(why, _) => {
                    Progress::working(Reason::Progressing, format!("{id}: {why}"))
                }
                Health::Failed(why) => {
                    Progress::failed(Reason::HealthCheckFailed, format!("{id}: {why}"))
                }
            });
        }
        self.has_been_ready = summary.progress.is_done();
        Ok(())
    }
}
