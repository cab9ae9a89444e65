//! Stores the records of one revision for a Sync, and leaves all writes of objects to the operator.
//!
//! It works in rounds. A round plans from the records as they are, as `up` does, and takes the Lease only if it has
//! something to write. Between rounds it renders the charts whose turn has come and watches the Components. Each
//! finished batch of renders, change of values or approval begins another round.

mod deletions;
mod failed;
mod gates;
mod held;
mod observed;
mod plan;
mod renders;
mod report;
#[cfg(test)]
mod tests;
mod write;

use std::{convert::Infallible, time::Duration};

use futures::FutureExt;
use tokio::sync::Mutex;
use windlass_api::{Blueprint, names::BLUEPRINT_LABEL};
use windlass_engine::{
    ObjectId,
    backoff::{Backoff, earliest},
    cluster::Query,
    watch::Observer,
};

pub use self::report::{Blocker, HeldDeletion, SyncOptions, SyncPhase, SyncProgress};
use self::{
    gates::Gates,
    held::HeldList,
    observed::{Freshness, Observed},
    plan::{Planner, Round, SyncPlan},
    renders::Renders,
    write::Writer,
};
use super::{
    Run, Stop,
    synced::{SyncMode, syncs},
};
use crate::{Error, Result, context::Context, controller::all_components, store::RevisionOutcome};

/// The longest pause before a round that was refused is tried again.
const LONGEST_PAUSE: Duration = Duration::from_secs(120);

impl Run {
    /// Stores a revision and follows it until `stop`, which first lets a write under the Lease come to its end.
    ///
    /// `publish` hears how far it has come, and of each error. This future is not `Send`.
    pub async fn sync(
        &self,
        blueprint: &Blueprint,
        options: SyncOptions,
        publish: &dyn Fn(SyncProgress),
        stop: impl Future<Output = Stop>,
    ) {
        let (context, gate) = (self.context(Some(&blueprint.name)), Mutex::new(()));
        let stop = stop.boxed_local().shared();
        let mut follower = Follower {
            planner: Planner {
                run: self,
                context: &context,
                blueprint,
                options: &options,
                values: Observer::new(&context.target),
            },
            writer: Writer {
                run: self,
                context: &context,
                blueprint: &blueprint.name,
                sync: &options.name,
                gate: &gate,
                stop: stop.clone(),
            },
            context: &context,
            query: all_components().labelled(&format!("{BLUEPRINT_LABEL}={}", blueprint.name)),
            observer: Observer::new(&context.system),
            observed: Observed::default(),
            renders: Renders::new(&context),
            publish,
            round: Round::default(),
            is_installed: false,
        };
        let stopped = async {
            stop.await;
            drop(gate.lock().await);
        };
        tokio::select! {
            biased;
            () = stopped => {}
            never = Box::pin(follower.run()) => match never {},
        }
    }
}

/// The state of following one revision, which lasts from round to round.
struct Follower<'a> {
    planner: Planner<'a>,
    writer: Writer<'a>,
    context: &'a Context,
    /// The blueprint's Components.
    query: Query,
    /// Watches them, and the Sync.
    observer: Observer,
    observed: Observed,
    renders: Renders,
    publish: &'a dyn Fn(SyncProgress),
    round: Round,
    is_installed: bool,
}

