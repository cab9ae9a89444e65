//! Finds out whether admission reaches Windlass, by the dry run of a ConfigMap that only its webhook marks.

use std::{convert::Infallible, time::Duration};

use jiff::Timestamp;
use serde_json::{Value, json};
use tokio::{
    sync::watch,
    time::{Instant, sleep_until},
};
use windlass_engine::{
    Cluster, Object, Resource,
    backoff::{Backoff, SHORT},
    controller::Harness,
    kinds,
    system::SYSTEM_NAMESPACE,
};

use super::{diff::diff, expiry, index::Indexed, reconciler::Registered};
use crate::Settings;

pub(super) const LABEL: &str = "windlass.dev/probe";
const ANSWERED: &str = "windlass.dev/answered";
/// The way from the API server to a webhook cannot be watched.
const INTERVAL: Duration = Duration::from_secs(5);

/// The kind of a probe, by the webhook entry that it tests.
#[derive(Clone, Copy)]
pub(super) enum Probe {
    /// Goes to any replica, ready or not.
    Replica,
    /// Goes the way that pods do.
    Service,
    /// The same, but only once the API server sends pods too.
    Pods,
}

impl Probe {
    pub fn label(self) -> &'static str {
        match self {
            Self::Replica => "replica",
            Self::Service => "service",
            Self::Pods => "pods",
        }
    }

    async fn send(self, cluster: &Cluster) -> Result<(), String> {
        let probe = Object(
            json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {
                "namespace": SYSTEM_NAMESPACE,
                "generateName": "webhook-probe-",
                "labels": {LABEL: self.label()},
            }}),
        );
        let config_maps = Resource::built_in(kinds::CONFIG_MAP);
        let cause = match cluster.dry_run_create(&config_maps, &probe).await {
            Ok(admitted) if admitted.annotation(ANSWERED).is_some() => return Ok(()),
            Ok(_) => "the API server does not call it yet".to_owned(),
            Err(error) => error.to_string(),
        };
        Err(format!("admission does not reach the webhook: {cause}"))
    }
}

/// The patch with which the webhook answers a probe.
pub(super) fn answer(probe: &Object) -> Vec<Value> {
    let mut answered = probe.clone();
    answered.set_annotation(ANSWERED, "true");
    diff(&probe.0, &answered.0)
}

/// Sends the probes, and publishes whether this replica is ready and whether pods are admitted.
pub(super) struct Prober<'a> {
    pub settings: &'a Settings,
    pub harness: &'a Harness,
    pub index: Indexed,
    pub stage: watch::Receiver<Result<Registered, String>>,
    /// When the certificate that this replica presents expires.
    pub expires: watch::Receiver<Timestamp>,
    pub reachable: watch::Sender<bool>,
    pub serving: watch::Sender<bool>,
}

impl Prober<'_> {
    /// A replica that was ready stays so while its certificate is valid.
    ///
    /// To leave the Service during an outage would cost pods their proxies after it.
    pub async fn run(mut self) -> Infallible {
        let cluster = self.harness.cluster.unfenced();
        let mut backoff = Backoff::default();
        while let Err(lack) = self.check_readiness(&cluster).await {
            self.harness.not_ready.set(vec![lack]);
            self.pause(backoff.failed(SHORT)).await;
        }
        self.harness.not_ready.set(Vec::new());
        tracing::info!("admission reaches the webhook");
        let (harness, expires) = (self.harness, self.expires.clone());
        tokio::select! {
            never = expiry::report(expires, &harness.not_ready) => never,
            never = self.follow_service(&cluster) => never,
        }
    }

    async fn follow_service(&mut self, cluster: &Cluster) -> Infallible {
        let mut backoff = Backoff::default();
        loop {
            self.harness.leadership.won().await;
            let again = if self.check_service(cluster).await {
                backoff.reset();
                Instant::now() + INTERVAL
            } else {
                backoff.failed(SHORT)
            };
            self.pause(again).await;
        }
    }

    async fn pause(&mut self, until: Instant) {
        tokio::select! {
            () = sleep_until(until) => {}
            Ok(()) = self.stage.changed() => {}
        }
    }

    async fn check_readiness(&mut self, cluster: &Cluster) -> Result<(), String> {
        let stage = self.stage.borrow_and_update().clone();
        let expires = *self.expires.borrow();
        expiry::check(expires)?;
        let registered = stage?;
        self.index.borrow().clone()?;
        // A Service waits for readiness, but a URL does not.
        match (registered, &self.settings.url) {
            (Registered::Pods, Some(_)) => Probe::Pods.send(cluster).await,
            _ => Probe::Replica.send(cluster).await,
        }
    }

    /// Says whether the probe came through.
    async fn check_service(&mut self, cluster: &Cluster) -> bool {
        let stage = self.stage.borrow_and_update().clone();
        let takes_pods = stage == Ok(Registered::Pods);
        let outcome = match stage {
            Ok(Registered::Pods) => Probe::Pods.send(cluster).await,
            Ok(Registered::Probes) => Probe::Service.send(cluster).await,
            Err(cause) => Err(cause),
        };
        let set = |flag: &watch::Sender<bool>, value| {
            flag.send_if_modified(|flag| std::mem::replace(flag, value) != value)
        };
        set(&self.reachable, outcome.is_ok());
        if set(&self.serving, takes_pods && outcome.is_ok()) {
            match &outcome {
                Ok(()) if takes_pods => tracing::info!("admitting pods"),
                Ok(()) => tracing::warn!("leaving pods to an earlier operator"),
                Err(cause) => tracing::warn!(cause, "no longer admitting pods"),
            }
        }
        outcome.is_ok()
    }
}
