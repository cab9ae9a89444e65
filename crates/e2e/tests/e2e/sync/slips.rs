//! A slip in a Sync's spec, or a command at the wrong time, takes and deletes nothing.

use serde_json::json;

use super::{running_app, setting, settings};
use crate::harness::*;

#[test]
fn a_sync_with_adopt_does_not_undo_a_later_takeover() {
    let (scene, _) = running_app(|_| json!({"adopt": true}));
    let other = Scene::on(scene.operator.host.cluster.clone());
    other.declare(&[component("app", &[&settings(&scene).holding("taken")])]);

    other.up(&["--adopt"]).succeeds();
    scene.cluster.until(&scene.record("app"), |it| {
        it.condition("Ready")["reason"] == "OwnedByAnother"
    });

    assert_eq!(setting(&scene), "taken");
}

#[test]
fn another_path_deletes_nothing_until_that_is_approved() {
    let (scene, _) = running_app(|_| json!({}));
    let other = scene.ns.config_map("other");
    (scene.repository).write_blueprint("elsewhere", &scene.name, &[component("app", &[&other])]);
    let commit = scene.deploy();

    (scene.cluster).patch(&scene.sync, json!({"spec": {"path": "elsewhere"}}));
    scene.until_reason(&commit, "ApprovalRequired");
    scene.operator.catch_up();
    scene.cluster.assert_present(&[&settings(&scene), &other]);

    scene.run(&["approve", &scene.name, &commit]).succeeds();
    scene.cluster.until_gone(&settings(&scene));
}

#[test]
fn approve_is_refused_until_a_suspended_sync_is_resumed() {
    let scene = Synced::new();
    let (settings, old) = (settings(&scene), scene.ns.config_map("old"));
    let both = [component("app", &[&settings]), component("old", &[&old])];
    scene.declare(&both);
    scene.start(json!({}));
    scene.declare(&both[..1]);
    let commit = scene.push();
    scene.until_reason(&commit, "ApprovalRequired");
    let approve = || scene.run(&["approve", &scene.name, &commit, "-o", "json"]);

    scene.by_name("suspend", &[]).succeeds();
    scene.until_reason(&commit, "Suspended");
    approve()
        .fails()
        .blames(&["resume"])
        .sent_no(Request::is_write);

    scene.by_name("resume", &[]).succeeds();
    scene.until_reason(&commit, "ApprovalRequired");
    scene.cluster.assert_present(&[&old]);
    approve().succeeds();
    scene.cluster.until_gone(&old);
}

#[test]
fn another_path_holds_what_a_later_render_drops() {
    let scene = Synced::new();
    let (stays, dropped) = (settings(&scene), scene.ns.config_map("dropped"));
    scene.declare(&[chart("web", &[&stays, &dropped]).component(&scene.ns)]);
    let smaller = chart("web", &[&stays]).component(&scene.ns);
    (scene.repository).write_blueprint("elsewhere", &scene.name, &[smaller]);
    let commit = scene.start(json!({}));

    (scene.cluster).patch(&scene.sync, json!({"spec": {"path": "elsewhere"}}));
    scene.until_reason(&commit, "ApprovalRequired");
    scene.operator.catch_up();
    scene.cluster.assert_present(&[&dropped]);

    scene.run(&["approve", &scene.name, &commit]).succeeds();
    scene.cluster.until_gone(&dropped);
}

#[test]
fn another_branch_deletes_nothing_until_that_is_approved() {
    let (scene, _) = running_app(|_| json!({}));
    let other = scene.ns.config_map("other");
    scene.repository.git("checkout -b dev");
    scene.declare(&[component("app", &[&other])]);
    let commit = scene.repository.commit();

    (scene.cluster).patch(
        &scene.sync,
        json!({"spec": {"source": {"ref": {"branch": "dev"}}}}),
    );
    scene.until_reason(&commit, "ApprovalRequired");
    scene.operator.catch_up();
    scene.cluster.assert_present(&[&settings(&scene), &other]);
}
