//! One Stack as it is stored, and the writes to it. Each fails if the object has changed since.

use std::sync::Arc;

use jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use windlass_engine::{
    Cluster, Error, Object, Resource, Result,
    cluster::Patch,
    controller::{Managed, Regarding},
    kinds,
    watch::View,
};

use crate::{
    Family,
    api::{FORMAT, StackSpec, StackStatus},
    decide::inherit,
    requests::Requests,
    secrecy::Outputs,
};

pub(super) struct Subject {
    pub family: Family,
    pub object: Managed,
    pub spec: StackSpec,
    pub requests: Requests,
    /// The status as it is to be stored.
    pub record: StackStatus,
    /// The outputs that the record lacks. `None` until AWS or their Secret has been read.
    pub secret_outputs: Option<Outputs>,
    stored: StackStatus,
    cluster: Cluster,
    view: View,
}

/// The originals write null for what is empty.
fn part<T: DeserializeOwned + Default>(object: &Object, name: &str) -> Result<T> {
    let Value::Object(mut fields) = object.0[name].clone() else {
        return Ok(T::default());
    };
    fields.retain(|_, value| !value.is_null());
    serde_json::from_value(fields.into()).map_err(|error| {
        Error::Malformed(format!(
            "the {name} of {} cannot be read: {error}",
            object.id()
        ))
    })
}

impl Subject {
    pub fn read(
        family: Family,
        object: Arc<Object>,
        cluster: &Cluster,
        view: View,
    ) -> Result<Self> {
        if let Some(format) = object
            .number("/status/format")
            .filter(|it| *it > FORMAT.into())
        {
            let id = object.id();
            return Err(Error::Malformed(format!(
                "{id} has a status of format {format}, from a later Windlass"
            )));
        }
        let stored: StackStatus = part(&object, "status")?;
        let mut record = stored.clone();
        inherit(&mut record);
        Ok(Self {
            family,
            spec: part(&object, "spec")?,
            requests: Requests::of(&object),
            record,
            secret_outputs: None,
            stored,
            object: Managed::new(cluster, &view, object),
            cluster: cluster.clone(),
            view,
        })
    }

    /// The name in AWS.
    pub fn stack_name(&self) -> String {
        match self.spec.stack_name.as_str() {
            "" => self.family.default_stack_name(&self.object),
            given => given.to_owned(),
        }
    }

    /// Whether the name in AWS depends on the object's UID, so that the next object of its name has another.
    pub fn is_named_by_uid(&self) -> bool {
        self.family == Family::Cuppett && self.spec.stack_name.is_empty()
    }

    pub fn deleted(&self) -> Option<Timestamp> {
        let time = self.object.text("/metadata/deletionTimestamp");
        self.object
            .is_terminating()
            .then(|| time.parse().unwrap_or_default())
    }

    /// The Stacks of its group and scope.
    pub fn peers(&self) -> &View {
        &self.view
    }

    pub fn regarding(&self) -> Regarding {
        Regarding::object(&self.object)
    }

    pub fn is_held(&self) -> bool {
        self.object
            .finalizers()
            .any(|it| self.family.owns_finalizer(it))
    }

    /// Whether it goes only because its CRD does.
    pub async fn goes_with_crd(&self) -> Result<bool> {
        let crd = self
            .cluster
            .get(&Resource::built_in(kinds::CRD), "", &self.family.crd())
            .await?;
        Ok(crd.is_none_or(|it| it.is_terminating()))
    }

    /// Adds the finalizer, unless it is there or it is too late.
    pub async fn hold(&mut self) -> Result<()> {
        if self.object.is_terminating() {
            return Ok(());
        }
        self.object
            .set_finalizer(&self.family.finalizer(), true)
            .await
    }

    /// Removes the finalizer, under each name that it has had.
    pub async fn release(&mut self) -> Result<()> {
        let others = self
            .object
            .finalizers()
            .filter(|it| !self.family.owns_finalizer(it));
        let change = json!({"metadata": {"finalizers": Vec::from_iter(others)}});
        let patch = Patch::unchanged(&self.object, change);
        match self.object.patch(patch).await {
            Err(error) if error.is_not_found() => Ok(()),
            released => released,
        }
    }

    /// Stores the record, and says whether that took a write.
    pub async fn save(&mut self) -> Result<bool> {
        if !self.object.save_status(&self.stored, &self.record).await? {
            return Ok(false);
        }
        if self.object.0["status"]["format"].is_null() {
            return Err(Error::Malformed(format!(
                "the CRD {} is an original's, and drops what Windlass must record; `windlass install` replaces it",
                self.family.crd()
            )));
        }
        let stored: StackStatus = part(&self.object, "status")?;
        if stored.output_secrets != self.record.output_secrets
            || stored.inherited_tags != self.record.inherited_tags
        {
            return Err(Error::Malformed(format!(
                "the CRD {} is an earlier Windlass's, and drops what this one must record; `windlass install` replaces it",
                self.family.crd()
            )));
        }
        self.stored = self.record.clone();
        Ok(true)
    }

    /// Fails unless the server has the object just as it was read.
    pub async fn confirm(&self) -> Result<()> {
        let known = &self.object;
        let live = self
            .cluster
            .get(&self.family.resource(), known.namespace(), known.name())
            .await?;
        match live.filter(|it| it.resource_version() == known.resource_version()) {
            Some(_) => Ok(()),
            None => Err(Error::Unknown(format!("{} has changed", known.id()))),
        }
    }

    /// The reason and message of `Ready` as stored, and the generation that they are for.
    pub fn stored_standing(&self) -> Option<(&str, &str, Option<i64>)> {
        let ready = self
            .stored
            .conditions
            .iter()
            .find(|it| it.type_ == "Ready")?;
        Some((&ready.reason, &ready.message, ready.observed_generation))
    }
}
