//! Objects and stacks as the originals leave them are carried on with, and not replaced.

use http::Method;
use k8s_openapi::{apimachinery::pkg::apis::meta::v1::MicroTime, jiff::Timestamp};
use serde_json::{Value, json};

use super::subject::*;
use crate::harness::{CUPPETT, Installation, LINKI, Object, StackScene};

const LEGACY_FINALIZER: &str = "finalizer.cloudformation.linki.space";
const LINKI_FINALIZER: &str = "cloudformation.linki.space/finalizer";

/// What an original put in the tag that names the owner.
#[derive(Clone, Copy)]
enum Owner {
    Object,
    Nobody,
    /// It carried on with the stack of an object that has since been made again.
    EarlierObject,
}

/// Creates the object and its stack as an original would have, and gives the stack's ID.
fn leave(scene: &StackScene, it: &Subject, finalizer: &str, tag: &str, owner: Owner) -> String {
    let held = it
        .object
        .with(json!({"metadata": {"finalizers": [finalizer]}}));
    let live = scene.cluster.create(&held);
    let mut tags = vec![(CONTROLLED_BY, tag)];
    tags.extend(match owner {
        Owner::Object => Some((OWNED_BY, live.uid())),
        Owner::Nobody => None,
        Owner::EarlierObject => Some((OWNED_BY, "0a0a0a0a-0000-4000-8000-000000000000")),
    });
    let id = it.make_by_hand(&tags);
    let status = json!({"stackID": id, "stackStatus": "CREATE_COMPLETE"});
    scene.cluster.set_status(&live, status);
    id
}

#[track_caller]
fn assert_carried_on(scene: &StackScene, it: &Subject, id: &str) {
    assert_eq!(it.until_ready().text("/status/stackID"), id);
    it.assert_rests_after(&[UPDATE]);
    assert_eq!(it.stack().inputs.tags[OWNED_BY], it.live().uid());
    it.relabel("second");
    it.until_label("second");
    assert_eq!(scene.aws.statuses(&it.name), ["UPDATE_COMPLETE"]);
}

#[test]
fn linkis_stacks_are_taken_over_with_one_update_and_keep_their_tag() {
    let scene = StackScene::new();
    let cases = [
        ("current", LINKI_FINALIZER, LINKI_TAG, Owner::Object),
        ("early", LEGACY_FINALIZER, LINKI_TAG, Owner::Nobody),
        (
            "inherited",
            LINKI_FINALIZER,
            LINKI_TAG,
            Owner::EarlierObject,
        ),
        ("from-the-fork", LINKI_FINALIZER, CUPPETT_TAG, Owner::Object),
    ];
    let left = cases.map(|(name, finalizer, tag, owner)| {
        let it = scene.subject(name);
        (leave(&scene, &it, finalizer, tag, owner), it, tag)
    });
    let _operator = scene.operator(&[]);
    each(left, |(id, it, tag)| {
        assert_carried_on(&scene, &it, &id);
        assert_eq!(it.stack().inputs.tags[CONTROLLED_BY], tag);
        it.take_down();
    });
}

#[test]
fn a_tag_that_an_original_set_stays_until_it_has_been_declared_and_dropped() {
    let scene = StackScene::new();
    let it = scene.subject("it");
    let id = leave(&scene, &it, LINKI_FINALIZER, LINKI_TAG, Owner::Object);
    scene.aws.edit("it", |stack| {
        drop(stack.inputs.tags.insert("team".into(), "a".into()))
    });
    let _operator = scene.operator(&[]);
    assert_carried_on(&scene, &it, &id);
    assert_eq!(it.stack().inputs.tags["team"], "a");
    for tag in [Some("b"), None] {
        it.edit(json!({"tags": {"team": tag}}));
        it.until_ready();
        assert_eq!(it.stack().inputs.tags.get("team").map(String::as_str), tag);
    }
}

#[test]
fn an_inherited_stack_stays_ours_when_its_first_update_is_rolled_back() {
    let scene = StackScene::new();
    let it = scene.subject("it");
    leave(
        &scene,
        &it,
        LINKI_FINALIZER,
        LINKI_TAG,
        Owner::EarlierObject,
    );
    scene.aws.spoil("it", "Topic", CAUSE);
    scene.aws.hold("it");
    let _operator = scene.operator(&[]);
    it.until_shown("UPDATE_IN_PROGRESS");
    scene.aws.release("it");

    let stalled = it.until(|live| live.is("Stalled")).condition("Stalled");
    assert_eq!(stalled["reason"], "UpdateFailed");
    it.take_down();
}

#[test]
fn a_stack_of_a_namespace_that_is_not_served_is_not_inherited() {
    let scene = StackScene::new();
    let elsewhere = scene.new_namespace();
    scene.cluster.create(&elsewhere.manifest());
    let owner = scene.cluster.create(&elsewhere.stack("it"));
    let it = scene.subject("it");
    let id = it.make_by_hand(&[
        (CONTROLLED_BY, "cloudformation.linki.space/operator"),
        (OWNED_BY, owner.uid()),
    ]);
    let held = json!({"metadata": {"finalizers": [LINKI_FINALIZER]}});
    let live = scene.cluster.create(&it.object.with(held));
    scene.cluster.set_status(&live, json!({"stackID": id}));
    it.delete();

    let _operator = scene.operator(&[]);
    it.until_gone();
    it.until_event("Retained");
    it.assert_writes(&[]);
}

