//! Deletes objects of one Component, stage by stage. Pruning and teardown both do it this way.

mod containers;
mod fates;
mod going;
mod guards;
mod handover;
mod owned;
mod sweep;
#[cfg(test)]
mod tests;
mod volumes;

use std::{
    collections::{BTreeSet, HashSet},
    sync::Arc,
};

use tokio::time::Instant;
use windlass_engine::{Object, ObjectId, kinds, order::deletion_level, watch::Observer};

pub(crate) use self::{
    fates::{Fates, Look, Policy},
    going::{Departure, Going},
    handover::hand_over,
    owned::owned,
    sweep::Sweep,
};
use crate::{
    Result,
    api::Entry,
    context::Context,
    event::{Event, Remark},
    progress::Progress,
    store::Record,
};

/// Each is over, with all that its objects own, before the next begins.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub(crate) enum Stage {
    /// What holds a load balancer. Its controller may be in any component.
    LoadBalancers,
    /// The claims that this component's own storage driver serves, and their users.
    Storage,
    /// Webhooks and custom resources, ours and others', while this component's workloads still run.
    Resources,
    /// All else but Namespaces and CRDs. Backing objects are among it, for they outlive the workloads.
    Rest,
    Containers,
    /// The volumes of the claims that a Namespace took along.
    Volumes,
}

const STAGES: [Stage; 6] = [
    Stage::LoadBalancers,
    Stage::Storage,
    Stage::Resources,
    Stage::Rest,
    Stage::Containers,
    Stage::Volumes,
];

pub(crate) struct Clearing {
    fates: Arc<Fates>,
    entries: Vec<Entry>,
    /// How many stages are over.
    over: usize,
    sweep: Option<Sweep>,
    /// Namespaces and CRDs that the plan gave up, and a last look kept.
    kept_after_all: Vec<ObjectId>,
}

impl Clearing {
    pub fn new(fates: Arc<Fates>, mut entries: Vec<Entry>) -> Self {
        entries.retain(|entry| !entry.protected && !fates.kept.contains_key(&entry.id));
        Self {
            fates,
            entries,
            over: 0,
            sweep: None,
            kept_after_all: Vec::new(),
        }
    }

    /// The entries that may still be deleted.
    pub fn entries(&self) -> &[Entry] {
        &self.entries
    }

    /// Gives up objects that have found another owner.
    pub fn spare(&mut self, ids: &HashSet<ObjectId>) {
        self.entries.retain(|entry| !ids.contains(&entry.id));
        self.sweep.iter_mut().for_each(|sweep| sweep.spare(ids));
    }

    /// Whether an object was left in place on purpose.
    pub fn has_kept(&self, id: &ObjectId) -> bool {
        self.fates.kept.contains_key(id) || self.kept_after_all.contains(id)
    }

    /// Sends the deletes that are due. It is done when `last` is over.
    pub async fn pass(
        &mut self,
        context: &Context,
        observer: &Observer,
        record: &mut Record,
        last: Stage,
    ) -> Result<Progress> {
        while let Some(stage) = STAGES
            .get(self.over)
            .copied()
            .filter(|stage| *stage <= last)
        {
            let sweep = match self.sweep.take() {
                Some(sweep) => sweep,
                None => self.begin(stage, context, observer, record).await?,
            };
            let progress = self
                .sweep
                .insert(sweep)
                .pass(context, observer, record)
                .await?;
            if !progress.is_done() {
                return Ok(progress);
            }
            (self.sweep, self.over) = (None, self.over + 1);
        }
        Ok(Progress::done(""))
    }

