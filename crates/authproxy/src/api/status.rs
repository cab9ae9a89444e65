//! The status of an AuthProxyWorkload: how far its pods are from what it declares.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The version of a status.
pub const FORMAT: u32 = 1;

/// How far the pods are from what is declared.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct ProxyStatus {
    /// `UpToDate`, and `Reconciling` or `Stalled` while they hold.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub conditions: Vec<Condition>,
    /// The workloads that are selected, or whose pods still have the proxy.
    #[serde(rename = "WorkloadStatus", skip_serializing_if = "Vec::is_empty")]
    pub workloads: Vec<WorkloadStatus>,
    /// The version of this status. One that another operator wrote has none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub format: Option<u32>,
    /// The generation that the conditions describe.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,
    /// Set while pods from before Windlass took over are left as they are.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub takeover: Option<Takeover>,
}

/// One workload.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct WorkloadStatus {
    /// Its kind.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub kind: String,
    /// Its group and version, such as apps/v1.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub version: String,
    /// Its namespace.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub namespace: String,
    /// Its name.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub name: String,
    /// `WorkloadUpToDate`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub conditions: Vec<Condition>,
    /// How many pods it has that have not finished.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pods: Option<u32>,
    /// How many of those are as declared.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub current_pods: Option<u32>,
    /// When the rollout that is awaited began.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub since: Option<Time>,
}

/// The moment at which Windlass met an AuthProxyWorkload that another operator had served.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Takeover {
    /// Its generation then. Another ends the truce.
    pub generation: i64,
    /// The time.
    pub time: Time,
    /// The value of the annotation windlass.dev/roll then. A new one ends the truce.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub roll: String,
}
