//! An AuthProxyWorkload in a blueprint, and `examples/cloudsql` in the sandbox that a user gets.

use crate::{harness::*, sandbox::User};

const EXAMPLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/cloudsql");

#[test]
fn only_a_change_replaces_the_examples_pods_and_only_once() {
    let user = User::new();
    let up = |flags: &[&str]| {
        user.run(&[&["up", "--sandbox", EXAMPLE], flags].concat())
            .succeeds();
    };
    let kubectl = |line: &str| user.kubectl(&format!("-n cloudsql {line}"));
    let assert_state = |replica_sets: usize, instance: &str| {
        assert_eq!(
            kubectl("get replicasets -o name").lines().count(),
            replica_sets
        );
        let pods = kubectl(
            "get pods --no-headers -o custom-columns=A:.metadata.deletionTimestamp,B:.spec.initContainers[0].args[0]",
        );
        let running = Vec::from_iter(pods.lines().filter(|it| it.starts_with("<none>")));
        let has_proxy = |line: &&str| line.contains(&format!(":{instance}?"));
        assert!(
            running.len() == 2 && running.iter().all(has_proxy),
            "{pods}"
        );
    };
    up(&[]);
    assert_state(1, "orders");
    let changed = ["--set=INSTANCE=replica"];
    up(&changed);
    assert_state(2, "replica");

    kubectl("scale deployment/orders --replicas=3");
    kubectl("wait deployment/orders --for=jsonpath={.spec.replicas}=2 --timeout=100s");
    up(&changed);
    assert_state(2, "replica");

    // That restarts the operator.
    user.start_aws();
    up(&["--set=INSTANCE=third", "--set=LOG_LEVEL=debug"]);
    assert_state(3, "third");

    let mut down = user.run(&["down", "--sandbox", "--yes", EXAMPLE]);
    down.succeeds();
    assert!(!kubectl("get namespaces -o name").contains("cloudsql"));
}

#[test]
fn a_proxy_is_applied_before_its_workload_and_deleted_after_the_last_pod() {
    let scene = ProxyScene::new();
    let web = scene.ns.deployment("web");
    let proxy = scene.ns.proxy("db", &web);
    scene.declare(&[component("app", &[&web, &proxy])]);
    let applied = scene.witness(writing(&web), [&proxy]);
    scene.up(&[]).succeeds();
    applied.assert_at_first(|live| !live.is_terminating());
    assert_eq!(scene.cluster.until_present(web.pods()).proxies().len(), 1);

    let deleted = scene.witness(deleting(&proxy), [Selection::from(&web), web.pods()]);
    scene.down(&[]).succeeds();
    deleted.assert_all_were_gone();
    scene.cluster.assert_gone(&[&proxy]);
    assert_eq!(scene.operator.writes_of(&web), 0);
}
