//! Tracks which ConfigMaps and Secrets are as their Components declare them. Pods never roll for data that is about to be put right.

use std::collections::{HashMap, HashSet};

use parking_lot::Mutex;
use windlass_api::names::COMPONENT_LABEL;
use windlass_engine::{
    Object, ObjectId,
    watch::{Signal, Subscribers},
};

/// The state in which its Component last found a ConfigMap or Secret.
#[derive(Clone, PartialEq)]
pub(crate) enum SourceState {
    /// At this resource version it is as declared.
    Settled(String),
    /// It is about to be written, or has not been looked at.
    Unsettled,
    /// It differs, and is not about to be written.
    Drifted,
}

/// The state of every ConfigMap and Secret that a Component of this process declares.
#[derive(Default)]
pub(crate) struct SettledSources(Mutex<Inner>);

/// The states by Component, and the readers that wait for a change in them.
#[derive(Default)]
struct Inner {
    /// Components that are going to say which state their sources are in, and have not yet.
    expected: HashSet<String>,
    by_owner: HashMap<String, HashMap<ObjectId, SourceState>>,
    owners: HashMap<ObjectId, String>,
    readers: HashMap<String, Subscribers>,
}

impl Inner {
    fn replace(&mut self, owner: &str, is_expected: bool, sources: HashMap<ObjectId, SourceState>) {
        let old = self.by_owner.get(owner);
        let is_same = old.map_or(sources.is_empty(), |old| *old == sources);
        if is_same && self.expected.contains(owner) == is_expected {
            return;
        }
        for id in self.by_owner.remove(owner).unwrap_or_default().into_keys() {
            if self.owners.get(&id).is_some_and(|it| it == owner) {
                self.owners.remove(&id);
            }
        }
        self.owners
            .extend(sources.keys().map(|id| (id.clone(), owner.to_owned())));
        self.by_owner
            .extend((!sources.is_empty()).then(|| (owner.to_owned(), sources)));
        self.expected.remove(owner);
        self.expected.extend(is_expected.then(|| owner.to_owned()));
        self.readers.remove(owner).unwrap_or_default().wake();
    }
}

impl SettledSources {
    /// From now until its next pass, nothing is known of a Component's sources.
    pub fn expect(&self, owner: &str) {
        self.0.lock().replace(owner, true, HashMap::new());
    }

    /// With no sources, whatever still has the Component's label counts as anyone's.
    pub fn publish(&self, owner: &str, sources: HashMap<ObjectId, SourceState>) {
        self.0.lock().replace(owner, false, sources);
    }

    /// The version at which its owner last found a source as declared.
    pub fn version(&self, id: &ObjectId) -> Option<String> {
        let inner = self.0.lock();
        match inner.by_owner.get(inner.owners.get(id)?)?.get(id)? {
            SourceState::Settled(version) => Some(version.clone()),
            _ => None,
        }
    }

    /// The state of a source; one that is nobody's is settled. `signal` is raised when its owner has news.
    pub fn state(&self, id: &ObjectId, live: &Object, signal: &Signal) -> SourceState {
        let mut inner = self.0.lock();
        let settled = SourceState::Settled(live.resource_version().to_owned());
        let labelled = live.label(COMPONENT_LABEL).map(str::to_owned);
        let Some(owner) = inner.owners.get(id).cloned().or(labelled) else {
            return settled;
        };
        let state = match inner.by_owner.get(&owner).and_then(|it| it.get(id)) {
            Some(found) if *found == settled => return settled,
            None if !inner.expected.contains(&owner) => return settled,
            Some(SourceState::Drifted) => SourceState::Drifted,
            _ => SourceState::Unsettled,
        };
        inner.readers.entry(owner).or_default().add(signal);
        state
    }
}
