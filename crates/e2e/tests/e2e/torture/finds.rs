//! What the trials have found, each aimed at the one request that showed it.

use std::sync::atomic::{AtomicBool, Ordering};

use crate::harness::{fleet::*, *};

/// Refuses the first matching write.
fn refuse_once(host: &Scene, code: u16, matches: impl Matcher) {
    let is_spent = AtomicBool::new(false);
    host.proxy.intercept(move |request| {
        match request.is_write() && matches(request) && !is_spent.swap(true, Ordering::SeqCst) {
            true => Verdict::Refuse(code, "not this time".into()),
            false => Verdict::Forward,
        }
    });
}

#[test]
fn a_refused_write_neither_loses_a_payload_nor_leaves_it_or_the_lease_behind() {
    let scene = Scene::new();
    scene.declare(&[component("a", &[&scene.ns.secret("key", "key", "value")])]);
    let payloads = format!("/windlass-system/secrets/{}", scene.name);
    for is_delete in [false, true] {
        let payloads = payloads.clone();
        refuse_once(&scene, 409, move |it| {
            it.path.contains(&payloads) && it.is_delete() == is_delete
        });
    }
    refuse_once(&scene, 500, deleting(&scene.lease()));

    scene.up(&[]).succeeds();
    assert_eq!(scene.payloads().len(), 1);
    scene.down_by_name().succeeds();
    scene.assert_forgotten();
    scene.cluster.assert_gone(&[&scene.lease()]);
}

#[test]
fn an_eviction_that_meets_a_conflict_is_tried_again() {
    let fleet = Turn::take();
    let (worker, release, host) = (fleet.worker("w"), fleet.release(NEW), fleet.host());
    let ns = &fleet.scene.ns;
    fleet
        .cluster
        .until_present(&ns.object("v1", "ServiceAccount", "default"));
    let pod = fleet.cluster.create(&worker.pod(ns, "app"));
    fleet.cluster.until(&pod, |it| it.is("Ready"));
    refuse_once(&host, 409, |it| it.path.ends_with("/eviction"));

    let operator = fleet.operator_on(host, |command| command);
    fleet.start(&plan(&[release.on_workers(&[&worker])]));
    fleet.completes();
    assert_eq!(
        operator.run.sent(|it| it.path.ends_with("/eviction")).len(),
        2
    );
}
