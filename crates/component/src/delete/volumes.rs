//! Finds the volume claims that a StatefulSet generated, and the workloads that must let go of a claim first.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    sync::Arc,
};

use windlass_engine::{
    Object, ObjectId, Resource, cluster::Query, kinds, object::text, watch::owners,
};

use super::{DeletePlan, facts::Targets, losses::why_lost};
use crate::{Result, context::Context};

/// Whether a StatefulSet's controller made this claim: by its name, and by the labels that it copies.
fn is_made_by(set: &Object, claim: &Object) -> bool {
    let is_named_so = |template: &serde_json::Value| {
        let prefix = format!("{}-{}-", text(&template["metadata"]["name"]), set.name());
        let ordinal = claim.name().strip_prefix(&prefix);
        ordinal.is_some_and(|it| it.parse::<u32>().is_ok())
    };
    let selector = set.0["spec"]["selector"]["matchLabels"].as_object();
    let mut labels = selector.into_iter().flatten();
    let mut templates = set.list("/spec/volumeClaimTemplates").iter();
    templates.any(is_named_so) && labels.all(|(key, value)| claim.label(key) == value.as_str())
}

/// The claims that the StatefulSets which go have generated, each with its Component's place among the targets.
pub(super) fn generated(plan: &DeletePlan) -> Vec<(usize, Arc<Object>)> {
    let numbered = plan.targets.iter().enumerate();
    let claims = numbered.map(|(at, one)| (at, generated_by(plan, one)));
    let claims = claims.flat_map(|(at, all)| all.into_iter().map(move |it| (at, it.clone())));
    claims.collect()
}

fn generated_by<'a>(plan: &'a DeletePlan, one: &Targets) -> Vec<&'a Arc<Object>> {
    let is_deleted = |it: &Object| plan.outcome.is_deleted(it.uid());
    let sets = (one.live.iter()).filter(|it| it.is(&kinds::STATEFUL_SET) && is_deleted(it));
    let sets = Vec::from_iter(sets);
    if sets.is_empty() && one.generated.is_empty() {
        return Vec::new();
    }
    // A StatefulSet of the same name may have taken up a recorded claim since.
    let staying = (plan.snapshot.listing.objects.iter())
        .filter(|it| it.is(&kinds::STATEFUL_SET) && !is_deleted(it) && !it.is_terminating());
    let is_in_use = |claim: &Object| {
        let stem = claim.name().rsplit_once('-').unwrap_or_default().0;
        staying.clone().any(|set| {
            set.namespace() == claim.namespace() && stem.ends_with(&format!("-{}", set.name()))
        })
    };
    let is_theirs = |claim: &Object| {
        (one.generated.contains(claim.uid()) && !is_in_use(claim))
            || (sets.iter())
                .any(|set| set.namespace() == claim.namespace() && is_made_by(set, claim))
    };
    // One with an owner goes with that owner, and one that is declared with its Component.
    let is_loose = |claim: &Object| {
        claim.owner_references().is_empty()
            && plan.owners.declarers(claim).next().is_none()
            && !plan.outcome.own.contains_key(claim.uid())
    };
    (plan.volume_claims())
        .filter(|claim| is_theirs(claim) && is_loose(claim))
        .collect()
}

/// The claims that go, each with the Component that holds its StorageClass, unless it is another Component's to delete.
pub(super) fn served(plan: &DeletePlan) -> Vec<(&str, &Arc<Object>)> {
    let mut drivers = HashMap::new();
    for one in &plan.targets {
        let classes = one.live.iter().filter(|it| it.is(&kinds::STORAGE_CLASS));
        drivers.extend(classes.map(|class| (class.name(), one.name())));
    }
    if drivers.is_empty() {
        return Vec::new();
    }
    let mut deleters = HashMap::new();
    for one in &plan.targets {
        let roots = (one.live.iter()).filter(|it| !kinds::is_container(&it.kind()));
        let owned = (plan.snapshot.listing).descendants(roots.clone().map(|it| it.uid()));
        let claims = roots.chain(owned).filter(|it| it.is(&kinds::CLAIM));
        deleters.extend(claims.map(|it| (it.uid(), one.name())));
    }
    let generated = plan.outcome.generated.iter();
    deleters.extend(generated.map(|(uid, name)| (uid.as_str(), name.as_str())));
    let claims = plan.volume_claims();
    let lost = claims.filter(|it| why_lost(plan, it).is_some());
    let served = lost.filter_map(|claim| {
        let driver = *drivers.get(claim.text("/spec/storageClassName"))?;
        let deleter = deleters.get(claim.uid());
        (deleter.is_none_or(|it| *it == driver)).then_some((driver, claim))
    });
    served.collect()
}

/// Some claims and whatever heads the pods that mount them: the UIDs of them all, and those that are in no inventory.
pub(super) async fn with_users(
    context: &Context,
    plan: &DeletePlan,
    claims: &[Arc<Object>],
) -> Result<(HashSet<String>, Vec<Arc<Object>>)> {
    if claims.is_empty() {
        return Ok(Default::default());
    }
    let ids: HashSet<ObjectId> = claims.iter().map(|claim| claim.id()).collect();
    let mut members: Vec<Arc<Object>> = claims.to_vec();
    for namespace in BTreeSet::from_iter(claims.iter().map(|claim| claim.namespace())) {
        let mounts = |volume: &serde_json::Value| {
            let name = text(&volume["persistentVolumeClaim"]["claimName"]);
            ids.contains(&ObjectId::new(kinds::CLAIM, namespace, name))
        };
        let query = Query::all(&Resource::built_in(kinds::POD)).within(namespace);
        let mut pods = context.target.list(&query).await?;
        pods.retain(|pod| pod.list("/spec/volumes").iter().any(mounts));
        members.extend(pods.into_iter().map(Arc::new));
    }
    let by_uid = HashMap::from_iter(
        plan.snapshot
            .listing
            .objects
            .iter()
            .map(|it| (it.uid(), it)),
    );
    let (mut uids, mut others) = (HashSet::new(), Vec::new());
    for member in &members {
        let head = head_of(member, &by_uid);
        let goes_along = head.is(&kinds::CLAIM) || plan.outcome.takes_namespace(head.namespace());
        if uids.insert(head.uid().to_owned()) && goes_along && !plan.outcome.is_deleted(head.uid())
        {
            others.push(head.clone());
        }
    }
    Ok((uids, others))
}

/// The highest of an object's owners among `by_uid`, or with none the object itself.
pub(super) fn head_of<'a>(
    object: &'a Arc<Object>,
    by_uid: &HashMap<&str, &'a Arc<Object>>,
) -> &'a Arc<Object> {
    let owner_of = |it: &&Arc<Object>| owners(it).find_map(|uid| by_uid.get(uid).copied());
    // Owner references can form a cycle.
    let chain = std::iter::successors(Some(object), owner_of).take(32);
    chain.last().unwrap_or(object)
}
