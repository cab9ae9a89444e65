//! Carries out one Component's part of a plan, stage by stage.

use std::{
    collections::{BTreeSet, HashSet},
    sync::Arc,
};

use tokio::time::Instant;
use windlass_api::{Entry, HookEvent, policy};
use windlass_engine::{
    Object, ObjectId,
    backoff::{Backoff, SHORT},
    deletion::Readers,
    kinds,
    order::deletion_level,
};

use super::{
    ActivePlan, Cause, DeleteBatch,
    batch::{self, recheck_and_record},
    deadline::ProgressDeadline,
    delegated::DelegatedDeletion,
    extras::has_pods,
    volumes,
};
use crate::{
    Error, Result, context::Pass, delegate::is_release, progress::Progress, store::Record,
};

/// One step of a deletion. Each is over, with all that its objects own, before the next begins.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub(crate) enum Stage {
    /// What holds a load balancer. Its controller may be in any component.
    LoadBalancers,
    /// The claims that this component's own storage driver serves, and their users.
    Storage,
    /// Webhooks and custom resources, ours and others', while this component's workloads still run.
    Resources,
    /// What `Rest` would take, where a delegate must not delete that all at once.
    AheadOfDelegate,
    /// The appliers of a record that a delegate drives. Later stages take what it leaves of their objects.
    Appliers,
    /// All else but Namespaces and CRDs. Backing objects are among it, for they outlive the workloads.
    Rest,
    /// What a chart's hooks have left, and its `post-delete` hooks may need.
    HookObjects,
    Containers,
    /// The volumes of the claims that a Namespace took along.
    Volumes,
    /// What such a record declares beside its appliers: variables and injected Secrets.
    ApplierInputs,
}

impl Stage {
    pub const LAST: Self = Self::ApplierInputs;
}

const STAGES: [Stage; 10] = [
    Stage::LoadBalancers,
    Stage::Storage,
    Stage::Resources,
    Stage::AheadOfDelegate,
    Stage::Appliers,
    Stage::Rest,
    Stage::HookObjects,
    Stage::Containers,
    Stage::Volumes,
    Stage::ApplierInputs,
];

/// The deletion of the objects that one Component gives up.
pub(crate) struct Deletion {
    pub plan: Arc<ActivePlan>,
    pub cause: Cause,
    /// The entries that may still be deleted, but for a delegate's own objects.
    pub(super) entries: Vec<Entry>,
    pub(super) delegated: DelegatedDeletion,
    /// The entries of [`Stage::HookObjects`].
    hook_objects: Vec<Entry>,
    /// How many stages are over.
    over: usize,
    batch: Option<DeleteBatch>,
    /// The UIDs that earlier stages saw go, which a watch may still show.
    gone: HashSet<String>,
    /// Set while a batch cannot go on for want of a list.
    list_retry: Option<(ProgressDeadline, Backoff)>,
}

impl Deletion {
    pub fn new(plan: Arc<ActivePlan>, record: &Record) -> Self {
        let targets = plan.targets_of(record.name());
        let cause = targets.map_or(Cause::Prune, |it| it.cause);
        let mut entries =
            Vec::from_iter(targets.into_iter().flat_map(|it| it.deletable()).cloned());
        // A hook's Namespace or CRD can hold others' objects too, so it is judged like the component's own.
        let containers = record.hook().filter(|it| kinds::is_container(&it.kind()));
        let containers = containers.filter(|_| cause.is_whole());
        entries.extend(containers.map(Entry::of));
        entries.retain(|it| !it.protected && !plan.has_kept(&it.id) && !plan.last.contains(&it.id));
        // A `post-delete` Job that an earlier run has started must not be deleted under way.
        let event = record.status.release.hooks.as_ref().map(|it| it.event);
        let is_late =
            |it: &Entry| policy::is_setting(&it.id.kind) || event == Some(HookEvent::PostDelete);
        let late = record.hook_entries().into_iter().filter(is_late);
        let late = HashSet::<ObjectId>::from_iter(
            late.map(|it| it.id)
                .filter(|it| !kinds::is_container(&it.kind)),
        );
        Self {
            hook_objects: entries.extract_if(.., |it| late.contains(&it.id)).collect(),
            delegated: DelegatedDeletion::new(record, &mut entries),
            plan,
            cause,
            entries,
            over: 0,
            batch: None,
            gone: HashSet::new(),
            list_retry: None,
        }
    }

