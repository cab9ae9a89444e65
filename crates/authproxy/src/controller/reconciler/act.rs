//! Carries out a plan's patches and evictions, each workload by itself.

use std::{
    collections::{BTreeMap, HashSet},
    sync::Arc,
};

use serde_json::json;
use tokio::time::Instant;
use windlass_engine::{
    Error, GroupKind, Object, Resource, Result,
    backoff::Backoff,
    cluster::Query,
    controller::{Regarding, Severity},
};
use windlass_rollout::{RolloutIntent, RolloutRequest, SendOutcome};

use super::{NamespaceReconciler, PassResult, observe::Snapshot};
use crate::{
    controller::evictions::{LONGEST_PAUSE, pause_after, retry_after_refusal},
    plan::{Action, NamespacePlan, Refusal, Stamp},
    workloads::query,
};

const BUDGET: GroupKind = GroupKind::known("policy", "PodDisruptionBudget");

/// The annotations that were last written to a workload's pod template, and when.
pub(super) struct Stamped {
    annotations: BTreeMap<String, String>,
    at: Instant,
    /// How often it was written again, as something had removed it.
    repeats: u32,
}

fn rollout_request(snapshot: &Snapshot, stamp: &Stamp) -> RolloutRequest {
    let object = |at: &usize| &snapshot.declared[*at].proxy.object;
    let causes = Vec::from_iter(stamp.causes.iter().map(object));
    let because = causes.iter().map(|it| match it.is_terminating() {
        true => format!("{} was deleted", it.id()),
        false => format!("they are not as {} declares", it.id()),
    });
    RolloutRequest {
        patch: json!({"spec": {"template": {"metadata": {"annotations": stamp.annotations}}}}),
        because: Vec::from_iter(because).join("; "),
        related: causes.iter().map(|it| Regarding::object(it)).collect(),
    }
}

impl NamespaceReconciler {
    pub(super) async fn act(
        &mut self,
        snapshot: &Snapshot,
        plan: &NamespacePlan,
        unrecorded: &HashSet<usize>,
        result: &mut PassResult,
    ) {
        let actions = Vec::from_iter(
            plan.actions
                .iter()
                .filter(|_| !snapshot.is_namespace_terminating),
        );
        let intents = actions.iter().filter_map(|(workload, action)| {
            let intent = match action {
                Action::Stamp(stamp) => RolloutIntent::Request(rollout_request(snapshot, stamp)),
                Action::Hold(because) => RolloutIntent::Hold(because.clone()),
                Action::Evict { .. } => return None,
            };
            Some((&**workload, intent))
        });
        let interests = plan
            .concerned
            .iter()
            .map(|it| (&**it, RolloutIntent::Interest));
        self.rollouts.post(interests.chain(intents));
        self.hold = None;
        self.forget_all_but(snapshot, plan);
        for (workload, action) in actions {
            result.note(match action {
                Action::Stamp(stamp) if stamp.causes.iter().all(|at| !unrecorded.contains(at)) => {
                    self.stamp(workload, stamp).await
                }
                Action::Evict { pod, cause } if !unrecorded.contains(cause) => {
                    let cause = &snapshot.declared[*cause].proxy.object;
                    self.evict(snapshot, workload, pod, cause).await
                }
                _ => Ok(None),
            });
        }
    }

    fn forget_all_but(&mut self, snapshot: &Snapshot, plan: &NamespacePlan) {
        let acted_on: HashSet<&str> = plan.actions.iter().map(|(it, _)| it.uid()).collect();
        let is_acted_on = |uid: &str| acted_on.contains(uid);
        self.refusals.retain(|uid, _| is_acted_on(uid));
        self.retries.retain(|uid, _| is_acted_on(uid));
        self.stamped
            .retain(|_, it| it.at.elapsed() < LONGEST_PAUSE * 10);
        (self.evictions).retain(|uid, _| snapshot.objects.iter().any(|it| it.uid() == uid));
    }

    /// The next pass puts it in the status.
    fn refused(&mut self, workload: &Object, refusal: Refusal) {
        let uid = workload.uid().to_owned();
        if self.refusals.insert(uid, refusal.clone()) != Some(refusal) {
            self.observer.signal().raise();
        }
    }

    async fn stamp(&mut self, workload: &Object, stamp: &Stamp) -> Result<Option<Instant>> {
        let (uid, annotations) = (workload.uid(), &stamp.annotations);
        let undone = (self.stamped.get(uid)).filter(|it| it.annotations == *annotations);
        let repeats = undone.map_or(0, |it| it.repeats.saturating_add(1));
        let due = undone.map(|it| it.at + pause_after(repeats));
        if repeats > 1 {
            let why = "something keeps removing the stamp from its template";
            self.refused(workload, Refusal::Patch(why.into()));
        }
        let retry = self.retries.get(uid).map(|(_, at)| *at);
        if let Some(later) = due.into_iter().chain(retry).find(|at| *at > Instant::now()) {
            return Ok(Some(later));
        }
        match self.rollouts.send(&self.shared.harness, workload).await {
            Ok(SendOutcome::Sent(written)) => {
                let stamped = Stamped {
                    annotations: annotations.clone(),
                    at: Instant::now(),
                    repeats,
                };
                self.stamped.insert(uid.to_owned(), stamped);
                let query = query(&workload.kind(), &self.namespace);
                self.observer.view(&query).await?.offer(Arc::new(written));
                Ok(None)
            }
            Ok(SendOutcome::At(due)) => Ok(Some(due)),
            Ok(SendOutcome::Wait | SendOutcome::Held(_)) => Ok(None),
            Err(error) if error.is_transient() => Err(error),
            Err(error) => {
                let why = format!("its template cannot be written: {error}");
                self.refused(workload, Refusal::Patch(why));
                let first = (Backoff::default(), Instant::now());
                let (backoff, retry) = self.retries.entry(uid.to_owned()).or_insert(first);
                *retry = retry_after_refusal(backoff);
                Ok(Some(*retry))
            }
        }
    }

    async fn evict(
        &mut self,
        snapshot: &Snapshot,
        workload: &Object,
        pod: &Object,
        cause: &Object,
    ) -> Result<Option<Instant>> {
        let budgets = Query::all(&Resource::built_in(BUDGET));
        let budgets = budgets.within(&self.namespace).metadata();
        let budgets = self.observer.view(&budgets).await?.revision();
        let harness = &self.shared.harness;
        let evictions = self.evictions.entry(workload.uid().to_owned()).or_default();
        evictions.continue_for(cause);
        let awaited = evictions.awaits(&snapshot.objects);
        let due = evictions.due(pod, budgets).max(awaited);
        if let Some(due) = due.filter(|at| *at > Instant::now()) {
            return Ok(Some(due));
        }
        match harness.cluster.evict(pod).await {
            Ok(()) => {
                evictions.succeeded(pod);
                self.refusals.remove(workload.uid());
                let (pod, proxy) = (pod.id(), cause.id());
                let note = format!("evicted {pod}, which is not as {proxy} declares");
                tracing::info!(reason = "Evicted", "{note}");
                let (recorder, regarding) = (&harness.recorder, Regarding::object(cause));
                recorder.record(regarding, Severity::Normal, "Evicted", &note);
                Ok(None)
            }
            Err(error @ Error::Refused(_)) => {
                let retry = evictions.was_refused(budgets);
                let why = format!("{} cannot be evicted: {error}", pod.id());
                self.refused(workload, Refusal::Eviction(why));
                Ok(Some(retry))
            }
            Err(error) => Err(error),
        }
    }
}
