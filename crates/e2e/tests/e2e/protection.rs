//! What the files ask to be left alone is left alone.

use serde_json::json;

use crate::harness::*;

const FLUX: &str = "kustomize.toolkit.fluxcd.io";

#[test]
fn a_component_that_stays_keeps_its_record_and_passes_order_through() {
    let scene = Scene::new();
    let [a, b, c] = ["a", "b", "c"].map(|name| scene.ns.config_map(name));
    scene.declare(&[
        component("a", &[&a]),
        component("b", &[&b]).after("a").set("destroy", false),
        component("c", &[&c]).after("b"),
    ]);
    scene.up(&[]).succeeds();
    scene.cluster.hold(&c);
    let order = scene.witness(deleting(&a), [&c]);

    let mut down = scene.down(&[]);
    down.until_waiting_for(&[HOLD]);
    scene.cluster.release(&c);
    down.succeeds().until_state(&scene.record("b"), "kept");
    order.assert_all_were_gone();
    scene.cluster.assert_present(&[&b, &scene.record("b")]);
    scene
        .cluster
        .assert_gone(&[&a, &scene.record("a"), &scene.record("c")]);

    scene.up(&[]).succeeds().sent_no(writing(&b));
    scene.cluster.assert_present(&[&a, &c]);
}

#[test]
fn a_namespace_and_a_crd_stay_for_the_objects_that_stay() {
    let scene = Scene::new();
    let (ns, kind) = (scene.new_namespace(), scene.new_kind());
    let (namespace, crd, other) = (ns.manifest(), kind.crd(), ns.config_map("other"));
    let resource = kind.resource(&ns, "staying");
    scene.declare(&[
        component("base", &[&namespace, &crd, &other]),
        component("data", &[&resource]).set("destroy", false),
    ]);
    scene.up(&[]).succeeds();

    scene.down(&[]).succeeds().keeps(&namespace).keeps(&crd);
    scene.cluster.assert_present(&[&namespace, &crd, &resource]);
    scene.cluster.assert_gone(&[&other]);
}

#[test]
fn a_protected_object_survives_pruning_and_down_and_so_does_its_namespace() {
    let scene = Scene::new();
    let ns = scene.new_namespace();
    let namespace = ns.manifest();
    let removed = scene
        .ns
        .config_map("removed")
        .labelled(&format!("{FLUX}/prune"), "disabled");
    let declared = ns
        .config_map("declared")
        .annotated("windlass.dev/prune", "disabled");
    let by_hand = scene.ns.config_map("by-hand");
    scene.declare(&[component(
        "app",
        &[&namespace, &removed, &declared, &by_hand],
    )]);
    scene.up(&[]).succeeds();
    scene.cluster.patch(
        &by_hand,
        by_hand.annotated(&format!("{FLUX}/prune"), "disabled").0,
    );

    scene.declare(&[component("app", &[&namespace, &declared, &by_hand])]);
    scene.up(&["--prune"]).succeeds();
    scene
        .down(&[])
        .succeeds()
        .keeps(&declared)
        .keeps(&by_hand)
        .keeps(&namespace);
    scene
        .cluster
        .assert_present(&[&namespace, &removed, &declared, &by_hand]);
    scene.assert_forgotten();
}

#[test]
fn an_ignored_object_is_never_applied_awaited_or_deleted() {
    let scene = Scene::new();
    let absent = scene
        .ns
        .config_map("absent")
        .annotated(&format!("{FLUX}/ssa"), "Ignore");
    let sick = scene.ns.deployment("sick").failing();
    scene.cluster.create(&sick);
    let sick = sick.annotated(&format!("{FLUX}/reconcile"), "disabled");
    scene.declare(&[component(
        "app",
        &[&absent, &sick, &scene.ns.config_map("plain")],
    )]);

    let mut up = scene.up(&[]);
    up.succeeds();
    scene.down(&[]).succeeds();
    up.sent_no(writing(&absent)).sent_no(writing(&sick));
}

#[test]
fn an_edit_is_repaired_unless_the_object_is_create_only_or_suspended() {
    let scene = Scene::new();
    let [plain, suspended, deleted] =
        ["plain", "suspended", "deleted"].map(|name| scene.ns.config_map(name));
    let seed = scene
        .ns
        .config_map("seed")
        .annotated(&format!("{FLUX}/ssa"), "IfNotPresent");
    scene.declare(&[component("app", &[&plain, &seed, &suspended, &deleted])]);
    scene.up(&[]).succeeds();
    let cluster = &scene.cluster;
    for edited in [
        &plain,
        &seed,
        &suspended.annotated(&format!("{FLUX}/reconcile"), "disabled"),
    ] {
        cluster.patch(edited, edited.holding("edited").0);
    }
    cluster.delete(&deleted);

    scene
        .up(&[])
        .succeeds()
        .reports("object", &["repaired", "plain"]);
    let values =
        [&plain, &deleted, &seed, &suspended].map(|one| cluster.get(one).value().to_owned());
    assert_eq!(values, ["first", "first", "edited", "edited"]);
}

#[test]
fn fields_that_kubectl_wrote_are_taken_over_unless_the_object_asks_to_merge() {
    let scene = Scene::new();
    let taken = scene.ns.config_map("taken");
    let merged = scene
        .ns
        .config_map("merged")
        .annotated(&format!("{FLUX}/ssa"), "Merge");
    for object in [&taken, &merged] {
        let object = object.with(json!({"data": {"extra": "by hand"}}));
        scene
            .cluster
            .create_as("kubectl-client-side-apply", &object);
    }
    scene.declare(&[component("app", &[&taken, &merged])]);

    scene.up(&[]).succeeds();
    assert_eq!(scene.cluster.get(&taken)["data"], json!({"value": "first"}));
    assert_eq!(scene.cluster.get(&merged)["data"]["extra"], "by hand");
}
