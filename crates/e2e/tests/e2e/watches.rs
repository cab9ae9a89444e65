//! A watch that lags or breaks delays a run, and never misleads it.

use serde_json::json;

use crate::harness::*;

/// Holds back every event of the object's kind until the gate opens.
fn lag(scene: &Scene, object: &Object) -> Gate {
    let gate = Gate::default();
    let lag = gate.clone();
    scene
        .proxy
        .edit_replies(watching(object), move |_| lag.pass());
    gate
}

#[test]
fn the_state_from_before_an_update_does_not_pass_for_ready() {
    let scene = Scene::new();
    let (web, dependent) = (scene.ns.deployment("web"), scene.ns.config_map("dependent"));
    scene.declare(&[component("a", &[&web])]);
    scene.up(&[]).succeeds();
    let caught_up = lag(&scene, &web);
    let order = scene.witness(writing(&dependent), [&web]);

    let gate = scene.ns.config_map("gate");
    scene.declare(&[
        component("a", &[&web.starting_after(&gate)]),
        component("b", &[&dependent]).after("a"),
    ]);
    let mut up = scene.up(&[]);
    up.until_waiting_for(&["Deployment", "web"]);
    up.sent_no(writing(&dependent));
    scene.cluster.create(&gate);
    caught_up.open();
    up.succeeds();
    order.assert_at_first(|web| {
        web["status"]["observedGeneration"] == 2 && web["status"]["replicas"] == 1
    });
    assert_eq!(up.sent(writing(&web)).len(), 1);
}

#[test]
fn a_watch_that_has_expired_is_started_over() {
    let scene = Scene::new();
    let (base, held) = (scene.ns.service("base"), scene.ns.config_map("held"));
    scene.declare(&[
        component("a", &[&base]),
        component("b", &[&held]).after("a"),
    ]);
    scene.up(&[]).succeeds();
    scene.cluster.hold(&held);
    let (expired, namespace) = (Gate::default(), scene.ns.0.clone());
    let fault = expired.clone();
    scene.proxy.edit_replies(watching(&held), move |event| {
        if event["type"] == "DELETED" && event["object"]["metadata"]["namespace"] == namespace {
            let status =
                json!({"kind": "Status", "status": "Failure", "reason": "Expired", "code": 410});
            *event = json!({"type": "ERROR", "object": status});
            fault.open();
        }
    });

    let mut down = scene.down(&[]);
    down.until_waiting_for(&["held", HOLD]);
    scene.cluster.release(&held);
    down.succeeds();
    assert!(!expired.is_shut());
    scene.cluster.assert_gone(&[&base]);
}
