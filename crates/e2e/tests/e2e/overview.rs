//! `graph`, `status --watch` and the critical path.

use serde_json::json;

use crate::harness::*;

#[test]
fn the_graph_has_reasons_from_files_and_states_from_the_cluster() {
    let scene = Scene::new();
    let ns = scene.new_namespace();
    let slow = ns
        .deployment("slow")
        .with_pods(json!({"metadata": {"annotations": {"sim/ready-after": "0.5"}}}));
    scene.declare(&[
        component("app", &[&slow]),
        component("base", &[&ns.manifest()]),
    ]);
    let reason = format!("Deployment {0}/slow needs Namespace {0}", ns.0);
    let mut offline = scene.run(&["graph", "files"]);
    assert!(offline.succeeds().stdout().contains(&reason));
    assert!(offline.requests().is_empty());

    let path = scene.up(&[]).succeeds().events("criticalPath").remove(0);
    let names = Vec::from_iter(
        path.list("/components")
            .iter()
            .map(|it| it["component"].clone()),
    );
    assert_eq!(
        names,
        [scene.record("base").name(), scene.record("app").name()]
    );
    let app = scene
        .run(&["graph", "--name", &scene.name, "-o", "json"])
        .succeeds()
        .events("node")
        .remove(1);
    assert_eq!(
        [&app["state"], &app["dependsOn"][0]["reason"]],
        ["ready", &reason]
    );
}

#[test]
fn a_watch_tells_each_change_once() {
    let scene = Scene::new();
    let (map, record) = (scene.ns.config_map("map"), scene.record("app"));
    scene.declare(&[component("app", &[&map])]);
    let mut watch = scene.run(&["status", "--watch", "--name", &scene.name, "-o", "json"]);
    scene.up(&[]).succeeds();
    watch.until_state(&record, "ready");
    scene.cluster.edit(&map);
    watch.until_event("the edit", |it| it.text("/message").contains("data.value"));
    scene.down(&[]).succeeds();
    watch.until_state(&record, "gone");
    watch.interrupt();
    let rows = Vec::from_iter(
        watch
            .events("status")
            .iter()
            .map(|it| it.with(json!({"time": null}))),
    );
    assert!(rows.windows(2).all(|it| it[0] != it[1]));
}