    async fn begin(
        &mut self,
        stage: Stage,
        context: &Context,
        observer: &Observer,
        record: &mut Record,
    ) -> Result<Sweep> {
        // The kinds of what is gone by now may have gone too.
        self.entries.retain(|entry| {
            stage < Stage::Containers
                || (stage == Stage::Containers && kinds::is_container(&entry.id.kind))
        });
        let live = owned(context, observer, &record.owner, &self.entries).await?;
        let (fates, nothing) = (self.fates.clone(), Default::default());
        let duties = fates.duties.get(record.name()).unwrap_or(&nothing);
        let own = |chosen: &dyn Fn(&Object) -> bool| -> Vec<Arc<Object>> {
            live.iter().filter(|it| chosen(it)).cloned().collect()
        };
        let (mut since, mut inherited) = (fates.since, BTreeSet::new());
        let (targets, others) = match stage {
            Stage::LoadBalancers => {
                inherited = self.deleted_earlier(record, &live);
                (
                    own(&|it| duties.early.contains(it.uid())),
                    duties.foreign_early.clone(),
                )
            }
            Stage::Storage => {
                self.keep_generated_claims_known(context, record).await?;
                let (users, others) =
                    volumes::with_users(context, &fates, &duties.served_claims).await?;
                (own(&|it| users.contains(it.uid())), others)
            }
            // A HelmRelease stands for workloads, which may be the controllers of the rest.
            Stage::Resources => (
                own(&|it| deletion_level(it) <= 1 && !guards::is_release(it)),
                duties.foreign.clone(),
            ),
            Stage::Rest => (
                own(&|it| !kinds::is_container(&it.kind())),
                [&duties.generated_doomed[..], &duties.foreign_backing].concat(),
            ),
            Stage::Containers => (
                self.last_look(context, record, live.clone()).await?,
                Vec::new(),
            ),
            Stage::Volumes => {
                if duties.holds_namespace && !record.status.deletion.owners.is_empty() {
                    (since, inherited) = (Instant::now(), record.status.deletion.owners.clone());
                }
                (Vec::new(), Vec::new())
            }
        };
        let sweep = Sweep::new(&fates.scope, since, inherited, &targets, others);
        Ok(sweep.awaiting(fates.policy.readers))
    }

    /// The UIDs that an earlier run, or anyone, may have deleted without waiting for what they own.
    fn deleted_earlier(&self, record: &Record, live: &[Arc<Object>]) -> BTreeSet<String> {
        let ours: HashSet<&ObjectId> = self.entries.iter().map(|entry| &entry.id).collect();
        let applied = sweep::namespaced_applies(&record.status).filter(|it| ours.contains(&it.id));
        let with_sets = applied.flat_map(|it| {
            self.fates
                .replica_sets
                .get(&it.id)
                .into_iter()
                .flatten()
                .chain([&it.uid])
        });
        let alive: HashSet<&str> = live.iter().map(|it| it.uid()).collect();
        with_sets
            .chain(&record.status.deletion.owners)
            .filter(|uid| !alive.contains(uid.as_str()))
            .cloned()
            .collect()
    }

    /// Once a StatefulSet is gone, nothing else ties its claims to this component.
    async fn keep_generated_claims_known(
        &self,
        context: &Context,
        record: &mut Record,
    ) -> Result<()> {
        let generated = self
            .fates
            .duties
            .get(record.name())
            .into_iter()
            .flat_map(|it| &it.generated);
        record.status.deletion.claims.extend(generated.cloned());
        if record.status.deletion != record.written.deletion {
            context.store.save_status(record).await?;
        }
        Ok(())
    }

    /// Judges Namespaces and CRDs again, by what they hold now, and gives those that go.
    async fn last_look(
        &mut self,
        context: &Context,
        record: &mut Record,
        containers: Vec<Arc<Object>>,
    ) -> Result<Vec<Arc<Object>>> {
        if containers.is_empty() {
            return Ok(containers);
        }
        let survey = containers::survey(&context.cluster, &containers).await?;
        let claims = context.store.claims().await?;
        let contents = containers::Contents::new(&survey, &claims, &self.fates, true);
        let mut going = Vec::new();
        for container in containers {
            match contents.reason_to_keep(&container) {
                Some(reason) if !self.has_kept(&container.id()) => {
                    self.kept_after_all.push(container.id());
                    context
                        .reporter
                        .emit(Event::Kept(Remark::new(container.id(), reason)));
                }
                Some(_) => {}
                None => {
                    let claims = contents.of(&container).filter(|it| it.is(&kinds::CLAIM));
                    record
                        .status
                        .deletion
                        .owners
                        .extend(claims.map(|claim| claim.uid().to_owned()));
                    going.push(container);
                }
            }
        }
        if record.status.deletion != record.written.deletion {
            context.store.save_status(record).await?;
        }
        Ok(going)
    }
}
