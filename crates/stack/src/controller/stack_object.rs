//! Reads and writes the Kubernetes object of one Stack.

use std::sync::Arc;

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use windlass_engine::{
    Cluster, Error, Object, Resource, Result, cluster::Patch, controller::Managed, kinds,
    watch::View,
};

use crate::{
    ApiGroup,
    annotations::Annotations,
    api::{FORMAT, StackSpec, StackStatus},
    decide::inherit,
    secrecy::Outputs,
};

/// One parsed Stack during a pass. Each write to it fails if the object has changed since it was read.
pub(super) struct StackObject {
    pub api_group: ApiGroup,
    pub object: Managed,
    pub spec: StackSpec,
    pub annotations: Annotations,
    /// The status as it is to be stored.
    pub status: StackStatus,
    /// The outputs that the status lacks. `None` until AWS or their Secret has been read.
    pub secret_outputs: Option<Outputs>,
    pub cluster: Cluster,
    /// The Stacks of its group and scope.
    pub peers: View,
    stored: StackStatus,
}

/// The originals write null for what is empty.
fn part<T: DeserializeOwned + Default>(object: &Object, name: &str) -> Result<T> {
    let Value::Object(mut fields) = object.0[name].clone() else {
        return Ok(T::default());
    };
    fields.retain(|_, value| !value.is_null());
    let id = object.id();
    serde_json::from_value(fields.into())
        .map_err(|error| Error::Malformed(format!("the {name} of {id} cannot be read: {error}")))
}

impl StackObject {
    pub fn read(
        api_group: ApiGroup,
        object: Arc<Object>,
        cluster: &Cluster,
        peers: View,
    ) -> Result<Self> {
        let format = object.number("/status/format").unwrap_or_default();
        if format > FORMAT.into() {
            let id = object.id();
            return Err(Error::Malformed(format!(
                "{id} has a status of format {format}, from a later Windlass"
            )));
        }
        let stored: StackStatus = part(&object, "status")?;
        let mut status = stored.clone();
        inherit(&mut status);
        Ok(Self {
            api_group,
            spec: part(&object, "spec")?,
            annotations: Annotations::of(&object),
            status,
            secret_outputs: None,
            stored,
            object: Managed::new(cluster, &peers, object),
            cluster: cluster.clone(),
            peers,
        })
    }

    /// The name in AWS.
    pub fn stack_name(&self) -> String {
        match self.spec.stack_name.as_str() {
            "" => self.api_group.default_stack_name(&self.object),
            given => given.to_owned(),
        }
    }

    /// Whether the name in AWS depends on the object's UID, so that the next object of its name has another.
    pub fn is_named_by_uid(&self) -> bool {
        self.api_group == ApiGroup::Cuppett && self.spec.stack_name.is_empty()
    }

    /// The stack's ID or, while it has none, its name.
    pub fn id_or_name(&self) -> String {
        match self.status.stack_id.as_str() {
            "" => self.stack_name(),
            id => id.to_owned(),
        }
    }

    pub fn deleted(&self) -> Option<Timestamp> {
        let time = self.object.text("/metadata/deletionTimestamp");
        (self.object.is_terminating()).then(|| time.parse().unwrap_or_default())
    }

    /// Whether the Stack's CRD is being deleted, which deletes every Stack with it.
    pub async fn is_crd_deleted(&self) -> Result<bool> {
        let crds = Resource::built_in(kinds::CRD);
        let crd = self.cluster.get(&crds, "", &self.api_group.crd()).await?;
        Ok(crd.is_none_or(|it| it.is_terminating()))
    }

    /// Adds the finalizer, unless it is there or it is too late.
    pub async fn add_finalizer(&mut self) -> Result<()> {
        if self.object.is_terminating() {
            return Ok(());
        }
        let finalizer = self.api_group.finalizer();
        self.object.set_finalizer(&finalizer, true).await
    }

    /// Removes the finalizer, under each name that it has had.
    pub async fn remove_finalizer(&mut self) -> Result<()> {
        let all = self.object.finalizers();
        let others = all.filter(|it| !self.api_group.owns_finalizer(it));
        let change = json!({"metadata": {"finalizers": Vec::from_iter(others)}});
        let patch = Patch::unchanged(&self.object, change);
        match self.object.patch(patch).await {
            Err(error) if error.is_not_found() => Ok(()),
            released => released,
        }
    }

    /// Stores the status, and says whether that took a write.
    pub async fn save(&mut self) -> Result<bool> {
        if !self.object.save_status(&self.stored, &self.status).await? {
            return Ok(false);
        }
        if self.object.0["status"]["format"].is_null() {
            return Err(Error::Malformed(format!(
                "the CRD {} is an original's, and drops what Windlass must record; `windlass install` replaces it",
                self.api_group.crd()
            )));
        }
        let stored: StackStatus = part(&self.object, "status")?;
        if stored.output_secrets != self.status.output_secrets
            || stored.inherited_tags != self.status.inherited_tags
        {
            return Err(Error::Malformed(format!(
                "the CRD {} is an earlier Windlass's, and drops what this one must record; `windlass install` replaces it",
                self.api_group.crd()
            )));
        }
        self.stored = self.status.clone();
        Ok(true)
    }

    /// Fails unless the server has the object just as it was read.
    pub async fn confirm(&self) -> Result<()> {
        let (known, stacks) = (&self.object, self.api_group.resource());
        let live = self.cluster.get(&stacks, known.namespace(), known.name());
        match (live.await?).filter(|it| it.resource_version() == known.resource_version()) {
            Some(_) => Ok(()),
            None => Err(Error::Unknown(format!("{} has changed", known.id()))),
        }
    }

    /// The condition `Ready` as it is stored.
    pub fn stored_ready(&self) -> Option<&Condition> {
        self.stored.conditions.iter().find(|it| it.type_ == "Ready")
    }
}
