//! Pods that were made while the webhook was not registered.

use serde_json::json;

use super::outcomes::*;
use crate::harness::*;

/// Timestamps are whole seconds, so only then is a new pod known to be newer.
fn until_a_second_after(scene: &Scene, live: &Object) {
    let created = |it: &Object| it.text("/metadata/creationTimestamp").to_owned();
    eventually("the server's clock moves on", || {
        let now = created(&scene.dry_run(&scene.ns.config_map("clock")).ok()?);
        (now > created(live)).then_some(())
    });
}

#[test]
fn a_pod_that_missed_injection_is_replaced_and_no_other() {
    let scene = SoleProxyScene::new();
    let (cluster, ns) = (&scene.cluster, &scene.ns);
    let [web, steady, by_hand] = ["web", "steady", "by-hand"].map(|it| ns.deployment(it));
    let (lone, mut operator) = (ns.pod("lone"), scene.operator(&[]));
    for workload in [&web, &steady, &by_hand] {
        scene.start_workload(workload);
    }
    let [for_web, for_steady, for_lone] =
        [&web, &steady, &lone].map(|it| cluster.create(&ns.proxy(it.name(), it)));
    let for_by_hand = cluster.create(&ns.proxy("by-hand", &by_hand).with(manual()));
    for proxy in [&for_web, &for_steady] {
        cluster.until_condition(proxy, FINISHED);
    }
    let (older, steady_pods) = (scene.pods(&by_hand).remove(0), scene.pod_uids(&steady));
    until_a_second_after(&scene, &for_by_hand);
    operator.run.terminate().succeeds();
    cluster.delete(&registration(MUTATING));
    eventually("no webhook is called", || scene.dry_run(&lone).ok());

    for workload in [&web, &by_hand] {
        cluster.patch(workload, json!({"spec": {"replicas": 2}}));
        scene.until_pods_are_ready(workload);
    }
    let (lone, by_hand_pods) = (cluster.create(&lone), scene.pod_uids(&by_hand));
    assert_eq!(lone.proxies(), []);
    let missed = scene
        .pods(&web)
        .into_iter()
        .find(|it| it.proxies().is_empty());

    let operator = scene.operator(&[]);
    cluster.until_gone(&missed.unwrap());
    scene.until_entry(&for_web, &web, |it| {
        it.reason() == "UpToDate" && it["currentPods"] == 2
    });
    assert_eq!(scene.proxy_ports(&web), ["5000"; 2]);
    scene.until_entry(&for_by_hand, &by_hand, |it| {
        it.reason() == "ManualRollout" && it["pods"] == 2
    });
    scene.until_reason(&for_lone, &lone, "ProxyMissing");
    scene.let_the_operator_catch_up();
    cluster.assert_present(&[&older, &lone]);
    assert_eq!(scene.pod_uids(&steady), steady_pods);
    assert_eq!(scene.pod_uids(&by_hand), by_hand_pods);
    assert_eq!(evictions(&operator, &scene).len(), 1);
    assert_eq!(
        [&web, &steady, &by_hand].map(|it| scene.rollouts(it)),
        [1, 1, 0]
    );
}

#[test]
fn nothing_rolls_until_the_webhook_serves_and_then_all_causes_give_one_rollout() {
    let scene = SoleProxyScene::new();
    let web = scene.ns.deployment("web");
    scene.start_workload(&web);
    let proxies = ["orders", "stock"].map(|it| scene.cluster.create(&scene.ns.proxy(it, &web)));
    // Its certificate is not the one that the operator registers.
    let mut stranger = Webhook::new();
    stranger.serve(|_| Answer::Allow);
    let address = stranger.registration(&scene.ns, "", "pods");
    let url = address.text("/webhooks/0/clientConfig/url");

    let mut operator = scene.start(scene.installation.host(), &["--webhook-url", url]);
    for proxy in &proxies {
        assert!(
            !scene
                .until_reason(proxy, &web, "WebhookNotServing")
                .is("UpToDate")
        );
    }
    operator.run.terminate().succeeds();
    assert_eq!(operator.writes_of(&web), 0);
    assert_eq!(evictions(&operator, &scene), [""; 0]);

    let _operator = scene.operator(&[]);
    for proxy in proxies {
        scene.cluster.until_condition(&proxy, FINISHED);
    }
    assert_eq!(scene.proxy_ports(&web), ["5000 5001"]);
    assert_eq!(scene.rollouts(&web), 1);
}

#[test]
fn a_pod_that_is_not_ready_is_evicted_first() {
    let scene = ProxyScene::new();
    let (cluster, web) = (&scene.cluster, scene.ns.app("ReplicaSet", "web", 3));
    scene.start_workload(&web);
    let broken = scene.pods(&web).remove(1);
    cluster.patch(
        &broken,
        json!({"metadata": {"annotations": {"sim/fail": "true"}}}),
    );
    cluster.until(&web, |live| live["status"]["readyReplicas"] == 2);

    let proxy = cluster.create(&scene.ns.proxy("db", &web));
    cluster.until_condition(&proxy, FINISHED);
    assert_eq!(evictions(scene.operator, &scene)[0], broken.name());
    scene.until_told(&proxy, "Evicted", &[broken.name()]);
    assert_eq!(scene.proxy_ports(&web), ["5000"; 3]);
}

#[test]
fn a_stateful_set_is_not_blocked_by_a_pod_that_never_became_ready_without_the_proxy() {
    let scene = ProxyScene::new();
    let (cluster, web) = (&scene.cluster, scene.ns.app("StatefulSet", "web", 2));
    scene.start_workload(&web);
    let broken = json!({"metadata": {"annotations": {"sim/fail": "true"}}});
    cluster.patch(&scene.ns.pod("web-0"), broken);
    cluster.until(&web, |live| live["status"]["readyReplicas"] == 1);

    let proxy = cluster.create(&scene.ns.proxy("db", &web));
    cluster.until_condition(&proxy, FINISHED);
    assert_eq!(evictions(scene.operator, &scene), ["web-0"]);
    assert_eq!(scene.proxy_ports(&web), ["5000"; 2]);
    assert_eq!(scene.rollouts(&web), 1);
}

#[test]
fn the_strategy_none_evicts_nothing_from_a_workload_that_is_labelled_to_match() {
    let scene = ProxyScene::new();
    let (cluster, web) = (&scene.cluster, scene.ns.deployment("web"));
    let proxy = scene.create_proxy(&scene.ns.proxy_by_label("db", &web).with(manual()));
    until_a_second_after(&scene, &proxy);
    scene.start_workload(&web);
    let only = scene.pod_uids(&web);

    cluster.patch(&web, json!({"metadata": {"labels": {"database": "yes"}}}));
    scene.until_reason(&proxy, &web, "ManualRollout");
    scene.let_the_operator_catch_up();
    assert_eq!(scene.pod_uids(&web), only);
    assert_eq!(evictions(scene.operator, &scene), [""; 0]);
}
