//! Workloads whose pods cannot simply be rolled.

use serde_json::json;

use super::outcomes::*;
use crate::harness::*;

/// Starts the workload, and then gives it a proxy.
#[track_caller]
fn select(scene: &Scene, workload: &Object) -> Object {
    scene.start_workload(workload);
    scene.cluster.create(&scene.ns.proxy("db", workload))
}

#[test]
fn a_paused_deployment_is_patched_but_not_resumed() {
    let scene = ProxyScene::new();
    let (cluster, web) = (&scene.cluster, scene.ns.deployment("web"));
    scene.start_workload(&web);
    cluster.patch(&web, json!({"spec": {"paused": true}}));
    let proxy = cluster.create(&scene.ns.proxy("db", &web));
    let stamp = "/spec/template/metadata/annotations/cloudsql.cloud.google.com~1db";
    cluster.until(&web, |live| live.text(stamp).starts_with("1,"));
    assert!(!scene.until_reason(&proxy, &web, "Paused").is("UpToDate"));
    assert_eq!(cluster.get(&web)["spec"]["paused"], true);
    assert_eq!(scene.proxy_ports(&web), [""]);

    cluster.patch(&web, json!({"spec": {"paused": false}}));
    cluster.until_condition(&proxy, FINISHED);
    assert_eq!(scene.proxy_ports(&web), ["5000"]);
    assert_eq!(scene.rollouts(&web), 1);
}

#[test]
fn on_delete_leaves_the_pods_until_eviction_is_asked_for() {
    let scene = ProxyScene::new();
    let on_delete = json!({"spec": {"updateStrategy": {"type": "OnDelete"}}});
    let web = scene.ns.app("StatefulSet", "web", 2).with(on_delete);
    let proxy = select(&scene, &web);
    assert!(
        !scene
            .until_reason(&proxy, &web, "AwaitingPodDeletion")
            .is("UpToDate")
    );
    (scene.cluster).until(&web, |it| it["metadata"]["generation"] == 2);
    scene.cluster.delete(&scene.ns.pod("web-0"));
    scene.until_entry(&proxy, &web, |it| it["currentPods"] == 1);
    assert_eq!(scene.proxy_ports(&web), ["5000", ""]);

    let evict = json!({"metadata": {"annotations": {"windlass.dev/evict": "true"}}});
    scene.cluster.patch(&web, evict);
    scene.cluster.until_condition(&proxy, FINISHED);
    assert_eq!(evictions(scene.operator, &scene), ["web-1"]);
    assert_eq!(scene.rollouts(&web), 1);
}

#[test]
fn pods_below_a_partition_are_left() {
    let scene = ProxyScene::new();
    let partition =
        |at: u32| json!({"spec": {"updateStrategy": {"rollingUpdate": {"partition": at}}}});
    let web = scene.ns.app("StatefulSet", "web", 2).with(partition(1));
    let proxy = select(&scene, &web);
    scene.until_entry(&proxy, &web, |it| {
        it.reason() == "AwaitingPodDeletion" && it["currentPods"] == 1
    });
    assert_eq!(scene.proxy_ports(&web), ["", "5000"]);

    scene.cluster.patch(&web, partition(0));
    scene.cluster.until_condition(&proxy, FINISHED);
    assert_eq!(evictions(scene.operator, &scene), [""; 0]);
    assert_eq!(scene.rollouts(&web), 1);
}

#[test]
fn a_disruption_budget_holds_an_eviction_back() {
    let scene = ProxyScene::new();
    let (cluster, web) = (&scene.cluster, scene.ns.app("ReplicaSet", "web", 1));
    let budget = (scene.ns.object("policy/v1", "PodDisruptionBudget", "web"))
        .with(json!({"spec": {"minAvailable": 1, "selector": web["spec"]["selector"]}}));
    cluster.create(&budget);
    let proxy = select(&scene, &web);
    assert!(
        !scene
            .until_reason(&proxy, &web, "EvictionBlocked")
            .is("UpToDate")
    );
    assert_eq!(scene.proxy_ports(&web), [""]);

    cluster.delete(&budget);
    cluster.until_condition(&proxy, FINISHED);
    assert_eq!(scene.proxy_ports(&web), ["5000"]);
}

