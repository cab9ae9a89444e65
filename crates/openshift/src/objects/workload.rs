//! A manager's Deployment.

use serde_json::{Value, json};
use windlass_engine::Object;

use super::{
    CLIENT_CA, CONFIG, CONFIG_KEY, GLOBAL_CA, Inputs, PORT, SERVICE_CA, SERVING_CERT, USER_CA,
    object,
};
use crate::manager::Manager;

pub const MASTER_LABEL: &str = "node-role.kubernetes.io/master";
pub const VERSION_ANNOTATION: &str = "release.openshift.io/version";
/// The original gives both managers this one.
const SPREAD_LABEL: &str = "openshift-route-controller-manager-anti-affinity";
const CONFIG_MAPS: &str = "/var/run/configmaps";

pub(super) fn deployment(manager: Manager, inputs: &Inputs) -> Object {
    let app = manager.pick("openshift-controller-manager-a", manager.name());
    let labels = json!({"app": app, manager.name(): "true", SPREAD_LABEL: "true"});
    let mut annotations = json!({
        "openshift.io/required-scc": "restricted-v3",
        "target.workload.openshift.io/management": r#"{"effect": "PreferredDuringScheduling"}"#,
    });
    // An input that comes or goes is no change of data, so it must show in the template.
    if manager == Manager::Main && inputs.user_ca.is_some() {
        annotations["windlass.dev/user-ca"] = "true".into();
    }
    let body = json!({
        "metadata": {"labels": {"app": manager.program(), manager.name(): "true"}},
        "spec": {
            "replicas": inputs.masters,
            "strategy": {"type": "RollingUpdate", "rollingUpdate": {"maxSurge": 0, "maxUnavailable": 1}},
            "selector": {"matchLabels": {"app": app, manager.name(): "true"}},
            "template": {
                "metadata": {"name": manager.program(), "labels": labels, "annotations": annotations},
                "spec": pod(manager, inputs, &labels),
            },
        },
    });
    let mut deployment = object(&manager.deployment(), body);
    if let Some(version) = &inputs.release.version {
        deployment.set_annotation(VERSION_ANNOTATION, version);
    }
    if manager == Manager::Main {
        let read_by_api = format!("ConfigMap/{SERVICE_CA},ConfigMap/{USER_CA}");
        deployment.set_annotation("windlass.dev/inputs", &read_by_api);
    }
    deployment
}

fn pod(manager: Manager, inputs: &Inputs, labels: &Value) -> Value {
    let (volumes, mounts): (Vec<_>, Vec<_>) = volumes(manager).into_iter().unzip();
    let while_away = |taint: &str| json!({"key": format!("node.kubernetes.io/{taint}"), "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 120});
    let on_masters = json!({"key": MASTER_LABEL, "operator": "Exists", "effect": "NoSchedule"});
    let apart =
        json!({"topologyKey": "kubernetes.io/hostname", "labelSelector": {"matchLabels": labels}});
    json!({
        "serviceAccountName": manager.account(),
        "priorityClassName": "system-node-critical",
        "hostUsers": false,
        "securityContext": {"seccompProfile": {"type": "RuntimeDefault"}},
        "nodeSelector": {MASTER_LABEL: ""},
        "tolerations": [on_masters, while_away("unreachable"), while_away("not-ready")],
        "affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [apart]}},
        "containers": [container(manager, inputs, &mounts)],
        "volumes": volumes,
    })
}

/// Each with its mount.
fn volumes(manager: Manager) -> Vec<(Value, Value)> {
    let mounted = |name: &str, path: &str, mut volume: Value| {
        volume["name"] = name.into();
        (volume, json!({"name": name, "mountPath": path}))
    };
    let map = |name| {
        let path = format!("{CONFIG_MAPS}/{name}");
        mounted(name, &path, json!({"configMap": {"name": name}}))
    };
    let certificate = json!({"secret": {"secretName": SERVING_CERT}});
    let bundle = json!({"name": GLOBAL_CA, "items": [{"key": "ca-bundle.crt", "path": "tls-ca-bundle.pem"}]});
    let mut all = vec![
        map(CONFIG),
        map(CLIENT_CA),
        mounted(SERVING_CERT, "/var/run/secrets/serving-cert", certificate),
    ];
    if manager == Manager::Main {
        let (path, volume) = (
            "/etc/pki/ca-trust/extracted/pem",
            json!({"configMap": bundle}),
        );
        all.push(mounted("proxy-ca-bundles", path, volume));
    }
    all.push(mounted("tmp", "/tmp", json!({"emptyDir": {}})));
    all
}

fn container(manager: Manager, inputs: &Inputs, mounts: &[Value]) -> Value {
    let health = json!({"scheme": "HTTPS", "port": PORT, "path": "healthz"});
    json!({
        "name": manager.name(),
        "image": manager.pick(&inputs.release.image, &inputs.release.route_image),
        "imagePullPolicy": "IfNotPresent",
        "command": [manager.program(), "start"],
        "args": [format!("--config={CONFIG_MAPS}/{CONFIG}/{CONFIG_KEY}"), format!("-v={}", inputs.log_level as u8)],
        "env": environment(inputs.proxy.as_deref().filter(|_| manager == Manager::Main)),
        "ports": [{"containerPort": PORT}],
        "resources": {"requests": {"cpu": "100m", "memory": "100Mi"}},
        "livenessProbe": {"httpGet": health, "initialDelaySeconds": 30},
        "readinessProbe": {"httpGet": health, "failureThreshold": 10},
        "securityContext": {"allowPrivilegeEscalation": false, "readOnlyRootFilesystem": true, "capabilities": {"drop": ["ALL"]}},
        "terminationMessagePolicy": "FallbackToLogsOnError",
        "volumeMounts": mounts,
    })
}

fn environment(proxy: Option<&Object>) -> Vec<Value> {
    let own =
        json!({"name": "POD_NAME", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}});
    let mut all = vec![own];
    for (name, field) in [
        ("HTTPS_PROXY", "/status/httpsProxy"),
        ("HTTP_PROXY", "/status/httpProxy"),
        ("NO_PROXY", "/status/noProxy"),
    ] {
        let value = proxy.map(|it| it.text(field)).filter(|it| !it.is_empty());
        all.extend(value.map(|it| json!({"name": name, "value": it})));
    }
    all
}
