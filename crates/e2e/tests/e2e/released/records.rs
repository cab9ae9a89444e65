//! A blueprint's records, with their payloads, the digest key and the objects.

use serde_json::json;

use super::{open, restore};
use crate::harness::*;

const FIXTURE: &str = include_str!("dc71730/records.json");
const FLAGS: [&str; 2] = ["--name=released", "--set=PASSWORD=correct-horse"];

/// The files that the fixture was brought up from. Gives the Deployment.
fn declare(scene: &Scene) -> Object {
    let ns = Namespace("released".into());
    let (settings, login) = (
        ns.config_map("settings"),
        ns.secret("login", "password", "${PASSWORD}"),
    );
    let sources = json!([{"configMapRef": {"name": "settings"}}, {"secretRef": {"name": "login"}}]);
    let web = (ns.deployment("web")).with_container(json!({"envFrom": sources}));
    let migration = (ns.job("migrate")).with(json!({"spec": {"ttlSecondsAfterFinished": 0}}));
    scene.declare(&[
        component("base", &[&ns.manifest(), &login, &migration]).cleanup(&[&ns.job("backup")]),
        component("app", &[&settings, &web]).after("base"),
    ]);
    web
}

#[test]
fn the_operator_plan_and_up_write_no_object_and_down_leaves_nothing() {
    let installation = Installation::new();
    let (scene, cluster) = (installation.scene(), &installation.cluster);
    let web = declare(&scene);
    let files = scene.path("files").canonicalize().unwrap();
    let mut changes = vec![("/files".to_owned(), files.display().to_string())];
    let all = |changes: &[_]| Vec::from_iter(open(FIXTURE, changes).list("").to_vec());
    for at in 0..all(&changes).len() {
        let stored = Object(all(&changes).remove(at));
        changes.push(restore(cluster, &stored));
    }
    let stored = Vec::from_iter(all(&changes).into_iter().map(Object));
    let (records, objects): (Vec<_>, Vec<_>) =
        stored.iter().partition(|it| it["kind"] == "Component");
    cluster.until(&web, |it| it.is("Available"));
    (records.iter()).for_each(|it| cluster.set_status(it, it["status"].clone()));

    let operator = installation.operator();
    operator.catch_up();
    let mut written = operator.changes();
    written.retain(|it| it.contains("released") || it.contains("/secrets"));
    assert_eq!(written, [""; 0]);

    let mut plan = scene.run(&[&["plan", "files"], &FLAGS[..]].concat());
    assert!(plan.succeeds().stdout().contains("No changes"));
    let is_to_object = |it: &Request| it.is_write() && it.path.contains("/namespaces/released");
    scene.up(&FLAGS).succeeds().sent_no(is_to_object);
    assert_eq!(cluster.rollouts(&web), 0);

    let hook = Namespace("released".into()).job("backup");
    let mut down = scene.down(&FLAGS);
    assert!(!down.succeeds().sent(writing(&hook)).is_empty());
    cluster.assert_gone(&records);
    let own = objects.into_iter().filter(|it| it.name() != "digest-key");
    cluster.assert_gone(&Vec::from_iter(own));
}
