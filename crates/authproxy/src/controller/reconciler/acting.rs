//! Carries out a plan's patches and evictions, each workload by itself.

use std::{
    collections::{BTreeMap, HashSet},
    sync::Arc,
    time::Duration,
};

use serde_json::json;
use tokio::time::Instant;
use windlass_engine::{
    Error, GroupKind, Object, Resource, Result,
    backoff::Backoff,
    cluster::Query,
    controller::{Regarding, Severity},
};
use windlass_rollout::{Stance, Turn, Wish};

use super::{NamespaceReconciler, Outcome, looking::Sight};
use crate::{
    controller::evictions::LONGEST_PAUSE,
    plan::{Action, Plan, Refusal},
    workloads::query,
};

const BUDGET: GroupKind = GroupKind::known("policy", "PodDisruptionBudget");

/// The last stamp that a workload got.
pub(super) struct Stamped {
    annotations: BTreeMap<String, String>,
    at: Instant,
    /// How often it was written again, as something had removed it.
    repeats: u32,
}

fn wish(sight: &Sight, annotations: &BTreeMap<String, String>, causes: &[usize]) -> Wish {
    let causes = Vec::from_iter(causes.iter().map(|at| &sight.declared[*at].proxy.object));
    let because = causes.iter().map(|it| match it.is_terminating() {
        true => format!("{} was deleted", it.id()),
        false => format!("they are not as {} declares", it.id()),
    });
    Wish {
        patch: json!({"spec": {"template": {"metadata": {"annotations": annotations}}}}),
        because: Vec::from_iter(because).join("; "),
        witnesses: causes.iter().map(|it| Regarding::object(it)).collect(),
    }
}

impl NamespaceReconciler {
    pub(super) async fn act(
        &mut self,
        sight: &Sight,
        plan: &Plan,
        unrecorded: &HashSet<usize>,
        outcome: &mut Outcome,
    ) {
        let actions = Vec::from_iter(plan.actions.iter().filter(|_| !sight.is_namespace_going));
        let stances = actions
            .iter()
            .filter_map(|(workload, action)| match action {
                Action::Stamp {
                    annotations,
                    causes,
                } => Some((&**workload, Stance::Wish(wish(sight, annotations, causes)))),
                Action::Hold(because) => Some((&**workload, Stance::Hold(because.clone()))),
                Action::Evict { .. } => None,
            });
        let interests = plan.concerned.iter().map(|it| (&**it, Stance::Interest));
        self.petitioner.post(interests.chain(stances));
        self.hold = None;
        self.forget_all_but(sight, plan);
        for (workload, action) in actions {
            outcome.note(match action {
                Action::Stamp {
                    causes,
                    annotations,
                } if causes.iter().all(|at| !unrecorded.contains(at)) => {
                    self.stamp(workload, annotations).await
                }
                Action::Evict { pod, cause } if !unrecorded.contains(cause) => {
                    self.evict(sight, workload, pod, &sight.declared[*cause].proxy.object)
                        .await
                }
                _ => Ok(None),
            });
        }
    }

    fn forget_all_but(&mut self, sight: &Sight, plan: &Plan) {
        let acted_on: HashSet<&str> = plan.actions.iter().map(|(it, _)| it.uid()).collect();
        self.refusals
            .retain(|uid, _| acted_on.contains(uid.as_str()));
        self.retries
            .retain(|uid, _| acted_on.contains(uid.as_str()));
        self.stamped
            .retain(|_, it| it.at.elapsed() < LONGEST_PAUSE * 10);
        (self.evictions).retain(|uid, _| sight.objects.iter().any(|it| it.uid() == uid));
    }

    /// The next pass puts it in the status.
    fn refused(&mut self, workload: &Object, refusal: Refusal) {
        if self
            .refusals
            .insert(workload.uid().to_owned(), refusal.clone())
            != Some(refusal)
        {
            self.observer.signal().raise();
        }
    }

    async fn stamp(
        &mut self,
        workload: &Object,
        annotations: &BTreeMap<String, String>,
    ) -> Result<Option<Instant>> {
        let undone = self
            .stamped
            .get(workload.uid())
            .filter(|it| it.annotations == *annotations);
        let repeats = undone.map_or(0, |it| it.repeats.saturating_add(1));
        let due =
            undone.map(|it| it.at + Duration::from_secs(1 << repeats.min(6)).min(LONGEST_PAUSE));
        if repeats > 1 {
            self.refused(
                workload,
                Refusal::Patch("something keeps removing the stamp from its template".into()),
            );
        }
        if due > Some(Instant::now()) {
            return Ok(due);
        }
        if let Some((_, retry)) = self
            .retries
            .get(workload.uid())
            .filter(|(_, at)| *at > Instant::now())
        {
            return Ok(Some(*retry));
        }
        match self.petitioner.send(&self.shared.harness, workload).await {
            Ok(Turn::Sent(written)) => {
                let stamped = Stamped {
                    annotations: annotations.clone(),
                    at: Instant::now(),
                    repeats,
                };
                self.stamped.insert(workload.uid().to_owned(), stamped);
                let view = self
                    .observer
                    .view(&query(&workload.kind(), &self.namespace))
                    .await?;
                view.offer(Arc::new(written));
                Ok(None)
            }
            Ok(Turn::At(due)) => Ok(Some(due)),
            Ok(Turn::Wait | Turn::Held(_)) => Ok(None),
            Err(error) if error.is_transient() => Err(error),
            Err(error) => {
                self.refused(
                    workload,
                    Refusal::Patch(format!("its template cannot be written: {error}")),
                );
                let (backoff, retry) = (self.retries.entry(workload.uid().to_owned()))
                    .or_insert((Backoff::default(), Instant::now()));
                *retry = backoff
                    .failed(LONGEST_PAUSE)
                    .max(Instant::now() + LONGEST_PAUSE / 60);
                Ok(Some(*retry))
            }
        }
    }

    async fn evict(
        &mut self,
        sight: &Sight,
        workload: &Object,
        pod: &Object,
        cause: &Object,
    ) -> Result<Option<Instant>> {
        let budgets = Query::all(&Resource::built_in(BUDGET))
            .within(&self.namespace)
            .metadata();
        let budgets = self.observer.view(&budgets).await?.revision();
        let harness = &self.shared.harness;
        let evictions = self.evictions.entry(workload.uid().to_owned()).or_default();
        evictions.continue_for(cause);
        let due = evictions
            .due(pod, budgets)
            .max(evictions.awaits(&sight.objects));
        if let Some(due) = due.filter(|at| *at > Instant::now()) {
            return Ok(Some(due));
        }
        match harness.cluster.evict(pod).await {
            Ok(()) => {
                evictions.succeeded(pod);
                self.refusals.remove(workload.uid());
                let note = format!(
                    "evicted {}, which is not as {} declares",
                    pod.id(),
                    cause.id()
                );
                tracing::info!(reason = "Evicted", "{note}");
                harness.recorder.record(
                    Regarding::object(cause),
                    Severity::Normal,
                    "Evicted",
                    &note,
                );
                Ok(None)
            }
            Err(error @ Error::Refused(_)) => {
                let retry = evictions.was_refused(budgets);
                self.refused(
                    workload,
                    Refusal::Eviction(format!("{} cannot be evicted: {error}", pod.id())),
                );
                Ok(Some(retry))
            }
            Err(error) => Err(error),
        }
    }
}
