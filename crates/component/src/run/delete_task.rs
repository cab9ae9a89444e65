//! The deletions of a run: one task for each Component, in the order of the plan.

use std::{collections::HashMap, sync::Arc};

use futures::future::OptionFuture;
use tokio::task::JoinSet;

use super::{
    board::{Board, Milestone},
    worker::{Retries, Worker},
};
use crate::{
    Result,
    context::Context,
    delete::{ActivePlan, resources_of},
    event::State,
    progress::{Phase, Progress, Reason},
    reconcile::{
        prune::as_pruning,
        teardown::{Goal, Teardown},
    },
    store::Record,
};

pub(super) const NOT_ITS_TURN: &str = "waiting for its turn";
const GOES_LAST: &str = "this run acts with its objects, so they go last";
const ONLY_KEPT: &str = "its record stays for the objects that are kept";

/// The task that deletes what one Component gives up.
pub(super) struct DeleteTask {
    teardown: Teardown,
    worker: Worker,
    /// For a Component that only prunes, its status once that is over.
    ready: Option<Progress>,
    ending: Ending,
}

/// The state of a task's record after its deletes.
#[derive(Clone, Copy, PartialEq)]
enum Ending {
    Remains,
    /// Its objects are gone, and it carries the mark of the teardown, so it goes after the others.
    Marked,
    /// It goes with the rights that the run acts with.
    Last,
    Gone,
}

/// The records that exist after the delete tasks of a run.
pub(super) struct Ended {
    /// Every task has done all that it had to.
    pub is_over: bool,
    pub remaining: Vec<Record>,
    /// They are left only for the rights that the run acts with.
    pub last: Vec<Record>,
}

/// Runs the `destroyOnly` hooks, deletes the load balancers, and then all else.
///
/// `at_last` runs beside the release of the last record, if all others are gone.
pub(super) async fn run_all(
    tasks: Vec<DeleteTask>,
    plan: &ActivePlan,
    at_last: impl Future<Output = ()>,
) -> Ended {
    let is_hook = |it: &DeleteTask| plan.schedule.hooks_after.contains_key(it.record().name());
    let (mut hooks, mut tasks): (Vec<DeleteTask>, Vec<DeleteTask>) =
        tasks.into_iter().partition(is_hook);
    let schedule = &plan.schedule;
    let mut is_over = DeleteTask::all(&mut hooks, Goal::HookCompleted, &schedule.hooks_after).await
        && DeleteTask::all(&mut hooks, Goal::ObjectsGone, &schedule.deletes_after).await
        && DeleteTask::all(&mut tasks, Goal::LoadBalancersGone, &HashMap::new()).await
        && DeleteTask::all(&mut tasks, Goal::ObjectsGone, &schedule.deletes_after).await;
    tasks.append(&mut hooks);
    let (mut marked, mut tasks): (Vec<DeleteTask>, Vec<DeleteTask>) = tasks
        .into_iter()
        .partition(|it| it.ending == Ending::Marked);
    let mut at_last =
        (is_over && marked.len() == 1 && tasks.iter().all(|it| it.ending == Ending::Gone))
            .then_some(at_last);
    for task in &mut marked {
        let store = &task.worker.context.store;
        let mut unfinished = tasks.iter_mut().filter(|it| it.ending == Ending::Remains);
        if let Some(next) = unfinished.next().filter(|_| !is_over)
            && (store.mark_down(&mut next.teardown.record, true).await).is_err()
        {
            continue;
        }
        is_over &= futures::join!(task.release(), OptionFuture::from(at_last.take())).0;
    }
    let (mut remaining, mut last) = (Vec::new(), Vec::new());
    for task in tasks.into_iter().chain(marked) {
        match task.ending {
            Ending::Gone => {}
            Ending::Last if is_over => last.push(task.teardown.record),
            _ => remaining.push(task.teardown.record),
        }
    }
    Ended {
        is_over,
        remaining,
        last,
    }
}

impl DeleteTask {
    /// See [`Self::ready`] for the last argument.
    pub fn new(
        context: &Arc<Context>,
        board: &Arc<Board>,
        plan: &Arc<ActivePlan>,
        record: Record,
        ready: Option<Progress>,
    ) -> Self {
        Self {
            teardown: Teardown::new(record, plan.clone()),
            worker: Worker::new(context, board),
            ready,
            ending: Ending::Remains,
        }
    }

    fn record(&self) -> &Record {
        &self.teardown.record
    }

    /// Takes every task to `goal`, each after those that `after` names for it. Says whether all got there.
    async fn all(tasks: &mut Vec<Self>, goal: Goal, after: &HashMap<String, Vec<String>>) -> bool {
        let mut running = JoinSet::new();
        for mut task in tasks.drain(..) {
            let after = after.get(task.record().name()).cloned().unwrap_or_default();
            running.spawn(async move { (task.reach(goal, &after).await, task) });
        }
        let reached: Vec<bool>;
        (reached, *tasks) = running.join_all().await.into_iter().unzip();
        !reached.contains(&false)
    }

