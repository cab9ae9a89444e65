//! The admission webhook. Every replica serves it; the leader also renews its certificate and repairs its registration.

mod additions;
mod certificate;
mod conflicts;
mod diff;
mod expiry;
mod index;
mod owners;
mod port;
mod probe;
mod reconciler;
mod registration;
mod required;
mod review;
mod rotation;
mod routes;
mod server;
mod takeover;

use std::convert::Infallible;

use tokio::sync::watch;
use windlass_engine::controller::{self, Harness};

pub use self::port::Port;
use self::{probe::Prober, reconciler::WebhookReconciler, routes::Routes};
use crate::{Settings, default_image};

/// The reason why the operator is not ready, from its start until the webhook gives another.
pub const STARTING: &str = "the admission webhook has not started";

/// `serving` is true only while the API server sends pod admissions to Windlass, and is kept by the leader.
pub async fn run(
    settings: &Settings,
    harness: &Harness,
    serving: watch::Sender<bool>,
) -> Infallible {
    harness.not_ready.set(vec![STARTING.to_owned()]);
    let (publish_index, index) = watch::channel(Err(STARTING.to_owned()));
    let (reachable, reached) = watch::channel(false);
    let (lease, leased) = watch::channel(None);
    let reconciler = WebhookReconciler::new(settings, harness, reached, leased, index.clone());
    let prober = Prober {
        settings,
        harness,
        index: index.clone(),
        stage: reconciler.stage.subscribe(),
        expires: reconciler.expires.subscribe(),
        reachable,
        serving,
    };
    let (cluster, presented) = (harness.cluster.unfenced(), reconciler.acceptor.subscribe());
    // These two are tasks of their own, so that they outlive the controllers while the port drains.
    let following = tokio::spawn(index::follow(cluster.clone(), publish_index));
    let routes = Routes { cluster, index };
    let answering = tokio::spawn(server::serve(settings.port.clone(), presented, routes));
    tokio::select! {
        Err(crash) = following => resume(crash).await,
        Err(crash) = answering => resume(crash).await,
        never = controller::run(reconciler) => never,
        never = takeover::follow_lease(&harness.cluster, lease) => never,
        never = prober.run() => never,
        never = default_image::keep(settings.proxy_image.as_deref(), harness) => never,
    }
}

/// Lets the supervisor hear of a panic. A task is cancelled only when the process ends.
async fn resume(crash: tokio::task::JoinError) -> Infallible {
    match crash.try_into_panic() {
        Ok(panic) => std::panic::resume_unwind(panic),
        Err(_) => std::future::pending().await,
    }
}
