//! The extra steps of a deletion when a delegate, such as Flux, drives the record.

mod recheck;
mod stage;

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use windlass_api::Entry;
use windlass_engine::{Object, deletion::Scope, kinds, order::backing};

use super::{Stage, deadline::ProgressDeadline, extras::ExtraDeletes};
use crate::{
    delegate::{self, Delegate, is_release},
    store::Record,
};

/// The deletion of one record's appliers.
pub(super) struct DelegatedDeletion {
    /// `None` unless the record has an applier to delete.
    delegate: Option<&'static dyn Delegate>,
    /// The record's own entries, if an applier is among them. No other stage touches them until `Supplies`.
    pub own: Vec<Entry>,
    /// Around the objects that the delegate applied.
    scope: Scope,
    /// By UID: whether the delegate may delete the objects of each applier, and the inventory for which that was judged.
    judged: HashMap<String, (bool, Vec<Entry>)>,
    /// UIDs whose delete was accepted.
    sent: HashSet<String>,
    deadline: Option<ProgressDeadline>,
}

impl DelegatedDeletion {
    /// Takes what is its business out of `entries`.
    pub fn new(record: &Record, entries: &mut Vec<Entry>) -> Self {
        let is_own = |entry: &Entry| entry.via.is_none();
        let delegate = delegate::of(record).filter(|delegate| {
            (entries.iter()).any(|it| is_own(it) && it.id.kind == *delegate.applier_kind())
        });
        let own = entries.extract_if(.., |it| {
            delegate.is_some() && is_own(it) && !kinds::is_container(&it.id.kind)
        });
        let own = Vec::from_iter(own);
        // The objects of an applier that is kept stay with it.
        entries.retain(|it| (it.via.as_ref()).is_none_or(|via| own.iter().any(|it| it.id == *via)));
        Self {
            delegate,
            own,
            scope: Scope::around(entries.iter().map(|it| &it.id)),
            judged: HashMap::new(),
            sent: HashSet::new(),
            deadline: None,
        }
    }

    pub fn is_needed(&self) -> bool {
        !self.own.is_empty()
    }

    fn is_applier(&self, entry: &Entry) -> bool {
        (self.delegate).is_some_and(|it| entry.id.kind == *it.applier_kind())
    }

    fn appliers(&self) -> Vec<Entry> {
        Vec::from_iter(self.own.iter().filter(|it| self.is_applier(it)).cloned())
    }

    pub fn applier_inputs(&self) -> Vec<Entry> {
        Vec::from_iter(self.own.iter().filter(|it| !self.is_applier(it)).cloned())
    }

    /// Whether the delegate, which deletes all at once, would take from these objects what they need in order to end well.
    pub fn must_go_first(&self, live: &[Arc<Object>], extras: &ExtraDeletes) -> bool {
        let namespaces = live.iter().filter(|it| it.is(&kinds::NAMESPACE));
        let namespaces: HashSet<&str> = namespaces.map(|it| it.name()).collect();
        let is_taken_along = |it: &Entry| namespaces.contains(it.id.namespace.as_str());
        let is_delicate = |it: &Arc<Object>| {
            backing::of(it).is_some() || (is_release(it) && namespaces.contains(it.namespace()))
        };
        self.is_needed()
            && (self.own.iter().any(is_taken_along)
                || live.iter().any(is_delicate)
                || !extras.foreign_backing.is_empty())
    }

    /// The last listing of what the delegate deleted is each record's own, so it covers no more than it must.
    pub fn scope(&self, stage: Stage) -> Option<&Scope> {
        (stage == Stage::Volumes && self.is_needed()).then_some(&self.scope)
    }
}
