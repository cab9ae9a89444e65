//! Leader election by a Lease, for as long as the process lives.

use std::{convert::Infallible, time::Duration};

use serde_json::json;
use tokio::time::{sleep_until, timeout};

use super::{LastLogged, Leadership};
use crate::{
    Cluster, Object, Resource, Result,
    backoff::{Backoff, SHORT},
    cluster::FIELD_MANAGER,
    kinds,
    lease::Lock,
    system::MANAGED_BY_LABEL,
};

/// A server that is away must not hold up the exit. The Lease then runs out by itself.
const RELEASE_WITHIN: Duration = Duration::from_secs(5);

/// The settings of a leader election: which Lease, and this process's identity.
pub struct Candidate {
    /// The Lease's namespace, which is made if it is missing.
    pub namespace: String,
    /// The Lease's name.
    pub name: String,
    /// How long it lasts without a renewal.
    pub duration: Duration,
    /// This process's name, which no other may have.
    pub identity: String,
    /// A label of the Lease that is to name the holder too.
    pub label: Option<&'static str>,
    /// Whether a holder is known to be dead, and so need not be waited for.
    pub is_dead: fn(&str) -> bool,
}

/// This process's part in the leader election for one Lease.
pub struct Election {
    cluster: Cluster,
    candidate: Candidate,
    lock: Lock,
    leadership: Leadership,
}

impl Election {
    /// Closes the cluster's fence until the Lease is won.
    pub fn new(cluster: &Cluster, candidate: Candidate) -> Self {
        cluster.fence().close();
        let (namespace, name) = (&candidate.namespace, &candidate.name);
        let identity = candidate.identity.clone();
        let lock = Lock::new(cluster, namespace, name, identity, candidate.duration);
        Self {
            cluster: cluster.clone(),
            lock: lock.outlasting_deletion().labelled(candidate.label),
            candidate,
            leadership: Leadership::standing_by(),
        }
    }

    /// Whether this process holds the Lease.
    pub fn leadership(&self) -> Leadership {
        self.leadership.clone()
    }

    /// Wins the Lease, keeps it, and wins it again when it is lost.
    pub async fn campaign(&self) -> Infallible {
        loop {
            self.win().await;
            self.leadership.set(true);
            let (identity, lease) = (&self.candidate.identity, &self.candidate.name);
            tracing::info!(identity, lease, "leading");
            let reason = tokio::select! {
                () = self.lock.keep() => "the Lease was taken or deleted",
                () = self.cluster.fence().closed() => "the Lease could not be renewed in time",
            };
            self.step_down(reason);
        }
    }

    /// Lets a standby in at once.
    pub async fn resign(&self) {
        self.step_down("the operator is stopping");
        match timeout(RELEASE_WITHIN, self.lock.release(false)).await {
            Ok(Ok(())) => {}
            Ok(Err(error)) => tracing::warn!(%error, "cannot release the Lease"),
            Err(error) => tracing::warn!(%error, "cannot release the Lease"),
        }
    }

    fn step_down(&self, reason: &str) {
        self.cluster.fence().close();
        if self.leadership.set(false) {
            tracing::info!(reason, lease = self.candidate.name, "no longer leading");
        }
    }

    async fn win(&self) {
        let (mut backoff, mut logged) = (Backoff::default(), LastLogged::default());
        while let Err(error) = self.acquire().await {
            if logged.is_new(&error) {
                tracing::warn!(%error, "cannot campaign for the Lease");
            }
            sleep_until(backoff.failed(SHORT)).await;
        }
    }

    async fn acquire(&self) -> Result<()> {
        let mut logged = LastLogged::default();
        let mut wait_for = |holder: &str| {
            let is_alive = !(self.candidate.is_dead)(holder);
            if is_alive && logged.is_new(holder) {
                tracing::info!(holder, lease = self.candidate.name, "standing by");
            }
            is_alive
        };
        match self.lock.acquire(&mut wait_for).await {
            Err(error) if error.is_not_found() => {
                self.make_namespace().await?;
                self.lock.acquire(wait_for).await
            }
            outcome => outcome,
        }
    }

    async fn make_namespace(&self) -> Result<()> {
        let labels = json!({MANAGED_BY_LABEL: FIELD_MANAGER});
        let metadata = json!({"name": self.candidate.namespace, "labels": labels});
        let namespace = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata});
        let namespaces = Resource::built_in(kinds::NAMESPACE);
        let unfenced = self.cluster.unfenced();
        unfenced.ensure(&namespaces, Object(namespace)).await?;
        Ok(())
    }
}
