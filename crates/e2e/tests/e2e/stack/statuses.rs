//! Each of AWS's statuses, met by an edit and by a delete. The stack is put there by hand.

use super::subject::*;
use crate::harness::StackScene;

const BUSY: [&str; 7] = [
    "UPDATE_IN_PROGRESS",
    "ROLLBACK_IN_PROGRESS",
    "UPDATE_ROLLBACK_IN_PROGRESS",
    "IMPORT_IN_PROGRESS",
    "IMPORT_ROLLBACK_IN_PROGRESS",
    "UPDATE_COMPLETE_CLEANUP_IN_PROGRESS",
    "UPDATE_ROLLBACK_COMPLETE_CLEANUP_IN_PROGRESS",
];

const SETTLED: [&str; 5] = [
    "CREATE_COMPLETE",
    "UPDATE_COMPLETE",
    "IMPORT_COMPLETE",
    "UPDATE_ROLLBACK_COMPLETE",
    "IMPORT_ROLLBACK_COMPLETE",
];

/// With the reason of the stall, which an edit does not end.
const STUCK: [(&str, &str); 6] = [
    ("REVIEW_IN_PROGRESS", "ReviewInProgress"),
    ("CREATE_FAILED", "CreateFailed"),
    ("ROLLBACK_FAILED", "CreateFailed"),
    ("DELETE_FAILED", "DeleteFailed"),
    ("IMPORT_ROLLBACK_FAILED", "UnknownStatus"),
    ("YET_TO_BE_INVENTED", "UnknownStatus"),
];

fn put_in<'a>(scene: &'a StackScene, status: &str) -> Subject<'a> {
    let it = scene.subject(status).ready();
    scene.aws.set_status(&it.name, status);
    it.until_shown(status);
    it
}

#[test]
fn an_edit_and_a_delete_wait_for_a_busy_stack() {
    let scene = StackScene::new();
    let (aws, _operator) = (&scene.aws, scene.operator(&[]));
    each(BUSY, |status| {
        let it = put_in(&scene, status);
        it.relabel("second");
        assert!(it.until(|live| live.is_observed()).is("Reconciling"));
        aws.until_polled(&it.name, 2);
        it.assert_writes(&[CREATE]);
        aws.set_status(&it.name, "UPDATE_COMPLETE");
        it.until_label("second");

        aws.set_status(&it.name, status);
        it.delete();
        aws.until_polled(&it.name, 3);
        it.assert_writes(&[CREATE, UPDATE]);
        aws.set_status(&it.name, "UPDATE_COMPLETE");
        it.take_down();
    });
}

#[test]
fn a_settled_stack_is_ready_and_takes_an_edit() {
    let scene = StackScene::new();
    let _operator = scene.operator(&[]);
    each(SETTLED, |status| {
        let it = put_in(&scene, status);
        it.until_ready();
        it.assert_rests_after(&[CREATE]);
        it.relabel("second");
        it.until_label("second");
        it.assert_writes(&[CREATE, UPDATE]);
    });
}

#[test]
fn a_stuck_stack_stalls_and_takes_no_edit() {
    let scene = StackScene::new();
    let _operator = scene.operator(&[]);
    each(STUCK, |(status, reason)| {
        let it = put_in(&scene, status);
        it.relabel("second");
        it.until_stalled(reason, &[]);
        it.assert_rests_after(&[CREATE]);
    });
}

#[test]
fn a_stack_that_is_not_busy_is_deleted_whatever_its_status() {
    let scene = StackScene::new();
    let mut operator = scene.operator(&[]);
    let failed = [
        "ROLLBACK_COMPLETE",
        "UPDATE_FAILED",
        "UPDATE_ROLLBACK_FAILED",
    ];
    let statuses = [&SETTLED[..], &STUCK.map(|(status, _)| status), &failed].concat();
    let subjects = Vec::from_iter(statuses.iter().map(|it| scene.subject(it).created()));
    subjects.iter().for_each(|it| drop(it.until_ready()));
    operator.run.terminate();
    for (it, status) in subjects.iter().zip(statuses) {
        scene.aws.set_status(&it.name, status);
        it.delete();
    }

    let _operator = scene.operator(&[]);
    for it in subjects {
        it.take_down();
        it.assert_writes(&[CREATE, DELETE]);
    }
}
