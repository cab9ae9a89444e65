//! Reads the ConfigMaps and Secrets that one Stack uses.

use std::{collections::HashMap, sync::Arc};

use windlass_engine::{
    GroupKind, Object, ObjectId, Resource, Result,
    cluster::Query,
    kinds,
    secret::decode,
    watch::{Observer, View},
};

/// A cache of ConfigMaps and Secrets. Only metadata is watched; a body is read when it has changed.
pub(super) struct ObjectCache {
    observer: Arc<Observer>,
    known: HashMap<ObjectId, Arc<Object>>,
}

impl ObjectCache {
    pub fn new(observer: Arc<Observer>) -> Self {
        let known = HashMap::new();
        Self { observer, known }
    }

    pub async fn metadata(&self, kind: &GroupKind, namespace: &str) -> Result<View> {
        let all = Query::all(&Resource::built_in(kind.clone()));
        self.observer.view(&all.within(namespace).metadata()).await
    }

    pub async fn read(&mut self, id: &ObjectId) -> Result<Option<Arc<Object>>> {
        let Some(watched) = self.metadata(&id.kind, &id.namespace).await?.get(id) else {
            self.known.remove(id);
            return Ok(None);
        };
        if let Some(known) = self.known.get(id)
            && known.resource_version() == watched.resource_version()
        {
            return Ok(Some(known.clone()));
        }
        let (cluster, resource) = (self.observer.cluster(), Resource::built_in(id.kind.clone()));
        let read = cluster.get(&resource, &id.namespace, &id.name).await?;
        let read = read.map(Arc::new);
        self.known.extend(read.clone().map(|it| (id.clone(), it)));
        Ok(read)
    }

    /// Takes the answer to a write, which the watch has yet to deliver.
    pub async fn wrote(&mut self, written: Object) -> Result<()> {
        let mut watched = written.clone();
        watched.remove(&["data"]);
        watched.remove(&["metadata", "managedFields"]);
        let metadata = self.metadata(&written.kind(), written.namespace()).await?;
        metadata.offer(Arc::new(watched));
        self.known.insert(written.id(), Arc::new(written));
        Ok(())
    }
}

/// Each key with its value, which is `None` if it is not text.
pub(super) fn entries(document: &Object) -> impl Iterator<Item = (&String, Option<String>)> {
    let section = |name: &str, is_encoded: bool| {
        let entries = document.0[name].as_object().into_iter().flatten();
        entries.map(move |(key, value)| {
            let text = value.as_str().and_then(|text| match is_encoded {
                true => String::from_utf8(decode(text)?).ok(),
                false => Some(text.to_owned()),
            });
            (key, text)
        })
    };
    section("data", document.is(&kinds::SECRET)).chain(section("binaryData", true))
}
