//! Generates the container of one proxy.

use serde_json::{Map, Value, json};
use windlass_engine::Object;

use super::{Defaults, ports::Ports, security, shared::variable, sidecar::Generated};
use crate::api::Instance;

/// The variables that only the proxy gets.
pub(super) fn variables(it: &Generated, ports: &Ports) -> Vec<(String, String)> {
    let fixed = [
        ("HTTP_PORT", ports.health.to_string()),
        ("HTTP_ADDRESS", "0.0.0.0".to_owned()),
        ("HEALTH_CHECK", "true".to_owned()),
        ("EXIT_ZERO_ON_SIGTERM", "true".to_owned()),
        ("QUITQUITQUIT", "true".to_owned()),
        ("ADMIN_PORT", ports.admin.to_string()),
    ];
    let all = fixed.into_iter().chain(it.variables.iter().cloned());
    all.map(|(name, value)| (format!("CSQL_PROXY_{name}"), value))
        .collect()
}

/// It has no preStop hook: the kubelet cannot reach the admin port, and SIGTERM suffices.
pub(super) fn generate(
    pod: &Object,
    it: &Generated,
    ports: &Ports,
    variables: &[(String, String)],
    defaults: &Defaults,
) -> Map<String, Value> {
    let probe = |path: &str, period: u32, failures: u32| {
        json!({
            "httpGet": {"path": path, "port": ports.health},
            "periodSeconds": period,
            "failureThreshold": failures,
            "timeoutSeconds": 10,
        })
    };
    let args = it.instances.iter().zip(&ports.instances);
    let env = variables.iter().map(|(name, value)| variable(name, value));
    let health = json!([{"containerPort": ports.health, "protocol": "TCP"}]);
    let context = (it.security_context.clone()).unwrap_or_else(|| security::default_for(pod));
    let fields = [
        ("image", json!(it.image.as_ref().unwrap_or(&defaults.image))),
        ("imagePullPolicy", json!("IfNotPresent")),
        ("args", args.map(|(it, port)| argument(it, *port)).collect()),
        ("env", env.collect()),
        ("ports", health),
        ("startupProbe", probe("/startup", 1, 60)),
        ("livenessProbe", probe("/liveness", 10, 3)),
        ("resources", it.resources.clone()),
        ("securityContext", context),
    ];
    Map::from_iter(fields.map(|(name, value)| (name.to_owned(), value)))
}

fn argument(instance: &Instance, port: Option<i64>) -> String {
    let flag = |it: Option<bool>| it.map(|it| it.to_string());
    let socket = (!instance.is_tcp()).then(|| instance.unix_socket_path.clone());
    let parameters = [
        ("auto-iam-authn", flag(instance.auto_iam_authn)),
        ("port", port.map(|it| it.to_string())),
        ("private-ip", flag(instance.private_ip)),
        ("psc", flag(instance.psc)),
        ("unix-socket-path", socket),
    ];
    let given =
        (parameters.into_iter()).filter_map(|(key, value)| Some(format!("{key}={}", value?)));
    let query = Vec::from_iter(given).join("&");
    format!("{}?{query}", instance.connection_string)
}
