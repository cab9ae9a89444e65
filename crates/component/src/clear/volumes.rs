//! Claims and volumes: which go, which stay, and who must let go of them first.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    sync::Arc,
};

use windlass_engine::{
    Object, ObjectId, Resource, cluster::Query, kinds, object::text, watch::owners,
};

use super::{Fates, Going};
use crate::{Result, context::Context, event::Remark, policy, store::Claims};

/// Whether a StatefulSet's controller made this claim: by its name, and by the labels that it copies.
fn generated(set: &Object, claim: &Object) -> bool {
    let is_named_so = |template: &serde_json::Value| {
        let prefix = format!("{}-{}-", text(&template["metadata"]["name"]), set.name());
        claim
            .name()
            .strip_prefix(&prefix)
            .is_some_and(|ordinal| ordinal.parse::<u32>().is_ok())
    };
    let mut labels = set.0["spec"]["selector"]["matchLabels"]
        .as_object()
        .into_iter()
        .flatten();
    set.list("/spec/volumeClaimTemplates")
        .iter()
        .any(is_named_so)
        && labels.all(|(key, value)| claim.label(key) == value.as_str())
}

/// Settles the fate of every claim that the deletion touches. Those in `collected` go with an owner, and are only listed.
/// Those in `at_risk` are listed even if kept, for somebody has deleted that owner already.
pub(super) fn judge(
    fates: &mut Fates,
    going: &[Going<'_>],
    claims: &Claims,
    collected: &HashMap<&str, String>,
    at_risk: &HashSet<&str>,
) {
    let survey = fates.survey.clone();
    let all: Vec<&Arc<Object>> = survey
        .objects
        .iter()
        .filter(|it| it.is(&kinds::CLAIM))
        .collect();
    let mut lost: HashMap<&str, String> = HashMap::new();
    for claim in &all {
        if fates.doomed.contains(claim.uid()) {
            lost.insert(
                claim.uid(),
                "it belongs to a component that goes".to_owned(),
            );
        } else if fates.takes_namespace(claim.namespace()) {
            lost.insert(
                claim.uid(),
                format!("it goes with Namespace {}", claim.namespace()),
            );
        }
    }
    for one in going {
        for claim in generated_by(one, &all, fates, claims) {
            fates
                .duties_of(one.record.name())
                .generated
                .insert(claim.uid().to_owned());
            if policy::is_protected(claim) {
                fates
                    .kept
                    .insert(claim.id(), "it is marked never to be deleted".to_owned());
            } else if fates.policy.delete_volumes || lost.contains_key(claim.uid()) {
                lost.entry(claim.uid())
                    .or_insert_with(|| "a StatefulSet that goes generated it".to_owned());
                fates
                    .duties_of(one.record.name())
                    .generated_doomed
                    .push(claim.clone());
            } else {
                let advice = if one.is_whole {
                    "; `down --delete-volumes` would have deleted it"
                } else {
                    ""
                };
                fates.kept.insert(
                    claim.id(),
                    format!("a StatefulSet generated it, and its namespace stays{advice}"),
                );
            }
        }
    }
    let (mut listed, mut with_owner) = (Vec::new(), Vec::new());
    for claim in all {
        match lost.remove(claim.uid()) {
            Some(reason) => listed.push((claim, reason)),
            None if fates.kept.contains_key(&claim.id()) && !at_risk.contains(claim.uid()) => {}
            None => with_owner.extend(collected.get(claim.uid()).map(|it| (claim, it.clone()))),
        }
    }
    assign_to_drivers(fates, going, &listed);
    listed.extend(with_owner);
    report(fates, listed);
}

fn generated_by<'a>(
    going: &Going<'_>,
    all: &[&'a Arc<Object>],
    fates: &Fates,
    claims: &Claims,
) -> Vec<&'a Arc<Object>> {
    let sets = going
        .live
        .iter()
        .filter(|it| it.is(&kinds::STATEFUL_SET) && fates.doomed.contains(it.uid()));
    let (sets, recorded): (Vec<_>, _) = (sets.collect(), &going.record.status.deletion.claims);
    if sets.is_empty() && recorded.is_empty() {
        return Vec::new();
    }
    // A StatefulSet of the same name may have taken up a recorded claim since.
    let staying = fates.survey.objects.iter().filter(|it| {
        it.is(&kinds::STATEFUL_SET) && !fates.doomed.contains(it.uid()) && !it.is_terminating()
    });
    let is_in_use = |claim: &Object| {
        let stem = claim.name().rsplit_once('-').unwrap_or_default().0;
        staying.clone().any(|set| {
            set.namespace() == claim.namespace() && stem.ends_with(&format!("-{}", set.name()))
        })
    };
    let is_theirs = |claim: &Object| {
        (recorded.contains(claim.uid()) && !is_in_use(claim))
            || sets
                .iter()
                .any(|set| set.namespace() == claim.namespace() && generated(set, claim))
    };
    // One with an owner goes with that owner, and one that is declared with its Component.
    let is_loose = |claim: &Object| {
        claim.owner_references().is_empty() && claims.declarers(claim).next().is_none()
    };
    all.iter()
        .copied()
        .filter(|claim| is_theirs(claim) && is_loose(claim))
        .collect()
}

