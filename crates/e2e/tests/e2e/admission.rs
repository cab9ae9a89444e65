//! A webhook that cannot be called is waited for; one that says no is believed.

use serde_json::json;

use crate::harness::*;

#[test]
fn a_webhook_that_cannot_be_called_yet_is_waited_for() {
    let scene = Scene::new();
    let (backend, checked) = (scene.ns.deployment("backend"), scene.ns.service("checked"));
    let mut webhook = Webhook::new();
    webhook.register(&scene.cluster, &checked);
    scene.declare(&[
        component("a", &[&backend]),
        component("b", &[&checked]).after("a"),
    ]);

    let mut up = scene.up(&[]);
    up.until_waiting_for(&["checked", "check.e2e.example", "connection refused"]);
    webhook.set_trusted(false);
    webhook.serve(|_| Answer::Allow);
    up.until_waiting_for(&["checked", "check.e2e.example", "certificate"]);
    webhook.set_trusted(true);
    up.succeeds();
    scene.cluster.assert_present(&[&checked]);
}

#[test]
fn a_denial_is_reported_at_once_and_not_retried() {
    let scene = Scene::new();
    let checked = scene.ns.service("checked");
    let mut webhook = Webhook::new();
    webhook.serve(|_| Answer::Deny("port 443 is reserved".into()));
    webhook.register(&scene.cluster, &checked);
    scene.declare(&[component("app", &[&checked])]);

    let mut up = scene.up(&[]);
    up.fails()
        .blames(&["checked", "denied", "port 443 is reserved"]);
    assert_eq!(up.sent(writing(&checked)).len(), 1);
}

#[test]
fn a_field_that_the_server_does_not_know_is_reported_and_not_retried() {
    let scene = Scene::new();
    let misspelt = scene
        .ns
        .deployment("web")
        .with(json!({"spec": {"replcas": 2}}));
    scene.declare(&[component("app", &[&misspelt])]);

    let mut up = scene.up(&[]);
    up.fails().blames(&["web", "replcas"]);
    assert_eq!(up.sent(writing(&misspelt)).len(), 1);
}
