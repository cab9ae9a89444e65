//! What Windlass knows about Kubernetes' own kinds without asking a server.

use crate::{GroupKind, Object};

/// The API group of roles and their bindings.
pub const RBAC: &str = "rbac.authorization.k8s.io";

macro_rules! kinds {
    ($($name:ident = $group:literal $kind:literal;)*) => {$(
        #[doc = concat!("`", $kind, "`.")]
        pub const $name: GroupKind = GroupKind::known($group, $kind);
    )*};
}

kinds! {
    API_SERVICE = "apiregistration.k8s.io" "APIService";
    CLAIM = "" "PersistentVolumeClaim";
    CONFIG_MAP = "" "ConfigMap";
    CRD = "apiextensions.k8s.io" "CustomResourceDefinition";
    CRON_JOB = "batch" "CronJob";
    DAEMON_SET = "apps" "DaemonSet";
    DEPLOYMENT = "apps" "Deployment";
    JOB = "batch" "Job";
    LEASE = "coordination.k8s.io" "Lease";
    NAMESPACE = "" "Namespace";
    NODE = "" "Node";
    POD = "" "Pod";
    REPLICA_SET = "apps" "ReplicaSet";
    SECRET = "" "Secret";
    SERVICE = "" "Service";
    SERVICE_ACCOUNT = "" "ServiceAccount";
    STATEFUL_SET = "apps" "StatefulSet";
    STORAGE_CLASS = "storage.k8s.io" "StorageClass";
    VOLUME = "" "PersistentVolume";
}

/// Whether the API server itself serves this group.
pub fn is_built_in(group: &str) -> bool {
    const NAMED: [&str; 15] = [
        "admissionregistration",
        "apiextensions",
        "apiregistration",
        "certificates",
        "coordination",
        "discovery",
        "events",
        "flowcontrol.apiserver",
        "internal.apiserver",
        "networking",
        "node",
        "rbac.authorization",
        "resource",
        "scheduling",
        "storage",
    ];
    let name = group.strip_suffix(".k8s.io").unwrap_or_default();
    matches!(group, "" | "apps" | "autoscaling" | "batch" | "policy") || NAMED.contains(&name)
}

/// Whether a built-in kind is namespaced. `None` for any other kind.
pub fn built_in_is_namespaced(kind: &GroupKind) -> Option<bool> {
    let (group, kind) = kind.parts();
    is_built_in(group).then(|| match group.split('.').next().unwrap_or_default() {
        "" => !matches!(
            kind,
            "ComponentStatus" | "Namespace" | "Node" | "PersistentVolume"
        ),
        "admissionregistration"
        | "apiextensions"
        | "apiregistration"
        | "flowcontrol"
        | "internal"
        | "node" => false,
        "certificates" => kind == "PodCertificateRequest",
        "networking" => matches!(kind, "Ingress" | "NetworkPolicy"),
        "rbac" => !kind.starts_with("Cluster"),
        "resource" => kind.starts_with("ResourceClaim"),
        "scheduling" => kind != "PriorityClass",
        "storage" => kind == "CSIStorageCapacity",
        _ => true,
    })
}

/// The kind that a CRD defines, and whether it is namespaced.
pub fn defined_by(crd: &Object) -> Option<(GroupKind, bool)> {
    crd.is(&CRD).then(|| {
        let kind = GroupKind {
            group: crd.text("/spec/group").to_owned().into(),
            kind: crd.text("/spec/names/kind").to_owned().into(),
        };
        (kind, crd.text("/spec/scope") != "Cluster")
    })
}

/// Whether a CRD's kind is served.
pub fn is_established(crd: &Object) -> bool {
    crd.true_condition("Established").is_some()
}

/// Whether it keeps pods running, as a controller's Deployment does.
pub fn is_long_running(object: &Object) -> bool {
    let (group, kind) = object.kind_parts();
    group == "apps" && matches!(kind, "Deployment" | "StatefulSet" | "DaemonSet")
}

/// Whether it is a pod, or makes pods.
pub fn is_workload(object: &Object) -> bool {
    match object.kind_parts() {
        ("", "Pod" | "ReplicationController") | ("apps", "ReplicaSet") => true,
        ("batch", "Job" | "CronJob") => true,
        _ => is_long_running(object),
    }
}

/// Whether it is a pod or a Job that will never run again.
pub fn has_finished(object: &Object) -> bool {
    let is = |kind| object.true_condition(kind).is_some();
    (object.is(&POD) && matches!(object.text("/status/phase"), "Succeeded" | "Failed"))
        || (object.is(&JOB) && (is("Complete") || is("Failed")))
}

/// Whether it is a Service of type `LoadBalancer`.
pub fn is_load_balancer(object: &Object) -> bool {
    object.is(&SERVICE) && object.text("/spec/type") == "LoadBalancer"
}

/// Whether deleting it deletes other objects wholesale.
pub fn is_container(kind: &GroupKind) -> bool {
    *kind == NAMESPACE || *kind == CRD
}
