//! The probes and the metrics, over HTTP.

mod address;

use std::{io, sync::Arc};

use axum::{
    Router,
    http::{StatusCode, header::CONTENT_TYPE},
    routing::get,
};
use windlass_engine::controller::{Metrics, Readiness};

pub use self::address::BindAddress;
use windlass_deploy::Failure;

pub fn health(readiness: Readiness) -> Router {
    let readyz = || async move {
        match readiness.missing().as_slice() {
            [] => (StatusCode::OK, "ok\n".to_owned()),
            missing => (StatusCode::SERVICE_UNAVAILABLE, missing.join("\n") + "\n"),
        }
    };
    Router::new()
        .route("/healthz", get(|| async { "ok\n" }))
        .route("/readyz", get(readyz))
}

pub fn metrics(metrics: Arc<Metrics>) -> Router {
    let scrape = || async move {
        let typed = |text| ([(CONTENT_TYPE, Metrics::CONTENT_TYPE)], text);
        let rendered = metrics.render().map(typed);
        rendered.map_err(|_| StatusCode::INTERNAL_SERVER_ERROR)
    };
    Router::new().route("/metrics", get(scrape))
}

/// Serves in the background until the process ends.
pub async fn serve(endpoint: &str, address: &BindAddress, routes: Router) -> Result<(), Failure> {
    let failed = |error: io::Error| {
        Failure::failed(format!("cannot serve {endpoint} on {address}: {error}"))
    };
    if let Some(listener) = address.listen().await.map_err(failed)? {
        let address = listener.local_addr().map_err(failed)?;
        tracing::info!(endpoint, %address, "listening");
        tokio::spawn(axum::serve(listener, routes).into_future());
    }
    Ok(())
}
