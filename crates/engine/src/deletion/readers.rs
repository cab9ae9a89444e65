//! Finds the pods that still use an object, and so delay its deletion.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
};

use crate::{
    Object, ObjectId, Resource, Result,
    cluster::Query,
    kinds,
    order::{backing, is_used_by_pods, uses},
    watch::Observer,
};

/// The choice of pods that must be gone before an object that they use, or whose outputs they use, is deleted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Readers {
    /// For outputs, all that have not finished: their workload may be in the midst of a rollout.
    /// For what pods name themselves, such as a ConfigMap, those that are going.
    #[default]
    All,
    /// Only those that use outputs and are going. The others' turn may come later, with their namespace.
    Terminating,
}

impl Readers {
    /// The first of `targets` that is in use, and by which pods.
    pub(super) async fn holding(
        self,
        observer: &Observer,
        targets: &[&Arc<Object>],
    ) -> Result<Option<(ObjectId, Vec<ObjectId>)>> {
        let mut namespaces = HashMap::new();
        for target in targets.iter().filter(|it| !it.is_terminating()) {
            let outputs = backing::outputs(target).into_iter();
            let is_awaited = self == Self::All && is_used_by_pods(&target.kind());
            let itself = is_awaited.then(|| (target.id(), Self::Terminating));
            for (used, readers) in outputs.map(|it| (it, self)).chain(itself) {
                let key = (used.namespace.clone(), readers);
                if !namespaces.contains_key(&key) {
                    let found = readers.within(observer, &used.namespace).await?;
                    namespaces.insert(key.clone(), found);
                }
                if let Some(pods) = namespaces[&key].get(&used) {
                    return Ok(Some((target.id(), pods.clone())));
                }
            }
        }
        Ok(None)
    }

    /// For each object of a namespace, the pods that use it and count.
    async fn within(
        self,
        observer: &Observer,
        namespace: &str,
    ) -> Result<HashMap<ObjectId, Vec<ObjectId>>> {
        let query = Query::all(&Resource::built_in(kinds::POD)).within(namespace);
        let counts = |pod: &&Arc<Object>| {
            pod.is_terminating() || (self == Self::All && !kinds::has_finished(pod))
        };
        let mut readers: HashMap<ObjectId, Vec<ObjectId>> = HashMap::new();
        for pod in observer.view(&query).await?.all().iter().filter(counts) {
            for source in BTreeSet::from_iter(uses(pod)) {
                readers.entry(source).or_default().push(pod.id());
            }
        }
        Ok(readers)
    }
}
