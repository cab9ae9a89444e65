//! Changes that were made to a stack's resources behind CloudFormation's back.

use serde_json::json;
use windlass_fake_aws::{Fault, Verdict};

use super::subject::*;
use crate::harness::StackScene;

const DETECT: &str = "DetectStackDrift";
const REVERT: [&str; 2] = ["CreateChangeSet", "ExecuteChangeSet"];

fn watched<'a>(scene: &'a StackScene, revert: bool) -> Subject<'a> {
    let spec = json!({
        "parameters": {"Label": "given"},
        "driftDetection": {"interval": "1s", "revert": revert},
    });
    scene.subject("it").with(spec).ready()
}

fn tamper(scene: &StackScene) {
    scene
        .aws
        .edit("it", |stack| stack.drifted = vec!["Queue".into()]);
}

fn until_in_sync(it: &Subject) {
    it.until(|live| live.is("Ready") && live.condition("Drifted")["status"] == "False");
}

#[test]
fn drift_is_reported_where_it_is_looked_for_and_left_as_it_is() {
    let scene = StackScene::new();
    let _operator = scene.operator(&[]);
    let it = watched(&scene, false);
    until_in_sync(&it);

    tamper(&scene);
    let live = it.until(|live| live.is("Drifted"));
    live.condition("Drifted").assert_says(&["Queue"]);
    assert!(live.is("Ready"));
    it.until_event("Drifted");
    it.assert_rests_after(&[CREATE]);
    assert!(scene.aws.sent("clock", DETECT).is_empty());

    scene.aws.edit("it", |stack| stack.drifted.clear());
    until_in_sync(&it);
    it.edit(json!({"driftDetection": null}));
    it.until(|live| live.condition("Drifted").is_null());
}

#[test]
fn drift_is_reverted_by_one_change_set_that_keeps_the_inputs() {
    let scene = StackScene::new();
    let (aws, _operator) = (&scene.aws, scene.operator(&[]));
    let it = watched(&scene, true);
    let before = it.stack().inputs;

    for _ in 0..2 {
        tamper(&scene);
        aws.until("the revert", |aws| {
            aws.stack("it").filter(|it| it.drifted.is_empty())
        });
        aws.until_calls("it", DETECT, aws.sent("it", DETECT).len() + 2);
        until_in_sync(&it);
    }
    let after = it.stack().inputs;
    assert_eq!(
        (after.parameters, after.tags),
        (before.parameters, before.tags)
    );
    it.assert_writes(&[&[CREATE][..], &REVERT, &REVERT].concat());
}

#[test]
fn a_revert_that_fails_says_why_and_does_not_block_an_edit() {
    let scene = StackScene::new();
    let _operator = scene.operator(&[]);
    let it = scene.subject("it").ready();
    scene.aws.spoil("it", "Queue", CAUSE);
    tamper(&scene);
    it.edit(json!({"driftDetection": {"revert": true}}));
    it.until(|live| live["status"]["conditions"].to_string().contains(CAUSE));
    it.assert_rests_after(&[&[CREATE][..], &REVERT].concat());

    scene.aws.mend("it");
    it.relabel("second");
    it.until_label("second");
}

#[test]
fn a_policy_without_drift_detection_does_not_keep_the_stack_from_working() {
    let scene = StackScene::new();
    scene.aws.intercept(|call| match call.action.as_str() {
        DETECT => Verdict::Refuse(Fault::denied(DETECT)),
        _ => Verdict::Forward,
    });
    let _operator = scene.operator(&[]);
    let it = watched(&scene, true);
    it.until(|live| live.condition("Drifted").text("/message").contains(DETECT));
    it.relabel("second");
    it.until_label("second");
    it.take_down();
}
