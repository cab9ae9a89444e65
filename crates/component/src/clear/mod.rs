//! Deletes objects of one Component, stage by stage. Pruning and teardown both do it this way.

mod containers;
mod dismissal;
mod fates;
mod going;
mod guards;
mod handover;
mod holdings;
mod owned;
mod second_look;
mod sweep;
mod takeovers;
#[cfg(test)]
mod tests;
mod vigil;
mod volumes;

use std::{
    collections::{BTreeSet, HashSet},
    sync::Arc,
};

use tokio::time::Instant;
use windlass_engine::{
    Object, ObjectId,
    backoff::{Backoff, SHORT},
    kinds,
    order::deletion_level,
    watch::Observer,
};

use self::{dismissal::Dismissal, second_look::last_look, vigil::Vigil};
pub(crate) use self::{
    fates::{Fates, Look, Policy},
    going::{Departure, Going},
    handover::hand_over,
    owned::owned,
    sweep::Sweep,
};
use crate::{Error, Result, api::Entry, context::Context, progress::Progress, store::Record};

/// Each is over, with all that its objects own, before the next begins.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub(crate) enum Stage {
    /// What holds a load balancer. Its controller may be in any component.
    LoadBalancers,
    /// The claims that this component's own storage driver serves, and their users.
    Storage,
    /// Webhooks and custom resources, ours and others', while this component's workloads still run.
    Resources,
    /// What `Rest` would take, where Flux must not delete that all at once.
    AheadOfFlux,
    /// The Kustomizations of a record that Flux drives. Later stages take what Flux leaves of their objects.
    Kustomizations,
    /// All else but Namespaces and CRDs. Backing objects are among it, for they outlive the workloads.
    Rest,
    Containers,
    /// The volumes of the claims that a Namespace took along.
    Volumes,
    /// What such a record declares beside its Kustomizations: variables and placed Secrets.
    Supplies,
}

impl Stage {
    pub const LAST: Self = Self::Supplies;
}

const STAGES: [Stage; 9] = [
    Stage::LoadBalancers,
    Stage::Storage,
    Stage::Resources,
    Stage::AheadOfFlux,
    Stage::Kustomizations,
    Stage::Rest,
    Stage::Containers,
    Stage::Volumes,
    Stage::Supplies,
];

pub(crate) struct Clearing {
    fates: Arc<Fates>,
    entries: Vec<Entry>,
    dismissal: Dismissal,
    /// How many stages are over.
    over: usize,
    sweep: Option<Sweep>,
    /// Set while a sweep cannot go on for want of a list.
    blind: Option<(Vigil, Backoff)>,
}

impl Clearing {
    pub fn new(fates: Arc<Fates>, record: &Record, mut entries: Vec<Entry>) -> Self {
        entries.retain(|entry| !entry.protected && !fates.kept.contains_key(&entry.id));
        Self {
            dismissal: Dismissal::new(record, &mut entries),
            fates,
            entries,
            over: 0,
            sweep: None,
            blind: None,
        }
    }

    /// The entries that may still be deleted.
    pub fn entries(&self) -> Vec<Entry> {
        [&self.entries[..], &self.dismissal.own].concat()
    }

    /// Gives up objects that have found another owner.
    pub fn spare(&mut self, ids: &HashSet<ObjectId>) {
        self.entries.retain(|entry| !ids.contains(&entry.id));
        self.dismissal.own.retain(|entry| !ids.contains(&entry.id));
        self.sweep.iter_mut().for_each(|sweep| sweep.spare(ids));
    }

    /// Whether an object was left in place on purpose.
    fn has_kept(&self, id: &ObjectId) -> bool {
        self.fates.has_kept(id)
    }

