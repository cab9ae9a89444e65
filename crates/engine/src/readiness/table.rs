//! The built-in readiness rule of each kind.

use std::time::Duration;

use super::{Criteria, Health, UNSEEN, grace_left, is_behind, workloads};
use crate::{Object, kinds, object::entries};

/// How long a controller gets to write a first status, when nothing says that the kind has a controller.
const FIRST_STATUS: Duration = Duration::from_secs(15);

pub(super) fn assess(object: &Object, criteria: Criteria<'_>) -> Health {
    match object.kind_parts() {
        ("apps", "Deployment") => workloads::deployment(object, criteria.now),
        ("apps", "StatefulSet") => workloads::stateful_set(object),
        ("apps", "DaemonSet") => workloads::daemon_set(object),
        ("apps", "ReplicaSet") => workloads::replica_set(object),
        ("batch", "Job") => workloads::job(object),
        ("", "Pod") => workloads::pod(object, criteria),
        ("", "PersistentVolumeClaim") => unless(
            object.text("/status/phase") == "Bound",
            "it is not bound to a volume",
        ),
        ("", "Service") => unless(
            !kinds::is_load_balancer(object) || !object.text("/spec/clusterIP").is_empty(),
            "it has no cluster IP",
        ),
        ("apiextensions.k8s.io", "CustomResourceDefinition") => crd(object),
        ("apiregistration.k8s.io", "APIService") => match object.condition("Available") {
            Some(it) => unless(
                it.is_true(),
                &format!("it is not available: {}", it.explanation()),
            ),
            None => Health::InProgress("it is not available yet".to_owned()),
        },
        ("", "ReplicationController") => workloads::replica_set(object),
        ("", "PersistentVolume") if object.text("/status/phase") == "Failed" => {
            Health::Failed(format!("it has failed: {}", object.text("/status/message")))
        }
        ("", "ConfigMap" | "Secret") | ("batch", "CronJob") | ("policy", "PodDisruptionBudget") => {
            Health::Current
        }
        _ => other(object, criteria),
    }
}

fn unless(ready: bool, waiting: &str) -> Health {
    if ready {
        Health::Current
    } else {
        Health::InProgress(waiting.to_owned())
    }
}

fn crd(object: &Object) -> Health {
    if let Some(names) = object.condition("NamesAccepted").filter(|it| it.is_false()) {
        return Health::Failed(names.explanation());
    }
    match object.condition("Established") {
        Some(established) if established.is_false() && established.reason() != "Installing" => {
            Health::Failed(established.explanation())
        }
        _ => unless(kinds::is_established(object), "it is not established"),
    }
}

fn other(object: &Object, criteria: Criteria<'_>) -> Health {
    let Some(ready) = object.condition("Ready") else {
        if criteria.traits.reports_ready {
            return Health::InProgress(
                "its controller has not reported a Ready condition".to_owned(),
            );
        }
        // Many CRDs have a status that nothing ever writes, so its absence cannot be awaited for ever.
        let silent = criteria.traits.has_status && entries(&object.0["status"]).next().is_none();
        return match grace_left(object, FIRST_STATUS, criteria.now).filter(|_| silent) {
            Some(left) => {
                Health::Undecided("no controller has written its status".to_owned(), left)
            }
            None => Health::Current,
        };
    };
    if is_behind(object, ready.observed_generation()) {
        return Health::InProgress(UNSEEN.to_owned());
    }
    unless(ready.is_true(), &ready.explanation())
}
