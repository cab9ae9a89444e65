//! The cache of one watch, and the subscriptions to its changes.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, VecDeque},
    sync::Arc,
};

use tokio::time::Instant;

use super::{Signal, Subscribers, entry::Entry};
use crate::{Error, Object, kinds, object::text};

/// Namespace and name.
pub(super) type Key = (String, String);

const REMOVED_JOBS: usize = 64;
const LOGGED: usize = 1024;
/// Packing is not worth its time for fewer objects.
const ALWAYS_OPEN: usize = 32;

/// The changes that a reader can subscribe to.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Topic {
    /// The watch broke or recovered.
    SyncState,
    Name(Key),
    /// The object with this UID, or one that it owns.
    Family(String),
    Any,
}

/// Whether a store reflects the server.
#[derive(Default)]
pub(super) enum SyncState {
    #[default]
    Loading,
    Live,
    Broken(Error),
}

/// The objects of one watch, indexed by name, UID and owner.
#[derive(Default)]
pub(super) struct Store {
    sync: SyncState,
    /// When the last list was asked for.
    pub listed_at: Option<Instant>,
    /// The resource version up to which the watch has delivered.
    position: u64,
    revision: u64,
    /// The key of each of the latest revisions, once a reader has asked what has changed.
    log: Option<VecDeque<Key>>,
    /// Objects are kept as text.
    packs: bool,
    objects: BTreeMap<Key, Entry>,
    uids: HashMap<String, Key>,
    owned: HashMap<String, BTreeSet<Key>>,
    /// A Job with a short time to live can complete and vanish between two reads.
    removed_jobs: VecDeque<Arc<Object>>,
    /// UIDs deleted with `--cascade=orphan`. The finalizer that says so is gone in a moment.
    orphaning: BTreeSet<String>,
    /// For each UID, its generation and the resource version of the event that brought it.
    generations: HashMap<String, (i64, u64)>,
    subscribers: HashMap<Topic, Subscribers>,
}

/// The UIDs whose deletion takes this object along: its owners and, for a volume that is not retained, its claim.
pub fn owners(object: &Object) -> impl Iterator<Item = &str> {
    let reclaimed =
        object.is(&kinds::VOLUME) && object.text("/spec/persistentVolumeReclaimPolicy") == "Delete";
    let claim = reclaimed.then(|| object.text("/spec/claimRef/uid"));
    let owners = object.owner_references().iter().map(|it| text(&it["uid"]));
    owners.chain(claim).filter(|uid| !uid.is_empty())
}

fn key(object: &Object) -> Key {
    (object.namespace().to_owned(), object.name().to_owned())
}

/// A server whose versions are not numbers gets no read-your-writes, and is otherwise served alike.
fn number(version: &str) -> u64 {
    version.parse().unwrap_or(0)
}

impl Store {
    pub fn new(packs: bool) -> Self {
        Self {
            packs,
            ..Self::default()
        }
    }

    pub fn sync(&self) -> &SyncState {
        &self.sync
    }

    pub fn position(&self) -> u64 {
        self.position
    }

    pub fn revision(&self) -> u64 {
        self.revision
    }

    pub fn get(&mut self, key: &Key) -> Option<Arc<Object>> {
        self.objects.get_mut(key).map(Entry::open)
    }

    pub fn by_uid(&mut self, uid: &str) -> Option<Arc<Object>> {
        self.objects.get_mut(self.uids.get(uid)?).map(Entry::open)
    }

    pub fn owned_by(&mut self, uid: &str) -> Vec<Arc<Object>> {
        let keys = self.owned.get(uid).into_iter().flatten();
        keys.filter_map(|key| self.objects.get_mut(key).map(Entry::open))
            .collect()
    }

    /// Whoever reads all once does so at every change, so from now on they stay open.
    pub fn all(&mut self) -> Vec<Arc<Object>> {
        self.packs = false;
        self.objects.values_mut().map(Entry::keep_open).collect()
    }

