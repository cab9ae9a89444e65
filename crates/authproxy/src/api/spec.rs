//! The spec of an AuthProxyWorkload.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{ContainerSpec, ProxyStatus};

/// A Cloud SQL proxy, and the workloads that get it. An empty string counts as unset.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "cloudsql.cloud.google.com",
    version = "v1",
    kind = "AuthProxyWorkload",
    namespaced,
    status = "ProxyStatus",
    doc = "A Cloud SQL proxy that is added to the pods of the selected workloads.",
    printcolumn = r#"{"name":"Kind","type":"string","jsonPath":".spec.workloadSelector.kind"}"#,
    printcolumn = r#"{"name":"UpToDate","type":"string","jsonPath":".status.conditions[?(@.type==\"UpToDate\")].status"}"#,
    printcolumn = r#"{"name":"Status","type":"string","jsonPath":".status.conditions[?(@.type==\"UpToDate\")].message"}"#,
    printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#
)]
#[serde(rename_all = "camelCase", default)]
pub struct ProxySpec {
    /// The workloads, in this namespace, whose pods get the proxy. It cannot be changed.
    pub workload_selector: WorkloadSelector,
    /// The databases to connect to.
    #[schemars(length(min = 1))]
    pub instances: Vec<Instance>,
    /// Settings of the proxy's container.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub auth_proxy_container: Option<ContainerSpec>,
}

/// Workloads of one kind, by name or by labels.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct WorkloadSelector {
    /// Deployment, StatefulSet, DaemonSet, ReplicaSet, Job, CronJob or Pod. It may be qualified, as in Deployment.v1.apps.
    #[schemars(regex(pattern = r"\w+(\.\w+)*"))]
    pub kind: String,
    /// The workload's name. Give this or `selector`.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub name: String,
    /// Matches the workload's own labels, not its template's. An empty one selects all.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub selector: Option<LabelSelector>,
}

/// One database, reached by a TCP port or by a Unix socket.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Instance {
    /// project:region:name, or the instance's DNS name.
    pub connection_string: String,
    /// The port to listen on. Without it, the first free one from 5000.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1))]
    pub port: Option<i32>,
    /// Whether to log in to the database with the IAM principal.
    #[serde(rename = "autoIAMAuthN", skip_serializing_if = "Option::is_none")]
    pub auto_iam_authn: Option<bool>,
    /// Whether to connect to the instance's private address.
    #[serde(rename = "privateIP", skip_serializing_if = "Option::is_none")]
    pub private_ip: Option<bool>,
    /// Whether to connect through Private Service Connect.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub psc: Option<bool>,
    /// A variable that every container gets, holding the port.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub port_env_name: String,
    /// A variable that every container gets, holding 127.0.0.1.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub host_env_name: String,
    /// An absolute path to listen on instead of a port. Its directory is mounted in every container.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub unix_socket_path: String,
    /// A variable that every container gets, holding the socket's path.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub unix_socket_path_env_name: String,
}

impl Instance {
    /// Whether it is reached by a port.
    pub fn is_tcp(&self) -> bool {
        self.unix_socket_path.is_empty()
    }
}
