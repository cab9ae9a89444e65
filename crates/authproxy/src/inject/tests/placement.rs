//! Where the containers go, and how the pod is marked.

use super::*;

#[test]
fn native_sidecars_start_first_and_plain_ones_come_last() {
    let proxies = [&proxy("a", json!({})), &proxy("b", json!({}))];
    let mut pod = pod();
    pod.0["spec"]["initContainers"] = json!([{"name": "migrate"}]);
    let mut pod = injected_into(pod, &proxies);
    let spec = &pod.0["spec"];
    assert_eq!(
        names(&spec[INIT_CONTAINERS]),
        ["csql-shop-b", "csql-shop-a", "migrate"]
    );
    assert_eq!(names(&spec[CONTAINERS]), ["app"]);

    inject(&mut pod, &proxies, &defaults(false)).unwrap();
    let spec = &pod.0["spec"];
    assert_eq!(names(&spec[INIT_CONTAINERS]), ["migrate"]);
    assert_eq!(
        names(&spec[CONTAINERS]),
        ["app", "csql-shop-a", "csql-shop-b"]
    );
    assert_eq!(named(&pod, "csql-shop-a").get("restartPolicy"), None);
}

#[test]
fn a_container_of_the_same_name_is_replaced_where_it_stands() {
    let mut pod = pod();
    let old = json!({"name": "csql-shop-db", "lifecycle": {}, "ports": [{"containerPort": 9801}]});
    pod.0["spec"]["initContainers"] = json!([{"name": "mesh"}, old]);
    let pod = injected_into(pod, &[&proxy("db", json!({}))]);
    assert_eq!(
        names(&pod.0["spec"][INIT_CONTAINERS]),
        ["mesh", "csql-shop-db"]
    );
    assert_eq!(named(&pod, "csql-shop-db"), &sidecar(json!({})));
}

#[test]
fn each_proxy_leaves_its_stamp_and_its_digest() {
    let mut second = declared("b", json!({}));
    second.set(&["metadata", "generation"], 4);
    let (a, b) = (proxy("a", json!({})), read(second));
    let expected = json!({
        "cloudsql.cloud.google.com/a": "1,proxy.example/default:2",
        "cloudsql.cloud.google.com/b": "4,proxy.example/default:2",
        "authproxy.windlass.dev/a": a.digest,
        "authproxy.windlass.dev/b": b.digest,
    });
    assert_eq!(injected(&[&a, &b]).0["metadata"]["annotations"], expected);
}

#[test]
fn a_pod_carries_a_proxy_by_its_container_whatever_its_state() {
    let (a, b) = (proxy("a", json!({})), proxy("b", json!({})));
    for state in [
        json!({"running": {}}),
        json!({"terminated": {"reason": "Error"}}),
        json!({"waiting": {"reason": "CrashLoopBackOff"}}),
    ] {
        for (proxies, is_native) in [(&[&a, &b][..], true), (&[&a], false), (&[], true)] {
            let mut pod = pod();
            inject(&mut pod, proxies, &defaults(is_native)).unwrap();
            pod.0["status"] = json!({"containerStatuses": [{"name": "app", "state": state}]});
            let carried = [a.is_carried_by(&pod), b.is_carried_by(&pod)];
            assert_eq!(carried, [!proxies.is_empty(), proxies.len() == 2]);
        }
    }
}

#[test]
fn without_a_proxy_the_pod_is_untouched() {
    assert_eq!(injected(&[]), pod());
}