#[test]
fn the_forks_stack_is_found_by_its_checksum_and_keeps_its_config_map() {
    let scene = StackScene::new();
    let cluster = &scene.cluster;
    let finalizer = json!({"metadata": {"finalizers": [format!("{CUPPETT}/finalizer")]}});
    let live = cluster.create(&scene.ns.stack_in(CUPPETT, "it").with(finalizer));
    let checksum = crc32fast::hash(format!("{}{}", live.uid(), scene.ns.0).as_bytes());
    let mut it = scene.subject(&format!("it-{checksum:08x}"));
    // The fork died before it stored the ID.
    let id = it.make_by_hand(&[(CONTROLLED_BY, CUPPETT_TAG), (OWNED_BY, live.uid())]);
    let map = cluster.create(&scene.ns.config_map("it-cm").owned_by(&live));
    it.object = live;

    let _operator = scene.operator(&[]);
    assert_carried_on(&scene, &it, &id);
    let kept = cluster.get(&map);
    assert_eq!(
        (kept.uid(), &kept["data"]),
        (map.uid(), &it.live()["status"]["outputs"])
    );
    it.take_down();
}

#[test]
fn what_an_original_was_stuck_on_is_finished() {
    let scene = StackScene::new();
    let aws = &scene.aws;
    let [dropped, vanished, leaking] =
        ["dropped", "vanished", "leaking"].map(|it| scene.subject(it));
    aws.hold_at("dropped", "CREATE_IN_PROGRESS");
    leave(&scene, &dropped, LEGACY_FINALIZER, LINKI_TAG, Owner::Nobody);
    dropped.delete();
    for it in [&vanished, &leaking] {
        leave(&scene, it, LINKI_FINALIZER, LINKI_TAG, Owner::Object);
        aws.delete(&it.name);
    }
    // It was made again, and the new ID never stored.
    let id = leaking.make_by_hand(&[(CONTROLLED_BY, LINKI_TAG), (OWNED_BY, leaking.live().uid())]);
    let unmade = scene.subject("unmade");
    let held = json!({"metadata": {"finalizers": [LINKI_FINALIZER]}});
    scene.cluster.create(&unmade.object.with(held));
    unmade.delete();

    let _operator = scene.operator(&[]);
    dropped.take_down();
    unmade.take_down();
    unmade.assert_writes(&[]);
    assert_eq!(
        vanished.until_ready().text("/status/stackID"),
        vanished.stack().id
    );
    assert_eq!(leaking.until_ready().text("/status/stackID"), id);
    leaking.take_down();
}

#[test]
fn a_group_is_left_alone_while_its_original_holds_its_lease() {
    let scene = StackScene::new();
    let lease = scene.ns.object(
        "coordination.k8s.io/v1",
        "Lease",
        "64032969.cloudformation.linki.space",
    );
    scene.cluster.create(&lease.with(json!({"spec": {
        "holderIdentity": "the-original",
        "leaseDurationSeconds": 600,
        "renewTime": MicroTime(Timestamp::now()),
    }})));
    let it = scene.subject("it");
    let id = leave(&scene, &it, LINKI_FINALIZER, LINKI_TAG, Owner::Object);
    let before = it.live();

    let _operator = scene.operator_with(|it| it.env("POD_NAMESPACE", &scene.ns.0));
    it.assert_rests_after(&[]);
    assert_eq!(it.live(), before);
    scene
        .cluster
        .patch(&lease, json!({"spec": {"leaseDurationSeconds": 1}}));
    assert_carried_on(&scene, &it, &id);
}

/// A schema like linki's: it prunes what Windlass adds to a status, and lets the rest be null.
fn old_versions() -> Value {
    let text = json!({"type": "string"});
    let nullable = |schema: &Value| Object(schema.clone()).with(json!({"nullable": true}));
    let map = json!({"type": "object", "additionalProperties": text});
    json!([{
        "name": "v1alpha1", "served": true, "storage": true, "subresources": {"status": {}},
        "schema": {"openAPIV3Schema": {"type": "object", "properties": {
            "spec": {"type": "object", "required": ["template"], "properties": {"template": text}},
            "status": {"type": "object", "required": ["stackID"], "properties": {
                "stackID": text,
                "stackStatus": text,
                "createdTime": nullable(&text),
                "updatedTime": nullable(&text),
                "outputs": nullable(&map),
                "resources": nullable(&json!({"type": "array", "items": map})),
            }},
        }}},
    }])
}

#[test]
fn nothing_is_written_to_aws_under_the_old_crd_and_its_nulls_are_read() {
    let scene = StackScene::on(Installation::of("stack").into());
    let (cluster, crd) = (&scene.cluster, scene.crd_of(LINKI));
    let revision = json!({"windlass.dev/revision": null});
    cluster.patch(
        crd,
        json!({"metadata": {"annotations": revision}, "spec": {"versions": old_versions()}}),
    );
    let empty = scene
        .subject("empty")
        .with(json!({"template": null}))
        .object;
    cluster.until_refused(
        Method::POST,
        &empty.collection_path(),
        &empty,
        "spec.template: Required",
    );
    let (old, new) = (scene.subject("old"), scene.subject("new").created());
    let id = leave(&scene, &old, LINKI_FINALIZER, LINKI_TAG, Owner::Object);
    let mut live = old.live();
    for field in ["createdTime", "updatedTime", "outputs", "resources"] {
        live.0["status"][field] = Value::Null;
    }
    cluster
        .send(Method::PUT, &format!("{}/status", live.path()), &live)
        .unwrap();
    assert_eq!(old.live()["status"].get("outputs"), Some(&Value::Null));

    let _operator = scene.operator(&[]);
    old.assert_rests_after(&[]);
    new.assert_writes(&[]);
    cluster.patch(crd, crd.0.clone());
    assert_carried_on(&scene, &old, &id);
    new.until_ready();
}
