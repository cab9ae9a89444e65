//! The operator's ServiceAccount, roles and role bindings.

use serde_json::{Value, json};
use windlass_api::names::SYSTEM_NAMESPACE;
use windlass_engine::{Object, kinds::RBAC};

use crate::{
    Controllers, OPERATOR, object,
    options::Pairs,
    rbac::{COMMON, ELECTION, Rule},
};

pub fn objects(controllers: &Controllers, annotations: &Pairs) -> Vec<Object> {
    let mut objects = vec![account(OPERATOR, annotations)];
    objects.extend(grant(
        OPERATOR,
        "Role",
        SYSTEM_NAMESPACE,
        OPERATOR,
        ELECTION,
    ));
    objects.extend(grant(OPERATOR, "ClusterRole", "", OPERATOR, COMMON));
    for controller in controllers.chosen() {
        let name = format!("{OPERATOR}-{}", controller.name());
        let (in_cluster, in_namespace) = controller.rules();
        objects.extend(grant(OPERATOR, "ClusterRole", "", &name, in_cluster));
        if !in_namespace.is_empty() {
            objects.extend(grant(
                OPERATOR,
                "Role",
                SYSTEM_NAMESPACE,
                &name,
                in_namespace,
            ));
        }
    }
    objects
}

pub fn account(name: &str, annotations: &Pairs) -> Object {
    let mut account = object("v1", "ServiceAccount", SYSTEM_NAMESPACE, name);
    for (key, value) in annotations {
        account.set_annotation(key, value);
    }
    account
}

/// A role, and its binding to a ServiceAccount.
pub fn grant(
    account: &str,
    kind: &str,
    namespace: &str,
    name: &str,
    rules: &[Rule],
) -> [Object; 2] {
    let version = format!("{RBAC}/v1");
    let mut role = object(&version, kind, namespace, name);
    role.set(&["rules"], Vec::from_iter(rules.iter().map(rule)));
    let mut binding = object(&version, &format!("{kind}Binding"), namespace, name);
    let role_ref = json!({"apiGroup": RBAC, "kind": kind, "name": name});
    binding.set(&["roleRef"], role_ref);
    let account = json!({"kind": "ServiceAccount", "namespace": SYSTEM_NAMESPACE, "name": account});
    binding.set(&["subjects"], [account]);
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
