//! Makes the writes that the webhook configurations need, the original's included.

use serde_json::Value;
use tokio::time::Instant;
use windlass_engine::{Error, GroupKind, Object, Resource};

use super::{WebhookReconciler, last_write::LastWrite, live::Configurations};
use crate::{
    creation::create,
    webhook::{
        additions,
        registration::{self, Entries, MUTATING, VALIDATING},
        takeover::{self, WebhookOwner},
    },
};

/// What came of one pass over the configurations. One that fails does not hold up the others.
#[derive(Default)]
pub(super) struct Progress {
    /// A configuration was written, by this pass or by a writer that won a race with it.
    pub has_changed: bool,
    pub failures: Vec<String>,
}

impl Progress {
    fn note(&mut self, has_written: Result<bool, Error>) {
        match has_written {
            Ok(has_written) => self.has_changed |= has_written,
            Err(error) if error.is_conflict() => self.has_changed = true,
            Err(error) => self.failures.push(error.to_string()),
        }
    }
}

impl WebhookReconciler<'_> {
    pub(super) async fn register(
        &mut self,
        live: &Configurations,
        entries: &Entries<'_>,
    ) -> Result<Progress, Error> {
        let unknown = || Error::Unknown("Leases are not watched".to_owned());
        let known = self.leased.wait_for(Option::is_some);
        let known = known.await.ok().and_then(|it| it.clone());
        let is_leased = known.ok_or_else(unknown)??;
        let owner = WebhookOwner::of(live.original.as_deref(), is_leased, live.takes_pods());
        let is_ours = owner == WebhookOwner::Ours;
        let takes_over = is_ours || owner == WebhookOwner::Due && *self.reachable.borrow();
        let mut progress = Progress::default();
        if self.is_leading && takes_over {
            progress.note(self.take_over(live, entries).await);
            if progress.has_changed {
                return Ok(progress);
            }
        }
        // Validation comes first, so that it is there by the time that pods are admitted.
        for (kind, stored, wanted) in [
            (
                VALIDATING,
                live.validating.clone(),
                entries.validating(is_ours),
            ),
            (
                MUTATING,
                Ok(live.mutating.clone()),
                entries.mutating(is_ours),
            ),
        ] {
            let has_written = match stored {
                Ok(stored) => self.write_own(kind, stored.as_deref(), wanted).await,
                Err(error) => Err(error),
            };
            progress.note(has_written);
        }
        if let Some(repointed) = live.repointed()
            && !self.is_leading
        {
            progress.note(self.add_own_authority(repointed).await);
        }
        Ok(progress)
    }

    /// Says whether it wrote.
    async fn write_own(
        &mut self,
        kind: GroupKind,
        stored: Option<&Object>,
        wanted: Vec<Value>,
    ) -> Result<bool, Error> {
        let Some(stored) = stored else {
            let made = registration::configuration(&registration::own_id(kind), &wanted);
            create(&self.observer, made).await?;
            return Ok(true);
        };
        match self.is_leading {
            true => self.set_entries(stored, stored.clone(), wanted).await,
            false => self.add_own_authority(stored).await,
        }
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

    async fn add_own_authority(&mut self, stored: &Object) -> Result<bool, Error> {
        let Some(own) = self.rotation.presented().map(|it| it.authorities.clone()) else {
            return Ok(false);
        };
        let trusts = |entry: &Value| registration::bundle_of(entry).covers(&own);
        if stored.list("/webhooks").iter().all(trusts) {
            return Ok(false);
        }
        let widened = registration::also_trusting(stored, &own);
        self.set_entries(stored, stored.clone(), widened).await
    }

    /// Writes `marked` with these entries and others' exemptions, unless `stored` is that already. Says whether it wrote.
    async fn set_entries(
        &mut self,
        stored: &Object,
        mut marked: Object,
        wanted: Vec<Value>,
    ) -> Result<bool, Error> {
        let (id, entries) = (stored.id(), stored.list("/webhooks"));
        let (merged, last) = (additions::keep(&wanted, entries), self.last_writes.get(&id));
        let holds = merged == entries || last.is_some_and(|it| it.gave(&wanted, entries));
        if holds && marked == *stored {
            return Ok(false);
        }
        if last.is_some_and(|it| it.delays(&wanted, Instant::now())) {
            return Err(Error::Unknown(format!(
                "another writer keeps changing {id}, so it is restored less often; exempt it from that writer"
            )));
        }
        marked.set(&["webhooks"], merged);
        let kept = self.replace(&marked).await?.list("/webhooks").to_vec();
        tracing::info!(object = %id, "registered the webhook");
        let write = LastWrite::new(self.last_writes.get(&id), wanted, kept, Instant::now());
        self.last_writes.insert(id, write);
        Ok(true)
    }
}
