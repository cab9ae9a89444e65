//! Computes the status of the `OpenShiftControllerManager` from the live objects.

#[cfg(test)]
mod tests;
mod union;

use std::sync::Arc;

use jiff::Timestamp;
use windlass_component::operand::OperandStatus;
use windlass_engine::{Object, kinds};

pub use self::union::cluster_operator;
use crate::{
    api::{Condition, Generation, OperatorStatus, Reference},
    manager::Manager,
    objects::{CLIENT_CA, CONFIG, MASTER_LABEL, SERVING_CERT, USER_CA, VERSION_ANNOTATION},
};

/// Spelt as the original does, so that its last one is replaced.
const STATIC_DEGRADED: &str = "OpenshiftControllerManagerStaticResourcesDegraded";

/// The live state of one manager: its Component, its Deployment, its namespace and its certificate.
#[derive(Clone, Default)]
pub struct ManagerState {
    pub operand: OperandStatus,
    pub deployment: Option<Arc<Object>>,
    /// Its namespace is absent or on its way out, whatever the Deployment's status still says.
    pub lacks_namespace: bool,
    pub lacks_certificate: bool,
}

/// The messages about what could not be read, understood or stored, grouped by the condition that reports them.
#[derive(Clone, Default)]
pub struct Errors {
    pub observation: Vec<String>,
    pub copies: Vec<String>,
    pub statics: Vec<String>,
    /// They concern both managers.
    pub workloads: Vec<String>,
}

/// All that the status is computed from, beside the previous status and the time.
pub struct StatusInputs<'a> {
    pub generation: Option<i64>,
    pub version: Option<&'a str>,
    /// In the order of [`Manager::BOTH`].
    pub managers: [ManagerState; 2],
    pub errors: Errors,
}

pub fn operator(
    mut status: OperatorStatus,
    facts: &StatusInputs<'_>,
    now: Timestamp,
) -> OperatorStatus {
    let has_version = |live: &ManagerState| facts.version.is_some_and(|it| live.has_rolled_out(it));
    if facts.managers.iter().all(has_version) {
        status.version = facts.version.map(str::to_owned);
    }
    let reported = status.version.as_deref();
    let awaited = facts.version.filter(|it| reported != Some(it));
    let (mut errors, mut conditions) = (facts.errors.clone(), Vec::new());
    for (manager, live) in Manager::BOTH.into_iter().zip(&facts.managers) {
        let own = errors.sort(manager, live.operand.fault.clone());
        conditions.extend([
            live.available(manager),
            live.progressing(manager, awaited),
            live.degraded(manager, own),
        ]);
        if let Some(deployment) = &live.deployment {
            note_generation(&mut status.generations, deployment);
        }
    }
    conditions.extend([
        true_if_any(STATIC_DEGRADED, "SyncError", &errors.statics),
        true_if_any("ConfigObservationDegraded", "Error", &errors.observation),
        true_if_any("ResourceSyncControllerDegraded", "Error", &errors.copies),
        Condition::new("Upgradeable", true, "", ""),
    ]);
    conditions
        .into_iter()
        .for_each(|it| it.set_in(&mut status.conditions, now));
    status.observed_generation = facts.generation;
    status
}

fn true_if_any(kind: &str, reason: &str, lines: &[String]) -> Condition {
    let reason = if lines.is_empty() { "" } else { reason };
    Condition::new(kind, !lines.is_empty(), reason, &lines.join("\n"))
}

fn note_generation(all: &mut Vec<Generation>, deployment: &Object) {
    let object = Reference {
        group: "apps".to_owned(),
        resource: "deployments".to_owned(),
        namespace: deployment.namespace().to_owned(),
        name: deployment.name().to_owned(),
    };
    let last_generation = deployment.generation().unwrap_or_default();
    match all.iter_mut().find(|it| it.object == object) {
        Some(known) => known.last_generation = last_generation,
        None => all.push(Generation {
            object,
            last_generation,
            hash: String::new(),
        }),
    }
}

