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
        self.update(view, extract, |_, _, _| {});
        self
    }

    /// The same, and tells `changed` of each name with its old and its new value. It costs only as much as has changed.
    pub fn update(
        &mut self,
        view: &View,
        extract: impl Fn(&Object) -> T,
        mut changed: impl FnMut(&str, Option<&T>, Option<&T>),
    ) {
        let watch = Arc::downgrade(&view.watch);
        if !watch.ptr_eq(&self.watch) {
            let earlier = std::mem::replace(
                self,
                Self {
                    watch,
                    ..Self::default()
                },
            );
            (earlier.by_key.iter()).for_each(|(key, old)| changed(&key.1, Some(old), None));
        }
        let mut store = view.watch.store.lock();
        for key in store.changed_since(self.revision, self.by_key.keys()) {
            let (old, new) = (
                self.by_key.remove(&key),
                store.get(&key).map(|it| extract(&it)),
            );
            changed(&key.1, old.as_ref(), new.as_ref());
            self.by_key.extend(new.map(|it| (key, it)));
        }
        self.revision = store.revision();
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

/// Values for objects that have no namespace, by name, which no watch keeps current.
impl<T> FromIterator<(String, T)> for Extracts<T> {
    fn from_iter<I: IntoIterator<Item = (String, T)>>(all: I) -> Self {
        let by_key = all
            .into_iter()
            .map(|(name, it)| ((String::new(), name), it));
        Self {
            by_key: by_key.collect(),
            ..Self::default()
        }
    }
}
