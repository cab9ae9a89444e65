//! The task of one namespace: look, plan, record, act, and sleep until something changes.

mod acting;
mod looking;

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
use windlass_rollout::{Hold, Petitioner};

use self::{acting::Stamped, looking::Sight};
use super::{
    Shared,
    evictions::{Evictions, LONGEST_PAUSE},
    record::Record,
};
use crate::{
    Proxy,
    plan::{Plan, Refusal, Scene, plan},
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
    petitioner: Petitioner,
    /// Until the first plan is posted.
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

/// What the steps of one pass came to. One that fails does not keep the others from being tried.
#[derive(Default)]
struct Outcome {
    wake_at: Option<Instant>,
    error: Option<Error>,
}

impl Outcome {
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
        let (is_serving, mut outcome) = (*self.serving.borrow_and_update(), Outcome::default());
        let has_any = self.pass(is_serving, &mut outcome).await;
        self.wake_at = outcome.wake_at;
        if !has_any? {
            return Ok(Next::Finished);
        }
        outcome.error.map_or(Ok(Next::Wait(self.wake_at)), Err)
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
            petitioner: shared.desk.petitioner(observer.signal()).patient(),
            hold: Some(shared.desk.hold(namespace)),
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
    async fn pass(&mut self, is_serving: bool, outcome: &mut Outcome) -> Result<bool> {
        let view = self.observer.view(&Query::all(&resource())).await?;
        let mut stored = view.all();
        stored.retain(|it| it.namespace() == self.namespace);
        if stored.is_empty() {
            return Ok(false);
        }
        let Some(sight) = self.look(stored, &view, outcome).await? else {
            return Ok(true);
        };
        let plan = self.plan(&sight, is_serving);
        let unrecorded = self.record(&sight, &plan, &view, outcome).await;
        self.act(&sight, &plan, &unrecorded, outcome).await;
        outcome.note(Ok(plan.wake_at.map(|at| instant_of(at) + SHORT / 100)));
        Ok(true)
    }

    fn plan(&mut self, sight: &Sight, is_serving: bool) -> Plan {
        loop {
            let plan = plan(&Scene {
                declared: &sight.declared,
                objects: &sight.objects,
                defaults: &sight.defaults,
                is_image_chosen: sight.is_image_chosen,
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
            let turns = self.shared.upgrades.ask(&self.namespace, &upgrade, signal);
            if turns.granted.is_empty() && turns.halted_by == self.halted_by {
                return plan;
            }
            self.upgrading.extend(turns.granted);
            self.halted_by = turns.halted_by;
        }
    }

    /// Gives the positions of those for which nothing may be done yet, as their status or finalizer is not stored.
    async fn record(
        &mut self,
        sight: &Sight,
        plan: &Plan,
        view: &View,
        outcome: &mut Outcome,
    ) -> HashSet<usize> {
        let mut unrecorded = HashSet::new();
        for (at, (declared, report)) in sight.declared.iter().zip(&plan.reports).enumerate() {
            let object = declared.proxy.object.clone();
            let written_at = self.written_at.entry(object.uid().to_owned()).or_default();
            let mut record = Record::new(&self.shared.harness, view, object);
            let updated = record.update(report, sight.is_namespace_going, written_at);
            if !outcome.note(updated.await) {
                unrecorded.insert(at);
            }
        }
        unrecorded
    }
}
