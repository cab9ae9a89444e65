//! What to do about a kind that a cluster does not serve: the product that installs it, or the version to use.

use crate::{GroupKind, id::split_api_version, kinds};

/// API groups, and what installs them. An entry also covers the groups below it, and the first that fits counts.
const PRODUCTS: &[(&str, &str)] = &[
    ("trust.cert-manager.io", "trust-manager"),
    ("policy.cert-manager.io", "cert-manager's approver-policy"),
    ("cert-manager.io", "cert-manager"),
    ("monitoring.coreos.com", "the Prometheus Operator"),
    ("operators.coreos.com", "the Operator Lifecycle Manager"),
    ("gateway.networking.k8s.io", "the Gateway API's CRDs"),
    (
        "gateway.networking.x-k8s.io",
        "the Gateway API's experimental CRDs",
    ),
    (
        "image.toolkit.fluxcd.io",
        "Flux's optional image controllers",
    ),
    ("toolkit.fluxcd.io", "Flux"),
    ("istio.io", "Istio"),
    ("linkerd.io", "Linkerd"),
    ("external-secrets.io", "the External Secrets Operator"),
    ("bitnami.com", "Sealed Secrets"),
    ("secrets-store.csi.x-k8s.io", "the Secrets Store CSI Driver"),
    ("secrets.hashicorp.com", "the Vault Secrets Operator"),
    ("http.keda.sh", "KEDA's HTTP add-on"),
    ("keda.sh", "KEDA"),
    ("autoscaling.k8s.io", "the Vertical Pod Autoscaler"),
    ("karpenter.sh", "Karpenter"),
    ("karpenter.k8s.aws", "Karpenter"),
    (
        "custom.metrics.k8s.io",
        "a metrics adapter, such as the Prometheus Adapter",
    ),
    (
        "external.metrics.k8s.io",
        "a metrics adapter, such as KEDA's",
    ),
    ("metrics.k8s.io", "metrics-server"),
    ("crossplane.io", "Crossplane or one of its providers"),
    ("upbound.io", "a Crossplane provider"),
    ("cluster.x-k8s.io", "Cluster API or one of its providers"),
    ("barmancloud.cnpg.io", "CloudNativePG's Barman Cloud plugin"),
    ("postgresql.cnpg.io", "CloudNativePG"),
    ("strimzi.io", "Strimzi"),
    ("k8s.elastic.co", "Elastic Cloud on Kubernetes"),
    ("snapshot.storage.k8s.io", "the CSI external-snapshotter"),
    (
        "groupsnapshot.storage.k8s.io",
        "the CSI external-snapshotter",
    ),
    ("longhorn.io", "Longhorn"),
    ("ceph.rook.io", "Rook"),
    ("velero.io", "Velero"),
    ("traefik.io", "Traefik"),
    (
        "traefik.containo.us",
        "Traefik 2 (Traefik 3 has only traefik.io)",
    ),
    ("gateway.envoyproxy.io", "Envoy Gateway"),
    ("elbv2.k8s.aws", "the AWS Load Balancer Controller"),
    ("externaldns.k8s.io", "ExternalDNS"),
    ("metallb.io", "MetalLB"),
    ("cilium.io", "Cilium"),
    ("projectcalico.org", "Calico"),
    ("operator.tigera.io", "Calico's Tigera operator"),
    ("kyverno.io", "Kyverno"),
    (
        "constraints.gatekeeper.sh",
        "Gatekeeper, once a ConstraintTemplate defines the kind",
    ),
    ("gatekeeper.sh", "Gatekeeper"),
    ("opentelemetry.io", "the OpenTelemetry Operator"),
    ("grafana.integreatly.org", "the Grafana Operator"),
    ("knative.dev", "Knative"),
    ("tekton.dev", "Tekton"),
    ("openshift.io", "OpenShift or one of its operators"),
    (
        "cloudsql.cloud.google.com",
        "`windlass install` or the Cloud SQL Proxy Operator",
    ),
    ("autopilot.k0sproject.io", "`windlass install` or k0s"),
];

/// Four products share the group `argoproj.io`. Each is given with words that only the names of its kinds have.
const ARGO: &[(&str, &[&str])] = &[
    ("Argo CD", &["application", "appproject"]),
    ("Argo Rollouts", &["rollout", "analysis", "experiment"]),
    ("Argo Workflows", &["workflow"]),
    ("Argo Events", &["eventbus", "eventsource", "sensor"]),
];

