//! Looks up a pod's owners and theirs, from memory if possible.

use std::{
    collections::{HashMap, VecDeque},
    sync::Arc,
    time::Duration,
};

use futures::FutureExt;
use parking_lot::Mutex;
use tokio::time::{Instant, timeout_at};
use windlass_engine::{
    Cluster, GroupKind, Object, ObjectId, Resource, kinds,
    watch::{Observer, View},
};

use crate::workloads;

/// For all live reads of one pod. The API server waits two seconds.
const LIVE_READS: Duration = Duration::from_secs(1);
const MOST_OWNERS: usize = 32;

/// The direct and indirect owners of an object.
#[derive(Default)]
pub(super) struct OwnerChain {
    pub owners: Vec<Arc<Object>>,
    /// Why there may be more.
    pub gap: Option<String>,
}

/// A cache of the workloads of one namespace. A kind is watched from its first need on.
pub(super) struct Owners {
    namespace: String,
    observer: Observer,
    views: Mutex<HashMap<GroupKind, View>>,
}

impl Owners {
    pub fn new(cluster: &Cluster, namespace: &str) -> Self {
        Self {
            namespace: namespace.to_owned(),
            observer: Observer::new(cluster),
            views: Mutex::default(),
        }
    }

    /// Starts the watches that lead from a pod to this kind.
    pub fn expect(&self, kind: &GroupKind) {
        self.view(kind);
        if *kind == kinds::DEPLOYMENT {
            self.view(&kinds::REPLICA_SET);
        } else if *kind == kinds::CRON_JOB {
            self.view(&kinds::JOB);
        }
    }

    /// None until its watch has loaded.
    fn view(&self, kind: &GroupKind) -> Option<View> {
        if let Some(view) = self.views.lock().get(kind) {
            return Some(view.clone());
        }
        let query = workloads::query(kind, &self.namespace);
        let view = self.observer.view(&query).now_or_never()?.ok()?;
        self.views.lock().insert(kind.clone(), view.clone());
        Some(view)
    }

    pub async fn of(&self, object: &Object) -> OwnerChain {
        let references = |object: &Object| {
            Vec::from_iter(workloads::owners(object).map(|(id, uid)| (id, uid.to_owned())))
        };
        let deadline = Instant::now() + LIVE_READS;
        let (mut lineage, mut seen) = (OwnerChain::default(), Vec::new());
        let mut pending = VecDeque::from(references(object));
        while let Some(reference) = pending.pop_front() {
            if seen.contains(&reference) {
                continue;
            }
            if seen.len() == MOST_OWNERS {
                lineage.gap = Some(format!("it has more than {MOST_OWNERS} owners"));
                break;
            }
            match self.find(&reference.0, &reference.1, deadline).await {
                Ok(owner) => {
                    pending.extend(owner.as_deref().into_iter().flat_map(references));
                    lineage.owners.extend(owner);
                }
                Err(cause) => lineage.gap = Some(format!("cannot read {}: {cause}", reference.0)),
            }
            seen.push(reference);
        }
        lineage
    }

    /// A ReplicaSet's first pod can be here before the watch has told of the ReplicaSet.
    async fn find(
        &self,
        id: &ObjectId,
        uid: &str,
        deadline: Instant,
    ) -> Result<Option<Arc<Object>>, String> {
        let remembered = || self.view(&id.kind)?.peek(id).filter(|it| it.uid() == uid);
        if let Some(owner) = remembered() {
            return Ok(Some(owner));
        }
        let resource = Resource::built_in(id.kind.clone());
        let read = (self.observer.cluster()).get(&resource, &id.namespace, &id.name);
        let cause = match timeout_at(deadline, read).await {
            Ok(Ok(live)) => return Ok(live.filter(|it| it.uid() == uid).map(Arc::new)),
            Ok(Err(error)) => error.to_string(),
            Err(_) => "the API server did not answer in time".to_owned(),
        };
        remembered().map(Some).ok_or(cause)
    }
}
