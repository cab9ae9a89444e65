//! The settings that reach a pod, in canonical form.
//!
//! A pod is current while the digest of their JSON is unchanged, so a change to how these types
//! serialise restarts every pod. A new field must be skipped when it is unset.

use serde::Serialize;
use serde_json::{Map, Value, json};

use super::security;
use crate::api::{ContainerSpec, Instance, ProxySpec, RefreshStrategy, Telemetry, Verbatim};

const USER_AGENT: &str = "USER_AGENT";

/// A proxy's container: the user's own, or the settings to generate one from.
#[derive(Clone, Debug, Serialize)]
pub(crate) enum Sidecar {
    /// The user's own container, without a name.
    Given(Map<String, Value>),
    Generated(Generated),
}

/// The settings of a container that Windlass generates.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct Generated {
    pub image: Option<String>,
    pub resources: Value,
    /// The user's own, if there is one.
    #[serde(serialize_with = "given_or_base")]
    pub security_context: Option<Value>,
    pub health_port: Option<i32>,
    pub admin_port: Option<i32>,
    /// By name without the prefix, in the original's order.
    #[serde(serialize_with = "without_user_agent")]
    pub variables: Vec<(&'static str, String)>,
    pub instances: Vec<Instance>,
    /// The grace period that the pod needs. It is not serialized, because the variables already hold it.
    #[serde(skip)]
    pub grace_period: Option<i64>,
}

impl Sidecar {
    pub(crate) fn of(spec: &ProxySpec) -> Self {
        let settings = spec.auth_proxy_container.clone().unwrap_or_default();
        match settings.container {
            Some(Verbatim(mut container)) => {
                container.remove("name");
                // A native sidecar gets it in any case, and no other may have it.
                container.retain(|field, value| field != "restartPolicy" || value != "Always");
                Self::Given(container)
            }
            None => Self::Generated(Generated::of(settings, &spec.instances)),
        }
    }

    pub(super) fn generated(&self) -> Option<&Generated> {
        match self {
            Self::Given(_) => None,
            Self::Generated(generated) => Some(generated),
        }
    }
}

impl Generated {
    fn of(settings: ContainerSpec, instances: &[Instance]) -> Self {
        let requests = || json!({"requests": {"cpu": "1", "memory": "2Gi"}});
        // After SIGTERM the proxy sleeps for the first, and only then begins to wait for the second.
        let [sleep, drain] = [settings.min_sigterm_delay, settings.max_sigterm_delay]
            .map(|it| it.unwrap_or(0).max(0));
        Self {
            variables: variables(&settings),
            image: Some(settings.image).filter(|it| !it.is_empty()),
            resources: settings.resources.map_or_else(requests, quantities_as_text),
            security_context: settings.security_context.map(|it| Value::Object(it.0)),
            health_port: settings.telemetry.and_then(|it| it.http_port),
            admin_port: settings.admin_server.and_then(|it| it.port),
            instances: instances.iter().cloned().map(without_unused).collect(),
            grace_period: Some(sleep.saturating_add(drain)).filter(|it| *it > 0),
        }
    }
}

fn quantities_as_text(Verbatim(mut resources): Verbatim) -> Value {
    let amounts = resources.values_mut().filter_map(Value::as_object_mut);
    for amount in amounts.flat_map(Map::values_mut) {
        if amount.is_number() {
            *amount = amount.to_string().into();
        }
    }
    resources.into()
}

fn without_unused(mut instance: Instance) -> Instance {
    if instance.is_tcp() {
        instance.unix_socket_path_env_name.clear();
    } else {
        instance.port = None;
        instance.host_env_name.clear();
        instance.port_env_name.clear();
    }
    instance
}

type Setting = (&'static str, Option<String>);

fn variables(settings: &ContainerSpec) -> Vec<(&'static str, String)> {
    let text = |text: String| Some(text).filter(|it| !it.is_empty());
    let number = |n: Option<i64>, unit| n.filter(|n| *n != 0).map(|n| format!("{n}{unit}"));
    let mut apis = settings.admin_server.iter().flat_map(|it| &it.enable_apis);
    let chain = settings.authentication.as_ref();
    let chain = chain.and_then(|it| text(it.impersonation_chain.join(",")));
    let agent = concat!("cloud-sql-proxy-operator/", env!("CARGO_PKG_VERSION"));
    let is_lazy = settings.refresh_strategy == RefreshStrategy::Lazy;
    let endpoint = settings.sql_admin_api_endpoint.clone();
    let rest = [
        ("DEBUG", flag(apis.any(|it| it == "Debug"))),
        ("IMPERSONATE_SERVICE_ACCOUNT", chain),
        (USER_AGENT, Some(agent.to_owned())),
        ("STRUCTURED_LOGS", flag(true)),
        ("QUIET", flag(settings.quiet)),
        ("LAZY_REFRESH", flag(is_lazy)),
        ("SQLADMIN_API_ENDPOINT", text(endpoint)),
        ("MAX_CONNECTIONS", number(settings.max_connections, "")),
        ("MAX_SIGTERM_DELAY", number(settings.max_sigterm_delay, "s")),
        ("MIN_SIGTERM_DELAY", number(settings.min_sigterm_delay, "s")),
    ];
    let all = (settings.telemetry.clone().into_iter().flat_map(telemetry)).chain(rest);
    all.filter_map(|(name, value)| Some((name, value?)))
        .collect()
}

fn telemetry(it: Telemetry) -> [Setting; 8] {
    let rate = it.telemetry_sample_rate.map(|rate| rate.to_string());
    let has_prometheus = it.prometheus || it.prometheus_namespace.is_some();
    [
        ("TELEMETRY_SAMPLE_RATE", rate),
        ("DISABLE_TRACES", flag(it.disable_traces)),
        ("DISABLE_METRICS", flag(it.disable_metrics)),
        ("PROMETHEUS", flag(has_prometheus)),
        ("PROMETHEUS_NAMESPACE", it.prometheus_namespace),
        ("TELEMETRY_PROJECT", it.telemetry_project),
        ("TELEMETRY_PREFIX", it.telemetry_prefix),
        ("QUOTA_PROJECT", it.quota_project),
    ]
}

fn flag(is_set: bool) -> Option<String> {
    is_set.then(|| "true".to_owned())
}

/// It holds the operator's version, and an upgrade must restart nothing.
fn without_user_agent<S: serde::Serializer>(
    variables: &[(&'static str, String)],
    serializer: S,
) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(variables.iter().filter(|(name, _)| *name != USER_AGENT))
}

/// What Windlass adds to the default is left out, because an upgrade must restart nothing.
fn given_or_base<S: serde::Serializer>(
    given: &Option<Value>,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    let context = given.clone().unwrap_or_else(security::base);
    context.serialize(serializer)
}
