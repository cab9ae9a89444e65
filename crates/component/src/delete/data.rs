//! Which objects hold data that the files could not bring back.

use tokio::time::Instant;
use windlass_engine::{
    Cluster, GroupKind, Object, ObjectId, deletion::Scope, kinds, order::backing,
};

use super::contents::Contents;
use crate::{
    Result,
    flux::{self, KUSTOMIZATION},
};

pub(super) const HELM_RELEASE: GroupKind =
    GroupKind::known("helm.toolkit.fluxcd.io", "HelmRelease");

/// Whether objects of this kind can hold data, or hold objects that do.
pub(crate) fn is_data_kind(kind: &GroupKind) -> bool {
    is_storage(kind) || kinds::is_container(kind) || backing::of_kind(kind.parts()).is_some()
}

pub(super) fn is_storage(kind: &GroupKind) -> bool {
    matches!(
        kind.parts(),
        ("", "PersistentVolumeClaim" | "PersistentVolume")
            | (
                "snapshot.storage.k8s.io",
                "VolumeSnapshot" | "VolumeSnapshotContent"
            )
    )
}

/// Whether data is lost with the object itself.
pub(crate) fn holds_data(object: &Object) -> bool {
    let deletes_claims = || {
        object.is(&kinds::STATEFUL_SET)
            && object.text("/spec/persistentVolumeClaimRetentionPolicy/whenDeleted") == "Delete"
    };
    is_storage(&object.kind()) || deletes_claims() || external_loss(object).is_some()
}

/// Whether a StatefulSet deletes claims when it is changed from `live` to `after`.
pub(crate) fn is_lost_by_scaling(live: &Object, after: &Object) -> bool {
    let replicas = |it: &Object| it.number("/spec/replicas");
    live.is(&kinds::STATEFUL_SET)
        && !live.list("/spec/volumeClaimTemplates").is_empty()
        && after.text("/spec/persistentVolumeClaimRetentionPolicy/whenScaled") == "Delete"
        && replicas(after).is_some_and(|it| Some(it) < replicas(live))
}

/// Whether what it holds may be nowhere else, if somebody else made it.
pub(crate) fn is_irreplaceable(object: &Object) -> bool {
    object.is(&kinds::SECRET) || holds_data(object)
}

/// The same for an object that goes with its owner. A pod's own claim is scratch space, and a volume counts as its claim.
pub(super) fn is_owned_data(object: &Object) -> bool {
    let is_scratch = object.controller().is_some_and(|it| it["kind"] == "Pod");
    let follows_claim = object.is(&kinds::VOLUME) && object.owner_references().is_empty();
    holds_data(object) && !is_scratch && !follows_claim
}

/// What its deletion destroys outside the cluster.
pub(super) fn external_loss(object: &Object) -> Option<String> {
    backing::of(object)?.loss(object)
}

/// Whether Flux deletes what objects of this kind have installed. That can be in any namespace.
pub(super) fn is_installer(kind: &GroupKind) -> bool {
    *kind == HELM_RELEASE || *kind == KUSTOMIZATION
}

/// Whether Flux deletes what it has installed for this object when that goes.
pub(super) fn uninstalls(live: &Object) -> bool {
    let prunes = || live.0["spec"]["prune"] == true && !flux::leaves_objects(live);
    live.is(&HELM_RELEASE) || (live.is(&KUSTOMIZATION) && prunes())
}

/// The HelmRelease or Kustomization for which Flux has installed an object. No owner reference shows it.
pub(super) fn installer_of(object: &Object) -> Option<ObjectId> {
    let label = |name| object.label(&format!("{}/{name}", HELM_RELEASE.group));
    let release = label("namespace").zip(label("name"));
    (release.map(|(namespace, name)| ObjectId::new(HELM_RELEASE, namespace, name)))
        .or_else(|| flux::applier(object))
}

/// Data that a Kustomization lists, and would have Flux delete.
pub(super) fn listed_by_flux(live: &Object) -> Option<ObjectId> {
    let listed = flux::inventory(live).ok().filter(|_| uninstalls(live))?;
    listed.into_iter().find(|it| is_data_kind(&it.kind))
}

/// Whether a custom resource owns data now. For a replacement, which has no plan.
pub(crate) async fn owns_data(cluster: &Cluster, live: &Object) -> Result<bool> {
    if kinds::is_built_in(live.kind_parts().0) {
        return Ok(false);
    }
    let scope = match uninstalls(live) {
        true => Scope::Everything,
        false => Scope::around([&live.id()]),
    };
    let contents = Contents::new(cluster.survey(&scope, Instant::now()).await?);
    let owned = contents.survey.taken_along([live.uid()]);
    let mut all = owned.into_iter().chain(contents.uninstalled_with(live));
    Ok(all.any(|it| is_owned_data(it)) || listed_by_flux(live).is_some())
}
