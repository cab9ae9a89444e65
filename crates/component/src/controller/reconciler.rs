//! The task of one Component: look, act, write the status, and sleep until something changes.

use std::{sync::Arc, time::Duration};

use tokio::time::Instant;
use windlass_engine::{
    backoff::{Retryable, earliest},
    controller::{Meter, Next, Quiet, Reconcile},
    watch::{Observer, View},
};

use super::{
    Shared,
    activity::Activity,
    all_components,
    basis::{Basis, Lease},
    operand_of,
};
use crate::{
    Error, Result,
    context::Context,
    progress::{Phase, Progress, Reason},
    reconcile::Memory,
    store::{Record, component_id},
};

/// A message that only changes its wording is written at most this often.
const STATUS_DELAY: Duration = Duration::from_secs(1);
/// Watches drive everything. This is only a net.
const RESYNC: Duration = Duration::from_secs(600);

enum Whereabouts {
    Here(Activity),
    /// On the workbench, or dropped from it. This is all that reading the record again would not bring back.
    Aside(Memory),
}

/// Reconciles one Component. It must stay small, as there can be 10,000.
pub(super) struct ComponentReconciler {
    shared: Arc<Shared>,
    name: String,
    context: Context,
    observer: Observer,
    /// Watches the Lease during a pass.
    sentry: Observer,
    /// What was last seen, and since when.
    basis: Option<(Basis, Instant)>,
    /// What is being done, and for which generation.
    activity: Option<(Whereabouts, Option<i64>)>,
    status_due: Option<Instant>,
    unready_since: Option<Instant>,
}

impl Retryable for Error {
    fn is_transient(&self) -> bool {
        Error::is_transient(self)
    }

    fn is_conflict(&self) -> bool {
        Error::is_conflict(self)
    }
}

impl Reconcile for ComponentReconciler {
    type Error = Error;
    const LONGEST_PAUSE: Duration = Duration::from_secs(30);
    const QUIET: Quiet = Quiet::Transient;
    const CANNOT_WATCH: &str = "cannot watch Components";

    fn observer(&self) -> &Observer {
        &self.observer
    }

    async fn reconcile(&mut self) -> Result<Next> {
        let shared = self.shared.clone();
        let next = shared.workbench.in_turn(|| self.step()).await;
        if let Err(error) = &next {
            tracing::debug!(component = self.name, %error, "a pass failed");
            self.activity.take_if(|_| !error.is_transient());
        }
        next
    }

    fn report(&mut self, error: &Error) {
        tracing::warn!(component = self.name, %error, "cannot reconcile");
    }

    fn meter(&self) -> Option<&Meter> {
        Some(&self.shared.harness.meter)
    }

    /// A pass that comes to a status counts itself, by what that status says.
    fn count(meter: &Meter, error: Option<&Error>) {
        if error.is_some() {
            meter.reconciled(false);
        }
    }
}

impl ComponentReconciler {
    pub fn new(shared: &Arc<Shared>, name: String) -> Self {
        let (cluster, reporter) = (&shared.harness.cluster, shared.chronicle.reporter(&name));
        Self {
            context: shared.context.reporting_to(reporter),
            shared: shared.clone(),
            name,
            observer: Observer::new(cluster),
            sentry: Observer::new(cluster),
            basis: None,
            activity: None,
            status_due: None,
            unready_since: None,
        }
    }

    async fn step(&mut self) -> Result<Next> {
        let all = self.observer.view(&all_components()).await?;
        let component = all.get(&component_id(&self.name));
        let Some(component) = component.filter(|it| operand_of(it) == self.shared.operand) else {
            self.shared.workbench.take_up(&self.name);
            self.context.settled.publish(&self.name, Default::default());
            self.shared.chronicle.follow(&self.name, None);
            return Ok(Next::Finished);
        };
        let (basis, since) = self.rest_on(Basis::read(&self.observer, &all, &component).await?);
        self.activity
            .take_if(|(_, generation)| *generation < component.generation());
        if self.activity.is_none() {
            self.context.settled.expect(&self.name);
            let uid = Some(component.uid());
            self.shared.chronicle.follow(&self.name, uid);
        }
        if let Some(until) = basis.lease.held_until(since) {
            return Ok(Next::Wait(Some(until)));
        }
        // A pass that a run interrupts is forgotten, for it may have stopped anywhere.
        let activity = self.activity.take();
        let sentry = std::mem::replace(&mut self.sentry, Observer::new(&self.context.system));
        let wake_at = tokio::select! {
            wake_at = self.act(activity, &basis, &all, component.generation()) => wake_at,
            () = basis.lease.changes(&sentry) => Ok(Instant::now()),
        };
        self.sentry = sentry;
        Ok(Next::Wait(Some(wake_at?)))
    }

