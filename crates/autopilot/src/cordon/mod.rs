//! Cordons, drains and uncordons a machine for its signal. The leader does that, or under an old k0s leader the agent.

mod cleanup;
mod drain;
pub mod marker;

use std::{convert::Infallible, sync::Arc, time::Duration};

use jiff::Timestamp;
use serde_json::Value;
use tokio::time::Instant;
use windlass_engine::{
    Cluster, Error, Object, Resource, Result,
    backoff::{earliest, instant_of},
    controller::{Next, Reconcile, run_each},
    kinds, lease,
    watch::Observer,
};

use self::{drain::Drain, marker::CordonMarker};
use crate::{
    api::{Run, plan_id, plans},
    leader::{CORDONING_LABEL, Leader, node_lease_id},
    machine::{Fleet, Machine, Role, Scope},
    options::Options,
    plan::Probe,
    probe::Prober,
    signal::{Note, Signal, Step},
};

/// Looks after the cordons of all machines of one role.
pub(crate) async fn run_as_leader(cluster: &Cluster, role: Role, api_port: u16) -> Infallible {
    let probed_port = (role == Role::Controller).then_some(api_port);
    run(cluster, Scope::All, role, "", probed_port).await
}

/// Looks after the cordon of an agent's own Node or ControlNode.
pub async fn run_as_agent(cluster: &Cluster, role: Role, name: &str) -> Infallible {
    run(cluster, Scope::Own, role, name, None).await
}

async fn run(
    cluster: &Cluster,
    scope: Scope,
    role: Role,
    name: &str,
    probed_port: Option<u16>,
) -> Infallible {
    let key = |machine: &Object| has_cordon_work(machine).then(|| machine.name().to_owned());
    let reconciler = |name| {
        let observer = Observer::new(cluster);
        CordonReconciler {
            prober: probed_port.map(|port| Prober::new(&observer, port)),
            observer,
            scope,
            role,
            name,
            drain: Drain::default(),
        }
    };
    let start = |names: Vec<String>| names.into_iter().map(reconciler);
    run_each(cluster, &scope.query(role, name), key, start).await
}

/// Reconciles the cordon of one machine, and finishes once that is gone or has no cordon work.
struct CordonReconciler {
    observer: Observer,
    /// The leader sees all machines, and an agent its own.
    scope: Scope,
    role: Role,
    name: String,
    drain: Drain,
    /// Probes a controller's API server. It is set only when the leader runs this reconciler.
    prober: Option<Prober>,
}

/// The Plan, if there is one, and its options.
struct PlanContext {
    plan: Option<Arc<Object>>,
    options: Options,
}

impl PlanContext {
    fn is_deleted(&self) -> bool {
        self.plan.as_ref().is_none_or(|it| it.is_terminating())
    }

    fn reason_to_cancel(&self, machine: &Machine, signal: &Signal) -> Option<String> {
        let deleted = self.plan.as_deref().filter(|it| it.is_terminating());
        let run = deleted.and_then(|it| Run::of(it).ok()?);
        if signal.is_cancellable() && run.is_some_and(|it| it.spec.id == signal.plan_id) {
            return Some("the Plan was deleted".to_owned());
        }
        // At any step: an agent that comes back later must not go on, for the node may have pods again.
        let is_overdue = self.options.due(signal) <= Timestamp::now();
        is_overdue.then(|| self.options.overdue(signal, &machine.reason()))
    }
}

/// Whether a machine has a signal in flight, or a marker that is yet to be removed.
fn has_cordon_work(object: &Object) -> bool {
    matches!(Signal::of(object), Ok(Some(signal)) if signal.is_in_flight())
        || CordonMarker::of(object).is_some()
}

async fn node_lease(observer: &Observer, machine: &Machine) -> Result<Option<Arc<Object>>> {
    let leases = Resource::built_in(kinds::LEASE);
    observer.one(&leases, &node_lease_id(machine.name())).await
}

/// What a restarted Node still lacks before it can take pods.
pub async fn unhealthy_reason(
    observer: &Observer,
    node: &Machine,
    restarted: Timestamp,
) -> Result<Option<String>> {
    let lease = node_lease(observer, node).await?;
    // A Node stays Ready for a while after its kubelet has stopped.
    if lease.and_then(|it| lease::renewed(&it)) <= Some(restarted) {
        let why = "its kubelet has not renewed its Lease since the restart";
        return Ok(Some(why.to_owned()));
    }
    Ok((!node.is_ready()).then(|| "its Node is not Ready".to_owned()))
}

impl Reconcile for CordonReconciler {
    type Error = Error;
    const LONGEST_PAUSE: Duration = Duration::from_secs(30);

    fn observer(&self) -> &Observer {
        &self.observer
    }

    async fn reconcile(&mut self) -> Result<Next> {
        let machine = self.get(self.role, &self.name).await?;
        match machine.filter(|it| has_cordon_work(&it.object)) {
            Some(machine) => self.pass(&machine).await.map(Next::Wait),
            None => Ok(Next::Finished),
        }
    }

    fn report(&mut self, error: &Error) {
        tracing::warn!(node = self.name, %error, "cannot see to the cordon");
    }
}

impl CordonReconciler {
    async fn pass(&mut self, machine: &Machine) -> Result<Option<Instant>> {
        let (is_leader, takes_cordons) = match self.scope {
            Scope::All => (true, true),
            Scope::Own => match Leader::k0s(&self.observer).await? {
                Some(leader) => (false, !leader.drains),
                None => return Ok(None),
            },
        };
        let plan = self.observer.one(&plans(), &plan_id()).await?;
        let context = PlanContext {
            options: Options::of(plan.as_deref()),
            plan,
        };
        let mut wake_at = self.cleanup(machine, &context).await?;
        if let Some(signal) = machine.signal_in_flight() {
            let is_ours = match signal.step() {
                Some(Step::Cordoning | Step::UnCordoning) => {
                    takes_cordons && !(is_leader && self.drains_itself(machine).await?)
                }
                _ => is_leader,
            };
            if is_ours {
                wake_at = earliest(wake_at, self.follow(machine, signal, &context).await?);
            }
        }
        Ok(wake_at)
    }