/// The Component that holds a StorageClass waits for the claims on it, unless they are another Component's to delete.
fn assign_to_drivers(fates: &mut Fates, going: &[Going<'_>], lost: &[(&Arc<Object>, String)]) {
    let mut drivers = HashMap::new();
    for one in going {
        drivers.extend(
            one.live
                .iter()
                .filter(|it| it.is(&kinds::STORAGE_CLASS))
                .map(|class| (class.name(), one)),
        );
    }
    if drivers.is_empty() {
        return;
    }
    let (survey, mut deleters) = (fates.survey.clone(), HashMap::new());
    for one in going {
        let (name, roots) = (
            one.record.name(),
            one.live
                .iter()
                .filter(|it| !kinds::is_container(&it.kind())),
        );
        let family = roots
            .clone()
            .chain(survey.descendants(roots.map(|it| it.uid())));
        deleters.extend(
            family
                .filter(|it| it.is(&kinds::CLAIM))
                .map(|it| (it.uid().to_owned(), name)),
        );
        deleters.extend(
            fates
                .duties_of(name)
                .generated
                .iter()
                .map(|uid| (uid.clone(), name)),
        );
    }
    for (claim, _) in lost {
        if let Some(driver) = drivers
            .get(claim.text("/spec/storageClassName"))
            .map(|it| it.record.name())
            && deleters
                .get(claim.uid())
                .is_none_or(|deleter| *deleter == driver)
        {
            fates
                .duties_of(driver)
                .served_claims
                .push(Arc::clone(claim));
        }
    }
}

fn report(fates: &mut Fates, lost: Vec<(&Arc<Object>, String)>) {
    let survey = fates.survey.clone();
    let retained: HashMap<&str, &Arc<Object>> = (survey.objects.iter())
        .filter(|it| {
            it.is(&kinds::VOLUME) && it.text("/spec/persistentVolumeReclaimPolicy") == "Retain"
        })
        .filter(|it| !fates.doomed.contains(it.uid()))
        .map(|volume| (volume.text("/spec/claimRef/uid"), volume))
        .collect();
    for (claim, reason) in lost {
        match retained.get(claim.uid()) {
            Some(volume) => drop(fates.kept.insert(
                volume.id(),
                format!(
                    "its reclaim policy is Retain; it held the data of {}",
                    claim.id()
                ),
            )),
            None => fates.volumes.push(Remark::new(claim.id(), reason)),
        }
    }
}

/// Some claims and whatever heads the pods that mount them: the UIDs of them all, and those that are in no inventory.
pub(super) async fn with_users(
    context: &Context,
    fates: &Fates,
    claims: &[Arc<Object>],
) -> Result<(HashSet<String>, Vec<Arc<Object>>)> {
    if claims.is_empty() {
        return Ok(Default::default());
    }
    let ids: HashSet<ObjectId> = claims.iter().map(|claim| claim.id()).collect();
    let mut members: Vec<Arc<Object>> = claims.to_vec();
    for namespace in claims
        .iter()
        .map(|claim| claim.namespace())
        .collect::<BTreeSet<_>>()
    {
        let mounts = |volume: &serde_json::Value| {
            ids.contains(&ObjectId::new(
                kinds::CLAIM,
                namespace,
                text(&volume["persistentVolumeClaim"]["claimName"]),
            ))
        };
        let pods = context
            .cluster
            .list(&Query::all(&Resource::built_in(kinds::POD)).within(namespace))
            .await?;
        members.extend(
            pods.into_iter()
                .filter(|pod| pod.list("/spec/volumes").iter().any(mounts))
                .map(Arc::new),
        );
    }
    let by_uid: HashMap<&str, &Arc<Object>> = fates
        .survey
        .objects
        .iter()
        .map(|it| (it.uid(), it))
        .collect();
    let (mut uids, mut others) = (HashSet::new(), Vec::new());
    for member in &members {
        let owner_of = |it: &&Arc<Object>| owners(it).find_map(|uid| by_uid.get(uid).copied());
        // Owner references can form a cycle.
        let head = std::iter::successors(Some(member), owner_of)
            .take(32)
            .last()
            .unwrap_or(member);
        let goes_along = head.is(&kinds::CLAIM) || fates.takes_namespace(head.namespace());
        if uids.insert(head.uid().to_owned()) && goes_along && !fates.doomed.contains(head.uid()) {
            others.push(head.clone());
        }
    }
    Ok((uids, others))
}
