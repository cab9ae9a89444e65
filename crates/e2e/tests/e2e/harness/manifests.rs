//! The smallest valid manifest of each kind that the tests use.

use serde_json::{Value, json};

use super::{
    HOLD,
    object::{Object, Selection, plural},
};

pub fn cluster_scoped(api_version: &str, kind: &str, name: &str) -> Object {
    Object(json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}}))
}

/// A class whose volumes [`super::storage_driver`] provides.
pub fn storage_class(name: &str, reclaim_policy: &str) -> Object {
    cluster_scoped("storage.k8s.io/v1", "StorageClass", name)
        .with(json!({"provisioner": "e2e.example/disks", "reclaimPolicy": reclaim_policy}))
}

/// The patch that makes these a Component's objects.
pub fn declaring(objects: &[&Object]) -> Value {
    json!({"spec": {"objects": objects}})
}

/// Makes the manifests of one namespace.
#[derive(Clone)]
pub struct Namespace(pub String);

impl Namespace {
    pub fn manifest(&self) -> Object {
        cluster_scoped("v1", "Namespace", &self.0)
    }

    pub fn all(&self, api_version: &str, kind: &str) -> Selection {
        Selection::all(api_version, kind, &self.0)
    }

    pub fn object(&self, api_version: &str, kind: &str, name: &str) -> Object {
        cluster_scoped(api_version, kind, name).with(json!({"metadata": {"namespace": self.0}}))
    }

    pub fn config_map(&self, name: &str) -> Object {
        self.object("v1", "ConfigMap", name).holding("first")
    }

    pub fn secret(&self, name: &str, key: &str, value: &str) -> Object {
        self.object("v1", "Secret", name)
            .with(json!({"stringData": {key: value}}))
    }

    /// Selects the pods of the workload of the same name.
    pub fn service(&self, name: &str) -> Object {
        self.object("v1", "Service", name)
            .with(json!({"spec": {"selector": {"app": name}, "ports": [{"port": 443}]}}))
    }

    pub fn load_balancer(&self, name: &str) -> Object {
        self.service(name)
            .with(json!({"spec": {"type": "LoadBalancer"}}))
    }

    pub fn claim(&self, name: &str) -> Object {
        self.object("v1", "PersistentVolumeClaim", name)
            .with(json!({"spec": claim_spec()}))
    }

    pub fn deployment(&self, name: &str) -> Object {
        self.workload("apps/v1", "Deployment", name)
            .with(json!({"spec": {"selector": {"matchLabels": {"app": name}}}}))
    }

    /// Generates the claim `data-NAME-0`.
    pub fn stateful_set(&self, name: &str, class: &str) -> Object {
        let claim = Object(json!({"metadata": {"name": "data"}, "spec": claim_spec()}))
            .with(json!({"spec": {"storageClassName": class}}));
        self.deployment(name).with(json!({
            "kind": "StatefulSet",
            "spec": {"serviceName": name, "volumeClaimTemplates": [claim]},
        }))
    }

    pub fn job(&self, name: &str) -> Object {
        self.workload("batch/v1", "Job", name)
            .with(json!({"spec": {"backoffLimit": 0}}))
            .with_pods(json!({"spec": {"restartPolicy": "Never"}}))
    }

    fn workload(&self, api_version: &str, kind: &str, name: &str) -> Object {
        self.object(api_version, kind, name).with_pods(json!({
            "metadata": {"labels": {"app": name}},
            "spec": {"containers": [{"name": "main", "image": "app.example/main:1"}]},
        }))
    }
}

fn claim_spec() -> Value {
    json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}})
}

impl Object {
    /// A ConfigMap with this as its [`Self::value`].
    pub fn holding(&self, value: &str) -> Self {
        self.with(json!({"data": {"value": value}}))
    }

    pub fn value(&self) -> &str {
        self.text("/data/value")
    }

    pub fn with_pods(&self, template: Value) -> Self {
        self.with(json!({"spec": {"template": template}}))
    }

    /// A workload whose pods stay Pending until the test creates this ConfigMap.
    ///
    /// The gate is no input: recording its digest would be one more write, whenever it opens.
    pub fn starting_after(&self, gate: &Self) -> Self {
        let volume = json!({"name": "gate", "configMap": {"name": gate.name()}});
        self.with_pods(json!({"spec": {"volumes": [volume]}}))
            .annotated("windlass.dev/rollout", "disabled")
    }

    /// A workload that takes its environment from this ConfigMap or Secret.
    pub fn reading(&self, source: &Self) -> Self {
        let reference = match source.text("/kind") {
            "Secret" => "secretRef",
            _ => "configMapRef",
        };
        self.with_container(json!({"envFrom": [{reference: {"name": source.name()}}]}))
    }

    /// A workload whose pods mount this claim.
    pub fn mounting(&self, claim: &Self) -> Self {
        let volume = json!({"name": "data", "persistentVolumeClaim": {"claimName": claim.name()}});
        self.with_pods(json!({"spec": {"volumes": [volume]}}))
    }

    pub fn running(&self, image: &str) -> Self {
        self.with_container(json!({"image": image}))
    }

    pub fn image(&self) -> &str {
        self.text("/spec/template/spec/containers/0/image")
    }

    pub fn with_container(&self, patch: Value) -> Self {
        let container = Self(self["spec"]["template"]["spec"]["containers"][0].clone());
        self.with_pods(json!({"spec": {"containers": [container.with(patch)]}}))
    }

    /// A workload whose pods, once deleted, linger until the test releases them.
    pub fn lingering(&self) -> Self {
        self.with_pods(json!({"metadata": {"finalizers": [HOLD]}}))
    }

    /// A workload whose pods never become ready, or fail if they are a Job's.
    pub fn failing(&self) -> Self {
        self.with_pods(json!({"metadata": {"annotations": {"sim/fail": "true"}}}))
    }

    pub fn pods(&self) -> Selection {
        Selection::all("v1", "Pod", self.text("/metadata/namespace")).labelled("app", self.name())
    }
}

/// The namespaced kind `Widget`, in a group of the test's own.
#[derive(Clone)]
pub struct CustomKind {
    pub group: String,
}

impl CustomKind {
    const KIND: &str = "Widget";

    /// A CRD that promises no status.
    pub fn crd(&self) -> Object {
        self.crd_with(json!({}))
    }

    /// A CRD that promises a Ready condition.
    pub fn crd_with_status(&self) -> Object {
        let ready = r#".status.conditions[?(@.type=="Ready")].status"#;
        self.crd_with(json!({
            "subresources": {"status": {}},
            "additionalPrinterColumns": [{"name": "Ready", "type": "string", "jsonPath": ready}],
        }))
    }

    fn crd_with(&self, version: Value) -> Object {
        crd(&self.group, Self::KIND, version)
    }

    pub fn resource(&self, namespace: &Namespace, name: &str) -> Object {
        namespace
            .object(&format!("{}/v1", self.group), Self::KIND, name)
            .with(json!({"spec": {"size": 1}}))
    }
}

/// A namespaced kind at `v1` that takes any fields. `version` adds to that version.
pub fn crd(group: &str, kind: &str, version: Value) -> Object {
    let schema = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    let version = Object(version).with(json!({
        "name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": schema},
    }));
    let plural = plural(kind);
    let name = format!("{plural}.{group}");
    cluster_scoped("apiextensions.k8s.io/v1", "CustomResourceDefinition", &name).with(json!({
        "spec": {
            "group": group,
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": plural},
            "versions": [version],
        },
    }))
}
