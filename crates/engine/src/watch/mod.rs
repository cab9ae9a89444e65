//! Shared watches. Reading from one subscribes the reader to what it read.
//!
//! A reconciler reads through an [`Observer`], decides, and then the controller runtime waits in [`Observer::changed`].
//! It is woken by exactly the changes that could alter its decision, and lists nothing twice.

mod entry;
mod extracts;
mod reflector;
mod signal;
mod store;

use std::{
    collections::HashMap,
    sync::{Arc, Weak},
};

pub use extracts::Extracts;
use parking_lot::Mutex;
pub(crate) use reflector::WatchEvent;
pub use signal::{Signal, Subscribers};
pub use store::owners;
use store::{Store, SyncState, Topic};
use tokio::{task::AbortHandle, time::Instant};

use crate::{Cluster, Object, ObjectId, Resource, Result, cluster::Query, kinds};

/// The running watches of one cluster. Each ends when its last reader lets go.
#[derive(Default)]
pub(crate) struct Watches(Mutex<HashMap<Query, Weak<Watch>>>);

/// One running watch: its store, and the task that fills it.
struct Watch {
    /// Its thousands of readers share this copy.
    query: Arc<Query>,
    store: Arc<Mutex<Store>>,
    reflector: AbortHandle,
    /// Makes the reflector start over with a list.
    relist: Signal,
}

impl Drop for Watch {
    fn drop(&mut self) {
        self.reflector.abort();
    }
}

impl Watches {
    fn share(&self, cluster: &Cluster, query: &Query) -> Arc<Watch> {
        let mut running = self.0.lock();
        if let Some(watch) = running.get(query).and_then(Weak::upgrade) {
            return watch;
        }
        running.retain(|_, watch| watch.strong_count() > 0);
        let store = Arc::new(Mutex::new(Store::new(cluster.is_low_memory)));
        let relist = Signal::default();
        let reflector = tokio::spawn(reflector::run(
            cluster.clone(),
            query.clone(),
            store.clone(),
            relist.clone(),
        ))
        .abort_handle();
        let watch = Arc::new(Watch {
            query: Arc::new(query.clone()),
            store,
            reflector,
            relist,
        });
        running.insert(query.clone(), Arc::downgrade(&watch));
        watch
    }
}

/// A watch, and whether it was read since the last [`Observer::release_unread`].
type Subscription = (Arc<Watch>, bool);

/// A reconciler's handle on the shared watches. It is woken when something that it has read changes.
pub struct Observer {
    cluster: Cluster,
    signal: Signal,
    watches: Mutex<HashMap<Arc<Query>, Subscription>>,
    /// When [`Self::relist`] was last called.
    relisted_at: Mutex<Option<Instant>>,
}

impl Observer {
    /// A reader that has read nothing yet.
    pub fn new(cluster: &Cluster) -> Self {
        Self {
            cluster: cluster.clone(),
            signal: Signal::default(),
            watches: Mutex::default(),
            relisted_at: Mutex::default(),
        }
    }

    /// The cluster.
    pub fn cluster(&self) -> &Cluster {
        &self.cluster
    }

    /// What wakes this reader, for sources other than watches.
    pub fn signal(&self) -> &Signal {
        &self.signal
    }

    /// Starts a watch without waiting for it, so that several can load at once.
    pub fn prefetch(&self, query: &Query) {
        self.hold(query);
    }

    fn hold(&self, query: &Query) -> Arc<Watch> {
        let mut watches = self.watches.lock();
        if let Some((watch, read)) = watches.get_mut(query) {
            *read = true;
            return watch.clone();
        }
        let watch = self.cluster.watches.share(&self.cluster, query);
        watches.insert(watch.query.clone(), (watch.clone(), true));
        watch
    }

    /// The objects of a query. While its watch is broken this is an error, never an old or empty answer.
    pub async fn view(&self, query: &Query) -> Result<View> {
        let watch = self.hold(query);
        loop {
            let loaded = Signal::default();
            {
                let mut store = watch.store.lock();
                store.subscribe(Topic::SyncState, &self.signal);
                match store.sync() {
                    SyncState::Live => break,
                    SyncState::Broken(error) => return Err(error.clone()),
                    SyncState::Loading => store.subscribe(Topic::SyncState, &loaded),
                }
            }
            loaded.raised().await;
        }
        Ok(View {
            watch,
            signal: self.signal.clone(),
        })
    }

    /// One object, by a watch of its own.
    pub async fn one(&self, resource: &Resource, id: &ObjectId) -> Result<Option<Arc<Object>>> {
        Ok(self.view(&Query::one(resource, id)).await?.get(id))
    }

    /// One object of a custom kind whose CRD may be missing. It is watched from the moment that is established.
    pub async fn one_if_defined(
        &self,
        resource: &Resource,
        id: &ObjectId,
    ) -> Result<Option<Arc<Object>>> {
        let crds = self.view(&Query::crd_conditions()).await?;
        match crds.get(&resource.crd()) {
            Some(crd) if kinds::is_established(&crd) => self.one(resource, id).await,
            _ => Ok(None),
        }
    }

