//! What a suspended Kustomization, or one that does not prune, keeps from being deleted or applied.

use serde_json::json;

use super::loading::{ROOT, after, kustomization, up, write};
use crate::harness::*;

const CLUSTER: &str = "clusters/production";
const MARKS: [(&str, &str); 2] = [
    ("kustomize.toolkit.fluxcd.io/reconcile", "disabled"),
    ("kustomize.toolkit.fluxcd.io/ssa", "Ignore"),
];

fn prune(scene: &Scene) -> Run {
    scene.run(&["up", ROOT, "--name", &scene.name, "--prune", "-o", "json"])
}

fn suspended(object: &Object) -> Object {
    object.with_spec(json!({"suspend": true}))
}

#[test]
fn a_kustomization_or_release_that_is_marked_to_be_ignored_keeps_its_objects() {
    let scene = Scene::with_helm();
    let (own, of_chart) = (scene.ns.config_map("own"), scene.ns.config_map("of-chart"));
    let repository = Repository::of(&[&chart("web", &[&of_chart])]);
    let source = scene.ns.chart_source("HelmRepository", repository.url());
    let (a, b, release) = (
        kustomization("a", "./a"),
        kustomization("b", "./b"),
        scene.ns.helm_release("web"),
    );
    write(&scene, CLUSTER, &[&a, &b]);
    write(&scene, "a", &[&own]);
    write(&scene, "b", &[&source, &release]);
    up(&scene).succeeds();

    for (key, value) in MARKS {
        write(&scene, CLUSTER, &[&a.annotated(key, value), &b]);
        write(&scene, "b", &[&source, &release.annotated(key, value)]);
        prune(&scene).succeeds();
        scene.cluster.assert_present(&[&own, &of_chart]);
    }
}

#[test]
fn dropped_descendants_stay_while_their_ancestor_is_suspended_or_does_not_prune() {
    let scene = Scene::with_helm();
    let [own, deep, of_chart] = ["own", "deep", "of-chart"].map(|it| scene.ns.config_map(it));
    let repository = Repository::of(&[&chart("web", &[&of_chart])]);
    let source = scene.ns.chart_source("HelmRepository", repository.url());
    let (a, release) = (kustomization("a", "./a"), scene.ns.helm_release("web"));
    write(&scene, CLUSTER, &[&a]);
    write(
        &scene,
        "a",
        &[&own, &source, &release, &kustomization("b", "./b")],
    );
    write(&scene, "b", &[&kustomization("c", "./c")]);
    write(&scene, "c", &[&deep]);
    up(&scene).succeeds();

    write(&scene, "a", &[&own]);
    for spec in [
        json!({"suspend": true}),
        json!({"prune": false}),
        json!({"prune": false, "deletionPolicy": "Delete"}),
    ] {
        write(&scene, CLUSTER, &[&a.with_spec(spec)]);
        prune(&scene).succeeds();
        scene.cluster.assert_present(&[&deep, &of_chart]);
    }
    write(&scene, CLUSTER, &[&a]);
    prune(&scene).succeeds();
    scene.cluster.assert_gone(&[&deep, &of_chart]);
}

#[test]
fn objects_that_move_into_a_suspended_kustomization_stay_and_move_once_it_is_resumed() {
    let scene = Scene::new();
    let [of_a, of_b, of_c, moved, added] =
        ["a", "b", "c", "moved", "added"].map(|it| scene.ns.config_map(it));
    let [a, b, c] = ["a", "b", "c"].map(|it| kustomization(it, &format!("./{it}")));
    write(&scene, CLUSTER, &[&a, &b, &c]);
    write(&scene, "a", &[&of_a, &moved]);
    write(&scene, "b", &[&of_b]);
    write(&scene, "c", &[&of_c]);
    up(&scene).succeeds();
    let uids = || [&moved, &of_c].map(|it| scene.cluster.get(it).uid().to_owned());
    let before = uids();

    write(&scene, "a", &[&of_a, &added]);
    write(&scene, "b", &[&of_b, &moved, &of_c]);
    for receiver in [&suspended(&b), &suspended(&b), &b] {
        write(&scene, CLUSTER, &[&a, receiver]);
        prune(&scene).succeeds();
        assert_eq!(uids(), before);
        scene.cluster.assert_present(&[&added]);
    }
    let live = scene.cluster.get(&moved);
    let owner = live["metadata"]["labels"].to_string();
    assert!(owner.contains("kustomization-flux-system-b"), "{owner}");
}

