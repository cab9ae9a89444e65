//! The agent acts on the signal that is there, and only if it is sound.

use serde_json::json;

use crate::{
    harness::{fleet::*, *},
    upgrades::hold_download,
};

#[test]
fn a_malformed_signal_is_reported_and_not_acted_on() {
    let fleet = Fleet::without_operator();
    let release = fleet.release(NEW);
    let (order, bundle) = (release.order(), release.bundle_order());
    let signal = |command: Object| {
        json!({"planId": "p", "created": "2025-01-01T00:00:00Z", "command": command}).to_string()
    };
    for (name, data) in [
        ("text", "{not json".into()),
        ("no-id", signal(order.with(json!({"id": null})))),
        ("both", signal(order.with(bundle.0))),
    ] {
        let worker = fleet.worker(name);
        worker.annotate(json!({VERSION: "v2", DATA: data}));
        (fleet.cluster).until(worker.node().events(), |event| {
            event["reason"] == "MalformedSignal" && event["type"] == "Warning"
        });
        let node = fleet.cluster.get(&worker.node());
        assert_eq!(node["metadata"]["annotations"][DATA], data);

        assert_eq!(worker.carry_out(&fleet.release(OLD).order()), "Completed");
        worker.assert_untouched();
    }
    assert_eq!(fleet.downloads(&release), 0);
}

#[test]
fn a_refused_write_is_repeated_without_the_download() {
    let fleet = Fleet::without_operator();
    let (worker, release) = (fleet.worker("w"), fleet.release(NEW));
    let download = hold_download(&fleet, &release);
    worker.send(&release.order());
    fleet.web.until_visit(&release.path, 1);
    worker.until_step("Downloading");

    // The first write after the download meets a real conflict, and the second an error.
    let (conflicted, refused) = (Gate::default(), Gate::default());
    let (cluster, node, last) = (fleet.cluster.clone(), worker.node(), refused.clone());
    worker.proxy.intercept(move |request| {
        if !writing(&node)(request) || !last.is_shut() {
            Verdict::Forward
        } else if conflicted.is_shut() {
            cluster.patch(&node, json!({"metadata": {"labels": {"touched": "yes"}}}));
            conflicted.open();
            Verdict::Forward
        } else {
            last.open();
            Verdict::Refuse(500, "the storage is away".into())
        }
    });
    download.open();

    assert_eq!(worker.lead(), "Completed");
    assert!(!refused.is_shut());
    assert_eq!(fleet.downloads(&release), 1);
    worker.assert_upgraded(&release);
}

#[test]
fn the_answer_to_one_signal_never_overwrites_the_next() {
    let fleet = Fleet::without_operator();
    let (worker, first, second) = (fleet.worker("w"), fleet.release(NEW), fleet.release(NEWER));
    let (answering, replaced) = (Gate::default(), Gate::default());
    let (arrived, may_pass) = (answering.clone(), replaced.clone());
    worker.proxy.intercept(move |request| {
        if request.is_write() && request.body.to_string().contains("Cordoning") {
            arrived.open();
            may_pass.pass();
        }
        Verdict::Forward
    });
    worker.send(&first.order());
    answering.pass();
    worker.send(&second.order());
    replaced.open();

    assert_eq!(worker.lead(), "Completed");
    worker.assert_upgraded(&second);
}

#[test]
fn a_controller_that_is_taken_for_a_worker_refuses() {
    let fleet = Fleet::without_operator();
    let machine = fleet.running("c", Role::ControllerAndWorker);
    fleet.cluster.delete(&machine.target());
    let signal = json!({"planId": "a", "created": "now", "command": fleet.release(NEW).order()});
    let annotations = json!({VERSION: "v2", DATA: signal.to_string()});
    (fleet.cluster).patch(
        &machine.node(),
        json!({"metadata": {"annotations": annotations}}),
    );

    let node = fleet
        .cluster
        .until(&machine.node(), |it| it.step() != "Sent");
    assert_eq!(node.step(), "Failed");
    machine.assert_untouched();
}
