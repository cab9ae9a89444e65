//! The operator's Deployment, which meets the Pod Security level `restricted`.

use serde_json::{Value, json};
use windlass_component::names::SYSTEM_NAMESPACE;
use windlass_engine::Object;

use super::{Controllers, OPERATOR, labels, object};

pub fn deployment(controllers: &Controllers, image: &str) -> Object {
    let pod = json!({
        "serviceAccountName": OPERATOR,
        "enableServiceLinks": false,
        "nodeSelector": {"kubernetes.io/os": "linux"},
        // The image names the user: OpenShift refuses a pod that does.
        "securityContext": {"runAsNonRoot": true, "seccompProfile": {"type": "RuntimeDefault"}},
        "containers": [container(controllers, image)],
    });
    let spec = json!({
        "replicas": 1,
        "selector": {"matchLabels": labels()},
        "template": {"metadata": {"labels": labels()}, "spec": pod},
    });
    let mut deployment = object("apps/v1", "Deployment", SYSTEM_NAMESPACE, OPERATOR);
    deployment.set(&["spec"], spec);
    deployment
}

fn container(controllers: &Controllers, image: &str) -> Value {
    let names = Vec::from_iter(controllers.needs().map(|needs| needs.name)).join(",");
    json!({
        "name": "operator",
        "image": image,
        "args": ["operator", format!("--controllers={names}")],
        "ports": [
            {"name": "metrics", "containerPort": 8080},
            {"name": "health", "containerPort": 8081},
        ],
        "livenessProbe": {"httpGet": {"path": "/healthz", "port": "health"}, "timeoutSeconds": 5},
        "readinessProbe": {"httpGet": {"path": "/readyz", "port": "health"}, "periodSeconds": 2},
        "resources": {"requests": {"cpu": "50m", "memory": "64Mi"}, "limits": {"memory": "1Gi"}},
        "securityContext": {
            "allowPrivilegeEscalation": false,
            "readOnlyRootFilesystem": true,
            "capabilities": {"drop": ["ALL"]},
        },
        "terminationMessagePolicy": "FallbackToLogsOnError",
    })
}
