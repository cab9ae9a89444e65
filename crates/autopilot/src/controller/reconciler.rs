//! Reconciles the Plan: observes the machines, decides, stores the status, and then signals nodes.

use std::time::Duration;

use futures::future::join_all;
use jiff::Timestamp;
use serde_json::json;
use tokio::time::Instant;
use windlass_engine::{
    Error, Result,
    backoff::{earliest, instant_of},
    cluster::Patch,
    conditions::whole_seconds,
    controller::{Harness, Managed, Meter, Next, Reconcile},
    watch::Observer,
};

use super::{Settings, blockers::Blockers, events, snapshot::snapshot};
use crate::{
    FIELD_MANAGER,
    api::{FINALIZER, PlanSpec, PlanStatus, Run, plan_id, plans},
    cordon::marker::CordonMarker,
    machine::{Fleet, Machine, Role, Scope},
    options::{Options, after},
    plan::{Inputs, begin, decide},
    probe::Prober,
};

/// Reconciles the Plan.
pub(super) struct PlanReconciler<'a> {
    harness: &'a Harness,
    settings: &'a Settings,
    observer: Observer,
    prober: Prober,
    blockers: Blockers,
}

impl Reconcile for PlanReconciler<'_> {
    type Error = Error;
    const LONGEST_PAUSE: Duration = Duration::from_secs(60);

    fn observer(&self) -> &Observer {
        &self.observer
    }

    async fn reconcile(&mut self) -> Result<Next> {
        let Some(plan) = Managed::one(&self.observer, &plans(), &plan_id()).await? else {
            return Ok(Next::Wait(None));
        };
        let mut plan = plan.written_by(FIELD_MANAGER);
        self.pass(&mut plan).await.map(Next::Wait)
    }

    fn report(&mut self, error: &Error) {
        tracing::warn!(%error, "cannot run the Plan");
    }

    fn meter(&self) -> Option<&Meter> {
        Some(&self.harness.meter)
    }
}

impl<'a> PlanReconciler<'a> {
    pub fn new(harness: &'a Harness, settings: &'a Settings) -> Self {
        let observer = Observer::new(&harness.cluster);
        Self {
            harness,
            settings,
            prober: Prober::new(&observer, settings.api_port),
            blockers: Blockers::default(),
            observer,
        }
    }

    /// Each write of the Plan wakes the next pass.
    async fn pass(&mut self, plan: &mut Managed) -> Result<Option<Instant>> {
        let run = Run::of(plan).map_err(Error::Malformed)?;
        let status = PlanStatus::of(plan);
        let is_new = plan.text("/status/state").is_empty();
        let is_running = status.as_ref().is_some_and(|it| !it.state.is_final());
        match (run, status) {
            (Some(run), Some(status)) if run.begun => {
                return self.advance(plan, &run, &status).await;
            }
            _ if plan.is_terminating() && !is_running => {
                plan.set_finalizer(FINALIZER, false).await?
            }
            // Either only the last write of `start` is missing, or k0s has begun it since.
            (Some(run), _) if is_running && run.is_current(plan) => record(plan, run, true).await?,
            (Some(run), _) if !run.begun && !is_running => self.start(plan).await?,
            _ if is_new => self.start(plan).await?,
            (Some(run), None) if !run.is_current(plan) => self.start(plan).await?,
            (Some(_), None) => {}
            (run, _) => self.adopt(plan, run).await?,
        }
        Ok(None)
    }

    /// The status is k0s's, or that of a run whose spec was edited before any node was signalled.
    async fn adopt(&self, plan: &mut Managed, unbegun: Option<Run>) -> Result<()> {
        let spec = PlanSpec::of(plan).map_err(Error::Malformed)?;
        if unbegun.is_some() && !plan.is_terminating() {
            return self.start(plan).await;
        }
        let run = Run::new(plan, spec, plan.created().unwrap_or_default());
        record(plan, run, true).await
    }

    async fn start(&self, plan: &mut Managed) -> Result<()> {
        let spec = PlanSpec::of(plan).map_err(Error::Malformed)?;
        let fleet = Fleet::observe(&self.observer).await?;
        let (cluster, excluded) = (&self.harness.cluster, &self.settings.excluded);
        let snapshot = snapshot(cluster, &spec, &fleet, excluded).await?;
        let status = begin(&spec, &snapshot);
        let started = start_after_signals(&spec, &fleet, snapshot.now);
        let run = Run::new(plan, spec, started);
        record(plan, run.clone(), false).await?;
        plan.patch(Patch::status(plan, json!(status))).await?;
        events::emit_changes(&self.harness.recorder, plan, None, &status);
        record(plan, run, true).await
    }

