//! Deletes a set of objects level by level, one non-blocking step at a time.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    fmt,
    sync::Arc,
};

use futures::future::join_all;
use tokio::time::Instant;

use super::{Readers, Scope, descendants::Descendants};
use crate::{
    Cluster, Error, Object, ObjectId, Result,
    backoff::{Backoff, SHORT, earliest},
    cluster::{Deleted, Query},
    kinds,
    order::{Rank, deletion_ranks},
    readiness::unreconciled,
    watch::{Observer, owners},
};

/// An object that should be gone and is not.
#[derive(Clone, Debug)]
pub struct Leftover {
    /// The object as last seen.
    pub object: Arc<Object>,
    /// Why its delete failed, if it did.
    pub refusal: Option<Error>,
}

impl fmt::Display for Leftover {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let refusal = self.refusal.as_ref();
        let mut reasons = Vec::from_iter(refusal.map(|it| format!("cannot be deleted: {it}")));
        let finalizers: Vec<&str> = self.object.finalizers().collect();
        if !finalizers.is_empty() {
            reasons.push(format!("finalizers: {}", finalizers.join(", ")));
        }
        // A Namespace reports what holds it in conditions that are true; other kinds in ones that are false.
        let is_namespace = self.object.is(&kinds::NAMESPACE);
        let telling = self.object.conditions().filter(|it| match is_namespace {
            true => it.is_true(),
            false => it.kind() == "Ready" && it.is_false(),
        });
        reasons.extend(telling.map(|it| format!("{}: {}", it.kind(), it.explanation())));
        reasons.extend(unreconciled(&self.object).filter(|_| self.object.is_terminating()));
        match reasons.is_empty() {
            true => write!(f, "{}", self.object.id()),
            false => write!(f, "{} ({})", self.object.id(), reasons.join("; ")),
        }
    }
}

/// The result of one step of a [`Deleter`], which says what the caller must do next.
#[derive(Debug)]
pub enum Step {
    /// Store these UIDs where the next process finds them, then step again. Nothing was deleted.
    Record(BTreeSet<String>),
    /// It is the turn of these [withheld](Removal::withhold) objects. Judge them, then step again.
    Withheld(Vec<Arc<Object>>),
    /// Step again when something changes.
    Waiting {
        /// What is being waited for.
        left: Vec<Leftover>,
        /// When a refused delete is due again.
        retry_at: Option<Instant>,
    },
    /// Step again when something changes. The object is not deleted while these pods use it or its outputs.
    InUse(ObjectId, Vec<ObjectId>),
    /// Everything is gone.
    Done,
}

/// A delete that failed. It is sent again at `retry_at`, or once the object has another `version`.
struct FailedDelete {
    error: Error,
    version: String,
    backoff: Backoff,
    retry_at: Instant,
}

/// Deletes some objects in order, and waits until they and all that they own are gone.
pub struct Deleter {
    descendants: Descendants,
    /// The level whose turn has come.
    level: Option<Rank>,
    readers: Readers,
    /// UIDs that an earlier process may have deleted, to be looked into at the first step.
    inherited: BTreeSet<String>,
    /// By UID: the objects whose turn has come, and that are not known to be gone.
    lingering: HashMap<String, Arc<Object>>,
    withheld: HashSet<String>,
    /// UIDs whose delete was accepted.
    sent: HashSet<String>,
    /// UIDs that the server said are gone, which a watch may still show.
    gone: HashSet<String>,
    refusals: HashMap<String, FailedDelete>,
    deleted: Vec<ObjectId>,
}

impl Deleter {
    /// A deleter whose objects own nothing outside `scope`. It may use a listing taken from `since` on.
    ///
    /// It also awaits the descendants of each UID in `inherited` that is gone or going.
    pub fn new(scope: Scope, since: Instant, inherited: BTreeSet<String>) -> Self {
        Self {
            descendants: Descendants::new(scope, since),
            level: None,
            readers: Readers::Terminating,
            inherited,
            lingering: HashMap::new(),
            withheld: HashSet::new(),
            sent: HashSet::new(),
            gone: HashSet::new(),
            refusals: HashMap::new(),
            deleted: Vec::new(),
        }
    }

