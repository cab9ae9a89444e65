//! A Stack whose name in AWS depends on its UID gets no second stack when it is made again.

use std::collections::BTreeSet;

use serde_json::json;
use windlass_fake_aws::Draft;

use super::subject::*;
use crate::harness::{CUPPETT, Installation, Object, QUEUE, Selection, StackScene, component};

const ELSEWHERE: &str = "0a0a0a0a-0000-4000-8000-000000000000";
const NOT_OWNED: [&str; 3] = ["Stalled", "True", "NotOwned"];

fn retained(scene: &StackScene) -> Object {
    let stack = scene.ns.stack_in(CUPPETT, "it");
    stack.with(json!({"spec": {"deletionPolicy": "Retain"}}))
}

fn creates(scene: &StackScene) -> usize {
    let calls = scene
        .aws
        .calls()
        .into_iter()
        .filter(|it| it.action == CREATE);
    BTreeSet::from_iter(calls.map(|it| it.stack)).len()
}

fn id_when_ready(scene: &StackScene, stack: &Object) -> String {
    scene
        .cluster
        .until_ready(stack)
        .text("/status/stackID")
        .to_owned()
}

#[test]
fn it_stalls_until_it_adopts_its_stack_however_often_it_is_deleted() {
    let scene = StackScene::new();
    let (cluster, _operator) = (
        &scene.cluster,
        scene.operator(&["--allow-adopt", &scene.ns.0]),
    );
    let stack = retained(&scene);
    scene.declare(&[component("all", &[&stack])]);
    scene.up(&[]).succeeds();
    let id = id_when_ready(&scene, &stack);
    for _ in 0..2 {
        cluster.delete(&stack);
        cluster.until_gone(&stack);
        scene.up(&[]).fails().blames(&[&id, ADOPT, "stackName"]);
        cluster.patch(
            &stack,
            json!({"metadata": {"annotations": {ADOPT: "true"}}}),
        );
        assert_eq!(id_when_ready(&scene, &stack), id);
    }
    assert_eq!(creates(&scene), 1);

    // Once the stack is gone, nothing stands in the way of a new one.
    cluster.patch(&stack, json!({"spec": {"deletionPolicy": "Delete"}}));
    cluster.delete(&stack);
    cluster.until_gone(&stack);
    let notes = cluster.list(Selection::all("v1", "Secret", "windlass-system"));
    let key = format!("{}/it", scene.ns.0);
    assert!(
        notes
            .iter()
            .all(|it| it["metadata"]["annotations"]["windlass.dev/stack"] != key)
    );
    scene.up(&[]).succeeds();
    assert_ne!(id_when_ready(&scene, &stack), id);
}

#[test]
fn so_does_one_that_went_with_its_crd() {
    let scene = StackScene::on(Installation::of("stack").into());
    let (cluster, mut first) = (&scene.cluster, scene.operator(&[]));
    let (stack, crd) = (scene.ns.stack_in(CUPPETT, "it"), scene.crd_of(CUPPETT));
    cluster.bring_up(&stack);
    cluster.delete(crd);
    cluster.until_gone(crd);
    first.run.kill();
    cluster.create(crd);
    cluster.until(crd, |it| it.is("Established"));
    let _second = scene.operator(&[]);
    cluster.create(&stack);
    cluster.until_condition(&stack, NOT_OWNED);
    assert_eq!(creates(&scene), 1);
}

#[test]
fn the_stack_of_another_cluster_stalls_only_a_retained_namesake_that_has_no_stack_name() {
    let scene = StackScene::new();
    let (cluster, _operator) = (&scene.cluster, scene.operator(&[]));
    let checksum = crc32fast::hash(format!("{ELSEWHERE}{}", scene.ns.0).as_bytes());
    for name in ["it", "plain"] {
        scene.aws.create(Draft {
            name: &format!("{name}-{checksum:08x}"),
            template: QUEUE,
            parameters: &[],
            tags: &[(CONTROLLED_BY, CUPPETT_TAG), (OWNED_BY, ELSEWHERE)],
        });
    }
    cluster.bring_up(&scene.ns.stack_in(CUPPETT, "plain"));
    let stack = cluster.create(&retained(&scene));
    cluster.until_condition(&stack, NOT_OWNED);
    cluster.patch(&stack, json!({"spec": {"stackName": "second"}}));
    assert!(id_when_ready(&scene, &stack).contains("/second/"));
}
