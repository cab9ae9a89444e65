//! A node that does not come up gets its old binary back.

use crate::harness::{fleet::*, *};

const IMPATIENT: [&str; 1] = ["--health-timeout=2s"];

#[track_caller]
fn assert_is_rolled_back(role: Role, serve: &str, flags: &[&str]) {
    let fleet = Fleet::without_operator();
    let (machine, bad) = (
        fleet.machine("m", role),
        fleet.publish(NEW, &script(NEW, serve)),
    );
    machine.start_agent(flags);

    assert_eq!(machine.carry_out(&bad.order()), "Failed");
    assert_eq!(machine.restarted_with(), [NEW, OLD]);
    machine.assert_runs_the_old_binary();
    machine.assert_explains(&["rolled back"]);
}

#[test]
fn a_failed_restart_command_is_rolled_back_at_once() {
    assert_is_rolled_back(Role::Worker, "exit 1", &[]);
}

#[test]
fn a_worker_that_comes_up_with_another_version_is_rolled_back() {
    assert_is_rolled_back(Role::Worker, &format!("echo {NEWER}"), &IMPATIENT);
}

#[test]
fn a_controller_that_stays_down_is_rolled_back_within_its_minor() {
    assert_is_rolled_back(Role::Controller, "true", &IMPATIENT);
}

#[test]
fn a_controller_is_not_rolled_back_across_a_minor() {
    let fleet = Fleet::without_operator();
    let (controller, next) = (fleet.running("c", Role::Controller), "v1.35.0+k0s.0");
    let bad = fleet.publish(next, &script(next, "exit 1"));

    assert_eq!(controller.carry_out(&bad.order()), "Failed");
    assert_eq!(controller.restarted_with(), [next]);
    assert_eq!(controller.read("bin/node"), bad.content);
    controller.assert_explains(&["minor"]);
}

#[test]
fn a_rollback_needs_no_api_server_even_in_a_new_agent() {
    let fleet = Fleet::without_operator();
    let worker = fleet.machine("w", Role::Worker);
    worker.start_agent(&IMPATIENT);
    let (bad, restart) = (
        fleet.publish(NEW, &script(NEW, "true")),
        worker.hold_restart(),
    );
    worker.send(&bad.order());
    worker.until_step("Cordoning");
    worker.advance("ApplyingUpdate");
    worker.until_restart(1);

    let reachable = Gate::default();
    let outage = reachable.clone();
    worker.proxy.intercept(move |_| match outage.is_shut() {
        true => Verdict::Drop,
        false => Verdict::Forward,
    });
    worker.launch(worker.agent_command(Preset::Commands).args(IMPATIENT));
    restart.open();
    worker.until_restart(2);
    assert_eq!(worker.step(), "Restart");
    reachable.open();

    assert_eq!(worker.lead(), "Failed");
    assert_eq!(worker.restarted_with(), [NEW, OLD]);
    worker.assert_runs_the_old_binary();
}
