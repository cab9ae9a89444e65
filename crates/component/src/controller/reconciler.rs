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
    all_components, is_synced, operand_of,
    preconditions::{Lease, Preconditions},
};
use crate::{
    Error, Result,
    context::Context,
    progress::{Phase, Progress, Reason},
    reconcile::SavedState,
    store::{Record, component_id},
};

/// A message that only changes its wording is written at most this often.
const STATUS_DELAY: Duration = Duration::from_secs(1);
/// Watches drive everything. This is only a net.
const RESYNC: Duration = Duration::from_secs(600);

/// The place where a reconciler's [`Activity`] is kept between passes.
enum ActivitySlot {
    Held(Activity),
    /// In the shared cache, or evicted from it. This is all that reading the record again would not bring back.
    Cached(SavedState),
}

/// Reconciles one Component. It must stay small, as there can be 10,000.
pub(super) struct ComponentReconciler {
    shared: Arc<Shared>,
    name: String,
    context: Context,
    observer: Observer,
    /// Watches the Lease during a pass.
    lease_observer: Observer,
    /// What was last seen, and since when.
    preconditions: Option<(Preconditions, Instant)>,
    /// What is being done, and for which generation.
    activity: Option<(ActivitySlot, Option<i64>)>,
    status_due: Option<Instant>,
    /// See [`Record::between_passes`].
    not_before: Option<Instant>,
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
        if let Some(time) = self.not_before.take().filter(|it| *it > Instant::now()) {
            tokio::time::sleep_until(time).await;
        }
        let shared = self.shared.clone();
        let next = shared.cache.in_turn(|| self.step()).await;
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
        let (cluster, reporter) = (&shared.harness.cluster, shared.recorder.reporter(&name));
        Self {
            context: shared.context.reporting_to(reporter),
            shared: shared.clone(),
            name,
            observer: Observer::new(cluster),
            lease_observer: Observer::new(cluster),
            preconditions: None,
            activity: None,
            status_due: None,
            not_before: None,
            unready_since: None,
        }
    }

    async fn step(&mut self) -> Result<Next> {
        let all = self.observer.view(&all_components()).await?;
        let component = all.get(&component_id(&self.name));
        let Some(component) = component.filter(|it| operand_of(it) == self.shared.operand) else {
            self.shared.cache.take(&self.name);
            self.context.settled.publish(&self.name, Default::default());
            self.shared.recorder.follow(&self.name, None);
            return Ok(Next::Finished);
        };
        // A Sync takes the Lease for each commit. That wakes only the Components that it writes, and any other finds
        // the new Lease when something else wakes it.
        let is_synced = is_synced(&component);
        let of_lease = if is_synced {
            &self.lease_observer
        } else {
            &self.observer
        };
        let preconditions = Preconditions::read(&self.observer, of_lease, &all, &component).await?;
        let (preconditions, since) = self.update_preconditions(preconditions, is_synced);
        self.activity
            .take_if(|(_, generation)| *generation < component.generation());
        if self.activity.is_none() {
            self.context.settled.expect(&self.name);
            let uid = Some(component.uid());
            self.shared.recorder.follow(&self.name, uid);
        }
        if let Some(until) = preconditions.lease.held_until(since) {
            return self.wait_on_lease(&preconditions.lease, until).await;
        }
        // A pass that a run interrupts is forgotten, for it may have stopped anywhere.
        let activity = self.activity.take();
        let lease_observer = std::mem::replace(
            &mut self.lease_observer,
            Observer::new(&self.context.system),
        );
        let wake_at = tokio::select! {
            wake_at = self.act(activity, &preconditions, &all, component.generation()) => wake_at,
            () = preconditions.lease.changes(&lease_observer) => Ok(Instant::now()),
        };
        self.lease_observer = lease_observer;
        let wake_at = wake_at?;
        if let Some((ActivitySlot::Cached(_) | ActivitySlot::Held(Activity::Reconciling(_)), _)) =
            self.activity
        {
            return Ok(Next::Wait(Some(wake_at)));
        }
        self.wait_on_lease(&preconditions.lease, wake_at).await
    }

    /// Waits until then, or until the Lease has changed.
    async fn wait_on_lease(&mut self, lease: &Lease, until: Instant) -> Result<Next> {
        let is_same = Lease::read(&self.observer, &lease.name).await? == *lease;
        Ok(Next::Wait(Some(if is_same {
            until
        } else {
            Instant::now()
        })))
    }

    fn update_preconditions(
        &mut self,
        preconditions: Preconditions,
        is_synced: bool,
    ) -> (Preconditions, Instant) {
        if let Some((known, _)) = (self.preconditions).take_if(|(known, _)| *known != preconditions)
        {
            // The record is read again. But a commit to another Component must not give this one more time.
            let goes_on = is_synced && known.differs_only_in_lease(&preconditions);
            self.shared.cache.take(&self.name);
            self.activity = match self.activity.take().filter(|_| goes_on) {
                Some((ActivitySlot::Held(Activity::Reconciling(reconciler)), generation)) => {
                    Some((ActivitySlot::Cached(reconciler.timer()), generation))
                }
                Some((ActivitySlot::Held(_), _)) => None,
                cached => cached,
            };
        }
        self.context
            .store
            .forget_key_unless(preconditions.key.as_deref());
        self.preconditions
            .get_or_insert((preconditions, Instant::now()))
            .clone()
    }

    async fn act(
        &mut self,
        activity: Option<(ActivitySlot, Option<i64>)>,
        preconditions: &Preconditions,
        all: &View,
        seen: Option<i64>,
    ) -> Result<Instant> {
        let Lease { name, version, .. } = &preconditions.lease;
        let context = self.context.while_lease_is(name, version.clone());
        let cached = self.shared.cache.take(&self.name);
        let mut activity = match (activity, cached) {
            (Some((ActivitySlot::Held(activity), _)), _)
            | (Some((ActivitySlot::Cached(_), _)), Some(activity)) => activity,
            (known, _) => {
                let mut loaded = Activity::load(&context, &self.name, preconditions).await?;
                if let (
                    Some((ActivitySlot::Cached(saved_state), _)),
                    Activity::Reconciling(reconciler),
                ) = (known, &mut loaded)
                {
                    reconciler.restore(saved_state);
                }
                loaded
            }
        };
        if !matches!(activity, Activity::Reconciling(_)) {
            context.settled.publish(&self.name, Default::default());
        }
        let wake_at = self.pass(&context, &mut activity, all).await;
        // What could not be read is read again when the task next wakes.
        if !matches!(&activity, Activity::Idle(_, progress) if progress.phase == Phase::Failed) {
            let record = activity.record();
            let generation = record.and_then(|it| it.stored.metadata.generation);
            let saved_state = match &activity {
                Activity::Reconciling(reconciler) if wake_at.is_ok() => reconciler.saved_state(),
                _ => None,
            };
            let slot = match saved_state {
                Some(saved_state) => {
                    self.shared.cache.insert(&self.name, activity);
                    ActivitySlot::Cached(saved_state)
                }
                None => ActivitySlot::Held(activity),
            };
            self.activity = Some((slot, generation.max(seen)));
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
        let passed = activity.pass(&guarded, &self.observer, all, &self.shared.topology_cache);
        let progress = match passed.await {
            Err(error) if !error.is_transient() => {
                Some(Progress::failed(Reason::RequestFailed, error))
            }
            passed => passed?,
        };
        let (Some(progress), Some(record)) = (progress, activity.record()) else {
            return Ok(Instant::now() + RESYNC);
        };
        self.not_before = Some(Instant::now() + record.between_passes());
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
        let recorder = &self.shared.recorder;
        recorder.status_changed(&self.name, &before, &record.written);
        if let Some(since) = self.unready_since.take_if(|_| record.was_ready()) {
            self.shared.harness.meter.became_ready(since.elapsed());
        }
        Ok(())
    }
}
