//! The writes of a sync, each round's under one short hold of the Lease. A kill between any two is mended by the next round.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    time::Duration,
};

use futures::future::{LocalBoxFuture, Shared, try_join_all};
use tokio::{sync::Mutex, time::sleep};
use windlass_api::{
    DeletionState,
    names::{self, DOWN_ANNOTATION},
};
use windlass_engine::{Object, ObjectId, lease::Lock};

use super::plan::SyncPlan;
use crate::{
    Error, Result,
    context::Context,
    progress::{Progress, Reason},
    run::{
        Run, Stop,
        history::{RevisionLog, is_continued},
        pruning::disown_crds,
        session::Session,
        synced::{self, SyncMode},
    },
    store::{History, Record, RevisionOutcome},
};

/// How long writes that have begun may go on after a stop, so that a new commit seldom finds half of the last one.
const GRACE: Duration = Duration::from_secs(3);

/// The only part of a sync that takes the Lease.
pub(super) struct Writer<'a> {
    pub run: &'a Run,
    pub context: &'a Context,
    pub blueprint: &'a str,
    pub sync: &'a str,
    /// It is locked while the Lease may be held, and the sync is not dropped meanwhile.
    pub gate: &'a Mutex<()>,
    pub stop: Shared<LocalBoxFuture<'a, Stop>>,
}

/// What the cluster has, read under the Lease.
struct Fresh {
    records: Vec<Record>,
    secrets: Vec<Object>,
}

impl Writer<'_> {
    /// Does `work` under the Lease, unless another run has written the history since it was `saved`, or the Sync has stopped.
    async fn hold(
        &self,
        saved: Option<History>,
        work: impl AsyncFnOnce(&Lock, Fresh) -> Result<()>,
    ) -> Result<()> {
        let _gate = self.gate.lock().await;
        let (store, name) = (&self.context.store, self.blueprint);
        let stop = async {
            let stop = self.stop.clone().await;
            sleep(GRACE).await;
            stop
        };
        let held = self
            .run
            .in_session(stop, async move |session: &Session<'_>| {
                let lock = session
                    .acquire(store, &names::lease(Some(name), ""))
                    .await?;
                let (records, secrets, history, sync) = futures::try_join!(
                    store.list(Some(name)),
                    store.secrets_of_blueprint(name),
                    store.history(name),
                    synced::read(&self.context.system, self.sync)
                )?;
                if history != saved || SyncMode::of(sync.as_ref()) != SyncMode::Following {
                    return Err(Error::Superseded);
                }
                work(lock, Fresh { records, secrets }).await
            });
        held.await
    }

    /// Stores a plan, and the message of each failed render. If that changes nothing, it does not take the Lease.
    pub async fn store(
        &self,
        plan: &mut SyncPlan,
        failures: &HashMap<String, String>,
    ) -> Result<()> {
        let lacks_failure = |it: &Record| unreported(it, failures).is_some();
        if !plan.has_writes() && !plan.composed.declared.iter().any(lacks_failure) {
            return Ok(());
        }
        let saved = plan.saved.clone();
        let held = self.hold(saved, async move |lock: &Lock, fresh: Fresh| {
            refresh(plan, fresh.records)?;
            plan.takeover.stop(self.context).await?;
            self.save_history(plan).await?;
            self.save_records(plan, &fresh.secrets).await?;
            self.save_marks(plan, failures).await?;
            lock.annotate(DOWN_ANNOTATION, None).await?;
            self.delete(plan).await
        });
        held.await
    }

    /// Notes how the latest revision has ended, and deletes the Secrets that nothing needs any more.
    pub async fn close(&self, plan: &mut SyncPlan, outcome: RevisionOutcome) -> Result<()> {
        let (store, saved) = (&self.context.store, plan.saved.clone());
        let held = self.hold(saved, async move |_: &Lock, mut fresh: Fresh| {
            let history = self.log(plan, Vec::new()).end(store, outcome).await?;
            history.spare(self.blueprint, &mut fresh.secrets);
            (plan.saved, plan.history) = (Some(history.clone()), history);
            store.collect_garbage(&fresh.secrets, &fresh.records).await
        });
        held.await
    }

    fn log(&self, plan: &SyncPlan, found: Vec<Record>) -> RevisionLog {
        let (saved, history) = (plan.saved.clone(), plan.history.clone());
        RevisionLog::new(self.blueprint, plan.cause.clone(), saved, history, found)
    }

    /// It comes first, for it has the holds and the approval that the records are about to get.
    async fn save_history(&self, plan: &mut SyncPlan) -> Result<()> {
        let (store, found) = (&self.context.store, std::mem::take(&mut plan.found));
        let mut log = self.log(plan, found);
        if is_continued(&plan.history, &plan.inputs, &plan.cause) {
            log = log.continuing();
        }
        log.begin(store, plan.inputs.clone(), Vec::new()).await?;
        (plan.saved, plan.history) = log.save(store).await?;
        Ok(())
    }

    /// Dependencies come first, or the operator could take the old state of one for the new. And nothing is pruned
    /// before the last record is stored, since that may have what replaces it.
    async fn save_records(&self, plan: &mut SyncPlan, secrets: &[Object]) -> Result<()> {
        let (store, changed) = (&self.context.store, &plan.changed);
        let depths = depths(&plan.composed.declared, changed);
        let mut deferred: HashMap<String, HashSet<ObjectId>> = HashMap::new();
        let mut waves: BTreeMap<usize, Vec<&mut Record>> = BTreeMap::new();
        let (declared, undeclared) = (&mut plan.composed.declared, &mut plan.composed.undeclared);
        for record in
            (declared.iter_mut().chain(undeclared)).filter(|it| changed.contains(it.name()))
        {
            let free = record
                .prunable()
                .filter(|it| it.deletion.is_none() && changed.len() > 1);
            let free: HashSet<ObjectId> = free.map(|it| it.id).collect();
            if !free.is_empty() {
                set_state(record, &free, Some(DeletionState::Deferred));
                deferred.insert(record.name().to_owned(), free);
            }
            // What it has forgotten for Flux's sake must leave its status first, or the operator would prune it.
            if record.is_stored() && record.lost.is_none() {
                store.save_status(record).await?;
            }
            let depth = depths.get(record.name()).copied().unwrap_or(usize::MAX);
            waves.entry(depth).or_default().push(record);
        }
        for wave in waves.values_mut() {
            store
                .save_all(wave.iter_mut().map(|it| &mut **it), secrets)
                .await?;
        }
        let mut releases = Vec::new();
        for record in waves.into_values().flatten() {
            if let Some(free) = deferred.get(record.name()) {
                set_state(record, free, None);
                releases.push(store.save_again(record));
            }
        }
        try_join_all(releases).await.map(drop)
    }

    /// Takes the mark of a teardown off, and tells why renders have failed, which the operator cannot know.
    async fn save_marks(
        &self,
        plan: &mut SyncPlan,
        failures: &HashMap<String, String>,
    ) -> Result<()> {
        let (store, composed) = (&self.context.store, &mut plan.composed);
        for record in composed.declared.iter_mut().chain(&mut composed.undeclared) {
            store.mark_down(record, false).await?;
            if let Some(message) = unreported(record, failures) {
                record.show(&Progress::failed(Reason::RenderFailed, message));
                store.save_status(record).await?;
            }
        }
        Ok(())
    }

    /// Deletes the records that go, whose objects the operator then takes down. That uses their approval up.
    async fn delete(&self, plan: &mut SyncPlan) -> Result<()> {
        let store = &self.context.store;
        for record in
            (plan.composed.undeclared.iter_mut()).filter(|it| plan.going.contains(it.name()))
        {
            if !disown_crds(record).is_empty() {
                store.save_status(record).await?;
                store.save_again(record).await?;
            }
            store.begin_deletion(record).await?;
        }
        let is_to_come = |(name, object): &(String, Option<ObjectId>)| {
            object.is_none() && plan.agreed.contains(name)
        };
        (plan.history.approval.iter_mut()).for_each(|it| it.deletions.retain(is_to_come));
        let log = self.log(plan, Vec::new());
        (plan.saved, plan.history) = log.save(store).await?;
        Ok(())
    }
}

