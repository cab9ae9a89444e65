//! Times what the operator does to pods: admitting one, and rolling them for a changed ConfigMap.

pub mod admission;
pub mod reload;

use anyhow::Result;
use k8s_openapi::api::apps::v1::Deployment;
use serde_json::{Value, json};

use super::stage::Stage;

const CONTROLLERS: &str = "rollout,authproxy";

/// Its one pod reads the ConfigMap of the same name.
fn deployment(name: &str, annotations: Value) -> Result<Deployment> {
    let labels = json!({"app": name});
    let container = json!({
        "name": "app",
        "image": "registry.example/app:1",
        "ports": [{"name": "http", "containerPort": 8080}],
        "envFrom": [{"configMapRef": {"name": name, "optional": true}}],
        "resources": {"requests": {"cpu": "100m", "memory": "128Mi"}},
        "readinessProbe": {"httpGet": {"path": "/ready", "port": "http"}},
    });
    Ok(serde_json::from_value(json!({
        "metadata": {"name": name, "labels": labels, "annotations": annotations},
        "spec": {
            "selector": {"matchLabels": labels},
            "template": {"metadata": {"labels": labels}, "spec": {"containers": [container]}},
        },
    }))?)
}
