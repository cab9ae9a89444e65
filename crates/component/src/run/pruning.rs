//! The last step of `up`: once every component has settled, it deletes the objects and components that the files have dropped.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use windlass_engine::{Object, ObjectId, watch::Observer};

use super::{
    UpOptions,
    board::Board,
    delete_task::{self, DeleteTask, Ended},
    session::persistently,
    spared::Spared,
};
use crate::{
    Result,
    compose::Composed,
    context::Context,
    delete::{self, ActivePlan, Cause, DeletePlan, DeleteRequest, Pruned},
    event::{Event, Remark, State},
    flux,
    progress::Progress,
    reconcile::prune,
    store::{OwnerIndex, Record},
};

/// Whether a component that the files no longer have is taken down.
pub(super) fn goes(record: &Record, options: UpOptions, spared: &Spared) -> bool {
    (options.prune || (options.is_rollback && record.spec.origin.is_some()))
        && !record.spec.is_suspended()
        && (!record.spec.stays() || is_emptied(record))
        // Even one with no objects ties its descendants to the ancestor that spares them.
        && !spared.0.contains_key(record.name())
        && !record.is_orphan()
        && record.lost.is_none()
}

/// Whether all objects of a record have moved to others.
pub(super) fn is_emptied(record: &Record) -> bool {
    record.declared().is_empty() && record.tracked().iter().all(|it| it.new_owner.is_some())
}

/// Takes the CRDs of `crds` folders out of a release that the files no longer have, and gives them.
pub(super) fn disown_crds(record: &mut Record) -> HashSet<ObjectId> {
    let entries = record
        .spec
        .inventory
        .iter()
        .filter(|it| it.outlives_pruning);
    let ids = entries.map(|it| it.id.clone()).collect();
    record.disown(&ids);
    ids
}

pub(super) fn why_kept(record: &Record, prunes: bool, spared: &Spared) -> String {
    let advice = match spared.0.get(record.name()) {
        Some(why) => why.as_str(),
        None if prunes => "it is marked to stay",
        None => "`up --prune` takes it down",
    };
    format!("it is no longer declared; {advice}")
}

/// A component that is ready, and has objects to prune.
pub(super) struct Pruner {
    pub record: Record,
    /// Its status once they are gone.
    pub ready: Progress,
    pub declared: HashSet<String>,
    pub unready: Option<String>,
}

/// The records of a run of `up` whose components have all settled.
#[derive(Default)]
pub(super) struct Converged {
    pub pruners: Vec<Pruner>,
    /// The components that are taken down.
    pub going: Vec<Record>,
    pub others: Vec<Record>,
    /// A component that did not get ready.
    pub failed: Option<String>,
    /// A release that `--only` leaves out, and that is yet to be rendered.
    pub pending_render: Option<String>,
}

impl Converged {
    /// The dependencies of each component that is applied on the way up.
    pub fn edges(&self) -> HashMap<String, Vec<String>> {
        let records = self.pruners.iter().map(|it| &it.record).chain(&self.others);
        let applied = records.filter(|it| !it.spec.is_destroy_only());
        applied
            .map(|it| {
                (
                    it.name().to_owned(),
                    it.spec.dependencies().cloned().collect(),
                )
            })
            .collect()
    }

    /// Deletes by one plan. Gives that too, unless there was none.
    pub async fn prune(
        mut self,
        context: &Arc<Context>,
        board: &Arc<Board>,
        options: UpOptions,
    ) -> (Ended, Option<Arc<ActivePlan>>) {
        if let Some(failed) = &self.failed {
            for record in &self.going {
                let message = format!("it stays while {failed} is not ready");
                board.show(record.name(), State::Blocked, &message);
            }
            self.others.append(&mut self.going);
        }
        if self.pruners.is_empty() && self.going.is_empty() {
            return (self.unchanged(), None);
        }
        for id in self.going.iter_mut().flat_map(disown_crds) {
            let remark = Remark::new(id, "a CRD from a chart's crds folder is never pruned");
            context.reporter.emit(Event::Kept(remark));
        }
        let observer = Observer::new(&context.target);
        let step = async || self.plan(context, &observer, board, options).await;
        let plan = match persistently(step).await {
            Ok(plan) => ActivePlan::new(plan, &context.reporter),
            Err(error) => {
                let pruners = self.pruners.iter().map(|it| &it.record);
                for record in self.going.iter().chain(pruners) {
                    board.show(record.name(), State::Failed, &error.to_string());
                }
                return (self.unchanged(), None);
            }
        };
        (plan.kept()).for_each(|remark| context.reporter.emit(Event::Kept(remark)));
        let pruners = (self.pruners.into_iter()).map(|it| (it.record, Some(it.ready)));
        let all = pruners.chain(self.going.into_iter().map(|it| (it, None)));
        let tasks =
            all.map(|(record, ready)| DeleteTask::new(context, board, &plan, record, ready));
        let mut ended = delete_task::run_all(tasks.collect(), &plan, async {}).await;
        if !ended.is_over {
            board.give_up("the pruning stopped before its turn");
        }
        ended.remaining.append(&mut self.others);
        (ended, Some(plan))
    }

