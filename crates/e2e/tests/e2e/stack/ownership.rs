//! A stack that is not ours gets no write.

use serde_json::json;

use super::subject::*;
use crate::harness::{QUEUE, StackScene};

const ELSEWHERE: &str = "0a0a0a0a-0000-4000-8000-000000000000";

type Tags = &'static [(&'static str, &'static str)];

const FOREIGN: [(&str, Tags); 3] = [
    ("untagged", &[]),
    ("another-tool", &[(CONTROLLED_BY, "example.com/tool")]),
    (
        "another-cluster",
        &[(CONTROLLED_BY, LINKI_TAG), (OWNED_BY, ELSEWHERE)],
    ),
];

fn give_away(scene: &StackScene, name: &str) {
    scene.aws.edit(name, |stack| {
        stack.inputs.tags.insert(OWNED_BY.into(), ELSEWHERE.into());
    });
}

#[test]
fn a_foreign_stack_is_neither_copied_nor_written_to_whatever_its_status() {
    let scene = StackScene::new();
    let _operator = scene.operator(&[]);
    let statuses = [
        "UPDATE_IN_PROGRESS",
        "ROLLBACK_COMPLETE",
        "UPDATE_ROLLBACK_FAILED",
    ];
    each(
        FOREIGN.into_iter().zip(statuses),
        |((name, tags), status)| {
            let outputs = json!({"outputsTo": {"kind": "Secret", "name": name}});
            // The annotation counts for nothing in a namespace that --allow-adopt does not list.
            let it = scene.subject(name).with(outputs).annotated(ADOPT, "true");
            it.make_by_hand(tags);
            let it = it.created();
            it.until_stalled("NotOwned", &[name]);
            scene.aws.set_status(name, status);
            it.relabel("second");
            it.assert_rests_after(&[]);
            let live = it.until_stalled("NotOwned", &[]);
            assert!(live["status"]["outputs"].is_null() && live["status"]["resources"].is_null());
            assert_eq!(live.text("/status/stackID"), "");
            scene.cluster.assert_gone(&[&scene.ns.secret(name, "", "")]);

            it.delete();
            it.until_gone();
            it.assert_writes(&[]);
        },
    );
}

#[test]
fn a_namesake_in_another_namespace_cannot_even_adopt_and_stack_name_parts_them() {
    let scene = StackScene::new();
    let other = scene.new_namespace();
    scene.cluster.create(&other.manifest());
    let both = format!("{},{}", scene.ns.0, other.0);
    let _operator = scene.operator(&["--namespace", &both, "--allow-adopt", &both]);
    let it = scene.subject("it").ready();

    let namesake = other.stack("it").annotated(ADOPT, "true");
    scene.cluster.create(&namesake);
    scene
        .cluster
        .until_condition(&namesake, ["Stalled", "True", "NotOwned"]);
    scene.cluster.delete(&namesake);
    scene.cluster.until_gone(&namesake);

    scene
        .cluster
        .bring_up(&namesake.with(json!({"spec": {"stackName": "it-too"}})));
    assert_eq!(scene.aws.statuses("it-too"), ["CREATE_COMPLETE"]);
    it.assert_writes(&[CREATE]);
}

#[test]
fn a_foreign_stack_is_adopted_in_place_on_request() {
    let scene = StackScene::new();
    let _operator = scene.operator(&["--allow-adopt", &scene.ns.0]);
    each(FOREIGN, |(name, tags)| {
        let it = scene.subject(name);
        let id = it.make_by_hand(tags);
        let it = it.created();
        it.until_stalled("NotOwned", &[ADOPT]);

        it.annotate(ADOPT, "true");
        let live = it.until_ready();
        assert_eq!(live.text("/status/stackID"), id);
        let tags = it.stack().inputs.tags;
        assert_eq!(
            [&tags[CONTROLLED_BY], &tags[OWNED_BY]],
            [LINKI_TAG, live.uid()]
        );
        it.take_down();
        it.assert_writes(&[UPDATE, DELETE]);
    });
}

#[test]
fn a_stack_whose_adoption_did_not_work_is_not_deleted() {
    let scene = StackScene::new();
    let _operator = scene.operator(&["--allow-adopt", &scene.ns.0]);
    let cases = [
        ("rolled-back", QUEUE, "UpdateFailed"),
        ("refused", "[", "Rejected"),
    ];
    each(cases, |(name, template, reason)| {
        let it = scene.subject(name).with(json!({"template": template}));
        it.make_by_hand(&[]);
        scene.aws.spoil(name, "Topic", CAUSE);
        scene.aws.hold(name);
        let it = it.annotated(ADOPT, "true").created();
        // Until the rollback, the stack shows the tags that the update came with.
        scene.aws.until_calls(name, UPDATE, 1);
        scene.aws.until_polled(name, 2);
        scene.aws.release(name);
        it.until_stalled(reason, &[]);
        it.delete();
        it.until_gone();
        it.assert_writes(&[UPDATE]);
    });
}

#[test]
fn a_retained_stack_needs_adopting_by_its_next_object() {
    let scene = StackScene::new();
    let _operator = scene.operator(&["--allow-adopt", &scene.ns.0]);
    let old = scene
        .subject("it")
        .with(json!({"deletionPolicy": "Retain"}))
        .ready();
    old.delete();
    old.until_gone();

    let new = scene.subject("it").created();
    new.until_stalled("NotOwned", &[]);
    new.annotate(ADOPT, "true");
    new.until_ready();
    new.assert_writes(&[CREATE, UPDATE]);
}

#[test]
fn a_stack_that_another_cluster_adopted_from_us_is_let_go() {
    let scene = StackScene::new();
    let flags = ["--allow-adopt", &scene.ns.0];
    let mut operator = scene.operator(&flags);
    let [noticed, unnoticed] = ["noticed", "unnoticed"].map(|it| scene.subject(it).ready());
    let adopted = scene.subject("adopted").annotated(ADOPT, "true");
    adopted.make_by_hand(&[]);
    let adopted = adopted.ready();
    for it in [&noticed, &adopted] {
        give_away(&scene, &it.name);
        it.until_stalled("NotOwned", &[]);
        it.relabel("second");
    }
    scene.let_time_pass();
    operator.run.terminate();
    give_away(&scene, "unnoticed");
    let cases = [(noticed, CREATE), (unnoticed, CREATE), (adopted, UPDATE)];
    cases.iter().for_each(|(it, _)| it.delete());

    let _operator = scene.operator(&flags);
    for (it, only_write) in cases {
        it.until_gone();
        it.assert_writes(&[only_write]);
    }
}

#[test]
fn a_foreign_stack_that_took_the_name_of_our_deleted_one_is_left_alone() {
    let scene = StackScene::new();
    let mut operator = scene.operator(&[]);
    let it = scene.subject("it").ready();
    operator.run.terminate();
    scene.aws.delete("it");
    it.make_by_hand(&[]);

    let _operator = scene.operator(&[]);
    it.until_stalled("NotOwned", &[]);
    it.delete();
    it.until_gone();
    assert_eq!(
        scene.aws.statuses("it"),
        ["DELETE_COMPLETE", "CREATE_COMPLETE"]
    );
    it.assert_writes(&[CREATE]);
}
