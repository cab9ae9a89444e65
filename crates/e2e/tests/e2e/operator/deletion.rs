//! Deleting a Component tears it down, as `down` would.

use serde_json::json;

use crate::harness::*;

#[test]
fn a_deleted_component_goes_after_its_dependents_and_its_hook() {
    let scene = Operated::new();
    let (cluster, ns) = (&scene.cluster, &scene.ns);
    let (database, gate) = (ns.config_map("database"), ns.config_map("gate"));
    let (backup, web) = (ns.job("backup").starting_after(&gate), ns.deployment("web"));
    scene.declare(&[
        component("data", &[&database]).cleanup(&[&backup]),
        component("app", &[&web]).after("data"),
    ]);
    scene.up(&[]).succeeds();
    let (data, app, host) = (
        scene.record("data"),
        scene.record("app"),
        &scene.operator.host,
    );
    let dependents = host.witness(writing(&backup), [(&web).into(), web.pods()]);
    let completion = host.witness(deleting(&backup), [&backup]);
    let hook = host.witness(deleting(&database), [(&backup).into(), backup.pods()]);

    cluster.delete(&data);
    let waiting = cluster.until_condition(&data, ["Ready", "False", "DependencyNotReady"]);
    waiting.assert_says(&[app.name()]);
    cluster.assert_present(&[&database, &web]);

    cluster.delete(&app);
    cluster.until_present(backup.pods());
    cluster.create(&gate);
    cluster.until_gone(&data);
    dependents.assert_all_were_gone();
    completion.assert_at_first(|job| job.is("Complete"));
    hook.assert_all_were_gone();
    cluster.assert_gone(&[&database]);
    scene.assert_forgotten();
}

#[test]
fn a_teardown_stops_healing_and_waits_for_each_step() {
    let scene = Operated::new();
    let (cluster, ns) = (&scene.cluster, scene.new_namespace());
    let (namespace, web) = (ns.manifest(), ns.deployment("web").lingering());
    let record = scene.handwritten("app", &[&web, &namespace]);
    cluster.bring_up(&record);
    let order = scene
        .operator
        .host
        .witness(deleting(&namespace), [web.pods()]);

    cluster.delete(&record);
    let pod = cluster.until(web.pods(), Object::is_terminating);
    scene.operator.catch_up();
    cluster.assert_gone(&[&web]);
    cluster.release(&pod);
    cluster.until_gone(&record);
    order.assert_all_were_gone();
    cluster.assert_gone(&[&namespace]);
}

#[test]
fn an_orphaned_component_leaves_its_objects() {
    let scene = Operated::new();
    let settings = scene.ns.config_map("settings");
    let record = scene.handwritten("app", &[&settings]);
    scene
        .cluster
        .bring_up(&record.annotated("windlass.dev/orphan", "true"));

    scene.cluster.delete(&record);
    scene.cluster.until_gone(&record);
    scene.cluster.edit(&settings);
    scene.operator.catch_up();
    assert_eq!(scene.cluster.get(&settings).value(), "edited");
}

#[test]
fn a_component_starts_after_its_dependency_and_prunes_what_it_drops() {
    let scene = Operated::new();
    let cluster = &scene.cluster;
    let [base, kept, dropped] = ["base", "kept", "dropped"].map(|name| scene.ns.config_map(name));
    let first = scene.handwritten("first", &[&base]);
    let second = scene.handwritten("second", &[&kept, &dropped]);

    cluster.create(&second.with(json!({"spec": {"dependsOn": [first.name()]}})));
    cluster.until_condition(&second, ["Ready", "False", "DependencyNotReady"]);
    cluster.assert_gone(&[&kept]);
    cluster.create(&first);
    cluster.until_ready(&second);

    cluster.patch(&second, declaring(&[&kept]));
    cluster.until_gone(&dropped);
    cluster.until_ready(&second);
    cluster.assert_present(&[&kept]);
}
