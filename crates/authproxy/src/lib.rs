//! Cloud SQL proxies in the pods that an AuthProxyWorkload selects.

pub mod api;
mod default_image;
mod inject;
mod names;
mod proxy;
#[cfg(test)]
mod samples;
mod selector;
mod settings;
pub mod validation;
mod webhook;
mod workloads;

pub use api::{CRDS, FINALIZER, definitions, resource};
pub use inject::{Conflict, DEFAULT_IMAGE, Defaults, inject};
pub use proxy::Proxy;
pub use settings::{Settings, WebhookUrl};
pub use webhook::{Port, STARTING};

/// Serves AuthProxyWorkloads.
pub async fn run(
    settings: Settings,
    harness: windlass_engine::operator::Harness,
) -> std::convert::Infallible {
    webhook::run(&settings, &harness, tokio::sync::watch::Sender::new(false)).await
}
