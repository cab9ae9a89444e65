//! What is in use stays, and pruning waits for the successor.

use std::sync::Once;

use serde_json::json;

use crate::harness::*;

#[test]
fn what_a_declared_workload_still_names_is_kept_until_it_does_not() {
    let scene = Scene::new();
    let ns = &scene.ns;
    let (claim, map, pull) = (
        ns.claim("data"),
        ns.config_map("map"),
        ns.secret("pull", "k", "v"),
    );
    let account = ns.object("v1", "ServiceAccount", "runner");
    let class = cluster_scoped("scheduling.k8s.io/v1", "PriorityClass", &scene.name)
        .with(json!({"value": 1}));
    let plain = ns.deployment("app");
    let app = plain.mounting(&claim).reading(&map).with_pods(json!({"spec": {
        "imagePullSecrets": [{"name": "pull"}], "serviceAccountName": "runner", "priorityClassName": scene.name,
    }}));
    let used = [&claim, &map, &pull, &account, &class];
    scene.declare(&[component("a", &[&used[..], &[&app]].concat())]);
    scene.up(&[]).succeeds();

    scene.declare(&[component("a", &[&app])]);
    let mut up = scene.assert_up_keeps(&["--prune"], &used);
    up.reports(
        "kept",
        &["PersistentVolumeClaim", "Deployment", "still uses it"],
    );

    let plain = plain.with_pods(json!({"spec": {"serviceAccountName": "default"}}));
    scene.declare(&[component("a", &[&plain])]);
    scene.up(&["--prune"]).succeeds();
    scene.cluster.assert_gone(&used);
}

#[test]
fn what_somebody_elses_workload_names_is_kept_even_if_it_comes_after_the_plan() {
    let scene = Scene::new();
    let (cluster, ns) = (&scene.cluster, &scene.ns);
    let [early, late, rest, a, b] = ["early", "late", "rest", "a", "b"].map(|it| ns.config_map(it));
    let first = ns.deployment("first");
    scene.declare(&[component("a", &[&early, &late, &rest, &a, &b, &first])]);
    scene.up(&[]).succeeds();
    let idle = ns.deployment("idle").reading(&early);
    cluster.create(&idle.with(json!({"spec": {"replicas": 0}})));
    cluster.hold(&first);

    scene.declare(&[component("a", &[&rest, &a, &b])]);
    let mut up = scene.up(&[]);
    up.until_waiting_for(&["first", HOLD]);
    let spec = &ns.deployment("x").reading(&late)["spec"]["template"]["spec"];
    let pod = cluster.create(&ns.object("v1", "Pod", "theirs").with(json!({"spec": spec})));
    cluster.until(&pod, |it| it.is("Ready"));
    cluster.release(&first);
    up.succeeds().keeps(&early).keeps(&late);
    cluster.assert_present(&[&early, &late]);
}

#[test]
fn a_renamed_config_map_goes_after_the_pods_that_used_it_with_no_flag() {
    let scene = Scene::new();
    let [old, new] = ["old", "new"].map(|it| scene.ns.config_map(it));
    let app = scene.ns.deployment("app");
    let declare = |map: &Object, app: &Object| {
        let app = component("app", &[&app.reading(map)]);
        scene.declare(&[component("settings", &[map]), app.after("settings")]);
    };
    declare(&old, &app.lingering());
    scene.up(&[]).succeeds();
    let pod = scene.cluster.until_present(app.pods());

    declare(&new, &app);
    let order = scene.witness(deleting(&old), [&pod]);
    let mut up = scene.up(&[]);
    up.until_waiting_for(&["ConfigMap", "old", pod.name()]);
    scene.cluster.release(&pod);
    up.succeeds();
    order.assert_all_were_gone();
    scene.cluster.assert_gone(&[&old]);
}

#[test]
fn what_a_release_replaces_stays_until_its_pods_are_ready() {
    let scene = Scene::new();
    let ns = &scene.ns;
    let [old, new, rest] = ["old", "new", "rest"].map(|it| ns.config_map(it));
    let [app, before, after, here, there] =
        ["app", "before", "after", "here", "there"].map(|it| ns.deployment(it));
    scene.declare(&[
        component("hashed", &[&old, &app.reading(&old)]),
        component("renamed", &[&before]),
        component("moved", &[&here, &rest]),
    ]);
    scene.up(&[]).succeeds();

    let declare = |state: &dyn Fn(&Object) -> Object, timeout: &str| {
        let components = [
            component("hashed", &[&new, &state(&app.reading(&new))]),
            component("renamed", &[&state(&after)]),
            component("moved", &[&rest]),
            component("elsewhere", &[&state(&there)]),
        ];
        let limited = |(at, it): (usize, Component)| {
            if at == 2 {
                it
            } else {
                it.set("timeout", timeout)
            }
        };
        scene.declare(&Vec::from_iter(
            components.into_iter().enumerate().map(limited),
        ));
    };
    declare(&Object::failing, "2s");
    scene
        .up(&["--prune"])
        .fails()
        .keeps(&here)
        .sent_no(Request::is_delete);

    declare(&Object::clone, "2m");
    scene.up(&[]).succeeds();
    scene.cluster.assert_gone(&[&old, &before, &here]);
}

