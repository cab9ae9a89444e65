//! Sends the requests on records to where those are kept: to the Component resource, or to a namespace's Secrets.

use std::sync::atomic::Ordering;

use serde_json::{Value, json};
use tokio::time::Instant;
use windlass_engine::{
    Object, Result,
    cluster::{Patch, Precondition},
};

use super::{
    Record, Store, components,
    namespaced::{SecretRecords, secret_name},
};

impl Store {
    /// `None` if the records are Components.
    pub(super) fn in_secrets(&self) -> Option<SecretRecords<'_>> {
        (self.cluster.confinement()).map(|_| SecretRecords(&self.cluster))
    }

    pub(super) async fn get_raw(&self, name: &str) -> Result<Option<Object>> {
        match self.in_secrets() {
            Some(records) => records.get(name).await,
            None => self.cluster.get(&components(), "", name).await,
        }
    }

    pub(super) async fn create_raw(&self, object: &Object) -> Result<Object> {
        let (cluster, resource) = (&self.cluster, components());
        match self.in_secrets() {
            Some(records) => records.create(object).await,
            None if self.has_old_crd.load(Ordering::Relaxed) => {
                cluster.create(&resource, object).await
            }
            // It costs half as much again, but is not delayed while the CRD is new.
            None => (cluster.apply(&resource, object.clone(), Precondition::Absent)).await,
        }
    }

    pub(super) async fn replace_raw(&self, object: &Object) -> Result<Object> {
        match self.in_secrets() {
            Some(records) => records.replace(object).await,
            None => {
                self.noted(self.cluster.replace(&components(), object))
                    .await
            }
        }
    }

    pub(super) async fn patch_raw(&self, target: &Object, patch: Patch) -> Result<Object> {
        match self.in_secrets() {
            Some(records) => records.patch(target.name(), &patch).await,
            None => {
                self.noted(self.cluster.patch(&components(), target, patch))
                    .await
            }
        }
    }

    /// The same for a caller that needs only the new metadata.
    pub(super) async fn patch_metadata(&self, target: &Object, patch: Patch) -> Result<Object> {
        if self.in_secrets().is_some() {
            return self.patch_raw(target, patch).await;
        }
        self.noted(self.cluster.patch_metadata(&components(), target, patch))
            .await
    }

    /// The versions of our own writes tell how far a watch is behind.
    async fn noted(&self, write: impl Future<Output = Result<Object>>) -> Result<Object> {
        let sent = Instant::now();
        write.await.inspect(|it| self.changes.wrote(sent, it))
    }

    pub(super) async fn delete_raw(&self, live: &Object) -> Result<()> {
        match self.in_secrets() {
            Some(records) => records.delete(live).await,
            None => self.cluster.delete(&components(), live).await.map(drop),
        }
    }

    /// The owner reference by which an object goes when a record does.
    pub fn owner_reference(&self, record: &Record) -> Value {
        let (resource, uid) = (components(), &record.stored.metadata.uid);
        match self.in_secrets() {
            Some(_) => {
                let name = secret_name(record.name());
                json!({"apiVersion": "v1", "kind": "Secret", "name": name, "uid": uid})
            }
            None => json!({
                "apiVersion": resource.kind.api_version(&resource.version),
                "kind": resource.kind.kind,
                "name": record.name(),
                "uid": uid,
            }),
        }
    }
}
