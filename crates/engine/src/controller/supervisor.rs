//! The operator process: starts each controller once its CRDs are established, and stops them all.

use std::{convert::Infallible, sync::Arc};

use futures::{FutureExt, future::BoxFuture};
use tokio::{sync::watch, task::JoinSet};

use super::{Candidate, Gate, Harness, Leadership, Metrics, Recorder, election::Election};
use crate::Cluster;

/// A controller that has not started. Starting uses it up, so it cannot start twice.
pub struct Controller {
    name: &'static str,
    crds: &'static [&'static str],
    not_ready: NotReady,
    run: Box<dyn FnOnce(Harness) -> BoxFuture<'static, Infallible> + Send>,
    /// Runs when the operator stops, once the controller has.
    on_stop: Option<BoxFuture<'static, ()>>,
}

impl Controller {
    /// `run` is called once `crds` are established, whether or not this process leads.
    pub fn new<F: Future<Output = Infallible> + Send + 'static>(
        name: &'static str,
        crds: &'static [&'static str],
        run: impl FnOnce(Harness) -> F + Send + 'static,
    ) -> Self {
        let run = Box::new(|harness| run(harness).boxed());
        Self {
            name,
            crds,
            not_ready: NotReady::default(),
            run,
            on_stop: None,
        }
    }

    /// A controller that must also hold a Lease of its own, such as that of the operator that it replaces.
    ///
    /// `lead` runs while the operator leads. Its harness has that Lease's leadership, and a fence that the Lease opens.
    pub fn with_lease<F: Future<Output = Infallible> + Send + 'static>(
        name: &'static str,
        crds: &'static [&'static str],
        cluster: &Cluster,
        candidate: Candidate,
        lead: impl Fn(Harness) -> F + Send + Sync + 'static,
    ) -> Self {
        let cluster = cluster.unfenced();
        let election = Arc::new(Election::new(&cluster, candidate));
        let resigning = election.clone();
        let run = |operator: Harness| async move {
            let harness = Harness {
                cluster,
                leadership: election.leadership(),
                ..operator.clone()
            };
            let contend = || async {
                tokio::select! {
                    never = election.campaign() => never,
                    never = lead(harness.clone()) => never,
                }
            };
            loop {
                operator.leadership.for_one_term(contend).await;
                election.resign().await;
            }
        };
        let resign = async move {
            if resigning.leadership().is_leading() {
                resigning.resign().await;
            }
        };
        Self {
            on_stop: Some(resign.boxed()),
            ..Self::new(name, crds, run)
        }
    }

    /// Keeps the operator unready, for this reason, until the controller says otherwise.
    pub fn not_ready_because(self, what: &str) -> Self {
        self.not_ready.set(vec![what.to_owned()]);
        self
    }

    async fn run_behind(
        self,
        gate: Gate,
        harness: Harness,
        any_started: watch::Sender<bool>,
    ) -> Infallible {
        gate.opened().await;
        tracing::info!(controller = self.name, "controller started");
        any_started.send_replace(true);
        (self.run)(harness).await
    }
}

/// The reasons, beside missing CRDs, why one controller is not ready. Clones share them.
#[derive(Clone, Default)]
pub struct NotReady(Arc<parking_lot::Mutex<Vec<String>>>);

impl NotReady {
    /// One line for each thing; none when the controller is ready.
    pub fn set(&self, lines: Vec<String>) {
        *self.0.lock() = lines;
    }
}

/// The source of a process's readiness probe: each controller's gate, and its other reasons not to be ready.
#[derive(Clone)]
pub struct Readiness(Vec<(Gate, NotReady)>);

impl Readiness {
    /// For a process that has one gate, and no controllers.
    pub fn of(gate: &Gate, not_ready: &NotReady) -> Self {
        Self(vec![(gate.clone(), not_ready.clone())])
    }

    /// One line for each thing that is missing; none when the operator is ready.
    pub fn missing(&self) -> Vec<String> {
        let of = |(gate, not_ready): &(Gate, NotReady)| match &gate.missing()[..] {
            [] => not_ready.0.lock().clone(),
            missing => missing.iter().map(ToString::to_string).collect(),
        };
        let mut lines: Vec<_> = self.0.iter().flat_map(of).collect();
        lines.sort();
        lines.dedup();
        lines
    }
}

/// The error when a task of the operator has panicked, and the others were stopped.
#[derive(Debug, thiserror::Error)]
#[error("internal error: {0}")]
pub struct Crashed(#[from] tokio::task::JoinError);

/// The controllers of one process, with their shared leader election and metrics.
pub struct Operator {
    cluster: Cluster,
    controllers: Vec<(Controller, Gate)>,
    election: Option<Arc<Election>>,
    leadership: Leadership,
    metrics: Arc<Metrics>,
}

impl Operator {
    /// Sends nothing yet. With no `candidate` there is no election, and it always leads.
    pub fn new(
        cluster: Cluster,
        controllers: Vec<Controller>,
        candidate: Option<Candidate>,
    ) -> Self {
        let election = candidate.map(|candidate| Arc::new(Election::new(&cluster, candidate)));
        let leadership = election
            .as_deref()
            .map_or_else(Leadership::always, Election::leadership);
        let gated = |controller: Controller| {
            let gate = Gate::new(&cluster, controller.crds);
            (controller, gate)
        };
        Self {
            controllers: controllers.into_iter().map(gated).collect(),
            metrics: Arc::new(Metrics::new(leadership.clone())),
            cluster,
            election,
            leadership,
        }
    }

    /// For a readiness probe.
    pub fn readiness(&self) -> Readiness {
        let of = |(it, gate): &(Controller, Gate)| (gate.clone(), it.not_ready.clone());
        Readiness(self.controllers.iter().map(of).collect())
    }

    /// For a metrics endpoint.
    pub fn metrics(&self) -> Arc<Metrics> {
        self.metrics.clone()
    }

    /// Runs until `stop`, then stops writing and releases the Lease.
    pub async fn run(mut self, stop: impl Future) -> Result<(), Crashed> {
        let any_started = watch::Sender::new(false);
        let stop_hooks = self.controllers.iter_mut();
        let stop_hooks = Vec::from_iter(stop_hooks.filter_map(|(it, _)| it.on_stop.take()));
        let mut tasks = self.spawn_controllers(&any_started);
        if let Some(election) = self.election.clone() {
            let mut started = any_started.subscribe();
            tasks.spawn(async move {
                // A process that can run no controller must not keep the Lease from one that can.
                let _ = started.wait_for(|started| *started).await;
                election.campaign().await
            });
        }
        let outcome = tokio::select! {
            _ = stop => Ok(()),
            Some(Err(panic)) = tasks.join_next() => Err(panic.into()),
        };
        tasks.shutdown().await;
        self.cluster.fence().close();
        futures::future::join_all(stop_hooks).await;
        if let Some(election) = self.election.filter(|_| *any_started.borrow()) {
            election.resign().await;
        }
        outcome
    }

    fn spawn_controllers(&mut self, any_started: &watch::Sender<bool>) -> JoinSet<Infallible> {
        let (mut tasks, recorder) = (JoinSet::new(), Recorder::start(&self.cluster));
        for (controller, gate) in self.controllers.drain(..) {
            let harness = Harness {
                cluster: self.cluster.clone(),
                leadership: self.leadership.clone(),
                meter: self.metrics.meter(controller.name),
                recorder: recorder.clone(),
                not_ready: controller.not_ready.clone(),
            };
            tasks.spawn(controller.run_behind(gate.clone(), harness, any_started.clone()));
            tasks.spawn(async move { gate.follow().await });
        }
        tasks
    }
}
