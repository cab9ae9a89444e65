//! A stack follows its Stack, whenever the edit or the delete comes.

use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::json;
use windlass_fake_aws::{Fault, Verdict};

use super::subject::*;
use crate::harness::{CUPPETT, Gate, LINKI, QUEUE, Request, StackScene};

#[test]
fn a_stack_of_either_group_is_created_updated_and_deleted() {
    let scene = StackScene::new();
    let _operator = scene.operator(&[]);
    let cases = [("l", LINKI, LINKI_TAG), ("c", CUPPETT, CUPPETT_TAG)];
    each(cases, |(name, group, tag)| {
        let it = scene.subject(name).in_group(group).ready();
        let (live, stack) = (it.live(), it.stack());
        assert_eq!(stack.inputs.template, QUEUE);
        assert_eq!(
            json!(stack.inputs.tags),
            json!({CONTROLLED_BY: tag, OWNED_BY: live.uid()})
        );
        assert_eq!(
            live["metadata"]["finalizers"],
            json!([format!("{group}/finalizer")])
        );
        assert_eq!(live.text("/status/stackID"), stack.id);
        assert_eq!(live.text("/status/stackStatus"), "CREATE_COMPLETE");
        assert_eq!(
            Some(live.text("/status/outputs/QueueUrl")),
            stack.output("QueueUrl")
        );
        let queue = &live.list("/status/resources")[0];
        assert_eq!(
            [&queue["logicalID"], &queue["type"]],
            ["Queue", "AWS::SQS::Queue"]
        );
        assert_ne!(queue["physicalID"], "");
        assert_ne!(live.text("/status/createdTime"), "");
        it.until_event("Ready");

        it.relabel("second");
        it.until_label("second");
        assert_ne!(it.live().text("/status/updatedTime"), "");
        it.take_down();
        it.assert_writes(&[CREATE, UPDATE, DELETE]);
        for action in [UPDATE, DELETE] {
            let call = &scene.aws.sent(name, action)[0];
            assert_eq!(call.field("StackName"), Some(stack.id.as_str()));
        }
    });
}

#[test]
fn the_finalizer_and_a_new_token_are_stored_before_each_write() {
    let scene = StackScene::new();
    let it = scene.subject("it");
    let seen = Arc::new(Mutex::new(Vec::new()));
    let (cluster, object, witness) = (scene.cluster.clone(), it.object.clone(), seen.clone());
    scene.aws.intercept(move |call| {
        if call.is_write() {
            let token = call.fields["ClientRequestToken"].clone();
            witness.lock().push((token, cluster.get(&object)));
        }
        Verdict::Forward
    });
    let _operator = scene.operator(&[]);
    let it = it.ready();
    it.relabel("second");
    it.until_label("second");
    it.take_down();

    let seen = seen.lock();
    assert_eq!(seen.len(), 3);
    for (index, (token, live)) in seen.iter().enumerate() {
        assert_eq!(live.list("/metadata/finalizers").len(), 1);
        assert!(live["status"].to_string().contains(token));
        assert!(seen[..index].iter().all(|(earlier, _)| earlier != token));
    }
}

#[test]
fn a_delete_during_the_create_reaches_aws_at_once() {
    let scene = StackScene::new();
    let _operator = scene.operator(&[]);
    scene.aws.hold("it");
    let it = scene.subject("it").created();
    it.until_shown("CREATE_IN_PROGRESS");

    it.delete();
    it.until_shown("DELETE_IN_PROGRESS");
    it.assert_rests_after(&[CREATE, DELETE]);
    scene.aws.release("it");
    it.take_down();
}

#[test]
fn a_delete_that_aws_refuses_during_the_create_is_sent_again() {
    let scene = StackScene::new();
    let _operator = scene.operator(&[]);
    let created = Gate::default();
    let gate = created.clone();
    scene.aws.intercept(move |call| match call.action.as_str() {
        DELETE if gate.is_shut() => Verdict::Refuse(Fault::validation(
            "Stack [it] cannot be deleted while in status CREATE_IN_PROGRESS",
        )),
        _ => Verdict::Forward,
    });
    scene.aws.hold("it");
    let it = scene.subject("it").created();
    it.until_shown("CREATE_IN_PROGRESS");

    it.delete();
    scene.aws.until_calls("it", DELETE, 1);
    scene.aws.until_polled("it", 2);
    scene.aws.release("it");
    created.open();
    it.take_down();
}

#[test]
fn a_stack_deleted_by_hand_comes_back_and_its_new_id_is_stored() {
    let scene = StackScene::new();
    let (aws, _operator) = (&scene.aws, scene.operator(&[]));
    each(["remembered", "forgotten", "slow"], |name| {
        let it = scene.subject(name).ready();
        let old = it.stack().id;
        if name == "slow" {
            aws.hold(name);
        }
        aws.delete(name);
        if name == "forgotten" {
            aws.expire(name);
        } else if name == "slow" {
            it.until_shown("DELETE_IN_PROGRESS");
            it.assert_rests_after(&[CREATE]);
            aws.release(name);
        }

        let live = it.until(|live| live.is("Ready") && live.text("/status/stackID") != old);
        assert_eq!(live.text("/status/stackID"), it.stack().id);
        it.until_event("Vanished");
        it.take_down();
        it.assert_writes(&[CREATE, CREATE, DELETE]);
    });
}

