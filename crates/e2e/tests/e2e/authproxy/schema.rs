//! The CRD stores what the original's stores.

use serde_json::json;

use crate::harness::*;

#[test]
fn only_the_originals_defaults_are_filled_in_and_no_field_of_a_container_is_lost() {
    let scene = ProxyScene::new();
    let proxy = scene.ns.proxy("db", &scene.ns.deployment("web"));
    assert_eq!(scene.dry_run(&proxy).unwrap()["spec"], proxy["spec"]);

    let container = json!({"name": "own", "newer": {"a": 1}, "ports": [{"containerPort": 7000}]});
    let settings =
        json!({"container": container, "telemetry": {}, "resources": {"limits": {"cpu": 2}}});
    let stored = scene.dry_run(&proxy.with(json!({"spec": {"authProxyContainer": settings}})));
    let expected = Object(settings).with(json!({
        "rolloutStrategy": "Workload",
        "refreshStrategy": "background",
        "container": {"ports": [{"containerPort": 7000, "protocol": "TCP"}]},
    }));
    assert_eq!(stored.unwrap()["spec"]["authProxyContainer"], *expected);
}
