//! The work of a component's task between passes: reporting, writing its status, and waiting.

use std::{sync::Arc, time::Duration};

use tokio::time::{Instant, sleep_until};
use windlass_engine::{
    backoff::{Backoff, SHORT, earliest},
    watch::Observer,
};

use super::board::{Board, Milestone, Turn};
use crate::{
    Result,
    context::Context,
    event::State,
    progress::{Phase, Progress, Reason},
    store::Record,
};

/// A status costs the server as much as an apply, so what is over sooner than this is not written.
const STATUS_DELAY: Duration = Duration::from_secs(1);
const LAST_WRITE_WITHIN: Duration = Duration::from_secs(60);

/// The watches and the status timer of one component's task.
pub(super) struct Worker {
    pub context: Arc<Context>,
    pub board: Arc<Board>,
    pub observer: Observer,
    status_due: Option<Instant>,
}

impl Worker {
    pub fn new(context: &Arc<Context>, board: &Arc<Board>) -> Self {
        Self {
            observer: Observer::new(&context.target),
            context: context.clone(),
            board: board.clone(),
            status_due: None,
        }
    }

    /// Waits until all of `others` have reached a milestone. If one never will, it gives that as the error.
    pub async fn await_turn(
        &mut self,
        record: &mut Record,
        others: &[String],
        milestone: Milestone,
    ) -> Result<(), Progress> {
        let lacking = |message| Progress::working(Reason::DependencyNotReady, message);
        loop {
            let name = match self.board.turn(others, milestone, self.observer.signal()) {
                Turn::Go => return Ok(()),
                Turn::After(name) => name,
                Turn::Never(name) => return Err(lacking(blocked_by(name, milestone))),
            };
            let progress = lacking(waiting_for(name, milestone));
            self.board
                .show(record.name(), State::Waiting, &progress.message);
            // Until its turn comes, nothing has happened to a component that was ready.
            if record.was_ready()
                || !matches!(milestone, Milestone::Available | Milestone::Provided)
            {
                #[expect(clippy::disallowed_methods, reason = "the board raises this signal")]
                self.observer.changed(None).await;
            } else {
                self.rest(record, &progress).await?;
            }
        }
    }

    /// Reports unfinished work, and waits until another pass is worth it.
    pub async fn pause(
        &mut self,
        record: &mut Record,
        progress: &Progress,
    ) -> Result<(), Progress> {
        self.board
            .show(record.name(), State::Working, &progress.message);
        self.rest(record, progress).await
    }

    async fn rest(&mut self, record: &mut Record, progress: &Progress) -> Result<(), Progress> {
        record.show(progress);
        let now = Instant::now();
        if self.status_due.take_if(|due| *due <= now).is_some()
            && !self.context.system.is_busy()
            && self.board.admits_interim_status(now)
            && let Err(error) = self.context.store.save_status(record).await
            && !error.is_transient()
        {
            return Err(Progress::failed(Reason::RequestFailed, error));
        }
        if record.status != record.written {
            self.status_due.get_or_insert(now + STATUS_DELAY);
        }
        if !record.between_passes().is_zero() {
            sleep_until(now + record.between_passes()).await;
        }
        let deadline = earliest(progress.wake_at, self.status_due);
        #[expect(clippy::disallowed_methods, reason = "a run has its own scheduler")]
        self.observer.changed(deadline).await;
        Ok(())
    }

    /// Reports what a component waits for while it has no task. One that was ready for this spec still is.
    pub async fn show_waiting(&self, record: &mut Record, progress: &Progress) {
        self.board
            .show(record.name(), State::Waiting, &progress.message);
        if !record.was_ready() {
            record.show(progress);
            // Its last status is still to come, and a failure of that is reported.
            drop(self.context.store.save_sole_status(record).await);
        }
    }

    /// Writes the last status of a component that stays, and reports it.
    pub async fn conclude(&self, record: &mut Record, progress: &Progress) {
        let state = match progress.phase {
            Phase::Done => State::Ready,
            Phase::Working | Phase::Idle => State::Blocked,
            Phase::Failed => State::Failed,
        };
        self.board.show(record.name(), state, &progress.message);
        if progress.reason != Reason::DependencyNotReady || !record.was_ready() {
            record.show(progress);
        }
        if let Err(error) = self.save_status(record).await
            && state == State::Ready
        {
            self.board
                .show(record.name(), State::Failed, &error.to_string());
        }
    }

    pub async fn save_status(&self, record: &mut Record) -> Result<()> {
        let (store, mut retries) = (&self.context.store, Retries::default());
        while retries.go_on(store.save_sole_status(record).await).await? {}
        Ok(())
    }
}

/// The tries of a component's last write, which no later pass would repeat.
pub(super) struct Retries {
    backoff: Backoff,
    deadline: Instant,
}

impl Default for Retries {
    fn default() -> Self {
        Self {
            backoff: Backoff::default(),
            deadline: Instant::now() + LAST_WRITE_WITHIN,
        }
    }
}

impl Retries {
    /// Says whether to try again, having waited for the time of that.
    pub async fn go_on(&mut self, result: Result<()>) -> Result<bool> {
        match result {
            Err(error) if error.is_transient() && Instant::now() < self.deadline => {
                sleep_until(self.backoff.failed(SHORT)).await;
                Ok(true)
            }
            result => result.map(|()| false),
        }
    }
}

fn waiting_for(name: &str, milestone: Milestone) -> String {
    match milestone {
        Milestone::Available | Milestone::Provided => format!("waiting for {name}"),
        Milestone::Applied => format!("waiting for {name} to apply its objects"),
        Milestone::HookCompleted => format!("waiting for the hook {name}"),
        Milestone::Deleted => format!("waiting for {name}, which depends on it"),
    }
}

fn blocked_by(name: &str, milestone: Milestone) -> String {
    match milestone {
        Milestone::Available | Milestone::Provided | Milestone::Applied => {
            format!("{name} is not ready")
        }
        Milestone::HookCompleted => format!("the hook {name} did not complete"),
        Milestone::Deleted => format!("{name}, which depends on it, still has objects to delete"),
    }
}
