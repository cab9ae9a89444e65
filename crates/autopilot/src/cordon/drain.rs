//! Evicts a node's pods, all at once and as their disruption budgets allow.

use std::{collections::HashMap, sync::Arc, time::Duration};

use futures::future::join_all;
use tokio::time::Instant;
use windlass_engine::{
    Error, GroupKind, Object, Resource, Result, backoff::Backoff, cluster::Query, kinds,
    watch::Observer,
};

use crate::{options::Options, plan::summarize};

const BUDGET: GroupKind = GroupKind::known("policy", "PodDisruptionBudget");
/// A change of a budget ends the pause early.
const LONGEST_PAUSE: Duration = Duration::from_secs(10);
const SHORTEST_PAUSE: Duration = Duration::from_secs(1);

/// The evictions that one node's drain has tried so far.
#[derive(Default)]
pub(super) struct Drain {
    /// By the pod's UID.
    tried: HashMap<String, Attempt>,
}

/// The last try at evicting one pod.
#[derive(Default)]
struct Attempt {
    /// If it was refused: why, the revision of the budgets at the time, and when to try again.
    refusal: Option<(String, u64, Instant)>,
    backoff: Backoff,
}

fn is_exempt(pod: &Object) -> bool {
    let component = pod.label("app.kubernetes.io/component");
    let is_windlass = pod.label("app.kubernetes.io/name") == Some("windlass")
        && matches!(component, Some("operator" | "agent"));
    // It runs nothing, and an eviction would only lose its result.
    let has_ended = matches!(pod.text("/status/phase"), "Succeeded" | "Failed");
    is_windlass
        || (has_ended && pod.controller().is_none())
        || pod.annotation("kubernetes.io/config.mirror").is_some()
        || pod.controller().is_some_and(|it| it["kind"] == "DaemonSet")
}

/// Names the pods that an eviction would delete for good, if there are any.
fn unmanaged(pods: &[Arc<Object>]) -> Option<String> {
    let lost = (pods.iter()).filter(|it| it.controller().is_none() && !it.is_terminating());
    let names = Vec::from_iter(lost.map(|it| it.id().to_string()));
    (!names.is_empty()).then(|| {
        format!(
            "no controller would replace {}; delete such pods, or annotate the Plan \
             windlass.dev/drain-unmanaged=true to evict them",
            summarize(names, ", ")
        )
    })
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
        let query = query
            .labelled(&options.drain_selector)
            .only(&["/status/phase"]);
        let mut pods = match observer.view(&query).await {
            Ok(view) => view.all(),
            Err(error) if error.is_transient() => return Err(error),
            Err(error) => return Ok(Some((format!("its pods cannot be listed: {error}"), None))),
        };
        pods.retain(|it| !is_exempt(it));
        let Some(first) = pods.first() else {
            return Ok(None);
        };
        // The other pods keep running meanwhile, as this drain may never go ahead.
        if let Some(why) = unmanaged(&pods).filter(|_| !options.drains_unmanaged) {
            return Ok(Some((why, None)));
        }
        let budgets = Query::all(&Resource::built_in(BUDGET)).metadata();
        let budgets = observer.view(&budgets).await.map_or(0, |it| it.revision());
        let living = Vec::from_iter(pods.iter().filter(|it| !it.is_terminating()));
        self.tried
            .retain(|uid, _| living.iter().any(|it| it.uid() == uid));
        let due = Vec::from_iter(living.iter().filter(|it| self.is_due(it, budgets)));
        let answers = join_all(due.iter().map(|it| observer.cluster().evict(it))).await;
        for (pod, answer) in due.iter().zip(answers) {
            self.record_eviction(pod, answer, budgets)?;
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

    fn record_eviction(&mut self, pod: &Object, answer: Result<()>, budgets: u64) -> Result<()> {
        let why = match answer {
            Ok(()) => None,
            // The causes name the budget.
            Err(Error::Refused(status)) => {
                let cause = status.details.iter().flat_map(|it| &it.causes).next();
                Some(cause.map_or(&status.message, |it| &it.message).clone())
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
    fn a_pod_without_a_controller_holds_a_drain_up_until_it_ends() {
        let owned = |is_controller| json!({"ownerReferences": [{"controller": is_controller}]});
        let going = json!({"deletionTimestamp": "2031-01-01T00:00:00Z"});
        for (metadata, phase, expected) in [
            (json!({}), "Running", true),
            (json!({}), "Pending", true),
            (owned(false), "Running", true),
            (owned(true), "Running", false),
            (going, "Running", false),
            (json!({}), "Succeeded", false),
            (json!({}), "Failed", false),
        ] {
            let pod = Arc::new(Object(
                json!({"metadata": metadata, "status": {"phase": phase}}),
            ));
            let holds_up = !is_exempt(&pod) && unmanaged(&[pod]).is_some();
            assert_eq!(holds_up, expected, "{metadata} {phase}");
        }
    }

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
                is_exempt(&Object(json!({"metadata": metadata}))),
                expected,
                "{metadata}"
            );
        }
    }
}
