//! Keeps records, and the Secrets that hold what a record must not or cannot.

mod assignments;
mod blob;
mod changes;
mod crd;
pub(crate) mod helm;
mod history;
pub mod location;
mod marker;
mod namespaced;
mod orphan_policy;
mod owner_index;
mod owner_updates;
mod payload;
mod record;
mod requests;
mod secrets;

#[cfg(test)]
mod tests;
mod writes;

use std::sync::Arc;

pub(crate) use assignments::StoredAssignments;
pub use crd::definition;
use futures::future::try_join_all;
pub(crate) use history::{Approval, History, Hold};
pub use history::{Revision, RevisionOutcome};
pub(crate) use owner_index::{OwnerIndex, Place, User};
pub(crate) use payload::Render;
pub(crate) use record::{Owner, Record};
use tokio::{sync::Mutex, time::Instant};

use windlass_api::{
    Component,
    names::{BLUEPRINT_LABEL, DOWN_ANNOTATION, FORMAT_ANNOTATION},
};
pub(crate) use windlass_engine::system::key_id;
use windlass_engine::{
    Cluster, GroupKind, Object, ObjectId, Resource,
    backoff::with_retries,
    cluster::{Listing, Query},
    digest::Key,
};

use crate::{Error, Result};

/// The version of records, their statuses, and the Secrets that belong to them.
const FORMAT: u32 = 1;
/// The version of a record with a release, a service account, `healthChecks` or `afterApplied`, which an earlier
/// Windlass would apply without them.
const LATEST_FORMAT: u32 = 2;

/// The client that reads and writes records and their Secrets. On a confined cluster, all are in that namespace.
pub(crate) struct Store {
    cluster: Cluster,
    /// The digest key, and the UID of its Secret.
    key: parking_lot::Mutex<Option<(Key, String)>>,
    making_key: Mutex<()>,
    changes: changes::Changes,
    has_old_crd: std::sync::atomic::AtomicBool,
    /// The last look at every record, and when it began.
    owners: Mutex<Option<(Instant, Arc<OwnerIndex>)>>,
    /// What the owners would be, for a run that stores nothing.
    assumed: std::sync::OnceLock<Arc<OwnerIndex>>,
}

/// Where records are served.
pub fn components() -> Resource {
    Resource {
        kind: GroupKind::known("windlass.dev", "Component"),
        version: "v1alpha1".to_owned(),
        plural: "components".to_owned(),
        namespaced: false,
    }
}

/// The id of the record of this name.
pub(crate) fn component_id(name: &str) -> ObjectId {
    ObjectId::new(components().kind, "", name)
}

impl Store {
    pub fn new(cluster: &Cluster) -> Self {
        Self {
            cluster: cluster.clone(),
            key: Default::default(),
            making_key: Mutex::default(),
            changes: Default::default(),
            has_old_crd: Default::default(),
            owners: Mutex::default(),
            assumed: Default::default(),
        }
    }

    /// The records of one blueprint, or all, from the server. Their payloads are not opened.
    pub async fn list(&self, blueprint: Option<&str>) -> Result<Vec<Record>> {
        let labels = blueprint.map_or(String::new(), |name| format!("{BLUEPRINT_LABEL}={name}"));
        let listed = self.list_raw(&labels).await?;
        try_join_all(listed.map(|object| self.open(object))).await
    }

    /// Whether a record of the blueprint says that `down` has begun.
    pub async fn is_marked_down(&self, blueprint: &str) -> Result<bool> {
        let labels = format!("{BLUEPRINT_LABEL}={blueprint},{DOWN_ANNOTATION}");
        Ok(self.list_raw(&labels).await?.next().is_some())
    }

    async fn list_raw(
        &self,
        labels: &str,
    ) -> windlass_engine::Result<Box<dyn Iterator<Item = Object> + Send>> {
        if let Some(records) = self.in_secrets() {
            let listed = with_retries(|| records.list(labels)).await?;
            return Ok(Box::new(listed.into_iter()));
        }
        let query = Query::all(&components()).labelled(labels);
        let list = || async {
            match self.cluster.listing(&query).await {
                // A server that has just started answers 404 for a while.
                Err(error) if error.is_not_found() => match self.crd().await? {
                    Some(_) => Err(windlass_engine::Error::Unknown(
                        "the Component CRD exists, but the kind is not served".to_owned(),
                    )),
                    None => Ok(None),
                },
                listed => listed.map(Some),
            }
        };
        let listing = with_retries(list).await?;
        Ok(Box::new(
            listing.into_iter().flat_map(Listing::into_objects),
        ))
    }

    /// One record, from the server. Its payload is not opened.
    pub async fn get(&self, name: &str) -> Result<Option<Record>> {
        match with_retries(|| self.get_raw(name)).await? {
            Some(object) => Ok(Some(self.open(object).await?)),
            None => Ok(None),
        }
    }

    /// Like [`Self::get`]. A spec that cannot be read comes back empty, with the cause, so that the status can say so.
    pub async fn get_even_if_malformed(
        &self,
        name: &str,
    ) -> Result<Option<(Record, Option<Error>)>> {
        let Some(mut object) = self.get_raw(name).await? else {
            return Ok(None);
        };
        check_format(&object)?;
        let malformed = typed(object.clone()).err();
        if malformed.is_some() {
            object.set(&["spec"], serde_json::Map::new());
        }
        Ok(Some((self.open(object).await?, malformed)))
    }

    /// Reads a record, with the inventories that it keeps elsewhere.
    pub async fn open(&self, object: Object) -> Result<Record> {
        let mut record = Record::new(typed(object)?);
        if let Some(blob) = record.spec.inventory_ref.take() {
            match self.read_blob(&record.owner, &blob).await {
                Err(error @ Error::Unreadable { .. }) => record.lose(error),
                inventory => record.spec.inventory = inventory?,
            }
        }
        if let Some(blob) = record.status.inventory_ref.take() {
            match self.read_blob(&record.owner, &blob).await {
                Err(error @ Error::Unreadable { .. }) => record.lose(error),
                inventory => record.status.inventory = inventory?,
            }
        }
        if record.is_terminating() && self.in_secrets().is_none() {
            let crd = with_retries(|| self.crd()).await?;
            record.is_abandoned = crd.is_none_or(|crd| crd.is_terminating());
        }
        record.written = record.status.clone();
        Ok(record)
    }
}

fn typed(mut object: Object) -> Result<Component> {
    check_format(&object)?;
    // It is larger than all the rest, and a write without it leaves it as it is.
    object.remove(&["metadata", "managedFields"]);
    let id = object.id();
    serde_json::from_value(object.0).map_err(|error| Error::unreadable(id, error))
}

/// What a later Windlass stored may mean something that this one would get wrong.
fn check_format(object: &Object) -> Result<()> {
    match object.annotation(FORMAT_ANNOTATION) {
        Some(format)
            if !format
                .parse()
                .is_ok_and(|format: u32| format <= LATEST_FORMAT) =>
        {
            let cause = format!(
                "its format is {format:?}, and this Windlass knows {LATEST_FORMAT}; upgrade it"
            );
            Err(Error::unreadable(object.id(), cause))
        }
        _ => Ok(()),
    }
}