impl Follower<'_> {
    async fn run(&mut self) -> Infallible {
        let (mut backoff, mut last) = (Backoff::default(), None);
        loop {
            let (stopped, retry_at) = match self.work(last.take()).await {
                Ok(plan) => {
                    backoff.reset();
                    last = plan;
                    continue;
                }
                Err(error) => {
                    let retry_at = backoff.after(&error, LONGEST_PAUSE);
                    (progress_after(&error), retry_at)
                }
            };
            stopped.into_iter().for_each(|it| self.report(it));
            tokio::time::sleep_until(retry_at).await;
        }
    }

    fn report(&self, progress: SyncProgress) {
        (self.publish)(SyncProgress {
            is_stored: self.round.has_stored,
            ..progress
        });
    }

    async fn mode(&self) -> Result<SyncMode> {
        let id = ObjectId::new(syncs().kind, "", self.writer.sync);
        let live = self.observer.one(&syncs(), &id).await?;
        Ok(SyncMode::of(live.as_deref()))
    }

    /// One round, and the wait for the next. Gives the plan that the records now have, if there is one.
    async fn work(&mut self, last: Option<SyncPlan>) -> Result<Option<SyncPlan>> {
        if !self.is_installed {
            // The fence is open until the Lease is first released.
            self.context.store.install().await?;
            self.is_installed = true;
            self.observer.prefetch(&self.query);
        }
        let mode = self.mode().await?;
        let planned = match mode {
            SyncMode::Following => {
                let rendered = self.renders.finished();
                (self.planner.plan(&self.round, rendered, last)).await?
            }
            SyncMode::Paused => Err(SyncProgress::default()),
            SyncMode::Down => Err(plan::down(self.writer.sync)),
        };
        let mut plan = match planned {
            Ok(plan) => plan,
            Err(stopped) => {
                self.renders = Renders::new(self.context);
                self.report(stopped);
                let this = &*self;
                let has_changed = || async move { this.mode().await.ok() != Some(mode) };
                this.observer.until(has_changed).await;
                return Ok(None);
            }
        };
        let deletes = !plan.going.is_empty();
        let failures = self.renders.failures(&plan);
        self.writer.store(&mut plan, &failures).await?;
        self.round = Round {
            has_stored: true,
            ..Round::default()
        };
        self.renders.begin_round(&plan);
        if deletes {
            return Ok(None);
        }
        self.observed.begin_round(&plan);
        self.watch(&mut plan).await?;
        Ok(Some(plan))
    }

    /// Renders and reports until another round is due.
    async fn watch(&mut self, plan: &mut SyncPlan) -> Result<()> {
        let (mut approved, mut held) = (self.planner.options.approved.clone(), None);
        loop {
            let is_approved = *approved.borrow_and_update();
            if self.mode().await? != SyncMode::Following
                || self.renders.is_batch_due()
                || (!is_approved && plan.has_approval())
            {
                return Ok(());
            }
            let view = self.observer.view(&self.query).await?;
            let mut wake_at = None;
            match self.observed.refresh(&view, plan) {
                Freshness::Stale => return Ok(()),
                Freshness::Edited if self.has_other_history(plan).await? => return Ok(()),
                Freshness::Behind(until) => wake_at = Some(until),
                Freshness::Current | Freshness::Edited => {
                    self.renders.start(plan, &view, self.observer.signal());
                    if self.settle(plan, &mut held, is_approved).await? {
                        return Ok(());
                    }
                }
            }
            let wake_at = earliest(wake_at, self.renders.wake_at());
            #[expect(clippy::disallowed_methods, reason = "a run has its own scheduler")]
            let (changed, values) = (
                self.observer.changed(wake_at),
                self.planner.values.changed(None),
            );
            let values_woke = tokio::select! {
                () = changed => false,
                () = values => true,
                () = self.renders.next() => false,
                Ok(()) = approved.changed() => false,
            };
            if values_woke && self.planner.has_other_values(plan).await? {
                return Ok(());
            }
        }
    }

    /// A rollback writes the history before any record.
    async fn has_other_history(&self, plan: &SyncPlan) -> Result<bool> {
        Ok(self.context.store.history(self.writer.blueprint).await? != plan.saved)
    }

    /// Lists the held deletions, closes the revision and reports. Says whether something is to be deleted first.
    async fn settle(
        &mut self,
        plan: &mut SyncPlan,
        held: &mut Option<HeldList>,
        is_approved: bool,
    ) -> Result<bool> {
        let mut assessment = self.observed.assess(plan, &self.renders.blockers());
        let gates = Gates::new(plan, &assessment.unavailable);
        held.take_if(|it| {
            it.awaited
                .as_ref()
                .is_some_and(|it| *it != assessment.unavailable)
        });
        if held.is_none() && gates.may_list() {
            let mut listed = held::list(self.context, plan, &assessment.unavailable).await?;
            listed
                .deletions
                .retain(|it| gates.is_rendered(&it.component));
            *held = Some(listed);
        }
        let deletions = held.as_ref().map_or(Vec::new(), |it| it.deletions.clone());
        let consents = is_approved
            && !plan.has_approval()
            && deletions.iter().any(|it| gates.is_open(&it.component));
        let consented = deletions
            .iter()
            .filter(|_| consents)
            .map(|it| &it.component);
        let due = plan
            .agreed
            .iter()
            .chain(consented)
            .filter(|it| gates.is_open(it));
        self.round.due = due.cloned().collect();
        if !self.round.due.is_empty() {
            self.round.consent = consents.then_some(deletions);
            return Ok(true);
        }
        let latest = (plan.saved.as_ref()).and_then(|it| it.revisions.last());
        let latest = latest.map_or(RevisionOutcome::Ready, |it| it.outcome);
        let is_news = |it: &RevisionOutcome| latest != RevisionOutcome::Ready && *it != latest;
        if let Some(outcome) = assessment.outcome.filter(is_news) {
            self.writer.close(plan, outcome).await?;
        }
        assessment.progress.held = deletions;
        self.report(assessment.progress);
        Ok(false)
    }
}

/// What to report of an error. A round that has only met another writer is simply repeated.
fn progress_after(error: &Error) -> Option<SyncProgress> {
    let phase = match error {
        Error::Superseded | Error::Stopped(_) | Error::LeaseLost(_) => return None,
        _ if error.is_conflict() => return None,
        _ if error.is_transient() => SyncPhase::Progressing,
        _ => SyncPhase::StoreFailed,
    };
    Some(SyncProgress::stopped(phase, error.to_string()))
}
