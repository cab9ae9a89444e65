//! Lists the data and the foreign objects that a plan would destroy, to be shown before anybody consents.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, HashSet},
    sync::Arc,
};

use windlass_engine::{Object, ObjectId, kinds};

use super::{DeletePlan, KeepReason, data};
use crate::event::Remark;

/// The data and the objects that a plan destroys beyond the Components' own objects.
#[derive(Default)]
pub(crate) struct Losses {
    /// Claims, volumes and snapshots whose data is lost.
    pub volumes: Vec<Remark>,
    /// Backing objects whose deletion destroys something outside the cluster.
    pub external: Vec<Remark>,
    /// What goes along without being ours.
    pub foreign: Vec<Remark>,
    /// The volumes that outlive their claims.
    pub(super) retained: Vec<(ObjectId, KeepReason)>,
}

/// An object of somebody else's that a Namespace or CRD takes along.
pub(super) struct Carried<'a> {
    pub object: &'a Arc<Object>,
    /// The Component that has the Namespace or CRD.
    pub holder: &'a str,
    container: ObjectId,
}

pub(super) fn carried(plan: &DeletePlan) -> Vec<Carried<'_>> {
    let mut by_id = BTreeMap::new();
    for one in &plan.targets {
        let going = (one.live.iter()).filter(|it| plan.outcome.own.contains_key(it.uid()));
        for container in going.filter(|it| kinds::is_container(&it.kind())) {
            for object in plan.contents.foreign(container, &plan.outcome) {
                let carried = Carried {
                    object,
                    holder: one.name(),
                    container: container.id(),
                };
                by_id.insert(object.id(), carried);
            }
        }
    }
    by_id.into_values().collect()
}

/// Why a claim is deleted, unless that is left to the garbage collector or it stays.
pub(super) fn why_lost(plan: &DeletePlan, claim: &Object) -> Option<String> {
    let (outcome, namespace) = (&plan.outcome, claim.namespace());
    let is_pruned =
        (outcome.own.get(claim.uid())).is_some_and(|it| !outcome.components.contains(it));
    match () {
        () if is_pruned => Some("it is no longer declared".into()),
        () if outcome.own.contains_key(claim.uid()) => {
            Some("it belongs to a component that goes".into())
        }
        () if outcome.is_deleted(claim.uid()) => Some("it goes with its owner".into()),
        () if outcome.takes_namespace(namespace) => {
            Some(format!("it goes with Namespace {namespace}"))
        }
        () if outcome.goes_by_itself(claim) => Some("a StatefulSet that goes generated it".into()),
        () => None,
    }
}

/// Why the garbage collector or a delegate deletes an object.
fn why_collected(
    plan: &DeletePlan,
    collected: &HashMap<&str, String>,
    object: &Object,
) -> Option<String> {
    collected.get(object.uid()).cloned().or_else(|| {
        let installer = plan.outcome.installer(object.uid())?.id();
        let delegate = crate::delegate::of_installer(&installer.kind)?.name();
        Some(format!("{delegate} deletes it with {installer}"))
    })
}

