//! The injected container fits the pod that it joins.

use http::Method;
use serde_json::json;

use crate::harness::{Object, ProxyScene};

#[test]
fn a_pod_that_meets_the_restricted_standard_is_admitted_with_its_proxy() {
    let scene = ProxyScene::new();
    let (cluster, plain) = (&scene.cluster, scene.ns.pod("one"));
    let enforce = json!({"pod-security.kubernetes.io/enforce": "restricted"});
    cluster.patch(
        &scene.ns.manifest(),
        json!({"metadata": {"labels": enforce}}),
    );
    let socket = json!({"connectionString": "p:r:n", "unixSocketPath": "/run/sql/n"});
    let proxy = scene.ns.proxy("db", &plain);
    scene.create_proxy(&proxy.with(json!({"spec": {"instances": [socket]}})));
    let path = plain.collection_path();
    cluster.until_refused(Method::POST, &path, &plain, "violates PodSecurity");

    let inheritable = json!({"runAsNonRoot": true, "seccompProfile": {"type": "RuntimeDefault"}});
    let own = json!({"allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}});
    let main = Object(plain["spec"]["containers"][0].clone()).with(json!({"securityContext": own}));
    let by_container = main.with(json!({"securityContext": inheritable}));
    for spec in [
        json!({"securityContext": inheritable, "containers": [main]}),
        json!({"containers": [by_container]}),
    ] {
        let admitted = scene.dry_run(&plain.with(json!({"spec": spec}))).unwrap();
        assert_eq!(admitted.proxies().len(), 1);
    }
}

#[test]
fn a_pod_has_time_for_its_proxy_to_sleep_and_then_drain() {
    let scene = ProxyScene::new();
    let pod = scene.ns.pod("one");
    let delays = json!({"minSigtermDelay": 25, "maxSigtermDelay": 40});
    let proxy = scene.ns.proxy("db", &pod);
    scene.create_proxy(&proxy.with(json!({"spec": {"authProxyContainer": delays}})));
    let admitted = scene.dry_run(&pod).unwrap();
    assert_eq!(admitted["spec"]["terminationGracePeriodSeconds"], 65);
}
