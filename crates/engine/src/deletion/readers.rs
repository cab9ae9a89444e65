//! The pods that keep a backing object from being deleted.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
};

use crate::{
    Object, ObjectId, Resource, Result,
    cluster::Query,
    kinds,
    order::{backing, mentions},
    watch::Observer,
};

/// Which pods that use a backing object's outputs must have gone before it is deleted.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Readers {
    /// All that have not finished. Their workload may be in the midst of a rollout, or still need it.
    #[default]
    All,
    /// Only those that are going. The others' turn may come later, with their namespace.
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
            for output in backing::outputs(target) {
                if !namespaces.contains_key(&output.namespace) {
                    let readers = self.within(observer, &output.namespace).await?;
                    namespaces.insert(output.namespace.clone(), readers);
                }
                if let Some(pods) = namespaces[&output.namespace].get(&output) {
                    return Ok(Some((target.id(), pods.clone())));
                }
            }
        }
        Ok(None)
    }

    /// For each ConfigMap and Secret of a namespace, the pods that use it and count.
    async fn within(
        self,
        observer: &Observer,
        namespace: &str,
    ) -> Result<HashMap<ObjectId, Vec<ObjectId>>> {
        let query = Query::all(&Resource::built_in(kinds::POD)).within(namespace);
        let counts = |pod: &&Arc<Object>| {
            let has_finished = matches!(pod.text("/status/phase"), "Succeeded" | "Failed");
            pod.is_terminating() || (self == Self::All && !has_finished)
        };
        let mut readers: HashMap<ObjectId, Vec<ObjectId>> = HashMap::new();
        for pod in observer.view(&query).await?.all().iter().filter(counts) {
            for source in BTreeSet::from_iter(mentions(pod)) {
                readers.entry(source).or_default().push(pod.id());
            }
        }
        Ok(readers)
    }
}