/// The `apiVersion` at which every supported Kubernetes serves these kinds, most of which once had another.
const CURRENT: &[(&str, &[&str])] = &[
    (
        "admissionregistration.k8s.io/v1",
        &[
            "MutatingWebhookConfiguration",
            "ValidatingAdmissionPolicy",
            "ValidatingAdmissionPolicyBinding",
            "ValidatingWebhookConfiguration",
        ],
    ),
    ("apiextensions.k8s.io/v1", &["CustomResourceDefinition"]),
    ("apiregistration.k8s.io/v1", &["APIService"]),
    (
        "apps/v1",
        &["DaemonSet", "Deployment", "ReplicaSet", "StatefulSet"],
    ),
    ("autoscaling/v2", &["HorizontalPodAutoscaler"]),
    ("batch/v1", &["CronJob", "Job"]),
    ("certificates.k8s.io/v1", &["CertificateSigningRequest"]),
    ("coordination.k8s.io/v1", &["Lease"]),
    ("discovery.k8s.io/v1", &["EndpointSlice"]),
    ("events.k8s.io/v1", &["Event"]),
    (
        "flowcontrol.apiserver.k8s.io/v1",
        &["FlowSchema", "PriorityLevelConfiguration"],
    ),
    (
        "networking.k8s.io/v1",
        &["Ingress", "IngressClass", "NetworkPolicy"],
    ),
    ("node.k8s.io/v1", &["RuntimeClass"]),
    ("policy/v1", &["PodDisruptionBudget"]),
    (
        "rbac.authorization.k8s.io/v1",
        &["ClusterRole", "ClusterRoleBinding", "Role", "RoleBinding"],
    ),
    ("scheduling.k8s.io/v1", &["PriorityClass"]),
    (
        "storage.k8s.io/v1",
        &[
            "CSIDriver",
            "CSINode",
            "CSIStorageCapacity",
            "StorageClass",
            "VolumeAttachment",
        ],
    ),
];

/// What would help when a cluster does not serve `kind` at `version`. It is worded to follow a semicolon.
pub fn advice(kind: &GroupKind, version: &str) -> String {
    if kinds::is_built_in(&kind.group) || kind.group == "extensions" {
        return built_in_advice(kind, version);
    }
    match product(kind) {
        Some(product) => format!(
            "it usually comes with {product}; is that installed, in a release that has {version}?"
        ),
        None => "is its CRD installed?".to_owned(),
    }
}

/// The product that usually installs a custom kind, which may also be spelt in lower case or in the plural.
pub fn product(kind: &GroupKind) -> Option<&'static str> {
    let is_within = |group: &str| {
        let prefix = kind.group.strip_suffix(group);
        prefix.is_some_and(|it| it.is_empty() || it.ends_with('.'))
    };
    if is_within("argoproj.io") {
        let name = kind.kind.to_lowercase();
        let found = (ARGO.iter()).find(|(_, words)| words.iter().any(|it| name.contains(it)));
        return found.map(|it| it.0);
    }
    PRODUCTS.iter().find(|it| is_within(it.0)).map(|it| it.1)
}

fn built_in_advice(kind: &GroupKind, version: &str) -> String {
    let name = kind.parts().1;
    let current = CURRENT.iter().find(|it| it.1.contains(&name));
    match current.map(|it| it.0) {
        Some(current) if split_api_version(current) != (kind.parts().0, version) => {
            format!("use `apiVersion: {current}`, whose fields may differ")
        }
        _ if name == "PodSecurityPolicy" => {
            "Kubernetes 1.25 removed this kind; use Pod Security Admission instead".to_owned()
        }
        _ => "check the spelling of its apiVersion and kind, and that this release of Kubernetes has them and enables them".to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_advice_names_the_product_or_the_version_to_use() {
        for (api_version, kind, words) in [
            ("cert-manager.io/v1", "Issuer", "with cert-manager;"),
            ("acme.cert-manager.io/v1", "Order", "with cert-manager;"),
            ("trust.cert-manager.io/v1", "Bundle", "trust-manager"),
            ("networking.istio.io/v9", "Gateway", "release that has v9?"),
            ("gateway.networking.k8s.io/v1", "Gateway", "Gateway API"),
            ("argoproj.io/v1alpha1", "ApplicationSet", "Argo CD"),
            ("argoproj.io/v1alpha1", "rollouts", "Argo Rollouts"),
            ("argoproj.io/v1alpha1", "CronWorkflow", "Argo Workflows"),
            ("argoproj.io/v1alpha1", "Other", "is its CRD installed?"),
            ("azmonitoring.coreos.com/v1", "PodMonitor", "its CRD"),
            ("example.com/v1", "Ingress", "is its CRD installed?"),
            ("extensions/v1beta1", "Ingress", " networking.k8s.io/v1`"),
            ("extensions/v1beta1", "Deployment", " apps/v1`"),
            ("v1", "Deployment", " apps/v1`"),
            ("batch/v1beta1", "CronJob", " batch/v1`"),
            ("autoscaling/v2beta2", "HorizontalPodAutoscaler", "/v2`"),
            ("policy/v1beta1", "PodDisruptionBudget", " policy/v1`"),
            ("policy/v1beta1", "PodSecurityPolicy", "Admission"),
            ("apps/v1", "Deploymnet", "spelling"),
            ("apps/v1", "Deployment", "enables"),
        ] {
            let version = split_api_version(api_version).1;
            let said = advice(&GroupKind::of(api_version, kind), version);
            assert!(said.contains(words), "{api_version} {kind}: {said}");
        }
    }

    #[test]
    fn no_group_is_hidden_by_an_earlier_one() {
        for &(group, name) in PRODUCTS {
            assert_eq!(product(&GroupKind::known(group, "Any")), Some(name));
            assert!(!kinds::is_built_in(group), "{group}");
        }
    }
}
