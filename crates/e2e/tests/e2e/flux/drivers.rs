//! A change of driver deletes no workload, and the operator keeps out of Flux's way.

use serde_json::json;

use super::*;

#[test]
fn windlass_takes_over_from_flux_only_when_told_and_never_the_reverse() {
    let scene = FluxScene::new().with_namespace();
    let cluster = &scene.cluster;
    let before = pair(&scene).map(|it| cluster.get(&it));

    scene
        .up(&[])
        .fails()
        .blames(&["--via flux", "--adopt"])
        .sent_no(scene.any_change());
    scene.up(&["--adopt", "--prune"]).succeeds();

    assert_eq!(scene.deeds(), ["orphaned a", "orphaned b"]);
    for before in &before {
        let live = cluster.get(before);
        assert_eq!(
            (live.uid(), live.owner()),
            (before.uid(), scene.record(before.name()).name())
        );
    }
    cluster.assert_gone(&[&scene.kustomization("a"), &scene.source()]);
    scene.up(&[]).succeeds().sent_no(scene.any_change());
    let mut back = scene.up_via_flux(&["--adopt", "--prune"]);
    back.fails()
        .blames(&["without Flux"])
        .sent_no(scene.any_change());
    scene.down(&["--via", "flux"]).succeeds();
    cluster.assert_gone(&before.each_ref());
    scene.assert_forgotten();
}

#[test]
fn a_deleted_record_is_finished_by_down() {
    let scene = FluxScene::new().with_namespace();
    let [first, second] = pair(&scene);
    let record = scene.record("b");
    scene.cluster.delete(&record);

    let mut down = scene.run(&["down", "--component", record.name(), "--yes", "-o", "json"]);

    down.succeeds().sent_no(writing(&scene.kustomization("a")));
    scene.cluster.assert_gone(&[&second, &record]);
    scene.cluster.assert_present(&[&first]);
}

#[test]
fn the_operator_neither_applies_nor_tears_down_what_flux_drives() {
    let scene = Operated::new();
    let cluster = &scene.cluster;
    let [absent, present] = ["absent", "present"].map(|it| scene.ns.config_map(it));
    let record = scene.handwritten("a", &[&absent, &present]).with(json!({
        "metadata": {"finalizers": ["windlass.dev/teardown"]},
        "spec": {"origin": {"component": "a", "source": "here", "driver": "Flux"}},
    }));
    cluster.create(&present.labelled("windlass.dev/component", record.name()));
    cluster.create(&record);
    scene.operator.catch_up();
    cluster.delete(&record);
    scene.operator.catch_up();

    assert_eq!(scene.operator.changes_in(&scene), [""; 0]);
    cluster.patch(
        &record,
        json!({"metadata": {"annotations": {"windlass.dev/orphan": "true"}}}),
    );
    cluster.until_gone(&record);
    cluster.assert_present(&[&present]);
}
