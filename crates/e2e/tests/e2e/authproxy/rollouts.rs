//! Creating, changing or deleting an AuthProxyWorkload replaces the selected pods exactly once.

use serde_json::json;

use super::outcomes::*;
use crate::harness::*;

#[track_caller]
fn assert_each_step_rolls_once(kind: &str, replicas: u32) -> usize {
    let scene = ProxyScene::new();
    let (cluster, web) = (&scene.cluster, scene.ns.app(kind, "web", replicas));
    let proxy = scene.ns.proxy("db", &web);
    let assert_rolled = |rollouts, port: &str| {
        assert_eq!(scene.proxy_ports(&web), vec![port; replicas as usize]);
        assert!(scene.pods(&web).iter().all(|pod| pod.is("Ready")));
        assert_eq!(scene.rollouts(&web), rollouts);
    };
    scene.start_workload(&web);

    cluster.create(&proxy);
    let condition = cluster.until_condition(&proxy, FINISHED);
    assert_eq!(
        condition["message"],
        "Reconciled 1 matching workloads complete"
    );
    assert_rolled(1, "5000");
    scene.until_told(&proxy, "RolledOut", &["web"]);

    cluster.patch(&proxy, listening_on(6000));
    cluster.until_condition(&proxy, FINISHED);
    assert_rolled(2, "6000");

    cluster.delete(&proxy);
    cluster.until_gone(&proxy);
    assert!(!scene.runs_a_proxy(&web));
    eventually("the last pod is back", || {
        let ready = scene.pods(&web).into_iter().filter(|pod| pod.is("Ready"));
        (ready.count() == replicas as usize).then_some(())
    });
    assert_rolled(3, "");
    let stamp = "/spec/template/metadata/annotations/cloudsql.cloud.google.com~1db";
    assert!(cluster.get(&web).text(stamp).contains("-deleted-"));
    evictions(scene.operator, &scene).len()
}

#[test]
fn a_deployment_rolls_once_for_each_step() {
    assert_eq!(assert_each_step_rolls_once("Deployment", 2), 0);
}

#[test]
fn a_stateful_set_rolls_once_for_each_step() {
    assert_eq!(assert_each_step_rolls_once("StatefulSet", 2), 0);
}

#[test]
fn a_daemon_set_rolls_once_for_each_step() {
    assert_eq!(assert_each_step_rolls_once("DaemonSet", 1), 0);
}

#[test]
fn each_pod_of_a_bare_replica_set_is_evicted_once_for_each_step() {
    assert_eq!(assert_each_step_rolls_once("ReplicaSet", 2), 6);
}

#[test]
fn neither_a_later_workload_nor_a_default_that_is_spelled_out_restarts_a_pod() {
    let scene = ProxyScene::new();
    let web = scene.ns.deployment("web");
    let qualified = json!({"spec": {"workloadSelector": {"kind": "Deployment.v1.apps"}}});
    let proxy = scene.create_proxy(&scene.ns.proxy("db", &web).with(qualified));
    scene.cluster.until_condition(&proxy, NO_WORKLOADS);
    scene.start_workload(&web);
    let pods = scene.pod_uids(&web);
    scene.until_reason(&proxy, &web, "UpToDate");
    assert_eq!(scene.proxy_ports(&web), ["5000"]);

    let spelled_out = json!({"spec": {"authProxyContainer": {"maxConnections": 0}}});
    scene.cluster.patch(&proxy, spelled_out);
    let live = scene.until_reason(&proxy, &web, "UpToDate");
    assert_eq!(live["metadata"]["generation"], 2);
    assert_eq!(scene.pod_uids(&web), pods);
    assert_eq!(scene.operator.writes_of(&web), 0);
}

#[test]
fn a_workload_gains_and_loses_the_proxy_with_its_label() {
    let scene = ProxyScene::new();
    let (cluster, web) = (&scene.cluster, scene.ns.deployment("web"));
    let proxy = cluster.create(&scene.ns.proxy_by_label("db", &web));
    scene.start_workload(&web);
    cluster.until_condition(&proxy, NO_WORKLOADS);
    let label = |value| cluster.patch(&web, json!({"metadata": {"labels": {"database": value}}}));

    for (value, condition, port, rollouts) in [
        ("yes", FINISHED, "5000", 1),
        ("no", NO_WORKLOADS, "", 2),
        ("yes", FINISHED, "5000", 3),
    ] {
        label(value);
        cluster.until_condition(&proxy, condition);
        assert_eq!(scene.proxy_ports(&web), [port]);
        assert_eq!(scene.cluster.rollouts(&web), rollouts);
    }
}

#[test]
fn a_change_during_a_rollout_is_one_more_rollout() {
    let scene = ProxyScene::new();
    let (cluster, web) = (&scene.cluster, scene.ns.deployment("web"));
    let gate = scene.start_gated(&web);
    let proxy = cluster.create(&scene.ns.proxy("db", &web));
    cluster.until(web.pods(), |pod| !pod.proxies().is_empty());

    cluster.patch(&proxy, listening_on(6000));
    cluster.until_rollouts(&web, 2);
    cluster.create(&gate);
    cluster.until_condition(&proxy, FINISHED);
    assert_eq!(scene.proxy_ports(&web), ["6000"]);
    assert_eq!(scene.rollouts(&web), 2);
}