    /// Whether the machine drains itself, as a k0s node from before central cordoning does.
    async fn drains_itself(&self, machine: &Machine) -> Result<bool> {
        if machine.node_name().is_none() {
            return Ok(false);
        }
        let lease = node_lease(&self.observer, machine).await?;
        Ok(lease.is_none_or(|it| it.label(CORDONING_LABEL).is_none()))
    }

    async fn follow(
        &mut self,
        machine: &Machine,
        signal: &Signal,
        context: &PlanContext,
    ) -> Result<Option<Instant>> {
        if let Some(reason) = context.reason_to_cancel(machine, signal) {
            self.advance(machine, signal, Step::Failed, &reason).await?;
            return Ok(None);
        }
        let retry = match signal.step() {
            Some(Step::Cordoning) => self.cordon(machine, signal, &context.options).await?,
            Some(Step::UnCordoning) => self.uncordon(machine, signal).await.map(|()| None)?,
            _ => None,
        };
        let due = instant_of(context.options.due(signal));
        Ok(earliest(retry, Some(due)))
    }

    async fn cordon(
        &mut self,
        machine: &Machine,
        signal: &Signal,
        options: &Options,
    ) -> Result<Option<Instant>> {
        let Some(name) = machine.node_name() else {
            return self.release(machine, signal).await.map(|()| None);
        };
        let Some(node) = self.get(Role::Worker, name).await? else {
            self.explain(machine, signal, &missing(name)).await?;
            return Ok(None);
        };
        if let Some(fault) = options.faults.first() {
            return self.explain(machine, signal, fault).await.map(|()| None);
        }
        if let Some(change) = CordonMarker::for_signal(&node, machine, signal).cordon(&node) {
            // The write wakes the next pass.
            return self.patch(&node, change).await.map(|()| None);
        }
        match self.drain.pass(&self.observer, name, options).await? {
            None => self.release(machine, signal).await.map(|()| None),
            Some((why, retry)) => self.explain(machine, signal, &why).await.map(|()| retry),
        }
    }

    /// Lets a drained machine restart. Another controller may have failed during the download and the drain.
    async fn release(&mut self, machine: &Machine, signal: &Signal) -> Result<()> {
        if let Some(prober) = &mut self.prober {
            let fleet = Fleet::observe(&self.observer).await?;
            let answer = prober.result(&fleet);
            prober.probe_if(answer != Probe::Passed, &fleet);
            match answer {
                Probe::Passed => {}
                Probe::Unknown => return Ok(()),
                Probe::Failed(why) => return self.explain(machine, signal, &why).await,
            }
        }
        self.advance(machine, signal, Step::ApplyingUpdate, "")
            .await
    }

    async fn uncordon(&self, machine: &Machine, signal: &Signal) -> Result<()> {
        if let Some(name) = machine.node_name() {
            let Some(node) = self.get(Role::Worker, name).await? else {
                return self.explain(machine, signal, &missing(name)).await;
            };
            // A k0s node does not say when it restarted, but had by the end of the second in which it wrote this step.
            let written = signal.step_started();
            let written =
                written.and_then(|it| it.checked_add(jiff::SignedDuration::from_secs(1)).ok());
            let restarted = machine.restarted().or(written).unwrap_or_default();
            if let Some(why) = unhealthy_reason(&self.observer, &node, restarted).await? {
                return self.explain(machine, signal, &why).await;
            }
            // With no marker, it was a k0s leader that cordoned.
            if node.is_cordoned() && CordonMarker::of(&node.object).is_none_or(|it| it.is_ours) {
                let change = CordonMarker::for_signal(&node, machine, signal).lift();
                return self.patch(&node, change).await;
            }
        }
        self.advance(machine, signal, Step::Completed, "").await
    }

    async fn get(&self, role: Role, name: &str) -> Result<Option<Machine>> {
        self.scope.get(&self.observer, role, name).await
    }

    async fn patch(&self, machine: &Machine, change: Value) -> Result<()> {
        self.scope.patch(&self.observer, machine, change).await
    }

    async fn advance(
        &self,
        machine: &Machine,
        signal: &Signal,
        step: Step,
        reason: &str,
    ) -> Result<()> {
        // A node that is given up on this late keeps its cordon until it is seen to be healthy.
        let is_late = step == Step::Failed
            && matches!(signal.step(), Some(Step::Restart | Step::UnCordoning));
        let restarted = machine
            .restarted()
            .or(signal.step_started().filter(|_| is_late));
        let signal = signal.at(step, Timestamp::now());
        let has_news = !reason.is_empty() || restarted.is_some();
        let note = has_news.then(|| Note::new(&signal, reason, restarted));
        self.patch(machine, signal.patch(note.as_ref())).await?;
        tracing::info!(node = self.name, %step, reason, "signal moved on");
        Ok(())
    }

    async fn explain(&self, machine: &Machine, signal: &Signal, reason: &str) -> Result<()> {
        let note = Note::new(signal, reason, machine.restarted());
        if machine.note().as_ref() == Some(&note) {
            return Ok(());
        }
        self.patch(machine, signal.patch(Some(&note))).await
    }
}

fn missing(node: &str) -> String {
    format!("{} does not exist", Role::Worker.id(node))
}
