//! One run at a time changes a blueprint.

use serde_json::json;

use crate::harness::*;

/// An `up` that waits for the ConfigMap `gate`, and will then create `late`.
fn waiting_up(scene: &Scene) -> (Run, Object, Object) {
    let (gate, late) = (
        scene.ns.config_map("gate"),
        scene.ns.config_map("late").holding("${RUN}"),
    );
    let slow = scene.ns.deployment("slow").starting_after(&gate);
    scene.declare(&[
        component("a", &[&slow]),
        component("b", &[&late]).after("a"),
    ]);
    let up = scene.up(&["--set", "RUN=first"]);
    up.until_waiting_for(&["slow"]);
    (up, gate, late)
}

fn holder(scene: &Scene) -> String {
    scene
        .cluster
        .get(&scene.lease())
        .text("/spec/holderIdentity")
        .to_owned()
}

#[test]
fn a_second_up_names_the_holder_and_waits_its_turn() {
    let scene = Scene::new();
    let (mut first, gate, late) = waiting_up(&scene);

    let mut second = scene.up(&["--set", "RUN=second"]);
    let held = second.until_event("a wait for the Lease", |event| {
        event["event"] == "leaseHeld"
    });
    assert_eq!(held["holder"], holder(&scene));
    assert!(
        !scene
            .cluster
            .get(&scene.record("b"))
            .0
            .to_string()
            .contains("second")
    );
    scene.cluster.create(&gate);
    first.succeeds();
    second.succeeds();
    let writes = first.requests().into_iter().filter(writing(&late));
    let values = Vec::from_iter(writes.map(|request| request.body["data"]["value"].clone()));
    assert_eq!(values, ["first", "second"]);
}

#[test]
fn ctrl_c_ends_a_run_and_releases_the_lease() {
    let scene = Scene::new();
    let (mut up, _, late) = waiting_up(&scene);
    assert_ne!(holder(&scene), "");

    up.interrupt().sent_no(writing(&late));
    assert_eq!(holder(&scene), "");
}

#[test]
fn a_run_that_loses_its_lease_stops() {
    let scene = Scene::new();
    let (mut up, _, late) = waiting_up(&scene);

    scene.cluster.patch(
        &scene.lease(),
        json!({"spec": {"holderIdentity": "another"}}),
    );
    up.fails().blames(&["Lease"]).sent_no(writing(&late));
    assert_eq!(holder(&scene), "another");
}

#[test]
fn a_lease_that_is_not_renewed_is_taken_over() {
    let scene = Scene::new();
    let settings = scene.ns.config_map("settings");
    scene.declare(&[component("app", &[&settings])]);
    scene.up(&[]).succeeds();
    let abandoned = json!({"holderIdentity": "a lost laptop", "leaseDurationSeconds": 2});
    scene
        .cluster
        .patch(&scene.lease(), json!({"spec": abandoned}));

    scene
        .down(&[])
        .succeeds()
        .reports("leaseHeld", &["a lost laptop"]);
    scene.cluster.assert_gone(&[&settings]);
}

#[test]
fn a_run_that_cannot_renew_its_lease_writes_nothing_until_it_can() {
    let scene = Scene::new();
    let (mut up, gate, late) = waiting_up(&scene);
    let renewable = Gate::default();
    let (outage, is_renewal) = (renewable.clone(), writing(&scene.lease()));
    scene.proxy.intercept(move |request| {
        if outage.is_shut() && is_renewal(request) {
            return Verdict::Refuse(503, "the storage is away".into());
        }
        Verdict::Forward
    });
    // It tries twice a second, so after this many tries another could have taken the Lease.
    for _ in 0..30 {
        up.until_next(writing(&scene.lease()));
    }

    scene.cluster.create(&gate);
    up.until_waiting_for(&["Lease"]);
    up.sent_no(writing(&late));
    renewable.open();
    up.succeeds();
}
