//! Brings the [`OwnerIndex`] up to date with the server.

use std::{collections::HashSet, sync::Arc};

use futures::future::try_join_all;
use tokio::time::Instant;
use windlass_engine::cluster::Query;

use super::{OwnerIndex, Store, components};
use crate::Result;

/// More changed records than this are listed, and not read one by one.
const FEW: usize = 16;

impl Store {
    /// Has [`Self::owners`] give these from now on.
    pub fn assume(&self, owners: OwnerIndex) {
        self.assumed.get_or_init(|| Arc::new(owners));
    }

    /// The owners as the server has them now. Callers that arrive during one list share the next.
    pub async fn owners(&self) -> Result<Arc<OwnerIndex>> {
        if let Some(assumed) = self.assumed.get() {
            return Ok(assumed.clone());
        }
        let asked = Instant::now();
        let mut latest = self.owners.lock().await;
        if let Some((_, owners)) = latest.as_ref().filter(|(listed, _)| *listed >= asked) {
            return Ok(owners.clone());
        }
        self.changes.reindexed();
        let listed = Instant::now();
        // A command has changed most of its records since, and a second list would only cost it a round trip.
        let is_kept = self.cluster.is_low_memory() && self.in_secrets().is_none();
        let updated = match latest.take().filter(|_| is_kept) {
            Some((_, earlier)) => self.update(earlier).await,
            None => None,
        };
        let owners = match updated {
            Some(owners) => owners,
            None => Arc::new(self.index_all().await?),
        };
        *latest = Some((listed, owners.clone()));
        Ok(owners)
    }

    async fn index_all(&self) -> Result<OwnerIndex> {
        let mut owners = OwnerIndex::default();
        for object in self.list_raw("").await? {
            owners.add(&self.open_for_index(object).await?);
        }
        Ok(owners)
    }

    /// Gives what [`Self::index_all`] would, from a list of metadata and the records that have changed. With `None`,
    /// as after any failure, only a whole list can tell.
    async fn update(&self, mut owners: Arc<OwnerIndex>) -> Option<Arc<OwnerIndex>> {
        let query = Query::all(&components()).metadata();
        let mut outdated = HashSet::<String>::from_iter(owners.components.keys().cloned());
        let mut changed = Vec::new();
        for live in self.cluster.listing(&query).await.ok()?.into_objects() {
            match owners.components.get(live.name()) {
                Some(known) if known.resource_version == live.resource_version() => {
                    outdated.remove(live.name());
                }
                _ if changed.len() == FEW => return None,
                _ => changed.push(live),
            }
        }
        let reads = changed.iter().map(|it| self.get_raw(it.name()));
        let mut records = Vec::new();
        for (listed, read) in changed.iter().zip(try_join_all(reads).await.ok()?) {
            // With records from two moments, an object that moves between them could be in neither.
            let read = read.filter(|it| it.resource_version() == listed.resource_version())?;
            records.push(self.open_for_index(read).await.ok()?);
        }
        if !outdated.is_empty() || !records.is_empty() {
            Arc::make_mut(&mut owners).replace(&outdated, &records);
        }
        Some(owners)
    }
}
