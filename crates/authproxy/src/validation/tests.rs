use serde_json::{Value, json};

use super::*;
use crate::samples::*;

/// The fields at fault, without the `prefix` that all have.
#[track_caller]
fn assert_errors(errors: Vec<FieldError>, prefix: &str, expected: &[&str]) {
    let expected = Vec::from_iter(expected.iter().map(|it| format!("{prefix}{it}")));
    let fields = Vec::from_iter(errors.iter().map(|it| it.field.clone()));
    assert_eq!(fields, expected, "{errors:?}");
}

fn created(patch: Value) -> Vec<FieldError> {
    errors(&declared("db", patch), None)
}

fn updated(old: Value, new: Value) -> Vec<FieldError> {
    errors(&declared("db", new), Some(&declared("db", old)))
}

fn selecting(selector: Value) -> Value {
    json!({"workloadSelector": {"name": null, "selector": selector}})
}

#[test]
fn an_instance_needs_one_way_to_listen() {
    assert_errors(created(instances(json!([]))), "spec", &[".instances"]);
    for (instance, expected) in [
        (json!({"port": 1}), &[][..]),
        (json!({"port": 65535}), &[]),
        (json!({"portEnvName": "db.port-1"}), &[]),
        (json!({"unixSocketPath": "/run/sql"}), &[]),
        (json!({}), &[""]),
        (json!({"port": -5}), &[".port"]),
        (json!({"port": 65536}), &[".port"]),
        (json!({"unixSocketPath": "run/sql"}), &[".unixSocketPath"]),
        (
            json!({"unixSocketPath": "/run/sql", "port": 7000}),
            &[".unixSocketPath"],
        ),
        (
            json!({"unixSocketPath": "/run/sql", "portEnvName": "P"}),
            &[".unixSocketPath"],
        ),
        (json!({"portEnvName": "9LIVES"}), &[".portEnvName"]),
        (json!({"portEnvName": "..up"}), &[".portEnvName"]),
        (json!({"hostEnvName": "A=B"}), &[".hostEnvName", ""]),
        (
            json!({"unixSocketPath": "/run/sql", "unixSocketPathEnvName": "A B"}),
            &[".unixSocketPathEnvName"],
        ),
    ] {
        assert_errors(
            created(instances(json!([instance]))),
            "spec.instances[0]",
            expected,
        );
    }
}

#[test]
fn a_connection_string_is_a_connection_name_or_a_dns_name() {
    let errors = |text| created(instances(json!([{"connectionString": text, "port": 7000}])));
    for valid in [
        ORDERS,
        "acme.example:shop:us-east1:orders",
        "orders.acme.example",
        "orders.acme.",
    ] {
        assert_errors(errors(valid), "", &[]);
    }
    for invalid in [
        "",
        "orders",
        "two words?",
        "acme:orders",
        "acme::orders",
        "Orders.acme.example",
    ] {
        assert_errors(errors(invalid), "spec.instances[0].", &["connectionString"]);
    }
}

#[test]
fn a_selector_has_a_supported_kind_and_either_a_name_or_labels() {
    let term = |term: Value| selecting(json!({"matchExpressions": [term]}));
    let with = |selector: Value| json!({"workloadSelector": selector});
    let (labels, first) = (".selector.matchLabels", ".selector.matchExpressions[0]");
    for (patch, expected) in [
        (json!({}), &[][..]),
        (
            selecting(json!({"matchLabels": {"acme.example/tier": "front"}})),
            &[],
        ),
        (selecting(json!({})), &[]),
        (with(json!({"kind": "CronJob.v1.batch"})), &[]),
        (term(json!({"key": "tier", "operator": "Exists"})), &[]),
        (
            with(json!({"selector": {"matchLabels": {"tier": "front"}}})),
            &[""],
        ),
        (with(json!({"name": null})), &[""]),
        (with(json!({"kind": "Service"})), &[".kind"]),
        (with(json!({"kind": null})), &[".kind"]),
        (
            selecting(json!({"matchLabels": {"a/b/c": "two words"}})),
            &[labels, labels],
        ),
        (term(json!({"key": "tier", "operator": "In"})), &[first]),
        (
            term(json!({"key": "tier", "operator": "Exists", "values": ["a"]})),
            &[first],
        ),
        (term(json!({"key": "tier", "operator": "Like"})), &[first]),
    ] {
        assert_errors(created(patch), "spec.workloadSelector", expected);
    }
}

