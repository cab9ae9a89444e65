//! What the operator must leave as it is, and what it must not miss meanwhile.

use serde_json::json;

use crate::harness::*;

const STAMP: &str = "/spec/template/metadata/annotations/windlass.dev~1rolled-for";

fn reading(workload: &Object, sources: &[&Object]) -> Object {
    let sources = sources
        .iter()
        .map(|it| json!({"configMapRef": {"name": it.name()}}));
    workload.with_container(json!({"envFrom": Vec::from_iter(sources)}))
}

#[test]
fn drift_left_in_one_input_does_not_stop_a_rollout_for_another() {
    let scene = Operated::new();
    let (cluster, [a, b]) = (&scene.cluster, ["a", "b"].map(|it| scene.ns.config_map(it)));
    let web = reading(&scene.ns.deployment("web"), &[&a, &b]);
    let record = scene.handwritten("app", &[&a, &b, &web]);
    cluster.bring_up(&record.with(json!({"spec": {"drift": {"mode": "Report"}}})));
    cluster.patch(&a, json!({"data": a.holding("edited")["data"]}));
    cluster.until_condition(&record, ["Degraded", "True", "Drifted"]);
    assert_eq!(cluster.get(&web).text(STAMP), "");

    cluster.patch(&record, declaring(&[&a, &b.holding("second"), &web]));
    cluster.until(&web, |live| !live.text(STAMP).is_empty());
}

#[test]
fn a_workload_made_on_old_data_rolls_when_the_new_lands_and_keeps_its_stamp() {
    let scene = Operated::new();
    let (cluster, data) = (&scene.cluster, scene.ns.config_map("data"));
    let (source, gate) = (
        scene.handwritten("source", &[&data]),
        scene.handwritten("gate", &[]),
    );
    cluster.bring_up(&source);
    let mut change = declaring(&[&data.holding("second")]);
    change["spec"]["dependsOn"] = json!([gate.name()]);
    cluster.patch(&source, change);
    cluster.until_condition(&source, ["Ready", "False", "DependencyNotReady"]);
    let web = reading(&scene.ns.deployment("web"), &[&data]);
    cluster.bring_up(&scene.handwritten("app", &[&web]));

    cluster.create(&gate);
    let rolled = cluster.until(&web, |live| !live.text(STAMP).is_empty());
    assert_eq!(
        cluster.assert_comes_back(&web).text(STAMP),
        rolled.text(STAMP)
    );
}

#[test]
fn an_object_listed_twice_is_invalid() {
    let scene = Operated::new();
    let data = scene.ns.config_map("data");
    let record = scene.handwritten("app", &[&data, &data.holding("other")]);
    scene.cluster.create(&record);
    scene
        .cluster
        .until_condition(&record, ["Stalled", "True", "InvalidSpec"])
        .assert_says(&["data", "twice"]);
    scene.cluster.assert_gone(&[&data]);
}

#[test]
fn a_delete_that_is_only_reported_does_not_hold_up_pruning() {
    let scene = Operated::new();
    let (cluster, [lost, old]) = (
        &scene.cluster,
        ["lost", "old"].map(|it| scene.ns.config_map(it)),
    );
    let record = scene.handwritten("app", &[&lost, &old]);
    cluster.bring_up(&record.with(json!({"spec": {"drift": {"mode": "Report"}}})));
    cluster.delete(&lost);
    cluster.until_condition(&record, ["Degraded", "True", "Drifted"]);

    cluster.patch(&record, declaring(&[&lost]));
    cluster.until_gone(&old);
    cluster.assert_gone(&[&lost]);
}
