//! The drift policy of a Component: which changes by others count, and what the operator does about them.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use windlass_engine::{ObjectId, apply::FieldPath};

/// What counts as drift, and what the operator does about it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct DriftPolicy {
    /// Report leaves edits and deletes as they are, and says so in the Degraded condition. Default: Repair.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub mode: Option<DriftMode>,
    /// Also remove what others add to the spec of a workload, to RBAC, and to the data of a ConfigMap. Default: false.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub strict: Option<bool>,
    /// Fields that are set when an object is created, and are others' to change from then on.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ignore: Vec<IgnoreRule>,
}

/// What the operator does about drift.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum DriftMode {
    /// Restore what is declared.
    Repair,
    /// Only report it.
    Report,
}

/// Fields to ignore, in the objects that match all that the rule gives.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct IgnoreRule {
    /// The API group.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub group: Option<String>,
    /// The kind.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kind: Option<String>,
    /// The namespace.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    /// The name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// JSON pointers, in which `*` stands for any key or item.
    #[schemars(length(min = 1))]
    pub paths: Vec<FieldPath>,
}

impl IgnoreRule {
    /// Whether the rule is about this object.
    pub fn matches(&self, id: &ObjectId) -> bool {
        let (group, kind) = id.kind.parts();
        [
            (&self.group, group),
            (&self.kind, kind),
            (&self.namespace, &id.namespace),
            (&self.name, &id.name),
        ]
        .iter()
        .all(|(wanted, actual)| wanted.as_deref().is_none_or(|wanted| wanted == *actual))
    }
}
