//! What the CRDs refuse, in place of the fork's webhook. No operator runs.

use http::Method;
use serde_json::{Value, json};

use crate::harness::{CUPPETT, LINKI, Object, StackScene};

const ROLE: &str = "arn:aws:iam::123456789012:role/deployer";

fn refusal(scene: &StackScene, method: Method, path: &str, stack: &Object) -> Option<String> {
    let answer = scene
        .cluster
        .send(method, &format!("{path}?dryRun=All"), stack);
    answer.err().map(|error| error.to_string())
}

fn edit_refusal(scene: &StackScene, stack: &Object, spec: &Value) -> Option<String> {
    let edited = scene.cluster.get(stack).with(json!({"spec": spec}));
    refusal(scene, Method::PUT, &stack.path(), &edited)
}

#[test]
fn a_spec_that_cannot_work_is_refused() {
    let scene = StackScene::new();
    let from = json!({"kind": "Secret", "name": "t", "key": "t"});
    let cases = [
        (json!({"template": null}), "exactly one"),
        (
            json!({"templateUrl": "https://s3.amazonaws.com/a/b"}),
            "exactly one",
        ),
        (json!({"templateFrom": from}), "exactly one"),
        (json!({"stackName": "my.stack"}), "spec.stackName"),
        (json!({"stackName": "a".repeat(65)}), "spec.stackName"),
        (json!({"region": "example.com/"}), "spec.region"),
        (
            json!({"capabilities": ["CAPABILITY_ALL"]}),
            "spec.capabilities",
        ),
        (json!({"roleArn": "short"}), "spec.roleArn"),
        (
            json!({"notificationArns": vec![ROLE; 6]}),
            "spec.notificationArns",
        ),
        (json!({"onFailure": "PANIC"}), "spec.onFailure"),
        (json!({"deletionPolicy": "Orphan"}), "spec.deletionPolicy"),
        (
            json!({"outputsTo": {"kind": "Pod", "name": "a"}}),
            "spec.outputsTo.kind",
        ),
        (
            json!({"parametersFrom": [{"kind": "Secret", "name": "a/b"}]}),
            "spec.parametersFrom",
        ),
    ];
    for group in [LINKI, CUPPETT] {
        for (spec, words) in &cases {
            let stack = scene.ns.stack_in(group, "it").with(json!({"spec": spec}));
            let refusal = refusal(&scene, Method::POST, &stack.collection_path(), &stack);
            assert!(refusal.is_some_and(|it| it.contains(words)), "{spec}");
        }
    }
}

#[test]
fn what_names_or_places_a_stack_is_fixed_once_there_is_one() {
    let scene = StackScene::new();
    let edits = [
        json!({"stackName": "other"}),
        json!({"stackName": null}),
        json!({"region": "eu-west-1"}),
        json!({"onFailure": "DELETE"}),
        json!({"roleArn": null}),
    ];
    for group in [LINKI, CUPPETT] {
        let spec = json!({"spec": {"stackName": "it", "roleArn": ROLE}});
        let stack = scene
            .cluster
            .create(&scene.ns.stack_in(group, "it").with(spec));
        scene.cluster.set_status(&stack, json!({"stackID": ""}));
        for edit in &edits {
            assert_eq!(edit_refusal(&scene, &stack, edit), None);
        }

        scene
            .cluster
            .set_status(&stack, json!({"stackID": "arn", "roleArn": ROLE}));
        for edit in &edits {
            let field = edit.as_object().unwrap().keys().next().unwrap();
            let refusal = edit_refusal(&scene, &stack, edit);
            assert!(refusal.is_some_and(|it| it.contains(field)), "{edit}");
        }
        let another_role = json!({"roleArn": format!("{ROLE}2")});
        assert_eq!(edit_refusal(&scene, &stack, &another_role), None);
    }
}
