//! The Services that lead to the admission webhook, and the registrations that the operator leaves.

use serde_json::json;
use windlass_api::names::SYSTEM_NAMESPACE;
use windlass_engine::{
    Cluster, GroupKind, Object, Resource, backoff::with_retries, cluster::Query, kinds,
};

use crate::{Error, OPERATOR, labels, object, takeover, usage, waiting};

/// The name of the container's port.
pub const PORT: &str = "webhook";
/// The first takes admissions. A pod is ready only once one has reached it, which it does by the second.
pub const SERVICES: [&str; 2] = ["windlass-webhook", "windlass-webhook-probe"];
/// The name of both of the operator's own registrations.
pub const REGISTRATION: &str = "windlass-authproxy";
/// The Secret and the ConfigMap that the operator makes for itself.
pub const CERTIFICATE: &str = "webhook-certificate";
pub const DEFAULT_IMAGE: &str = "authproxy";

const GROUP: &str = "admissionregistration.k8s.io";
pub const MUTATING: GroupKind = GroupKind::known(GROUP, "MutatingWebhookConfiguration");
pub const VALIDATING: GroupKind = GroupKind::known(GROUP, "ValidatingWebhookConfiguration");

pub fn services() -> [Object; 2] {
    let [admissions, mut probe] = SERVICES.map(|name| {
        let mut service = object("v1", "Service", SYSTEM_NAMESPACE, name);
        let ports = json!([{"name": PORT, "port": 443, "targetPort": PORT}]);
        service.set(&["spec"], json!({"selector": labels(), "ports": ports}));
        service
    });
    probe.set(&["spec", "publishNotReadyAddresses"], true);
    [admissions, probe]
}

/// Deletes the registrations that lead to Windlass, once no pod would make them again. Gives those.
pub async fn unregister_webhook(cluster: &Cluster) -> Result<Vec<Object>, Error> {
    if registrations(cluster).await?.is_empty() {
        return Ok(Vec::new());
    }
    let pods = Query::all(&Resource::built_in(kinds::POD)).within(SYSTEM_NAMESPACE);
    let none_serves = |pods: &[&Object]| !pods.iter().any(|pod| serves(pod));
    let problem = "a pod of the operator still serves the webhook, which stays registered";
    waiting::until(cluster, &pods, none_serves, problem).await?;
    let found = registrations(cluster).await?;
    for live in &found {
        let resource = Resource::built_in(live.kind());
        with_retries(|| cluster.delete(&resource, live)).await?;
    }
    Ok(found)
}

fn serves(pod: &Object) -> bool {
    let ports = pod.list("/spec/containers/0/ports");
    pod.text("/spec/serviceAccountName") == OPERATOR
        && !matches!(pod.text("/status/phase"), "Failed" | "Succeeded")
        && ports.iter().any(|port| port["name"] == PORT)
}

async fn registrations(cluster: &Cluster) -> Result<Vec<Object>, Error> {
    let inherited = usage::get(cluster, MUTATING, "", takeover::POD_WEBHOOK).await?;
    let mut found = Vec::from_iter(inherited.filter(takeover::is_repointed));
    for kind in [MUTATING, VALIDATING] {
        found.extend(usage::get(cluster, kind, "", REGISTRATION).await?);
    }
    Ok(found)
}
