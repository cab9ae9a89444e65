//! The manual's IAM policies allow what the operator does.

use std::collections::BTreeSet;

use serde_json::json;
use windlass_fake_aws::{Call, Fault, Verdict};

use super::subject::*;
use crate::harness::{Object, StackScene};

const MANUAL: &str = include_str!(concat!(
    env!("CARGO_MANIFEST_DIR"),
    "/../../docs/reference/stack.md"
));
/// For the stack itself, and for the queue and the topic that its tags are passed on to.
const TAGGING: [&str; 3] = [
    "cloudformation:TagResource",
    "sqs:TagQueue",
    "sns:TagResource",
];
const UNTAGGING: [&str; 3] = [
    "cloudformation:UntagResource",
    "sqs:UntagQueue",
    "sns:UntagResource",
];

/// The actions of every policy in the section, without regard to their conditions.
fn allowed_actions() -> BTreeSet<String> {
    let (_, section) = MANUAL.split_once("## IAM policy").unwrap();
    let mut allowed = BTreeSet::new();
    for block in section.split("```json").skip(1) {
        let (text, _) = block.split_once("```").unwrap();
        let policy: Object = serde_json::from_str(text).unwrap();
        for statement in policy.list("/Statement") {
            let actions = statement["Action"].as_array().unwrap().iter();
            allowed.extend(actions.map(|it| it.as_str().unwrap().to_owned()));
        }
    }
    allowed
}

fn needed_actions(call: &Call) -> Vec<String> {
    let mut needed = vec![format!("{}:{}", call.service, call.action)];
    if call.field("Tags.member.1.Key").is_some() {
        needed.extend(TAGGING.map(String::from));
    }
    if call.action == UPDATE {
        needed.extend(UNTAGGING.map(String::from));
    }
    needed
}

#[test]
fn a_stack_is_made_retagged_and_deleted_with_only_the_documented_rights() {
    let (scene, allowed) = (StackScene::new(), allowed_actions());
    scene.aws.intercept(move |call| {
        let lacking = needed_actions(call)
            .into_iter()
            .find(|it| !allowed.contains(it));
        match lacking.filter(|_| call.service == "cloudformation") {
            Some(action) => Verdict::Refuse(Fault::new(403, "AccessDenied", action)),
            None => Verdict::Forward,
        }
    });
    let _operator = scene.operator(&[]);
    let it = scene.subject("it").with(json!({"tags": {"team": "a"}}));
    let it = it.ready();
    it.edit(json!({"tags": null, "parameters": {"Label": "second"}}));
    it.until_label("second");
    it.take_down();
    let is_denied = |call: &Call| call.error.as_deref() == Some("AccessDenied");
    assert!(!scene.aws.calls().iter().any(is_denied));
}
