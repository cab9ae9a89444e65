//! A Job that has completed and removed itself runs again only when it changes.

use serde_json::json;

use crate::harness::*;

fn migration(scene: &Scene) -> Object {
    let job = scene.ns.job("migration");
    job.with(json!({"spec": {"ttlSecondsAfterFinished": 3600}}))
}

/// Runs `up`, which must run the Job, and then does what the end of its time to live would.
#[track_caller]
fn assert_runs(scene: &Scene, job: &Object) {
    scene.up(&["--prune"]).succeeds();
    assert!(scene.cluster.get(job).is("Complete"));
    scene.cluster.delete(job);
    scene.cluster.until_gone(job);
}

#[track_caller]
fn assert_rests(scene: &Scene, job: &Object) {
    scene.up(&["--prune"]).succeeds().sent_no(writing(job));
    scene.up(&[]).succeeds().sent_no(scene.any_change());
}

#[test]
fn a_move_or_a_rename_of_its_component_does_not_run_it() {
    let scene = Scene::new();
    let (job, stays) = (migration(&scene), scene.ns.config_map("stays"));
    scene.declare(&[component("a", &[&job, &stays])]);
    assert_runs(&scene, &job);
    for name in ["b", "renamed"] {
        scene.declare(&[component("a", &[&stays]), component(name, &[&job])]);
        assert_rests(&scene, &job);
    }
    scene.declare(&[component("a", &[&job, &stays])]);
    assert_rests(&scene, &job);

    let changed = job.running("app.example/main:2");
    scene.declare(&[component("a", &[&stays]), component("b", &[&changed])]);
    assert_runs(&scene, &job);
    scene.declare(&[component("a", &[&stays]), component("b", &[&job])]);
    assert_runs(&scene, &job);
}

#[test]
fn nor_does_a_move_that_is_killed_after_any_write() {
    let scene = Scene::new();
    let job = migration(&scene);
    scene.declare(&[component("c0", &[&job])]);
    assert_runs(&scene, &job);
    for nth in 1.. {
        scene.declare(&[component(&format!("c{nth}"), &[&job])]);
        let was_killed = scene.killed_after_write(nth, || scene.up(&["--prune"]));
        scene.up(&["--prune"]).succeeds();
        scene.cluster.assert_gone(&[&job]);
        if !was_killed {
            break;
        }
    }
}

#[test]
fn nor_does_the_loss_of_the_digest_key_unless_a_variable_has_changed_too() {
    let scene = Scene::on(Cluster::private());
    let key = Namespace("windlass-system".into()).secret("digest-key", "", "");
    let source = scene.cluster.create(&scene.ns.secret("values", "TAG", "1"));
    let job = migration(&scene).running("app.example/main:${TAG}");
    scene.declare(&[component("a", &[&job]).variables_from(&source)]);
    assert_runs(&scene, &job);
    scene
        .cluster
        .patch(&source, json!({"stringData": {"UNUSED": "1"}}));
    assert_rests(&scene, &job);

    scene.cluster.delete(&key);
    assert_rests(&scene, &job);
    scene.cluster.delete(&key);
    scene.declare(&[component("b", &[&job]).variables_from(&source)]);
    assert_rests(&scene, &job);

    scene.cluster.delete(&key);
    scene
        .cluster
        .patch(&source, json!({"stringData": {"TAG": "2"}}));
    assert_runs(&scene, &job);
}
