//! `up` replaces pods once when the data that they read changes, with no operator.

use serde_json::json;

use crate::harness::*;

/// Brings a blueprint of a ConfigMap and its reader up, and then changes the data.
#[track_caller]
fn assert_rolls_once(blueprint: impl Fn(&Object, &Object) -> Vec<Component>) {
    let scene = Scene::new();
    let settings = scene.ns.config_map("settings");
    let web = scene.ns.deployment("web").reading(&settings);
    for (settings, rollouts) in [
        (settings.clone(), 0),
        (settings.labelled("tier", "front"), 0),
        (settings.holding("second"), 1),
    ] {
        scene.declare(&blueprint(&settings, &web));
        scene.up(&[]).succeeds();
        assert_eq!(scene.cluster.rollouts(&web), rollouts);
        scene.up(&[]).succeeds().sent_no(scene.any_change());
    }
}

#[test]
fn a_source_in_the_same_component_rolls_its_reader_once() {
    assert_rolls_once(|settings, web| vec![component("app", &[settings, web])]);
}

#[test]
fn a_source_in_a_dependency_rolls_its_reader_once() {
    assert_rolls_once(|settings, web| {
        vec![
            component("config", &[settings]),
            component("app", &[web]).after("config"),
        ]
    });
}

#[test]
fn a_source_in_an_unrelated_component_rolls_its_reader_once() {
    assert_rolls_once(|settings, web| {
        vec![component("app", &[web]), component("config", &[settings])]
    });
}

#[test]
fn new_pods_never_start_on_the_old_data_of_an_unrelated_component() {
    let scene = Scene::new();
    let (settings, gate) = (scene.ns.config_map("settings"), scene.ns.config_map("gate"));
    let web = scene.ns.deployment("web").reading(&settings);
    let app = component("app", &[&web]);
    scene.declare(&[app.clone(), component("config", &[&settings])]);
    scene.up(&[]).succeeds();
    let order = scene.witness(writing(&web), [&settings]);

    let slow = scene.ns.deployment("slow").starting_after(&gate);
    let config = component("config", &[&settings.holding("second")]).after("slow");
    scene.declare(&[app, config, component("slow", &[&slow])]);
    let mut up = scene.up(&[]);
    up.until_waiting_for(&["Deployment", "slow"]);
    scene.cluster.create(&gate);
    up.succeeds();
    order.assert_at_first(|settings| settings.value() == "second");
    assert_eq!(scene.cluster.rollouts(&web), 1);
}

#[test]
fn a_foreign_source_rolls_its_reader_at_the_next_up() {
    let scene = Scene::new();
    let login = scene.ns.secret("login", "password", "first");
    let web = scene.ns.deployment("web").reading(&login);
    scene.cluster.create(&login);
    scene.declare(&[component("app", &[&web])]);
    scene.up(&[]).succeeds();

    let label = json!({"metadata": {"labels": {"tier": "front"}}});
    scene.cluster.patch(&login, label);
    scene.up(&[]).succeeds().sent_no(scene.any_change());

    let rotated = json!({"stringData": {"password": "second"}});
    scene.cluster.patch(&login, rotated);
    scene.up(&[]).succeeds();
    assert_eq!(scene.cluster.rollouts(&web), 1);
    scene.up(&[]).succeeds().sent_no(scene.any_change());
}

#[test]
fn an_image_and_data_that_change_together_roll_once() {
    let scene = Scene::new();
    let settings = scene.ns.config_map("settings");
    let web = scene.ns.deployment("web").reading(&settings);
    scene.declare(&[component("app", &[&settings, &web])]);
    scene.up(&[]).succeeds();

    let (settings, web) = (
        settings.holding("second"),
        web.running("app.example/main:2"),
    );
    scene.declare(&[component("app", &[&settings, &web])]);
    assert_eq!(scene.up(&[]).succeeds().sent(writing(&web)).len(), 1);
    assert_eq!(scene.cluster.rollouts(&web), 1);
    scene.up(&[]).succeeds().sent_no(scene.any_change());
}

#[test]
fn drift_that_up_repairs_rolls_nothing() {
    let scene = Scene::new();
    let settings = scene.ns.config_map("settings");
    let web = scene.ns.deployment("web").reading(&settings);
    scene.declare(&[component("app", &[&web]), component("config", &[&settings])]);
    scene.up(&[]).succeeds();

    scene.cluster.edit(&settings);
    scene.up(&[]).succeeds().sent_no(writing(&web));
    assert_eq!(scene.cluster.get(&settings).value(), "first");
}

#[test]
fn annotations_add_an_input_or_turn_rollouts_off() {
    let scene = Scene::new();
    let settings = scene.ns.config_map("settings");
    let listed = scene.ns.deployment("listed");
    let listed = listed.annotated("windlass.dev/inputs", "ConfigMap/settings");
    let exempt = scene.ns.deployment("exempt").reading(&settings);
    let exempt = exempt.annotated("windlass.dev/rollout", "disabled");
    for value in ["first", "second"] {
        let settings = settings.holding(value);
        scene.declare(&[component("app", &[&settings, &listed, &exempt])]);
        scene.up(&[]).succeeds();
    }
    assert_eq!(scene.cluster.rollouts(&listed), 1);
    assert_eq!(scene.cluster.rollouts(&exempt), 0);
}

#[test]
fn stateful_sets_and_daemon_sets_are_stamped_only_for_a_change() {
    let scene = Scene::new();
    let settings = scene.ns.config_map("settings");
    let [database, agent] =
        [("database", "StatefulSet"), ("agent", "DaemonSet")].map(|(name, kind)| {
            scene
                .ns
                .deployment(name)
                .reading(&settings)
                .with(json!({"kind": kind}))
        });
    for (value, is_stamped) in [("first", false), ("second", true)] {
        scene.declare(&[component(
            "app",
            &[&settings.holding(value), &database, &agent],
        )]);
        scene.up(&[]).succeeds();
        for workload in [&database, &agent] {
            let pod = scene
                .cluster
                .until(workload.pods(), |pod| !pod.is_terminating());
            let stamp = pod.text("/metadata/annotations/windlass.dev~1rolled-for");
            assert_eq!(!stamp.is_empty(), is_stamped, "{pod}");
        }
    }
}
