//! Settings of the proxy's container.

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

/// A core type, carried as JSON so that the fields of a newer Kubernetes are not lost.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Verbatim(pub Map<String, Value>);

impl JsonSchema for Verbatim {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> std::borrow::Cow<'static, str> {
        "Verbatim".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": "object", "x-kubernetes-preserve-unknown-fields": true})
    }
}

/// Settings of the proxy's container.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct ContainerSpec {
    /// A whole container to use instead of the generated one. Only its name is replaced.
    pub container: Option<Verbatim>,
    /// The proxy's image. Without it, the operator's default.
    pub image: String,
    /// Replaces the default, which requests 1 CPU and 2Gi of memory.
    pub resources: Option<Verbatim>,
    /// Replaces the default: not root, a read-only root file system and no privilege escalation.
    pub security_context: Option<Verbatim>,
    /// Workload replaces the pods when the proxy changes; with None only new pods change. It cannot be changed.
    pub rollout_strategy: RolloutStrategy,
    /// When certificates are refreshed: in the background, or lazily on a connection.
    pub refresh_strategy: RefreshStrategy,
    /// Health checks, metrics and traces.
    pub telemetry: Option<Telemetry>,
    /// The admin server, which listens on localhost.
    pub admin_server: Option<AdminServer>,
    /// Whom the proxy acts as.
    pub authentication: Option<Authentication>,
    /// The most connections at a time. 0 is no limit.
    #[schemars(range(min = 0))]
    pub max_connections: Option<i64>,
    /// The most seconds to wait for connections to close after SIGTERM. A pod's grace period is raised to it.
    #[schemars(range(min = 0))]
    pub max_sigterm_delay: Option<i64>,
    /// For how many seconds new connections are still accepted after SIGTERM.
    #[schemars(range(min = 0))]
    pub min_sigterm_delay: Option<i64>,
    /// Another endpoint of the Cloud SQL Admin API.
    #[serde(rename = "sqlAdminAPIEndpoint")]
    pub sql_admin_api_endpoint: String,
    /// Whether to log only errors.
    pub quiet: bool,
}

/// Whether a change replaces the pods.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum RolloutStrategy {
    /// It does.
    #[default]
    Workload,
    /// Only new pods change.
    None,
}

/// When certificates are refreshed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum RefreshStrategy {
    /// Before they expire.
    #[default]
    Background,
    /// When a connection needs one.
    Lazy,
}

/// Health checks, metrics and traces.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Telemetry {
    /// The port of health checks and metrics. Without it, the first free one from 9801.
    pub http_port: Option<i32>,
    /// One request in this many is traced.
    pub telemetry_sample_rate: Option<i64>,
    /// Whether to send no traces to Cloud Trace.
    pub disable_traces: bool,
    /// Whether to send no metrics to Cloud Monitoring.
    pub disable_metrics: bool,
    /// Whether to serve Prometheus metrics.
    pub prometheus: bool,
    /// The prefix of Prometheus metrics. It implies `prometheus`.
    pub prometheus_namespace: Option<String>,
    /// The project that gets metrics and traces.
    pub telemetry_project: Option<String>,
    /// The prefix of Cloud Monitoring metrics.
    pub telemetry_prefix: Option<String>,
    /// The project whose Admin API quota is used.
    pub quota_project: Option<String>,
}

/// The admin server.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct AdminServer {
    /// Its port. Without an `adminServer`, the first free one from 9091.
    #[schemars(range(min = 1))]
    pub port: Option<i32>,
    /// Debug, QuitQuitQuit or both. QuitQuitQuit is served in any case.
    #[serde(rename = "enableAPIs")]
    #[schemars(length(min = 1))]
    pub enable_apis: Vec<String>,
}

/// Whom the proxy acts as.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Authentication {
    /// The service account to impersonate, then the delegates that lead to it.
    pub impersonation_chain: Vec<String>,
}
