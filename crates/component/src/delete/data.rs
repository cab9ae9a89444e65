//! Recognises the objects that hold data which the files could not bring back.

use tokio::time::Instant;
use windlass_engine::{
    Cluster, GroupKind, Object, ObjectId, deletion::Scope, kinds, order::backing,
};

use super::contents::Contents;
use crate::{Result, delegate};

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

/// Data that an applier lists, and would have its delegate delete.
pub(super) fn listed_as_applied(live: &Object) -> Option<ObjectId> {
    let delegate = delegate::of_applier(&live.kind()).filter(|it| it.uninstalls(live))?;
    let listed = delegate.inventory(live).ok()?;
    listed.into_iter().find(|it| is_data_kind(&it.kind))
}

/// Whether a custom resource owns data now. For a replacement, which has no plan.
pub(crate) async fn owns_data(cluster: &Cluster, live: &Object) -> Result<bool> {
    if kinds::is_built_in(live.kind_parts().0) {
        return Ok(false);
    }
    let scope = match delegate::uninstalls(live) {
        true => Scope::Everything,
        false => Scope::around([&live.id()]),
    };
    let contents = Contents::new(cluster.list_scope(&scope, Instant::now()).await?);
    let owned = contents.listing.cascade_of([live.uid()]);
    let mut all = owned.into_iter().chain(contents.uninstalled_with(live));
    Ok(all.any(|it| is_owned_data(it)) || listed_as_applied(live).is_some())
}
