//! Every write to a record.

use std::collections::HashSet;

use futures::future::try_join_all;
use kube::ResourceExt;
use serde::Serialize;
use serde_json::{Value, json};
use windlass_api::{
    BlobRef, Component, ComponentSpec, Entry,
    names::{BLUEPRINT_LABEL, DOWN_ANNOTATION, FINALIZER, FORMAT_ANNOTATION},
};
use windlass_engine::{Object, ObjectId, backoff::with_retries, cluster::Patch};

use super::{
    FORMAT, LATEST_FORMAT, Owner, Record, Store, changes::Stamp, components, payload::Payload,
    typed,
};
use crate::{Error, Result};

/// With more entries, an inventory goes in a blob.
const INLINE_ENTRIES: usize = 1000;

fn untyped(component: &Component) -> Object {
    Object(json!(component))
}

fn needs_latest_format(spec: &ComponentSpec) -> bool {
    spec.release.is_some()
        || spec.service_account.is_some()
        || !spec.health_checks.is_empty()
        || !spec.after_applied.is_empty()
        || spec.sync().is_some()
}

/// A JSON patch that applies only to this very record, with this very spec.
fn if_unchanged(record: &Record, path: &str, value: impl Serialize) -> Value {
    let metadata = &record.stored.metadata;
    json!([
        {"op": "test", "path": "/metadata/uid", "value": metadata.uid},
        {"op": "test", "path": "/metadata/generation", "value": metadata.generation},
        {"op": "add", "path": path, "value": value},
    ])
}

impl Store {
    /// Stores records, those that gain an object before those that lose it. `secrets` are their Secrets that exist.
    pub async fn save_all(
        &self,
        records: impl Iterator<Item = &mut Record>,
        secrets: &[Object],
    ) -> Result<()> {
        let existing: HashSet<&str> = secrets.iter().map(Object::name).collect();
        let mut records = Vec::from_iter(records);
        self.save_assignments(&mut records, &existing).await?;
        let exists = |name: &str| existing.contains(name);
        let loses = |it: &&mut Record| it.spec.inventory.iter().any(|it| it.new_owner.is_some());
        let (losers, others): (Vec<_>, Vec<_>) = records.into_iter().partition(loses);
        for batch in [others, losers] {
            try_join_all(batch.into_iter().map(|record| self.save(record, &exists))).await?;
        }
        Ok(())
    }

    /// Stores a record that this process has stored or opened before.
    pub async fn save_again(&self, record: &mut Record) -> Result<()> {
        let error = match self.save(record, &|_| true).await {
            Err(error) if error.is_conflict() => error,
            saved => return saved,
        };
        // Only the answer to an earlier try may have been lost, or somebody may have labelled it.
        let live = self.get(record.name()).await?;
        let metadata = &record.stored.metadata;
        let is_same = |it: &Record| {
            it.stored.metadata.uid == metadata.uid
                && !it.is_terminating()
                && (it.stored.metadata.generation == metadata.generation
                    || it.spec.release == record.spec.release)
                && it.spec.suspend == record.spec.suspend
        };
        record.stored = live.filter(is_same).ok_or(error)?.stored;
        self.save(record, &|_| true).await
    }

    /// Sets or clears `suspend`.
    pub async fn set_suspended(&self, record: &Record, is_suspended: bool) -> Result<()> {
        let patch = Patch::Merge(json!({
            "metadata": {"uid": record.stored.metadata.uid},
            "spec": {"suspend": is_suspended.then_some(true)},
        }));
        let target = untyped(&record.stored);
        with_retries(|| self.patch_raw(&target, patch.clone())).await?;
        Ok(())
    }

    /// What a chart renders is known only now. An entry that is out of reach could be neither applied nor let go.
    fn check_reach(&self, record: &Record) -> Result<()> {
        let Some(namespace) = self.cluster.confinement() else {
            return Ok(());
        };
        let mut ids = record.tracked().into_iter().map(|it| it.id);
        match ids.find(|it| it.namespace != namespace) {
            Some(outside) => Err(Error::Refused(format!(
                "{outside} is outside the namespace {namespace}, which keeps this blueprint; only a cluster's blueprint can have it, and that takes the right to list and write components.windlass.dev"
            ))),
            None => Ok(()),
        }
    }

