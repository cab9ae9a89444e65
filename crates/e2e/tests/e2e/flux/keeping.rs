//! What must not go with a Kustomization.

use serde_json::{Value, json};

use super::*;

#[test]
fn a_node_that_stays_keeps_its_source_its_variables_and_its_namespaces() {
    let scene = FluxScene::new();
    let (cluster, shared) = (&scene.cluster, scene.new_namespace());
    let (vault, other) = (shared.config_map("vault"), shared.config_map("other"));
    let unused =
        json!([{"name": "unused", "url": "https://git.example/unused", "ref": {"branch": "main"}}]);
    let nodes = [
        component("base", &[&shared.manifest(), &other]),
        component("vault", &[&vault])
            .after("base")
            .set("destroy", false),
    ];
    scene.declare_with(&nodes, json!({"sources": unused}), json!({}));
    scene.up_via_flux(&[]).succeeds();
    let (kept, common) = (
        scene.kustomization("vault"),
        scene.gitops.config_map("values-common"),
    );
    let unused = cluster.get(&scene.source().with(json!({"metadata": {"name": "unused"}})));

    for _ in 0..2 {
        scene.down_by_name().succeeds().sent_no(writing(&kept));
        cluster.assert_present(&[&vault, &kept, &common, &scene.source()]);
        cluster.assert_present(&[&shared.manifest(), &scene.gitops.manifest()]);
        cluster.assert_gone(&[&other, &unused, &scene.kustomization("base")]);
    }
    scene.up_via_flux(&[]).succeeds();
}

#[test]
fn what_is_marked_or_anothers_is_neither_deleted_nor_awaited() {
    let scene = FluxScene::new();
    let (cluster, ns, own) = (&scene.cluster, &scene.ns, scene.new_namespace());
    let disabled = |it: Object, switch: &str| it.annotated(&format!("{FLUX}/{switch}"), "disabled");
    let [pinned, left] = ["prune", "reconcile"].map(|it| disabled(ns.config_map(it), it));
    let [moved, helmed, orphan, plain, plainer] =
        ["moved", "helmed", "orphan", "plain", "plainer"].map(|it| ns.config_map(it));
    let inside = disabled(own.config_map("inside"), "prune");
    scene.declare(&[
        component("a", &[&pinned, &left, &moved, &plain]),
        component("b", &[&own.manifest(), &inside, &plainer]),
        component("c", &[&helmed]),
        component("d", &[&orphan]),
    ]);
    scene.up_via_flux(&[]).succeeds();
    cluster.patch(
        &moved,
        json!({"metadata": {"labels": {format!("{FLUX}/name"): "theirs"}}}),
    );
    cluster.patch(
        &helmed,
        json!({"metadata": {"annotations": {"meta.helm.sh/release-name": "r"}}}),
    );
    cluster.patch(
        &scene.kustomization("d"),
        json!({"spec": {"deletionPolicy": "Orphan"}}),
    );
    let theirs = cluster.create(&scene.kustomization("theirs"));

    let mut down = scene.down_by_name();
    down.succeeds();

    for kept in [
        &pinned,
        &left,
        &moved,
        &helmed,
        &inside,
        &own.manifest(),
        &scene.gitops.manifest(),
    ] {
        down.keeps(kept);
        cluster.assert_present(&[kept]);
    }
    down.sent_no(writing(&theirs));
    cluster.assert_present(&[&orphan]);
    cluster.assert_gone(&[&plain, &plainer]);
    assert!(scene.deeds().contains(&"deleted a".into()));
    scene.assert_forgotten();
}

#[test]
fn what_helm_takes_over_during_the_run_keeps_its_namespace() {
    assert_takeover_keeps_the_namespace(false, helms_mark());
}

#[test]
fn what_another_kustomization_takes_over_during_the_run_keeps_its_namespace() {
    let mark = json!({"labels": {format!("{FLUX}/name"): "theirs"}});
    assert_takeover_keeps_the_namespace(false, mark);
}