/// The failure of its render, unless its status has that.
fn unreported<'a>(record: &Record, failures: &'a HashMap<String, String>) -> Option<&'a String> {
    let shown = (record.written.conditions.first()).filter(|_| record.was(Reason::RenderFailed));
    let failure = failures.get(record.name());
    failure.filter(|failure| shown.is_none_or(|it| it.message != **failure))
}

fn set_state(record: &mut Record, ids: &HashSet<ObjectId>, state: Option<DeletionState>) {
    let entries = record.spec.inventory.iter_mut();
    entries
        .filter(|it| ids.contains(&it.id))
        .for_each(|it| it.deletion = state);
}

/// Gives the plan's records the statuses that have been written since it was made. It fails if the plan no longer holds.
fn refresh(plan: &mut SyncPlan, fresh: Vec<Record>) -> Result<()> {
    let staying = fresh.into_iter().filter(|it| !it.is_terminating());
    let mut fresh: HashMap<String, Record> = staying.map(|it| (it.name().to_owned(), it)).collect();
    let (declared, undeclared) = (&mut plan.composed.declared, &mut plan.composed.undeclared);
    for record in declared.iter_mut().chain(undeclared) {
        let live = fresh.remove(record.name());
        if live.as_ref().and_then(|it| it.stored.metadata.uid.as_ref())
            != record.stored.metadata.uid.as_ref()
        {
            return Err(Error::Superseded);
        }
        let is_written = plan.changed.contains(record.name()) || plan.going.contains(record.name());
        match live {
            Some(live) if live.stored.metadata.generation == record.stored.metadata.generation => {
                if record.status == record.written {
                    record.status = live.status;
                }
                (record.stored, record.written) = (live.stored, live.written);
            }
            Some(_) if is_written => return Err(Error::Superseded),
            _ => {}
        }
    }
    fresh.is_empty().then_some(()).ok_or(Error::Superseded)
}

/// For each record, how many changed ones that exist already must be stored before it, one after the other.
pub(super) fn depths(records: &[Record], changed: &HashSet<String>) -> HashMap<String, usize> {
    let mut depths: HashMap<String, usize> =
        records.iter().map(|it| (it.name().to_owned(), 0)).collect();
    let is_first = |it: &&Record| it.is_stored() && changed.contains(it.name());
    let first: HashSet<&str> = records.iter().filter(is_first).map(Record::name).collect();
    for _ in records {
        let mut has_grown = false;
        for (from, to) in records.iter().flat_map(Record::edges) {
            let least = depths
                .get(to)
                .map_or(0, |it| it + usize::from(first.contains(to)));
            if let Some(depth) = depths.get_mut(from).filter(|it| **it < least) {
                (*depth, has_grown) = (least, true);
            }
        }
        if !has_grown {
            break;
        }
    }
    depths
}
