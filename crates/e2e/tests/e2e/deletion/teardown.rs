//! What `down` leaves for a component that stays, or that is marked to stay while it waits.

use serde_json::json;

use crate::{harness::*, plan::listed};

#[test]
fn what_a_component_that_stays_uses_is_kept_listed_and_found_later() {
    let scene = Scene::new();
    let ns = scene.new_namespace();
    let (namespace, claim, secret) = (ns.manifest(), ns.claim("data"), ns.secret("key", "k", "v"));
    let (app, unused) = (
        ns.deployment("app").mounting(&claim).reading(&secret),
        ns.config_map("unused"),
    );
    let declare = |goes: bool| {
        scene.declare(&[
            component("space", &[&namespace]),
            component("data", &[&claim, &secret, &unused]),
            component("app", &[&app]).after("data").set("destroy", goes),
        ])
    };
    declare(false);
    scene.up(&[]).succeeds();

    let mut down = scene.down(&[]);
    let plan = &down.succeeds().keeps(&claim).keeps(&secret).events("plan")[0];
    assert_eq!(listed(plan, "/kept"), [&ns.0, "data", "key"]);
    assert!(listed(plan, "/volumes").is_empty());
    scene.cluster.assert_present(&[&claim, &secret, &app]);
    scene.cluster.assert_gone(&[&unused]);

    scene.up(&[]).succeeds().sent_no(writing(&claim));
    scene.cluster.assert_present(&[&unused]);
    scene.down(&[]).succeeds();
    (scene.cluster).patch(&scene.record("app"), json!({"spec": {"destroy": true}}));
    scene.down_by_name().succeeds();
    scene.cluster.assert_gone(&[&namespace]);
    scene.assert_forgotten();
}

#[test]
fn a_component_that_is_marked_to_stay_while_down_waits_stays_with_what_it_needs() {
    let orphan = json!({"metadata": {"annotations": {"windlass.dev/orphan": "true"}}});
    for (mark, has_record) in [(json!({"spec": {"destroy": false}}), true), (orphan, false)] {
        let scene = Scene::new();
        let ns = scene.new_namespace();
        let (namespace, key, slow) = (
            ns.manifest(),
            ns.secret("key", "k", "v"),
            ns.config_map("slow"),
        );
        let (database, wipe) = (ns.deployment("db").reading(&key), ns.job("wipe"));
        scene.declare(&[
            component("base", &[&namespace, &key]),
            component("db", &[&database]).cleanup(&[&wipe]),
            component("app", &[&slow]).after("db"),
        ]);
        scene.up(&[]).succeeds();
        scene.cluster.hold(&slow);

        let mut down = scene.down(&[]);
        down.until_waiting_for(&["slow", HOLD]);
        scene.cluster.patch(&scene.record("db"), mark);
        scene.cluster.release(&slow);
        down.succeeds()
            .keeps(&database)
            .keeps(&key)
            .keeps(&namespace);
        down.sent_no(writing(&wipe));
        scene.cluster.assert_present(&[&namespace, &key, &database]);
        assert_eq!(
            scene.cluster.find(&scene.record("db")).is_some(),
            has_record
        );
    }
}
