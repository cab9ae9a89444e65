//! The objects that a benchmark sends.

use k8s_openapi::api::{
    apps::v1::Deployment,
    core::v1::{ConfigMap, Service, ServiceAccount},
};
use kube::api::ApiResource;
use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Kind {
    ServiceAccount,
    ConfigMap,
    Service,
    Deployment,
}

impl Kind {
    /// What an app is made of, in the order of applying.
    pub const ALL: [Self; 4] = [
        Self::ServiceAccount,
        Self::ConfigMap,
        Self::Service,
        Self::Deployment,
    ];

    pub fn resource(self) -> ApiResource {
        match self {
            Self::ServiceAccount => ApiResource::erase::<ServiceAccount>(&()),
            Self::ConfigMap => ApiResource::erase::<ConfigMap>(&()),
            Self::Service => ApiResource::erase::<Service>(&()),
            Self::Deployment => ApiResource::erase::<Deployment>(&()),
        }
    }
}

/// All objects and pods of an app have this label, with the app's name.
pub const APP_LABEL: &str = "app";

#[derive(Debug, Serialize, Deserialize)]
pub struct Object {
    pub kind: Kind,
    /// Also the name of its app.
    pub name: String,
    pub manifest: Value,
}

/// Whether the controller has seen the latest spec, and all its pods are available.
pub fn is_rolled_out(deployment: &Deployment) -> bool {
    let (Some(spec), Some(status)) = (&deployment.spec, &deployment.status) else {
        return false;
    };
    let counts = [
        status.replicas,
        status.updated_replicas,
        status.available_replicas,
    ];
    status.observed_generation >= deployment.metadata.generation
        && counts.map(|count| count.unwrap_or(0)) == [spec.replicas.unwrap_or(1); 3]
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn rolled_out(replicas: u32, status: Value) -> bool {
        let spec = json!({"replicas": replicas, "selector": {}, "template": {}});
        let deployment = json!({"metadata": {"generation": 2}, "spec": spec, "status": status});
        is_rolled_out(&serde_json::from_value(deployment).unwrap())
    }

    #[test]
    fn a_rollout_needs_a_fresh_status_even_without_pods() {
        assert!(!rolled_out(0, json!({})));
        assert!(!rolled_out(0, json!({"observedGeneration": 1})));
        assert!(rolled_out(0, json!({"observedGeneration": 2})));
    }

    #[test]
    fn a_rollout_needs_available_pods() {
        let mut status = json!({"observedGeneration": 2, "replicas": 1, "updatedReplicas": 1});
        assert!(!rolled_out(1, status.clone()));
        status["availableReplicas"] = json!(1);
        assert!(rolled_out(1, status));
    }
}
