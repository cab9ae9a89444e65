//! Whether an original operator is at work. Two operators would undo each other's statuses.

use jiff::Timestamp;
use tokio::time::Instant;
use windlass_engine::{
    Object, ObjectId, Resource, Result, cluster::Query, kinds, lease, watch::Observer,
};

use super::Shared;
use crate::Family;

pub(super) struct Watch {
    family: Family,
    leases: Query,
    observer: Observer,
}

impl Watch {
    pub fn new(shared: &Shared, family: Family) -> Self {
        let settings = &shared.settings;
        // An operator of some namespaces may well run beside an original that has others.
        let namespace = if settings.namespaces.is_empty() {
            ""
        } else {
            &settings.own_namespace
        };
        let id = ObjectId::new(kinds::LEASE, namespace, family.original_lease());
        Self {
            family,
            leases: Query::one(&Resource::built_in(kinds::LEASE), &id),
            observer: Observer::new(&shared.harness.cluster),
        }
    }

    /// A Lease that is held, and until when.
    async fn held(&self) -> Result<Option<(ObjectId, Instant)>> {
        let held = |it: &Object| {
            lease::holder(it)?;
            let renewed: Timestamp = it.text("/spec/renewTime").parse().ok()?;
            let age = Timestamp::now()
                .duration_since(renewed)
                .try_into()
                .unwrap_or_default();
            Some((
                it.id(),
                Instant::now() + lease::duration(it).checked_sub(age)?,
            ))
        };
        Ok(self
            .observer
            .view(&self.leases)
            .await?
            .all()
            .iter()
            .find_map(|it| held(it)))
    }

    pub async fn until_absent(&self) {
        let (group, mut said) = (self.family.group(), String::new());
        loop {
            let (cause, until) = match self.held().await {
                Ok(None) => return,
                Ok(Some((lease, until))) => {
                    (format!("another operator holds {lease}"), Some(until))
                }
                Err(error) => (format!("cannot watch Leases: {error}"), None),
            };
            if said != cause {
                tracing::warn!(group, cause, "leaving Stacks alone");
                said = cause;
            }
            self.observer.changed(until).await;
        }
    }

    pub async fn until_present(&self) {
        while !matches!(self.held().await, Ok(Some(_))) {
            self.observer.changed(None).await;
        }
    }
}
