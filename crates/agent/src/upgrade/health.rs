//! Whether a restarted node has come up.

use std::{net::SocketAddr, time::Duration};

use jiff::Timestamp;
use tokio::time::{Instant, timeout};
use windlass_autopilot::cordon::lack_of_health;
use windlass_engine::{
    Cluster, GoDuration,
    backoff::{Backoff, SHORT},
    watch::Observer,
};

use super::UpgradeReconciler;
use crate::{
    VersionFrom,
    service::{self, Doubt},
};

const ANSWER_WITHIN: Duration = Duration::from_secs(10);

pub struct Expected {
    /// `None` stands for any.
    pub version: Option<String>,
    pub served_at: Option<SocketAddr>,
}

pub async fn serves(cluster: &Cluster, address: SocketAddr) -> Result<(), String> {
    let asking = async { cluster.at(address).await?.readyz().await };
    match timeout(ANSWER_WITHIN, asking).await {
        Ok(answer) => answer.map_err(|error| format!("its API server is not ready: {error}")),
        Err(_) => Err(format!("its API server does not answer at {address}")),
    }
}

async fn from_cluster<T>(asking: impl Future<Output = Result<T, Doubt>>) -> Result<T, Doubt> {
    let silent = |_| Err(Doubt::Unknown("the API server does not answer".to_owned()));
    timeout(ANSWER_WITHIN, asking).await.unwrap_or_else(silent)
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
        let (mut backoff, mut said) = (Backoff::default(), None);
        loop {
            let Some(doubt) = self.doubt(&observer, expected, restarted).await else {
                return Ok(());
            };
            match &doubt {
                Doubt::Bad(why) if deadline <= Instant::now() => {
                    return Err(format!("not healthy after {}: {why}", GoDuration(limit)));
                }
                Doubt::Bad(_) => {}
                // An outage elsewhere is no fault of the binary, and the node needs time after it.
                Doubt::Unknown(_) => deadline = Instant::now() + limit,
            }
            if said.replace(doubt.clone()).as_ref() != Some(&doubt) {
                tracing::info!(reason = doubt.into_text(), "waiting for the node");
            }
            // A process and a readiness endpoint have no watch.
            let next_poll = backoff.failed(SHORT).min(deadline);
            observer.changed(Some(next_poll)).await;
        }
    }

    /// What the node itself shows comes before what is unknown.
    async fn doubt(
        &self,
        observer: &Observer,
        expected: &Expected,
        restarted: Timestamp,
    ) -> Option<Doubt> {
        let asking = service::running_version(&self.settings, observer);
        let running = match self.settings.running_version {
            VersionFrom::Node => from_cluster(asking).await,
            _ => asking.await,
        };
        let version = running.and_then(|running| match &expected.version {
            Some(wanted) if *wanted != running => {
                Err(Doubt::Bad(format!("it runs {running}, not {wanted}")))
            }
            _ => Ok(()),
        });
        if let (Err(Doubt::Unknown(_)) | Ok(()), Some(address)) = (&version, expected.served_at)
            && let Err(why) = serves(observer.cluster(), address).await
        {
            return Some(Doubt::Bad(why));
        }
        if version.is_err() || !self.settings.role.has_kubelet() {
            return version.err();
        }
        let checking = self.check_node(observer, restarted);
        from_cluster(checking).await.err()
    }

    async fn check_node(&self, observer: &Observer, restarted: Timestamp) -> Result<(), Doubt> {
        let node = service::own_node(&self.settings, observer).await?;
        let node = node.ok_or_else(|| Doubt::Bad("its Node does not exist".to_owned()))?;
        let lack = lack_of_health(observer, &node, restarted).await?;
        lack.map_or(Ok(()), |why| Err(Doubt::Bad(why)))
    }
}