    fn rest_on(&mut self, basis: Basis) -> (Basis, Instant) {
        if self.basis.take_if(|(known, _)| *known != basis).is_some() {
            self.activity = None;
        }
        self.context.store.forget_key_unless(basis.key.as_deref());
        self.basis.get_or_insert((basis, Instant::now())).clone()
    }

    async fn act(
        &mut self,
        activity: Option<(Whereabouts, Option<i64>)>,
        basis: &Basis,
        all: &View,
        seen: Option<i64>,
    ) -> Result<Instant> {
        let Lease { name, version, .. } = &basis.lease;
        let context = self.context.while_lease_is(name, version.clone());
        let aside = self.shared.workbench.take_up(&self.name);
        let mut activity = match (activity, aside) {
            (Some((Whereabouts::Here(activity), _)), _)
            | (Some((Whereabouts::Aside(_), _)), Some(activity)) => activity,
            (known, _) => {
                let mut loaded = Activity::load(&context, &self.name, basis).await?;
                if let (Some((Whereabouts::Aside(memory), _)), Activity::Reconciling(reconciler)) =
                    (known, &mut loaded)
                {
                    reconciler.recall(memory);
                }
                loaded
            }
        };
        if !matches!(activity, Activity::Reconciling(_)) {
            context.settled.publish(&self.name, Default::default());
        }
        let wake_at = self.pass(&context, &mut activity, all).await;
        // What could not be read is read again when the task next wakes.
        if !matches!(&activity, Activity::Resting(_, progress) if progress.phase == Phase::Failed) {
            let record = activity.record();
            let generation = record.and_then(|it| it.stored.metadata.generation);
            let memory = match &activity {
                Activity::Reconciling(reconciler) if wake_at.is_ok() => reconciler.memory(),
                _ => None,
            };
            let whereabouts = match memory {
                Some(memory) => {
                    self.shared.workbench.put_aside(&self.name, activity);
                    Whereabouts::Aside(memory)
                }
                None => Whereabouts::Here(activity),
            };
            self.activity = Some((whereabouts, generation.max(seen)));
        }
        wake_at
    }

    async fn pass(
        &mut self,
        context: &Context,
        activity: &mut Activity,
        all: &View,
    ) -> Result<Instant> {
        let Some(guarded) = activity.record().map(|record| context.for_record(record)) else {
            return Ok(Instant::now() + RESYNC);
        };
        let began = Instant::now();
        let passed = activity.pass(&guarded, &self.observer, all, &self.shared.topologies);
        let progress = match passed.await {
            Err(error) if !error.is_transient() => {
                Some(Progress::failed(Reason::RequestFailed, error))
            }
            passed => passed?,
        };
        let (Some(progress), Some(record)) = (progress, activity.record()) else {
            return Ok(Instant::now() + RESYNC);
        };
        self.write_status(context, record, &progress, began).await?;
        let is_ok = progress.phase != Phase::Failed && progress.reason != Reason::RequestFailed;
        self.shared.harness.meter.reconciled(is_ok);
        let interval = record.spec.interval.filter(|it| !it.0.is_zero());
        let interval = interval.map_or(RESYNC, |it| it.0);
        let latest = match progress.phase {
            Phase::Failed => record.spec.retry_within().min(interval),
            _ => interval,
        };
        let latest = Instant::now() + latest.clamp(STATUS_DELAY, RESYNC * 144);
        Ok(earliest(progress.wake_at, self.status_due).map_or(latest, |at| at.min(latest)))
    }

    async fn write_status(
        &mut self,
        context: &Context,
        record: &mut Record,
        progress: &Progress,
        began: Instant,
    ) -> Result<()> {
        if !record.was_ready() {
            self.unready_since.get_or_insert(began);
        }
        record.show(progress);
        let now = Instant::now();
        if record.status == record.written {
            self.status_due = None;
            return Ok(());
        }
        if record.differs_only_in_words()
            && *self.status_due.get_or_insert(now + STATUS_DELAY) > now
        {
            return Ok(());
        }
        self.status_due = None;
        context.for_record(record).confirm().await?;
        let before = record.written.clone();
        context.store.save_status(record).await?;
        let chronicle = &self.shared.chronicle;
        chronicle.status_changed(&self.name, &before, &record.written);
        if let Some(since) = self.unready_since.take_if(|_| record.was_ready()) {
            self.shared.harness.meter.became_ready(since.elapsed());
        }
        Ok(())
    }
}
