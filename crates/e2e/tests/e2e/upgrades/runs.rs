//! What makes a run, which results count for it, and how it fails.

use serde_json::json;

use super::hold_download;
use crate::harness::fleet::*;

#[test]
fn a_failure_stops_the_plan_with_its_reason_and_a_corrected_plan_runs_again() {
    let fleet = Turn::take();
    let (cluster, _operator) = (&fleet.cluster, fleet.operator());
    let workers = ["w1", "w2"].map(|name| fleet.worker(name));
    let [first, second] = &workers;
    let plan_for = |release: &Release| plan(&[release.on_workers(&[first, second])]);

    let corrupt = Release {
        sha256: "0".repeat(64),
        ..fleet.release(NEW)
    };
    fleet.start(&plan_for(&corrupt));
    let failed = fleet.ends("ApplyFailed", &[&first.name, &corrupt.sha256]);
    let states = ["SignalApplyFailed", "SignalPending"];
    assert_eq!(failed.states_of("workers"), states);
    cluster.until_event(&failed, "ApplyFailed", &[&first.name]);
    assert!(!fleet.history.of(&[first]).was_cordoned(first));
    first.assert_untouched();

    fleet.edit(&plan_for(&fleet.publish(NEW, &script(NEW, "exit 1"))));
    first.until_restart(2);
    fleet.ends("ApplyFailed", &[&first.name, "rolled back"]);
    cluster.until(&first.node(), |node| !node.is_cordoned());
    assert!(first.restarts().iter().all(|restart| restart.cordoned));
    first.assert_runs_the_old_binary();
    assert_eq!(second.step(), "");

    let good = fleet.release(NEW);
    fleet.edit(&plan_for(&good));
    cluster.until(&failed, |plan| plan.state() == "Completed");
    assert_eq!(first.restarted_with(), [NEW, OLD, NEW]);
    second.assert_upgraded(&good);
}

#[test]
fn a_node_in_flight_is_followed_to_its_end_after_another_has_failed() {
    let fleet = Turn::take();
    let (_operator, release) = (fleet.operator(), fleet.release(NEW));
    let failing = fleet.machine("w1", Role::Worker);
    let [slow, last] = ["w2", "w3"].map(|name| fleet.worker(name));
    let download = hold_download(&fleet, &release);
    fleet.start(&plan(&[release
        .on_workers(&[&failing, &slow, &last])
        .at_once(2)]));
    slow.until_step("Downloading");
    failing.advance("FailedDownload");
    (fleet.cluster).until(&autopilot(), |plan| {
        plan.states_of("workers").contains(&"SignalApplyFailed")
    });
    download.open();

    let states = ["SignalApplyFailed", "SignalCompleted", "SignalPending"];
    (fleet.cluster).until(&autopilot(), |plan| plan.states_of("workers") == states);
    fleet.ends("ApplyFailed", &[&failing.name]);
    slow.assert_upgraded(&release);
    assert_eq!(last.step(), "");
}

#[test]
fn an_edit_waits_for_the_end_of_the_run() {
    let fleet = Turn::take();
    let (_operator, new, newer) = (fleet.operator(), fleet.release(NEW), fleet.release(NEWER));
    let [first, second] = ["w1", "w2"].map(|name| fleet.worker(name));
    let download = hold_download(&fleet, &new);
    fleet.start(&plan(&[new.on_workers(&[&first, &second])]));
    first.until_step("Downloading");

    fleet.edit(&plan(&[newer.on_workers(&[&second])]));
    fleet.waits_for(&["pending"]);
    download.open();
    second.until_restart(2);
    fleet.completes();
    first.assert_upgraded(&new);
    assert_eq!(second.restarted_with(), [NEW, NEWER]);
}

#[test]
fn each_command_and_each_run_gets_an_answer_of_its_own() {
    let fleet = Turn::take();
    let (cluster, _operator) = (&fleet.cluster, fleet.operator());
    let (worker, release) = (fleet.worker("w"), fleet.release(NEW));
    let command = release.on_workers(&[&worker]).forced();

    let twice = plan(&[command.clone(), command.clone()]);
    fleet.start(&twice);
    let done = fleet.completes();
    assert_eq!(done["status"]["commands"][1]["state"], "Completed");
    assert_eq!(worker.restarted_with(), [NEW; 2]);

    // The signal that is left on the Node differs from the next only in its age.
    let once = plan(&[command]);
    for restarts in [3, 4] {
        fleet.start(&once);
        fleet.completes();
        assert_eq!(worker.restarts().len(), restarts);
    }
    cluster.patch(&once, json!({"spec": {"timestamp": "again"}}));
    worker.until_restart(5);
    fleet.completes();
}

#[test]
fn an_entry_with_both_commands_delivers_the_bundle_before_the_binary() {
    let fleet = Turn::take();
    let (_operator, machine) = (
        fleet.operator(),
        fleet.running("c", Role::ControllerAndWorker),
    );
    let (release, bundle) = (fleet.release(NEW), fleet.publish(NEW, "images"));
    let download = hold_download(&fleet, &release);
    let binary = release.on(json!({"controllers": named(&[&machine])}));
    fleet.start(&plan(&[binary.with(bundle.as_bundle_for(&[&machine]).0)]));

    fleet.web.until_visit(&release.path, 1);
    let node = fleet.cluster.get(&machine.node());
    node.assert_stock_can_read_its_signal();
    assert_eq!(node.signal()["command"]["airgapupdate"]["url"], bundle.url);
    assert_eq!(node.step(), "Completed");
    assert_eq!(machine.files("data/images").len(), 1);
    download.open();

    fleet.completes();
    machine.assert_upgraded(&release);
}
