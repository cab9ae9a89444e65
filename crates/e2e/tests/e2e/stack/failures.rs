//! An operation that fails says why, is not repeated by itself, and can be got out of.

use serde_json::json;
use windlass_fake_aws::{Fault, Verdict};

use super::subject::*;
use crate::harness::StackScene;

const CONTINUE: &str = "ContinueUpdateRollback";

#[test]
fn a_create_that_left_nothing_stalls_until_an_edit_or_a_retry() {
    let scene = StackScene::new();
    let (aws, _operator) = (&scene.aws, scene.operator(&[]));
    let cases: [(_, _, &[&str]); 4] = [
        ("rolled-back-edit", "ROLLBACK", &[CREATE, DELETE, CREATE]),
        ("rolled-back-retry", "ROLLBACK", &[CREATE, DELETE, CREATE]),
        ("deleted-edit", "DELETE", &[CREATE, CREATE]),
        ("deleted-retry", "DELETE", &[CREATE, CREATE]),
    ];
    each(cases, |(name, on_failure, writes)| {
        aws.spoil(name, "Topic", CAUSE);
        let it = scene
            .subject(name)
            .with(json!({"onFailure": on_failure}))
            .created();
        it.until_stalled("CreateFailed", &["Topic", CAUSE]);
        it.until_event("CreateFailed");
        it.assert_rests_after(&[CREATE]);

        aws.mend(name);
        match name.ends_with("edit") {
            true => it.relabel("second"),
            false => it.annotate(RETRY, "1"),
        }
        assert_eq!(it.until_ready().text("/status/stackID"), it.stack().id);
        assert_eq!(aws.statuses(name), ["DELETE_COMPLETE", "CREATE_COMPLETE"]);
        it.assert_writes(writes);
    });
}

#[test]
fn a_replacement_that_fails_too_is_not_replaced() {
    let scene = StackScene::new();
    let _operator = scene.operator(&[]);
    scene.aws.spoil("it", "Topic", CAUSE);
    let it = scene.subject("it").created();
    it.until_stalled("CreateFailed", &[CAUSE]);

    scene.aws.spoil("it", "Queue", "another cause");
    it.relabel("second");
    it.until_stalled("CreateFailed", &["another cause"]);
    it.assert_rests_after(&[CREATE, DELETE, CREATE]);
    it.take_down();
}

#[test]
fn a_create_that_left_resources_is_replaced_only_on_retry() {
    let scene = StackScene::new();
    let (aws, _operator) = (&scene.aws, scene.operator(&[]));
    let cases = [
        ("CREATE_FAILED", "DO_NOTHING"),
        ("ROLLBACK_FAILED", "ROLLBACK"),
    ];
    each(cases, |(status, on_failure)| {
        let it = scene.subject(status).with(json!({"onFailure": on_failure}));
        aws.spoil(&it.name, "Topic", CAUSE);
        aws.jam(&it.name, "Queue", "The queue is in use");
        let it = it.created();
        it.until_shown(status);
        aws.mend(&it.name);
        it.relabel("second");
        it.until_stalled("CreateFailed", &[CAUSE]);
        it.assert_rests_after(&[CREATE]);

        it.annotate(RETRY, "1");
        it.until_label("second");
        it.assert_writes(&[CREATE, DELETE, CREATE]);
    });
}

#[test]
fn a_failed_update_stalls_until_an_edit_a_retry_or_its_undoing() {
    let scene = StackScene::new();
    let (aws, _operator) = (&scene.aws, scene.operator(&[]));
    let cases = [("edit", "third"), ("retry", "second"), ("undo", "first")];
    each(cases, |(name, label)| {
        let it = scene.subject(name).ready();
        aws.spoil(name, "Topic", CAUSE);
        it.relabel("second");
        let live = it.until_stalled("UpdateFailed", &["Topic", CAUSE]);
        assert_eq!(live.text("/status/stackStatus"), "UPDATE_ROLLBACK_COMPLETE");
        assert_eq!(live.text("/status/outputs/Label"), "first");
        it.assert_rests_after(&[CREATE, UPDATE]);

        aws.mend(name);
        match name {
            "retry" => it.annotate(RETRY, "1"),
            _ => it.relabel(label),
        }
        it.until_label(label);
        it.assert_rests_after(&[CREATE, UPDATE, UPDATE]);
        assert!(it.live().is("Ready"));
    });
}

#[test]
fn the_cause_is_the_latest_attempts_even_beyond_a_page_of_cancellations() {
    let scene = StackScene::new();
    let _operator = scene.operator(&[]);
    let it = scene.subject("it").ready();
    for (label, cause) in [("second", "an early cause"), ("third", CAUSE)] {
        scene.aws.spoil("it", "Topic", cause);
        it.edit(json!({"template": large_template(), "parameters": {"Label": label}}));
        it.until_stalled("UpdateFailed", &[cause]);
    }
}

#[test]
fn a_policy_without_events_costs_only_the_cause() {
    let scene = StackScene::new();
    scene.aws.intercept(|call| match call.action.as_str() {
        "DescribeStackEvents" | "GetTemplate" => Verdict::Refuse(Fault::denied(&call.action)),
        _ => Verdict::Forward,
    });
    let _operator = scene.operator(&[]);
    scene.aws.spoil("it", "Topic", CAUSE);
    let it = scene.subject("it").created();
    it.until_stalled("CreateFailed", &[]);

    scene.aws.mend("it");
    it.relabel("second");
    it.until_label("second");
}

#[test]
fn an_update_that_was_not_rolled_back_is_followed_by_one_without_rollback() {
    let scene = StackScene::new();
    let (aws, _operator) = (&scene.aws, scene.operator(&[]));
    let it = scene.subject("it").ready();
    aws.set_status("it", "UPDATE_FAILED");
    it.until_stalled("UpdateFailed", &[]);
    it.assert_rests_after(&[CREATE]);

    for label in ["second", "third"] {
        it.relabel(label);
        it.until_label(label);
    }
    let updates = aws.sent("it", UPDATE);
    let flags = updates.iter().map(|call| call.is_set("DisableRollback"));
    assert_eq!(Vec::from_iter(flags), [true, false]);
}

#[test]
fn a_failed_rollback_is_continued_and_skips_only_what_it_is_asked_to() {
    let scene = StackScene::new();
    let (aws, _operator) = (&scene.aws, scene.operator(&[]));
    each(["mended", "skipped"], |name| {
        let it = scene.subject(name).ready();
        aws.spoil(name, "Topic", CAUSE);
        aws.jam(name, "Queue", "The queue is in use");
        it.relabel("second");
        let unasked = aws.until_calls(name, CONTINUE, 3);
        assert_eq!(unasked.list("ResourcesToSkip").unwrap_or_default(), [""; 0]);
        it.until_stalled("RollbackFailed", &[]);

        match name {
            "mended" => aws.mend(name),
            _ => it.annotate("windlass.dev/skip-resources", "Queue"),
        }
        it.until_shown("UPDATE_ROLLBACK_COMPLETE");
        it.until_stalled("UpdateFailed", &[CAUSE]);
        aws.mend(name);
        it.relabel("third");
        it.until_label("third");
        let mut writes = aws.writes(name);
        writes.dedup();
        assert_eq!(writes, [CREATE, UPDATE, CONTINUE, UPDATE]);
    });
}
