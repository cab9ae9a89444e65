//! A slip of the hand costs no data.

use serde_json::json;

use crate::harness::*;

#[test]
fn a_blueprint_that_owns_nothing_neither_runs_hooks_nor_inherits() {
    let scene = Scene::new();
    let (data, job) = (scene.ns.config_map("data"), scene.ns.job("wipe"));
    let (cleanup, typo) = (scene.ns.job("cleanup"), format!("{}-typo", scene.name));
    scene.declare(&[
        component("a", &[&data]).cleanup(&[&cleanup]),
        component("hook", &[&job]).set("destroyOnly", true),
    ]);
    scene.up(&[]).succeeds();
    scene.up(&["--name", &typo]).fails();

    scene
        .down_by_name()
        .fails()
        .blames(&[&typo, "data"])
        .sent_no(scene.any_change());
    let mut tidying = scene.run(&["down", "--name", &typo, "--yes"]);
    tidying
        .succeeds()
        .sent_no(writing(&job))
        .sent_no(writing(&cleanup))
        .sent_no(writing(&data));
    scene.down_by_name().succeeds();
    scene.cluster.assert_gone(&[&data]);
}

#[test]
fn a_blueprint_whose_objects_were_adopted_runs_no_hook() {
    let scene = Scene::new();
    let (data, job) = (scene.ns.config_map("data"), scene.ns.job("wipe"));
    scene.declare(&[component("a", &[&data]).cleanup(&[&job])]);
    scene.up(&[]).succeeds();
    scene
        .up(&["--name", &format!("{}-new", scene.name), "--adopt"])
        .succeeds();

    scene
        .down_by_name()
        .succeeds()
        .sent_no(writing(&job))
        .sent_no(writing(&data));
}

#[test]
fn another_default_namespace_is_refused() {
    let scene = Scene::new();
    let data = scene.ns.config_map("data");
    scene.declare(&[component(
        "a",
        &[&data.with(json!({"metadata": {"namespace": null}}))],
    )]);
    scene.up(&[]).succeeds();

    for mut run in [scene.up(&["-n", "default"]), scene.down(&["-n", "default"])] {
        run.fails()
            .blames(&[&scene.ns.0, "default"])
            .sent_no(scene.any_change());
    }
    scene.cluster.assert_present(&[&data]);
}

#[test]
fn a_namespace_is_not_pruned_over_a_claim_whose_owner_is_elsewhere() {
    let scene = Scene::new();
    let (home, rest) = (scene.new_namespace(), scene.ns.config_map("rest"));
    scene.declare(&[component("a", &[&home.manifest(), &rest])]);
    scene.up(&[]).succeeds();
    let owner = scene.cluster.get(&scene.ns.manifest());
    scene.cluster.create(&home.claim("theirs").owned_by(&owner));

    scene.declare(&[component("a", &[&rest])]);
    scene
        .up(&[])
        .succeeds()
        .keeps(&home.manifest())
        .sent_no(Request::is_delete);
}

#[test]
fn force_does_not_delete_for_a_replacement_that_is_invalid() {
    let scene = Scene::new();
    let container = |name: &str| json!([{"name": name, "image": "app.example/main:1"}]);
    let pod = (scene.ns.object("v1", "Pod", "db"))
        .with(json!({"spec": {"containers": container("main")}}));
    scene.declare(&[component("a", &[&pod]).set("force", true)]);
    scene.up(&[]).succeeds();

    // In every version of Kubernetes, an update finds this only immutable, and a create invalid.
    let invalid = pod.with(json!({"spec": {"ephemeralContainers": container("debug")}}));
    scene.declare(&[component("a", &[&invalid]).set("force", true)]);
    scene
        .up(&[])
        .fails()
        .blames(&["ephemeralContainers", "on create"])
        .sent_no(deleting(&pod));
}

#[test]
fn a_hook_job_that_was_kept_does_not_pass_for_the_next() {
    let scene = Scene::new();
    let data = scene.ns.config_map("data");
    let job = scene
        .ns
        .job("backup")
        .annotated("windlass.dev/prune", "disabled");
    scene.declare(&[component("a", &[&data]).cleanup(&[&job])]);
    scene.up(&[]).succeeds();
    scene.down(&[]).succeeds();

    scene.up(&[]).succeeds();
    scene
        .down(&[])
        .fails()
        .blames(&["Job", "backup"])
        .sent_no(deleting(&data));
}

#[test]
fn deleting_the_crd_orphans_the_objects() {
    let scene = Scene::on(Cluster::private());
    let data = scene.ns.config_map("data");
    scene.declare(&[component("a", &[&data])]);
    scene.up(&[]).succeeds();
    let crd = cluster_scoped(
        "apiextensions.k8s.io/v1",
        "CustomResourceDefinition",
        "components.windlass.dev",
    );
    let record = scene.record("a");

    for next in [
        &["down", "--component", record.name(), "--yes"][..],
        &["up", "files"],
    ] {
        scene.up(&[]).succeeds();
        scene.cluster.delete(&crd);
        scene.cluster.until(&record, Object::is_terminating);
        scene.run(next).succeeds().sent_no(deleting(&data));
    }
    assert!(!scene.cluster.get(&record).is_terminating());
}
