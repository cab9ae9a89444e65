//! The reconciler of one namespace. It observes, plans, stores the statuses, acts, and waits for a change.

mod act;
mod observe;

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use jiff::Timestamp;
use tokio::{sync::watch, time::Instant};
use windlass_engine::{
    Error, Result,
    backoff::{Backoff, SHORT, earliest, instant_of},
    cluster::Query,
    controller::{Meter, Next, Quiet, Reconcile},
    watch::{Observer, View},
};
use windlass_rollout::{Hold, RolloutHandle};

use self::{act::Stamped, observe::Snapshot};
use super::{
    Shared,
    evictions::{Evictions, LONGEST_PAUSE},
    writer::ProxyWriter,
};
use crate::{
    Proxy,
    plan::{Inputs, NamespacePlan, Refusal, plan},
    resource,
    wake::unseen,
};

/// Reconciles the AuthProxyWorkloads of one namespace, and finishes when it has none.
pub(super) struct NamespaceReconciler {
    namespace: String,
    shared: Arc<Shared>,
    observer: Observer,
    serving: watch::Receiver<bool>,
    /// What the last pass is waiting for, even if one of its steps failed.
    wake_at: Option<Instant>,
    rollouts: RolloutHandle,
    /// Holds back the rollouts of this namespace until its first plan has been posted.
    hold: Option<Hold>,
    native_sidecars: Option<bool>,
    /// These are all by UID.
    proxies: HashMap<String, Arc<Proxy>>,
    written_at: HashMap<String, Option<Instant>>,
    upgrading: HashSet<String>,
    refusals: HashMap<String, Refusal>,
    retries: HashMap<String, (Backoff, Instant)>,
    evictions: HashMap<String, Evictions>,
    stamped: HashMap<String, Stamped>,
    halted_by: Option<String>,
}

impl Drop for NamespaceReconciler {
    fn drop(&mut self) {
        self.shared.upgrades.forget(&self.namespace);
    }
}

/// The combined result of the steps of one pass. A step that fails does not keep the others from being tried.
#[derive(Default)]
struct PassResult {
    wake_at: Option<Instant>,
    error: Option<Error>,
}

impl PassResult {
    /// Says whether the step worked.
    fn note(&mut self, step: Result<Option<Instant>>) -> bool {
        self.wake_at = earliest(self.wake_at, step.clone().ok().flatten());
        let error = step.err();
        let has_worked = error.is_none();
        self.error = self.error.take().or(error);
        has_worked
    }
}

impl Reconcile for NamespaceReconciler {
    type Error = Error;
    const QUIET: Quiet = Quiet::Transient;
    /// The budgets are read only for an eviction, and a refused one remembers the revision of their watch.
    const KEEPS_WATCHES: bool = true;
    const CANNOT_WATCH: &str = "cannot watch AuthProxyWorkloads";

    fn observer(&self) -> &Observer {
        &self.observer
    }

    async fn reconcile(&mut self) -> Result<Next> {
        let (is_serving, mut result) = (*self.serving.borrow_and_update(), PassResult::default());
        let has_any = self.pass(is_serving, &mut result).await;
        self.wake_at = result.wake_at;
        if !has_any? {
            return Ok(Next::Finished);
        }
        result.error.map_or(Ok(Next::Wait(self.wake_at)), Err)
    }

    fn report(&mut self, error: &Error) {
        tracing::warn!(namespace = self.namespace, %error, "cannot reconcile");
    }

    fn retry_at(&self, error: &Error, backoff: &mut Backoff) -> Instant {
        let retry = backoff.after(error, LONGEST_PAUSE);
        self.wake_at.map_or(retry, |at| at.min(retry))
    }

    async fn woken(&self) {
        unseen(&self.serving).await;
    }

    fn meter(&self) -> Option<&Meter> {
        Some(&self.shared.harness.meter)
    }
}

impl NamespaceReconciler {
    pub fn new(shared: &Arc<Shared>, namespace: &str) -> Self {
        let observer = Observer::new(&shared.harness.cluster);
        shared.upgrades.expect(namespace);
        Self {
            namespace: namespace.to_owned(),
            rollouts: shared
                .coalescer
                .rollout_handle(observer.signal())
                .for_custom_resource(),
            hold: Some(shared.coalescer.hold(namespace)),
            shared: shared.clone(),
            observer,
            serving: shared.serving.clone(),
            wake_at: None,
            native_sidecars: None,
            proxies: HashMap::new(),
            written_at: HashMap::new(),
            upgrading: HashSet::new(),
            refusals: HashMap::new(),
            retries: HashMap::new(),
            evictions: HashMap::new(),
            stamped: HashMap::new(),
            halted_by: None,
        }
    }

    /// Says whether the namespace has any AuthProxyWorkload.
    async fn pass(&mut self, is_serving: bool, result: &mut PassResult) -> Result<bool> {
        let view = self.observer.view(&Query::all(&resource())).await?;
        let mut stored = view.all();
        stored.retain(|it| it.namespace() == self.namespace);
        if stored.is_empty() {
            return Ok(false);
        }
        let Some(snapshot) = self.observe(stored, &view, result).await? else {
            return Ok(true);
        };
        let plan = self.plan(&snapshot, is_serving);
        let unrecorded = self.record(&snapshot, &plan, &view, result).await;
        self.act(&snapshot, &plan, &unrecorded, result).await;
        result.note(Ok(plan.wake_at.map(|at| instant_of(at) + SHORT / 100)));
        Ok(true)
    }

    fn plan(&mut self, snapshot: &Snapshot, is_serving: bool) -> NamespacePlan {
        loop {
            let plan = plan(&Inputs {
                declared: &snapshot.declared,
                objects: &snapshot.objects,
                defaults: &snapshot.defaults,
                is_image_chosen: snapshot.is_image_chosen,
                is_serving,
                upgrading: &self.upgrading,
                halted_by: self.halted_by.as_deref(),
                refusals: &self.refusals,
                now: Timestamp::now(),
            });
            let is_acted_on = |uid: &String| plan.actions.iter().any(|(it, _)| it.uid() == uid);
            self.upgrading.retain(is_acted_on);
            let mut upgrade = plan.upgrade.clone();
            (upgrade.waiting).retain(|it| is_serving && !self.upgrading.contains(it));
            let signal = self.observer.signal();
            let grants = self.shared.upgrades.ask(&self.namespace, &upgrade, signal);
            if grants.granted.is_empty() && grants.halted_by == self.halted_by {
                return plan;
            }
            self.upgrading.extend(grants.granted);
            self.halted_by = grants.halted_by;
        }
    }

    /// Gives the positions of those for which nothing may be done yet, as their status or finalizer is not stored.
    async fn record(
        &mut self,
        snapshot: &Snapshot,
        plan: &NamespacePlan,
        view: &View,
        result: &mut PassResult,
    ) -> HashSet<usize> {
        let mut unrecorded = HashSet::new();
        for (at, (declared, report)) in snapshot.declared.iter().zip(&plan.reports).enumerate() {
            let object = declared.proxy.object.clone();
            let written_at = self.written_at.entry(object.uid().to_owned()).or_default();
            let mut writer = ProxyWriter::new(&self.shared.harness, view, object);
            let updated = writer.update(report, snapshot.is_namespace_terminating, written_at);
            if !result.note(updated.await) {
                unrecorded.insert(at);
            }
        }
        unrecorded
    }
}
