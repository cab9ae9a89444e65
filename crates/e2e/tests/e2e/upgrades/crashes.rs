//! Neither the operator's death nor the API server's changes how an upgrade ends.

use std::{collections::HashSet, sync::Arc};

use parking_lot::Mutex;
use serde_json::json;

use super::run;
use crate::harness::{fleet::*, *};

const STEPS: [&str; 7] = [
    "Sent",
    "Downloading",
    "Cordoning",
    "ApplyingUpdate",
    "Restart",
    "UnCordoning",
    "Completed",
];

/// Starts a Plan for two controllers and a worker that has a pod.
fn start_upgrade(fleet: &Turn, release: &Release) -> [Machine; 3] {
    let first = fleet.running("c1", Role::ControllerAndWorker);
    let (second, worker) = (fleet.running("c2", Role::Controller), fleet.worker("w"));
    run(fleet, &worker.pod(&fleet.scene.ns, "app"));
    let targets = json!({"controllers": named(&[&first, &second]), "workers": named(&[&worker])});
    fleet.start(&plan(&[release.on(targets)]));
    [first, second, worker]
}

#[track_caller]
fn assert_ends_well(fleet: &Turn, machines: &[Machine; 3], release: &Release) {
    let done = fleet.completes();
    (fleet.cluster).until(&done, |plan| plan.list("/metadata/finalizers").is_empty());
    let history = fleet.history.of(&machines.each_ref());
    assert_eq!(history.flights(), [["c1"], ["c2"], ["w"]]);
    assert_eq!(fleet.most_controllers_down(), 1);
    for machine in machines {
        machine.assert_upgraded(release);
        let restart = &machine.restarts()[0];
        assert!(restart.cordoned == machine.role.has_kubelet() && restart.pods.is_empty());
    }
}

#[test]
fn an_operator_that_is_killed_after_each_write_still_finishes() {
    let fleet = Turn::take();
    let release = fleet.release(NEW);
    let machines = start_upgrade(&fleet, &release);
    let (mut lives, mut idle_lives, mut steps) = (0, 0, None);
    while fleet.cluster.get(&autopilot()).state() != "Completed" {
        // A successor may repeat a status that it does not trust, so it gets further in the end.
        let host = fleet.host();
        let ambush = Ambush::lay(&host.proxy, Moment::After, 1 + idle_lives / 4);
        let operator = fleet.operator_on(host, |command| command);
        ambush.aim(operator.run.pid());
        ambush.until_sprung();
        let now = Some(machines.each_ref().map(Machine::step));
        (lives, idle_lives) = (lives + 1, if now == steps { idle_lives + 1 } else { 0 });
        steps = now;
    }
    assert!(lives > 12, "it took only {lives} writes");

    let _operator = fleet.operator();
    assert_ends_well(&fleet, &machines, &release);
    let history = fleet.history.of(&machines.each_ref());
    (machines.iter()).for_each(|machine| assert_eq!(history.steps(machine), STEPS));
}

#[test]
fn refused_writes_and_an_outage_during_a_restart_only_delay_it() {
    let fleet = Turn::take();
    let (host, release) = (fleet.host(), fleet.release(NEW));
    let refused = Arc::new(Mutex::new(HashSet::new()));
    let paths = refused.clone();
    host.proxy.intercept(move |request| {
        let counts = request.is_write() && !request.path.contains("/leases");
        match counts && paths.lock().insert(request.path.clone()) {
            true => Verdict::Refuse(500, "the storage is away".into()),
            false => Verdict::Forward,
        }
    });
    let machines = start_upgrade(&fleet, &release);
    let [restart, last] = [1, 2].map(|at| machines[at].hold_restart());
    let operator = fleet.operator_on(host, |command| command);
    machines[1].until_restart(1);
    machines[1].until_step("Restart");

    fleet.cluster.plane.stop_api_server();
    restart.open();
    fleet.cluster.start_api_server();
    machines[2].until_restart(1);
    // The history has had an outage too, and must not miss the worker's flight.
    fleet.history.of(&machines.each_ref());
    last.open();

    assert_ends_well(&fleet, &machines, &release);
    assert!(refused.lock().iter().any(|it| it.ends_with("/eviction")));
    assert_eq!(operator.times_logged("controller started"), 1);
    for machine in &machines {
        assert_eq!(machine.agent().times_logged("registered"), 1);
    }
}
