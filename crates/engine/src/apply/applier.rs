//! Applies one object, and sees to it that the result is what was declared.
//!
//! An apply is one request. Only where that is refused, or would leave a dropped field, is the object first rewritten whole.

use std::sync::Arc;

use serde_json::{Value, json};

use super::{
    AppliedFields, FieldPath,
    amend::amend,
    merge::{Adjustments, Merge, Merged},
    owners::named,
    rewrite::{Rewrite, Search, is_refusal},
    stale_owners::drop_stale_owners,
    versions,
};
use crate::{
    Cluster, Error, Object, Resource, Result,
    cluster::{FIELD_MANAGER, Patch, Precondition},
};

/// The settings for the apply of one object, or for its dry run.
pub struct Applier<'a> {
    /// The cluster.
    pub cluster: &'a Cluster,
    /// The object's kind.
    pub resource: &'a Resource,
    /// The field manager.
    pub manager: &'a str,
    /// What the last apply declared.
    pub history: AppliedFields,
    /// The fields that are never taken from others.
    pub exempt: Vec<FieldPath>,
    /// An aggregated API server serves the kind.
    pub is_aggregated: bool,
    /// Nothing is stored.
    pub is_dry_run: bool,
}

/// The object that an apply changes.
pub struct Existing {
    /// As the apply meets it.
    pub live: Arc<Object>,
    /// As the server has it now. It differs only in a dry run that follows a patch which was not sent.
    pub stored: Arc<Object>,
    /// The apply holds only for this version of it.
    pub is_exact: bool,
}

impl Existing {
    /// Outside a dry run both are one allocation, so an ordinary apply compares nothing.
    fn is_ahead(&self) -> bool {
        !Arc::ptr_eq(&self.live, &self.stored) && self.live != self.stored
    }

    fn advance(&mut self, object: Object) {
        self.live = Arc::new(object);
        self.stored = self.live.clone();
    }
}

