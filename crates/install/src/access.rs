//! The operator's ServiceAccount, and its rights.

use serde_json::{Value, json};
use windlass_api::names::SYSTEM_NAMESPACE;
use windlass_engine::Object;

use crate::{Controllers, OPERATOR, object, options::Pairs, rights::Rule};

const RBAC: &str = "rbac.authorization.k8s.io";

/// What the operator needs with any controllers: the gate's watch, its Lease's namespace, and Events.
const EVERYWHERE: &[Rule] = &[
    Rule {
        groups: &["apiextensions.k8s.io"],
        resources: &["customresourcedefinitions"],
        names: &[],
        verbs: &["get", "list", "watch"],
    },
    Rule {
        groups: &[""],
        resources: &["namespaces"],
        names: &[SYSTEM_NAMESPACE],
        verbs: &["get", "create", "patch"],
    },
    Rule {
        groups: &["", "events.k8s.io"],
        resources: &["events"],
        names: &[],
        verbs: &["create", "patch"],
    },
];

const ELECTION: &[Rule] = &[Rule {
    groups: &["coordination.k8s.io"],
    resources: &["leases"],
    names: &["operator"],
    verbs: &["get", "list", "watch", "create", "update", "patch"],
}];

pub fn objects(controllers: &Controllers, annotations: &Pairs) -> Vec<Object> {
    let mut account = object("v1", "ServiceAccount", SYSTEM_NAMESPACE, OPERATOR);
    for (key, value) in annotations {
        account.set_annotation(key, value);
    }
    let mut objects = vec![account];
    objects.extend(grant("Role", SYSTEM_NAMESPACE, OPERATOR, ELECTION));
    objects.extend(grant("ClusterRole", "", OPERATOR, EVERYWHERE));
    for controller in controllers.chosen() {
        let (name, needs) = (
            format!("{OPERATOR}-{}", controller.name()),
            controller.needs(),
        );
        objects.extend(grant("ClusterRole", "", &name, needs.rules));
        if !needs.own_rules.is_empty() {
            objects.extend(grant("Role", SYSTEM_NAMESPACE, &name, needs.own_rules));
        }
    }
    objects
}

/// A role, and its binding to the ServiceAccount.
fn grant(kind: &str, namespace: &str, name: &str, rules: &[Rule]) -> [Object; 2] {
    let version = format!("{RBAC}/v1");
    let mut role = object(&version, kind, namespace, name);
    role.set(&["rules"], Vec::from_iter(rules.iter().map(rule)));
    let mut binding = object(&version, &format!("{kind}Binding"), namespace, name);
    let role_ref = json!({"apiGroup": RBAC, "kind": kind, "name": name});
    binding.set(&["roleRef"], role_ref);
    binding.set(
        &["subjects"],
        json!([{"kind": "ServiceAccount", "namespace": SYSTEM_NAMESPACE, "name": OPERATOR}]),
    );
    [role, binding]
}

fn rule(rule: &Rule) -> Value {
    let mut value =
        json!({"apiGroups": rule.groups, "resources": rule.resources, "verbs": rule.verbs});
    if !rule.names.is_empty() {
        value["resourceNames"] = json!(rule.names);
    }
    value
}
