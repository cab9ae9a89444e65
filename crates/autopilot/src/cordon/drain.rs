//! Evicts a node's pods, all at once and as their disruption budgets allow.

use std::{collections::HashMap, time::Duration};

use futures::future::join_all;
use tokio::time::Instant;
use windlass_engine::{
    Error, GroupKind, Object, Resource, Result, backoff::Backoff, cluster::Query, kinds,
    object::text, watch::Observer,
};

use crate::options::Options;

const BUDGET: GroupKind = GroupKind::known("policy", "PodDisruptionBudget");
/// A change of a budget ends the pause early.
const LONGEST_PAUSE: Duration = Duration::from_secs(10);
const SHORTEST_PAUSE: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(super) struct Drain {
    /// By the pod's UID.
    tried: HashMap<String, Attempt>,
}

#[derive(Default)]
struct Attempt {
    /// With the revision of the budgets at the time, and when to try again.
    refusal: Option<(String, u64, Instant)>,
    backoff: Backoff,
}

fn stays(pod: &Object) -> bool {
    let is_windlass = pod.label("app.kubernetes.io/name") == Some("windlass")
        && matches!(
            pod.label("app.kubernetes.io/component"),
            Some("operator" | "agent")
        );
    is_windlass
        || pod.annotation("kubernetes.io/config.mirror").is_some()
        || pod
            .controller()
            .is_some_and(|it| text(&it["kind"]) == "DaemonSet")
}

impl Drain {
    /// `None` once the pods are gone. Until then, what is waited for and when to look again.
    pub async fn pass(
        &mut self,
        observer: &Observer,
        node: &str,
        options: &Options,
    ) -> Result<Option<(String, Option<Instant>)>> {
        if !options.drains {
            return Ok(None);
        }
        let query = Query::all(&Resource::built_in(kinds::POD)).on_node(node);
        let query = query.labelled(&options.drain_selector).metadata();
        let mut pods = match observer.view(&query).await {
            Ok(view) => view.all(),
            Err(error) if error.is_transient() => return Err(error),
            Err(error) => return Ok(Some((format!("its pods cannot be listed: {error}"), None))),
        };
        pods.retain(|it| !stays(it));
        let Some(first) = pods.first() else {
            return Ok(None);
        };
        let budgets = Query::all(&Resource::built_in(BUDGET)).metadata();
        let budgets = observer.view(&budgets).await.map_or(0, |it| it.revision());
        let living = Vec::from_iter(pods.iter().filter(|it| !it.is_terminating()));
        self.tried
            .retain(|uid, _| living.iter().any(|it| it.uid() == uid));
        let due = Vec::from_iter(living.iter().filter(|it| self.is_due(it, budgets)));
        let answers = join_all(due.iter().map(|it| observer.cluster().evict(it))).await;
        for (pod, answer) in due.iter().zip(answers) {
            self.note(pod, answer, budgets)?;
        }
        let refusal = |pod: &Object| self.tried.get(pod.uid())?.refusal.clone();
        let refused = Vec::from_iter(living.iter().filter_map(|it| Some((it.id(), refusal(it)?))));
        let why = match refused.first() {
            Some((pod, (why, ..))) => format!("{pod} cannot be evicted: {why}"),
            None => format!("waiting for {} to end", first.id()),
        };
        Ok(Some((why, refused.iter().map(|(_, (.., at))| *at).min())))
    }

    fn is_due(&self, pod: &Object, budgets: u64) -> bool {
        self.tried.get(pod.uid()).is_none_or(|it| {
            (it.refusal.as_ref())
                .is_some_and(|(_, seen, at)| *seen != budgets || *at <= Instant::now())
        })
    }

    fn note(&mut self, pod: &Object, answer: Result<()>, budgets: u64) -> Result<()> {
        let why = match answer {
            Ok(()) => None,
            // The causes name the budget.
            Err(Error::Refused(status)) => {
                let causes = status.details.iter().flat_map(|it| &it.causes);
                Some(
                    causes
                        .map(|it| &it.message)
                        .next()
                        .unwrap_or(&status.message)
                        .clone(),
                )
            }
            Err(error) => return Err(error),
        };
        let attempt = self.tried.entry(pod.uid().to_owned()).or_default();
        attempt.refusal = why.map(|why| {
            let at = attempt.backoff.failed(LONGEST_PAUSE);
            (why, budgets, at.max(Instant::now() + SHORTEST_PAUSE))
        });
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_pods_that_would_come_straight_back_and_windlass_itself_stay() {
        let owned = |kind| json!({"ownerReferences": [{"kind": kind, "controller": true}]});
        let windlass = |part| json!({"labels": {"app.kubernetes.io/name": "windlass", "app.kubernetes.io/component": part}});
        for (metadata, expected) in [
            (json!({}), false),
            (owned("ReplicaSet"), false),
            (owned("DaemonSet"), true),
            (
                json!({"annotations": {"kubernetes.io/config.mirror": "a"}}),
                true,
            ),
            (windlass("operator"), true),
            (windlass("docs"), false),
        ] {
            assert_eq!(
                stays(&Object(json!({"metadata": metadata}))),
                expected,
                "{metadata}"
            );
        }
    }
}
