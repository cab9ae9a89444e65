//! Deletes a set of objects level by level, one non-blocking step at a time.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    fmt,
    sync::Arc,
};

use futures::future::join_all;
use tokio::time::Instant;

use super::{Readers, Scope, lineage::Lineage};
use crate::{
    Error, Object, ObjectId, Result,
    backoff::{Backoff, SHORT, earliest},
    cluster::{Deleted, Query},
    kinds,
    order::{Rank, deletion_ranks},
    readiness::unattended,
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
        let mut reasons = Vec::from_iter(
            self.refusal
                .iter()
                .map(|error| format!("cannot be deleted: {error}")),
        );
        let finalizers: Vec<&str> = self.object.finalizers().collect();
        if !finalizers.is_empty() {
            reasons.push(format!("finalizers: {}", finalizers.join(", ")));
        }
        // A Namespace reports what holds it in conditions that are true; other kinds in ones that are false.
        let is_namespace = self.object.is(&kinds::NAMESPACE);
        let telling = self.object.conditions().filter(|condition| {
            if is_namespace {
                condition.is_true()
            } else {
                condition.kind() == "Ready" && condition.is_false()
            }
        });
        reasons.extend(
            telling.map(|condition| format!("{}: {}", condition.kind(), condition.explanation())),
        );
        reasons.extend(unattended(&self.object).filter(|_| self.object.is_terminating()));
        write!(f, "{}", self.object.id())?;
        if reasons.is_empty() {
            Ok(())
        } else {
            write!(f, " ({})", reasons.join("; "))
        }
    }
}

/// What a [`Removal`] needs next.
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

struct Refusal {
    error: Error,
    version: String,
    backoff: Backoff,
    retry_at: Instant,
}

/// The deletion of some objects and of all that they own.
pub struct Removal {
    lineage: Lineage,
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
    refusals: HashMap<String, Refusal>,
    deleted: Vec<ObjectId>,
}

