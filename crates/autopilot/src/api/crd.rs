//! The CRDs, with the fields and the defaults of k0s's.

use kube::CustomResourceExt;
use serde_json::{Value, json};
use windlass_engine::{
    GroupKind, Object, Resource,
    system::{OPERATOR_FINALIZER_ANNOTATION, REVISION_ANNOTATION},
};

use super::{ControlNode, FINALIZER, Plan, UPDATE_FINALIZER, UpdateConfig};

/// Raise it with every change of a schema, or no cluster gets the change.
const REVISION: u32 = 1;
const SCHEMA: &str = "/spec/versions/0/schema/openAPIV3Schema";

/// The CRDs that must be established before the controller or an agent starts.
pub const CRDS: [&str; 3] = [
    "plans.autopilot.k0sproject.io",
    "controlnodes.autopilot.k0sproject.io",
    "updateconfigs.autopilot.k0sproject.io",
];

/// Label of what k0s applies, and overwrites at each start.
pub const K0S_STACK_LABEL: &str = "k0s.k0sproject.io/stack";

fn resource(kind: &'static str) -> Resource {
    Resource {
        version: "v1beta2".to_owned(),
        ..Resource::cluster_scoped(GroupKind::known("autopilot.k0sproject.io", kind))
    }
}

/// Where Plans are served.
pub fn plans() -> Resource {
    resource("Plan")
}

/// Where ControlNodes are served.
pub fn control_nodes() -> Resource {
    resource("ControlNode")
}

/// Where UpdateConfigs are served.
pub fn update_configs() -> Resource {
    resource("UpdateConfig")
}

/// The three CustomResourceDefinitions.
pub fn definitions() -> Vec<Object> {
    let crds = [Plan::crd(), ControlNode::crd(), UpdateConfig::crd()];
    let [mut plan, mut control_node, mut update_config] = crds.map(|crd| {
        let mut crd = Object(json!(crd));
        crd.set_annotation(REVISION_ANNOTATION, &REVISION.to_string());
        crd.0.pointer_mut(SCHEMA).map(drop_nullable);
        crd
    });
    plan.set_annotation(OPERATOR_FINALIZER_ANNOTATION, FINALIZER);
    update_config.set_annotation(OPERATOR_FINALIZER_ANNOTATION, UPDATE_FINALIZER);
    if let Some(Value::Object(schema)) = control_node.0.pointer_mut(SCHEMA) {
        schema.remove("required");
        let properties = schema.get_mut("properties").and_then(Value::as_object_mut);
        properties.map(|it| it.remove("spec"));
    }
    vec![plan, control_node, update_config]
}

/// The server then drops a null, as it does under k0s's CRDs.
fn drop_nullable(schema: &mut Value) {
    if let Value::Object(fields) = schema {
        fields.remove("nullable");
        if let Some(Value::Array(choices)) = fields.get_mut("enum") {
            choices.retain(|it| !it.is_null());
        }
        fields.values_mut().for_each(drop_nullable);
    }
}

#[cfg(test)]
mod tests {
    use windlass_engine::digest::sha256_hex;

    use super::*;

    #[test]
    fn the_gate_waits_for_every_crd() {
        assert_eq!(Vec::from_iter(definitions().iter().map(Object::name)), CRDS);
        let served = [plans(), control_nodes(), update_configs()];
        assert_eq!(served.map(|it| it.plural + "." + &it.kind.group), CRDS);
    }

    #[test]
    fn a_changed_schema_has_a_new_revision() {
        let specs = Value::from_iter(definitions().into_iter().map(|it| it.0["spec"].clone()));
        assert_eq!(
            (REVISION, &sha256_hex(specs.to_string().as_bytes())[..16]),
            (1, "537b0ee1c4819bf8"),
            "raise REVISION, then update this pair"
        );
    }
}