    async fn advance(
        &mut self,
        plan: &mut Managed,
        run: &Run,
        status: &PlanStatus,
    ) -> Result<Option<Instant>> {
        let (is_edited, is_deleted) = (!run.is_current(plan), plan.is_terminating());
        let is_held = plan.finalizers().any(|it| it == FINALIZER);
        if !is_held && !is_deleted && !status.state.is_final() {
            return plan.set_finalizer(FINALIZER, true).await.map(|()| None);
        }
        if !is_held && !is_edited && status.state.is_final() {
            return Ok(None);
        }
        let fleet = match Fleet::observe(&self.observer).await {
            // The CRDs are being deleted, and there is nothing left to wait with.
            Err(Error::NotServed { .. }) if is_deleted => {
                return plan.set_finalizer(FINALIZER, false).await.map(|()| None);
            }
            fleet => fleet?,
        };
        let options = Options::of(Some(plan));
        let (blockers, recheck_at) = match status.state.is_final() {
            true => (Vec::new(), None),
            false => self.blockers.find(&self.observer, &options).await,
        };
        let inputs = Inputs {
            run,
            status,
            fleet: &fleet,
            options: &options,
            blockers,
            probe: self.prober.result(&fleet),
            is_edited,
            is_deleted,
            now: Timestamp::now(),
        };
        let decision = decide(&inputs);
        self.prober.probe_if(decision.needs_probe, &fleet);
        if plan.save_status(status, &decision.status).await? {
            events::emit_changes(&self.harness.recorder, plan, Some(status), &decision.status);
        }
        let sending = (decision.signals.iter())
            .map(|(machine, signal)| Scope::All.patch(&self.observer, machine, signal.patch(None)));
        Result::<()>::from_iter(join_all(sending).await)?;
        let is_over = decision.status.state.is_final() || is_deleted;
        match busy_until(&inputs, &decision.status).filter(|_| is_over) {
            Some(until) => return Ok(Some(instant_of(until))),
            None if is_over && is_edited && !is_deleted => self.start(plan).await?,
            None if is_over => plan.set_finalizer(FINALIZER, false).await?,
            None => {}
        }
        Ok(earliest(recheck_at, decision.wake_at.map(instant_of)))
    }
}

async fn record(plan: &mut Managed, mut run: Run, begun: bool) -> Result<()> {
    run.begun = begun;
    plan.patch(Patch::unchanged(plan, run.patch())).await
}

/// Signals have whole seconds, and one from an earlier run with the same `id` must not pass for this run's.
fn start_after_signals(spec: &PlanSpec, fleet: &Fleet, now: Timestamp) -> Timestamp {
    let signals = fleet.all().filter_map(Machine::valid_signal);
    let created = signals
        .filter(|it| it.plan_id == spec.id)
        .filter_map(|it| it.created());
    let later = created.map(|it| after(it, Duration::from_secs(1)));
    whole_seconds(later.fold(now, Timestamp::max))
}

/// While a node of the run is in flight, or a deleted Plan has a cordon left: when to look again.
fn busy_until(inputs: &Inputs<'_>, status: &PlanStatus) -> Option<Timestamp> {
    let busy = status.targets().filter_map(|(command, phase, target)| {
        let machine = inputs.fleet.get(phase.role(), &target.name)?;
        let in_flight = machine.signal_in_flight();
        let in_flight = in_flight.filter(|it| inputs.run.has_sent(it, command.id, phase));
        let due = in_flight.map(|it| inputs.options.abandoned(it));
        let due = due.filter(|it| inputs.now < *it);
        let node = machine.node_name();
        let node = node.and_then(|it| inputs.fleet.get(Role::Worker, it));
        let marker = node.and_then(|it| CordonMarker::of(&it.object));
        let is_cordoned = marker.is_some_and(|it| it.is_ours);
        due.or((inputs.is_deleted && is_cordoned).then_some(Timestamp::MAX))
    });
    busy.min()
}
