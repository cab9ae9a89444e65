//! The handlers of the webhook's paths.

use std::{sync::Arc, time::Duration};

use http::StatusCode;
use serde_json::json;
use tokio::time::timeout;
use windlass_engine::{Cluster, Object, kinds};

use super::{
    conflicts,
    diff::diff,
    index::{Index, Indexed},
    probe,
    review::{AdmissionResponse, Operation, Request},
};
use crate::{Proxy, inject, validation};

/// How long a review that comes during the start waits for the first list.
const FIRST_SYNC: Duration = Duration::from_millis(750);

/// One of the paths that the webhook serves.
#[derive(Clone, Copy)]
pub(super) enum Route {
    Pods,
    Defaults,
    Validation,
    Probe,
}

impl Route {
    pub fn path(self) -> &'static str {
        match self {
            Self::Pods => "/mutate-pods",
            Self::Defaults => "/mutate-cloudsql-cloud-google-com-v1-authproxyworkload",
            Self::Validation => "/validate-cloudsql-cloud-google-com-v1-authproxyworkload",
            Self::Probe => "/probe",
        }
    }

    /// The path of `--webhook-url` may come first.
    pub fn at(path: &str) -> Option<Self> {
        let all = [Self::Pods, Self::Defaults, Self::Validation, Self::Probe];
        all.into_iter().find(|it| path.ends_with(it.path()))
    }
}

/// An HTTP error in place of an admission response. The registration's failure policy then decides.
pub(super) struct HttpError {
    pub status: StatusCode,
    pub why: String,
}

impl HttpError {
    pub fn new(status: StatusCode, why: impl ToString) -> Self {
        let why = why.to_string();
        Self { status, why }
    }
}

/// Answers the reviews that come to each [`Route`].
pub(super) struct Routes {
    pub cluster: Cluster,
    pub index: Indexed,
}

impl Routes {
    pub async fn answer(&self, route: Route, body: &[u8]) -> Result<Vec<u8>, HttpError> {
        let request =
            Request::read(body).map_err(|why| HttpError::new(StatusCode::BAD_REQUEST, why))?;
        let object = &request.object;
        let is_proxy = || object.is(&crate::resource().kind);
        let response = match (route, request.operation) {
            (Route::Pods, Operation::Create) if object.is(&kinds::POD) => {
                admit_pod(object, self.index().await?.as_ref()).await?
            }
            (Route::Probe, Operation::Create) => {
                self.index().await?;
                AdmissionResponse::Patch(probe::answer(object))
            }
            (_, Operation::Delete | Operation::Connect) => AdmissionResponse::Allow,
            (Route::Defaults, _) if is_proxy() => apply_defaults(&request),
            (Route::Validation, _) if is_proxy() => self.validate(&request).await,
            _ => AdmissionResponse::Allow,
        };
        Ok(response.into_review(&request.uid))
    }

    async fn index(&self) -> Result<Arc<Index>, HttpError> {
        if let Ok(index) = &*self.index.borrow() {
            return Ok(index.clone());
        }
        let mut index = self.index.clone();
        drop(timeout(FIRST_SYNC, index.wait_for(Result::is_ok)).await);
        let index = index.borrow().clone();
        index.map_err(|why| HttpError::new(StatusCode::SERVICE_UNAVAILABLE, why))
    }

    async fn validate(&self, request: &Request) -> AdmissionResponse {
        let object = &request.object;
        let errors = validation::errors(object, request.old_object.as_ref());
        if !errors.is_empty() {
            return AdmissionResponse::invalid(object, &errors);
        }
        let proxy = Proxy::read(Arc::new(object.clone())).ok();
        let Some(proxy) = proxy.filter(|_| changes_spec(request)) else {
            return AdmissionResponse::Allow;
        };
        let mut warnings = validation::warnings(&proxy);
        if let Ok(index) = self.index().await {
            warnings.extend(conflicts::warnings(&proxy, &index, &self.cluster).await);
        }
        AdmissionResponse::Warn(warnings)
    }
}

fn changes_spec(request: &Request) -> bool {
    (request.old_object.as_ref()).is_none_or(|old| old.0["spec"] != request.object.0["spec"])
}

/// A default on a write that leaves the spec alone would raise the generation.
fn apply_defaults(request: &Request) -> AdmissionResponse {
    const STRATEGY: &str = "/spec/authProxyContainer/rolloutStrategy";
    let object = &request.object;
    let lacks_strategy =
        object.0["spec"]["authProxyContainer"].is_object() && object.text(STRATEGY).is_empty();
    if !lacks_strategy || !changes_spec(request) {
        return AdmissionResponse::Allow;
    }
    let default = json!({"op": "add", "path": STRATEGY, "value": "Workload"});
    AdmissionResponse::Patch(vec![default])
}

async fn admit_pod(pod: &Object, index: &Index) -> Result<AdmissionResponse, HttpError> {
    let Some(namespace) = index.namespaces.get(pod.namespace()) else {
        return Ok(AdmissionResponse::Allow);
    };
    let lineage = namespace.lineage(pod).await;
    let selects = |it: &&Proxy| it.selects(pod) || lineage.owners.iter().any(|o| it.selects(o));
    let (proxies, others): (Vec<_>, Vec<_>) = namespace.proxies().partition(selects);
    // Without a response, the API server refuses the pod if it could be selected, and else admits it.
    if let Some(cause) = lineage.gap.filter(|_| !others.is_empty()) {
        let namespace = pod.namespace();
        tracing::warn!(namespace, cause, "cannot tell which proxies a pod needs");
        let why = format!("cannot tell which Cloud SQL proxies this pod needs: {cause}");
        return Err(HttpError::new(StatusCode::SERVICE_UNAVAILABLE, why));
    }
    if proxies.is_empty() {
        return Ok(AdmissionResponse::Allow);
    }
    let mut injected = pod.clone();
    Ok(match inject(&mut injected, &proxies, &index.defaults) {
        Ok(()) => AdmissionResponse::Patch(diff(&pod.0, &injected.0)),
        Err(it) => AdmissionResponse::forbidding(it.to_string()),
    })
}
