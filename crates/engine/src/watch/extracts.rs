//! Small values derived from every object of a watch, so that a reader need not keep the objects parsed.

use std::{
    collections::BTreeMap,
    sync::{Arc, Weak},
};

use super::{View, Watch, store::Key};
use crate::Object;

/// A cache of one derived value for each object of a watch, computed again only when that object changes.
pub struct Extracts<T> {
    watch: Weak<Watch>,
    revision: u64,
    by_key: BTreeMap<Key, T>,
}

impl<T> Default for Extracts<T> {
    fn default() -> Self {
        Self {
            watch: Weak::new(),
            revision: 0,
            by_key: BTreeMap::new(),
        }
    }
}

impl<T> Extracts<T> {
    /// Catches up with a view, and subscribes to nothing: call [`View::revision`] or [`View::follow`] first.
    pub fn refresh(&mut self, view: &View, extract: impl Fn(&Object) -> T) -> &Self {
        let watch = Arc::downgrade(&view.watch);
        if !watch.ptr_eq(&self.watch) {
            *self = Self {
                watch,
                ..Self::default()
            };
        }
        let mut store = view.watch.store.lock();
        if store.revision() != self.revision {
            store.extract(&mut self.by_key, self.revision, extract);
            self.revision = store.revision();
        }
        self
    }

    /// The value for one object.
    pub fn get(&self, namespace: &str, name: &str) -> Option<&T> {
        self.by_key.get(&(namespace.to_owned(), name.to_owned()))
    }

    /// Each object's namespace, name and value.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str, &T)> + Clone {
        let all = self.by_key.iter();
        all.map(|((namespace, name), value)| (namespace.as_str(), name.as_str(), value))
    }
}
