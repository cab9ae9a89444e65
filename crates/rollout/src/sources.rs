//! Digests of ConfigMaps and Secrets, without keeping their bodies.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::Arc,
};

use parking_lot::Mutex;
use serde_json::json;
use windlass_engine::{
    Object, ObjectId, Resource, Result,
    cluster::Query,
    digest::{Key, sha256_hex},
    watch::Observer,
};

/// Beyond this many, all are forgotten and read again as needed: nothing says when one is no longer used.
const REMEMBERED: usize = 50_000;

/// One ConfigMap or Secret at one moment.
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
        let (mut data, mut head) = (serde_json::Map::new(), Object::default());
        for section in ["data", "binaryData"] {
            let entries = object.0[section].as_object().into_iter().flatten();
            data.extend(entries.map(|(name, value)| (format!("{section}.{name}"), value.clone())));
        }
        head.set(&["metadata"], object.0["metadata"].clone());
        head.remove(&["metadata", "managedFields"]);
        head.remove(&[
            "metadata",
            "annotations",
            windlass_engine::apply::LAST_APPLIED,
        ]);
        let of_key = |(name, value): (&String, &serde_json::Value)| {
            let (_, name) = name.split_once('.')?;
            Some((
                name.to_owned(),
                key.digest(json!([name, value]).to_string().as_bytes()),
            ))
        };
        Self {
            by_key: data.iter().filter_map(of_key).collect(),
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

/// Watches the metadata of sources, and reads one only when it has changed.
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
        let watched = observer
            .view(&Query::all(&resource).within(&id.namespace).metadata())
            .await?
            .get(id);
        let number = |version: &str| version.parse::<u64>().unwrap_or(u64::MAX);
        let Some(wanted) = watched
            .iter()
            .map(|it| it.resource_version())
            .chain(at_least)
            .map(number)
            .max()
        else {
            return Ok(None);
        };
        let slot = (id.clone(), key.digest(b"key"));
        let known = self.0.lock().get(&slot).cloned();
        if let Some(known) = known.filter(|it| {
            watched.is_some() && wanted < u64::MAX && number(it.head.resource_version()) >= wanted
        }) {
            return Ok(Some(known));
        }
        let source = observer
            .cluster()
            .get(&resource, &id.namespace, &id.name)
            .await?
            .map(|it| Arc::new(Source::of(key, &it)));
        let mut all = self.0.lock();
        if all.len() >= REMEMBERED {
            all.clear();
        }
        all.extend(source.clone().map(|source| (slot, source)));
        Ok(source)
    }
}