    /// Creates or replaces a record, unless the server has it so already.
    async fn save(
        &self,
        record: &mut Record,
        exists: &(dyn Fn(&str) -> bool + Sync),
    ) -> Result<()> {
        self.check_reach(record)?;
        let (owner, old) = (&record.owner, &record.stored.spec);
        let mut spec = record.spec.clone();
        if spec.payload.is_none()
            && let Some(payload) = Payload::extract(&mut spec)
        {
            let payload = self.salted(payload).await?;
            let blob = self.write_blob(owner, &payload, old.payload.as_ref(), exists);
            spec.payload = Some(blob.await?);
        }
        let inventory = spec.inventory.clone();
        let spilled = self.spill(owner, &mut spec.inventory, old.inventory_ref.as_ref());
        spec.inventory_ref = spilled.await?;
        let mut wanted = Component {
            spec,
            ..record.stored.clone()
        };
        let format = match needs_latest_format(&wanted.spec) {
            true => LATEST_FORMAT,
            false => FORMAT,
        };
        let annotations = wanted.annotations_mut();
        annotations.insert(FORMAT_ANNOTATION.to_owned(), format.to_string());
        let is_held = !record.is_terminating() && !record.is_operand();
        if is_held && !wanted.finalizers().iter().any(|it| it == FINALIZER) {
            wanted.finalizers_mut().push(FINALIZER.to_owned());
        }
        if wanted != record.stored || !record.is_stored() {
            record.stored = self.put(&wanted).await?;
        }
        record.spec.inventory = inventory;
        Ok(())
    }

    async fn put(&self, wanted: &Component) -> Result<Component> {
        let object = untyped(wanted);
        let written = match wanted.metadata.uid {
            Some(_) => with_retries(|| self.replace_raw(&object)).await,
            None => with_retries(|| self.create_raw(&object)).await,
        };
        match written {
            Err(error) if error.is_conflict() && wanted.metadata.uid.is_none() => {
                let live = with_retries(|| self.get_raw(object.name())).await?;
                match live {
                    Some(live) if live.label(BLUEPRINT_LABEL) != object.label(BLUEPRINT_LABEL) => {
                        Err(Error::NameTaken(object.name().to_owned()))
                    }
                    _ => Err(error.into()),
                }
            }
            written => typed(written?),
        }
    }

    async fn spill<T: Serialize>(
        &self,
        owner: &Owner,
        entries: &mut Vec<T>,
        earlier: Option<&BlobRef>,
    ) -> Result<Option<BlobRef>> {
        if entries.len() <= INLINE_ENTRIES {
            return Ok(None);
        }
        // An earlier one exists: the record could not have been opened otherwise.
        let entries = std::mem::take(entries);
        let blob = self.write_blob(owner, &entries, earlier, |_| true).await?;
        Ok(Some(blob))
    }

    /// Writes the status, unless the server has it already.
    pub async fn save_status(&self, record: &mut Record) -> Result<()> {
        if record.status == record.written {
            return Ok(());
        }
        let mut status = record.status.clone();
        let stored = record.stored.status.as_ref();
        let earlier = stored.and_then(|it| it.inventory_ref.as_ref());
        let spilled = self.spill(&record.owner, &mut status.inventory, earlier);
        status.inventory_ref = spilled.await?;
        let patch = Patch::Status(if_unchanged(record, "/status", status));
        self.patch(record, patch).await?;
        record.written = record.status.clone();
        Ok(())
    }

    /// The same as [`Self::save_status`], at less cost to the server, for a record that nobody else is likely to have written.
    pub async fn save_sole_status(&self, record: &mut Record) -> Result<()> {
        let is_large = record.status.inventory.len() > INLINE_ENTRIES;
        if record.status == record.written || is_large || self.in_secrets().is_some() {
            return self.save_status(record).await;
        }
        let (resource, known) = (components(), &record.stored.metadata);
        let object = Object(json!({
            "apiVersion": resource.kind.api_version(&resource.version),
            "kind": resource.kind.kind,
            "metadata": {"name": known.name, "uid": known.uid, "resourceVersion": known.resource_version},
            "status": record.status,
        }));
        match self.cluster.replace_status(&resource, &object).await {
            Ok(answer) => {
                record.stored.metadata.resource_version =
                    Some(answer.resource_version().to_owned());
                record.stored.status = Some(record.status.clone());
                record.written = record.status.clone();
                Ok(())
            }
            Err(error) if error.is_transient() && !error.is_conflict() => Err(error.into()),
            // The patch minds only the spec, and finds out what has become of the record.
            Err(_) => self.save_status(record).await,
        }
    }