#[test]
fn settings_are_checked() {
    let admin = |server: Value| json!({"adminServer": server});
    for (given, expected) in [
        (
            admin(json!({"port": 8200, "enableAPIs": ["Debug"]})),
            &[][..],
        ),
        (
            json!({"authentication": {"impersonationChain": ["a@acme.example", "b@acme.example"]}}),
            &[],
        ),
        (
            json!({"resources": {"requests": {"cpu": 2}}, "container": {"newer": 1}}),
            &[],
        ),
        (
            admin(json!({"enableAPIs": ["Debug"]})),
            &["adminServer.port"],
        ),
        (
            admin(json!({"port": 70000, "enableAPIs": ["Debug"]})),
            &["adminServer.port"],
        ),
        (admin(json!({"port": 8200})), &["adminServer.enableAPIs"]),
        (
            admin(json!({"port": 8200, "enableAPIs": ["Debug", "Trace"]})),
            &["adminServer.enableAPIs[1]"],
        ),
        (
            json!({"telemetry": {"httpPort": 0}}),
            &["telemetry.httpPort"],
        ),
        (
            json!({"container": {"args": "-v"}, "securityContext": {"runAsUser": "root"}}),
            &["container", "securityContext"],
        ),
    ] {
        assert_errors(
            created(settings(given)),
            "spec.authProxyContainer.",
            expected,
        );
    }
}

#[test]
fn all_errors_are_reported_at_once() {
    let patch = json!({"workloadSelector": {"kind": "Node"}, "instances": []});
    let expected = [
        "metadata.name",
        "spec.workloadSelector.kind",
        "spec.instances",
    ];
    assert_errors(
        errors(&declared(&"n".repeat(64), patch), None),
        "",
        &expected,
    );
    assert_errors(errors(&declared(&"n".repeat(63), json!({})), None), "", &[]);
    assert_errors(created(json!({"instances": "all"})), "", &["spec"]);
}

#[test]
fn instances_may_change_but_the_selector_may_not() {
    let tier = |tier: &str| selecting(json!({"matchLabels": {"tier": tier}}));
    let two = instances(json!([{"port": 7000}, {"connectionString": STOCK, "port": 7001}]));
    for (old, new, expected) in [
        (json!({}), two.clone(), &[][..]),
        (two, json!({}), &[]),
        (
            selecting(json!({})),
            selecting(json!({"matchLabels": {}})),
            &[],
        ),
        (
            json!({}),
            json!({"workloadSelector": {"kind": "DaemonSet"}}),
            &["kind"],
        ),
        (
            json!({}),
            json!({"workloadSelector": {"name": "api"}}),
            &["name"],
        ),
        (tier("front"), tier("back"), &["selector"]),
    ] {
        assert_errors(updated(old, new), "spec.workloadSelector.", expected);
    }
}

#[test]
fn the_effective_rollout_strategy_may_not_change() {
    let strategy = |name: &str| settings(json!({"rolloutStrategy": name}));
    for (old, new, expected) in [
        (json!({}), strategy("Workload"), &[][..]),
        (json!({}), strategy("None"), &["rolloutStrategy"]),
        (strategy("Workload"), strategy("None"), &["rolloutStrategy"]),
        (strategy("None"), json!({}), &["rolloutStrategy"]),
    ] {
        assert_errors(updated(old, new), "spec.authProxyContainer.", expected);
    }
}

#[test]
fn an_invalid_object_can_lose_its_finalizer() {
    let new = declared("db", json!({"instances": []}));
    let mut old = new.clone();
    old.set(&["metadata", "finalizers"], vec![crate::FINALIZER]);
    assert_errors(errors(&new, Some(&old)), "", &[]);
}

#[test]
fn what_cannot_work_is_accepted_with_a_warning() {
    let kind = |kind: &str| json!({"workloadSelector": {"kind": kind}});
    for sound in [
        "Deployment",
        "Deployment.apps",
        "Deployment.v1.apps",
        "Pod.v1",
    ] {
        assert_eq!(warnings(&proxy("db", kind(sound))), [""; 0]);
    }
    for (patch, word) in [
        (
            instances(json!([{"port": 7000, "psc": true, "privateIP": true}])),
            "psc and privateIP",
        ),
        (
            instances(json!([{"port": 7000}, {"connectionString": STOCK, "port": 7000}])),
            "PortConflict",
        ),
        (
            instances(json!([{"portEnvName": "DB", "hostEnvName": "DB"}])),
            "EnvVarConflict",
        ),
        (
            instances(json!([{"unixSocketPath": "/run/sql", "hostEnvName": "H"}])),
            "hostEnvName",
        ),
        (
            instances(json!([{"port": 7000, "unixSocketPathEnvName": "S"}])),
            "unixSocketPathEnvName",
        ),
        (
            kind("StatefulSet.apps.other.example"),
            "taken to mean StatefulSet.apps",
        ),
    ] {
        assert_errors(created(patch.clone()), "", &[]);
        let warnings = warnings(&proxy("db", patch));
        assert!(
            matches!(&warnings[..], [only] if only.contains(word)),
            "{warnings:?}"
        );
    }
}
