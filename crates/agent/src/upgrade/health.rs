//! Checks that a restarted node has become healthy.

use std::{net::SocketAddr, time::Duration};

use jiff::Timestamp;
use tokio::time::{Instant, timeout};
use windlass_autopilot::cordon::unhealthy_reason;
use windlass_engine::{
    Cluster, GoDuration,
    backoff::{Backoff, SHORT},
    watch::Observer,
};

use super::UpgradeReconciler;
use crate::{
    VersionFrom,
    service::{self, HealthError},
};

const REQUEST_TIMEOUT: Duration = Duration::from_secs(10);

/// What a restarted node must show to count as healthy.
pub struct Expected {
    /// `None` stands for any.
    pub version: Option<String>,
    pub served_at: Option<SocketAddr>,
}

pub async fn serves(cluster: &Cluster, address: SocketAddr) -> Result<(), String> {
    let asking = async { cluster.at(address).await?.readyz().await };
    match timeout(REQUEST_TIMEOUT, asking).await {
        Ok(answer) => answer.map_err(|error| format!("its API server is not ready: {error}")),
        Err(_) => Err(format!("its API server does not answer at {address}")),
    }
}

async fn from_cluster<T>(
    asking: impl Future<Output = Result<T, HealthError>>,
) -> Result<T, HealthError> {
    let silent = |_| {
        Err(HealthError::Unknown(
            "the API server does not answer".to_owned(),
        ))
    };
    timeout(REQUEST_TIMEOUT, asking)
        .await
        .unwrap_or_else(silent)
}

impl UpgradeReconciler {
    #[expect(clippy::disallowed_methods, reason = "it polls, up to a deadline")]
    pub(super) async fn until_healthy(
        &self,
        expected: &Expected,
        restarted: Timestamp,
    ) -> Result<(), String> {
        let observer = Observer::new(self.observer.cluster());
        let limit = self.settings.health_timeout;
        let mut deadline = Instant::now() + limit;
        let (mut backoff, mut logged) = (Backoff::default(), None);
        loop {
            let Some(health_error) = self.health_error(&observer, expected, restarted).await else {
                return Ok(());
            };
            match &health_error {
                HealthError::Unhealthy(why) if deadline <= Instant::now() => {
                    return Err(format!("not healthy after {}: {why}", GoDuration(limit)));
                }
                HealthError::Unhealthy(_) => {}
                // An outage elsewhere is no fault of the binary, and the node needs time after it.
                HealthError::Unknown(_) => deadline = Instant::now() + limit,
            }
            if logged.replace(health_error.clone()).as_ref() != Some(&health_error) {
                tracing::info!(reason = health_error.into_text(), "waiting for the node");
            }
            // A process and a readiness endpoint have no watch.
            let next_poll = backoff.failed(SHORT).min(deadline);
            observer.changed(Some(next_poll)).await;
        }
    }

    /// Why the node is not healthy yet. A fault that the node shows is preferred to a check that could not be made.
    async fn health_error(
        &self,
        observer: &Observer,
        expected: &Expected,
        restarted: Timestamp,
    ) -> Option<HealthError> {
        let asking = service::running_version(&self.settings, observer);
        let running = match self.settings.running_version {
            VersionFrom::Node => from_cluster(asking).await,
            _ => asking.await,
        };
        let version = running.and_then(|running| match &expected.version {
            Some(wanted) if *wanted != running => Err(HealthError::Unhealthy(format!(
                "it runs {running}, not {wanted}"
            ))),
            _ => Ok(()),
        });
        if let (Err(HealthError::Unknown(_)) | Ok(()), Some(address)) =
            (&version, expected.served_at)
            && let Err(why) = serves(observer.cluster(), address).await
        {
            return Some(HealthError::Unhealthy(why));
        }
        if version.is_err() || !self.settings.role.has_kubelet() {
            return version.err();
        }
        let checking = self.check_node(observer, restarted);
        from_cluster(checking).await.err()
    }

    async fn check_node(
        &self,
        observer: &Observer,
        restarted: Timestamp,
    ) -> Result<(), HealthError> {
        let node = service::own_node(&self.settings, observer).await?;
        let node =
            node.ok_or_else(|| HealthError::Unhealthy("its Node does not exist".to_owned()))?;
        let reason = unhealthy_reason(observer, &node, restarted).await?;
        reason.map_or(Ok(()), |why| Err(HealthError::Unhealthy(why)))
    }
}
