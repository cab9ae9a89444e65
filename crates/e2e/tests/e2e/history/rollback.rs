//! `rollback` brings an earlier revision back, from the cluster alone.

use std::fs;

use base64::{Engine, engine::general_purpose::STANDARD};

use super::{app, by_name, deploy, failing_check, outcomes, roll_back, setting};
use crate::harness::*;

#[test]
fn the_last_ready_revision_comes_back_with_no_files() {
    let scene = Scene::new();
    let (settings, dropped) = (
        scene.ns.config_map("settings"),
        scene.ns.config_map("dropped"),
    );
    scene.declare(&[component("app", &[&settings.holding("good"), &dropped])]);
    scene.up(&[]).succeeds();
    let uid = scene.cluster.get(&settings).uid().to_owned();
    deploy(&scene, &["ready but bad"]);
    scene.cluster.assert_gone(&[&dropped]);
    fs::remove_dir_all(scene.path("files")).unwrap();

    by_name(&scene, "rollback", &[])
        .exits(2)
        .sent_no(Request::is_write);
    let mut elsewhere = roll_back(&scene, &["-n=elsewhere"]);
    elsewhere
        .fails()
        .blames(&["-n elsewhere"])
        .sent_no(Request::is_write);
    let mut rollback = roll_back(&scene, &[]);
    rollback
        .succeeds()
        .reports("preview", &["ready but bad", "good", "dropped"]);
    assert_eq!(rollback.events("rolledBack")[0]["to"], 1);
    assert_eq!(setting(&scene), "good");
    assert_eq!(scene.cluster.get(&settings).uid(), uid);
    scene.cluster.assert_present(&[&dropped]);
    assert_eq!(outcomes(&scene), ["1 ready", "2 ready", "3 ready to 1"]);

    let mut again = roll_back(&scene, &[]);
    again.succeeds().sent_no(scene.any_change());
    assert_eq!(again.events("rolledBack")[0]["changed"], false);
}

#[test]
fn the_plan_comes_before_the_question_and_a_no_changes_nothing() {
    let scene = Scene::new();
    deploy(&scene, &["good", "bad"]);
    let mut rollback = scene.command();
    rollback.args(["rollback", "files", "-o", "json"]);
    let shows_the_plan = |screen: &str| {
        let words = ["- bad", "+ good", "back to revision 1"];
        assert!(words.iter().all(|it| screen.contains(it)), "{screen}");
    };
    rollback.env("NO_COLOR", "1");

    let mut declined = scene.answering(&rollback, "n", shows_the_plan);
    declined.fails().sent_no(scene.any_change());
    // The answer was to a plan that is out of date by now.
    let mut outrun = scene.answering(&rollback, "y", |_| deploy(&scene, &["newer"]));
    outrun.fails();
    assert_eq!(setting(&scene), "newer");
    scene.answering(&rollback, "y", |_| ()).succeeds();
    assert_eq!(setting(&scene), "bad");
}

#[test]
fn to_names_the_revision_and_only_the_components() {
    let scene = Scene::new();
    let other = scene.ns.config_map("other");
    for value in ["one", "two", "three"] {
        scene.declare(&[
            app(&scene, value),
            component("other", &[&other.holding(value)]),
        ]);
        scene.up(&[]).succeeds();
    }
    for wrong in ["--to=9", "--only=typo"] {
        roll_back(&scene, &[wrong])
            .fails()
            .sent_no(scene.any_change());
    }

    let mut partial = roll_back(&scene, &["--only=app"]);
    partial.succeeds().sent_no(writing(&other));
    assert_eq!(setting(&scene), "two");
    assert_eq!(scene.cluster.get(&other).value(), "three");
    roll_back(&scene, &["--to=1"]).succeeds();
    assert_eq!(setting(&scene), "one");
    assert_eq!(scene.cluster.get(&other).value(), "one");
}

#[test]
fn what_was_added_goes_but_for_its_data() {
    let scene = Scene::new();
    let (claim, added) = (scene.ns.claim("data"), scene.ns.config_map("added"));
    let hook = scene.ns.config_map("hook");
    deploy(&scene, &["good"]);
    let store = component("store", &[&claim, &added]).cleanup(&[&hook]);
    scene.declare(&[app(&scene, "bad"), store.set("wait", false)]);
    scene.up(&[]).succeeds();

    let mut rollback = roll_back(&scene, &[]);
    rollback.succeeds().keeps(&claim).sent_no(writing(&hook));
    scene.cluster.assert_gone(&[&added]);
    scene.cluster.assert_present(&[&claim]);
    roll_back(&scene, &["--to=1", "--prune"]).succeeds();
    scene.cluster.assert_gone(&[&claim]);
}

