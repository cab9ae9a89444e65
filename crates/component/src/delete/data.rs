//! Which objects hold data that the files could not bring back.

use tokio::time::Instant;
use windlass_engine::{
    Cluster, GroupKind, Object, ObjectId,
    deletion::{Scope, Survey},
    kinds,
    order::backing,
};

use super::extras::is_release;
use crate::{
    Result,
    flux::{self, KUSTOMIZATION},
};

/// Whether objects of this kind can hold data, or hold objects that do.
pub(crate) fn is_data_kind(kind: &GroupKind) -> bool {
    is_storage(kind) || kinds::is_container(kind) || backing::of_kind(kind.parts()).is_some()
}

fn is_storage(kind: &GroupKind) -> bool {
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

/// Data that Flux deletes when a HelmRelease or Kustomization goes. No owner reference shows it.
pub(super) fn removed_by_flux(live: &Object, survey: &Survey) -> Option<ObjectId> {
    if live.is(&KUSTOMIZATION) && live.0["spec"]["prune"] == true && !flux::leaves_objects(live) {
        let mut applied = flux::inventory(live).unwrap_or_default().into_iter();
        return applied.find(|it| is_data_kind(&it.kind));
    }
    let is_installed = |it: &Object| {
        it.label("helm.toolkit.fluxcd.io/name") == Some(live.name())
            && it.label("helm.toolkit.fluxcd.io/namespace") == Some(live.namespace())
    };
    let mut all = is_release(live).then(|| survey.objects.iter())?;
    Some(all.find(|it| is_installed(it) && holds_data(it))?.id())
}

/// Whether a custom resource owns data now. For a replacement, which has no plan.
pub(crate) async fn owns_data(cluster: &Cluster, live: &Object) -> Result<bool> {
    if kinds::is_built_in(live.kind_parts().0) {
        return Ok(false);
    }
    let scope = Scope::around([&live.id()]);
    let survey = cluster.survey(&scope, Instant::now()).await?;
    let owned = survey.taken_along([live.uid()]);
    Ok(owned.iter().any(|it| is_owned_data(it)) || removed_by_flux(live, &survey).is_some())
}
