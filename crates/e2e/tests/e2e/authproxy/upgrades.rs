//! A new default image reaches a few workloads at a time.

use serde_json::json;

use super::outcomes::*;
use crate::harness::*;

const NEWER: &str = "proxy.example/proxy:3";

#[test]
fn a_changed_default_image_rolls_a_few_at_a_time_and_halts_on_a_stall() {
    let scene = SoleProxyScene::new();
    let (cluster, ns) = (&scene.cluster, &scene.ns);
    let _operator = scene.operator(&["--proxy-upgrade-concurrency", "2"]);
    let gate = |workload: &Object| ns.config_map(workload.name());
    let all = ["a", "b", "c"].map(|it| ns.deployment(it).chosen());
    let pinned = ns.deployment("pinned");
    let own_image = json!({"spec": {"authProxyContainer": {"image": "own:1"}}});
    cluster.create(&ns.proxy("pinned", &pinned).with(own_image));
    let proxy = scene.create_proxy(&ns.proxy_by_label("db", &all[0]));
    for workload in all.iter().chain([&pinned]) {
        scene.start_gated(workload);
    }

    cluster.patch(&default_image_record(), json!({"data": {"image": NEWER}}));
    let (begun, waiting) = eventually("two rollouts have begun", || {
        let parts: (Vec<_>, Vec<_>) = all.iter().partition(|it| scene.rollouts(it) > 0);
        (parts.0.len() >= 2).then_some(parts)
    });
    let ([stalling, finishing], [waiting]) = (&begun[..], &waiting[..]) else {
        panic!("all began at once")
    };
    cluster.patch(stalling, json!({"spec": {"progressDeadlineSeconds": 1}}));
    scene.until_reason(&proxy, stalling, "RolloutStalled");
    cluster.create(&gate(finishing));
    scene.until_reason(&proxy, finishing, "UpToDate");
    scene.let_the_operator_catch_up();
    assert_eq!(
        cluster.get(&proxy).entry(waiting).reason(),
        "AwaitingUpgrade"
    );
    assert_eq!(scene.rollouts(waiting), 0);

    for workload in [waiting, stalling] {
        cluster.create(&gate(workload));
    }
    cluster.until_condition(&proxy, FINISHED);
    for workload in &all {
        assert_eq!(scene.pods(workload)[0].proxies()[0]["image"], NEWER);
        assert_eq!(scene.rollouts(workload), 1);
    }
    assert_eq!(scene.rollouts(&pinned), 0);
}
