//! A rollout whose pods would be refused is held, with the reason.

use serde_json::{Value, json};

use super::outcomes::*;
use crate::harness::*;

#[track_caller]
fn assert_held_until_mended(clashing: Value, reason: &str, subject: &str) {
    let scene = ProxyScene::new();
    let (cluster, web) = (&scene.cluster, scene.ns.deployment("web"));
    let orders = scene.create_proxy(&scene.ns.proxy("orders", &web).with(json!({"spec": {
        "instances": [{"connectionString": "project:region:orders", "port": 6000, "portEnvName": "DB_PORT"}],
    }})));
    scene.start_workload(&web);
    let pods = scene.pod_uids(&web);

    let instance = Object(clashing).with(json!({"connectionString": "project:region:stock"}));
    let stock = scene.ns.proxy("stock", &web);
    cluster.create(&stock.with(json!({"spec": {"instances": [instance]}})));
    let words = [
        "AuthProxyWorkload orders",
        "AuthProxyWorkload stock",
        subject,
    ];
    let condition = cluster.until_condition(&stock, ["UpToDate", "False", reason]);
    condition.assert_says(&words);
    scene.until_told(&stock, reason, &words);
    // New pods of the workload are refused, so the older one is in trouble too.
    scene.until_reason(&orders, &web, reason);
    assert_eq!(scene.operator.writes_of(&web), 0);
    assert_eq!(scene.pod_uids(&web), pods);

    cluster.patch(&stock, listening_on(6001));
    for proxy in [&stock, &orders] {
        cluster.until_condition(proxy, FINISHED);
    }
    assert_eq!(scene.proxy_ports(&web), ["6000 6001"]);
    assert_eq!(scene.rollouts(&web), 1);
}

#[test]
fn two_that_want_one_port_are_both_named() {
    assert_held_until_mended(json!({"port": 6000}), "PortConflict", "6000");
}

#[test]
fn two_that_set_one_variable_are_both_named() {
    assert_held_until_mended(
        json!({"portEnvName": "DB_PORT"}),
        "EnvVarConflict",
        "DB_PORT",
    );
}

#[test]
fn one_that_wants_a_containers_port_names_it_and_can_be_deleted() {
    let scene = ProxyScene::new();
    let (cluster, web) = (&scene.cluster, scene.ns.deployment("web"));
    let web = web.with_container(json!({"ports": [{"containerPort": 6000}]}));
    scene.start_workload(&web);
    let proxy = cluster.create(&scene.ns.proxy("db", &web).with(listening_on(6000)));
    let condition = cluster.until_condition(&proxy, ["UpToDate", "False", "PortConflict"]);
    condition.assert_says(&["container main", "6000"]);

    cluster.delete(&proxy);
    cluster.until_gone(&proxy);
    assert_eq!(scene.operator.writes_of(&web), 0);
}

#[test]
fn a_conflict_holds_a_rollout_for_configuration_too_and_its_end_gives_one_for_both() {
    let scene = ProxyScene::new();
    let cluster = &scene.cluster;
    let settings = cluster.create(&scene.ns.config_map("settings"));
    let web = scene.ns.deployment("web").reading(&settings);
    let web = web.annotated("reloader.stakater.com/auto", "true");
    let web = web.with_container(json!({"ports": [{"containerPort": 6000}]}));
    scene.start_workload(&web);
    cluster.until(&web, |live| {
        let digests = live.text("/metadata/annotations/windlass.dev~1input-digests");
        digests.contains("settings")
    });
    let proxy = cluster.create(&scene.ns.proxy("db", &web).with(listening_on(6000)));
    cluster.until_condition(&proxy, ["UpToDate", "False", "PortConflict"]);

    cluster.patch(&settings, json!({"data": {"value": "second"}}));
    scene.until_told(&web, "RolloutHeld", &["AuthProxyWorkload db", "6000"]);
    assert_eq!(scene.rollouts(&web), 0);

    cluster.patch(&proxy, listening_on(6001));
    cluster.until_condition(&proxy, FINISHED);
    scene.until_told(&web, "RolledOut", &["settings", "AuthProxyWorkload"]);
    assert_eq!(scene.proxy_ports(&web), ["6001"]);
    assert_eq!(scene.rollouts(&web), 1);
}
