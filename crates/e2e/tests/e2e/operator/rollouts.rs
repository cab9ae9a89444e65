//! The operator replaces pods once for each change of their inputs, and for nothing else.

use serde_json::json;

use crate::harness::*;

#[test]
fn each_change_of_a_foreign_source_rolls_once_and_its_metadata_never() {
    let scene = Operated::new();
    let (cluster, settings) = (&scene.cluster, scene.ns.config_map("settings"));
    let web = scene.ns.deployment("web").reading(&settings);
    let record = scene.handwritten("app", &[&web]);
    cluster.create(&settings);
    cluster.bring_up(&record);

    cluster.patch(
        &settings,
        json!({"metadata": {"labels": {"tier": "front"}}}),
    );
    scene.operator.catch_up();
    assert_eq!(scene.operator.writes_of(&web), 1);

    cluster.edit(&settings);
    cluster.until_rollouts(&web, 1);
    cluster.until_event(&record, "RolledOut", &["web", "settings"]);
    cluster.patch(&settings, json!({"binaryData": {"logo": "AAEC"}}));
    cluster.until_rollouts(&web, 2);
    scene.operator.catch_up();
    assert_eq!(scene.operator.writes_of(&web), 3);
}

#[test]
fn a_missing_source_only_withholds_a_rollout() {
    let scene = Operated::new();
    let (cluster, settings) = (&scene.cluster, scene.ns.config_map("settings"));
    let web = scene.ns.deployment("web").reading(&settings);
    cluster.create(&scene.handwritten("app", &[&web]));
    cluster.until_present(&web);
    cluster.create(&settings);
    cluster.until_ready(&scene.record("app"));
    scene.operator.catch_up();

    cluster.delete(&settings);
    scene.operator.catch_up();
    cluster.create(&settings);
    scene.operator.catch_up();
    assert_eq!(cluster.rollouts(&web), 0);
}

#[test]
fn a_declared_change_rolls_once_and_repaired_drift_never() {
    let scene = Operated::new();
    let (cluster, settings) = (&scene.cluster, scene.ns.config_map("settings"));
    let [near, far] = ["near", "far"].map(|name| scene.ns.deployment(name).reading(&settings));
    let owner = scene.handwritten("owner", &[&settings, &near]);
    cluster.bring_up(&owner);
    cluster.bring_up(&scene.handwritten("reader", &[&far]));

    cluster.assert_is_repaired(&settings);
    cluster.assert_comes_back(&settings);
    scene.operator.catch_up();
    assert_eq!([&near, &far].map(|web| cluster.rollouts(web)), [0, 0]);

    cluster.patch(&owner, declaring(&[&settings.holding("second"), &near]));
    cluster.until_rollouts(&near, 1);
    cluster.until_rollouts(&far, 1);
    scene.operator.catch_up();
    assert_eq!([&near, &far].map(|web| cluster.rollouts(web)), [1, 1]);
}

#[test]
fn what_up_has_rolled_the_operator_does_not_roll_again() {
    let scene = Operated::new();
    let login = |password| scene.ns.secret("login", "password", password);
    let web = scene.ns.deployment("web").reading(&login("first"));
    for password in ["first", "second"] {
        scene.declare(&[
            component("app", &[&web]),
            component("config", &[&login(password)]),
        ]);
        scene.up(&[]).succeeds();
        scene.operator.catch_up();
    }
    assert_eq!(scene.cluster.rollouts(&web), 1);
    assert_eq!(scene.operator.writes_of(&web), 0);
}

#[test]
fn only_data_that_changed_while_it_was_stopped_rolls_after_a_restart() {
    let installation = Installation::new();
    let (cluster, scene) = (&installation.cluster, installation.scene());
    let login = cluster.create(&scene.ns.secret("login", "password", "first"));
    let settings = scene.ns.config_map("settings");
    let [a, b, c] = ["a", "b", "c"].map(|name| scene.ns.deployment(name).reading(&login));
    let web = scene.ns.deployment("web").reading(&settings);
    let rollouts = || [&a, &b, &c, &web].map(|workload| cluster.rollouts(workload));
    let mut first = installation.operator();
    cluster.bring_up(&scene.handwritten("config", &[&settings]));
    cluster.bring_up(&scene.handwritten("app", &[&a, &b, &c, &web]));

    first.run.terminate();
    let mut restarted = installation.operator();
    restarted.catch_up();
    let mut successor = installation.operator();
    restarted.run.terminate();
    cluster.patch(&login, json!({"metadata": {"labels": {"tier": "front"}}}));
    successor.catch_up();
    for operator in [&restarted, &successor] {
        assert_eq!(operator.changes_in(&scene), [""; 0]);
    }

    successor.run.terminate();
    cluster.patch(&login, json!({"stringData": {"password": "second"}}));
    cluster.edit(&settings);
    let last = installation.operator();
    for reader in [&a, &b, &c] {
        cluster.until_rollouts(reader, 1);
    }
    cluster.until(&settings, |live| live.value() == "first");
    let stamped = cluster.get(&a)["spec"]["template"].clone();
    cluster.patch(
        &a,
        json!({"metadata": {"labels": {"windlass.dev/component": null}}}),
    );
    let repaired = cluster.until(&a, |live| !live.owner().is_empty());
    assert_eq!(repaired["spec"]["template"], stamped);
    last.catch_up();
    assert_eq!(rollouts(), [1, 1, 1, 0]);
}