    fn unchanged(self) -> Ended {
        let pruners = self.pruners.into_iter().map(|it| it.record);
        Ended {
            is_over: false,
            remaining: pruners.chain(self.going).chain(self.others).collect(),
            last: Vec::new(),
        }
    }

    async fn plan(
        &mut self,
        context: &Context,
        observer: &Observer,
        board: &Arc<Board>,
        options: UpOptions,
    ) -> Result<DeletePlan> {
        let owners = context.store.owners().await?;
        let mut records = self.pruners.iter().map(|it| &it.record).chain(&self.going);
        let mut unawaited =
            (records.next()).map_or(Vec::new(), |it| owners.unawaited_workloads(&it.owner));
        unawaited.retain(|(name, _)| self.going.iter().all(|it| it.name() != name));
        let starting = prune::starting(context, observer, &unawaited).await?;
        if let Some(starting) = &starting {
            for record in &self.going {
                let message = format!("`up --prune` takes it down once {starting} is ready");
                board.show(record.name(), State::Kept, &message);
            }
            self.others.append(&mut self.going);
        }
        let pruned = self.pruners.iter().map(|it| Pruned {
            record: &it.record,
            declared: it.declared.clone(),
            unready: (self.failed.clone().or(it.unready.clone())).or(starting.clone()),
        });
        let pending_render = self.others.iter().find(|it| it.spec.awaits_render());
        let request = DeleteRequest {
            pending_render: (pending_render.map(|it| it.name().to_owned()))
                .or(self.pending_render.clone()),
            pruned: pruned.collect(),
            going: &mut self.going,
            staying: self.others.iter().collect(),
            ..DeleteRequest::new(Cause::Undeclared, options.policy(), owners)
        };
        let plan = delete::plan(context, observer, request).await?;
        flux::suspend_all(&context.target, &self.going).await?;
        plan.hand_over(context, observer).await?;
        plan.watch_descendants(observer).await?;
        Ok(plan)
    }
}

/// The inputs for predicting what `up` would delete, before it has written anything.
pub(super) struct DeleteForecast<'a> {
    pub composed: &'a Composed,
    pub spared: &'a Spared,
    /// With the records as they are composed.
    pub owners: Arc<OwnerIndex>,
    pub options: UpOptions,
    /// Whether undeclared components may go.
    pub is_whole: bool,
}

impl DeleteForecast<'_> {
    /// The plan if every component gets ready. See [`Pruned::declared`] for `uids`.
    pub async fn plan(
        &self,
        context: &Context,
        observer: &Observer,
        uids: impl Fn(&Record) -> HashSet<String>,
    ) -> Result<DeletePlan> {
        let (declared, undeclared) = (&self.composed.declared, &self.composed.undeclared);
        let (going, kept): (Vec<&Record>, Vec<&Record>) = (undeclared.iter())
            .partition(|it| self.is_whole && goes(it, self.options, self.spared));
        let (pruning, others): (Vec<&Record>, Vec<&Record>) = declared
            .iter()
            .partition(|it| !it.retired().is_empty() && !it.spec.is_suspended());
        let pruned = pruning.into_iter().map(|record| Pruned {
            record,
            declared: uids(record),
            unready: None,
        });
        let objects = declared.iter().flat_map(Record::objects);
        let mut going = Vec::from_iter(going.into_iter().cloned());
        going.iter_mut().for_each(|it| drop(disown_crds(it)));
        let policy = self.options.policy();
        let request = DeleteRequest {
            going: &mut going,
            pruned: pruned.collect(),
            staying: [others, kept].concat(),
            reapplied: objects.map(Object::id).collect(),
            ..DeleteRequest::new(Cause::Undeclared, policy, self.owners.clone())
        };
        delete::plan(context, observer, request).await
    }
}
