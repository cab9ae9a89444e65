//! A kubeconfig, an environment and a network that serve kubectl serve Windlass too.

mod credentials;
mod network;

use crate::harness::*;

/// Starts an `up` that waits for a Deployment, and gives the ConfigMap whose creation lets it finish.
fn waiting_up(scene: &Scene, timeout: &str) -> (Run, Object) {
    let gate = scene.ns.config_map("gate");
    let slow = scene.ns.deployment("slow").starting_after(&gate);
    scene.declare(&[
        component("a", &[&slow]).set("timeout", timeout),
        component("b", &[&scene.ns.config_map("late")]).after("a"),
    ]);
    let up = scene.up(&[]);
    up.until_waiting_for(&["slow"]);
    (up, gate)
}

fn declare_one(scene: &Scene) {
    scene.declare(&[component("app", &[&scene.ns.config_map("settings")])]);
}