    /// Stops tracking objects that are gone, or are another's. The status is left to be saved.
    pub async fn forget(&self, record: &mut Record, ids: &HashSet<ObjectId>) -> Result<()> {
        let (mut spec, declared) = (record.stored.spec.clone(), record.declared());
        let mut inventory = record.spec.inventory.clone();
        inventory.retain(|entry| !ids.contains(&entry.id));
        if inventory.len() < record.spec.inventory.len() {
            if inventory.iter().all(|entry| declared.contains(&entry.id)) {
                spec.former_depends_on.clear();
            }
            spec.inventory.clone_from(&inventory);
            let earlier = spec.inventory_ref.take();
            let spilled = self.spill(&record.owner, &mut spec.inventory, earlier.as_ref());
            spec.inventory_ref = spilled.await?;
            let before = Stamp::of(record);
            self.patch(record, Patch::Json(if_unchanged(record, "/spec", &spec)))
                .await?;
            self.changes.trimmed(before, record);
            record.spec.former_depends_on = spec.former_depends_on;
            record.spec.inventory = inventory;
        }
        record.status.inventory.retain(|it| !ids.contains(&it.id));
        Ok(())
    }

    /// Makes a record declare nothing, and track only what its teardown has kept. The status is left to be saved.
    pub async fn keep_only(&self, record: &mut Record, ids: &HashSet<ObjectId>) -> Result<()> {
        let delegated = &mut record.status.deletion.kustomizations;
        (delegated.iter_mut()).for_each(|it| it.objects.retain(|id| ids.contains(id)));
        delegated.retain(|it| !it.objects.is_empty());
        // What Flux applied is found only through the entry of its Kustomization.
        let appliers = Vec::from_iter(delegated.iter().map(|it| it.id.clone()));
        let tracked = record.tracked().into_iter();
        let kept = tracked.filter(|it| ids.contains(&it.id) || appliers.contains(&it.id));
        let inventory = Vec::from_iter(kept.map(|it| Entry {
            protected: it.protected,
            ..Entry::new(it.id, &it.v)
        }));
        let spec = ComponentSpec {
            former_depends_on: record.spec.outlived_by().cloned().collect(),
            origin: record.spec.origin.clone(),
            service_account: record.spec.service_account.clone(),
            delete_timeout: record.spec.delete_timeout,
            prune: record.spec.prune,
            suspend: record.spec.suspend,
            management_state: record.spec.management_state,
            inventory,
            ..ComponentSpec::default()
        };
        let mut stored = spec.clone();
        stored.inventory_ref = (self.spill(&record.owner, &mut stored.inventory, None)).await?;
        if stored != record.stored.spec {
            let patch = Patch::Json(if_unchanged(record, "/spec", &stored));
            if let Err(error) = self.patch(record, patch).await {
                // Only the answer to an earlier try may have been lost.
                let live = self.get(record.name()).await?;
                let written = live.filter(|it| it.stored.spec == stored);
                record.stored = written.ok_or(error)?.stored;
            }
        }
        record.spec = spec;
        record.status.inventory.retain(|it| ids.contains(&it.id));
        record.status.deletion.owners.clear();
        record.forget_release(|id| ids.contains(id));
        Ok(())
    }

    /// Puts the mark of a teardown on a record, or takes it off.
    pub async fn mark_down(&self, record: &mut Record, is_down: bool) -> Result<()> {
        if record.is_marked_down() == is_down {
            return Ok(());
        }
        let labels = json!({DOWN_ANNOTATION: is_down.then_some("true")});
        let patch = Patch::Merge(json!({"metadata": {"labels": labels}}));
        let target = untyped(&record.stored);
        let mut patched = with_retries(|| self.patch_metadata(&target, patch.clone())).await?;
        patched.set(&["spec"], json!({}));
        let patched = typed(patched)?;
        // A spec that somebody has changed meanwhile must still fail the next write.
        if patched.metadata.generation == record.stored.metadata.generation {
            record.stored.metadata.resource_version = patched.metadata.resource_version;
        }
        record.stored.metadata.labels = patched.metadata.labels;
        Ok(())
    }

