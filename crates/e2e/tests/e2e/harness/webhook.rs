//! A validating admission webhook that the API server calls by URL.

use std::sync::Arc;

use base64::{Engine, engine::general_purpose::STANDARD};
use http::Method;
use http_body_util::BodyExt;
use serde_json::{Value, json};
use tokio::task::block_in_place;

use super::{
    Cluster, Namespace, Object, cluster_scoped,
    object::plural,
    server::{Certificate, Server, json_response},
};

pub enum Answer {
    Allow,
    /// A JSON patch, for a registration that is made a mutating one.
    Patch(Value),
    Deny(String),
    Unavailable,
}

pub struct Webhook {
    server: Server,
    trusted: Certificate,
}

impl Webhook {
    /// It refuses connections until [`Self::serve`].
    pub fn new() -> Self {
        let trusted = Certificate::generate();
        Self {
            server: Server::bind(trusted.clone()),
            trusted,
        }
    }

    /// Chooses between the certificate that the registration names and a stranger's.
    pub fn set_trusted(&self, trusted: bool) {
        self.server.present(if trusted {
            self.trusted.clone()
        } else {
            Certificate::generate()
        });
    }

    /// Gives `decide` the `request` of each AdmissionReview.
    pub fn serve(&mut self, decide: impl Fn(&Value) -> Answer + Send + Sync + 'static) {
        let decide = Arc::new(decide);
        self.server.serve(move |call| {
            let decide = decide.clone();
            async move {
                let body = call.into_body().collect().await?.to_bytes();
                let review: Object = serde_json::from_slice(&body)?;
                let mut response = match block_in_place(|| decide(&review["request"])) {
                    Answer::Allow => json!({"allowed": true}),
                    Answer::Patch(patch) => {
                        let patch = STANDARD.encode(patch.to_string());
                        json!({"allowed": true, "patchType": "JSONPatch", "patch": patch})
                    }
                    Answer::Deny(why) => json!({"allowed": false, "status": {"message": why}}),
                    Answer::Unavailable => return Err("unavailable".into()),
                };
                response["uid"] = review["request"]["uid"].clone();
                let review = review.with(json!({"request": null, "response": response}));
                Ok(json_response(200, &review))
            }
        });
    }

    /// A fail-closed registration for every write of one resource in one namespace.
    pub fn registration(&self, namespace: &Namespace, group: &str, resource: &str) -> Object {
        let name = &namespace.0;
        let kind = "ValidatingWebhookConfiguration";
        cluster_scoped("admissionregistration.k8s.io/v1", kind, name).with(json!({"webhooks": [{
            "name": "check.e2e.example",
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "failurePolicy": "Fail",
            "clientConfig": {"url": self.server.url, "caBundle": self.trusted.bundle},
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": name}},
            "rules": [{
                "apiGroups": [group], "apiVersions": ["*"], "resources": [resource], "operations": ["*"],
            }],
        }]}))
    }

    /// Registers the webhook for a core resource, and waits until it stands in the way of `probe`.
    pub fn register(&self, cluster: &Cluster, probe: &Object) {
        let namespace = Namespace(probe.text("/metadata/namespace").into());
        let resource = plural(probe.text("/kind"));
        cluster.create(&self.registration(&namespace, "", &resource));
        let path = probe.collection_path();
        cluster.until_refused(Method::POST, &path, probe, "check.e2e.example");
    }
}
