//! Keeps what a listing says about owners current, so that a teardown lists its scope only once.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    sync::Arc,
};

use futures::{StreamExt, future::join_all};
use parking_lot::Mutex;
use tokio::{sync::watch, task::JoinSet, time::Instant};

use super::{Scope, ScopeListing};
use crate::{
    Cluster, Error, GroupKind, Object, Result,
    backoff::{Backoff, SHORT},
    cluster::Query,
    kinds,
    watch::{WatchEvent, owners},
};

/// The kinds whose objects make the server serve other kinds.
const DEFINITIONS: [GroupKind; 2] = [kinds::CRD, kinds::API_SERVICE];

/// Who has owned what in a scope since it was listed. Its watches go on from the lists, and end when it is dropped.
pub struct Survey {
    /// The lists that were sent, answered or not.
    asked: HashSet<Query>,
    index: Arc<Mutex<Index>>,
    /// One for each watch: whether it has been opened, or has failed to.
    opened: Vec<watch::Receiver<bool>>,
    _watches: JoinSet<()>,
}

#[derive(Default)]
struct Index {
    /// By the UID of the owner: the UID and the kind of each object that it has had. What goes is left in.
    children: HashMap<String, HashMap<String, GroupKind>>,
    /// A watch has failed or was never opened, so events may have been missed.
    has_gap: bool,
    /// The [`DEFINITIONS`] are not watched, or one has changed. Discovery lags behind them, so this is never unset.
    may_gain_kinds: bool,
    /// Discovery was found to have no kind that the survey lacks.
    was_complete: bool,
}

impl Index {
    fn add(&mut self, object: &Object, kind: &GroupKind) {
        for owner in owners(object) {
            let children = self.children.entry(owner.to_owned()).or_default();
            children.insert(object.uid().to_owned(), kind.clone());
        }
    }

    fn kinds_below<'a>(&'a self, roots: impl IntoIterator<Item = &'a str>) -> BTreeSet<GroupKind> {
        let (mut open, mut seen, mut kinds) =
            (Vec::from_iter(roots), HashSet::new(), BTreeSet::new());
        while let Some(uid) = open.pop() {
            let children = self.children.get(uid).into_iter().flatten();
            for (child, kind) in children.filter(|it| seen.insert(it.0)) {
                open.push(child);
                kinds.insert(kind.clone());
            }
        }
        kinds
    }
}

impl Survey {
    pub(super) fn start(cluster: &Cluster, listing: &ScopeListing) -> Self {
        let mut index = Index {
            // Such a list may succeed next time. A socket for each kind could be more than a process may open.
            has_gap: listing.refusals.iter().any(|it| it.1.is_transient())
                || !cluster.is_multiplexed(),
            ..Index::default()
        };
        let answered = listing.lists.iter().filter(|_| !index.has_gap);
        let answered =
            Vec::from_iter(answered.filter_map(|(query, it)| Some((query.clone(), it.clone()?))));
        let is_watched = |kind| answered.iter().any(|it| it.0.resource.kind == kind);
        index.may_gain_kinds = !DEFINITIONS.into_iter().all(is_watched);
        listing
            .objects
            .iter()
            .for_each(|it| index.add(it, &it.kind()));
        let (index, mut watches, mut opened) =
            (Arc::new(Mutex::new(index)), JoinSet::new(), Vec::new());
        for (query, version) in answered {
            let (cluster, index, (is_open, receiver)) =
                (cluster.clone(), index.clone(), watch::channel(false));
            opened.push(receiver);
            watches.spawn(async move {
                let Err(error) = follow(&cluster, &query, version, &index, &is_open).await;
                // A kind that is gone has no objects.
                index.lock().has_gap |= !error.is_not_found();
            });
        }
        Self {
            asked: listing.lists.iter().map(|it| it.0.clone()).collect(),
            index,
            opened,
            _watches: watches,
        }
    }

    /// Whether it covers every kind that is served now. If not, only a new listing can tell what an object owns.
    pub(super) async fn is_complete(&self, cluster: &Cluster, scope: &Scope) -> Result<bool> {
        let opened = self.opened.iter().cloned();
        let opened =
            join_all(opened.map(|mut it| async move { it.wait_for(|it| *it).await.is_ok() }));
        let is_known = {
            let index = self.index.lock();
            index.was_complete && !index.may_gain_kinds
        };
        if is_known {
            opened.await;
            return Ok(!self.has_gap());
        }
        let (catalog, _) = futures::join!(cluster.catalog_since(Some(Instant::now())), opened);
        let is_covered = scope
            .all_queries(&*catalog?)
            .iter()
            .all(|it| self.asked.contains(it));
        self.index.lock().was_complete = is_covered;
        Ok(is_covered && !self.has_gap())
    }

    pub(super) fn has_gap(&self) -> bool {
        self.index.lock().has_gap
    }

    /// The kinds of all that these UIDs own or have owned, however indirectly.
    pub(super) fn kinds_below<'a>(
        &self,
        roots: impl IntoIterator<Item = &'a str>,
    ) -> BTreeSet<GroupKind> {
        let roots = Vec::from_iter(roots);
        self.index.lock().kinds_below(roots)
    }
}

async fn follow(
    cluster: &Cluster,
    query: &Query,
    mut version: String,
    index: &Mutex<Index>,
    is_open: &watch::Sender<bool>,
) -> Result<std::convert::Infallible> {
    let mut backoff = Backoff::default();
    loop {
        let mut events = std::pin::pin!(cluster.watch_from(query, &version).await?);
        is_open.send_replace(true);
        while let Some(event) = events.next().await {
            let (object, exists) = match event? {
                WatchEvent::Added(it) | WatchEvent::Modified(it) => (it, true),
                WatchEvent::Deleted(it) | WatchEvent::Bookmark(it) => (it, false),
                WatchEvent::Error(status) => return Err(Error::Refused(status)),
            };
            object.resource_version().clone_into(&mut version);
            let (mut index, kind) = (index.lock(), &query.resource.kind);
            index.add(&object, kind);
            index.may_gain_kinds |=
                exists && !object.is_terminating() && DEFINITIONS.contains(kind);
            backoff.reset();
        }
        is_open.send_replace(false);
        tokio::time::sleep_until(backoff.failed(SHORT)).await;
    }
}
