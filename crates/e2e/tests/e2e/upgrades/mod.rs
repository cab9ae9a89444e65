//! Node-by-node upgrades: the operator's `autopilot` controller, and the agent.

mod agent;
mod channels;
mod commands;
mod cordons;
mod crashes;
mod deletion;
mod example;
mod options;
mod order;
mod refusals;
mod runs;
mod startup;
mod stock;

use serde_json::json;

use crate::harness::{fleet::*, *};

/// Runs a pod that cannot be evicted until its budget, which this gives, is deleted.
fn guard(fleet: &Fleet, pod: &Object) -> Object {
    let name = format!("{}-budget", pod.name());
    let budget = (fleet.scene.ns).object("policy/v1", "PodDisruptionBudget", &name);
    let spec = json!({"minAvailable": 1, "selector": {"matchLabels": {"app": pod.name()}}});
    run(fleet, pod);
    fleet.cluster.create(&budget.with(json!({"spec": spec})));
    (fleet.cluster).until(&budget, |budget| budget["status"]["currentHealthy"] == 1)
}

fn run(fleet: &Fleet, pod: &Object) {
    let account = fleet.scene.ns.object("v1", "ServiceAccount", "default");
    fleet.cluster.until_present(&account);
    fleet.cluster.create(pod);
    fleet.cluster.until(pod, |pod| pod.is("Ready"));
}

/// Keeps every download of the release half done until the gate is opened.
fn hold_download(fleet: &Fleet, release: &Release) -> Gate {
    let gate = Gate::default();
    (fleet.web).serve(&release.path, [release.reply().held(&gate)]);
    gate
}
