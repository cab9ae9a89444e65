//! The teardown of one component within a run.

use std::{collections::HashMap, sync::Arc};

use tokio::task::JoinSet;

use super::{
    board::{Board, Milestone},
    worker::Worker,
};
use crate::{
    context::Context,
    event::{Direction, State},
    progress::{Phase, Progress, Reason},
    store::Record,
    teardown::{Goal, Teardown},
};

pub(super) const NOT_ITS_TURN: &str = "waiting for its turn";

pub(super) struct Job {
    teardown: Teardown,
    worker: Worker,
    /// The way of the run that it is part of.
    direction: Direction,
    is_gone: bool,
}

impl Job {
    pub fn new(
        context: &Arc<Context>,
        board: &Arc<Board>,
        teardown: Teardown,
        direction: Direction,
    ) -> Self {
        Self {
            teardown,
            worker: Worker::new(context, board),
            direction,
            is_gone: false,
        }
    }

    pub fn record(&self) -> &Record {
        &self.teardown.record
    }

    /// The record, unless it is gone.
    pub fn remains(self) -> Option<Record> {
        (!self.is_gone).then_some(self.teardown.record)
    }

    /// Takes every job to `goal`, each after those that `after` names for it. Says whether all got there.
    pub async fn all(
        jobs: &mut Vec<Self>,
        goal: Goal,
        after: &HashMap<String, Vec<String>>,
    ) -> bool {
        let mut tasks = JoinSet::new();
        for mut job in jobs.drain(..) {
            let after = after.get(job.record().name()).cloned().unwrap_or_default();
            tasks.spawn(async move { (job.reach(goal, &after).await, job) });
        }
        let reached: Vec<bool>;
        (reached, *jobs) = tasks.join_all().await.into_iter().unzip();
        !reached.contains(&false)
    }

    async fn reach(&mut self, goal: Goal, after: &[String]) -> bool {
        let milestone = if goal == Goal::HookCompleted {
            Milestone::HookCompleted
        } else {
            Milestone::Cleared
        };
        let result = self.work(goal, after, milestone).await;
        let (board, name) = (self.worker.board.clone(), self.record().name().to_owned());
        if result
            .as_ref()
            .is_err_and(|it| it.reason == Reason::HookFailed)
        {
            board.halt(&name);
        }
        let is_cleared = goal == Goal::ObjectsGone && result.is_ok();
        if is_cleared {
            board.show(&name, State::Gone, "");
        }
        // To a component that only prunes, a record that still exists is a reason to keep a Namespace.
        if is_cleared && self.direction == Direction::Up {
            self.release().await;
        }
        if goal != Goal::LoadBalancersGone {
            board.settle(&name, milestone, result.is_ok());
        }
        match &result {
            Ok(()) if is_cleared => return self.is_gone || self.release().await,
            Ok(()) => board.show(&name, State::Waiting, NOT_ITS_TURN),
            Err(progress) if progress.phase == Phase::Working => {
                board.show(&name, State::Blocked, &progress.message)
            }
            Err(progress) => {
                self.worker
                    .conclude(&mut self.teardown.record, progress)
                    .await
            }
        }
        result.is_ok()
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
        if let Some(name) = worker.board.halted_by() {
            return Err(Progress::working(
                Reason::DependencyNotReady,
                format!("the hook of {name} failed"),
            ));
        }
        if goal == Goal::ObjectsGone {
            teardown
                .record
                .show(&Progress::working(Reason::Deleting, "deleting"));
            worker
                .board
                .show(teardown.record.name(), State::Working, "deleting");
        }
        loop {
            let progress = teardown.pass(&worker.context, &worker.observer, goal).await;
            match progress.phase {
                Phase::Done => return Ok(()),
                Phase::Working | Phase::Resting => {
                    worker.pause(&mut teardown.record, &progress).await?
                }
                Phase::Failed => return Err(progress),
            }
        }
    }

    async fn release(&mut self) -> bool {
        let (board, record) = (&self.worker.board, &self.teardown.record);
        let released = self.worker.context.store.release(record).await;
        if let Err(error) = &released {
            let message = format!("its objects are gone, but not its record: {error}");
            board.show(record.name(), State::Failed, &message);
        }
        self.is_gone = released.is_ok();
        self.is_gone
    }
}