#[test]
fn the_next_eviction_awaits_an_available_replacement() {
    let scene = ProxyScene::new();
    let (cluster, web) = (&scene.cluster, scene.ns.app("ReplicaSet", "web", 2));
    let gate = scene.start_gated(&web);
    let proxy = cluster.create(&scene.ns.proxy("db", &web));
    scene.until_entry(&proxy, &web, |it| it["currentPods"] == 1);
    scene.let_the_operator_catch_up();
    assert_eq!(evictions(scene.operator, &scene).len(), 1);

    cluster.create(&gate);
    cluster.until_condition(&proxy, FINISHED);
    assert_eq!(scene.proxy_ports(&web), ["5000"; 2]);
}

#[test]
fn an_owned_replica_set_is_rolled_through_its_deployment() {
    let scene = ProxyScene::new();
    let web = scene.ns.deployment("web");
    let web = web.with_pods(json!({"metadata": {"labels": {"database": "yes"}}}));
    scene.start_workload(&web);
    let owned = scene
        .cluster
        .until_present(scene.ns.all("apps/v1", "ReplicaSet"));
    let proxy = scene.cluster.create(&scene.ns.proxy_by_label("db", &owned));
    scene.cluster.until_condition(&proxy, FINISHED);
    assert_eq!(scene.proxy_ports(&web), ["5000"]);
    assert_eq!(scene.rollouts(&web), 1);
    let changes = scene.operator.changes_in(&scene);
    assert!(
        !changes.iter().any(|it| it.contains("/replicasets/")),
        "{changes:?}"
    );
}

#[test]
fn pods_jobs_cron_jobs_and_the_strategy_none_are_reported_and_left() {
    let scene = ProxyScene::new();
    let (cluster, ns) = (&scene.cluster, &scene.ns);
    let never = ns.config_map("never");
    let (pod, job, web) = (
        ns.pod("lone"),
        ns.job("once").needing(&never),
        ns.deployment("web"),
    );
    let run = ns.job("nightly").needing(&never);
    let spec =
        json!({"schedule": "0 0 1 1 *", "suspend": true, "jobTemplate": {"spec": run["spec"]}});
    let cron_job = ns
        .object("batch/v1", "CronJob", "nightly")
        .with(json!({"spec": spec}));
    cluster.create(&run.owned_by(&cluster.create(&cron_job)));
    for workload in [&pod, &job, &web] {
        cluster.create(workload);
    }

    for workload in [&pod, &job, &cron_job, &web] {
        let before = cluster.until_present(workload.pods());
        let mut proxy = ns.proxy(workload.name(), workload);
        if *workload == web {
            proxy = proxy.with(manual());
        }
        cluster.create(&proxy);
        assert!(
            scene
                .until_reason(&proxy, workload, "ManualRollout")
                .is("UpToDate")
        );
        cluster.delete(&proxy);
        cluster.until_gone(&proxy);
        assert_eq!(scene.pod_uids(workload), [before.uid().to_owned()].into());
    }
    let changes = scene.operator.changes_in(&scene);
    assert!(
        changes.iter().all(|it| it.contains("/authproxyworkloads/")),
        "{changes:?}"
    );
}

#[test]
fn a_jobs_proxy_is_a_native_sidecar_so_that_the_job_can_finish() {
    let scene = ProxyScene::new();
    let job = scene.ns.job("migrate");
    let proxy = scene.create_proxy(&scene.ns.proxy("db", &job));
    scene.cluster.create(&job);
    scene.cluster.until(&job, |live| live.is("Complete"));
    let pod = scene.cluster.until_present(job.pods());
    let sidecar = &pod["spec"]["initContainers"][0];
    assert_eq!(sidecar["name"], format!("csql-{}-db", scene.name));
    assert_eq!(sidecar["restartPolicy"], "Always");
    assert_eq!(pod.list("/spec/containers").len(), 1);
    scene.cluster.until_condition(&proxy, FINISHED);
}
