//! Files change between an `up` and a `down`, and components are renamed, without harm to what should stay.

use serde_json::json;

use crate::harness::*;

#[test]
fn down_honours_protection_that_only_the_files_have() {
    let scene = Scene::new();
    let [moved, marked, plain] = ["moved", "marked", "plain"].map(|it| scene.ns.config_map(it));
    scene.declare(&[component("old", &[&moved, &marked, &plain])]);
    scene.up(&[]).succeeds();

    let marked = marked.annotated("windlass.dev/prune", "disabled");
    scene.declare(&[
        component("data", &[&moved]).set("destroy", false),
        component("new", &[&marked, &plain]),
    ]);
    scene.down(&[]).succeeds().keeps(&marked);
    scene.cluster.assert_present(&[&moved, &marked]);
    scene.cluster.assert_gone(&[&plain]);
}

#[test]
fn a_component_renamed_just_before_down_keeps_its_hook_and_its_place() {
    let scene = Scene::new();
    let (data, app, job) = (
        scene.ns.config_map("data"),
        scene.ns.deployment("app"),
        scene.ns.job("backup"),
    );
    let named = |name: &str| {
        [
            component(name, &[&data]).cleanup(&[&job]),
            component("app", &[&app]).after(name),
        ]
    };
    scene.declare(&named("db"));
    scene.up(&[]).succeeds();

    scene.declare(&named("database"));
    let (order, completion) = (
        scene.witness(deleting(&data), [app.pods()]),
        scene.witness(deleting(&job), [&job]),
    );
    scene.down(&[]).succeeds();
    order.assert_all_were_gone();
    completion.assert_at_first(|job| job.is("Complete"));
    scene.assert_forgotten();
}

#[test]
fn down_keeps_an_edge_that_the_files_have_dropped() {
    let scene = Scene::new();
    let (data, app) = (scene.ns.config_map("data"), scene.ns.deployment("app"));
    scene.declare(&[
        component("db", &[&data]),
        component("app", &[&app]).after("db"),
    ]);
    scene.up(&[]).succeeds();

    scene.declare(&[component("app", &[&app])]);
    let order = scene.witness(deleting(&data), [(&app).into(), app.pods()]);
    scene.down(&[]).succeeds();
    order.assert_all_were_gone();
}

#[test]
fn pruning_a_renamed_component_does_not_run_its_hook() {
    let scene = Scene::new();
    let (claim, job) = (scene.ns.claim("data"), scene.ns.job("wipe"));
    let (before, after) = (scene.ns.config_map("v1"), scene.ns.config_map("v2"));
    scene.declare(&[component("old", &[&claim, &before]).cleanup(&[&job])]);
    scene.up(&[]).succeeds();

    scene.declare(&[component("new", &[&claim, &after]).cleanup(&[&job])]);
    scene
        .up(&["--prune"])
        .succeeds()
        .sent_no(writing(&job))
        .sent_no(deleting(&claim));
    scene.cluster.assert_gone(&[&before, &scene.record("old")]);
}

#[test]
fn a_namespace_goes_once_the_same_run_has_emptied_it() {
    let scene = Scene::new();
    let old = scene.new_namespace();
    scene.declare(&[
        component("home", &[&old.manifest()]),
        component("app", &[&old.config_map("a")]),
    ]);
    scene.up(&[]).succeeds();

    scene.declare(&[component("app", &[&scene.ns.config_map("a")])]);
    scene.up(&["--prune"]).succeeds();
    scene.cluster.assert_gone(&[&old.manifest()]);
}

#[test]
fn the_claims_of_a_pruned_stateful_set_are_remembered() {
    let scene = Scene::new();
    let (set, rest) = (
        scene.ns.stateful_set("db", "standard"),
        scene.ns.config_map("rest"),
    );
    let claim = scene.ns.claim("data-db-0");
    scene.declare(&[component("a", &[&set, &rest])]);
    scene.up(&[]).succeeds();

    scene.declare(&[component("a", &[&rest])]);
    scene.up(&[]).succeeds().keeps(&claim);
    scene.down(&["--delete-volumes"]).succeeds();
    scene.cluster.assert_gone(&[&claim]);
}

#[test]
fn what_helm_has_taken_over_is_not_pruned() {
    let scene = Scene::new();
    let (taken, rest) = (scene.ns.config_map("taken"), scene.ns.config_map("rest"));
    scene.declare(&[component("a", &[&taken, &rest])]);
    scene.up(&[]).succeeds();
    scene.cluster.patch(
        &taken,
        json!({"metadata": {"annotations": {"meta.helm.sh/release-name": "chart"}}}),
    );

    scene.declare(&[component("a", &[&rest])]);
    scene
        .up(&[])
        .succeeds()
        .keeps(&taken)
        .sent_no(deleting(&taken));
}

#[test]
fn what_helm_has_taken_over_keeps_its_namespace_through_every_pruning() {
    let scene = Scene::new();
    let ns = scene.new_namespace();
    let (namespace, taken, rest) = (
        ns.manifest(),
        ns.config_map("taken"),
        scene.ns.config_map("rest"),
    );
    scene.declare(&[component("a", &[&namespace, &taken, &rest])]);
    scene.up(&[]).succeeds();
    let mark = json!({"metadata": {"annotations": {"meta.helm.sh/release-name": "chart"}}});
    scene.cluster.patch(&taken, mark);

    scene.declare(&[component("a", &[&rest])]);
    for _ in 0..2 {
        let mut up = scene.up(&["--prune"]);
        up.succeeds().keeps(&taken).keeps(&namespace);
        up.sent_no(deleting(&namespace));
    }
    scene.cluster.delete(&taken);
    scene.up(&["--prune"]).succeeds();
    scene.cluster.assert_gone(&[&namespace]);
}

#[test]
fn a_rerun_awaits_the_pods_of_a_deployment_that_is_already_gone() {
    let scene = Scene::new();
    let (data, app) = (
        scene.ns.config_map("data"),
        scene.ns.deployment("app").lingering(),
    );
    scene.declare(&[
        component("db", &[&data]),
        component("app", &[&app]).after("db"),
    ]);
    scene.up(&[]).succeeds();
    let pod = scene.cluster.until_present(app.pods());
    let mut first = scene.down_by_name();
    scene
        .cluster
        .until_gone(scene.ns.all("apps/v1", "ReplicaSet"));
    first.kill();

    let order = scene.witness(deleting(&data), [app.pods()]);
    let mut second = scene.down_by_name();
    second.until_waiting_for(&[pod.name()]);
    scene.cluster.release(&pod);
    second.succeeds();
    order.assert_all_were_gone();
}
