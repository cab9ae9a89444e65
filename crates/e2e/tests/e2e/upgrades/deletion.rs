//! Deleting a Plan, or one of its targets, leaves nothing hanging.

use serde_json::json;

use super::{guard, hold_download};
use crate::harness::fleet::*;

#[test]
fn a_deleted_plan_calls_off_a_drain_finishes_a_restart_and_lifts_every_cordon() {
    let fleet = Turn::take();
    let (cluster, _operator, release) = (&fleet.cluster, fleet.operator(), fleet.release(NEW));
    let workers = ["w1", "w2", "w3"].map(|name| fleet.worker(name));
    let [draining, restarting, pending] = &workers;
    let database = draining.pod(&fleet.scene.ns, "database");
    guard(&fleet, &database);
    let restart = restarting.hold_restart();
    let command = release.on_workers(&[draining, restarting, pending]);
    fleet.start(&plan(&[command.at_once(2)]));
    restarting.until_restart(1);
    cluster.until(&draining.node(), |node| node.is_cordoned());

    cluster.delete(&autopilot());
    cluster.until(&draining.node(), |node| !node.is_cordoned());
    assert!(cluster.get(&autopilot()).is_terminating() && restarting.is_cordoned());
    restart.open();
    cluster.until_gone(&autopilot());

    restarting.assert_upgraded(&release);
    draining.until_download_is_discarded();
    draining.assert_untouched();
    assert!(!cluster.get(&draining.node()).is_in_flight());
    assert_eq!(pending.step(), "");
    cluster.assert_present(&[&database]);

    let download = hold_download(&fleet, &release);
    fleet.start(&plan(&[release.on_workers(&[pending])]));
    fleet.web.until_visit(&release.path, 3);
    cluster.delete(&autopilot());
    cluster.until_gone(&autopilot());
    download.open();
    assert_eq!(pending.carry_out(&fleet.release(OLD).order()), "Completed");
    pending.assert_untouched();
}

#[test]
fn a_deleted_target_ends_the_plan() {
    let fleet = Turn::take();
    let (cluster, _operator, release) = (&fleet.cluster, fleet.operator(), fleet.release(NEW));
    let [deleted, next] = ["w1", "w2"].map(|name| fleet.machine(name, Role::Worker));
    fleet.start(&plan(&[release.on_workers(&[&deleted, &next])]));
    deleted.until_step("Sent");
    cluster.delete(&deleted.node());
    fleet.ends("IncompleteTargets", &[&deleted.name]);
    assert_eq!(next.step(), "");

    let [first, retired] = ["c1", "c2"].map(|name| fleet.running(name, Role::Controller));
    retired.kill_agent();
    retired.set_ailing(true);
    let targets = json!({"controllers": named(&[&first, &retired])});
    fleet.start(&plan(&[release.on(targets)]));
    fleet.waits_for(&[&retired.name]);
    cluster.delete(&retired.target());
    fleet.ends("IncompleteTargets", &[&retired.name]);
    assert_eq!(first.step(), "");
}

#[test]
fn an_agent_that_is_given_up_on_leaves_no_cordon_and_does_not_go_on_when_it_returns() {
    let fleet = Turn::take();
    let (cluster, _operator, release) = (&fleet.cluster, fleet.operator(), fleet.release(NEW));
    let worker = fleet.worker("w");
    let budget = guard(&fleet, &worker.pod(&fleet.scene.ns, "database"));
    fleet.start(&plan(&[release.on_workers(&[&worker])]));
    worker.until_step("Cordoning");
    worker.kill_agent();
    cluster.delete(&budget);
    worker.until_step("ApplyingUpdate");

    fleet.set_option("node-timeout", Some("1s"));
    cluster.delete(&autopilot());
    cluster.until_gone(&autopilot());
    assert_eq!((&*worker.step(), worker.is_cordoned()), ("Failed", false));
    worker.start_agent(&[]);
    worker.until_download_is_discarded();
    worker.assert_untouched();
}
