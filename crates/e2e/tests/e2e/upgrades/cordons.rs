//! What a drain evicts, how long it waits, and whose cordon is lifted when.

use serde_json::json;

use super::{guard, run};
use crate::harness::fleet::*;

#[test]
fn drains_run_side_by_side_name_what_blocks_them_and_fail_at_their_deadline() {
    let fleet = Turn::take();
    let (cluster, ns, release) = (&fleet.cluster, &fleet.scene.ns, fleet.release(NEW));
    let [blocked, free] = ["w1", "w2"].map(|name| fleet.worker(name));
    let (database, _operator) = (blocked.pod(ns, "database"), fleet.operator());
    let budget = guard(&fleet, &database);
    run(&fleet, &free.pod(ns, "loose"));

    fleet.start(&plan(&[release.on_workers(&[&blocked, &free]).at_once(2)]));
    free.until_step("Completed");
    free.assert_upgraded(&release);
    let blockers = [&format!("{}/database", ns.0), budget.name()];
    fleet.waits_for(&blockers);
    assert!(blocked.is_cordoned());
    let root = format!("PodDisruptionBudget/{}", budget.name());
    for object in ["plan/autopilot", &format!("no/{}", blocked.node().name())] {
        fleet
            .scene
            .assert_why(object, &root, &["it allows no disruption"]);
    }

    fleet.set_option("drain-timeout", Some("1s"));
    fleet.ends("ApplyFailed", &blockers);
    cluster.until(&blocked.node(), |node| !node.is_cordoned());
    cluster.assert_present(&[&database]);
    blocked.until_download_is_discarded();
    blocked.assert_untouched();
}

#[test]
fn a_drain_spares_what_belongs_to_the_node_and_what_the_options_say() {
    let fleet = Turn::take();
    let (cluster, ns, _operator) = (&fleet.cluster, &fleet.scene.ns, fleet.operator());
    let (worker, release) = (fleet.worker("w"), fleet.release(NEW));
    let daemon = ns.deployment("daemon").with(json!({"kind": "DaemonSet"}));
    let daemon = daemon.with_pods(json!({"spec": {
        "nodeSelector": {FLEET: fleet.scene.name},
        "tolerations": [{"operator": "Exists"}],
    }}));
    cluster.create(&daemon);
    let scratch = json!({"spec": {"volumes": [{"name": "scratch", "emptyDir": {}}]}});
    let mirror = (worker.bare_pod(ns, "mirror")).annotated("kubernetes.io/config.mirror", "hash");
    for pod in [
        worker.pod(ns, "chosen"),
        worker.pod(ns, "other").with(scratch),
        mirror,
    ] {
        run(&fleet, &pod);
    }
    let daemon = cluster.until(daemon.pods(), |pod| pod.is("Ready"));

    let plan = plan(&[release.on_workers(&[&worker]).forced()]);
    for (plan, spared) in [
        (
            plan.option("drain", "false"),
            &["chosen", daemon.name(), "mirror", "other"][..],
        ),
        (
            plan.option("drain-selector", "app=chosen"),
            &[daemon.name(), "mirror", "other"],
        ),
        (plan, &[daemon.name(), "mirror"]),
    ] {
        fleet.start(&plan);
        fleet.completes();
        let restart = worker.restarts().pop().unwrap();
        assert_eq!(restart.pods, spared);
        assert!(restart.cordoned && !worker.is_cordoned());
    }
}

#[test]
fn only_our_own_cordon_is_lifted_and_only_from_a_ready_and_living_node() {
    let fleet = Turn::take();
    let (_operator, release) = (fleet.operator(), fleet.release(NEW));
    let set_aside = fleet.worker("w1");
    set_aside.set_cordoned(true);
    // Unlike our agent, k0s's asks for the cordon to be lifted as soon as its process runs.
    let worker = fleet.machine("w2", Role::Worker);
    worker.ask_for_central_cordoning();
    fleet.start(&plan(&[release.on_workers(&[&set_aside, &worker])]));

    worker.stock_downloads();
    assert_eq!(set_aside.restarted_with(), [NEW]);
    worker.set_silent(true);
    worker.stock_restarts();
    fleet.waits_for(&[&worker.name, "Lease"]);
    assert!(worker.is_cordoned());

    worker.set_ailing(true);
    worker.set_silent(false);
    fleet.waits_for(&[&worker.name, "Ready"]);
    let lease = fleet.cluster.get(&worker.lease());
    (fleet.cluster).until(&lease, |renewed| renewed["spec"] != lease["spec"]);
    assert!(worker.is_cordoned());
    worker.set_ailing(false);

    fleet.completes();
    assert!(!worker.is_cordoned() && set_aside.is_cordoned());
}

#[test]
fn a_drain_waits_for_pods_that_nothing_would_replace_unless_the_plan_allows_their_loss() {
    let fleet = Turn::take();
    let (cluster, ns, _operator) = (&fleet.cluster, &fleet.scene.ns, fleet.operator());
    let (worker, release) = (fleet.worker("w"), fleet.release(NEW));
    let mut uncontrolled = worker.pod(ns, "uncontrolled");
    uncontrolled.0["metadata"]["ownerReferences"][0]["controller"] = false.into();
    let (lone, managed) = (worker.bare_pod(ns, "lone"), worker.pod(ns, "managed"));
    for pod in [&lone, &uncontrolled, &managed] {
        run(&fleet, pod);
    }
    let once = json!({"spec": {"restartPolicy": "Never"}});
    let finished = cluster.create(&worker.bare_pod(ns, "finished").with(once));
    cluster.until(&finished, |it| it["status"]["phase"] == "Succeeded");

    fleet.start(&plan(&[release.on_workers(&[&worker]).forced()]));
    let waiting = fleet.waits_for(&["/lone", "/uncontrolled", "drain-unmanaged"]);
    assert!(!waiting.description().contains("/finished"));
    for pod in [&lone, &uncontrolled, &managed] {
        assert!(!cluster.get(pod).is_terminating(), "{pod}");
    }
    assert_eq!(worker.restarted_with(), [""; 0]);

    fleet.set_option("drain-unmanaged", Some("true"));
    fleet.completes();
    cluster.assert_gone(&[&lone, &uncontrolled, &managed]);
    cluster.assert_present(&[&finished]);
}

#[test]
fn an_agent_that_drains_its_own_node_waits_for_such_a_pod_too() {
    let fleet = Turn::take();
    let (cluster, release) = (&fleet.cluster, fleet.release(NEW));
    fleet.stock_takes_the_lease(false);
    let worker = fleet.worker("w");
    let lone = worker.bare_pod(&fleet.scene.ns, "lone");
    run(&fleet, &lone);

    worker.send(&release.order());
    let note = "/metadata/annotations/windlass.dev~1signal-note";
    cluster.until(&worker.node(), |it| it.text(note).contains("/lone"));
    assert!(!cluster.get(&lone).is_terminating());
    assert_eq!(worker.step(), "Cordoning");

    cluster.delete(&lone);
    worker.until_step("Completed");
    worker.assert_upgraded(&release);
}
