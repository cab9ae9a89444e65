//! The schemas of Kubernetes' own kinds, as `k8s-openapi` has them.

use std::sync::{LazyLock, OnceLock};

use k8s_openapi::{
    Resource,
    api::{
        admissionregistration, apps, autoscaling, batch, certificates, coordination, core,
        discovery, flowcontrol, networking, node, policy, rbac, resource, scheduling, storage,
    },
    apiextensions_apiserver::pkg::apis::apiextensions,
    kube_aggregator::pkg::apis::apiregistration,
};
use schemars::{JsonSchema, SchemaGenerator, generate::SchemaSettings};

use super::{FieldType, Schema};
use crate::Object;

/// The kinds that manifests declare. Of two versions of one kind, the later comes first.
static KINDS: LazyLock<Vec<BuiltIn>> = LazyLock::new(|| {
    vec![
        BuiltIn::of::<admissionregistration::v1::MutatingWebhookConfiguration>(),
        BuiltIn::of::<admissionregistration::v1::ValidatingAdmissionPolicy>(),
        BuiltIn::of::<admissionregistration::v1::ValidatingAdmissionPolicyBinding>(),
        BuiltIn::of::<admissionregistration::v1::ValidatingWebhookConfiguration>(),
        BuiltIn::of::<admissionregistration::v1alpha1::MutatingAdmissionPolicy>(),
        BuiltIn::of::<admissionregistration::v1alpha1::MutatingAdmissionPolicyBinding>(),
        BuiltIn::of::<apiextensions::v1::CustomResourceDefinition>(),
        BuiltIn::of::<apiregistration::v1::APIService>(),
        BuiltIn::of::<apps::v1::DaemonSet>(),
        BuiltIn::of::<apps::v1::Deployment>(),
        BuiltIn::of::<apps::v1::ReplicaSet>(),
        BuiltIn::of::<apps::v1::StatefulSet>(),
        BuiltIn::of::<autoscaling::v2::HorizontalPodAutoscaler>(),
        BuiltIn::of::<autoscaling::v1::HorizontalPodAutoscaler>(),
        BuiltIn::of::<batch::v1::CronJob>(),
        BuiltIn::of::<batch::v1::Job>(),
        BuiltIn::of::<certificates::v1::CertificateSigningRequest>(),
        BuiltIn::of::<certificates::v1beta1::ClusterTrustBundle>(),
        BuiltIn::of::<coordination::v1::Lease>(),
        BuiltIn::of::<core::v1::ConfigMap>(),
        BuiltIn::of::<core::v1::Endpoints>(),
        BuiltIn::of::<core::v1::LimitRange>(),
        BuiltIn::of::<core::v1::Namespace>(),
        BuiltIn::of::<core::v1::Node>(),
        BuiltIn::of::<core::v1::PersistentVolume>(),
        BuiltIn::of::<core::v1::PersistentVolumeClaim>(),
        BuiltIn::of::<core::v1::Pod>(),
        BuiltIn::of::<core::v1::PodTemplate>(),
        BuiltIn::of::<core::v1::ReplicationController>(),
        BuiltIn::of::<core::v1::ResourceQuota>(),
        BuiltIn::of::<core::v1::Secret>(),
        BuiltIn::of::<core::v1::Service>(),
        BuiltIn::of::<core::v1::ServiceAccount>(),
        BuiltIn::of::<discovery::v1::EndpointSlice>(),
        BuiltIn::of::<flowcontrol::v1::FlowSchema>(),
        BuiltIn::of::<flowcontrol::v1::PriorityLevelConfiguration>(),
        BuiltIn::of::<networking::v1::IPAddress>(),
        BuiltIn::of::<networking::v1::Ingress>(),
        BuiltIn::of::<networking::v1::IngressClass>(),
        BuiltIn::of::<networking::v1::NetworkPolicy>(),
        BuiltIn::of::<networking::v1::ServiceCIDR>(),
        BuiltIn::of::<node::v1::RuntimeClass>(),
        BuiltIn::of::<policy::v1::PodDisruptionBudget>(),
        BuiltIn::of::<rbac::v1::ClusterRole>(),
        BuiltIn::of::<rbac::v1::ClusterRoleBinding>(),
        BuiltIn::of::<rbac::v1::Role>(),
        BuiltIn::of::<rbac::v1::RoleBinding>(),
        BuiltIn::of::<resource::v1beta2::DeviceClass>(),
        BuiltIn::of::<resource::v1beta2::ResourceClaim>(),
        BuiltIn::of::<resource::v1beta2::ResourceClaimTemplate>(),
        BuiltIn::of::<scheduling::v1::PriorityClass>(),
        BuiltIn::of::<storage::v1::CSIDriver>(),
        BuiltIn::of::<storage::v1::StorageClass>(),
        BuiltIn::of::<storage::v1beta1::VolumeAttributesClass>(),
    ]
});

/// One version of a built-in kind, whose schema is generated when it is first needed.
struct BuiltIn {
    group_and_kind: (&'static str, &'static str),
    version: &'static str,
    generate: fn(&mut SchemaGenerator) -> schemars::Schema,
    schema: OnceLock<Schema>,
}

impl BuiltIn {
    fn of<K: Resource + JsonSchema>() -> Self {
        Self {
            group_and_kind: (K::GROUP, K::KIND),
            version: K::VERSION,
            generate: K::json_schema,
            schema: OnceLock::new(),
        }
    }

    fn schema(&self) -> &Schema {
        self.schema.get_or_init(|| {
            let settings = SchemaSettings::default().with(|it| it.inline_subschemas = true);
            let open_api = (self.generate)(&mut settings.into_generator());
            Schema::of(open_api.as_value(), FieldType::NumberOrString)
        })
    }
}

impl Schema {
    /// The schema of a built-in object. Another version of its kind stands in for one that is not known.
    pub fn built_in(object: &Object) -> Option<&'static Self> {
        let (kind, version) = (object.kind_parts(), object.version());
        let versions = KINDS.iter().filter(|it| it.group_and_kind == kind);
        let nearest = versions.min_by_key(|it| it.version != version)?;
        Some(nearest.schema())
    }
}
