//! `--via flux`, against a stand-in for Flux that is slow, reports stale readiness and lets go early.

mod down;
mod drivers;
mod keeping;
mod up;

use crate::harness::*;

const FLUX: &str = "kustomize.toolkit.fluxcd.io";

fn is_suspended(live: &Object) -> bool {
    live["spec"]["suspend"] == true
}

fn nudging(kustomization: &Object) -> impl Fn(&Request) -> bool + Send + Sync + use<> {
    let is_write = writing(kustomization);
    move |request| {
        let annotations = &request.body["metadata"]["annotations"];
        is_write(request) && annotations["reconcile.fluxcd.io/requestedAt"].is_string()
    }
}

/// Brings up the nodes `a` and, after it, `b`, and gives the one ConfigMap of each.
fn pair(scene: &FluxScene) -> [Object; 2] {
    let [a, b] = ["a", "b"].map(|name| scene.ns.config_map(name));
    scene.declare(&[component("a", &[&a]), component("b", &[&b]).after("a")]);
    scene.up_via_flux(&[]).succeeds();
    scene.deeds();
    [a, b]
}