    /// The keys whose objects have come, changed or gone after the revision `since`, at which `known` were there.
    pub fn changed_since<'k>(
        &mut self,
        since: u64,
        known: impl Iterator<Item = &'k Key>,
    ) -> BTreeSet<Key> {
        let log = self.log.get_or_insert_default();
        let count = usize::try_from(self.revision - since).unwrap_or(usize::MAX);
        if count <= log.len() {
            return log.iter().take(count).cloned().collect();
        }
        let changed = self.objects.iter().filter(|it| it.1.revision > since);
        let gone = known.filter(|it| !self.objects.contains_key(it)).cloned();
        changed.map(|it| it.0.clone()).chain(gone).collect()
    }

    pub fn removed_job(&self, uid: &str) -> Option<Arc<Object>> {
        self.removed_jobs.iter().find(|it| it.uid() == uid).cloned()
    }

    pub fn is_orphaning(&self, uid: &str) -> bool {
        self.orphaning.contains(uid)
    }

    pub fn generation_since(&self, object: &Object) -> Option<u64> {
        let (generation, version) = self.generations.get(object.uid())?;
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

    pub fn set_sync(&mut self, sync: SyncState) {
        let still_broken = matches!((&self.sync, &sync), (SyncState::Broken(old), SyncState::Broken(new)) if old.to_string() == new.to_string());
        self.sync = sync;
        if !still_broken {
            self.wake(&Topic::SyncState);
        }
    }

    /// Takes a full list. What was offered after the list was made stays, unless the server's time has gone back.
    pub fn reload(&mut self, listed: impl Iterator<Item = Object>, version: &str) {
        let is_restored = number(version) < self.position;
        self.position = number(version);
        let mut vanished = BTreeSet::from_iter(self.objects.keys().cloned());
        let take = |store: &mut Self, key: Key, object: Option<Object>| {
            if is_restored || !store.holds_newer(&key, store.position) {
                store.put(key, object.map(Arc::new));
            }
        };
        for object in listed {
            let key = key(&object);
            vanished.remove(&key);
            take(self, key, Some(object));
        }
        vanished.into_iter().for_each(|key| take(self, key, None));
        self.set_sync(SyncState::Live);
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
            let before = self.objects.get(&key).and_then(|it| it.generation);
            if let Some((before, generation)) = before.zip(object.generation())
                && exists
                && before < generation
            {
                self.generations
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
        let entry = self.objects.get(key);
        entry.is_some_and(|it| number(&it.version) > version)
    }

    fn put(&mut self, key: Key, new: Option<Arc<Object>>) {
        let entry = self.objects.get(&key).map(|it| (&*it.uid, &*it.version));
        if entry == new.as_ref().map(|it| (it.uid(), it.resource_version())) {
            return;
        }
        self.revision += 1;
        if let Some(log) = &mut self.log {
            log.truncate(LOGGED);
            log.push_front(key.clone());
        }
        if let Some(old) = self.objects.remove(&key) {
            if new.as_ref().is_none_or(|new| *new.uid() != *old.uid) {
                self.orphaning.remove(&*old.uid);
                self.generations.remove(&*old.uid);
            }
            self.uids.remove(&*old.uid);
            for owner in &old.owners {
                let siblings = self.owned.get_mut(&**owner);
                if siblings.is_some_and(|keys| keys.remove(&key) && keys.is_empty()) {
                    self.owned.remove(&**owner);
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
                let siblings = self.owned.entry(owner.to_owned()).or_default();
                siblings.insert(key.clone());
            }
            let packs = self.packs && self.objects.len() >= ALWAYS_OPEN;
            let new = Entry::new(new, self.revision, packs);
            self.wake_family(&new);
            self.objects.insert(key.clone(), new);
        }
        self.wake(&Topic::Name(key));
        self.wake(&Topic::Any);
    }

    fn wake_family(&mut self, entry: &Entry) {
        for uid in entry.owners.iter().chain([&entry.uid]) {
            self.wake(&Topic::Family(uid.to_string()));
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

    fn entry(store: &mut Store) -> Option<u64> {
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
        store.reload([].into_iter(), "7");
        assert_eq!(entry(&mut store), Some(9));
        store.reload([].into_iter(), "10");
        assert_eq!(entry(&mut store), None);
    }

    #[test]
    fn a_server_that_was_restored_from_a_backup_is_believed() {
        let mut store = Store::default();
        store.observe(at(9), true);
        store.reload([at(3)].into_iter(), "4");
        assert_eq!(entry(&mut store), Some(3));
    }

    #[test]
    fn packed_objects_read_alike_and_changes_are_known_with_and_without_the_log() {
        let named = |name: u64, version: u64| {
            let mut object = at(version);
            object.set(&["metadata", "name"], name.to_string());
            object.set(&["metadata", "uid"], name.to_string());
            object
        };
        let mut store = Store::new(true);
        store.reload((0..100).map(|name| named(name, 1)), "1");
        let (known, since) = (store.changed_since(0, [].iter()), store.revision());
        assert_eq!(known.len(), 100);
        store.observe(named(98, 2), false);
        store.observe(named(99, 3), true);
        store.observe(named(100, 4), true);
        for _ in 0..2 {
            let changed = store.changed_since(since, known.iter());
            assert_eq!(
                Vec::from_iter(changed.iter().map(|it| &it.1)),
                ["100", "98", "99"]
            );
            store.log = None;
        }
        assert_eq!(store.by_uid("99").as_deref(), Some(&named(99, 3)));
        assert_eq!(store.owned_by("o"), store.all());
    }

    #[test]
    fn a_late_answer_does_not_bring_a_deleted_object_back() {
        let mut store = Store::default();
        store.observe(at(5), true);
        store.observe(at(6), false);
        store.offer(Arc::new(at(5)));
        assert_eq!(entry(&mut store), None);
    }
}
