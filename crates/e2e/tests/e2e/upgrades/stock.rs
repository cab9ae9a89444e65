//! Beside k0s's own Autopilot, of which the test plays the leader or a worker.

use serde_json::json;

use super::run;
use crate::harness::{fleet::*, *};

#[test]
fn k0s_workers_are_drained_by_the_leader_unless_they_are_too_old_to_expect_that() {
    let fleet = Turn::take();
    let (cluster, ns, release) = (&fleet.cluster, &fleet.scene.ns, fleet.release(NEW));
    let [old, new] = ["w1", "w2"].map(|name| fleet.machine(name, Role::Worker));
    new.ask_for_central_cordoning();
    let (stays, goes) = (old.pod(ns, "stays"), new.pod(ns, "goes"));
    run(&fleet, &stays);
    run(&fleet, &goes);
    let operator = fleet.operator();
    fleet.start(&plan(&[release.on_workers(&[&old, &new]).at_once(2)]));

    let signal = new
        .until_step("Sent")
        .signal()
        .with(json!({"created": null}));
    assert_eq!(
        signal.0,
        json!({"planId": "upgrade", "command": release.order()})
    );
    // While the newer one goes through all its steps, the leader could meddle with the older.
    old.stock_downloads();
    new.stock_downloads();
    new.stock_restarts();
    new.until_step("Completed");
    assert!(new.restarts()[0].cordoned && !new.is_cordoned());
    cluster.assert_gone(&[&goes]);
    assert_eq!(old.step(), "Cordoning");

    old.set_cordoned(true);
    old.advance("ApplyingUpdate");
    old.stock_restarts();
    old.set_cordoned(false);
    old.advance("Completed");
    fleet.completes();
    assert_eq!(operator.writes_of(&old.node()), 1);
    cluster.assert_present(&[&stays]);
    fleet.history.of(&[&old, &new]).assert_stock_could_read_it();
}

#[test]
fn an_agent_drains_its_own_node_only_under_a_k0s_that_does_not() {
    let fleet = Turn::take();
    let (cluster, new, newer) = (&fleet.cluster, fleet.release(NEW), fleet.release(NEWER));
    fleet.stock_takes_the_lease(true);
    let worker = fleet.worker("w");
    let labels = &cluster.get(&worker.lease())["metadata"]["labels"];
    assert_eq!(labels[CENTRAL_CORDONING], "");
    run(&fleet, &worker.pod(&fleet.scene.ns, "app"));

    assert_eq!(worker.carry_out(&new.order()), "Completed");
    worker.assert_upgraded(&new);
    assert_eq!(worker.restarts()[0].pods, ["app"]);

    // An older k0s takes over, and leaves its predecessor's label as it is.
    cluster.patch(
        &autopilot_lease(),
        json!({"spec": {"holderIdentity": "older"}}),
    );
    worker.send(&newer.order());
    worker.until_step("Completed");
    worker.assert_runs(&newer);
    let restart = &worker.restarts()[1];
    assert!(restart.cordoned && restart.pods.is_empty() && !worker.is_cordoned());
    fleet.history.of(&[&worker]).assert_stock_could_read_it();
}

#[test]
fn the_lease_is_never_stolen_and_the_lead_passes_both_ways_in_mid_plan() {
    let fleet = Turn::take();
    let (cluster, release) = (&fleet.cluster, fleet.release(NEW));
    let workers = ["w1", "w2", "w3"].map(|name| fleet.worker(name));
    let [first, second, third] = &workers;
    let (done, sent, pending) = ("SignalCompleted", "SignalSent", "SignalPending");
    fleet.stock_takes_the_lease(true);
    fleet.start(&plan(&[release.on_workers(&[first, second, third])]));
    let mut operator = fleet.operator_on(fleet.host(), |command| command);
    (operator.run).until_logged(1, |it| {
        it["message"] == "standing by" && it["holder"] == STOCK_HOLDER
    });
    let status = fleet.scene.run(&["status"]).succeeds().all_output();
    assert!(status.contains(STOCK_HOLDER), "{status}");

    first.send_for("upgrade", &release.order());
    assert_eq!(first.lead(), "Completed");
    second.send_for("upgrade", &release.order());
    fleet.stock_reports(
        "SchedulableWait",
        &[(first, done), (second, sent), (third, pending)],
    );
    second.until_step("Cordoning");
    assert_eq!(operator.changes(), [""; 0]);

    let restart = third.hold_restart();
    fleet.stock_releases_the_lease();
    third.until_restart(1);
    cluster.until(&autopilot(), |it| {
        it.states_of("workers") == [done, done, sent]
    });
    operator.run.terminate();
    assert_eq!(
        cluster.get(&autopilot_lease()).text("/spec/holderIdentity"),
        ""
    );

    fleet.stock_takes_the_lease(true);
    restart.open();
    assert_eq!(third.lead(), "Completed");
    fleet.stock_reports("Completed", &workers.each_ref().map(|it| (it, done)));
    workers.iter().for_each(|it| it.assert_upgraded(&release));
    assert_eq!(fleet.downloads(&release), 3);

    // What k0s has finished is not run again, and no finalizer is left behind.
    fleet.stock_releases_the_lease();
    let mut operator = fleet.operator();
    cluster.until(&autopilot(), |plan| {
        plan.list("/metadata/finalizers").is_empty()
    });
    fleet.completes();
    (operator.run).sent_no(|it| it.is_write() && it.body.to_string().contains("planId"));
}

#[test]
fn an_agent_is_passive_while_k0s_has_its_own_unless_told_otherwise() {
    let fleet = Turn::take();
    let (cluster, release) = (&fleet.cluster, fleet.release(NEW));
    fleet.stock_takes_the_lease(true);
    let role = cluster.create(&built_in_role());
    let [passive, overriding] = ["w1", "w2"].map(|name| fleet.machine(name, Role::Worker));
    passive.launch(&mut passive.agent_command(Preset::K0s));
    passive.until_logged("passive");
    passive.send(&release.order());

    overriding.launch((overriding.agent_command(Preset::K0s)).arg("--override-built-in"));
    assert_eq!(overriding.carry_out(&release.order()), "Completed");
    assert_eq!(passive.step(), "Sent");
    passive.agent().sent_no(Request::is_write);

    cluster.delete(&role);
    assert_eq!(passive.lead(), "Completed");
    passive.assert_upgraded(&release);
}
