//! The CRDs: supersets of the originals', with the fork's webhook restated as rules.

use kube::CustomResourceExt;
use serde_json::{Value, json};
use windlass_engine::{
    Object,
    system::{OPERATOR_FINALIZER_ANNOTATION, REVISION_ANNOTATION},
};

use super::{Config, Stack};
use crate::{ApiGroup, inputs::ONE_TEMPLATE};

/// Raise it with every change of a schema, or no cluster gets the change.
const REVISION: u32 = 2;
const SCHEMA: &str = "/spec/versions/0/schema/openAPIV3Schema";

/// The CRDs that must be established before the controller starts.
pub const CRDS: [&str; 3] = [
    "stacks.cloudformation.linki.space",
    "stacks.cloudformation.services.k8s.aws.cuppett.dev",
    "configs.services.k8s.aws.cuppett.dev",
];

/// The CustomResourceDefinitions of both Stacks, and of `Config`.
pub fn definitions() -> Vec<Object> {
    let stacks = ApiGroup::ALL.into_iter().map(stack);
    stacks.chain([base(json!(Config::crd()))]).collect()
}

fn base(crd: Value) -> Object {
    let mut crd = Object(crd);
    crd.set_annotation(REVISION_ANNOTATION, &REVISION.to_string());
    // The originals let an object have no spec, and its finalizer must be removable.
    if let Some(Value::Object(schema)) = crd.0.pointer_mut(SCHEMA) {
        schema.remove("required");
    }
    crd
}

fn stack(api_group: ApiGroup) -> Object {
    let mut crd = base(json!(Stack::crd()));
    crd.set(&["metadata", "name"], api_group.crd());
    crd.set(&["spec", "group"], api_group.group());
    let finalizers = api_group.finalizers().join(",");
    crd.set_annotation(OPERATOR_FINALIZER_ANNOTATION, &finalizers);
    if let Some(schema) = crd.0.pointer_mut(SCHEMA) {
        schema["x-kubernetes-validations"] = transition_rules();
        schema["properties"]["spec"]["x-kubernetes-validations"] = json!([{
            "rule": "[self.?template.orValue('') != '', self.?templateUrl.orValue('') != '', has(self.templateFrom)].exists_one(it, it)",
            "message": ONE_TEMPLATE,
        }]);
    }
    crd
}

/// No message says "immutable": tools take that word as leave to delete the object and make it again.
fn transition_rules() -> Value {
    const HAS_NO_STACK: &str = "(has(oldSelf.status) && oldSelf.status.stackID == '' && (!has(oldSelf.status.attempt) || (oldSelf.status.attempt.outcome == 'Refused' && oldSelf.status.attempt.repeats == 0)))";
    let fixed = |field: &str| {
        let (now, before) = (is_set("self.spec", field), is_set("oldSelf.spec", field));
        let same = format!("self.spec.{field} == oldSelf.spec.{field}");
        json!({
            "rule": format!("({now} ? {before} && {same} : !{before}) || {HAS_NO_STACK}"),
            "message": format!("{field} is fixed once the stack may exist"),
            "fieldPath": format!(".spec.{field}"),
        })
    };
    let [now, before, reported] =
        ["self.spec", "oldSelf.spec", "oldSelf.status"].map(|it| is_set(it, "roleArn"));
    let role = json!({
        "rule": format!("{now} || !{before} || !{reported}"),
        "message": "roleArn cannot be removed: AWS goes on using a stack's role",
        "fieldPath": ".spec.roleArn",
    });
    json!([
        fixed("stackName"),
        fixed("region"),
        fixed("onFailure"),
        role
    ])
}

/// With optional selection the server could not bound a comparison's cost.
fn is_set(parent: &str, field: &str) -> String {
    format!("(has({parent}) && has({parent}.{field}) && {parent}.{field} != '')")
}

#[cfg(test)]
mod tests {
    use windlass_engine::digest::sha256_hex;

    use super::*;

    #[test]
    fn the_gate_waits_for_every_crd() {
        assert_eq!(Vec::from_iter(definitions().iter().map(Object::name)), CRDS);
    }

    #[test]
    fn a_changed_schema_has_a_new_revision() {
        let specs = Vec::from_iter(definitions().iter().map(|it| it.0["spec"].clone()));
        assert_eq!(
            (
                REVISION,
                &sha256_hex(json!(specs).to_string().as_bytes())[..16]
            ),
            (2, "75e741b0b5197923"),
            "raise REVISION, then update this pair"
        );
    }
}