    async fn patch(&self, record: &mut Record, patch: Patch) -> Result<()> {
        let target = Object(json!({"metadata": {"name": record.name()}}));
        let keeps_spec = matches!(patch, Patch::Status(_));
        let error = match self.patch_raw(&target, patch).await {
            Ok(mut patched) if keeps_spec => {
                patched.set(&["spec"], json!({}));
                let patched = typed(patched)?;
                (record.stored.metadata, record.stored.status) = (patched.metadata, patched.status);
                return Ok(());
            }
            Ok(patched) => {
                record.stored = typed(patched)?;
                return Ok(());
            }
            Err(error) => error,
        };
        if !matches!(error, windlass_engine::Error::Refused(_)) {
            return Err(error.into());
        }
        // The server's answer to a failed `test` says nothing of the cause.
        let cause = match self.get(record.name()).await? {
            Some(live) if live.stored.metadata.uid != record.stored.metadata.uid => {
                "it was replaced"
            }
            Some(live) if live.stored.metadata.generation == record.stored.metadata.generation => {
                return Err(error.into());
            }
            // Only the answer to our own last write was lost.
            Some(live) if is_ours(&live, record) => {
                record.stored = live.stored;
                let retry = windlass_engine::Error::Unknown("its record had changed".to_owned());
                return Err(retry.into());
            }
            Some(_) => "someone else changed it meanwhile",
            None => "it is gone",
        };
        Err(Error::Unwritable {
            what: format!("the Component {}", record.name()),
            cause: cause.to_owned(),
        })
    }

    /// Puts our finalizer on a record, and says whether it lacked it.
    pub async fn add_finalizer(&self, record: &mut Record) -> Result<bool> {
        let mut finalizers = record.stored.finalizers().to_vec();
        if record.is_terminating() || finalizers.iter().any(|it| it == FINALIZER) {
            return Ok(false);
        }
        finalizers.push(FINALIZER.to_owned());
        let object = untyped(&record.stored);
        let patch = Patch::unchanged(&object, json!({"metadata": {"finalizers": finalizers}}));
        record.stored = typed(self.patch_raw(&object, patch).await?)?;
        Ok(true)
    }

    /// Deletes a record. Its finalizer holds it until it is released.
    pub async fn begin_deletion(&self, record: &mut Record) -> Result<()> {
        while !record.is_terminating() {
            self.add_finalizer(record).await?;
            let object = untyped(&record.stored);
            match with_retries(|| self.delete_raw(&object)).await {
                Err(error) if !error.is_conflict() => return Err(error.into()),
                _ => {}
            }
            let gone = || Error::unreadable(object.id(), "it is gone");
            record.stored = self.get(record.name()).await?.ok_or_else(gone)?.stored;
        }
        Ok(())
    }

    /// Lets a record go: takes our finalizer off, and deletes it.
    pub async fn release(&self, record: &Record) -> Result<()> {
        let mut live = untyped(&record.stored);
        loop {
            let others: Vec<&str> = live.finalizers().filter(|it| *it != FINALIZER).collect();
            let next = if others.len() < live.finalizers().count() {
                // Without the record of who set which field, this write and the delete cost the server less.
                let metadata = json!({
                    "resourceVersion": live.resource_version(),
                    "finalizers": others,
                    "managedFields": [{}],
                });
                let patch = Patch::Merge(json!({"metadata": metadata}));
                let patched = with_retries(|| self.patch_metadata(&live, patch.clone()));
                patched.await.map(Some)
            } else if live.is_terminating() {
                Ok(None)
            } else {
                let deleted = with_retries(|| self.delete_raw(&live));
                deleted.await.map(|_| None)
            };
            let next = match next {
                Err(error) if error.is_conflict() || error.is_not_found() => {
                    with_retries(|| self.get_raw(live.name())).await?
                }
                next => next?,
            };
            match next.filter(|next| next.uid() == live.uid()) {
                Some(next) => live = next,
                None => return Ok(()),
            }
        }
    }
}

/// Whether two versions of a record differ at most in what the reconciler itself writes.
fn is_ours(live: &Record, known: &Record) -> bool {
    let intent = |record: &Record| {
        let mut spec = record.stored.spec.clone();
        (spec.inventory, spec.inventory_ref, spec.former_depends_on) = Default::default();
        (spec, record.is_terminating())
    };
    let tracked: HashSet<&ObjectId> = known.spec.inventory.iter().map(|entry| &entry.id).collect();
    let mut entries = live.spec.inventory.iter();
    intent(live) == intent(known) && entries.all(|entry| tracked.contains(&entry.id))
}
