//! The workload at the top of a pod's owners, and what its controller does by itself.

use std::{sync::Arc, time::Duration};

use serde_json::{Value, json};
use windlass_engine::{GroupKind, Object, kinds};

const HASH: &str = "pod-template-hash";
/// Of a kind that has no such field.
const PROGRESS_DEADLINE: u64 = 600;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Kind {
    Deployment,
    StatefulSet,
    DaemonSet,
    /// One that has no controller.
    ReplicaSet,
    /// Nothing that Windlass can roll.
    Other,
}

#[derive(Clone, Copy)]
pub(super) struct Root<'a> {
    pub object: &'a Arc<Object>,
    pub kind: Kind,
}

impl<'a> Root<'a> {
    pub fn new(object: &'a Arc<Object>) -> Self {
        let kind = match object.kind_parts() {
            _ if object.is_terminating() => Kind::Other,
            ("apps", "Deployment") => Kind::Deployment,
            ("apps", "StatefulSet") => Kind::StatefulSet,
            ("apps", "DaemonSet") => Kind::DaemonSet,
            ("apps", "ReplicaSet") if object.controller().is_none() => Kind::ReplicaSet,
            _ => Kind::Other,
        };
        Self { object, kind }
    }

    pub fn template(self) -> &'a Value {
        &self.object.0["spec"]["template"]
    }

    /// The metadata that a pod or a ReplicaSet of this name would get from the template.
    pub fn offspring(self, kind: &GroupKind, name: &str) -> Object {
        let labels = &self.template()["metadata"]["labels"];
        let metadata =
            json!({"namespace": self.object.namespace(), "name": name, "labels": labels});
        Object(
            json!({"apiVersion": kind.api_version("v1"), "kind": kind.kind, "metadata": metadata}),
        )
    }

    /// Whether its status is about its present spec.
    pub fn is_observed(self) -> bool {
        self.object.number("/status/observedGeneration") >= self.object.generation()
    }

    pub fn is_paused(self) -> bool {
        self.object.0["spec"]["paused"] == true
    }

    pub fn is_on_delete(self) -> bool {
        self.object.text("/spec/updateStrategy/type") == "OnDelete"
    }

    pub fn invites_eviction(self) -> bool {
        self.object.annotation("windlass.dev/evict") == Some("true")
    }

    /// The partition counts from the first ordinal.
    pub fn is_below_partition(self, pod: &Object) -> bool {
        let partition = self
            .object
            .number("/spec/updateStrategy/rollingUpdate/partition")
            .unwrap_or(0);
        let first = self.object.number("/spec/ordinals/start").unwrap_or(0);
        let ordinal = pod
            .name()
            .rsplit('-')
            .next()
            .and_then(|it| it.parse::<i64>().ok());
        self.kind == Kind::StatefulSet
            && partition > 0
            && ordinal.is_some_and(|it| it.saturating_sub(first) < partition)
    }

    /// Whether a pod is of the present template, and so is not about to be replaced.
    pub fn has_made(self, pod: &Object, replica_set: Option<&Object>) -> bool {
        let own = self.object;
        match self.kind {
            Kind::Deployment => replica_set
                .is_some_and(|it| is_same_template(&it.0["spec"]["template"], self.template())),
            Kind::StatefulSet => {
                pod.label("controller-revision-hash") == Some(own.text("/status/updateRevision"))
            }
            Kind::DaemonSet => {
                pod.label("pod-template-generation")
                    == own.annotation("deprecated.daemonset.template.generation")
            }
            Kind::ReplicaSet | Kind::Other => true,
        }
    }

    /// After a rollback a DaemonSet keeps pods of an earlier generation, and only its counts say so.
    pub fn keeps_all_pods(self) -> bool {
        let count = |pointer| self.object.number(pointer).unwrap_or(0);
        self.kind == Kind::DaemonSet
            && count("/status/updatedNumberScheduled") >= count("/status/currentNumberScheduled")
    }

    pub fn desired(self) -> usize {
        let pointer = if self.kind == Kind::DaemonSet {
            "/status/desiredNumberScheduled"
        } else {
            "/spec/replicas"
        };
        self.count(pointer)
    }

    pub fn available(self) -> usize {
        self.count(if self.kind == Kind::DaemonSet {
            "/status/numberAvailable"
        } else {
            "/status/availableReplicas"
        })
    }

    fn count(self, pointer: &str) -> usize {
        self.object
            .number(pointer)
            .and_then(|it| it.try_into().ok())
            .unwrap_or(0)
    }

    pub fn progress_deadline(self) -> Duration {
        let seconds = self
            .object
            .number("/spec/progressDeadlineSeconds")
            .and_then(|it| it.try_into().ok());
        Duration::from_secs(seconds.unwrap_or(PROGRESS_DEADLINE))
    }

    /// Whether its own controller has given up on the present spec.
    pub fn has_given_up(self) -> bool {
        let progressing = self.object.condition("Progressing");
        self.is_observed()
            && progressing.is_some_and(|it| it.reason() == "ProgressDeadlineExceeded")
    }
}

fn is_same_template(of_set: &Value, of_deployment: &Value) -> bool {
    let labels = |template: &Value| {
        let mut labels = template["metadata"]["labels"]
            .as_object()
            .cloned()
            .unwrap_or_default();
        labels.remove(HASH);
        labels
    };
    of_set["metadata"]["annotations"] == of_deployment["metadata"]["annotations"]
        && labels(of_set) == labels(of_deployment)
        && of_set["spec"] == of_deployment["spec"]
}

pub(super) fn is_rolled_kind(kind: &GroupKind) -> bool {
    ![kinds::POD, kinds::JOB, kinds::CRON_JOB].contains(kind)
}
