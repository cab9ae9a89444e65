//! The annotations that hold a Plan back, and those that keep it from waiting for ever.

use std::time::{Duration, Instant};

use super::hold_download;
use crate::harness::fleet::*;

#[test]
fn no_node_starts_during_a_pause_outside_the_window_or_behind_an_unready_gate() {
    let fleet = Turn::take();
    let (cluster, ns, release) = (&fleet.cluster, &fleet.scene.ns, fleet.release(NEW));
    let [first, second] = ["w1", "w2"].map(|name| fleet.worker(name));
    let switch = ns.config_map("switch");
    let dns = cluster.create(&ns.deployment("dns").starting_after(&switch));
    let _operator = fleet.operator_with(|it| it.env("TZ", clock_at(0, 30, 0)));
    let download = hold_download(&fleet, &release);
    fleet.start(&plan(&[release.on_workers(&[&first, &second])]));
    first.until_step("Downloading");

    fleet.set_option("pause", Some("true"));
    fleet.waits_for(&["pause"]);
    download.open();
    first.until_step("Completed");

    // Each obstacle is in place before the last is taken away.
    let gate = format!("Deployment/{}/dns", ns.0);
    let mut last = ("pause", None);
    for (option, value, words, lifted) in [
        ("soak", "a while", "soak", None),
        ("widnow", "12:00 1h", "did you mean", None),
        ("window", "12:00 1h", "window opens", Some("23:00 2h")),
        ("health-gates", &gate, "dns", None),
    ] {
        fleet.set_option(option, Some(value));
        fleet.set_option(last.0, last.1);
        fleet.waits_for(&[words]);
        assert_eq!(second.step(), "", "{option}");
        last = (option, lifted);
    }
    cluster.create(&switch);
    fleet.completes();
    second.assert_upgraded(&release);
    cluster.delete(&dns);
}

#[test]
fn the_next_node_waits_for_the_soak() {
    let fleet = Turn::take();
    let (_operator, release) = (fleet.operator(), fleet.release(NEW));
    let (first, second) = (fleet.worker("w1"), fleet.machine("w2", Role::Worker));
    let restart = first.hold_restart();
    fleet.start(&plan(&[release.on_workers(&[&first, &second])]).option("soak", "2s"));
    first.until_restart(1);
    let restarted = Instant::now();
    restart.open();

    fleet.waits_for(&["soak"]);
    second.until_step("Sent");
    // The times in the API are whole seconds.
    assert!(restarted.elapsed() > Duration::from_secs(1));
}

#[test]
fn a_silent_node_an_endless_download_and_a_passed_deadline_fail_the_plan() {
    let fleet = Turn::take();
    let (_operator, release) = (fleet.operator(), fleet.release(NEW));
    let [silent, waiting] = ["w1", "w2"].map(|name| fleet.machine(name, Role::Worker));
    let slow = fleet.worker("w3");
    let plan_for = |worker| plan(&[release.on_workers(&[worker])]);

    fleet.start(&plan_for(&silent).option("node-timeout", "1s"));
    fleet.ends("ApplyFailed", &[&silent.name]);

    let download = hold_download(&fleet, &release);
    fleet.start(&plan_for(&slow).option("download-timeout", "1s"));
    fleet.ends("ApplyFailed", &[&slow.name, "download"]);
    download.open();

    let paused = plan_for(&waiting).option("pause", "true");
    fleet.start(&paused.option("deadline", "1s"));
    fleet.ends("ApplyFailed", &["deadline"]);
    assert_eq!(waiting.step(), "");
    slow.until_download_is_discarded();
    slow.assert_untouched();
}
