//! What one watch has seen, and who wants to hear of a change.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, VecDeque},
    sync::Arc,
};

use super::{Signal, Subscribers};
use crate::{Error, Object, kinds, object::text};

/// Namespace and name.
pub(super) type Key = (String, String);

const REMOVED_JOBS: usize = 64;

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Topic {
    /// The watch broke or recovered.
    Sync,
    Name(Key),
    /// The object with this UID, or one that it owns.
    Family(String),
    Any,
}

#[derive(Default)]
pub(super) enum Sync {
    #[default]
    Loading,
    Live,
    Broken(Error),
}

#[derive(Default)]
pub(super) struct Store {
    sync: Sync,
    /// The resource version up to which the watch has delivered.
    position: u64,
    revision: u64,
    objects: BTreeMap<Key, Arc<Object>>,
    uids: HashMap<String, Key>,
    owned: HashMap<String, BTreeSet<Key>>,
    /// A Job with a short time to live can complete and vanish between two reads.
    removed_jobs: VecDeque<Arc<Object>>,
    /// UIDs deleted with `--cascade=orphan`. The finalizer that says so is gone in a moment.
    orphaning: BTreeSet<String>,
    /// For each UID, its generation and the resource version of the event that brought it.
    raised: HashMap<String, (i64, u64)>,
    subscribers: HashMap<Topic, Subscribers>,
}

/// The UIDs whose deletion takes this object along: its owners and, for a volume that is not retained, its claim.
pub fn owners(object: &Object) -> impl Iterator<Item = &str> {
    let reclaimed =
        object.is(&kinds::VOLUME) && object.text("/spec/persistentVolumeReclaimPolicy") == "Delete";
    let claim = reclaimed.then(|| object.text("/spec/claimRef/uid"));
    object
        .owner_references()
        .iter()
        .map(|owner| text(&owner["uid"]))
        .chain(claim)
        .filter(|uid| !uid.is_empty())
}

fn key(object: &Object) -> Key {
    (object.namespace().to_owned(), object.name().to_owned())
}

/// A server whose versions are not numbers gets no read-your-writes, and is otherwise served alike.
fn number(version: &str) -> u64 {
    version.parse().unwrap_or(0)
}

impl Store {
    pub fn sync(&self) -> &Sync {
        &self.sync
    }

    pub fn revision(&self) -> u64 {
        self.revision
    }

    pub fn get(&self, key: &Key) -> Option<Arc<Object>> {
        self.objects.get(key).cloned()
    }

    pub fn by_uid(&self, uid: &str) -> Option<Arc<Object>> {
        self.get(self.uids.get(uid)?)
    }

    pub fn owned_by(&self, uid: &str) -> Vec<Arc<Object>> {
        self.owned
            .get(uid)
            .into_iter()
            .flatten()
            .filter_map(|key| self.get(key))
            .collect()
    }

    pub fn all(&self) -> Vec<Arc<Object>> {
        self.objects.values().cloned().collect()
    }

    pub fn removed_job(&self, uid: &str) -> Option<Arc<Object>> {
        self.removed_jobs
            .iter()
            .find(|job| job.uid() == uid)
            .cloned()
    }

    pub fn is_orphaning(&self, uid: &str) -> bool {
        self.orphaning.contains(uid)
    }

    pub fn generation_since(&self, object: &Object) -> Option<u64> {
        let (generation, version) = self.raised.get(object.uid())?;
        (object.generation() == Some(*generation)).then_some(*version)
    }

    pub fn subscribe(&mut self, topic: Topic, signal: &Signal) {
        self.subscribers.entry(topic).or_default().add(signal);
    }

    fn wake(&mut self, topic: &Topic) {
        if let Some(mut subscribers) = self.subscribers.remove(topic) {
            subscribers.wake();
        }
    }

    pub fn set_sync(&mut self, sync: Sync) {
        let still_broken = matches!((&self.sync, &sync), (Sync::Broken(old), Sync::Broken(new)) if old.to_string() == new.to_string());
        self.sync = sync;
        if !still_broken {
            self.wake(&Topic::Sync);
        }
    }

