//! The finalizer stays for as long as the stack does, and no longer.

use serde_json::json;
use windlass_fake_aws::Draft;

use super::subject::*;
use crate::harness::{Installation, LINKI, QUEUE, StackScene};

const RETAIN: (&str, &str) = ("windlass.dev/retain-resources", "Queue");
const FORCE: (&str, &str) = ("windlass.dev/force-delete", "true");

/// For each delete so far, whether it gave up on any resource.
fn abandoning(scene: &StackScene, name: &str) -> Vec<bool> {
    let deletes = scene.aws.sent(name, DELETE);
    let abandons = deletes.iter().map(|call| {
        call.field("DeletionMode") == Some("FORCE_DELETE_STACK")
            || call.field("RetainResources.member.1").is_some()
    });
    abandons.collect()
}

#[test]
fn a_failed_delete_names_the_resource_and_is_repeated_until_mended_or_waived() {
    let scene = StackScene::new();
    let (aws, _operator) = (&scene.aws, scene.operator(&[]));
    let cases = [
        ("mended", None),
        ("retained", Some(RETAIN)),
        ("forced", Some(FORCE)),
    ];
    each(cases, |(name, waiver)| {
        let it = scene.subject(name).ready();
        aws.jam(name, "Queue", "The queue is in use");
        it.delete();
        aws.until_calls(name, DELETE, 3);
        it.until_stalled("DeleteFailed", &["Queue", "The queue is in use"]);
        assert!(!abandoning(&scene, name).contains(&true));

        match waiver {
            Some((key, value)) => it.annotate(key, value),
            None => aws.mend(name),
        }
        it.take_down();
        assert_eq!(abandoning(&scene, name).pop(), Some(waiver.is_some()));
    });
}

#[test]
fn a_waiver_given_beforehand_applies_only_once_a_delete_has_failed() {
    let scene = StackScene::new();
    let _operator = scene.operator(&[]);
    each(
        [("retained", RETAIN), ("forced", FORCE)],
        |(name, (key, value))| {
            let it = scene.subject(name).annotated(key, value).ready();
            scene.aws.jam(name, "Queue", "The queue is in use");
            it.take_down();
            assert_eq!(abandoning(&scene, name), [false, true]);
        },
    );
}

#[test]
fn termination_protection_is_reported_and_never_turned_off() {
    let scene = StackScene::new();
    let (aws, _operator) = (&scene.aws, scene.operator(&[]));
    let it = scene.subject("it").annotated(FORCE.0, FORCE.1).ready();
    aws.edit("it", |stack| stack.protected = true);
    it.delete();
    it.until_stalled("TerminationProtected", &[]);
    scene.let_time_pass();
    assert!(it.stack().protected && it.live().is_terminating());

    aws.edit("it", |stack| stack.protected = false);
    it.take_down();
    assert!(aws.writes("it")[1..].iter().all(|action| action == DELETE));
}

#[test]
fn a_delete_that_falls_back_for_an_export_in_use_is_reported_and_repeated() {
    let scene = StackScene::new();
    let (aws, _operator) = (&scene.aws, scene.operator(&[]));
    let exporting = format!("{QUEUE}    Export: {{Name: queue}}");
    let it = scene
        .subject("it")
        .with(json!({"template": exporting}))
        .ready();
    aws.create(Draft {
        name: "importer",
        template: &QUEUE.replace("!Ref Label", "{'Fn::ImportValue': queue}"),
        ..Draft::default()
    });

    it.delete();
    aws.until_calls("it", DELETE, 3);
    it.until_stalled("DeleteFailed", &["in use by importer"]);
    aws.delete("importer");
    it.take_down();
}

#[test]
fn a_stack_that_never_was_or_is_gone_already_holds_nothing_up() {
    let scene = StackScene::new();
    let mut operator = scene.operator(&[]);
    let refused = scene
        .subject("refused")
        .with(json!({"template": "["}))
        .created();
    refused.until_stalled("Rejected", &[]);
    let [deleted, forgotten] = ["deleted", "forgotten"].map(|it| scene.subject(it).ready());
    operator.run.terminate();
    scene.aws.delete("deleted");
    scene.aws.delete("forgotten");
    scene.aws.expire("forgotten");
    let subjects = [refused, deleted, forgotten];
    subjects.iter().for_each(Subject::delete);

    let _operator = scene.operator(&[]);
    for it in subjects {
        it.take_down();
        it.assert_writes(&[CREATE]);
    }
}

#[test]
fn a_retained_stack_outlives_its_object_even_in_mid_create() {
    let scene = StackScene::new();
    let _operator = scene.operator(&[]);
    scene.aws.hold("create-in-progress");
    each(["CREATE_COMPLETE", "CREATE_IN_PROGRESS"], |status| {
        let it = scene.subject(status).created();
        it.until_shown(status);
        it.edit(json!({"deletionPolicy": "Retain"}));
        it.delete();
        it.until_gone();
        it.until_event("Retained");
        it.assert_writes(&[CREATE]);
        assert_eq!(it.stack().status, status);
    });
}

#[test]
fn deleting_the_crd_deletes_no_stack() {
    let scene = StackScene::on(Installation::of("stack").into());
    let _operator = scene.operator(&[]);
    let it = scene.subject("it").ready();
    let crd = scene.crd_of(LINKI);
    scene.cluster.delete(crd);
    scene.cluster.until_gone(crd);
    it.assert_writes(&[CREATE]);
}
