//! Why something is not gone.

use serde_json::json;

use crate::harness::*;

#[test]
fn a_namespace_is_stuck_on_an_objects_finalizer() {
    let scene = Scene::new();
    let ns = scene.new_namespace();
    let (namespace, held) = (scene.cluster.create(&ns.manifest()), ns.config_map("held"));
    scene.cluster.hold(&scene.cluster.create(&held));
    scene.cluster.delete(&namespace);
    scene.assert_why(
        &format!("ns/{}", ns.0),
        "ConfigMap/held",
        &["is held by the finalizer", HOLD],
    );
    scene.cluster.release(&held);
}

#[test]
fn a_claim_is_held_by_the_pod_that_uses_it() {
    let scene = Scene::new();
    let claim = scene.cluster.create(&scene.ns.claim("data"));
    let volume = json!({"name": "data", "persistentVolumeClaim": {"claimName": "data"}});
    let app = scene.cluster.create(
        &scene
            .ns
            .deployment("app")
            .with_pods(json!({"spec": {"volumes": [volume]}})),
    );
    scene.cluster.until(&app, |it| it.is("Available"));
    scene.cluster.delete(&claim);
    scene.assert_why("pvc/data", "Pod/app-", &["it uses the claim"]);
}