    /// Takes a full list. What was offered after the list was made stays.
    pub fn reload(&mut self, listed: Vec<Object>, version: &str) {
        self.position = number(version);
        let listed: BTreeMap<Key, Object> = listed
            .into_iter()
            .map(|object| (key(&object), object))
            .collect();
        let vanished: Vec<Key> = self
            .objects
            .keys()
            .filter(|key| !listed.contains_key(key))
            .cloned()
            .collect();
        for (key, object) in vanished
            .into_iter()
            .map(|key| (key, None))
            .chain(listed.into_iter().map(|(key, object)| (key, Some(object))))
        {
            if !self.holds_newer(&key, self.position) {
                self.put(key, object.map(Arc::new));
            }
        }
        self.set_sync(Sync::Live);
    }

    /// Takes an event of the watch.
    pub fn observe(&mut self, object: Object, exists: bool) {
        self.position = number(object.resource_version());
        let (key, object) = (key(&object), Arc::new(object));
        if !exists && object.is(&kinds::JOB) {
            self.removed_jobs.truncate(REMOVED_JOBS);
            self.removed_jobs.push_front(object.clone());
        }
        if !self.holds_newer(&key, self.position) {
            let before = self.objects.get(&key).and_then(|it| it.generation());
            if let Some(generation) = object
                .generation()
                .filter(|it| exists && before.is_some_and(|before| before < *it))
            {
                self.raised
                    .insert(object.uid().to_owned(), (generation, self.position));
            }
            self.put(key, exists.then_some(object));
        }
    }

    pub fn bookmark(&mut self, version: &str) {
        self.position = number(version);
        self.subscribers.retain(|_, subscribers| subscribers.tidy());
    }

    /// Takes the answer to a write, unless the watch is past it: the object may be gone since.
    pub fn offer(&mut self, object: Arc<Object>) {
        let (key, version) = (key(&object), number(object.resource_version()));
        if version > self.position && !self.holds_newer(&key, version) {
            self.put(key, Some(object));
        }
    }

    fn holds_newer(&self, key: &Key, version: u64) -> bool {
        self.objects
            .get(key)
            .is_some_and(|held| number(held.resource_version()) > version)
    }

    fn put(&mut self, key: Key, new: Option<Arc<Object>>) {
        let version = |object: &Arc<Object>| {
            (
                object.uid().to_owned(),
                object.resource_version().to_owned(),
            )
        };
        if self.objects.get(&key).map(version) == new.as_ref().map(version) {
            return;
        }
        if let Some(old) = self.objects.remove(&key) {
            if new.as_ref().is_none_or(|new| new.uid() != old.uid()) {
                self.orphaning.remove(old.uid());
                self.raised.remove(old.uid());
            }
            self.uids.remove(old.uid());
            for owner in owners(&old) {
                if self
                    .owned
                    .get_mut(owner)
                    .is_some_and(|keys| keys.remove(&key) && keys.is_empty())
                {
                    self.owned.remove(owner);
                }
            }
            self.wake_family(&old);
        }
        if let Some(new) = new {
            if new.is_terminating() && new.finalizers().any(|it| it == "orphan") {
                self.orphaning.insert(new.uid().to_owned());
            }
            self.uids.insert(new.uid().to_owned(), key.clone());
            for owner in owners(&new) {
                self.owned
                    .entry(owner.to_owned())
                    .or_default()
                    .insert(key.clone());
            }
            self.wake_family(&new);
            self.objects.insert(key.clone(), new);
        }
        self.revision += 1;
        self.wake(&Topic::Name(key));
        self.wake(&Topic::Any);
    }

    fn wake_family(&mut self, object: &Object) {
        for uid in owners(object).chain([object.uid()]) {
            self.wake(&Topic::Family(uid.to_owned()));
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn at(version: u64) -> Object {
        Object(
            json!({"metadata": {"name": "a", "uid": "u", "resourceVersion": version.to_string(), "ownerReferences": [{"uid": "o"}]}}),
        )
    }

    fn held(store: &Store) -> Option<u64> {
        assert_eq!(store.owned_by("o"), store.all());
        store
            .by_uid("u")
            .map(|object| number(object.resource_version()))
    }

    #[test]
    fn a_late_event_or_list_does_not_undo_a_write() {
        let mut store = Store::default();
        store.offer(Arc::new(at(9)));
        store.observe(at(5), true);
        store.observe(at(6), false);
        store.reload(Vec::new(), "7");
        assert_eq!(held(&store), Some(9));
        store.reload(Vec::new(), "10");
        assert_eq!(held(&store), None);
    }

    #[test]
    fn a_late_answer_does_not_bring_a_deleted_object_back() {
        let mut store = Store::default();
        store.observe(at(5), true);
        store.observe(at(6), false);
        store.offer(Arc::new(at(5)));
        assert_eq!(held(&store), None);
    }
}
