//! Tells at little cost that nobody else has changed a record, so that it need not be read again.

use std::{
    collections::{HashMap, VecDeque},
    sync::{Arc, OnceLock},
    time::Duration,
};

use kube::ResourceExt;
use parking_lot::Mutex;
use tokio::time::Instant;
use windlass_api::names::{BLUEPRINT_LABEL, ORPHAN_ANNOTATION};
use windlass_engine::{Object, cluster::Query, watch::Observer};

use super::{OwnerIndex, Record, Store, component_id, components, owner_index::IndexedComponent};
use crate::Result;

const RECENT_WRITES: usize = 256;
/// A watch that has not delivered a write of this age is behind.
const LAG: Duration = Duration::from_millis(500);

/// The part of a record's metadata that changes with all that bears on a delete, and not with its status.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Stamp {
    uid: String,
    generation: Option<i64>,
    is_terminating: bool,
    orphan: Option<String>,
}

impl Stamp {
    fn of_live(live: &Object) -> Self {
        Self {
            uid: live.uid().to_owned(),
            generation: live.generation(),
            is_terminating: live.is_terminating(),
            orphan: live.annotation(ORPHAN_ANNOTATION).map(str::to_owned),
        }
    }

    pub fn of(record: &Record) -> Self {
        Self {
            uid: record.stored.uid().unwrap_or_default(),
            generation: record.stored.metadata.generation,
            is_terminating: record.is_terminating(),
            orphan: record.stored.annotations().get(ORPHAN_ANNOTATION).cloned(),
        }
    }
}

/// What a store knows of the changes to records.
#[derive(Default)]
pub(super) struct Changes {
    /// When each of its latest writes was sent, and the resource version that it got.
    writes: Mutex<VecDeque<(Instant, u64)>>,
    /// Each record before and after a write that only took objects out of its inventory, since the index was made.
    trimmed: Mutex<HashMap<String, [Stamp; 2]>>,
    /// Holds the watch of a run's own records.
    observer: OnceLock<Observer>,
}

impl Changes {
    pub fn wrote(&self, sent: Instant, answer: &Object) {
        let mut writes = self.writes.lock();
        writes.truncate(RECENT_WRITES);
        if let Ok(version) = answer.resource_version().parse() {
            writes.push_front((sent, version));
        }
    }

    pub fn trimmed(&self, before: Stamp, record: &Record) {
        (self.trimmed.lock()).insert(record.name().to_owned(), [before, Stamp::of(record)]);
    }

    pub fn reindexed(&self) {
        self.trimmed.lock().clear();
    }

    fn is_as_indexed(&self, live: &Object, owners: &OwnerIndex) -> bool {
        let (now, trimmed) = (Stamp::of_live(live), self.trimmed.lock());
        owners.components.get(live.name()).is_some_and(|it| {
            let is_trimmed = |[before, after]: &[Stamp; 2]| *before == it.stamp && *after == now;
            it.stamp == now || trimmed.get(live.name()).is_some_and(is_trimmed)
        })
    }
}

fn of_blueprint(name: &str) -> Query {
    Query::all(&components())
        .labelled(&format!("{BLUEPRINT_LABEL}={name}"))
        .metadata()
}

impl Store {
    fn observer(&self) -> &Observer {
        (self.changes.observer).get_or_init(|| Observer::new(&self.cluster))
    }

    fn is_distant(&self) -> bool {
        self.cluster.is_distant() && self.in_secrets().is_none()
    }

    /// Starts the watch that [`Self::is_unchanged`] goes by.
    pub fn watch_if_distant(&self, blueprint: &str) {
        if self.is_distant() {
            self.observer().prefetch(&of_blueprint(blueprint));
        }
    }

    /// Whether a record is known to be as it was read. A watch counts only if it has just delivered a write of ours,
    /// and so is hardly older than the answer to a read would be.
    pub async fn is_unchanged(&self, record: &Record) -> bool {
        let Some(blueprint) = record
            .owner
            .blueprint
            .as_ref()
            .filter(|_| self.is_distant())
        else {
            return false;
        };
        let Ok(view) = self.observer().view(&of_blueprint(blueprint)).await else {
            return false;
        };
        let (writes, recent) = (self.changes.writes.lock(), self.cluster.round_trip() * 5);
        let mut recent = writes.iter().filter(|it| it.0.elapsed() < recent);
        recent.any(|it| view.has_reached(it.1))
            && (view.peek(&component_id(record.name())))
                .is_some_and(|it| Stamp::of_live(&it) == Stamp::of(record))
    }

    /// Like [`Self::owners`], for a recheck: the index may still have what this store has pruned since.
    ///
    /// It lists only metadata, and for the blueprint whose Lease this process holds it goes by a watch that keeps up.
    pub async fn owners_again(&self, leased: Option<&str>) -> Result<Arc<OwnerIndex>> {
        let known = self.owners.lock().await.clone();
        let Some((_, owners)) =
            known.filter(|_| self.in_secrets().is_none() && self.assumed.get().is_none())
        else {
            return self.owners().await;
        };
        let labels = leased.map_or(String::new(), |name| format!("{BLUEPRINT_LABEL}!={name}"));
        let query = Query::all(&components()).labelled(&labels).metadata();
        let own = async {
            match leased {
                Some(name) => {
                    let view = self.observer().view(&of_blueprint(name)).await.ok()?;
                    let writes = self.changes.writes.lock();
                    let due = writes.iter().find(|it| it.0.elapsed() > LAG);
                    due.is_none_or(|it| view.has_reached(it.1))
                        .then(|| view.all())
                }
                None => Some(Vec::new()),
            }
        };
        let (others, own) = futures::join!(self.cluster.list(&query), own);
        let is_other =
            |it: &&IndexedComponent| leased.is_none() || it.owner.blueprint.as_deref() != leased;
        let is_same = others.ok().zip(own).is_some_and(|(others, own)| {
            let mut all = others.iter().chain(own.iter().map(Arc::as_ref));
            others.len() == owners.components.values().filter(is_other).count()
                && all.all(|it| self.changes.is_as_indexed(it, &owners))
        });
        if is_same {
            return Ok(owners);
        }
        // While it is held, the index would be copied to be changed.
        drop(owners);
        self.owners().await
    }
}