impl Losses {
    pub(super) fn of(plan: &DeletePlan) -> Self {
        let (mut losses, carried) = (Self::default(), carried(plan));
        let listed = carried.iter().filter(|it| !it.object.is(&kinds::CLAIM));
        let remark = |it: &Carried<'_>| {
            Remark::new(it.object.id(), format!("it goes with {}", it.container))
        };
        losses.foreign = listed.map(remark).collect();
        let collected = losses.note_collected(plan, &carried);
        let leaving = carried.iter().filter(|it| it.object.is_terminating());
        let at_risk = (plan.snapshot.listing).cascade_of(leaving.map(|it| it.object.uid()));
        let at_risk = at_risk.into_iter().map(|it| it.uid()).collect();
        losses.note_volumes(plan, &collected, &at_risk);
        losses.note_other_storage(plan, &collected);
        losses.note_external(plan, &collected);
        losses
    }

    /// By UID, what goes only because others' resources of a CRD do, and why. The Namespaces among it are listed.
    fn note_collected<'a>(
        &mut self,
        plan: &'a DeletePlan,
        carried: &[Carried<'a>],
    ) -> HashMap<&'a str, String> {
        let (outcome, mut collected) = (&plan.outcome, HashMap::new());
        for owner in carried.iter().map(|it| it.object) {
            for object in plan.snapshot.listing.cascade_of([owner.uid()]) {
                if outcome.is_deleted(object.uid()) || outcome.takes_namespace(object.namespace()) {
                    continue;
                }
                let reason = format!("it goes with {}", owner.id());
                let is_news = collected.insert(object.uid(), reason.clone()).is_none();
                if is_news && object.is(&kinds::NAMESPACE) {
                    self.foreign.push(Remark::new(object.id(), reason));
                }
            }
        }
        collected
    }

    /// Those `at_risk` are listed even if kept, for somebody has deleted their owner already.
    fn note_volumes(
        &mut self,
        plan: &DeletePlan,
        collected: &HashMap<&str, String>,
        at_risk: &HashSet<&str>,
    ) {
        let is_retained = |it: &&Arc<Object>| {
            it.is(&kinds::VOLUME)
                && it.text("/spec/persistentVolumeReclaimPolicy") == "Retain"
                && !plan.outcome.is_deleted(it.uid())
        };
        let retained = plan.snapshot.listing.objects.iter().filter(is_retained);
        let retained: HashMap<&str, &Arc<Object>> = retained
            .map(|volume| (volume.text("/spec/claimRef/uid"), volume))
            .collect();
        let deleted = (plan.volume_claims()).filter_map(|it| Some((it, why_lost(plan, it)?)));
        let with_owner = plan.volume_claims().filter(|it| {
            why_lost(plan, it).is_none()
                && (!plan.outcome.kept.contains_key(&it.id()) || at_risk.contains(it.uid()))
        });
        let with_owner =
            with_owner.filter_map(|it| Some((it, why_collected(plan, collected, it)?)));
        for (claim, reason) in deleted.chain(with_owner) {
            match retained.get(claim.uid()) {
                Some(volume) => {
                    (self.retained).push((volume.id(), KeepReason::Retained(claim.id())))
                }
                None => self.volumes.push(Remark::new(claim.id(), reason)),
            }
        }
    }

    /// Snapshots, and the volumes that have no claim to stand for them.
    fn note_other_storage(&mut self, plan: &DeletePlan, collected: &HashMap<&str, String>) {
        let is_lost = |it: &&Arc<Object>| match it.is(&kinds::VOLUME) {
            true => {
                it.text("/status/phase") != "Bound"
                    && it.text("/spec/persistentVolumeReclaimPolicy") != "Retain"
            }
            false => data::is_storage(&it.kind()) && !it.is(&kinds::CLAIM),
        };
        let known = plan.targets.iter().flat_map(|it| &it.live);
        let lost = known.chain(&plan.snapshot.listing.objects).filter(is_lost);
        let lost = lost.filter_map(|it| {
            let reason = why_lost(plan, it).or_else(|| why_collected(plan, collected, it))?;
            Some(Remark::new(it.id(), reason))
        });
        self.volumes.extend(BTreeSet::from_iter(lost));
    }

    fn note_external(&mut self, plan: &DeletePlan, collected: &HashMap<&str, String>) {
        let known = plan.targets.iter().flat_map(|it| &it.live);
        let known = known.chain(&plan.snapshot.listing.objects);
        let losses = known.filter_map(|it| {
            let loss = data::external_loss(it)?;
            let goes = plan.outcome.goes(it) || collected.contains_key(it.uid());
            goes.then(|| Remark::new(it.id(), loss))
        });
        self.external = BTreeSet::from_iter(losses).into_iter().collect();
    }
}