    /// Gives up objects that have found another owner.
    pub(super) fn exclude(&mut self, ids: &HashSet<ObjectId>) {
        self.entries.retain(|entry| !ids.contains(&entry.id));
        self.delegated.own.retain(|entry| !ids.contains(&entry.id));
        self.batch.iter_mut().for_each(|batch| batch.exclude(ids));
    }

    /// The ids of the Component's objects that must stay in its inventory.
    pub fn remembered(&self, record: &Record) -> HashSet<ObjectId> {
        let targets = self.plan.targets_of(record.name()).into_iter();
        let ids = targets.flat_map(|it| {
            let live = it.live.iter().map(|it| it.id());
            it.entries.keys().cloned().chain(live)
        });
        ids.filter(|it| self.plan.stays_in_inventory(it)).collect()
    }

    /// Whether the record of a Component that goes must stay, for objects that a later run is to delete.
    pub fn keeps_record(&self, record: &Record) -> bool {
        !record.is_terminating() && self.plan.keeps_record(record.name())
    }

    /// Read before every delete of a pruning: another Component may have declared the object a moment ago.
    async fn hand_over_late(&mut self, pass: &mut Pass<'_>) -> Result<()> {
        let entries = [&self.entries[..], &self.delegated.own].concat();
        let mut live = pass.owned(&entries).await?;
        live.retain(|it| !it.is_terminating() && !self.plan.has_kept(&it.id()));
        if !live.is_empty() {
            let moved =
                (self.plan).hand_over_late(pass.context, pass.observer, pass.record.name(), &live);
            let moved = moved.await?;
            self.exclude(&moved);
        }
        Ok(())
    }

    /// Sends the deletes that are due. It is done when `last` is over.
    pub async fn execute(&mut self, pass: &mut Pass<'_>, last: Stage) -> Result<Progress> {
        let is_idle = last == Stage::LoadBalancers && !self.plan.has_preliminaries();
        if self.cause == Cause::Prune && !is_idle {
            self.hand_over_late(pass).await?;
        }
        while let Some(&stage) = STAGES.get(self.over).filter(|it| **it <= last) {
            if stage <= Stage::Appliers {
                self.keep_with_appliers(pass).await?;
            }
            let progress = match stage {
                Stage::Appliers => self.delete_appliers(pass).await,
                _ => self.delete_batch(stage, pass).await,
            };
            let progress = self.await_lists(progress, pass)?;
            if !progress.is_done() {
                return Ok(progress);
            }
            (self.gone).extend(
                self.batch
                    .take()
                    .into_iter()
                    .flat_map(DeleteBatch::into_gone),
            );
            self.over += 1;
        }
        Ok(Progress::done(""))
    }

    /// A list that may yet succeed is waited for as long as an object's end is.
    fn await_lists(&mut self, progress: Result<Progress>, pass: &Pass<'_>) -> Result<Progress> {
        let Err(error @ Error::Unlisted { may_pass: true, .. }) = &progress else {
            self.list_retry = None;
            return progress;
        };
        let begin = || (ProgressDeadline::new(), Backoff::default());
        let (deadline, backoff) = self.list_retry.get_or_insert_with(begin);
        let progress = deadline.until_deadline(error.to_string(), pass);
        Ok(progress.waking(backoff.failed(SHORT)))
    }

    async fn delete_batch(&mut self, stage: Stage, pass: &mut Pass<'_>) -> Result<Progress> {
        let batch = match self.batch.take() {
            Some(batch) => batch,
            None => self.begin(stage, pass).await?,
        };
        self.batch.insert(batch).execute(pass).await
    }

