//! Digests of ConfigMaps and Secrets, without keeping their bodies.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::Arc,
};

use parking_lot::Mutex;
use serde_json::json;
use windlass_engine::{
    Object, ObjectId, Resource, Result,
    apply::LAST_APPLIED,
    cluster::Query,
    digest::{Key, sha256_hex},
    object::entries,
    watch::Observer,
};

/// Beyond this many, all are forgotten and read again as needed: nothing says when one is no longer used.
const REMEMBERED: usize = 50_000;

/// The metadata and the digests of one version of a ConfigMap or Secret.
pub struct Source {
    /// The object, without its data.
    pub head: Object,
    /// A keyed digest of `data` and `binaryData`.
    pub digest: String,
    /// A keyed digest of each value.
    by_key: BTreeMap<String, String>,
}

impl Source {
    /// Digests a whole object.
    pub fn of(key: &Key, object: &Object) -> Self {
        let (mut data, mut by_key) = (serde_json::Map::new(), BTreeMap::new());
        // Of a key that is in both sections, that of `data` counts.
        for section in ["binaryData", "data"] {
            for (name, value) in entries(&object.0[section]) {
                data.insert(format!("{section}.{name}"), value.clone());
                let digest = key.digest(json!([name, value]).to_string().as_bytes());
                by_key.insert(name.clone(), digest);
            }
        }
        let mut head = Object::default();
        head.set(&["metadata"], object.0["metadata"].clone());
        head.remove(&["metadata", "managedFields"]);
        head.remove(&["metadata", "annotations", LAST_APPLIED]);
        Self {
            by_key,
            head,
            digest: key.digest(json!(data).to_string().as_bytes()),
        }
    }

    pub(crate) fn has(&self, key: &str) -> bool {
        self.by_key.contains_key(key)
    }

    pub(crate) fn digest_of(&self, keys: &BTreeSet<String>) -> String {
        let digests = Vec::from_iter(keys.iter().map(|it| self.by_key.get(it)));
        format!("{:.24}", sha256_hex(json!(digests).to_string().as_bytes()))
    }
}

/// A cache of digests. It watches the metadata of ConfigMaps and Secrets, and reads one only when it has changed.
#[derive(Default)]
pub struct Sources(Mutex<HashMap<(ObjectId, String), Arc<Source>>>);

impl Sources {
    /// A source as it is now, and no older than the resource version `at_least`, which the watch may not have reached.
    pub async fn read(
        &self,
        observer: &Observer,
        key: &Key,
        id: &ObjectId,
        at_least: Option<&str>,
    ) -> Result<Option<Arc<Source>>> {
        let resource = Resource::built_in(id.kind.clone());
        let query = Query::all(&resource).within(&id.namespace).metadata();
        let watched = observer.view(&query).await?.get(id);
        let number = |version: &str| version.parse::<u64>().unwrap_or(u64::MAX);
        let watched_at = watched.as_ref().map(|it| number(it.resource_version()));
        let Some(wanted) = watched_at.max(at_least.map(number)) else {
            return Ok(None);
        };
        let slot = (id.clone(), key.digest(b"key"));
        let known = self.0.lock().get(&slot).cloned();
        if let Some(known) = known.filter(|it| {
            watched.is_some() && wanted < u64::MAX && number(it.head.resource_version()) >= wanted
        }) {
            return Ok(Some(known));
        }
        let live = observer.cluster().get(&resource, &id.namespace, &id.name);
        let source = live.await?.map(|it| Arc::new(Source::of(key, &it)));
        let mut all = self.0.lock();
        if all.len() >= REMEMBERED {
            all.clear();
        }
        all.extend(source.clone().map(|source| (slot, source)));
        Ok(source)
    }
}