#[test]
fn a_kustomization_that_is_taken_over_during_the_run_keeps_its_objects() {
    assert_takeover_keeps_the_namespace(true, helms_mark());
}

fn helms_mark() -> Value {
    json!({"annotations": {"meta.helm.sh/release-name": "r"}})
}

#[track_caller]
fn assert_takeover_keeps_the_namespace(is_of_kustomization: bool, mark: Value) {
    let scene = FluxScene::new();
    let (cluster, ns) = (&scene.cluster, scene.new_namespace());
    let [taken, plain] = ["taken", "plain"].map(|it| ns.config_map(it));
    let (namespace, slow) = (ns.manifest(), scene.ns.config_map("slow"));
    scene.declare(&[
        component("base", &[&namespace, &plain]),
        component("data", &[&taken]).after("base"),
        component("app", &[&slow]).after("data"),
    ]);
    scene.up_via_flux(&[]).succeeds();
    cluster.hold(&slow);

    let mut down = scene.down_by_name();
    down.until_waiting_for(&["slow", HOLD]);
    let marked = match is_of_kustomization {
        true => scene.kustomization("data"),
        false => taken.clone(),
    };
    cluster.patch(&marked, json!({"metadata": mark}));
    cluster.release(&slow);
    down.succeeds().keeps(&taken).keeps(&namespace);
    down.sent_no(deleting(&namespace));
    cluster.assert_present(&[&marked, &taken, &namespace]);
    cluster.assert_gone(&[&plain]);
    assert_eq!(cluster.find(&scene.source()).is_some(), is_of_kustomization);
}

#[test]
fn a_namespace_that_was_there_before_flux_goes_only_when_asked() {
    for flags in [&[][..], &["--delete-adopted"]] {
        let scene = FluxScene::new().with_namespace();
        let (made, found) = (
            scene.new_namespace(),
            Namespace(format!("{}-found", scene.name)),
        );
        let [made, found] = [made.manifest(), found.manifest()];
        scene.cluster.create(&found);
        scene.declare(&[component("spaces", &[&made, &found])]);
        scene.up_via_flux(&[]).succeeds();

        let mut down = scene.down(flags);
        down.succeeds();
        scene.cluster.assert_gone(&[&made]);
        assert_eq!(scene.cluster.find(&found).is_some(), flags.is_empty());
    }
}

#[test]
fn pruning_takes_a_dropped_node_but_not_what_was_renamed_or_moved() {
    let scene = FluxScene::new().with_namespace();
    let (cluster, ns) = (&scene.cluster, &scene.ns);
    let [moved, dropped] = ["moved", "dropped"].map(|it| ns.config_map(it));
    let (renamed, wipe) = (ns.claim("renamed"), ns.job("wipe"));
    scene.declare(&[
        component("old", &[&renamed, &dropped]).cleanup(&[&wipe]),
        component("mover", &[&moved]),
    ]);
    scene.up_via_flux(&[]).succeeds();
    let before = [&renamed, &moved].map(|it| cluster.get(it));
    let old = scene.kustomization("old");

    scene.declare(&[
        component("new", &[&renamed]),
        component("mover", &[&moved]).set("namespace", &*ns.0),
    ]);
    scene.deeds();
    scene.up_via_flux(&[]).succeeds().sent_no(writing(&old));
    assert!(scene.deeds().contains(&"orphaned mover".into()));
    cluster.assert_gone(&[&scene.kustomization("mover")]);

    cluster.hold(&dropped);
    let mut up = scene.up_via_flux(&["--prune"]);
    cluster.until_gone(&old);
    up.until_waiting_for(&["dropped", HOLD]);
    cluster.release(&dropped);
    up.succeeds().sent_no(writing(&wipe));
    cluster.assert_gone(&[&dropped, &scene.record("old")]);
    for before in &before {
        assert_eq!(cluster.get(before).uid(), before.uid());
    }
}
