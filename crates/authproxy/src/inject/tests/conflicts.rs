//! Ports and variables that two parties want.

use super::*;

fn admin(port: u16) -> Value {
    settings(json!({"adminServer": {"port": port, "enableAPIs": ["Debug"]}}))
}

fn health(port: u16) -> Value {
    settings(json!({"telemetry": {"httpPort": port}}))
}

fn port(port: u16) -> Value {
    instances(json!([{"port": port}]))
}

/// The patches make the proxies `a` and `b`.
#[track_caller]
fn assert_conflict(patches: &[Value], reason: &str, words: &[&str]) {
    let proxies = ["a", "b"].iter().zip(patches);
    let proxies = Vec::from_iter(proxies.map(|(name, patch)| proxy(name, patch.clone())));
    let mut refused = pod();
    let conflict = inject(&mut refused, &Vec::from_iter(&proxies), &defaults(true)).unwrap_err();
    assert_eq!(conflict.reason, reason);
    assert!(
        words.iter().all(|it| conflict.message.contains(it)),
        "{conflict}"
    );
    assert_eq!(refused, pod());
}

#[test]
fn a_port_that_is_wanted_twice_is_a_conflict_that_names_both() {
    let twice = instances(json!([{"port": 7000}, {"connectionString": STOCK, "port": 7000}]));
    assert_conflict(&[twice], "PortConflict", &["7000", ORDERS, STOCK]);
    let both = ["7000", "AuthProxyWorkload a", "AuthProxyWorkload b"];
    for first in [port, health, admin] {
        assert_conflict(&[first(3000)], "PortConflict", &["3000", "container app"]);
        for second in [port, health, admin] {
            assert_conflict(&[first(7000), second(7000)], "PortConflict", &both);
        }
    }
}

#[test]
fn a_variable_with_two_values_is_a_conflict_that_names_both() {
    let named = |name: &str| instances(json!([{"portEnvName": name}]));
    let twice =
        instances(json!([{"portEnvName": "P"}, {"connectionString": STOCK, "portEnvName": "P"}]));
    for (patches, words) in [
        (vec![twice], vec!["variable P", "5000", "5001"]),
        (
            vec![named("P"), named("P")],
            vec!["AuthProxyWorkload a", "AuthProxyWorkload b"],
        ),
        (vec![named("CSQL_PROXY_HTTP_PORT")], vec!["9801", "5000"]),
        (vec![named("CSQL_PROXY_QUIT_URLS")], vec!["reserved"]),
    ] {
        assert_conflict(&patches, "EnvVarConflict", &words);
    }
}

#[test]
fn a_variable_with_one_value_may_be_named_twice() {
    let host = |port| instances(json!([{"port": port, "hostEnvName": "HOST"}]));
    let pod = injected(&[&proxy("a", host(7000)), &proxy("b", host(7001))]);
    assert_eq!(
        names(&named(&pod, "app")["env"]),
        ["HOST", "CSQL_PROXY_QUIT_URLS"]
    );
}

#[test]
fn two_names_that_give_one_container_are_a_conflict() {
    let proxies = [&proxy("a.b", json!({})), &proxy("a-b", json!({}))];
    let conflict = inject(&mut pod(), &proxies, &defaults(true)).unwrap_err();
    assert!(conflict.message.contains("a-b and a.b"), "{conflict}");
}

#[test]
fn an_automatic_port_never_takes_a_later_explicit_one() {
    let explicit = json!({
        "instances": [{"connectionString": STOCK, "port": 5000}],
        "authProxyContainer": {"telemetry": {"httpPort": 9801}, "adminServer": {"port": 9091}},
    });
    let pod = injected(&[&proxy("a", json!({})), &proxy("b", explicit)]);
    let env = env(named(&pod, "csql-shop-a"));
    for line in [
        "PORT_a=5001",
        "CSQL_PROXY_HTTP_PORT=9802",
        "CSQL_PROXY_ADMIN_PORT=9092",
    ] {
        assert!(env.contains(&line.to_owned()), "{env:?}");
    }
}

#[test]
fn automatic_ports_avoid_those_of_containers_and_init_containers() {
    let mut pod = pod();
    let ports = json!([{"containerPort": 5000}, {"containerPort": 9801}]);
    pod.0["spec"]["initContainers"] = json!([{"name": "mesh", "ports": ports}]);
    pod.0["spec"]["containers"][0]["ports"] = json!([{"containerPort": 5001}]);
    let pod = injected_into(pod, &[&proxy("db", json!({}))]);
    assert_eq!(env(named(&pod, "app"))[0], "PORT_db=5002");
    assert_eq!(
        named(&pod, "csql-shop-db")["ports"][0]["containerPort"],
        9802
    );
}

#[test]
fn each_proxy_declares_its_own_health_port() {
    let wanted = [("a", 9803), ("b", 9801), ("c", 9802)];
    let proxies = wanted.map(|(name, port)| proxy(name, health(port)));
    let pod = injected(&proxies.each_ref());
    for (name, port) in wanted {
        let ports = &named(&pod, &format!("csql-shop-{name}"))["ports"];
        assert_eq!(ports, &json!([{"containerPort": port, "protocol": "TCP"}]));
    }
}
