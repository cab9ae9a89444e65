//! The ConfigMaps and Secrets of one Stack. Only metadata is watched; a body is read when it has changed.

use std::{collections::HashMap, sync::Arc};

use windlass_engine::{
    GroupKind, Object, ObjectId, Resource, Result,
    cluster::Query,
    kinds,
    secret::decode,
    watch::{Observer, View},
};

#[derive(Default)]
pub(super) struct Documents(HashMap<ObjectId, Arc<Object>>);

pub(super) async fn heads(observer: &Observer, kind: &GroupKind, namespace: &str) -> Result<View> {
    let resource = Resource::built_in(kind.clone());
    observer
        .view(&Query::all(&resource).within(namespace).metadata())
        .await
}

impl Documents {
    pub async fn read(
        &mut self,
        observer: &Observer,
        id: &ObjectId,
    ) -> Result<Option<Arc<Object>>> {
        let Some(head) = heads(observer, &id.kind, &id.namespace).await?.get(id) else {
            self.0.remove(id);
            return Ok(None);
        };
        if let Some(known) = self
            .0
            .get(id)
            .filter(|it| it.resource_version() == head.resource_version())
        {
            return Ok(Some(known.clone()));
        }
        let resource = Resource::built_in(id.kind.clone());
        let read = observer
            .cluster()
            .get(&resource, &id.namespace, &id.name)
            .await?
            .map(Arc::new);
        self.0.extend(read.clone().map(|it| (id.clone(), it)));
        Ok(read)
    }

    /// Takes the answer to a write, which the watch has yet to deliver.
    pub async fn wrote(&mut self, observer: &Observer, written: Object) -> Result<()> {
        let mut head = written.clone();
        head.remove(&["data"]);
        head.remove(&["metadata", "managedFields"]);
        heads(observer, &written.kind(), written.namespace())
            .await?
            .offer(Arc::new(head));
        self.0.insert(written.id(), Arc::new(written));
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
