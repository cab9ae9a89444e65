//! The CRD: a superset of the original's with the same defaults, so that replacing it raises no generation.

use kube::CustomResourceExt;
use serde_json::{Value, json};
use windlass_engine::{
    GroupKind, Object, Resource,
    system::{OPERATOR_FINALIZER_ANNOTATION, REVISION_ANNOTATION},
};

use super::AuthProxyWorkload;

/// Raise it with every change of the schema, or no cluster gets the change.
const REVISION: u32 = 1;
const SCHEMA: &str = "/spec/versions/0/schema/openAPIV3Schema";

/// The kind.
pub const KIND: GroupKind = GroupKind::known("cloudsql.cloud.google.com", "AuthProxyWorkload");

/// The CRDs that must be established before the controller starts.
pub const CRDS: [&str; 1] = ["authproxyworkloads.cloudsql.cloud.google.com"];

/// Holds an AuthProxyWorkload until its proxy has left the pods.
pub const FINALIZER: &str = "cloudsql.cloud.google.com/AuthProxyWorkload-finalizer";

/// Where AuthProxyWorkloads are served.
pub fn resource() -> Resource {
    Resource::built_in(KIND)
}

/// The CustomResourceDefinition of AuthProxyWorkload.
pub fn definitions() -> Vec<Object> {
    let mut crd = Object(json!(AuthProxyWorkload::crd()));
    crd.set_annotation(REVISION_ANNOTATION, &REVISION.to_string());
    crd.set_annotation(OPERATOR_FINALIZER_ANNOTATION, FINALIZER);
    crd.set(&["spec", "conversion", "strategy"], "None");
    if let Some(Value::Object(schema)) = crd.0.pointer_mut(SCHEMA) {
        // The original lets an object have no spec, and its finalizer must be removable.
        schema.remove("required");
        if let Some(properties) = schema.get_mut("properties") {
            complete(&mut properties["spec"]);
        }
    }
    vec![crd]
}

fn complete(spec: &mut Value) {
    drop_derived_defaults(spec);
    spec["required"] = json!(["instances", "workloadSelector"]);
    let fields = &mut spec["properties"];
    fields["instances"]["items"]["required"] = json!(["connectionString"]);
    let selector = &mut fields["workloadSelector"];
    selector["required"] = json!(["kind"]);
    selector["properties"]["selector"]["x-kubernetes-map-type"] = json!("atomic");
    let settings = &mut fields["authProxyContainer"]["properties"];
    settings["rolloutStrategy"]["default"] = json!("Workload");
    settings["refreshStrategy"]["default"] = json!("background");
    settings["container"]["properties"] = container_defaults();
}

/// The server would store every zero value that is derived as a default, and every null.
fn drop_derived_defaults(schema: &mut Value) {
    let Value::Object(schema) = schema else {
        return;
    };
    schema.remove("default");
    schema.remove("nullable");
    if let Some(items) = schema.get_mut("items") {
        drop_derived_defaults(items);
    }
    if let Some(Value::Object(properties)) = schema.get_mut("properties") {
        properties.values_mut().for_each(drop_derived_defaults);
    }
}

/// The fields of a Container that have a default in a CRD generated from Kubernetes' types.
fn container_defaults() -> Value {
    let open = |properties: Value| json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true, "properties": properties});
    let list = |properties: Value| json!({"type": "array", "items": open(properties)});
    let text = |default: &str| json!({"type": "string", "default": default});
    let reference = open(json!({"name": text("")}));
    let probe = open(json!({"grpc": open(json!({"service": text("")}))}));
    let source = open(json!({
        "configMapKeyRef": reference,
        "secretKeyRef": reference,
        "fileKeyRef": open(json!({"optional": {"type": "boolean", "default": false}})),
    }));
    json!({
        "env": list(json!({"valueFrom": source})),
        "envFrom": list(json!({"configMapRef": reference, "secretRef": reference})),
        "ports": list(json!({"protocol": text("TCP")})),
        "livenessProbe": probe,
        "readinessProbe": probe,
        "startupProbe": probe,
    })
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
        let digest = sha256_hex(definitions()[0].0["spec"].to_string().as_bytes());
        assert_eq!(
            (REVISION, &digest[..16]),
            (1, "8f6b654552d820f9"),
            "raise REVISION, then update this pair"
        );
    }
}