impl Errors {
    /// Files a Component's fault by the object that it names, and gives all those of that manager's workload.
    fn sort(&mut self, manager: Manager, fault: Option<String>) -> Vec<String> {
        let mut own = self.workloads.clone();
        if let Some(fault) = fault {
            let names = |map: &str| fault.contains(&manager.config_map(map).to_string());
            let is_workload = fault.contains(&manager.deployment().to_string());
            match () {
                () if is_workload || names(CONFIG) || names(CLIENT_CA) => own.push(fault),
                () if names(USER_CA) => self.copies.push(fault),
                () => self.statics.push(fault),
            }
        }
        own
    }
}

impl ManagerState {
    fn present(&self) -> Option<&Object> {
        let deployment = self.deployment.as_deref();
        deployment.filter(|it| !it.is_terminating() && !self.lacks_namespace)
    }

    fn count(&self, pointer: &str) -> i64 {
        let count = self.present().and_then(|it| it.number(pointer));
        count.unwrap_or(0)
    }

    fn is_observed(&self) -> bool {
        self.count("/status/observedGeneration") == self.count("/metadata/generation")
    }

    fn has_pods(&self) -> bool {
        self.count("/status/availableReplicas") > 0
    }

    fn has_rolled_out(&self, version: &str) -> bool {
        let is_full = |pointer| self.count(pointer) == self.count("/spec/replicas");
        let deployment = self.present();
        self.operand.is_applied
            && deployment.and_then(|it| it.annotation(VERSION_ANNOTATION)) == Some(version)
            && self.is_observed()
            && self.has_pods()
            && is_full("/status/replicas")
            && is_full("/status/updatedReplicas")
            && is_full("/status/availableReplicas")
    }

    fn available(&self, manager: Manager) -> Condition {
        let kind = manager.pick("Available", "RouteControllerManagerAvailable");
        if self.has_pods() {
            return Condition::new(kind, true, "", "");
        }
        let lack = format!("{} has no available pod", manager.deployment());
        let has_no_replica = self.present().is_some() && self.count("/spec/replicas") == 0;
        let certificate = manager.id(kinds::SECRET, SERVING_CERT);
        let lines = [
            Some(lack),
            has_no_replica.then(|| format!("no Node has the label {MASTER_LABEL}")),
            (self.lacks_certificate)
                .then(|| format!("{certificate} is missing; the service CA operator makes it")),
            self.operand.work.clone(),
        ];
        let lines = Vec::from_iter(lines.into_iter().flatten());
        Condition::new(kind, false, "NoPodsAvailable", &lines.join("\n"))
    }

    /// `awaited` is a version that is not reported yet.
    fn progressing(&self, manager: Manager, awaited: Option<&str>) -> Condition {
        let id = manager.deployment();
        let [updated, wanted] =
            ["/status/updatedReplicas", "/spec/replicas"].map(|it| self.count(it));
        let work = self.operand.work.clone();
        let lines = [
            (!self.operand.is_applied)
                .then(|| work.unwrap_or_else(|| format!("{id} is being applied"))),
            (!self.is_observed())
                .then(|| format!("{id} has a generation that its controller has not seen")),
            (!self.has_pods()).then(|| format!("{id} has no available pod")),
            (updated != wanted).then(|| format!("{id} has {updated} updated pods of {wanted}")),
            (awaited.filter(|it| !self.has_rolled_out(it)))
                .map(|it| format!("{id} is moving to the version {it}")),
        ];
        let kind = manager.pick("Progressing", "RouteControllerManagerProgressing");
        let lines = Vec::from_iter(lines.into_iter().flatten());
        true_if_any(kind, "DesiredStateNotYetAchieved", &lines)
    }

    fn degraded(&self, manager: Manager, mut errors: Vec<String>) -> Condition {
        const STUCK: &str = "ProgressDeadlineExceeded";
        let reason = if errors.is_empty() {
            STUCK
        } else {
            "SyncError"
        };
        let progress = self.present().and_then(|it| it.condition("Progressing"));
        let stuck = progress.filter(|it| it.reason() == STUCK && self.is_observed());
        errors.extend(stuck.map(|it| format!("{}: {}", manager.deployment(), it.explanation())));
        let kind = manager.pick("WorkloadDegraded", "RouteControllerManagerDegraded");
        true_if_any(kind, reason, &errors)
    }
}