#[test]
fn a_suspended_kustomization_blocks_its_dependents_until_it_has_been_applied() {
    let scene = Scene::new();
    let [of_a, of_b] = ["a", "b"].map(|it| scene.ns.config_map(it));
    let (a, b) = (
        kustomization("a", "./a"),
        kustomization("b", "./b").with_spec(after("a")),
    );
    write(&scene, CLUSTER, &[&suspended(&a), &b]);
    write(&scene, "a", &[&of_a]);
    write(&scene, "b", &[&of_b]);
    for _ in 0..2 {
        up(&scene).fails();
        scene.cluster.assert_gone(&[&of_a, &of_b]);
    }
    for dependency in [&a, &suspended(&a)] {
        write(&scene, CLUSTER, &[dependency, &b]);
        up(&scene).succeeds();
        scene.cluster.assert_present(&[&of_a, &of_b]);
    }
}

#[test]
fn a_suspended_child_does_not_block_the_dependents_of_a_parent_that_does_not_wait() {
    let scene = Scene::new();
    let [of_child, of_b] = ["child", "b"].map(|it| scene.ns.config_map(it));
    let b = kustomization("b", "./b").with_spec(after("a"));
    write(&scene, CLUSTER, &[&kustomization("a", "./a"), &b]);
    write(
        &scene,
        "a",
        &[&suspended(&kustomization("child", "./child"))],
    );
    write(&scene, "child", &[&of_child]);
    write(&scene, "b", &[&of_b]);

    up(&scene).succeeds();
    scene.cluster.assert_present(&[&of_b]);
    scene.cluster.assert_gone(&[&of_child]);
}

#[test]
fn a_kustomization_that_is_left_to_flux_later_keeps_its_objects() {
    let scene = Scene::new();
    let [own, other] = ["own", "other"].map(|it| scene.ns.config_map(it));
    let (a, b) = (kustomization("a", "./a"), kustomization("b", "./b"));
    write(&scene, CLUSTER, &[&a, &b]);
    write(&scene, "a", &[&own]);
    write(&scene, "b", &[&other]);
    up(&scene).succeeds();

    let left = a.annotated("windlass.dev/expand", "disabled");
    write(&scene, CLUSTER, &[&left, &b]);
    // With no Flux to make the Kustomization ready, the run would go on waiting.
    let mut run = prune(&scene);
    run.until_event("the reason why it stays", |it| {
        it.0.to_string().contains("the files now leave it to Flux")
    });
    run.interrupt();
    // Nor may a run that ends by its timeout prune it.
    let args = ["up", ROOT, "--name", &scene.name, "--prune", "--timeout=2s"];
    scene.run(&args).fails();
    scene.cluster.assert_present(&[&own]);
}

#[test]
fn an_object_that_moves_into_a_suspended_release_stays_and_moves_once_that_is_resumed() {
    let scene = Scene::with_helm();
    let [own, moved] = ["own", "moved"].map(|it| scene.ns.config_map(it));
    let repository = Repository::of(&[&chart("web", &[&moved])]);
    let source = scene.ns.chart_source("HelmRepository", repository.url());
    let release = scene.ns.helm_release("web");
    write(&scene, CLUSTER, &[&kustomization("a", "./a")]);
    write(&scene, "a", &[&own, &moved]);
    up(&scene).succeeds();
    let before = scene.cluster.get(&moved);

    for release in [&suspended(&release), &suspended(&release), &release] {
        write(&scene, "a", &[&own, &source, release]);
        prune(&scene).succeeds();
        assert_eq!(scene.cluster.get(&moved).uid(), before.uid());
    }
    assert_ne!(scene.cluster.get(&moved).owner(), before.owner());
}
