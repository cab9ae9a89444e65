//! Whatever keeps the operator from seeing a stack does not make it gone.

use windlass_fake_aws::{Fault, REGION, Verdict};

use super::subject::*;
use crate::harness::{Gate, StackScene};

/// Meets the stack's calls of that action with the fault, or a hang-up, until the gate opens.
fn disturb(scene: &StackScene, name: &str, action: &'static str, fault: Option<Fault>) -> Gate {
    let (over, name) = (Gate::default(), name.to_owned());
    let gate = over.clone();
    scene.aws.intercept(move |call| {
        match call.stack == name && call.action == action && gate.is_shut() {
            true => fault.clone().map_or(Verdict::Drop, Verdict::Refuse),
            false => Verdict::Forward,
        }
    });
    over
}

fn passing_faults() -> Vec<(&'static str, Option<Fault>)> {
    vec![
        ("throttled", Some(Fault::throttling())),
        ("unavailable", Some(Fault::unavailable())),
        ("bad-credentials", Some(Fault::bad_credentials())),
        ("denied", Some(Fault::denied("DescribeStacks"))),
        ("hung-up", None),
    ]
}

#[test]
fn a_failed_read_neither_recreates_the_stack_nor_releases_the_finalizer() {
    let scene = StackScene::new();
    let (aws, _operator) = (&scene.aws, scene.operator(&[]));
    let mut faults = passing_faults();
    faults.push((
        "invalid",
        Some(Fault::validation("Something else is wrong")),
    ));
    faults.push((
        "not-found",
        Some(Fault::new(404, "NotFound", "The page does not exist")),
    ));
    each(faults, |(name, fault)| {
        let it = scene.subject(name).ready();
        let over = disturb(&scene, name, DESCRIBE, fault);
        aws.until_polled(name, 3);
        assert_eq!(it.live().text("/status/stackID"), it.stack().id);
        it.delete();
        aws.until_polled(name, 3);
        assert!(it.live().is_terminating());
        it.assert_writes(&[CREATE]);
        if name == "invalid" {
            it.until_stalled("Rejected", &["Something else is wrong", "Retain"]);
        }

        over.open();
        it.take_down();
    });
}

#[test]
fn a_read_that_times_out_is_made_again_and_holds_up_no_other_stack() {
    let scene = StackScene::new();
    let (aws, _operator) = (&scene.aws, scene.operator(&[]));
    let it = scene.subject("it").ready();
    let answer = Gate::default();
    let gate = answer.clone();
    aws.intercept(move |call| {
        if call.stack == "it" {
            gate.pass();
        }
        Verdict::Forward
    });
    it.delete();
    scene.subject("other").ready();
    aws.until_polled("it", 1);
    assert!(it.live().is_terminating());

    answer.open();
    it.take_down();
}

#[test]
fn a_write_that_meets_a_passing_fault_is_resent_with_its_token() {
    let scene = StackScene::new();
    let (aws, _operator) = (&scene.aws, scene.operator(&[]));
    each(passing_faults(), |(name, fault)| {
        let faults =
            [CREATE, UPDATE, DELETE].map(|it| (it, disturb(&scene, name, it, fault.clone())));
        let outlast = |(action, over): &(&str, Gate)| {
            aws.until_calls(name, action, 3);
            over.open();
        };
        let it = scene.subject(name).created();
        outlast(&faults[0]);
        it.until_ready();
        it.relabel("second");
        outlast(&faults[1]);
        it.until_label("second");
        it.delete();
        outlast(&faults[2]);
        it.take_down();

        let writes = aws.calls_about(name).into_iter().filter(|it| it.is_write());
        let mut tokens = Vec::from_iter(writes.map(|it| it.fields["ClientRequestToken"].clone()));
        tokens.dedup();
        assert_eq!(tokens.len(), 3, "{name}: {tokens:?}");
    });
}

#[test]
fn a_lasting_fault_is_named_in_the_status() {
    let scene = StackScene::new();
    let _operator = scene.operator(&[]);
    let over = disturb(&scene, "it", CREATE, Some(Fault::denied(CREATE)));
    let it = scene.subject("it").created();
    it.until_waiting("AwsUnavailable", &["cloudformation:CreateStack"]);
    over.open();
    it.until_ready();
}

#[test]
fn stacks_come_up_and_go_under_a_throttle() {
    let scene = StackScene::new();
    scene.aws.throttle(20.0, 2);
    let _operator = scene.operator(&[]);
    each(0..8, |index| {
        scene.subject(&format!("stack{index}")).ready().take_down()
    });
    assert_eq!(scene.aws.stacks().len(), 8);
    let calls = scene.aws.calls();
    assert!(
        calls
            .iter()
            .any(|call| call.error.as_deref() == Some("Throttling"))
    );
}

#[test]
fn a_stack_stays_in_its_region_when_the_operators_changes() {
    let scene = StackScene::new();
    let mut operator = scene.operator(&[]);
    let it = scene.subject("it").ready();
    operator.run.terminate();

    let _operator = scene.operator(&["--region", "eu-west-1"]);
    it.relabel("second");
    it.until_label("second");
    it.take_down();
    it.assert_writes(&[CREATE, UPDATE, DELETE]);
    assert!(
        scene
            .aws
            .calls_about("it")
            .iter()
            .all(|call| call.region == REGION)
    );
}

#[test]
fn credentials_of_another_account_neither_recreate_the_stack_nor_release_it() {
    let scene = StackScene::new();
    let mut operator = scene.operator(&[]);
    let it = scene.subject("it").ready();
    operator.run.terminate();

    scene.aws.assign_key("stranger", "000000000002");
    let mut operator = scene.operator_with(|it| it.env("AWS_ACCESS_KEY_ID", "stranger"));
    it.until_stalled("OtherAccount", &[scene.aws.account(), "000000000002"]);
    it.delete();
    it.assert_rests_after(&[CREATE]);
    assert_eq!(it.live().text("/status/stackID"), it.stack().id);
    operator.run.terminate();

    let _operator = scene.operator(&[]);
    it.take_down();
}