impl Removal {
    /// A removal whose objects own nothing outside `scope`. It may use a survey taken from `since` on.
    ///
    /// It also awaits the descendants of each UID in `inherited` that is gone or going.
    pub fn new(scope: Scope, since: Instant, inherited: BTreeSet<String>) -> Self {
        Self {
            lineage: Lineage::new(scope, since),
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

    /// Sends the deletes that are due. `targets` are the objects that still exist, read through `observer`.
    ///
    /// `recorded` says whether a descendant would be found again after a kill, through the owner that has this UID.
    pub async fn step(
        &mut self,
        observer: &Observer,
        targets: &[Arc<Object>],
        recorded: impl Fn(&Object, &str) -> bool,
    ) -> Result<Step> {
        let alive: HashSet<&str> = targets.iter().map(|target| target.uid()).collect();
        self.lineage
            .resume(
                observer,
                self.inherited
                    .iter()
                    .map(String::as_str)
                    .filter(|uid| !alive.contains(uid))
                    .collect(),
            )
            .await?;
        self.inherited.clear();
        loop {
            let targets: Vec<&Arc<Object>> = targets
                .iter()
                .filter(|target| !self.gone.contains(target.uid()))
                .collect();
            let (level, batch) = first_rank(&targets);
            let roots: HashSet<&str> = targets.iter().map(|target| target.uid()).collect();
            let mut earlier = self.still_lingering(observer, &roots).await?;
            let begun = match self.level {
                Some(_) => level.is_some() && level <= self.level,
                None => batch.iter().any(|target| target.is_terminating()),
            };
            if !begun {
                earlier.extend(self.lineage.descendants(observer, &roots).await?);
                if batch.is_empty() || !earlier.is_empty() {
                    return Ok(if earlier.is_empty() {
                        Step::Done
                    } else {
                        self.waiting(earlier)
                    });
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
            self.lingering.extend(
                batch
                    .iter()
                    .map(|target| (target.uid().to_owned(), Arc::clone(target))),
            );
            self.lineage.add(observer, &batch).await?;
            let descendants = self.lineage.descendants(observer, &roots).await?;
            let unrecorded: BTreeSet<String> = descendants
                .iter()
                .flat_map(|child| owners(child).filter(|uid| !recorded(child, uid)))
                .map(str::to_owned)
                .collect();
            if !unrecorded.is_empty() {
                return Ok(Step::Record(unrecorded));
            }
            self.send(observer, &due).await;
            let left: Vec<_> = batch
                .into_iter()
                .filter(|target| !self.gone.contains(target.uid()))
                .cloned()
                .collect();
            if !left.is_empty() {
                return Ok(
                    self.waiting(left.into_iter().chain(earlier).chain(descendants).collect())
                );
            }
        }
    }

    /// An object also leaves a watch when it loses its label, so only the server can say that it is gone.
    async fn still_lingering(
        &mut self,
        observer: &Observer,
        shown: &HashSet<&str>,
    ) -> Result<Vec<Arc<Object>>> {
        let unseen: Vec<Arc<Object>> = self
            .lingering
            .values()
            .filter(|object| !shown.contains(object.uid()))
            .cloned()
            .collect();
        let mut left = Vec::new();
        for (object, live) in unseen
            .iter()
            .zip(join_all(unseen.iter().map(|object| look_up(observer, object))).await)
        {
            match live? {
                Some(live) if live.is_terminating() => left.push(live),
                Some(spared) => {
                    self.lineage.spare(spared.uid());
                    self.lingering.remove(spared.uid());
                }
                None => drop(self.lingering.remove(object.uid())),
            }
        }
        Ok(left)
    }

    fn is_due(&self, target: &Object) -> bool {
        let may_retry = |refusal: &Refusal| {
            refusal.retry_at <= Instant::now() || refusal.version != target.resource_version()
        };
        !target.is_terminating()
            && !self.sent.contains(target.uid())
            && self.refusals.get(target.uid()).is_none_or(may_retry)
    }

    async fn send(&mut self, observer: &Observer, due: &[&Arc<Object>]) {
        for (target, answer) in due
            .iter()
            .zip(join_all(due.iter().map(|target| delete(observer, target))).await)
        {
            let uid = target.uid().to_owned();
            let mut backoff = self
                .refusals
                .remove(&uid)
                .map(|refusal| refusal.backoff)
                .unwrap_or_default();
            self.deleted.extend(answer.is_ok().then(|| target.id()));
            match answer {
                Ok(Deleted::Gone) => {
                    self.lingering.remove(&uid);
                    self.gone.insert(uid);
                }
                Ok(Deleted::Terminating) => drop(self.sent.insert(uid)),
                Err(error) => {
                    let (version, retry_at) =
                        (target.resource_version().to_owned(), backoff.failed(SHORT));
                    self.refusals.insert(
                        uid,
                        Refusal {
                            error,
                            version,
                            backoff,
                            retry_at,
                        },
                    );
                }
            }
        }
    }

    fn waiting(&self, objects: Vec<Arc<Object>>) -> Step {
        let (mut left, mut retry_at, mut seen) = (Vec::new(), None, HashSet::new());
        for object in objects
            .into_iter()
            .filter(|object| seen.insert(object.uid().to_owned()))
        {
            let refusal = self
                .refusals
                .get(object.uid())
                .filter(|_| !object.is_terminating());
            retry_at = earliest(retry_at, refusal.map(|refusal| refusal.retry_at));
            // A conflict only means that the object changed since it was looked at.
            left.push(Leftover {
                refusal: refusal
                    .map(|refusal| refusal.error.clone())
                    .filter(|error| !error.is_conflict()),
                object,
            });
        }
        left.sort_by_cached_key(|leftover| {
            (
                leftover.refusal.is_none(),
                leftover.object.finalizers().next().is_none(),
                leftover.object.id(),
            )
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

async fn delete(observer: &Observer, target: &Object) -> Result<Deleted> {
    match observer
        .cluster()
        .locate(&target.kind(), target.version())
        .await?
    {
        Some(resource) => observer.cluster().delete(&resource, target).await,
        None => Ok(Deleted::Gone),
    }
}

/// The object with this UID, watched from now on if it exists.
async fn look_up(observer: &Observer, object: &Object) -> Result<Option<Arc<Object>>> {
    let Some(resource) = observer
        .cluster()
        .locate(&object.kind(), object.version())
        .await?
    else {
        return Ok(None);
    };
    let live = observer
        .cluster()
        .get(&resource, object.namespace(), object.name())
        .await?;
    if live.is_none_or(|live| live.uid() != object.uid()) {
        return Ok(None);
    }
    Ok(observer
        .view(&Query::one(&resource, &object.id()))
        .await?
        .by_uid(object.uid()))
}
