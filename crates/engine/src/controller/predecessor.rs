//! Detects that an operator which Windlass replaces is still running. The two would undo each other's statuses.

use std::convert::Infallible;

use jiff::Timestamp;
use tokio::time::Instant;

use super::LastLogged;
use crate::{
    Cluster, Object, ObjectId, Resource, Result, backoff::instant_of, cluster::Query, kinds, lease,
    watch::Observer,
};

/// An operator that Windlass replaces, known by the Lease of its leader election.
pub struct Predecessor {
    leases: Query,
    observer: Observer,
}

impl Predecessor {
    /// With an empty `namespace`, a Lease of that name counts wherever it is.
    pub fn new(cluster: &Cluster, namespace: &str, lease: &str) -> Self {
        let id = ObjectId::new(kinds::LEASE, namespace, lease);
        Self {
            leases: Query::one(&Resource::built_in(kinds::LEASE), &id),
            observer: Observer::new(cluster),
        }
    }

    /// A Lease that is held, and until when.
    async fn held(&self) -> Result<Option<(ObjectId, Instant)>> {
        let held = |it: &Object| {
            lease::current_holder(it, Timestamp::now()).map(|(_, end)| (it.id(), instant_of(end)))
        };
        let leases = self.observer.view(&self.leases).await?.all();
        Ok(leases.iter().find_map(|it| held(it)))
    }

    /// Whether it is at work right now.
    pub async fn is_present(&self) -> Result<bool> {
        Ok(self.held().await?.is_some())
    }

    /// Waits until it is known not to be at work, and logs why it waits.
    #[expect(clippy::disallowed_methods, reason = "a Lease runs out with no change")]
    pub async fn until_absent(&self) {
        let mut logged = LastLogged::default();
        loop {
            let (cause, until) = match self.held().await {
                Ok(None) => return,
                Ok(Some((lease, until))) => {
                    (format!("another operator holds {lease}"), Some(until))
                }
                Err(error) => (format!("cannot watch Leases: {error}"), None),
            };
            if logged.is_new(&cause) {
                tracing::warn!(cause, "leaving an earlier operator's resources alone");
            }
            self.observer.changed(until).await;
        }
    }

    /// Waits until it is known to be at work.
    pub async fn until_present(&self) {
        let is_present = || async { matches!(self.is_present().await, Ok(true)) };
        self.observer.until(is_present).await;
    }

    /// Does `work` until the predecessor is at work.
    pub async fn yield_to(&self, work: impl Future<Output = Infallible>) {
        tokio::select! {
            never = work => match never {},
            () = self.until_present() => {}
        }
    }

    /// Does `work` whenever the predecessor is known not to be at work.
    pub async fn while_absent<F: Future<Output = Infallible>>(
        &self,
        work: impl Fn() -> F,
    ) -> Infallible {
        loop {
            self.until_absent().await;
            self.yield_to(work()).await;
        }
    }
}