    /// Sets which pods a backing object waits for. By default, those that are terminating.
    pub fn await_readers(&mut self, readers: Readers) {
        self.readers = readers;
    }

    /// Sets the UIDs that get no delete. A step says when one of them is due.
    pub fn withhold(&mut self, uids: HashSet<String>) {
        self.withheld = uids;
    }

    /// The objects whose delete was accepted since the last call.
    pub fn take_deleted(&mut self) -> Vec<ObjectId> {
        std::mem::take(&mut self.deleted)
    }

    /// The UIDs that the server said are gone, which a watch may still show.
    pub fn into_gone(self) -> HashSet<String> {
        self.gone
    }

    /// Sends the deletes that are due. `targets` are the objects that still exist, read through `observer`.
    ///
    /// `recorded` says whether a descendant would be found again after a kill, through the owner that has this UID.
    /// The deletes go to `writer`.
    pub async fn step(
        &mut self,
        writer: &Cluster,
        observer: &Observer,
        targets: &[Arc<Object>],
        recorded: impl Fn(&Object, &str) -> bool,
    ) -> Result<Step> {
        let alive: HashSet<&str> = targets.iter().map(|target| target.uid()).collect();
        let mut inherited = HashSet::from_iter(self.inherited.iter().map(String::as_str));
        inherited.retain(|uid| !alive.contains(uid));
        self.descendants.resume(observer, inherited).await?;
        self.inherited.clear();
        loop {
            let targets = Vec::from_iter(targets.iter().filter(|it| !self.gone.contains(it.uid())));
            let (level, batch) = first_rank(&targets);
            let roots: HashSet<&str> = targets.iter().map(|target| target.uid()).collect();
            let mut earlier = self.still_lingering(observer, &roots).await?;
            let begun = match self.level {
                Some(_) => level.is_some() && level <= self.level,
                None => batch.iter().any(|target| target.is_terminating()),
            };
            if !begun {
                earlier.extend(self.descendants.alive(observer, &roots).await?);
                if !earlier.is_empty() {
                    return Ok(self.waiting(earlier));
                }
                if batch.is_empty() {
                    return Ok(Step::Done);
                }
            }
            let due = Vec::from_iter(batch.iter().copied().filter(|it| self.is_due(it)));
            let withheld = due.iter().filter(|it| self.withheld.contains(it.uid()));
            let withheld = Vec::from_iter(withheld.map(|it| Arc::clone(it)));
            if !withheld.is_empty() {
                return Ok(Step::Withheld(withheld));
            }
            if let Some((object, pods)) = self.readers.holding(observer, &batch).await? {
                return Ok(Step::InUse(object, pods));
            }
            // Before any read that can fail, or the next step would await the batch's descendants and not delete it.
            self.level = level;
            for target in &batch {
                self.lingering
                    .insert(target.uid().to_owned(), Arc::clone(target));
            }
            self.descendants.add(observer, &batch).await?;
            let descendants = self.descendants.alive(observer, &roots).await?;
            let unrecorded: BTreeSet<String> = descendants
                .iter()
                .flat_map(|child| owners(child).filter(|uid| !recorded(child, uid)))
                .map(str::to_owned)
                .collect();
            if !unrecorded.is_empty() {
                return Ok(Step::Record(unrecorded));
            }
            self.send(writer, &due).await;
            let mut left = Vec::from_iter(batch.into_iter().cloned());
            left.retain(|target| !self.gone.contains(target.uid()));
            if !left.is_empty() {
                return Ok(self.waiting([left, earlier, descendants].concat()));
            }
        }
    }

    /// An object also leaves a watch when it loses its label, so only the server can say that it is gone.
    async fn still_lingering(
        &mut self,
        observer: &Observer,
        shown: &HashSet<&str>,
    ) -> Result<Vec<Arc<Object>>> {
        let mut unseen = Vec::from_iter(self.lingering.values().cloned());
        unseen.retain(|object| !shown.contains(object.uid()));
        let answers = join_all(unseen.iter().map(|object| look_up(observer, object))).await;
        let mut left = Vec::new();
        for (object, live) in unseen.iter().zip(answers) {
            match live? {
                Some(live) if live.is_terminating() => left.push(live),
                Some(kept) => {
                    self.descendants.keep(kept.uid());
                    self.lingering.remove(kept.uid());
                }
                None => drop(self.lingering.remove(object.uid())),
            }
        }
        Ok(left)
    }