impl Applier<'_> {
    /// Creates the object, or changes the `existing` one. If that expectation is wrong, the error is a conflict.
    ///
    /// `warnings` gets what departs from the declaration, also if a later request fails. They hold no values of a Secret.
    pub async fn apply(
        &self,
        mut object: Object,
        mut existing: Option<Existing>,
        warnings: &mut Vec<String>,
    ) -> Result<Object> {
        warnings.extend(drop_stale_owners(self.cluster, &mut object).await?);
        loop {
            let applied = match &mut existing {
                Some(existing) => self.update(&object, existing, warnings).await,
                None => self.create(&object).await,
            };
            let error = match applied {
                Ok(written) => return Ok(written),
                Err(error) => error,
            };
            if let Some(existing) = existing
                .as_ref()
                .filter(|_| error.immutable_fields().is_some())
                && let Some(kept) = self.search(&object, existing).with_defaults().await?
            {
                object = kept;
                continue;
            }
            let live = existing.as_ref().map(|it| &*it.live);
            let amended = amend(&object, live, &error).ok_or(error)?;
            warnings.extend(amended.warning);
            object = amended.object;
        }
    }

    async fn create(&self, object: &Object) -> Result<Object> {
        let (cluster, resource) = (self.cluster, self.resource);
        // Such a server may refuse, or ignore, the version by which an apply demands that no object exists.
        match (self.is_aggregated, self.is_dry_run) {
            (false, _) => self.send(object, Precondition::Absent).await,
            (true, true) => cluster.dry_run_create(resource, object).await,
            (true, false) => {
                let created = cluster.create(resource, object).await?;
                let written = self.send(object, Precondition::Same(&created)).await?;
                Ok(self.disown_update(written).await)
            }
        }
    }

    async fn update(
        &self,
        object: &Object,
        existing: &mut Existing,
        warnings: &mut Vec<String>,
    ) -> Result<Object> {
        let mut merged = self.search(object, existing).merged();
        if !merged.spared.is_empty() {
            let fields = named(&merged.spared);
            warnings.push(format!(
                "what another program has written stays, although it is no longer declared: {fields}"
            ));
        }
        let rewrite = match self.rewrite_before(object, existing, &merged).await? {
            Some(rewrite) => rewrite,
            None => match self.send_over(object, existing).await {
                Ok(written) if !has_ignored_a_change(&merged, &existing.live, &written) => {
                    return Ok(written);
                }
                Ok(written) => {
                    if !self.is_dry_run {
                        existing.advance(written.clone());
                        merged = self.search(object, existing).merged();
                    }
                    match self.adjusted(object, existing, &merged).await? {
                        Some(rewrite) => rewrite,
                        None => return Ok(written),
                    }
                }
                Err(error) => self.rewrite_after(object, existing, &merged, error).await?,
            },
        };
        if !self.is_dry_run {
            let rewritten = self.write(&existing.stored, rewrite.patch).await?;
            existing.advance(rewritten);
        }
        if !rewrite.adjustments.left_out.is_empty() {
            let fields = named(&rewrite.adjustments.left_out);
            warnings.push(format!(
                "what is not declared and stands in the way of the change is removed: {fields}"
            ));
        }
        if self.is_dry_run {
            return Ok(rewrite.predicted);
        }
        // This apply changes no value. It makes the declared fields ours.
        let written = self.send_over(object, existing).await?;
        Ok(self.disown_update(written).await)
    }

    fn search<'a>(&'a self, declared: &'a Object, existing: &'a Existing) -> Search<'a> {
        Search {
            cluster: self.cluster,
            resource: self.resource,
            stored: &existing.stored,
            merge: Merge {
                declared,
                live: &existing.live,
                history: &self.history,
                exempt: &self.exempt,
            },
        }
    }

    /// After the apply, nothing would tell that a field was ever declared. So a dropped one is checked first.
    async fn rewrite_before(
        &self,
        object: &Object,
        existing: &Existing,
        merged: &Merged,
    ) -> Result<Option<Rewrite>> {
        if !merged.held.is_empty() || existing.is_ahead() {
            return self.rewrite(object, existing, merged).await.map(Some);
        }
        if merged.may_return(&existing.live).next().is_none() {
            return Ok(None);
        }
        let (manager, live) = (self.manager, Precondition::Same(&existing.live));
        match (self
            .cluster
            .dry_run_apply(manager, self.resource, object.clone(), live))
        .await
        {
            Ok(after) if !merged.unmoved(&existing.live, &after).is_empty() => {
                self.adjusted(object, existing, merged).await
            }
            Err(error) if error.is_transient() => Err(error),
            // The apply itself is about to give any other error.
            _ => Ok(None),
        }
    }

    /// The rewrite, unless it comes to the same as the apply.
    async fn adjusted(
        &self,
        object: &Object,
        existing: &Existing,
        merged: &Merged,
    ) -> Result<Option<Rewrite>> {
        let rewrite = self.search(object, existing).run(merged).await?;
        let Adjustments { left_out, pinned } = &rewrite.adjustments;
        Ok((!left_out.is_empty() || !pinned.is_empty()).then_some(rewrite))
    }

    async fn rewrite_after(
        &self,
        object: &Object,
        existing: &Existing,
        merged: &Merged,
        error: Error,
    ) -> Result<Rewrite> {
        let live = &*existing.live;
        let may_help = (is_refusal(&error) && error.immutable_fields().is_none())
            || (error.is_failed_conversion() && versions::migration(live).is_some());
        if !may_help || amend(object, Some(live), &error).is_some() {
            return Err(error);
        }
        match self.rewrite(object, existing, merged).await {
            Err(other) if !other.is_invalid() && !other.is_transient() => Err(error),
            searched => searched,
        }
    }

    async fn rewrite(
        &self,
        object: &Object,
        existing: &Existing,
        merged: &Merged,
    ) -> Result<Rewrite> {
        let live = &*existing.live;
        let refusal = match self.search(object, existing).run(merged).await {
            Err(refusal) if refusal.is_invalid() && refusal.immutable_fields().is_none() => refusal,
            searched => return searched,
        };
        // The server complains of a value that is no longer sent, so it has carried that over.
        let is_carried = |name: &String| {
            (refusal.causes()).any(|it| it.0.starts_with(name) && it.1.starts_with("Invalid value"))
        };
        let carried = Vec::from_iter(
            merged
                .may_return(live)
                .map(ToString::to_string)
                .filter(is_carried),
        );
        match !carried.is_empty()
            && self
                .cluster
                .check_create(self.resource, object)
                .await
                .is_ok()
        {
            true => Err(Error::immutable(&carried)),
            false => Err(refusal),
        }
    }

    /// Sends the patch of a rewrite. It replaces whole sections, so it holds only for the version that it was made from.
    async fn write(&self, stored: &Object, mut patch: Vec<Value>) -> Result<Object> {
        let version = stored.resource_version();
        patch.push(json!({"op": "replace", "path": "/metadata/resourceVersion", "value": version}));
        let rewritten = self.cluster.rewrite(self.resource, stored, &patch, false);
        rewritten.await
    }

    /// Removes the `managedFields` entry of a write that was not an apply. One that stays costs a rewrite later.
    async fn disown_update(&self, written: Object) -> Object {
        let is_update = |it: &Value| {
            it["manager"] == FIELD_MANAGER
                && it["operation"] == "Update"
                && it["subresource"].is_null()
        };
        let Some(at) = written.managed_fields().iter().position(is_update) else {
            return written;
        };
        let path = format!("/metadata/managedFields/{at}");
        let patch = Patch::Json(json!([
            {"op": "test", "path": path, "value": written.managed_fields()[at]},
            {"op": "remove", "path": path},
        ]));
        drop(self.cluster.patch(self.resource, &written, patch).await);
        written
    }

    async fn send_over(&self, object: &Object, existing: &Existing) -> Result<Object> {
        let precondition = match existing.is_exact && !self.is_dry_run {
            true => Precondition::Unchanged(&existing.stored),
            false => Precondition::Same(&existing.stored),
        };
        self.send(object, precondition).await
    }

    async fn send(&self, object: &Object, precondition: Precondition<'_>) -> Result<Object> {
        let (cluster, manager, object) = (self.cluster, self.manager, object.clone());
        match self.is_dry_run {
            true => {
                cluster
                    .dry_run_apply(manager, self.resource, object, precondition)
                    .await
            }
            false => {
                cluster
                    .apply_as(manager, self.resource, object, precondition)
                    .await
            }
        }
    }
}

/// An alias that still has the old value can override a declared one.
fn has_ignored_a_change(merged: &Merged, live: &Object, written: &Object) -> bool {
    let unmoved = merged.unmoved(live, written);
    unmoved.iter().any(|it| merged.changed.contains(it))
}
