//! Wherever the agent is killed, its successor ends in the same state, after one restart.

use crate::{harness::fleet::*, upgrades::hold_download};

fn assert_survives_a_kill_at_each_write(moment: Moment, role: Role) {
    let fleet = Fleet::without_operator();
    let release = fleet.release(NEW);
    let is_killed = |nth: &usize| {
        let machine = fleet.running(&format!("m{nth}"), role);
        let ambush = Ambush::lay(&machine.proxy, moment, *nth);
        ambush.aim(machine.agent().pid());
        let killed = ambush.during(
            || assert_eq!(machine.carry_out(&release.order()), "Completed"),
            || machine.start_agent(&[]),
        );
        machine.assert_upgraded(&release);
        killed
    };
    let kills = (1..).take_while(is_killed).count();
    assert!(kills >= 4, "an upgrade took only {kills} writes");
}

#[test]
fn a_kill_before_each_write_changes_nothing() {
    assert_survives_a_kill_at_each_write(Moment::Before, Role::Worker);
}

#[test]
fn a_kill_after_each_write_changes_nothing() {
    assert_survives_a_kill_at_each_write(Moment::After, Role::ControllerAndWorker);
}

#[test]
fn a_kill_during_the_download_the_drain_and_the_restart_changes_nothing() {
    let fleet = Fleet::without_operator();
    let (worker, release) = (fleet.worker("w"), fleet.release(NEW));
    let (download, restart) = (hold_download(&fleet, &release), worker.hold_restart());
    worker.send(&release.order());
    fleet.web.until_visit(&release.path, 1);
    worker.start_agent(&[]);
    fleet.web.until_visit(&release.path, 2);
    download.open();

    worker.until_step("Cordoning");
    worker.kill_agent();
    worker.advance("ApplyingUpdate");
    worker.start_agent(&[]);

    worker.until_restart(1);
    worker.launch(&mut worker.agent_command(Preset::Commands));
    worker.until_logged("CRDs established");
    restart.open();

    assert_eq!(worker.lead(), "Completed");
    worker.assert_upgraded(&release);
    assert_eq!(fleet.downloads(&release), 2);
}

#[test]
fn a_restart_that_fails_while_no_agent_runs_is_rolled_back() {
    let fleet = Fleet::without_operator();
    let (worker, bad) = (
        fleet.worker("w"),
        fleet.publish(NEW, &script(NEW, "exit 1")),
    );
    let restart = worker.hold_restart();
    worker.send(&bad.order());
    worker.until_step("Cordoning");
    worker.advance("ApplyingUpdate");
    worker.until_restart(1);
    worker.kill_agent();
    restart.open();
    worker.start_agent(&[]);

    assert_eq!(worker.lead(), "Failed");
    assert_eq!(worker.restarted_with(), [NEW, OLD]);
    worker.assert_runs_the_old_binary();
}

#[test]
fn an_unreadable_journal_stops_the_agent_and_is_kept() {
    let fleet = Fleet::without_operator();
    let worker = fleet.machine("w", Role::Worker);
    std::fs::create_dir(worker.path("state")).unwrap();
    std::fs::write(worker.path("state/journal.json"), "{torn").unwrap();

    worker.launch(&mut worker.agent_command(Preset::Commands));
    assert!(worker.agent().fails().stderr().contains("journal"));
    assert_eq!(worker.read("state/journal.json"), "{torn");
}
