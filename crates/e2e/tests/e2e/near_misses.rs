//! A misspelt setting or mark is refused before anything is written.

use serde_json::json;

use crate::harness::*;

#[test]
fn a_misspelt_field_or_mark_is_refused_with_its_line_and_a_suggestion() {
    let scene = Scene::new();
    let data = scene.ns.config_map("data");
    scene.declare(&[component("a", &[&data])]);
    scene.up(&[]).succeeds();
    let assert_refused = |words: &[&str]| {
        for mut run in [scene.up(&[]), scene.down(&[])] {
            run.exits(2).sent_no(Request::is_write);
            let output = run.all_output();
            assert!(words.iter().all(|it| output.contains(it)), "{output}");
        }
    };

    scene.declare(&[component("a", &[&data]).set("destory", false)]);
    assert_refused(&["blueprint.yaml", "line", "did you mean destroy?"]);
    for (key, value, meant) in [
        ("windlass.dev/prune", "false", "disabled"),
        ("windlass.dev/prune", "disable", "disabled"),
        ("windlass.dev/purne", "disabled", "windlass.dev/prune"),
        ("windlas.dev/prune", "disabled", "windlass.dev/prune"),
        ("kustomize.toolkit.fluxcd.io/prune", "false", "disabled"),
        ("helm.sh/resource-polcy", "keep", "helm.sh/resource-policy"),
    ] {
        for marked in [data.annotated(key, value), data.labelled(key, value)] {
            scene.declare(&[component("a", &[&marked])]);
            assert_refused(&[key, "line", &format!("did you mean {meant}?")]);
        }
    }
    scene.cluster.assert_present(&[&data]);
}

#[test]
fn a_value_from_a_variable_is_checked_too() {
    let scene = Scene::new();
    let data = (scene.ns.config_map("data")).annotated("windlass.dev/prune", "${PRUNE}");
    scene.declare(&[component("a", &[&data])]);
    (scene.up(&["--set", "PRUNE=never"]).exits(2)).sent_no(Request::is_write);
    scene.up(&["--set", "PRUNE=disabled"]).succeeds();
}

#[test]
fn a_manifest_that_was_exported_from_the_cluster_is_accepted() {
    let scene = Scene::new();
    let settings = scene.ns.config_map("settings");
    let from = json!({"envFrom": [{"configMapRef": {"name": "settings"}}]});
    let web = scene.ns.deployment("web").with_container(from);
    let edited = settings.with(json!({"data": {"edited": "yes"}}));
    for settings in [&settings, &edited] {
        scene.declare(&[component("a", &[&scene.ns.manifest(), settings, &web])]);
        scene.up(&[]).succeeds();
    }

    let exported = [&scene.ns.manifest(), &settings, &web].map(|it| scene.cluster.get(it));
    assert!(
        exported[2]
            .0
            .to_string()
            .contains("windlass.dev/rolled-for")
    );
    scene.declare(&[component("a", &exported.each_ref())]);
    scene.up(&[]).succeeds();
}

#[test]
fn a_component_that_is_written_by_hand_stalls_until_its_marks_are_right() {
    let scene = Operated::new();
    let (cluster, other) = (&scene.cluster, scene.ns.config_map("other"));
    let marked = |key| scene.ns.config_map("data").annotated(key, "disabled");
    let data = marked("windlass.dev/purne");
    let record = cluster.create(&scene.handwritten("app", &[&other, &data]));
    let stalled = cluster.until(&record, |live| live.is("Stalled"));
    (stalled.condition("Stalled")).assert_says(&["data", "did you mean windlass.dev/prune?"]);
    cluster.assert_gone(&[&other, &data]);

    cluster.patch(&record, declaring(&[&other, &marked("windlass.dev/prune")]));
    cluster.until_ready(&record);
}