    /// Whether an object must stay in the inventory, so that a later run judges its Namespace or CRD alike.
    pub fn must_remember(&self, id: &ObjectId) -> bool {
        (kinds::is_container(&id.kind) && self.has_kept(id)) || self.fates.keeps_for_taker(id)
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
            if stage <= Stage::Kustomizations {
                self.spare_with_kustomizations(context, observer, record)
                    .await?;
            }
            let progress = match stage {
                Stage::Kustomizations => self.dismiss(context, observer, record).await,
                _ => self.sweep(stage, context, observer, record).await,
            };
            let progress = self.await_lists(progress, record)?;
            if !progress.is_done() {
                return Ok(progress);
            }
            (self.sweep, self.over) = (None, self.over + 1);
        }
        Ok(Progress::done(""))
    }

    /// A list that may yet succeed is waited for as long as an object's end is.
    fn await_lists(&mut self, progress: Result<Progress>, record: &Record) -> Result<Progress> {
        let Err(error @ Error::Unlisted { may_pass: true, .. }) = &progress else {
            self.blind = None;
            return progress;
        };
        let (vigil, backoff) = self
            .blind
            .get_or_insert_with(|| (Vigil::new(), Backoff::default()));
        let progress = vigil.until_deadline(error.to_string(), record);
        Ok(progress.waking(backoff.failed(SHORT)))
    }

    async fn sweep(
        &mut self,
        stage: Stage,
        context: &Context,
        observer: &Observer,
        record: &mut Record,
    ) -> Result<Progress> {
        let sweep = match self.sweep.take() {
            Some(sweep) => sweep,
            None => self.begin(stage, context, observer, record).await?,
        };
        self.sweep
            .insert(sweep)
            .pass(context, observer, record)
            .await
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
        if stage == Stage::Supplies {
            self.entries = self.dismissal.supplies();
        }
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
            // Flux deletes all at once, which will do unless it takes a controller with its resources.
            Stage::Resources
                if self.dismissal.is_needed() && !live.iter().any(|it| guards::has_pods(it)) =>
            {
                (Vec::new(), duties.foreign.clone())
            }
            // A HelmRelease stands for workloads, which may be the controllers of the rest.
            Stage::Resources => (
                own(&|it| deletion_level(it) <= 1 && !guards::is_release(it)),
                duties.foreign.clone(),
            ),
            Stage::AheadOfFlux if !self.dismissal.must_go_first(&live, duties) => {
                Default::default()
            }
            Stage::AheadOfFlux | Stage::Rest => (
                own(&|it| !kinds::is_container(&it.kind())),
                [&duties.generated_doomed[..], &duties.foreign_backing].concat(),
            ),
            Stage::Containers => {
                self.keep_held_claims_known(context, record).await?;
                // These get no delete, and so no look from the sweep, yet their volumes are awaited.
                last_look(context, &fates, record, own(&Object::is_terminating)).await?;
                (live.clone(), Vec::new())
            }
            Stage::Volumes => {
                let was_swept = duties.holds_namespace || self.dismissal.is_needed();
                if was_swept && !record.status.deletion.owners.is_empty() {
                    (since, inherited) = (Instant::now(), record.status.deletion.owners.clone());
                }
                (Vec::new(), Vec::new())
            }
            Stage::Supplies => (live.clone(), Vec::new()),
            Stage::Kustomizations => Default::default(),
        };
        let scope = self.dismissal.scope(stage).unwrap_or(&fates.scope);
        let sweep = Sweep::new(scope, since, inherited, &targets, others);
        Ok(sweep.among(&self.entries).following(fates.clone()))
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
        save_deletion(context, record).await
    }

    /// Somebody else may delete a Namespace before its last look, and the volumes are awaited all the same.
    async fn keep_held_claims_known(&self, context: &Context, record: &mut Record) -> Result<()> {
        let namespaces = (self.entries.iter()).filter(|it| it.id.kind == kinds::NAMESPACE);
        let namespaces: HashSet<&str> = namespaces.map(|it| it.id.name.as_str()).collect();
        if namespaces.is_empty() {
            return Ok(());
        }
        let held = self.fates.survey.objects.iter().filter(|it| {
            it.is(&kinds::CLAIM) && namespaces.contains(it.namespace()) && !self.fates.is_doomed(it)
        });
        (record.status.deletion.owners).extend(held.map(|it| it.uid().to_owned()));
        save_deletion(context, record).await
    }
}

async fn save_deletion(context: &Context, record: &mut Record) -> Result<()> {
    if record.status.deletion != record.written.deletion {
        context.store.save_status(record).await?;
    }
    Ok(())
}