    /// Has each of its watches listed again, unless that was done at or after `since`. Says whether to read again.
    ///
    /// A watch can lag or be silent. After this, the next read waits for what the server holds now.
    pub fn relist(&self, since: Instant) -> bool {
        // Another reader of a watch may have asked for the list since this one last read.
        let mut is_stale = self.relisted_at.lock().replace(Instant::now()) < Some(since);
        for (watch, _) in self.watches.lock().values() {
            let mut store = watch.store.lock();
            if matches!(store.sync(), SyncState::Live) && store.listed_at < Some(since) {
                store.set_sync(SyncState::Loading);
                watch.relist.raise();
                is_stale = true;
            }
        }
        is_stale
    }

    /// Lets go of the watches that were not read since the last call.
    pub fn release_unread(&self) {
        self.watches
            .lock()
            .retain(|_, (_, read)| std::mem::take(read));
    }

    /// Waits until a condition holds. It must read through this observer, and is checked again whenever what it read changes.
    #[expect(clippy::disallowed_methods, reason = "this is the one-shot wait")]
    pub async fn until<F: Future<Output = bool>>(&self, mut holds: impl FnMut() -> F) {
        while !holds().await {
            self.changed(None).await;
        }
    }

    /// Waits until something that was read has changed, or until `deadline`.
    pub async fn changed(&self, deadline: Option<Instant>) {
        match deadline {
            Some(deadline) => drop(tokio::time::timeout_at(deadline, self.signal.raised()).await),
            None => self.signal.raised().await,
        }
    }
}

/// Access to the objects of one watch. Most reads subscribe the observer to what they return.
#[derive(Clone)]
pub struct View {
    watch: Arc<Watch>,
    signal: Signal,
}

impl View {
    pub(crate) fn resource(&self) -> &Resource {
        &self.watch.query.resource
    }

    fn read<T>(&self, topic: Topic, read: impl FnOnce(&mut Store) -> T) -> T {
        let mut store = self.watch.store.lock();
        store.subscribe(topic, &self.signal);
        read(&mut store)
    }

    /// The object of that name.
    pub fn get(&self, id: &ObjectId) -> Option<Arc<Object>> {
        let key = self.key(id);
        self.read(Topic::Name(key.clone()), |store| store.get(&key))
    }

    /// Has the reader woken when the object of that name changes.
    pub fn follow(&self, id: &ObjectId) {
        self.read(Topic::Name(self.key(id)), |_| ());
    }

    /// The object of that name as last seen, for a reader that is not to be woken.
    pub fn peek(&self, id: &ObjectId) -> Option<Arc<Object>> {
        self.watch.store.lock().get(&self.key(id))
    }

    fn key(&self, id: &ObjectId) -> store::Key {
        let namespace = self.resource().scope(&id.namespace);
        (namespace.to_owned(), id.name.clone())
    }

    /// The resource version at which an object got this generation, if the watch saw that happen.
    pub fn generation_since(&self, object: &Object) -> Option<u64> {
        self.watch.store.lock().generation_since(object)
    }

    /// The object with that UID.
    pub fn by_uid(&self, uid: &str) -> Option<Arc<Object>> {
        self.read(Topic::Family(uid.to_owned()), |store| store.by_uid(uid))
    }

    /// The objects that name this UID as an owner.
    pub fn owned_by(&self, uid: &str) -> Vec<Arc<Object>> {
        self.read(Topic::Family(uid.to_owned()), |store| store.owned_by(uid))
    }

    /// Every object, by namespace and name.
    pub fn all(&self) -> Vec<Arc<Object>> {
        self.read(Topic::Any, Store::all)
    }

    /// A number that changes whenever any object does.
    pub fn revision(&self) -> u64 {
        self.read(Topic::Any, |store| store.revision())
    }

    /// Whether the watch has delivered all up to this resource version.
    pub fn has_reached(&self, version: u64) -> bool {
        self.watch.store.lock().position() >= version
    }

    /// The last state of a Job that was removed a moment ago.
    pub fn removed_job(&self, uid: &str) -> Option<Arc<Object>> {
        self.watch.store.lock().removed_job(uid)
    }

    /// Whether this watch has seen the object deleted with `--cascade=orphan`.
    pub fn is_orphaning(&self, uid: &str) -> bool {
        self.watch.store.lock().is_orphaning(uid)
    }

    /// Shows readers the answer to a write before the watch delivers it. It must match the query.
    pub fn offer(&self, object: Arc<Object>) {
        self.watch.store.lock().offer(object);
    }
}

/// A live watch whose objects a test sets. Its readers send no request.
#[cfg(test)]
pub(crate) struct FakeWatch(Arc<Watch>);

#[cfg(test)]
impl FakeWatch {
    pub fn new(cluster: &Cluster, query: &Query) -> Self {
        let watch = Self(Arc::new(Watch {
            query: Arc::new(query.clone()),
            store: Arc::default(),
            reflector: tokio::spawn(async {}).abort_handle(),
            relist: Signal::default(),
        }));
        let shared = Arc::downgrade(&watch.0);
        cluster.watches.0.lock().insert(query.clone(), shared);
        watch.set([]);
        watch
    }

    pub fn set(&self, objects: impl IntoIterator<Item = Object>) {
        self.0.store.lock().reload(objects.into_iter(), "1");
    }

    /// How many observers and views hold it.
    pub fn readers(&self) -> usize {
        Arc::strong_count(&self.0) - 1
    }
}
