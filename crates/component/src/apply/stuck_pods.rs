//! Replaces the pod that keeps a corrected StatefulSet from rolling out.
//!
//! Its controller waits for every pod to be ready before it replaces any, even the one that the correction is for.

use jiff::SignedDuration;
use windlass_engine::{Object, Resource, cluster::Query, kinds, watch::Observer};

use super::{Item, Need, Rules};
use crate::{Result, context::Context, event::Action};

/// A kubelet writes a pod's start time and its first conditions together, to the second.
const FIRST_STATUS: SignedDuration = SignedDuration::from_secs(2);

pub(super) async fn replace(
    context: &Context,
    observer: &Observer,
    rules: &Rules,
    item: &Item,
) -> Result<()> {
    let is_as_declared = item.need == Some(Need::Nothing) && !item.is_drifted;
    let set = item.live.as_deref().filter(|_| is_as_declared);
    let Some(set) = set.filter(|it| is_behind(it) && rules.owner.owns(it)) else {
        return Ok(());
    };
    let (cluster, pods) = (&context.target, Resource::built_in(kinds::POD));
    let query = Query::all(&pods).within(set.namespace());
    let query = query.labelled("statefulset.kubernetes.io/pod-name");
    let view = match observer.view(&query.only(&["/status"])).await {
        Err(error) if error.is_forbidden() => return Ok(()),
        view => view?,
    };
    for pod in view
        .owned_by(set.uid())
        .iter()
        .filter(|it| is_stuck(it, set))
    {
        // To a watch that lags, the pod of a newer revision would look like that of an older one.
        let sets = Resource::built_in(kinds::STATEFUL_SET);
        let (now, same) = futures::try_join!(
            cluster.get(&sets, set.namespace(), set.name()),
            cluster.get(&pods, pod.namespace(), pod.name())
        )?;
        let same = same.filter(|it| {
            now.as_ref()
                .is_some_and(|now| is_behind(now) && is_stuck(it, now))
        });
        let Some(pod) = same else { continue };
        context.confirm().await?;
        match cluster.delete(&pods, &pod).await {
            Err(error) if error.is_forbidden() => return Ok(()),
            deleted => drop(deleted?),
        }
        let cause = format!(
            "it was not ready, and held up the new revision of {}",
            item.id
        );
        (context.reporter).wrote_because(&rules.owner.name, Action::Deleted, pod.id(), Some(cause));
    }
    Ok(())
}

/// Whether a StatefulSet has both pods of another revision and pods that are not ready.
fn is_behind(set: &Object) -> bool {
    let count = |field: &str| set.0["status"][field].as_i64().unwrap_or(0);
    set.is(&kinds::STATEFUL_SET)
        && set.text("/spec/updateStrategy/type") != "OnDelete"
        && set.number("/status/observedGeneration") == set.generation()
        && count("updatedReplicas") < count("replicas")
        && count("readyReplicas") < count("replicas")
}

fn is_stuck(pod: &Object, set: &Object) -> bool {
    let ordinal: Option<i64> = pod.name().rsplit('-').next().and_then(|it| it.parse().ok());
    let first = set.number("/spec/ordinals/start").unwrap_or(0);
    let partition = set.number("/spec/updateStrategy/rollingUpdate/partition");
    let revision = pod.label("controller-revision-hash");
    // Without `rollingUpdate`, the controller brings a pod back at the old revision, however often it is deleted.
    let has_come_back = partition.is_none()
        && revision == Some(set.text("/status/currentRevision"))
        && pod.created() > set.template_written();
    pod.controller().is_some_and(|it| it["uid"] == set.uid())
        && !pod.is_terminating()
        && revision.is_some_and(|it| it != set.text("/status/updateRevision"))
        && ordinal >= Some(first.saturating_add(partition.unwrap_or(0)))
        && !has_come_back
        && has_never_served(pod)
}

/// A container without a readiness probe counts as ready for a moment before each crash.
fn has_never_served(pod: &Object) -> bool {
    let Some(ready) = pod.condition("Ready") else {
        return true;
    };
    let started = pod.text("/status/startTime").parse().ok().or(pod.created());
    let has_changed = (ready.updated().zip(started))
        .is_none_or(|(changed, started)| changed.duration_since(started) > FIRST_STATUS);
    let mut containers = pod.list("/status/containerStatuses").iter();
    let crashes = containers.any(|it| it["state"]["waiting"]["reason"] == "CrashLoopBackOff");
    !ready.is_true() && (!has_changed || crashes)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};
    use windlass_engine::object::deep_merge;

    use super::*;

    #[test]
    fn only_a_pod_of_an_old_revision_that_never_served_is_stuck() {
        let set = Object(json!({
            "metadata": {"uid": "s"},
            "spec": {"updateStrategy": {"rollingUpdate": {"partition": 1}}},
            "status": {"updateRevision": "new"},
        }));
        let ready = |status: &str, minute: u8| {
            let time = format!("2020-01-01T00:0{minute}:00Z");
            json!({"status": {"conditions": [{"type": "Ready", "status": status, "lastTransitionTime": time}]}})
        };
        let mut crashing = ready("False", 5);
        crashing["status"]["containerStatuses"] =
            json!([{"state": {"waiting": {"reason": "CrashLoopBackOff"}}}]);
        let metadata = |it: Value| json!({"metadata": it});
        for (change, expected) in [
            (json!({}), true),
            (ready("False", 0), true),
            (crashing, true),
            (ready("False", 5), false),
            (ready("True", 0), false),
            (metadata(json!({"name": "db-0"})), false),
            (
                metadata(json!({"labels": {"controller-revision-hash": "new"}})),
                false,
            ),
            (metadata(json!({"deletionTimestamp": "now"})), false),
            (
                metadata(json!({"ownerReferences": [{"uid": "other", "controller": true}]})),
                false,
            ),
        ] {
            let mut pod = json!({
                "metadata": {
                    "name": "db-1",
                    "labels": {"controller-revision-hash": "old"},
                    "ownerReferences": [{"uid": "s", "controller": true}],
                },
                "status": {"startTime": "2020-01-01T00:00:00Z"},
            });
            deep_merge(&mut pod, &change);
            assert_eq!(is_stuck(&Object(pod), &set), expected, "{change}");
        }
    }

    #[test]
    fn a_pod_that_came_back_at_the_old_revision_is_not_deleted_again() {
        let write =
            json!({"time": "2020-01-01T00:05:00Z", "fieldsV1": {"f:spec": {"f:template": {}}}});
        let set = Object(json!({
            "metadata": {"uid": "s", "managedFields": [write]},
            "spec": {"updateStrategy": {"type": "RollingUpdate"}},
            "status": {"currentRevision": "old", "updateRevision": "new"},
        }));
        for (revision, minute, expected) in [("old", 4, true), ("old", 6, false), ("bad", 6, true)]
        {
            let pod = Object(json!({"metadata": {
                "name": "db-0",
                "creationTimestamp": format!("2020-01-01T00:0{minute}:00Z"),
                "labels": {"controller-revision-hash": revision},
                "ownerReferences": [{"uid": "s", "controller": true}],
            }}));
            assert_eq!(is_stuck(&pod, &set), expected, "{revision} {minute}");
        }
    }
}
