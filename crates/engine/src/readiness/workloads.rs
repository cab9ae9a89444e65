//! The readiness rules of pods and workloads.

use std::time::Duration;

use jiff::Timestamp;

use super::{Criteria, Health, UNSEEN, grace_left};
use crate::{
    Object,
    object::{Condition, text},
};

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
    counts.iter().find_map(|(field, word)| {
        let count = count(object, field);
        (count < wanted).then(|| Health::InProgress(format!("{count} of {wanted} pods {word}")))
    })
}

fn surplus(object: &Object) -> Option<Health> {
    let extra = count(object, "replicas").saturating_sub(wanted(object));
    (extra > 0).then(|| Health::InProgress(format!("{extra} old pods still running")))
}

fn replica_failure(object: &Object) -> Option<Health> {
    let failure = object.true_condition("ReplicaFailure")?;
    Some(Health::InProgress(failure.explanation()))
}

/// A missed deadline stays in the status after the spec has changed. It counts again once the new spec has had as long.
fn missed_deadline(object: &Object, condition: Condition<'_>, now: Timestamp) -> Health {
    let seconds = object.number("/spec/progressDeadlineSeconds").unwrap_or(0);
    let left = (object.template_written().zip(condition.updated()))
        .filter(|(changed, missed)| missed <= changed)
        .map(|(changed, _)| seconds as f64 - now.duration_since(changed).as_secs_f64())
        .and_then(|left| Duration::try_from_secs_f64(left).ok());
    match left {
        Some(left) => Health::Undecided("its rollout has not finished".to_owned(), left),
        None => Health::Failed(condition.explanation()),
    }
}

pub(super) fn deployment(object: &Object, now: Timestamp) -> Health {
    let progressing = object.condition("Progressing");
    if let Some(stuck) = progressing.filter(|it| it.reason() == "ProgressDeadlineExceeded") {
        return missed_deadline(object, stuck, now);
    }
    let counts = [
        ("replicas", "made"),
        ("updatedReplicas", "updated"),
        ("readyReplicas", "ready"),
        ("availableReplicas", "available"),
    ];
    let deadline = object.number("/spec/progressDeadlineSeconds");
    let rolled_out = deadline.is_none_or(|seconds| seconds == i64::from(i32::MAX))
        || progressing.is_some_and(|it| it.reason() == "NewReplicaSetAvailable");
    let available = object.true_condition("Available").is_some();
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

fn is_on_delete(object: &Object) -> bool {
    object.text("/spec/updateStrategy/type") == "OnDelete"
}

pub(super) fn stateful_set(object: &Object) -> Health {
    let wanted = wanted(object);
    let updated = || match object.number("/spec/updateStrategy/rollingUpdate/partition") {
        _ if is_on_delete(object) => None,
        Some(partition) => {
            let due = wanted.saturating_sub(partition);
            shortfall(object, due, &[("updatedReplicas", "updated")])
        }
        None => shortfall(object, wanted, &[("currentReplicas", "current")]).or_else(|| {
            let rolling =
                object.text("/status/currentRevision") != object.text("/status/updateRevision");
            rolling.then(|| Health::InProgress("its rollout has not finished".to_owned()))
        }),
    };
    let counts = [("replicas", "made"), ("readyReplicas", "ready")];
    shortfall(object, wanted, &counts)
        .or_else(|| surplus(object))
        .or_else(updated)
        .unwrap_or(Health::Current)
}

pub(super) fn daemon_set(object: &Object) -> Health {
    let mut counts = vec![
        ("currentNumberScheduled", "scheduled"),
        ("updatedNumberScheduled", "updated"),
        ("numberReady", "ready"),
        ("numberAvailable", "available"),
    ];
    counts.retain(|it| it.1 != "updated" || !is_on_delete(object));
    if object.number("/status/observedGeneration").is_none() {
        return Health::InProgress(UNSEEN.to_owned());
    }
    shortfall(object, count(object, "desiredNumberScheduled"), &counts).unwrap_or(Health::Current)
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
    let holds = |kind| object.true_condition(kind);
    match (holds("Complete"), holds("Failed")) {
        (Some(_), _) => Health::Current,
        (_, Some(failed)) => Health::Failed(failed.explanation()),
        _ if holds("Suspended").is_some() => Health::InProgress("it is suspended".to_owned()),
        _ => Health::InProgress("it has not completed".to_owned()),
    }
}

pub(super) fn pod(object: &Object, criteria: Criteria<'_>) -> Health {
    let statuses = object.list("/status/initContainerStatuses").iter();
    let waiting: Vec<_> = statuses
        .chain(object.list("/status/containerStatuses"))
        .map(|it| (text(&it["name"]), text(&it["state"]["waiting"]["reason"])))
        .filter(|(_, reason)| !reason.is_empty())
        .collect();
    let ready = object.true_condition("Ready").is_some();
    match object.text("/status/phase") {
        "Succeeded" => return Health::Current,
        "Failed" => return Health::Failed("it has failed".to_owned()),
        "Running" if ready && criteria.to_completion => {
            return Health::InProgress("it has not completed".to_owned());
        }
        "Running" if ready => return Health::Current,
        _ => {}
    }
    if let Some((name, _)) = waiting.iter().find(|(_, why)| *why == "CrashLoopBackOff") {
        return Health::Failed(format!("its container {name} keeps crashing"));
    }
    let scheduled = object.condition("PodScheduled");
    if let Some(scheduled) = scheduled.filter(|it| it.reason() == "Unschedulable") {
        return match grace_left(object, SCHEDULING, criteria.now) {
            Some(left) => Health::Undecided(scheduled.explanation(), left),
            None => Health::Failed(scheduled.explanation()),
        };
    }
    Health::InProgress(match waiting.first() {
        Some((name, reason)) => format!("its container {name} waits: {reason}"),
        None => "it is not ready".to_owned(),
    })
}
