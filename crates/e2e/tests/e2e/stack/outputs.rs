//! The Secret or ConfigMap that holds a stack's outputs.

use base64::{Engine, engine::general_purpose::STANDARD};
use serde_json::json;

use super::subject::*;
use crate::harness::{CUPPETT, Object, StackScene, writing};

pub fn value(store: &Object, key: &str) -> String {
    let text = store.text(&format!("/data/{key}"));
    match store.text("/kind") {
        "Secret" => String::from_utf8(STANDARD.decode(text).unwrap()).unwrap(),
        _ => text.into(),
    }
}

#[test]
fn outputs_are_written_before_ready_follow_the_stack_and_are_restored_by_watch() {
    let scene = StackScene::new();
    let (cluster, operator) = (
        &scene.cluster,
        scene.operator(&["--stack-poll-interval", "1h"]),
    );
    each(["Secret", "ConfigMap"], |kind| {
        let target = scene.ns.object("v1", kind, "out");
        let it = scene
            .subject(kind)
            .with(json!({"outputsTo": {"kind": kind, "name": "out"}}))
            .ready();
        let requests = operator.run.requests();
        let says_ready = requests.iter().position(|request| {
            request.is_about(&it.object)
                && Object(json!({"status": request.body[1]["value"]})).is("Ready")
        });
        assert!(requests.iter().position(writing(&target)).unwrap() < says_ready.unwrap());
        let written = cluster.get(&target);
        assert_eq!(
            value(&written, "QueueUrl"),
            it.stack().output("QueueUrl").unwrap()
        );
        let owner = &written["metadata"]["ownerReferences"][0];
        assert!(owner["uid"] == it.live().uid() && owner["controller"] == true);

        assert_eq!(cluster.assert_comes_back(&target)["data"], written["data"]);
        cluster.patch(&target, json!({"data": {"Label": "AAAA"}}));
        cluster.until(&target, |live| live["data"] == written["data"]);
        it.relabel("second");
        match kind {
            "Secret" => it.until_secret_label("second"),
            _ => it.until_label("second"),
        }
        assert_eq!(value(&cluster.get(&target), "Label"), "second");
        it.take_down();
        cluster.until_gone(&target);
    });
}

#[test]
fn keys_are_chosen_and_renamed_and_an_old_target_is_removed() {
    let scene = StackScene::new();
    let (cluster, _operator) = (&scene.cluster, scene.operator(&[]));
    let [old, new] = ["old", "new"].map(|name| scene.ns.object("v1", "ConfigMap", name));
    let it = scene
        .subject("it")
        .with(json!({"outputsTo": {"kind": "ConfigMap", "name": "old"}}))
        .ready();

    it.edit(json!({"outputsTo": {"keys": {"LABEL": "Label"}}}));
    it.until_ready();
    assert_eq!(cluster.get(&old)["data"], json!({"LABEL": "first"}));
    it.edit(json!({"outputsTo": {"keys": {"ARN": "NoSuchOutput"}}}));
    it.until_stalled("OutputMissing", &["NoSuchOutput"]);
    it.edit(json!({"outputsTo": {"name": "new", "keys": null}}));
    cluster.until_gone(&old);
    cluster.until_present(&new);
    it.edit(json!({"outputsTo": null}));
    cluster.until_gone(&new);
    it.assert_writes(&[CREATE]);
}

#[test]
fn an_object_that_is_not_the_stacks_is_neither_overwritten_nor_deleted() {
    let scene = StackScene::new();
    let (cluster, _operator) = (&scene.cluster, scene.operator(&[]));
    let writing_to = |name| json!({"outputsTo": {"kind": "ConfigMap", "name": name}});
    let users = ["users", "fork-cm"].map(|name| cluster.create(&scene.ns.config_map(name)));
    scene.subject("first").with(writing_to("firsts")).ready();
    let firsts = cluster.get(&scene.ns.config_map("firsts"));
    let cases = [
        (scene.subject("plain").with(writing_to("users")), &users[0]),
        (scene.subject("fork").in_group(CUPPETT), &users[1]),
        (scene.subject("second").with(writing_to("firsts")), &firsts),
    ];
    each(cases, |(it, theirs)| {
        let it = it.created();
        it.until_stalled("OutputsClash", &[theirs.name()]);
        it.take_down();
        assert_eq!(cluster.get(theirs), *theirs);
    });
}

#[test]
fn the_forks_config_map_is_written_once_its_name_is_free_and_is_restored() {
    let scene = StackScene::new();
    let (cluster, _operator) = (&scene.cluster, scene.operator(&[]));
    let map = cluster.create(&scene.ns.config_map("it-cm"));
    let it = scene.subject("it").in_group(CUPPETT).created();
    it.until_stalled("OutputsClash", &["it-cm"]);

    cluster.delete(&map);
    let outputs = it.until_ready()["status"]["outputs"].clone();
    assert_eq!(cluster.get(&map)["data"], outputs);
    assert_eq!(cluster.assert_comes_back(&map)["data"], outputs);
}
