//! Makes the next write that the webhook configurations need, the original's included.

use serde_json::Value;
use windlass_engine::{Error, Object, Resource};

use super::{Configurations, WebhookReconciler};
use crate::{
    creation::create,
    webhook::{
        registration::{self, Entries, MUTATING, VALIDATING},
        takeover::{self, WebhookOwner},
    },
};

impl WebhookReconciler<'_> {
    /// Says whether it wrote.
    pub(super) async fn register(
        &mut self,
        live: &Configurations,
        entries: &Entries<'_>,
    ) -> Result<bool, Error> {
        let unknown = || Error::Unknown("Leases are not watched".to_owned());
        let known = self.leased.wait_for(Option::is_some);
        let known = known.await.ok().and_then(|it| it.clone());
        let is_leased = known.ok_or_else(unknown)??;
        let owner = WebhookOwner::of(live.original.as_deref(), is_leased, live.takes_pods());
        let is_ours = owner == WebhookOwner::Ours;
        let takes_over = is_ours || owner == WebhookOwner::Due && *self.reachable.borrow();
        if self.is_leading && takes_over && self.take_over(live, entries).await? {
            return Ok(true);
        }
        // Validation comes first, so that it is there by the time that pods are admitted.
        for (kind, stored, wanted) in [
            (VALIDATING, &live.validating, entries.validating(is_ours)),
            (MUTATING, &live.mutating, entries.mutating(is_ours)),
        ] {
            let Some(stored) = stored else {
                let made = registration::configuration(&registration::own_id(kind), &wanted);
                create(&self.observer, made).await?;
                return Ok(true);
            };
            if self.is_leading && self.set_entries(stored, (**stored).clone(), wanted).await? {
                return Ok(true);
            }
        }
        Ok(!self.is_leading && self.add_own_authority(live).await?)
    }

    async fn take_over(
        &mut self,
        live: &Configurations,
        entries: &Entries<'_>,
    ) -> Result<bool, Error> {
        if let Some(original) = &live.original {
            let mut marked = (**original).clone();
            takeover::mark_repointed(&mut marked);
            if (self.set_entries(original, marked, vec![entries.pods()])).await? {
                return Ok(true);
            }
        }
        for id in takeover::failing_configurations() {
            if let Some(failing) = self.get(&id).await?.filter(|it| !it.is_terminating()) {
                let resource = Resource::built_in(id.kind.clone());
                self.harness.cluster.delete(&resource, &failing).await?;
                tracing::info!(object = %id, "removed an earlier operator's webhook");
                return Ok(true);
            }
        }
        Ok(false)
    }

    async fn add_own_authority(&mut self, live: &Configurations) -> Result<bool, Error> {
        let Some(own) = self.rotation.presented().map(|it| it.authorities.clone()) else {
            return Ok(false);
        };
        let trusts = |entry: &Value| registration::bundle_of(entry).covers(&own);
        let Some(stored) = (live.ours()).find(|it| !it.list("/webhooks").iter().all(trusts)) else {
            return Ok(false);
        };
        let widened = registration::also_trusting(stored, &own);
        self.set_entries(stored, (**stored).clone(), widened).await
    }

    /// Writes `marked` with these entries, unless `stored` is that already. Says whether it wrote.
    async fn set_entries(
        &mut self,
        stored: &Object,
        mut marked: Object,
        wanted: Vec<Value>,
    ) -> Result<bool, Error> {
        let (id, entries) = (stored.id(), stored.list("/webhooks"));
        let was_sent = |(sent, kept): &(Vec<_>, Vec<_>)| *sent == wanted && kept == entries;
        let holds = entries == wanted || self.stored_as.get(&id).is_some_and(was_sent);
        if holds && marked == *stored {
            return Ok(false);
        }
        marked.set(&["webhooks"], wanted.clone());
        let kept = self.replace(&marked).await?.list("/webhooks").to_vec();
        tracing::info!(object = %id, "registered the webhook");
        self.stored_as.insert(id, (wanted, kept));
        Ok(true)
    }
}