    async fn reach(&mut self, goal: Goal, after: &[String]) -> bool {
        let milestone = match goal {
            Goal::HookCompleted => Milestone::HookCompleted,
            _ => Milestone::Deleted,
        };
        let result = match self.delete_resources_first(goal).await {
            Ok(()) => self.work(goal, after, milestone).await,
            failed => failed,
        };
        let (board, name) = (self.worker.board.clone(), self.record().name().to_owned());
        if (result.as_ref()).is_err_and(|it| it.reason == Reason::HookFailed) {
            board.halt(&name);
        }
        let is_deleted = goal == Goal::ObjectsGone && result.is_ok();
        if is_deleted {
            self.show_end();
        }
        if goal != Goal::LoadBalancersGone {
            board.settle(&name, milestone, result.is_ok());
        }
        match result.map_err(|it| self.as_reported(it)) {
            Ok(()) if is_deleted => return self.conclude().await,
            Ok(()) if self.ready.is_some() => return true,
            Ok(()) => {
                board.show(&name, State::Waiting, NOT_ITS_TURN);
                return true;
            }
            Err(progress) if progress.phase == Phase::Working => {
                board.show(&name, State::Blocked, &progress.message)
            }
            Err(progress) => (self.worker.conclude(&mut self.teardown.record, &progress)).await,
        }
        false
    }

    /// A parent's custom resources go before its children, and its other objects after them.
    async fn delete_resources_first(&mut self, goal: Goal) -> Result<(), Progress> {
        let (plan, step) = (
            self.teardown.deletion.plan.clone(),
            resources_of(self.record().name()),
        );
        let after = plan.schedule.deletes_after.get(&step);
        let Some(after) = after.filter(|_| goal == Goal::ObjectsGone) else {
            return Ok(());
        };
        let result = self
            .work(Goal::ResourcesGone, after, Milestone::Deleted)
            .await;
        self.worker
            .board
            .settle(&step, Milestone::Deleted, result.is_ok());
        result
    }

    fn as_reported(&self, progress: Progress) -> Progress {
        match self.ready {
            Some(_) => as_pruning(progress),
            None => progress,
        }
    }

    async fn work(
        &mut self,
        goal: Goal,
        after: &[String],
        milestone: Milestone,
    ) -> Result<(), Progress> {
        let (worker, teardown) = (&mut self.worker, &mut self.teardown);
        worker
            .await_turn(&mut teardown.record, after, milestone)
            .await?;
        teardown.is_stale |= !after.is_empty() || teardown.deletion.plan.has_preliminaries();
        if let Some(name) = worker.board.halted_by() {
            let message = format!("the hook of {name} failed");
            return Err(Progress::working(Reason::DependencyNotReady, message));
        }
        if goal == Goal::ObjectsGone && self.ready.is_none() {
            let record = &mut teardown.record;
            record.show(&Progress::working(Reason::Deleting, "deleting"));
            worker.board.show(record.name(), State::Working, "deleting");
        }
        loop {
            let (context, observer) = (&self.worker.context, &self.worker.observer);
            let progress = self.teardown.pass(context, observer, goal).await;
            match progress.phase {
                Phase::Done => return Ok(()),
                Phase::Working | Phase::Idle => {
                    let progress = self.as_reported(progress);
                    (self.worker.pause(&mut self.teardown.record, &progress)).await?
                }
                Phase::Failed => return Err(progress),
            }
        }
    }

    /// Reports the end at once, so that it comes before the start of those that wait for it.
    fn show_end(&mut self) {
        let (record, deletion) = (&self.teardown.record, &self.teardown.deletion);
        let (state, message) = match &self.ready {
            Some(ready) => (State::Ready, ready.message.as_str()),
            None if self.teardown.is_called_off => (State::Kept, "it was marked to stay"),
            None if deletion.keeps_record(record) => (State::Kept, ONLY_KEPT),
            None if deletion.plan.has_last(record.name()) => {
                self.ending = Ending::Last;
                (State::Waiting, GOES_LAST)
            }
            None => {
                self.ending = Ending::Marked;
                (State::Gone, "")
            }
        };
        self.worker.board.show(record.name(), state, message);
    }

    /// Writes what the record should say now that its objects are gone, or lets it go.
    async fn conclude(&mut self) -> bool {
        if let Some(ready) = &self.ready {
            self.worker.conclude(&mut self.teardown.record, ready).await;
            return true;
        }
        match self.ending {
            _ if self.teardown.is_called_off => true,
            Ending::Marked if self.record().is_marked_down() => true,
            Ending::Marked => self.release().await,
            _ => {
                let shrunk = self.shrink().await;
                self.check(shrunk, "its record cannot be brought up to date")
            }
        }
    }

    async fn shrink(&mut self) -> Result<()> {
        let (record, deletion) = (&mut self.teardown.record, &self.teardown.deletion);
        let (store, kept) = (&self.worker.context.store, deletion.remembered(record));
        let mut retries = Retries::default();
        while retries.go_on(store.keep_only(record, &kept).await).await? {}
        record.show(&Progress::idle(Reason::Removed, ONLY_KEPT));
        self.worker.save_status(record).await
    }

    async fn release(&mut self) -> bool {
        let released = self.worker.context.store.release(self.record()).await;
        let is_gone = self.check(released, "its objects are gone, but not its record");
        self.ending = match is_gone {
            true => Ending::Gone,
            false => Ending::Remains,
        };
        is_gone
    }

    fn check(&self, result: Result<()>, problem: &str) -> bool {
        if let Err(error) = &result {
            let message = format!("{problem}: {error}");
            (self.worker.board).show(self.record().name(), State::Failed, &message);
        }
        result.is_ok()
    }
}
