//! Whether an operator that Windlass replaces is still at work. The two would undo each other's statuses.

use jiff::Timestamp;
use tokio::time::Instant;

use crate::{
    Cluster, Object, ObjectId, Resource, Result, backoff::instant_of, cluster::Query, kinds, lease,
    watch::Observer,
};

/// Watches the Lease that another operator leads by.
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
            lease::tenure(it, Timestamp::now()).map(|(_, end)| (it.id(), instant_of(end)))
        };
        Ok(self
            .observer
            .view(&self.leases)
            .await?
            .all()
            .iter()
            .find_map(|it| held(it)))
    }

    /// Whether it is at work right now.
    pub async fn is_present(&self) -> Result<bool> {
        Ok(self.held().await?.is_some())
    }

    /// Waits until it is known not to be at work, and logs why it waits.
    pub async fn until_absent(&self) {
        let mut said = String::new();
        loop {
            let (cause, until) = match self.held().await {
                Ok(None) => return,
                Ok(Some((lease, until))) => {
                    (format!("another operator holds {lease}"), Some(until))
                }
                Err(error) => (format!("cannot watch Leases: {error}"), None),
            };
            if said != cause {
                tracing::warn!(cause, "leaving an earlier operator's resources alone");
                said = cause;
            }
            self.observer.changed(until).await;
        }
    }

    /// Waits until it is known to be at work.
    pub async fn until_present(&self) {
        while !matches!(self.held().await, Ok(Some(_))) {
            self.observer.changed(None).await;
        }
    }
}
