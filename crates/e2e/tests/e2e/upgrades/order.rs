//! Who goes when: controllers one at a time behind their probes, and then the workers.

use serde_json::json;

use super::hold_download;
use crate::harness::{fleet::*, *};

/// Three pods on the fleet's Nodes, of which one may be missing.
fn run_a_budgeted_app(fleet: &Fleet) -> Object {
    let (ns, cluster) = (&fleet.scene.ns, &fleet.cluster);
    let app = ns.deployment("app").with(json!({"spec": {"replicas": 3}}));
    let app = app.with_pods(json!({"spec": {
        "nodeSelector": {FLEET: fleet.scene.name},
        "tolerations": [{"key": FLEET, "operator": "Exists", "effect": "NoSchedule"}],
    }}));
    let budget = ns.object("policy/v1", "PodDisruptionBudget", "app");
    let spec = json!({"minAvailable": 2, "selector": {"matchLabels": {"app": "app"}}});
    cluster.create(&app);
    cluster.create(&budget.with(json!({"spec": spec})));
    cluster.until(&budget, |it| it["status"]["disruptionsAllowed"] == 1);
    app
}

#[test]
fn three_controllers_go_one_by_one_and_then_five_workers_two_at_a_time() {
    let fleet = Turn::take();
    let (cluster, release) = (&fleet.cluster, fleet.release(NEW));
    let controllers = [
        fleet.running("c1", Role::ControllerAndWorker),
        fleet.running("c2", Role::Controller),
        fleet.running("c3", Role::ControllerAndWorker),
    ];
    let workers = ["w1", "w2", "w3", "w4", "w5"].map(|name| fleet.worker(name));
    let all = Vec::from_iter(controllers.iter().chain(&workers));
    let (app, mut operator) = (run_a_budgeted_app(&fleet), fleet.operator());

    let labels = format!("{FLEET}={}", fleet.scene.name);
    let command = release.on(json!({
        "controllers": {"discovery": {"selector": {}}, "limits": {"concurrent": 3}},
        "workers": {"discovery": {"selector": {"labels": labels}}},
    }));
    fleet.start(&plan(&[command.at_once(2)]));
    let done = fleet.completes();
    assert_eq!(done.states_of("controllers"), ["SignalCompleted"; 3]);
    assert_eq!(done.states_of("workers"), ["SignalCompleted"; 5]);

    let history = fleet.history.of(&all);
    history.assert_stock_could_read_it();
    let flights = history.flights();
    assert_eq!(flights[..3], [["c1"], ["c2"], ["c3"]]);
    assert_eq!(flights[4], ["w1", "w2"]);
    assert_eq!(flights.iter().map(Vec::len).max(), Some(2), "{flights:?}");
    assert!(flights[3..].concat().iter().all(|it| it.starts_with('w')));
    assert_eq!(fleet.most_controllers_down(), 1);
    assert_eq!(fleet.downloads(&release), all.len());
    for machine in &all {
        machine.assert_upgraded(&release);
        let restart = &machine.restarts()[0];
        assert_eq!(restart.cordoned, machine.role.has_kubelet());
        assert_eq!(restart.pods, [""; 0], "{} was not drained", machine.name);
    }
    // Only an eviction asks the budget.
    (operator.run).sent_no(|it| it.is_delete() && it.path.contains("/pods/"));
    assert!(operator.run.sent(|it| it.path.ends_with("/eviction")).len() >= 3);
    cluster.until(&app, |app| app["status"]["readyReplicas"] == 3);

    cluster.until(&done, |plan| plan.list("/metadata/finalizers").is_empty());
    assert_all_is_quiet(&operator, &all);
    cluster.delete(&app);
}

/// Nobody asks the API server anything between two renewals of the operator's Lease, but for Leases.
#[track_caller]
fn assert_all_is_quiet(operator: &Operator, machines: &[&Machine]) {
    let requests = || {
        let agents = machines.iter().map(|it| it.agent().sent(|_| true));
        let own = operator.run.sent(|it| !it.path.contains("/leases/"));
        Vec::from_iter(agents.chain([own]))
    };
    operator.until_renewal();
    let settled = requests();
    operator.until_renewal();
    assert_eq!(requests(), settled);
}

#[test]
fn any_unready_controller_holds_back_the_next_controller_and_the_first_worker() {
    let fleet = Turn::take();
    let [target, bystander] = ["c1", "c2"].map(|name| fleet.running(name, Role::Controller));
    let (worker, release) = (fleet.worker("w"), fleet.release(NEW));
    let (_operator, download) = (fleet.operator(), hold_download(&fleet, &release));
    let targets = json!({"controllers": named(&[&target]), "workers": named(&[&worker])});

    bystander.set_ailing(true);
    fleet.start(&plan(&[release.on(targets)]));
    fleet.waits_for(&[&bystander.name]);
    assert_eq!(target.step(), "");
    bystander.set_ailing(false);

    target.until_step("Downloading");
    bystander.set_ailing(true);
    let restart = target.hold_restart();
    download.open();
    fleet.waits_for(&["Cordoning", &bystander.name]);
    assert!(target.restarts().is_empty());
    bystander.set_ailing(false);

    target.until_restart(1);
    bystander.set_ailing(true);
    restart.open();
    (fleet.cluster).until(&autopilot(), |plan| {
        plan.states_of("controllers") == ["SignalCompleted"]
    });
    fleet.waits_for(&[&bystander.name]);
    assert_eq!(worker.step(), "");
    bystander.set_ailing(false);

    fleet.completes();
    worker.assert_upgraded(&release);
    bystander.assert_untouched();
}

#[test]
fn ready_workers_go_first_and_the_plan_names_the_one_it_waits_for() {
    let fleet = Turn::take();
    let [unready, ready] = ["w1", "w2"].map(|name| fleet.worker(name));
    unready.set_ailing(true);
    let (_operator, release) = (fleet.operator(), fleet.release(NEW));

    fleet.start(&plan(&[release.on_workers(&[&unready, &ready])]));
    ready.until_step("Completed");
    fleet.waits_for(&[&unready.name, "Ready"]);
    assert_eq!(unready.step(), "");

    unready.set_ailing(false);
    fleet.completes();
    unready.assert_upgraded(&release);
}
