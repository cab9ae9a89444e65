//! Decides which dropped objects and components the operator may delete, and writes that into the plan.

use std::collections::{BTreeSet, HashSet};

use windlass_api::DeletionState;
use windlass_engine::ObjectId;

use super::plan::SyncPlan;
use crate::{
    compose::Composed,
    run::{
        UpOptions,
        pruning::{goes, is_emptied},
        spared::Spared,
    },
    store::Record,
};

/// The deletions that have consent, as in [`crate::store::Approval`].
pub(super) type Approved = BTreeSet<(String, Option<ObjectId>)>;

/// `plan.history.held` has every object whose deletion needs consent, and is left with those that are dropped, or may yet be.
pub(super) fn decide(plan: &mut SyncPlan, due: &HashSet<String>) {
    let approval = (plan.history.approval.clone()).filter(|_| plan.has_approval());
    let approved = approval.map(|it| it.deletions).unwrap_or_default();
    let ending: HashSet<&str> = plan.ending.iter().map(Record::name).collect();
    for record in &mut plan.composed.declared {
        let is_deferred = plan.deferred.contains(record.name());
        mark(record, &plan.history.held, &approved, is_deferred);
        let mut entries = record.spec.inventory.iter();
        // For the sake of what this record keeps, the operator would hold that teardown up for ever.
        if !entries.any(|it| it.deletion == Some(DeletionState::Approved)) {
            (record.spec.former_depends_on).retain(|it| !ending.contains(it.as_str()));
        }
    }
    let entries = plan
        .composed
        .declared
        .iter()
        .flat_map(|it| &it.spec.inventory);
    let held = entries.filter(|it| it.deletion == Some(DeletionState::Held));
    let is_outdated = |it: &&Record| {
        it.spec.awaits_render()
            || plan.deferred.contains(it.name())
            || plan.frozen.contains_key(it.name())
    };
    let outdated = plan.composed.declared.iter().filter(is_outdated);
    let in_doubt = outdated
        .flat_map(Record::declared)
        .filter(|it| plan.history.held.contains(it));
    plan.history.held = held.map(|it| it.id.clone()).chain(in_doubt).collect();
    for record in removable(&plan.composed, &plan.deferred, &plan.spared) {
        let name = record.name().to_owned();
        if is_spent(record, &plan.composed) || approved.contains(&(name.clone(), None)) {
            match due.contains(&name) {
                true => plan.going.insert(name),
                false => plan.agreed.insert(name),
            };
        }
    }
}

/// Sets the state of each object that a record would prune. A hold and an approval last until it is declared again.
pub(super) fn mark(
    record: &mut Record,
    held: &BTreeSet<ObjectId>,
    approved: &Approved,
    is_deferred: bool,
) {
    let prunable: HashSet<ObjectId> = record.prunable().map(|it| it.id).collect();
    let name = record.name().to_owned();
    for entry in (record.spec.inventory.iter_mut()).filter(|it| prunable.contains(&it.id)) {
        let has_consent =
            !is_deferred && approved.contains(&(name.clone(), Some(entry.id.clone())));
        entry.deletion = match entry.deletion {
            _ if has_consent => Some(DeletionState::Approved),
            Some(state @ (DeletionState::Held | DeletionState::Approved)) => Some(state),
            _ if held.contains(&entry.id) => Some(DeletionState::Held),
            _ => is_deferred.then_some(DeletionState::Deferred),
        };
    }
}

/// The undeclared records that `up --prune` would take down, unless their source has a failure.
pub(super) fn removable<'a>(
    composed: &'a Composed,
    deferred: &HashSet<String>,
    spared: &Spared,
) -> Vec<&'a Record> {
    let options = UpOptions {
        prune: true,
        ..UpOptions::default()
    };
    let all = composed.undeclared.iter();
    all.filter(|it| goes(it, options, spared) && !deferred.contains(it.name()))
        .collect()
}

/// Whether an undeclared record can go without consent, because nothing is deleted or run with it.
pub(super) fn is_spent(record: &Record, composed: &Composed) -> bool {
    let is_empty = |it: &Record| is_emptied(it) && !it.has_hook() && it.hook_entries().is_empty();
    let needs_it = |other: &Record| {
        let mut needed = other.spec.dependencies().chain(&other.spec.parent);
        needed.any(|it| it == record.name())
    };
    let staying = composed.undeclared.iter().filter(|it| !is_empty(it));
    is_empty(record) && !composed.declared.iter().chain(staying).any(needs_it)
}
