//! The status tells of the pods, and of each workload by itself.

use serde_json::json;

use super::outcomes::*;
use crate::harness::*;

#[test]
fn it_is_up_to_date_only_when_the_pods_are() {
    let scene = ProxyScene::new();
    let (cluster, web) = (&scene.cluster, scene.ns.deployment("web"));
    let gate = scene.start_gated(&web);

    let proxy = cluster.create(&scene.ns.proxy("db", &web));
    let live = scene.until_entry(&proxy, &web, |it| it["pods"] == 2 && it["currentPods"] == 1);
    assert_eq!(live.entry(&web).reason(), "RollingOut");
    assert!(live.is("Reconciling"));
    let message = "Reconciled 1 matching workloads. 1 workloads need updates";
    assert_eq!(cluster.until_condition(&proxy, PENDING)["message"], message);

    cluster.patch(&web, json!({"spec": {"progressDeadlineSeconds": 1}}));
    let live = scene.until_reason(&proxy, &web, "RolloutStalled");
    assert!(live.is("Stalled") && !live.is("UpToDate"));

    cluster.create(&gate);
    let live = scene.until_reason(&proxy, &web, "UpToDate");
    assert!(live.is("UpToDate") && !live.is("Stalled") && !live.is("Reconciling"));
    let entry = live.entry(&web);
    assert_eq!([&entry["pods"], &entry["currentPods"]], [1, 1]);
    assert_eq!(
        [&entry["version"], &entry["namespace"]],
        ["apps/v1", &scene.name]
    );
    assert_eq!(scene.rollouts(&web), 1);
}

#[test]
fn a_workload_that_cannot_be_patched_holds_up_no_other_and_is_tried_again() {
    let scene = ProxyScene::new();
    let [first, second] = ["first", "second"].map(|it| scene.ns.deployment(it).chosen());
    for workload in [&first, &second] {
        scene.start_workload(workload);
    }
    let (fault, is_refused) = (Gate::default(), writing(&first));
    let lasting = fault.clone();
    scene.operator.host.proxy.intercept(move |request| {
        if lasting.is_shut() && is_refused(request) {
            Verdict::Refuse(403, "a policy forbids it".into())
        } else {
            Verdict::Forward
        }
    });

    let proxy = scene.cluster.create(&scene.ns.proxy_by_label("db", &first));
    let live = scene.until_reason(&proxy, &second, "UpToDate");
    assert!(!live.is("UpToDate"));
    assert_eq!(scene.proxy_ports(&first), [""]);
    assert_eq!(scene.proxy_ports(&second), ["5000"]);

    fault.open();
    scene.cluster.until_condition(&proxy, FINISHED);
    assert_eq!([&first, &second].map(|it| scene.rollouts(it)), [1, 1]);
}

#[test]
fn entries_are_pruned_and_nothing_is_written_once_settled() {
    let scene = ProxyScene::new();
    let [web, old] = ["web", "old"].map(|it| scene.ns.deployment(it).chosen());
    let proxy = scene.create_proxy(&scene.ns.proxy_by_label("db", &web));
    for workload in [&web, &old] {
        scene.start_workload(workload);
        scene.until_reason(&proxy, workload, "UpToDate");
    }
    scene.cluster.delete(&old);
    let live = scene.until_entry(&proxy, &old, |entry| entry.is_null());
    assert_eq!(live.list("/status/WorkloadStatus").len(), 1);
    scene.cluster.until_gone(old.pods());
    scene.let_the_operator_catch_up();

    let before = scene.operator.changes_in(&scene);
    for touched in [&proxy, &web, &scene.pods(&web)[0]] {
        (scene.cluster).patch(touched, json!({"metadata": {"labels": {"seen": "yes"}}}));
    }
    scene.let_the_operator_catch_up();
    assert_eq!(scene.operator.changes_in(&scene), before);
}

#[test]
fn no_pod_is_replaced_in_a_namespace_that_the_webhook_leaves_out() {
    let scene = ProxyScene::new();
    let system = Namespace("kube-system".into());
    let web = system.deployment(&scene.name);
    scene.start_workload(&web);
    let before = scene.pod_uids(&web);

    let proxy = scene.cluster.create(&system.proxy(&scene.name, &web));
    let stall = scene
        .cluster
        .until_condition(&proxy, ["Stalled", "True", "InvalidSpec"]);
    stall.assert_says(&["kube-system"]);
    scene.cluster.delete(&proxy);
    scene.cluster.until_gone(&proxy);
    assert_eq!(
        (scene.cluster.rollouts(&web), scene.pod_uids(&web)),
        (0, before)
    );
    scene.cluster.delete(&web);
}
