//! The kind `Config`, which holds defaults for every Stack.

use std::collections::BTreeMap;

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Defaults for every Stack.
#[derive(CustomResource, Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "services.k8s.aws.cuppett.dev",
    version = "v1alpha1",
    kind = "Config",
    namespaced,
    status = "ConfigStatus",
    doc = "Defaults for every Stack. Only the one named default in the operator's namespace counts."
)]
#[serde(default)]
pub struct ConfigSpec {
    /// The region of new stacks, unless a flag or the environment gives one.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub region: String,
    /// Tags for every stack.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub tags: BTreeMap<String, String>,
}

/// Empty.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct ConfigStatus {}
