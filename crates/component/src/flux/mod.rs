//! Records whose objects are Flux's own: sources and Kustomizations, through which Flux applies the rest.

mod brake;
mod driver;
mod rise;
mod stock;
#[cfg(test)]
mod tests;
mod verdict;

use std::collections::BTreeSet;

use windlass_engine::{
    Cluster, GroupKind, Object, ObjectId,
    apply::{FLUX_NAME, FLUX_NAMESPACE},
    cluster::Query,
    kinds,
    object::text,
};

pub(crate) use self::{
    brake::{Brake, resume_all, suspend_all},
    driver::{check_driver, check_served, has_other_driver, withdraw},
    rise::Rise,
    stock::{Needed, leaves_objects, take_stock},
};
use windlass_api::names::COMPONENT_LABEL;

use crate::{Error, Result};

pub(crate) const KUSTOMIZATION: GroupKind =
    GroupKind::known("kustomize.toolkit.fluxcd.io", "Kustomization");
const SOURCES: &str = "source.toolkit.fluxcd.io";

/// Whether it is a Kustomization or a source.
pub(crate) fn is_flux_kind(object: &Object) -> bool {
    object.is(&KUSTOMIZATION) || object.kind_parts().0 == SOURCES
}

/// The Kustomization that last applied an object, and the only one that would delete it.
pub(crate) fn applier(live: &Object) -> Option<ObjectId> {
    let (namespace, name) = (live.label(FLUX_NAMESPACE)?, live.label(FLUX_NAME)?);
    Some(ObjectId::new(KUSTOMIZATION, namespace, name))
}

/// What a Kustomization lists as applied.
pub(crate) fn inventory(kustomization: &Object) -> Result<BTreeSet<ObjectId>> {
    let read = |entry: &serde_json::Value| {
        let mut id: ObjectId = text(&entry["id"]).parse().map_err(|error| {
            Error::unreadable(format!("the inventory of {}", kustomization.id()), error)
        })?;
        // Flux spells the colon in the name of a role or binding so.
        if id.kind.group == "rbac.authorization.k8s.io" {
            id.name = id.name.replace("__", ":");
        }
        Ok(id)
    };
    let entries = kustomization.list("/status/inventory/entries");
    entries.iter().map(read).collect()
}

/// What a reference in a Kustomization names. Without a namespace, it is beside the Kustomization.
fn referred(kustomization: &Object, kind: GroupKind, reference: &serde_json::Value) -> ObjectId {
    let namespace = reference["namespace"].as_str().filter(|it| !it.is_empty());
    let namespace = namespace.unwrap_or(kustomization.namespace());
    ObjectId::new(kind, namespace, text(&reference["name"]))
}

/// The source that a Kustomization reads.
pub(crate) fn source(kustomization: &Object) -> ObjectId {
    let reference = &kustomization.0["spec"]["sourceRef"];
    let kind = GroupKind::of(&format!("{SOURCES}/v1"), text(&reference["kind"]));
    referred(kustomization, kind, reference)
}

/// The ConfigMaps and Secrets that hold its variables.
pub(crate) fn variable_sources(kustomization: &Object) -> impl Iterator<Item = ObjectId> {
    let references = kustomization.list("/spec/postBuild/substituteFrom").iter();
    references.map(|reference| {
        let is_secret = reference["kind"] == "Secret";
        let kind = if is_secret {
            kinds::SECRET
        } else {
            kinds::CONFIG_MAP
        };
        referred(kustomization, kind, reference)
    })
}

fn dependencies(kustomization: &Object) -> impl Iterator<Item = ObjectId> {
    let references = kustomization.list("/spec/dependsOn").iter();
    references.map(|reference| referred(kustomization, KUSTOMIZATION, reference))
}

fn is_suspended(kustomization: &Object) -> bool {
    kustomization.0["spec"]["suspend"] == true
}

/// The Kustomizations of the cluster that `labels` select, from the server.
async fn list(cluster: &Cluster, labels: &str) -> Result<Vec<Object>> {
    Ok(match cluster.locate(&KUSTOMIZATION, "").await? {
        Some(resource) => {
            cluster
                .list(&Query::all(&resource).labelled(labels))
                .await?
        }
        None => Vec::new(),
    })
}

/// Those of the Components that `is_wanted` picks by name.
async fn list_of(cluster: &Cluster, is_wanted: impl Fn(&str) -> bool) -> Result<Vec<Object>> {
    let mut all = list(cluster, COMPONENT_LABEL).await?;
    all.retain(|it| it.label(COMPONENT_LABEL).is_some_and(&is_wanted));
    Ok(all)
}
