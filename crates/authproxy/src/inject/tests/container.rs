//! What one proxy's container holds.

use super::*;

const QUIT: &str = "CSQL_PROXY_QUIT_URLS=http://localhost:9091/quitquitquit";
const AGENT: &str = concat!(
    "USER_AGENT=cloud-sql-proxy-operator/",
    env!("CARGO_PKG_VERSION")
);

/// The variables before the shared ones, without their prefix.
fn own_env(container: &Value) -> Vec<String> {
    let all = env(container);
    let own = all.iter().map_while(|it| it.strip_prefix("CSQL_PROXY_"));
    own.map(str::to_owned).collect()
}

#[test]
fn the_default_container_is_the_originals_without_its_pre_stop_hook_and_capabilities() {
    let mut container = sidecar(json!({}));
    let (own, all) = (own_env(&container), env(&container));
    let expected = [
        "HTTP_PORT=9801",
        "HTTP_ADDRESS=0.0.0.0",
        "HEALTH_CHECK=true",
        "EXIT_ZERO_ON_SIGTERM=true",
        "QUITQUITQUIT=true",
        "ADMIN_PORT=9091",
        AGENT,
        "STRUCTURED_LOGS=true",
    ];
    assert_eq!(own, expected);
    assert_eq!(all[own.len()..], ["PORT_db=5000", QUIT]);
    container.as_object_mut().unwrap().remove("env");
    let expected = json!({
        "name": "csql-shop-db",
        "image": IMAGE,
        "imagePullPolicy": "IfNotPresent",
        "restartPolicy": "Always",
        "args": ["acme:europe-west4:orders?port=5000"],
        "ports": [{"containerPort": 9801, "protocol": "TCP"}],
        "startupProbe": {"httpGet": {"path": "/startup", "port": 9801}, "periodSeconds": 1, "failureThreshold": 60, "timeoutSeconds": 10},
        "livenessProbe": {"httpGet": {"path": "/liveness", "port": 9801}, "periodSeconds": 10, "failureThreshold": 3, "timeoutSeconds": 10},
        "resources": {"requests": {"cpu": "1", "memory": "2Gi"}},
        "securityContext": {"runAsNonRoot": true, "readOnlyRootFilesystem": true, "allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}},
    });
    assert_eq!(container, expected);
}

#[test]
fn settings_that_say_nothing_change_nothing() {
    for nothing in [
        json!({}),
        json!({"image": "", "rolloutStrategy": "None", "refreshStrategy": "background", "quiet": false}),
        json!({"maxConnections": 0, "maxSigtermDelay": 0, "minSigtermDelay": 0, "sqlAdminAPIEndpoint": ""}),
        json!({"telemetry": {"prometheus": false, "disableTraces": false, "disableMetrics": false}}),
        json!({"authentication": {"impersonationChain": []}}),
        json!({"resources": {"requests": {"cpu": 1, "memory": "2Gi"}}}),
    ] {
        let spelled_out = injected(&[&proxy("db", settings(nothing))]);
        assert_eq!(spelled_out, injected(&[&proxy("db", json!({}))]));
    }
}

#[test]
fn every_setting_becomes_a_variable_in_the_originals_order() {
    let container = sidecar(settings(json!({
        "telemetry": {
            "httpPort": 8100, "telemetrySampleRate": 40, "disableTraces": true, "disableMetrics": true, "prometheus": true,
            "prometheusNamespace": "sql", "telemetryProject": "watch", "telemetryPrefix": "shop", "quotaProject": "billing",
        },
        "adminServer": {"port": 8200, "enableAPIs": ["QuitQuitQuit", "Debug"]},
        "authentication": {"impersonationChain": ["app@acme.example", "ci@acme.example"]},
        "quiet": true, "refreshStrategy": "lazy", "sqlAdminAPIEndpoint": "https://sql.example",
        "maxConnections": 75, "maxSigtermDelay": 12, "minSigtermDelay": 3,
    })));
    let expected = [
        "HTTP_PORT=8100",
        "HTTP_ADDRESS=0.0.0.0",
        "HEALTH_CHECK=true",
        "EXIT_ZERO_ON_SIGTERM=true",
        "QUITQUITQUIT=true",
        "ADMIN_PORT=8200",
        "TELEMETRY_SAMPLE_RATE=40",
        "DISABLE_TRACES=true",
        "DISABLE_METRICS=true",
        "PROMETHEUS=true",
        "PROMETHEUS_NAMESPACE=sql",
        "TELEMETRY_PROJECT=watch",
        "TELEMETRY_PREFIX=shop",
        "QUOTA_PROJECT=billing",
        "DEBUG=true",
        "IMPERSONATE_SERVICE_ACCOUNT=app@acme.example,ci@acme.example",
        AGENT,
        "STRUCTURED_LOGS=true",
        "QUIET=true",
        "LAZY_REFRESH=true",
        "SQLADMIN_API_ENDPOINT=https://sql.example",
        "MAX_CONNECTIONS=75",
        "MAX_SIGTERM_DELAY=12s",
        "MIN_SIGTERM_DELAY=3s",
    ];
    assert_eq!(own_env(&container), expected);
    assert_eq!(container["startupProbe"]["httpGet"]["port"], 8100);
}

#[test]
fn a_prometheus_namespace_turns_prometheus_on() {
    let container = sidecar(settings(
        json!({"telemetry": {"prometheusNamespace": "sql"}}),
    ));
    assert!(own_env(&container).contains(&"PROMETHEUS=true".to_owned()));
}

#[test]
fn each_instance_is_one_argument_with_sorted_parameters() {
    let pair = |field: &str| json!([{"connectionString": "a:b:c", field: true}, {"connectionString": "a:b:d", field: false}]);
    for (given, expected) in [
        (
            json!([{"port": 6432}]),
            json!(["acme:europe-west4:orders?port=6432"]),
        ),
        (
            json!([{"port": 5000}]),
            json!(["acme:europe-west4:orders?port=5000"]),
        ),
        (
            json!([{"connectionString": "orders.acme.example", "port": 6432}]),
            json!(["orders.acme.example?port=6432"]),
        ),
        (
            json!([{"connectionString": "a:b:c"}, {"connectionString": "a:b:d"}]),
            json!(["a:b:c?port=5000", "a:b:d?port=5001"]),
        ),
        (
            json!([{"connectionString": "a:b:c"}, {"connectionString": "a:b:c"}]),
            json!(["a:b:c?port=5000", "a:b:c?port=5000"]),
        ),
        (
            pair("autoIAMAuthN"),
            json!([
                "a:b:c?auto-iam-authn=true&port=5000",
                "a:b:d?auto-iam-authn=false&port=5001"
            ]),
        ),
        (
            pair("privateIP"),
            json!([
                "a:b:c?port=5000&private-ip=true",
                "a:b:d?port=5001&private-ip=false"
            ]),
        ),
        (
            pair("psc"),
            json!(["a:b:c?port=5000&psc=true", "a:b:d?port=5001&psc=false"]),
        ),
        (
            json!([{"connectionString": "a:b:c", "unixSocketPath": "/run/sql/c", "psc": true}]),
            json!(["a:b:c?psc=true&unix-socket-path=/run/sql/c"]),
        ),
    ] {
        assert_eq!(sidecar(instances(given))["args"], expected);
    }
}

#[test]
fn an_image_resources_and_a_security_context_replace_the_defaults_whole() {
    for (field, value) in [
        ("image", json!("mirror.example/proxy:7")),
        ("resources", json!({"limits": {"memory": "300Mi"}})),
        ("resources", json!({})),
        (
            "securityContext",
            json!({"runAsUser": 70, "capabilities": {"drop": ["ALL"]}, "newer": 1}),
        ),
    ] {
        assert_eq!(sidecar(settings(json!({field: value})))[field], value);
    }
    assert_eq!(
        sidecar(settings(json!({"maxConnections": 9})))["image"],
        IMAGE
    );
}

#[test]
fn the_proxy_gets_a_seccomp_profile_only_in_a_pod_that_sets_them_by_container() {
    let own = json!({"seccompProfile": {"type": "Localhost", "localhostProfile": "own.json"}});
    let none = json!({});
    for (of_pod, of_container, expected) in [
        (&none, &none, Value::Null),
        (&own, &none, Value::Null),
        (&own, &own, Value::Null),
        (&none, &own, json!({"type": "RuntimeDefault"})),
    ] {
        let mut pod = pod();
        pod.0["spec"]["securityContext"] = of_pod.clone();
        pod.0["spec"][CONTAINERS][0]["securityContext"] = of_container.clone();
        let pod = injected_into(pod, &[&proxy("db", json!({}))]);
        let context = &named(&pod, "csql-shop-db")["securityContext"];
        assert_eq!(context["seccompProfile"], expected);
    }
}

#[test]
fn a_given_container_is_copied_and_its_instances_yield_nothing() {
    let given = json!({"name": "mine", "image": "own:1", "command": ["/proxy"], "newer": true});
    let mut patch =
        instances(json!([{"port": 3000, "portEnvName": "P"}, {"unixSocketPath": "/run/a"}]));
    patch["authProxyContainer"] = json!({"container": given, "image": "unused:1"});
    let mut pod = pod();
    inject(&mut pod, &[&proxy("db", patch)], &defaults(false)).unwrap();
    let quit = json!([{"name": "CSQL_PROXY_QUIT_URLS"}]);
    let expected = json!({"name": "csql-shop-db", "image": "own:1", "command": ["/proxy"], "newer": true, "env": quit});
    assert_eq!(named(&pod, "csql-shop-db"), &expected);
    assert_eq!(named(&pod, "app")["env"], quit);
    assert_eq!(pod.0["spec"].get("volumes"), None);
}

#[test]
fn a_given_container_does_not_block_the_pods_start() {
    let container = sidecar(settings(json!({"container": {"image": "own:1"}})));
    assert_eq!(container["restartPolicy"], "Always");
    let [spelled_out, left_out] = [json!({"restartPolicy": "Always"}), json!({})]
        .map(|it| injected(&[&proxy("db", settings(json!({"container": it})))]));
    assert_eq!(spelled_out, left_out);
}