#[test]
fn a_component_that_is_not_awaited_keeps_its_old_workload_until_the_new_one_runs() {
    let scene = Scene::new();
    let (old, gate) = (scene.ns.deployment("old"), scene.ns.config_map("gate"));
    let new = scene.ns.deployment("new").starting_after(&gate);
    scene.declare(&[component("a", &[&old])]);
    scene.up(&[]).succeeds();

    scene.declare(&[component("a", &[&new]).set("wait", false)]);
    scene.up(&[]).succeeds().keeps(&old).sent_no(deleting(&old));
    scene.cluster.create(&gate);
    scene
        .cluster
        .until(&new, |it| it["status"]["availableReplicas"] == 1);
    scene.up(&[]).succeeds();
    scene.cluster.assert_gone(&[&old]);
}

#[test]
fn a_claim_that_a_pod_mounts_during_a_teardown_is_kept() {
    let scene = Scene::new();
    let (claim, app) = (scene.ns.claim("data"), scene.ns.deployment("app"));
    scene.declare(&[
        component("disk", &[&claim]),
        component("app", &[&app]).after("disk"),
    ]);
    scene.up(&[]).succeeds();
    let spec = &app.mounting(&claim)["spec"]["template"]["spec"];
    let pod = scene
        .ns
        .object("v1", "Pod", "rescue")
        .with(json!({"spec": spec}));
    let (cluster, is_delete, once) = (scene.cluster.clone(), deleting(&app), Once::new());
    scene.proxy.intercept(move |request| {
        if is_delete(request) {
            once.call_once(|| drop(cluster.create(&pod)));
        }
        Verdict::Forward
    });

    scene
        .down(&[])
        .succeeds()
        .keeps(&claim)
        .sent_no(deleting(&claim));
    scene.cluster.assert_present(&[&scene.record("disk")]);
}

#[test]
fn an_old_workload_waits_for_a_successor_in_a_component_that_is_not_awaited() {
    let scene = Operated::new();
    let [old, whole, new] = ["old", "whole", "new"].map(|it| scene.ns.deployment(it));
    let [gate, rest] = ["gate", "rest"].map(|it| scene.ns.config_map(it));
    scene.declare(&[component("a", &[&old, &rest]), component("b", &[&whole])]);
    scene.up(&[]).succeeds();

    let successor = component("c", &[&new.starting_after(&gate)]).set("wait", false);
    scene.declare(&[component("a", &[&rest]), successor]);
    scene.up(&["--prune"]).succeeds().keeps(&old);
    let cluster = &scene.cluster;
    cluster.until_condition(&scene.record("a"), ["Ready", "False", "Pruning"]);
    cluster.assert_present(&[&old, &whole]);
    cluster.create(&gate);
    cluster.until_gone(&old);
    scene.up(&["--prune"]).succeeds();
    cluster.assert_gone(&[&whole]);
}

#[test]
fn what_down_only_keeps_stays_in_the_inventory() {
    let scene = Scene::new();
    let [used, rest] = ["used", "rest"].map(|it| scene.ns.config_map(it));
    scene.declare(&[component("a", &[&used]), component("b", &[&rest])]);
    scene.up(&[]).succeeds();
    let theirs = scene
        .cluster
        .create(&scene.ns.deployment("theirs").reading(&used));

    scene.down(&["--only=a"]).succeeds().keeps(&used);
    scene.cluster.delete(&theirs);
    scene.down_by_name().succeeds();
    scene.cluster.assert_gone(&[&used]);
    scene.assert_forgotten();
}

#[test]
fn up_only_prunes_no_workload_beside_a_component_that_has_failed() {
    let scene = Scene::new();
    let (old, rest) = (scene.ns.deployment("old"), scene.ns.config_map("rest"));
    scene.declare(&[component("a", &[&old, &rest])]);
    scene.up(&[]).succeeds();

    let new = component("b", &[&scene.ns.deployment("new").failing()]);
    scene.declare(&[component("a", &[&rest]), new.set("timeout", "1s")]);
    scene.up(&[]).fails();
    scene
        .up(&["--only=a"])
        .succeeds()
        .keeps(&old)
        .sent_no(deleting(&old));
}

#[test]
fn a_guest_that_goes_with_the_namespace_goes_before_what_it_uses() {
    for is_pruned in [false, true] {
        let scene = Scene::new();
        let ns = scene.new_namespace();
        let (namespace, claim, map) = (ns.manifest(), ns.claim("data"), ns.config_map("map"));
        let rest = component("rest", &[&scene.ns.config_map("rest")]);
        scene.declare(&[component("a", &[&namespace, &claim, &map]), rest.clone()]);
        scene.up(&[]).succeeds();
        let guest = scene
            .cluster
            .create(&ns.deployment("guest").mounting(&claim).reading(&map));
        scene.cluster.until(&guest, |it| it.is("Available"));

        let order = scene.witness(deleting(&claim), [&guest]);
        scene.declare(&[rest]);
        let mut run = match is_pruned {
            true => scene.up(&["--prune"]),
            false => scene.down_by_name(),
        };
        run.succeeds();
        order.assert_all_were_gone();
        scene.cluster.assert_gone(&[&namespace]);
    }
}
