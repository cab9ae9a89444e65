//! The inputs of a run besides its files, and the facts that rendering the files has found.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// The values of `--set`, by name. Any of them may be secret.
pub type Assignments = BTreeMap<String, String>;

/// The flags and values from which a blueprint was rendered.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Inputs {
    /// What the command line added to the files.
    pub arguments: Arguments,
    /// The top-level values of a project that anything reads. One that is not set is null.
    pub values: BTreeMap<String, Value>,
    /// What rendering each component has shown, by the name that the files use.
    pub components: BTreeMap<String, Rendering>,
}

/// The part of a command line that decides which objects the files give, and where they go.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Arguments {
    /// `--set`.
    pub set: Assignments,
    /// `--unset`: the names that the last run had set, and that this one drops on purpose.
    pub unset: BTreeSet<String>,
    /// `--allow-unset`.
    pub allow_unset: bool,
    /// `-n`.
    pub namespace: Option<String>,
    /// The context of a project.
    pub env: Option<String>,
    /// The address of the API server.
    pub cluster: Option<String>,
    /// They were completed from the blueprint's records, so there are some.
    pub are_recorded: bool,
}

/// The facts that rendering one component has found, beyond its objects.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Rendering {
    /// The variables that its files mention, each with its value if it is known and the same everywhere.
    pub variables: BTreeMap<String, Option<String>>,
    /// Flux renders it, so it may use any variable.
    pub is_opaque: bool,
    /// It has no variables at all, so each `${…}` in it is left as text.
    pub is_literal: bool,
    /// The files that it is read from and that hold nothing, from the root of their source.
    pub empty_files: BTreeSet<String>,
    /// Its files give no object, and do not say `resources: []`.
    pub lacks_objects: bool,
    /// The same for the cleanup hook that it names.
    pub lacks_hook: bool,
}

/// What the `up` that wrote a record was given.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Given {
    /// The names of its `--set` values.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub set: BTreeSet<String>,
    /// The Secret in `windlass-system` that holds those values.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub set_secret: Option<String>,
    /// Whether it had `--allow-unset`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub allow_unset: bool,
    /// Its `-n`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    /// The context of its project.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub env: Option<String>,
    /// The address at which the first `up` reached this cluster.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cluster: Option<String>,
    /// The component's files that held nothing.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub empty_files: BTreeSet<String>,
    /// When the blueprint came up, if a release that did not mark what it adopted brought it up. Older objects count as adopted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub adopted_before: Option<Time>,
}
