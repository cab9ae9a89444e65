//! Lists the deletions that wait for consent: those that the planner makes with it, and not without.

use std::collections::{BTreeSet, HashMap, HashSet};

use windlass_api::DeletionState;
use windlass_engine::{Object, ObjectId, kinds, watch::Observer};

use super::{
    HeldDeletion,
    deletions::{mark, removable},
    plan::SyncPlan,
};
use crate::{
    Result,
    context::Context,
    delete::{self, Cause, DeletePlan, DeleteRequest, KeepReason, Policy, Pruned},
    progress::objects,
    run::pruning::disown_crds,
    store::Record,
};

/// The held deletions of one round.
#[derive(Default)]
pub(super) struct HeldList {
    pub deletions: Vec<HeldDeletion>,
    /// If objects were in use: the teams that were not available. The list is made again when those change.
    pub awaited: Option<HashSet<Option<String>>>,
}

/// The plan has been stored.
pub(super) async fn list(
    context: &Context,
    plan: &SyncPlan,
    unavailable: &HashSet<Option<String>>,
) -> Result<HeldList> {
    let mut going = removable(&plan.composed, &plan.deferred, &plan.spared);
    going.retain(|it| !plan.agreed.contains(it.name()));
    let declared = &plan.composed.declared;
    let may_need_consent = |record: &Record| {
        let mut entries = record.prunable();
        entries.any(|it| it.is_withheld() || it.id.kind != kinds::CONFIG_MAP)
    };
    if going.is_empty() && !declared.iter().any(may_need_consent) {
        return Ok(HeldList::default());
    }
    let observer = Observer::new(&context.target);
    let without = forecast(context, &observer, plan, declared, &[]).await?;
    if going.is_empty() && without.reasons().next().is_none() {
        return Ok(HeldList::default());
    }
    let mut consenting = declared.clone();
    for record in &mut consenting {
        let all = record
            .prunable()
            .map(|it| (record.name().to_owned(), Some(it.id)));
        let (all, is_deferred) = (
            BTreeSet::from_iter(all),
            plan.deferred.contains(record.name()),
        );
        mark(record, &BTreeSet::new(), &all, is_deferred);
    }
    let with = forecast(context, &observer, plan, &consenting, &going).await?;
    let mut deletions = Vec::from_iter(going.iter().flat_map(|it| of_component(it, &with)));
    let kept: HashMap<&ObjectId, &KeepReason> = without.reasons().collect();
    let losses = with.losses.volumes.iter().chain(&with.losses.external);
    let data: HashSet<&ObjectId> = losses.map(|it| &it.object.0).collect();
    deletions.extend(
        declared
            .iter()
            .flat_map(|it| of_objects(it, &with, &kept, &data)),
    );
    let is_in_use = with.reasons().any(|it| it.1.user().is_some());
    Ok(HeldList {
        awaited: (is_in_use && !unavailable.is_empty()).then(|| unavailable.clone()),
        deletions,
    })
}

/// What the operator deletes once these records are applied, and `going` are deleted.
async fn forecast(
    context: &Context,
    observer: &Observer,
    plan: &SyncPlan,
    declared: &[Record],
    going: &[&Record],
) -> Result<DeletePlan> {
    let (pruning, mut staying): (Vec<&Record>, Vec<&Record>) =
        (declared.iter()).partition(|it| !it.retired().is_empty() && !it.spec.is_suspended());
    let names: HashSet<&str> = going.iter().map(|it| it.name()).collect();
    let stays = |it: &&Record| !names.contains(it.name());
    staying.extend(plan.composed.undeclared.iter().filter(stays));
    let pruned = pruning.into_iter().map(|record| Pruned {
        record,
        declared: HashSet::new(),
        unready: None,
    });
    let mut going = Vec::from_iter(going.iter().copied().cloned());
    going.iter_mut().for_each(|it| drop(disown_crds(it)));
    let owners = context.store.owners().await?;
    let request = DeleteRequest {
        going: &mut going,
        pruned: pruned.collect(),
        staying,
        reapplied: (declared.iter().flat_map(Record::objects).map(Object::id)).collect(),
        ..DeleteRequest::new(Cause::Deleted, Policy::default(), owners)
    };
    delete::plan(context, observer, request).await
}

/// The component itself, and the data that goes with it.
fn of_component(record: &Record, with: &DeletePlan) -> Vec<HeldDeletion> {
    let deleted: HashSet<ObjectId> = with
        .deletes(record.name())
        .iter()
        .map(|it| it.id())
        .collect();
    let deletion = |object: Option<ObjectId>, reason: String| HeldDeletion {
        component: record.name().to_owned(),
        object,
        reason,
    };
    let count = objects(deleted.len());
    let mut all = vec![deletion(
        None,
        format!("the files no longer declare the component, which has {count}"),
    )];
    let is_own = |id: &ObjectId| {
        let namespace = ObjectId::new(kinds::NAMESPACE, "", &id.namespace);
        deleted.contains(id) || deleted.contains(&namespace)
    };
    let losses = with.losses.volumes.iter().chain(&with.losses.external);
    let own = losses.filter(|it| is_own(&it.object.0));
    all.extend(own.map(|it| {
        deletion(
            Some(it.object.0.clone()),
            format!("its data is lost: {}", it.reason),
        )
    }));
    all
}

/// `kept` are the objects that stay without consent, and `data` those whose deletion loses data.
fn of_objects(
    record: &Record,
    with: &DeletePlan,
    kept: &HashMap<&ObjectId, &KeepReason>,
    data: &HashSet<&ObjectId>,
) -> Vec<HeldDeletion> {
    let entries = record.spec.inventory.iter();
    let approved = entries.filter(|it| it.deletion == Some(DeletionState::Approved));
    let approved: HashSet<&ObjectId> = approved.map(|it| &it.id).collect();
    let deletion = |id: ObjectId| {
        let kept = *kept.get(&id).filter(|_| !approved.contains(&id))?;
        let is_data = data.contains(&id);
        let reason = match kept {
            KeepReason::Data {
                holder: Some(holder),
                ..
            } => format!("it is no longer declared, and takes {holder} and its data along"),
            KeepReason::Data { .. } => "it is no longer declared, and holds data".to_owned(),
            _ if is_data => "it is no longer declared, and holds data".to_owned(),
            KeepReason::Held => {
                "it is no longer declared, after a change that may be a slip: of its source, its namespace or its team, to empty files, or of most of the blueprint".to_owned()
            }
            _ => {
                "it is no longer declared, and belongs with something that needs consent".to_owned()
            }
        };
        Some(HeldDeletion {
            component: record.name().to_owned(),
            object: Some(id),
            reason,
        })
    };
    let deleted = with.deletes(record.name());
    deleted.iter().filter_map(|it| deletion(it.id())).collect()
}