#[test]
fn the_same_up_is_refused_until_the_inputs_change_or_retry_is_given() {
    let scene = Scene::new();
    deploy(&scene, &["good", "bad"]);
    roll_back(&scene, &[]).succeeds();

    let mut same = scene.up(&[]);
    same.fails()
        .blames(&["--retry"])
        .sent_no(scene.any_change());
    scene.run(&["plan", "files"]).fails();
    scene
        .run(&["plan", "files", "--retry", "--exit-code"])
        .exits(3);
    assert_eq!(setting(&scene), "good");
    scene.up(&["--retry"]).succeeds();
    assert_eq!(setting(&scene), "bad");

    roll_back(&scene, &[]).succeeds();
    deploy(&scene, &["mended"]);
    assert_eq!(setting(&scene), "mended");
}

#[test]
fn the_values_of_the_old_run_come_back_and_are_not_shown() {
    let scene = Scene::new();
    let login = scene.ns.secret("login", "password", "${PASSWORD}");
    scene.declare(&[component("app", &[&login])]);
    scene.write_file("values.yaml", "PASSWORD: first-hush");
    scene.up(&["-f", "values.yaml"]).succeeds();
    scene
        .up(&["--reset-values", "--set=PASSWORD=second-hush"])
        .succeeds();

    let shown = roll_back(&scene, &[]).succeeds().all_output();
    assert!(!shown.contains("hush"), "{shown}");
    let live = scene.cluster.get(&login);
    assert_eq!(live["data"]["password"], STANDARD.encode("first-hush"));
    scene.down(&["--set=PASSWORD=second-hush"]).fails();
    scene.down(&["-f", "values.yaml"]).succeeds();
}

#[test]
fn a_failed_up_suggests_it_once_there_is_a_ready_revision() {
    let scene = Scene::new();
    let suggestion = format!("rollback --name {}", scene.name);
    scene.declare(&[app(&scene, "first"), failing_check(&scene)]);
    let said = scene.run(&["up", "files"]).fails().stderr();
    assert!(!said.contains(&suggestion), "{said}");
    roll_back(&scene, &[]).fails().sent_no(scene.any_change());

    scene.declare(&[app(&scene, "good")]);
    scene.up(&["--prune"]).succeeds();
    scene.declare(&[app(&scene, "bad"), failing_check(&scene)]);
    let said = scene.run(&["up", "files"]).fails().stderr();
    assert!(said.contains(&suggestion), "{said}");
    let mut rollback = scene.run(&["rollback", "files", "--yes"]);
    assert!(
        rollback
            .succeeds()
            .stdout()
            .contains("is rolled back to revision 2")
    );
    assert_eq!(setting(&scene), "good");
}

#[test]
fn a_rollback_that_would_change_a_suspended_component_is_refused_whole() {
    let scene = Scene::new();
    deploy(&scene, &["good", "bad"]);
    scene.run(&["suspend", "--name", &scene.name]).succeeds();

    let mut refused = roll_back(&scene, &[]);
    refused
        .fails()
        .blames(&["resume"])
        .sent_no(scene.any_change());
    assert_eq!(setting(&scene), "bad");
}

#[test]
fn a_rollback_that_loses_the_reply_to_a_record_is_one_revision() {
    let scene = Scene::new();
    deploy(&scene, &["one", "two"]);
    let is_lost = std::sync::atomic::AtomicBool::new(false);
    let (tap, record) = (scene.proxy.tap(), scene.record("app"));
    scene.proxy.intercept(move |request| {
        let stores_record = request.is_write() && request.is_about(&record);
        if !stores_record || is_lost.swap(true, std::sync::atomic::Ordering::SeqCst) {
            return Verdict::Forward;
        }
        let tap = tap.clone();
        Verdict::LoseReply(Box::new(move || tap.cut_connections()))
    });
    roll_back(&scene, &[]).succeeds();
    assert_eq!(setting(&scene), "one");
    assert_eq!(outcomes(&scene), ["1 ready", "2 ready", "3 ready to 1"]);
}