    fn is_due(&self, target: &Object) -> bool {
        let may_retry = |refusal: &FailedDelete| {
            refusal.retry_at <= Instant::now() || refusal.version != target.resource_version()
        };
        !target.is_terminating()
            && !self.sent.contains(target.uid())
            && self.refusals.get(target.uid()).is_none_or(may_retry)
    }

    async fn send(&mut self, writer: &Cluster, due: &[&Arc<Object>]) {
        let answers = join_all(due.iter().map(|target| delete(writer, target))).await;
        for (target, answer) in due.iter().zip(answers) {
            let uid = target.uid().to_owned();
            let earlier = self.refusals.remove(&uid);
            self.deleted.extend(answer.is_ok().then(|| target.id()));
            match answer {
                Ok(Deleted::Gone) => {
                    self.lingering.remove(&uid);
                    self.gone.insert(uid);
                }
                Ok(Deleted::Terminating) => drop(self.sent.insert(uid)),
                Err(error) => {
                    let mut backoff = earlier.map(|it| it.backoff).unwrap_or_default();
                    let refusal = FailedDelete {
                        error,
                        version: target.resource_version().to_owned(),
                        retry_at: backoff.failed(SHORT),
                        backoff,
                    };
                    self.refusals.insert(uid, refusal);
                }
            }
        }
    }

    fn waiting(&self, mut objects: Vec<Arc<Object>>) -> Step {
        let (mut left, mut retry_at, mut seen) = (Vec::new(), None, HashSet::new());
        objects.retain(|object| seen.insert(object.uid().to_owned()));
        for object in objects {
            let refusal = self.refusals.get(object.uid());
            let refusal = refusal.filter(|_| !object.is_terminating());
            retry_at = earliest(retry_at, refusal.map(|it| it.retry_at));
            // A conflict only means that the object changed since it was looked at.
            let refusal = refusal
                .map(|it| it.error.clone())
                .filter(|it| !it.is_conflict());
            left.push(Leftover { object, refusal });
        }
        left.sort_by_cached_key(|Leftover { object, refusal }| {
            let has_no_finalizer = object.finalizers().next().is_none();
            (refusal.is_none(), has_no_finalizer, object.id())
        });
        Step::Waiting { left, retry_at }
    }
}

/// The lowest rank among `targets`, and those that have it.
fn first_rank<'a>(targets: &[&'a Arc<Object>]) -> (Option<Rank>, Vec<&'a Arc<Object>>) {
    let ranks = deletion_ranks(&Vec::from_iter(targets.iter().map(|it| it.as_ref())));
    let first = ranks.iter().copied().min();
    let ranked = targets.iter().copied().zip(ranks);
    let batch = ranked.filter_map(|(it, rank)| (Some(rank) == first).then_some(it));
    (first, batch.collect())
}

async fn delete(cluster: &Cluster, target: &Object) -> Result<Deleted> {
    match cluster.locate(&target.kind(), target.version()).await? {
        Some(resource) => cluster.delete(&resource, target).await,
        None => Ok(Deleted::Gone),
    }
}

/// The object with this UID, watched from now on if it exists.
async fn look_up(observer: &Observer, object: &Object) -> Result<Option<Arc<Object>>> {
    let (cluster, id) = (observer.cluster(), object.id());
    let Some(resource) = cluster.locate(&id.kind, object.version()).await? else {
        return Ok(None);
    };
    let live = cluster.get(&resource, &id.namespace, &id.name).await?;
    if live.is_none_or(|live| live.uid() != object.uid()) {
        return Ok(None);
    }
    let view = observer.view(&Query::one(&resource, &id)).await?;
    Ok(view.by_uid(object.uid()))
}
