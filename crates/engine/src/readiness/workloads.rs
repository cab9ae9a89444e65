//! The rules for pods and what makes them.

use std::time::Duration;

use super::{Criteria, Health, UNSEEN, grace_left};
use crate::{Object, object::text};

/// An autoscaler may still find room for a pod this young.
const SCHEDULING: Duration = Duration::from_secs(15);

fn count(object: &Object, field: &str) -> i64 {
    object.0["status"][field].as_i64().unwrap_or(0)
}

fn wanted(object: &Object) -> i64 {
    object.number("/spec/replicas").unwrap_or(1)
}

/// The first count that falls short of `wanted`.
fn shortfall(object: &Object, wanted: i64, counts: &[(&str, &str)]) -> Option<Health> {
    let (field, word) = counts
        .iter()
        .find(|(field, _)| count(object, field) < wanted)?;
    Some(Health::InProgress(format!(
        "{} of {wanted} pods {word}",
        count(object, field)
    )))
}

fn surplus(object: &Object) -> Option<Health> {
    let extra = count(object, "replicas").saturating_sub(wanted(object));
    (extra > 0).then(|| Health::InProgress(format!("{extra} old pods still running")))
}

fn replica_failure(object: &Object) -> Option<Health> {
    object
        .condition("ReplicaFailure")
        .filter(|failure| failure.is_true())
        .map(|failure| Health::InProgress(failure.explanation()))
}

fn unseen(object: &Object) -> Option<Health> {
    object
        .number("/status/observedGeneration")
        .is_none()
        .then(|| Health::InProgress(UNSEEN.to_owned()))
}

pub(super) fn deployment(object: &Object) -> Health {
    let progressing = object.condition("Progressing");
    if let Some(stuck) =
        progressing.filter(|progressing| progressing.reason() == "ProgressDeadlineExceeded")
    {
        return Health::Failed(stuck.explanation());
    }
    let counts = [
        ("replicas", "made"),
        ("updatedReplicas", "updated"),
        ("readyReplicas", "ready"),
        ("availableReplicas", "available"),
    ];
    let has_deadline = object
        .number("/spec/progressDeadlineSeconds")
        .is_some_and(|seconds| seconds != i64::from(i32::MAX));
    let rolled_out = !has_deadline
        || progressing.is_some_and(|progressing| progressing.reason() == "NewReplicaSetAvailable");
    let available = object
        .condition("Available")
        .is_some_and(|available| available.is_true());
    let unfinished = if object.0["spec"]["paused"] == true {
        "its rollout is paused"
    } else {
        "its rollout has not finished"
    };
    shortfall(object, wanted(object), &counts)
        .map(|short| replica_failure(object).unwrap_or(short))
        .or_else(|| surplus(object))
        .or_else(|| (!rolled_out || !available).then(|| Health::InProgress(unfinished.to_owned())))
        .unwrap_or(Health::Current)
}

pub(super) fn stateful_set(object: &Object) -> Health {
    if object.text("/spec/updateStrategy/type") == "OnDelete" {
        return Health::Current;
    }
    let wanted = wanted(object);
    let updated = || match object.number("/spec/updateStrategy/rollingUpdate/partition") {
        Some(partition) => shortfall(
            object,
            wanted.saturating_sub(partition),
            &[("updatedReplicas", "updated")],
        ),
        None => shortfall(object, wanted, &[("currentReplicas", "current")]).or_else(|| {
            let rolling =
                object.text("/status/currentRevision") != object.text("/status/updateRevision");
            rolling.then(|| Health::InProgress("its rollout has not finished".to_owned()))
        }),
    };
    shortfall(
        object,
        wanted,
        &[("replicas", "made"), ("readyReplicas", "ready")],
    )
    .or_else(|| surplus(object))
    .or_else(updated)
    .unwrap_or(Health::Current)
}

pub(super) fn daemon_set(object: &Object) -> Health {
    let counts = [
        ("currentNumberScheduled", "scheduled"),
        ("updatedNumberScheduled", "updated"),
        ("numberReady", "ready"),
        ("numberAvailable", "available"),
    ];
    unseen(object)
        .or_else(|| shortfall(object, count(object, "desiredNumberScheduled"), &counts))
        .unwrap_or(Health::Current)
}

pub(super) fn replica_set(object: &Object) -> Health {
    let counts = [
        ("fullyLabeledReplicas", "made"),
        ("readyReplicas", "ready"),
        ("availableReplicas", "available"),
    ];
    replica_failure(object)
        .or_else(|| shortfall(object, wanted(object), &counts))
        .or_else(|| surplus(object))
        .unwrap_or(Health::Current)
}

pub(super) fn job(object: &Object) -> Health {
    let holds = |kind| {
        object
            .condition(kind)
            .filter(|condition| condition.is_true())
    };
    match (holds("Complete"), holds("Failed")) {
        (Some(_), _) => Health::Current,
        (_, Some(failed)) => Health::Failed(failed.explanation()),
        _ if holds("Suspended").is_some() => Health::InProgress("it is suspended".to_owned()),
        _ => Health::InProgress("it has not completed".to_owned()),
    }
}

pub(super) fn pod(object: &Object, criteria: Criteria<'_>) -> Health {
    let statuses = object
        .list("/status/initContainerStatuses")
        .iter()
        .chain(object.list("/status/containerStatuses"));
    let waiting: Vec<_> = statuses
        .map(|status| {
            (
                text(&status["name"]),
                text(&status["state"]["waiting"]["reason"]),
            )
        })
        .filter(|(_, reason)| !reason.is_empty())
        .collect();
    let ready = object
        .condition("Ready")
        .is_some_and(|ready| ready.is_true());
    match object.text("/status/phase") {
        "Succeeded" => return Health::Current,
        "Failed" => return Health::Failed("it has failed".to_owned()),
        "Running" if ready && criteria.to_completion => {
            return Health::InProgress("it has not completed".to_owned());
        }
        "Running" if ready => return Health::Current,
        _ => {}
    }
    if let Some((name, _)) = waiting
        .iter()
        .find(|(_, reason)| *reason == "CrashLoopBackOff")
    {
        return Health::Failed(format!("its container {name} keeps crashing"));
    }
    if let Some(scheduled) = object
        .condition("PodScheduled")
        .filter(|scheduled| scheduled.reason() == "Unschedulable")
    {
        return match grace_left(object, SCHEDULING, criteria.now) {
            Some(left) => Health::Undecided(scheduled.explanation(), left),
            None => Health::Failed(scheduled.explanation()),
        };
    }
    Health::InProgress(
        waiting
            .first()
            .map_or("it is not ready".to_owned(), |(name, reason)| {
                format!("its container {name} waits: {reason}")
            }),
    )
}