#[test]
fn the_outputs_of_a_vanished_stack_are_not_shown_while_it_is_made_again() {
    let scene = StackScene::new();
    let _operator = scene.operator(&[]);
    let it = scene.subject("it").ready();
    scene.aws.hold_at("it", "CREATE_IN_PROGRESS");
    scene.aws.delete("it");

    let live = it.until_shown("CREATE_IN_PROGRESS");
    assert_eq!(live.text("/status/stackID"), it.stack().id);
    assert!(live["status"]["outputs"].is_null() && !live.is("Ready"));
}

#[test]
fn of_the_edits_during_an_operation_the_last_is_applied_after_it() {
    let scene = StackScene::new();
    let _operator = scene.operator(&[]);
    scene.aws.hold("it");
    let it = scene.subject("it").created();
    let edit_twice = |status, labels: [&str; 2]| {
        it.until_shown(status);
        for label in labels {
            it.relabel(label);
            scene.aws.until_polled("it", 2);
            assert!(!it.live().is("Ready"));
        }
    };

    edit_twice("CREATE_IN_PROGRESS", ["skipped", "second"]);
    scene.aws.hold_at("it", "UPDATE_IN_PROGRESS");
    edit_twice("UPDATE_IN_PROGRESS", ["skipped", "third"]);
    scene.aws.release("it");
    assert_eq!(it.until_ready().text("/status/outputs/Label"), "third");
    let updates = scene.aws.sent("it", UPDATE);
    let sent = updates
        .iter()
        .map(|it| &it.fields["Parameters.member.1.ParameterValue"]);
    assert_eq!(Vec::from_iter(sent), ["second", "third"]);
}

#[test]
fn each_input_is_a_reason_to_update_and_no_updates_is_success() {
    const ROLE: &str = "arn:aws:iam::123456789012:role/deployer";
    const TOPIC: &str = "arn:aws:sns:us-east-1:123456789012:events";
    let scene = StackScene::new();
    let _operator = scene.operator(&[]);
    let it = scene.subject("it").ready();
    let after = |spec| {
        it.edit(spec);
        it.until_ready();
        it.stack().inputs
    };

    assert_eq!(after(json!({"tags": {"team": "a"}})).tags["team"], "a");
    assert!(!after(json!({"tags": null})).tags.contains_key("team"));
    assert_eq!(after(json!({"roleArn": ROLE})).role.unwrap(), ROLE);
    assert_eq!(it.live().text("/status/roleArn"), ROLE);
    assert_eq!(after(json!({"notificationArns": [TOPIC]})).topics, [TOPIC]);
    assert_eq!(after(json!({"notificationArns": null})).topics, [TOPIC]);
    assert!(after(json!({"notificationArns": []})).topics.is_empty());

    after(json!({"template": format!("{QUEUE}Description: AWS overlooks this")}));
    let last = scene.aws.sent("it", UPDATE).pop().unwrap();
    assert_eq!(last.error.unwrap(), "ValidationError");
    let writes = scene.aws.writes("it");
    it.assert_rests_after(&Vec::from_iter(writes.iter().map(String::as_str)));
}

#[test]
fn the_status_mirrors_every_page_of_resources_and_drops_what_was_removed() {
    let scene = StackScene::new();
    let _operator = scene.operator(&[]);
    let it = scene
        .subject("it")
        .with(json!({"template": large_template()}))
        .ready();
    assert_eq!(it.live().list("/status/resources").len(), 132);

    it.edit(json!({"template": QUEUE.split("Outputs:").next()}));
    let live = it.until_ready();
    assert_eq!(live.list("/status/resources").len(), 2);
    assert!(live["status"]["outputs"].is_null());
}

#[test]
fn a_settled_stack_causes_one_kind_of_read_and_no_write_even_after_a_restart() {
    let scene = StackScene::new();
    let mut first = scene.operator(&[]);
    // With a transform, AWS would carry out an update that changes nothing.
    let it = scene.subject("it").in_group(CUPPETT).with(json!({
        "template": format!("{QUEUE}Transform: AWS::LanguageExtensions"),
        "capabilities": ["CAPABILITY_AUTO_EXPAND"],
        "parametersFrom": [{"kind": "Secret", "name": "in"}],
        "outputsTo": {"kind": "Secret", "name": "out"},
    }));
    scene
        .cluster
        .create(&scene.ns.secret("in", "Label", "given"));
    let it = it.ready();
    it.until_event("Ready");
    let (writes, calls) = (first.changes(), scene.aws.calls_about("it").len());
    scene.aws.until_polled("it", 3);
    assert_eq!(first.changes(), writes);

    first.run.terminate();
    let mut second = scene.operator(&[]);
    scene.aws.until_polled("it", 3);
    second.run.sent_no(Request::is_write);
    let later = &scene.aws.calls_about("it")[calls..];
    assert!(
        later.iter().all(|call| call.action == DESCRIBE),
        "{later:?}"
    );
}

#[test]
fn the_forks_metrics_count_the_stacks_that_are_followed() {
    let scene = StackScene::new();
    let operator = scene.operator(&[]);
    let until_metric = |line: &str| {
        operator.run.until_answer("metrics", "/metrics", |_, all| {
            all.lines().any(|it| it == line)
        });
    };
    scene.aws.hold("it");
    let _it = scene.subject("it").created();
    until_metric("cloudformation_stacks_following 1");
    scene.aws.release("it");
    until_metric("cloudformation_stacks_following 0");
    assert!(
        operator
            .run
            .get("metrics", "/metrics")
            .1
            .contains("cloudformation_stacks_followed")
    );
}
