//! Variables whose values exist only once an earlier component has run.

use serde_json::json;

use crate::harness::*;

#[test]
fn a_variable_from_an_earlier_component_is_filled_in_and_followed() {
    let scene = Scene::new();
    let consumer = scene
        .ns
        .config_map("consumer")
        .holding("${value}-${SUFFIX}");
    for value in ["first", "second"] {
        let source = scene.ns.config_map("source").holding(value);
        scene.declare(&[
            component("a", &[&source]),
            component("b", &[&consumer])
                .after("a")
                .variables_from(&source),
        ]);
        scene.up(&["--set", "SUFFIX=given"]).succeeds();
        assert_eq!(
            scene.cluster.get(&consumer).value(),
            format!("{value}-given")
        );
    }
    scene
        .up(&["--set", "SUFFIX=given"])
        .succeeds()
        .sent_no(scene.any_change());
}

#[test]
fn a_variable_that_a_controller_supplies_is_waited_for() {
    let scene = Scene::new();
    let outputs = scene.ns.object("v1", "ConfigMap", "outputs");
    let consumer = scene.ns.config_map("consumer").holding("${QUEUE_URL}");
    scene.declare(&[component("app", &[&consumer]).variables_from(&outputs)]);

    let mut up = scene.up(&[]);
    up.until_waiting_for(&["outputs"]);
    scene.cluster.create(&outputs);
    up.until_waiting_for(&["QUEUE_URL"]);
    up.sent_no(writing(&consumer));
    scene
        .cluster
        .patch(&outputs, json!({"data": {"QUEUE_URL": "queue.example"}}));
    up.succeeds();
    assert_eq!(scene.cluster.get(&consumer).value(), "queue.example");
}

#[test]
fn a_hook_keeps_its_variables_when_their_source_is_gone() {
    let scene = Scene::new();
    let source = scene
        .cluster
        .create(&scene.ns.config_map("source").holding("bucket"));
    let (app, hook) = (
        scene.ns.config_map("app"),
        scene.ns.config_map("hook").holding("${value}"),
    );
    scene.declare(&[component("app", &[&app])
        .cleanup(&[&hook])
        .variables_from(&source)]);
    scene.up(&[]).succeeds();
    scene.cluster.delete(&source);
    let ran = scene.witness(deleting(&hook), [&hook]);

    scene.down_by_name().succeeds();
    ran.assert_at_first(|hook| hook.value() == "bucket");
}

#[test]
fn an_object_can_opt_out_of_substitution() {
    let scene = Scene::new();
    let filled = scene.ns.config_map("filled").holding("${NAME}");
    let script = scene.ns.config_map("script").holding("${NAME}");
    let script = script.annotated("kustomize.toolkit.fluxcd.io/substitute", "disabled");
    scene.declare(&[component("app", &[&filled, &script])]);

    scene.up(&["--set", "NAME=given"]).succeeds();
    assert_eq!(scene.cluster.get(&filled).value(), "given");
    assert_eq!(scene.cluster.get(&script).value(), "${NAME}");
}
