//! The workload at the top of a pod's owners, and what its controller does by itself.

use std::{sync::Arc, time::Duration};

use serde_json::Value;
use windlass_engine::{GroupKind, Object, kinds};

use crate::workloads;

const HASH: &str = "pod-template-hash";
/// The progress deadline, in seconds, of a workload that does not set one.
const PROGRESS_DEADLINE: u64 = 600;

/// The kind of a [`RootOwner`], which decides how its pods are replaced.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum RootKind {
    Deployment,
    StatefulSet,
    DaemonSet,
    /// One that has no controller.
    ReplicaSet,
    /// Nothing that Windlass can roll.
    Other,
}

/// The workload at the top of a chain of controller references.
#[derive(Clone, Copy)]
pub(super) struct RootOwner<'a> {
    pub object: &'a Arc<Object>,
    pub kind: RootKind,
}

impl<'a> RootOwner<'a> {
    pub fn new(object: &'a Arc<Object>) -> Self {
        let kind = match object.kind_parts() {
            _ if object.is_terminating() => RootKind::Other,
            ("apps", "Deployment") => RootKind::Deployment,
            ("apps", "StatefulSet") => RootKind::StatefulSet,
            ("apps", "DaemonSet") => RootKind::DaemonSet,
            ("apps", "ReplicaSet") if object.controller().is_none() => RootKind::ReplicaSet,
            _ => RootKind::Other,
        };
        Self { object, kind }
    }

    pub fn template(self) -> &'a Value {
        &self.object.0["spec"]["template"]
    }

    /// The metadata that a pod or a ReplicaSet of this name would get from the template.
    pub fn child_stub(self, kind: &GroupKind, name: &str) -> Object {
        let labels = &self.template()["metadata"]["labels"];
        workloads::stub(kind, self.object.namespace(), name, labels)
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

    pub fn allows_eviction(self) -> bool {
        self.object.annotation("windlass.dev/evict") == Some("true")
    }

    /// The partition counts from the first ordinal.
    pub fn is_below_partition(self, pod: &Object) -> bool {
        let partition = self.number("/spec/updateStrategy/rollingUpdate/partition");
        let first = self.number("/spec/ordinals/start");
        let suffix = pod.name().rsplit('-').next();
        let ordinal = suffix.and_then(|it| it.parse::<i64>().ok());
        self.kind == RootKind::StatefulSet
            && partition > 0
            && ordinal.is_some_and(|it| it.saturating_sub(first) < partition)
    }

    /// Whether a pod is of the present template, and so is not about to be replaced.
    pub fn has_made(self, pod: &Object, replica_set: Option<&Object>) -> bool {
        let own = self.object;
        match self.kind {
            RootKind::Deployment => replica_set
                .is_some_and(|it| is_same_template(&it.0["spec"]["template"], self.template())),
            RootKind::StatefulSet => {
                pod.label("controller-revision-hash") == Some(own.text("/status/updateRevision"))
            }
            RootKind::DaemonSet => {
                pod.label("pod-template-generation")
                    == own.annotation("deprecated.daemonset.template.generation")
            }
            RootKind::ReplicaSet | RootKind::Other => true,
        }
    }

    /// After a rollback a DaemonSet keeps pods of an earlier generation, and only its counts say so.
    pub fn keeps_all_pods(self) -> bool {
        let updated = self.number("/status/updatedNumberScheduled");
        self.kind == RootKind::DaemonSet && updated >= self.number("/status/currentNumberScheduled")
    }

    pub fn desired(self) -> usize {
        match self.kind {
            RootKind::DaemonSet => self.count("/status/desiredNumberScheduled"),
            _ => self.count("/spec/replicas"),
        }
    }

    pub fn available(self) -> usize {
        match self.kind {
            RootKind::DaemonSet => self.count("/status/numberAvailable"),
            _ => self.count("/status/availableReplicas"),
        }
    }

    fn number(self, pointer: &str) -> i64 {
        self.object.number(pointer).unwrap_or(0)
    }

    fn count(self, pointer: &str) -> usize {
        self.number(pointer).try_into().unwrap_or(0)
    }

    pub fn progress_deadline(self) -> Duration {
        let seconds = self.object.number("/spec/progressDeadlineSeconds");
        let seconds = seconds.and_then(|it| it.try_into().ok());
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
        let labels = template["metadata"]["labels"].as_object();
        let mut labels = labels.cloned().unwrap_or_default();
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
