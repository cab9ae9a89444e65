//! A ready Stack, with its status and the object that holds its outputs.

use windlass_fake_aws::Draft;

use super::{open, restore};
use crate::harness::*;

/// Restores a Stack and its stack, and runs the operator until it has read that three times.
fn run_operator_on(scene: &StackScene, fixture: &str) -> Operator {
    let (cluster, aws) = (&scene.cluster, &scene.aws);
    let old = open(fixture, &[]);
    let renewed = |pointer, new: &str| (old.text(pointer).to_owned(), new.to_owned());
    let mut changes = vec![renewed("/stack/metadata/namespace", &scene.ns.0)];
    let part = |name: &str, changes: &[_]| Object(open(fixture, changes)[name].clone());
    changes.push(restore(cluster, &part("stack", &changes)));

    let (stack, tags) = (part("stack", &changes), part("tags", &changes));
    let tags = tags.as_object().unwrap().iter();
    let id = aws.create(Draft {
        name: stack.name(),
        template: stack.text("/spec/template"),
        parameters: &[],
        tags: &Vec::from_iter(tags.map(|(key, it)| (key.as_str(), it.as_str().unwrap()))),
    });
    let described = aws
        .by_hand("DescribeStacks", &[("StackName", &id)])
        .unwrap();
    let created = described.split("<CreationTime>").nth(1).unwrap();
    changes.push(renewed("/stack/status/stackID", &id));
    changes.push(renewed("/stack/status/account", aws.account()));
    changes.push(restore(cluster, &part("outputs", &changes)));
    let mut status = part("stack", &changes)["status"].clone();
    status["createdTime"] = format!("{created:.19}Z").into();
    cluster.set_status(&stack, status);

    let operator = scene.operator(&[]);
    aws.until_polled(stack.name(), 3);
    assert_eq!(aws.writes(stack.name()), [""; 0]);
    operator
}

#[test]
fn a_stack_is_neither_updated_nor_given_another_status() {
    let scene = StackScene::new();
    let operator = run_operator_on(&scene, include_str!("dc71730/stack.json"));
    assert_eq!(operator.changes(), [""; 0]);
}

#[test]
fn outputs_that_go_to_a_secret_leave_the_status_and_nothing_else_changes() {
    let scene = StackScene::new();
    let operator = run_operator_on(&scene, include_str!("dc71730/stack-with-secret.json"));
    let stack = scene.cluster.get(&scene.ns.stack("released"));
    assert!(stack.is("Ready") && stack["status"]["outputs"].is_null());
    let outputs = scene.ns.object("v1", "Secret", "outputs");
    assert_eq!(operator.writes_of(&outputs), 0);
}
