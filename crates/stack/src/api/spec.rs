//! The spec of a Stack.

use std::collections::BTreeMap;

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use windlass_engine::{GoDuration, GroupKind, kinds};

use super::StackStatus;
use crate::ApiGroup;

/// What a template may need to be allowed.
pub const CAPABILITIES: [&str; 3] = [
    "CAPABILITY_IAM",
    "CAPABILITY_NAMED_IAM",
    "CAPABILITY_AUTO_EXPAND",
];

/// A CloudFormation stack. An empty string counts as unset.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "cloudformation.linki.space",
    version = "v1alpha1",
    kind = "Stack",
    namespaced,
    status = "StackStatus",
    doc = "A CloudFormation stack, which is created, updated and deleted with this object.",
    printcolumn = r#"{"name":"Ready","type":"string","jsonPath":".status.conditions[?(@.type==\"Ready\")].status"}"#,
    printcolumn = r#"{"name":"Stack","type":"string","jsonPath":".status.stackStatus"}"#,
    printcolumn = r#"{"name":"Status","type":"string","jsonPath":".status.conditions[?(@.type==\"Ready\")].message"}"#,
    printcolumn = r#"{"name":"ID","type":"string","priority":1,"jsonPath":".status.stackID"}"#,
    printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#
)]
#[serde(rename_all = "camelCase", default)]
pub struct StackSpec {
    /// The template, as JSON or YAML of at most 51,200 bytes. It is sent unchanged.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub template: String,
    /// Where AWS finds the template: in S3 or Systems Manager.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub template_url: String,
    /// The key of a ConfigMap or Secret that holds the template.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub template_from: Option<TemplateSource>,
    /// Values of the template's parameters. One that is left out gets its default.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub parameters: BTreeMap<String, String>,
    /// More parameters. A later source overrides an earlier one, and `parameters` overrides all.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 200))]
    pub parameters_from: Vec<ParameterSource>,
    /// A ConfigMap or Secret that is made to hold the outputs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub outputs_to: Option<OutputsTarget>,
    /// Tags. They override the operator's default tags, but not its two ownership tags.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub tags: BTreeMap<String, String>,
    /// The name in AWS. By default it is made from this object's. It cannot change.
    #[serde(skip_serializing_if = "String::is_empty")]
    #[schemars(length(max = 64), regex(pattern = r"^([a-zA-Z][a-zA-Z0-9-]*)?$"))]
    pub stack_name: String,
    /// The region. By default it is the operator's. It cannot change.
    #[serde(skip_serializing_if = "String::is_empty")]
    #[schemars(length(max = 63), regex(pattern = r"^([a-z]+(-[a-z]+)+-[0-9]+)?$"))]
    pub region: String,
    /// What the template is allowed, beside the operator's --capability.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("items" = {"type": "string", "enum": CAPABILITIES}))]
    pub capabilities: Vec<String>,
    /// The role that CloudFormation acts as. Once a stack has one, it cannot be removed.
    #[serde(skip_serializing_if = "String::is_empty")]
    #[schemars(regex(pattern = r"^(.{20,})?$"))]
    pub role_arn: String,
    /// SNS topics for the stack's events. Only an empty list removes those that it has.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 5))]
    pub notification_arns: Option<Vec<String>>,
    /// What AWS does when the create fails. Default: ROLLBACK. It cannot change.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub on_failure: Option<OnFailure>,
    /// What deleting this object does to the stack. Default: Delete.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deletion_policy: Option<DeletionPolicy>,
    /// Looks for changes that were made to the stack's resources behind CloudFormation's back.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub drift_detection: Option<DriftDetection>,
}

/// One key of a ConfigMap or Secret.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct TemplateSource {
    /// Its kind.
    pub kind: StoreKind,
    /// Its name, in the Stack's namespace.
    #[schemars(length(max = 253), regex(pattern = NAME))]
    pub name: String,
    /// The key.
    #[schemars(length(min = 1))]
    pub key: String,
}

const NAME: &str = r"^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$";

/// An object whose keys or outputs are parameters.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ParameterSource {
    /// Its kind. A Stack is of this one's API group; it must be ready, and outlives this one.
    pub kind: SourceKind,
    /// Its name, in the Stack's namespace.
    #[schemars(length(max = 253), regex(pattern = NAME))]
    pub name: String,
    /// For each parameter, the key or output that has its value. By default all are passed, under their own names.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub keys: BTreeMap<String, String>,
    /// Whether the object, or a key of it, may be missing.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub optional: bool,
}

/// An object that holds a stack's outputs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct OutputsTarget {
    /// Its kind.
    pub kind: StoreKind,
    /// Its name, in the Stack's namespace.
    #[schemars(length(max = 253), regex(pattern = NAME))]
    pub name: String,
    /// For each key, the output that it holds. By default all are written, under their own names.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub keys: BTreeMap<String, String>,
}

/// How drift is looked for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct DriftDetection {
    /// The time between two checks, a minute at least. Default: 1h.
    #[schemars(extend("maxLength" = 12, "x-kubernetes-validations" = [{"rule": "duration(self) <= duration('8760h')", "message": "it must be a year at most"}]))]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub interval: Option<GoDuration>,
    /// Whether drift is undone by a change set, and not only reported.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub revert: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[allow(
    missing_docs,
    reason = "a variant's comment would become a schema of its own"
)]
pub enum StoreKind {
    ConfigMap,
    Secret,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[allow(missing_docs, reason = "as above")]
pub enum SourceKind {
    ConfigMap,
    Secret,
    Stack,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
#[allow(missing_docs, reason = "as above")]
pub enum OnFailure {
    Rollback,
    Delete,
    DoNothing,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[allow(missing_docs, reason = "as above")]
pub enum DeletionPolicy {
    Delete,
    Retain,
}

impl StoreKind {
    pub(crate) fn kind(self) -> GroupKind {
        match self {
            Self::ConfigMap => kinds::CONFIG_MAP,
            Self::Secret => kinds::SECRET,
        }
    }
}

impl SourceKind {
    pub(crate) fn kind(self, api_group: ApiGroup) -> GroupKind {
        match self {
            Self::ConfigMap => kinds::CONFIG_MAP,
            Self::Secret => kinds::SECRET,
            Self::Stack => api_group.kind(),
        }
    }
}