    async fn begin(&mut self, stage: Stage, pass: &mut Pass<'_>) -> Result<DeleteBatch> {
        // The kinds of what is gone by now may have gone too.
        self.entries.retain(|entry| {
            stage < Stage::Containers
                || (stage == Stage::Containers && kinds::is_container(&entry.id.kind))
        });
        if stage == Stage::HookObjects {
            self.entries.retain(|it| kinds::is_container(&it.id.kind));
            self.entries.append(&mut self.hook_objects);
        }
        if stage == Stage::ApplierInputs {
            self.entries = self.delegated.applier_inputs();
        }
        let mut live = pass.owned(&self.entries).await?;
        live.retain(|it| !self.gone.contains(it.uid()));
        let (plan, nothing) = (self.plan.clone(), Default::default());
        let extras = plan.extras.get(pass.record.name()).unwrap_or(&nothing);
        let own = |chosen: &dyn Fn(&Object) -> bool| -> Vec<Arc<Object>> {
            live.iter().filter(|it| chosen(it)).cloned().collect()
        };
        let (mut since, mut inherited) = (plan.snapshot.listing.taken, BTreeSet::new());
        let (targets, others) = match stage {
            Stage::LoadBalancers => {
                inherited = self.deleted_earlier(pass.record, &live);
                let early = own(&|it| extras.early.contains(it.uid()));
                (early, extras.foreign_early.clone())
            }
            Stage::Storage => {
                // Once a StatefulSet is gone, nothing else ties its claims to this component.
                let claims = &mut pass.record.status.deletion.claims;
                claims.extend(extras.generated.iter().cloned());
                pass.save_deletion().await?;
                let (users, others) =
                    volumes::with_users(pass.context, &plan, &extras.served_claims).await?;
                (own(&|it| users.contains(it.uid())), others)
            }
            // A delegate deletes all at once, which will do unless it takes a controller with its resources.
            Stage::Resources
                if self.delegated.is_needed() && !live.iter().any(|it| has_pods(it)) =>
            {
                (Vec::new(), extras.foreign.clone())
            }
            // A release stands for workloads, which may be the controllers of the rest.
            Stage::Resources => (
                own(&|it| deletion_level(it) <= 1 && !is_release(it)),
                extras.foreign.clone(),
            ),
            Stage::AheadOfDelegate if !self.delegated.must_go_first(&live, extras) => {
                Default::default()
            }
            Stage::AheadOfDelegate | Stage::Rest => (
                own(&|it| !kinds::is_container(&it.kind())),
                [
                    &extras.generated_to_delete[..],
                    &extras.foreign_users,
                    &extras.foreign_backing,
                ]
                .concat(),
            ),
            Stage::HookObjects => (own(&|it| !kinds::is_container(&it.kind())), Vec::new()),
            Stage::Containers => {
                self.keep_held_claims_known(pass).await?;
                // These get no delete, and so no recheck by the batch, yet their volumes are awaited.
                recheck_and_record(pass, &plan, own(&Object::is_terminating)).await?;
                (live.clone(), Vec::new())
            }
            Stage::Volumes => {
                let was_taken_along = extras.holds_namespace || self.delegated.is_needed();
                if was_taken_along && !pass.record.status.deletion.owners.is_empty() {
                    (since, inherited) =
                        (Instant::now(), pass.record.status.deletion.owners.clone());
                }
                (Vec::new(), Vec::new())
            }
            Stage::ApplierInputs => (live.clone(), Vec::new()),
            Stage::Appliers => Default::default(),
        };
        let readers = match plan.snapshot.users.unlisted.contains(&kinds::POD) {
            true => Readers::Terminating,
            false => self.cause.readers(),
        };
        let scope = self.delegated.scope(stage).unwrap_or(&plan.snapshot.scope);
        let batch = DeleteBatch::new(scope, since, inherited, &targets, others);
        Ok(batch.among(&self.entries).following(plan.clone(), readers))
    }

    /// The UIDs that an earlier run, or anyone, may have deleted without waiting for what they own.
    fn deleted_earlier(&self, record: &Record, live: &[Arc<Object>]) -> BTreeSet<String> {
        let ours: HashSet<&ObjectId> = self.entries.iter().map(|entry| &entry.id).collect();
        let applied = batch::namespaced_applies(&record.status).filter(|it| ours.contains(&it.id));
        let with_sets = applied.flat_map(|it| {
            let sets = self.plan.replica_sets.get(&it.id);
            sets.into_iter().flatten().chain([&it.uid])
        });
        let alive: HashSet<&str> = live.iter().map(|it| it.uid()).collect();
        let uids = with_sets.chain(&record.status.deletion.owners);
        let gone = uids.filter(|uid| !alive.contains(uid.as_str()));
        gone.cloned().collect()
    }

    /// Somebody else may delete a Namespace before its recheck, and the volumes are awaited all the same.
    async fn keep_held_claims_known(&self, pass: &mut Pass<'_>) -> Result<()> {
        let namespaces = (self.entries.iter()).filter(|it| it.id.kind == kinds::NAMESPACE);
        let namespaces: HashSet<&str> = namespaces.map(|it| it.id.name.as_str()).collect();
        if namespaces.is_empty() {
            return Ok(());
        }
        let held = self.plan.snapshot.listing.objects.iter().filter(|it| {
            it.is(&kinds::CLAIM)
                && namespaces.contains(it.namespace())
                && !self.plan.outcome.is_deleted(it.uid())
        });
        (pass.record.status.deletion.owners).extend(held.map(|it| it.uid().to_owned()));
        pass.save_deletion().await
    }
}
