//! What the pod's own containers get.

use super::*;

#[test]
fn every_container_gets_the_host_and_the_port() {
    for (port, expected) in [(json!(6543), "PGPORT=6543"), (json!(null), "PGPORT=5000")] {
        let instance = json!([{"port": port, "hostEnvName": "PGHOST", "portEnvName": "PGPORT"}]);
        let mut pod = pod();
        pod.0["spec"]["initContainers"] = json!([{"name": "migrate"}]);
        let pod = injected_into(pod, &[&proxy("db", instances(instance))]);
        for name in ["app", "migrate", "csql-shop-db"] {
            let env = env(named(&pod, name));
            assert_eq!(env[env.len() - 3..][..2], ["PGHOST=127.0.0.1", expected]);
        }
    }
}

#[test]
fn a_variable_of_the_same_name_is_overwritten_in_place() {
    let mut pod = pod();
    pod.0["spec"]["containers"][0]["env"] = json!([
        {"name": "PORT_db", "valueFrom": {"secretKeyRef": {"name": "old", "key": "port"}}},
        {"name": "URL", "value": "db:$(PORT_db)"},
    ]);
    let pod = injected_into(pod, &[&proxy("db", json!({}))]);
    let env = &named(&pod, "app")["env"];
    assert_eq!(names(env), ["PORT_db", "URL", "CSQL_PROXY_QUIT_URLS"]);
    assert_eq!(env[0], json!({"name": "PORT_db", "value": "5000"}));
}

#[test]
fn ports_and_quit_urls_follow_the_order_of_names() {
    let proxies = ["c", "a", "b"].map(|name| proxy(name, json!({})));
    let urls = "CSQL_PROXY_QUIT_URLS=http://localhost:9091/quitquitquit http://localhost:9092/quitquitquit http://localhost:9093/quitquitquit";
    let expected = ["PORT_a=5000", "PORT_b=5001", "PORT_c=5002", urls];
    assert_eq!(env(named(&injected(&proxies.each_ref()), "app")), expected);
}

#[test]
fn sockets_in_one_directory_share_a_volume() {
    let sockets = instances(json!([
        {"unixSocketPath": "/run/sql/orders", "unixSocketPathEnvName": "ORDERS", "hostEnvName": "UNUSED"},
        {"connectionString": STOCK, "unixSocketPath": "/run//sql/./stock", "unixSocketPathEnvName": "STOCK"},
    ]));
    let pod = injected(&[&proxy("db", sockets)]);
    let volume = "csql-db-unix-acme-europe-west4-orders";
    assert_eq!(
        pod.0["spec"]["volumes"],
        json!([{"name": volume, "emptyDir": {}}])
    );
    for name in ["app", "csql-shop-db"] {
        let mounts = json!([{"name": volume, "mountPath": "/run/sql"}]);
        assert_eq!(named(&pod, name)["volumeMounts"], mounts);
    }
    let env = env(named(&pod, "app"));
    assert_eq!(
        env[..2],
        ["ORDERS=/run/sql/orders", "STOCK=/run//sql/./stock"]
    );
}

#[test]
fn one_instance_may_have_sockets_in_two_directories() {
    let sockets = instances(json!([{"unixSocketPath": "/a/sql"}, {"unixSocketPath": "/b/sql"}]));
    let pod = injected(&[&proxy("db", sockets)]);
    let mounts = &named(&pod, "app")["volumeMounts"];
    assert_eq!(
        [&mounts[0]["mountPath"], &mounts[1]["mountPath"]],
        ["/a", "/b"]
    );
    assert_eq!(names(mounts), names(&pod.0["spec"]["volumes"]));
}

#[test]
fn the_grace_period_is_raised_to_the_longest_delay_and_never_lowered() {
    for (before, delay, after) in [
        (None, 90, Some(90)),
        (None, 20, None),
        (Some(5), 20, Some(20)),
        (Some(300), 90, Some(300)),
    ] {
        let mut pod = pod();
        pod.0["spec"][GRACE_PERIOD] = json!(before);
        let delayed = |name, delay| proxy(name, settings(json!({"maxSigtermDelay": delay})));
        let pod = injected_into(pod, &[&delayed("a", delay), &delayed("b", 10)]);
        assert_eq!(pod.0["spec"][GRACE_PERIOD].as_i64(), after);
    }
}

#[test]
fn the_grace_period_covers_both_delays_of_a_proxy() {
    for (min, max, expected) in [
        (20, 25, Some(45)),
        (60, 0, Some(60)),
        (10, 20, None),
        (i64::MAX, 1, Some(i64::MAX)),
    ] {
        let delays = json!({"minSigtermDelay": min, "maxSigtermDelay": max});
        let pod = injected(&[&proxy("db", settings(delays))]);
        assert_eq!(pod.0["spec"][GRACE_PERIOD].as_i64(), expected);
    }
}
