//! The writes of a reconciler to the object that it reconciles.

use std::{ops::Deref, sync::Arc};

use serde::Serialize;
use serde_json::json;

use crate::{
    Cluster, Object, ObjectId, Resource, Result,
    cluster::{FIELD_MANAGER, Patch, Query},
    watch::{Observer, View},
};

/// A watched object, as it was last read or written. The watch is shown each write, so the next pass sees it too.
pub struct Managed {
    object: Arc<Object>,
    cluster: Cluster,
    view: View,
    field_manager: &'static str,
}

impl Deref for Managed {
    type Target = Object;

    fn deref(&self) -> &Object {
        &self.object
    }
}

impl Managed {
    /// An object of `view`.
    pub fn new(cluster: &Cluster, view: &View, object: Arc<Object>) -> Self {
        Self {
            object,
            cluster: cluster.clone(),
            view: view.clone(),
            field_manager: FIELD_MANAGER,
        }
    }

    /// Reads one object, by a watch of its own.
    pub async fn one(
        observer: &Observer,
        resource: &Resource,
        id: &ObjectId,
    ) -> Result<Option<Self>> {
        let view = observer.view(&Query::one(resource, id)).await?;
        let live = view.get(id);
        Ok(live.map(|it| Self::new(observer.cluster(), &view, it)))
    }

    /// Has patches sent under another field manager.
    #[must_use]
    pub fn written_by(mut self, field_manager: &'static str) -> Self {
        self.field_manager = field_manager;
        self
    }

    /// Takes the answer to a write.
    pub fn update(&mut self, written: Object) {
        self.object = Arc::new(written);
        self.view.offer(self.object.clone());
    }

    /// Sends a patch, which must hold its own precondition.
    pub async fn patch(&mut self, patch: Patch) -> Result<()> {
        let (manager, resource) = (self.field_manager, self.view.resource());
        let request = self.cluster.patch_as(manager, resource, self, patch);
        self.update(request.await?);
        Ok(())
    }

    /// Adds or removes a finalizer if that is a change. Fails if the object has changed.
    pub async fn set_finalizer(&mut self, name: &str, is_wanted: bool) -> Result<()> {
        match Patch::finalizer(self, name, is_wanted) {
            Some(patch) => self.patch(patch).await,
            None => Ok(()),
        }
    }

    /// Replaces the status unless it is `stored` already, and says whether it wrote. Fails if the object has changed.
    pub async fn save_status<S: PartialEq + Serialize>(
        &mut self,
        stored: &S,
        status: &S,
    ) -> Result<bool> {
        if status != stored {
            self.patch(Patch::status(self, json!(status))).await?;
        }
        Ok(status != stored)
    }
}
