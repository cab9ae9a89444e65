//! Plans that end before any node has heard of them.

use serde_json::json;

use crate::harness::{fleet::*, *};

#[test]
fn a_plan_that_is_unsound_or_lacks_a_target_signals_nobody() {
    let fleet = Turn::take();
    let (controller, worker) = (fleet.running("c", Role::Controller), fleet.worker("w"));
    let (mut operator, release) = (fleet.operator(), fleet.release(NEW));
    let selecting = |it| release.on(json!({"workers": {"discovery": {"selector": it}}}));
    let on_controller = |version| {
        let targets = json!({"controllers": named(&[&controller])});
        fleet.release(version).on(targets)
    };
    let sound = release.on_workers(&[&worker]);
    let from = |source| sound.with(json!({"k0supdate": {"platforms": {"linux-amd64": source}}}));
    let unverified = json!({"platforms": {"linux-amd64": {"sha256": null}}});
    let bundle = release.as_bundle_for(&[&worker]);
    let ahead = fleet.release("v1.35.0+k0s.0").on_workers(&[&worker]);

    for (command, reason) in [
        (selecting(json!({"labels": "pool in (a"})), "pool in (a"),
        (selecting(json!({"fields": "spec.x=y"})), "spec.x"),
        (from(json!({"url": "no url"})), "url"),
        (from(json!({"sha256": "xyz"})), "sha256"),
        (from(json!({"sha256": null})), "plain HTTP"),
        (from(json!({"sha256": ""})).forced(), "plain HTTP"),
        (
            bundle.with(json!({"airgapupdate": unverified})),
            "plain HTTP",
        ),
        (on_controller("v1.36.0+k0s.0"), "1.36"),
        (on_controller("v1.33.9+k0s.0"), "1.33"),
        (ahead.clone(), "1.35"),
    ] {
        // The sound command before it must not run either.
        fleet.start(&plan(&[sound.clone(), command]));
        fleet.ends("Warning", &[reason]);
    }

    let nobody = json!({"workers": {"discovery": {"static": {"nodes": [worker.name, "nobody"]}}}});
    for (command, state, reason) in [
        (release.on(nobody), "SignalMissingNode", "nobody"),
        (from(json!(null)), "SignalMissingPlatform", "linux-amd64"),
    ] {
        fleet.start(&plan(&[command]));
        let ended = fleet.ends("IncompleteTargets", &[reason]);
        assert!(ended.states_of("workers").contains(&state));
    }

    let misnamed = plan(&[sound]).with(json!({"metadata": {"name": "other"}}));
    fleet.cluster.create(&misnamed);
    fleet.start(&plan(&[release.on(json!({"workers": {"discovery": {}}}))]));
    fleet.completes();
    (operator.run).sent_no(|it| it.is_write() && it.path.contains("nodes/"));

    fleet.start(&plan(&[ahead.forced()]));
    fleet.completes();
    assert_eq!(worker.restarted_with(), ["v1.35.0+k0s.0"]);
}

#[test]
fn an_excluded_role_is_not_upgraded() {
    let fleet = Turn::take();
    let worker = fleet.machine("w", Role::Worker);
    let _operator = fleet.operator_with(|it| it.arg("--exclude-from-plans=worker"));
    fleet.start(&plan(&[fleet.release(NEW).on_workers(&[&worker])]));
    fleet.ends("Restricted", &["worker"]);
    assert_eq!(worker.step(), "");
}

#[test]
fn a_failed_list_of_nodes_is_not_taken_for_an_empty_one() {
    let fleet = Turn::take();
    let (worker, release) = (fleet.worker("w"), fleet.release(NEW));
    let selector = json!({"fields": format!("metadata.name={}", worker.name)});
    let targets = json!({"workers": {"discovery": {"selector": selector}}});
    fleet.start(&plan(&[release.on(targets)]));

    let (host, listable) = (fleet.host(), Gate::default());
    let (is_list, outage) = (|it: &Request| it.path == "/api/v1/nodes", listable.clone());
    host.proxy
        .intercept(move |request| match is_list(request) && outage.is_shut() {
            true => Verdict::Refuse(500, "the storage is away".into()),
            false => Verdict::Forward,
        });
    let operator = fleet.operator_on(host, |command| command);
    operator.until_leading_upgrades();
    operator.run.until_next(is_list);
    listable.open();

    assert_eq!(fleet.completes().states_of("workers"), ["SignalCompleted"]);
    worker.assert_upgraded(&release);
}
