//! Tears down one Component: its hook first, and then its part of the deletion plan.

use std::sync::Arc;

use windlass_engine::{backoff::Backoff, watch::Observer};

use super::{hook::HookRun, prune};
use crate::{
    Result,
    context::{Context, Pass},
    delete::{ActivePlan, Cause, Deletion, Stage},
    progress::Progress,
    store::Record,
};

/// The point up to which a teardown proceeds. A whole blueprint reaches each goal before any of it starts on the next.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Goal {
    /// The hook has completed, and its objects are still there.
    HookCompleted,
    LoadBalancersGone,
    /// Nothing is left but the record, and what is kept.
    ObjectsGone,
}

/// A record, and the work of deleting what it gives up.
pub(crate) struct Teardown {
    pub record: Record,
    pub deletion: Deletion,
    hook: HookRun,
    runs_hook: bool,
    backoff: Backoff,
    /// There has been a wait since the record was read, so it is read again before the next write.
    pub is_stale: bool,
    /// It got `destroy: false`, or became an orphan, during such a wait. Nothing more is deleted.
    pub is_called_off: bool,
}

impl Teardown {
    pub fn new(record: Record, plan: Arc<ActivePlan>) -> Self {
        Self {
            runs_hook: plan.schedule.hooks.contains(record.name()),
            deletion: Deletion::new(plan, &record),
            hook: HookRun::default(),
            backoff: Backoff::default(),
            is_stale: false,
            is_called_off: false,
            record,
        }
    }

    /// Does all that can be done now towards `goal`.
    pub async fn pass(&mut self, context: &Context, observer: &Observer, goal: Goal) -> Progress {
        let result = self.try_pass(context, observer, goal).await;
        Progress::or_retry(result, &mut self.backoff)
    }

    async fn try_pass(
        &mut self,
        context: &Context,
        observer: &Observer,
        goal: Goal,
    ) -> Result<Progress> {
        if !self.still_goes(context).await? {
            return Ok(Progress::done(""));
        }
        let deletion = &mut self.deletion;
        let pass = &mut Pass::new(context, observer, &mut self.record);
        if goal == Goal::LoadBalancersGone {
            return deletion.execute(pass, Stage::LoadBalancers).await;
        }
        if deletion.cause == Cause::Prune {
            return prune::finish(deletion, pass).await;
        }
        if self.runs_hook {
            let progress = self.hook.run(pass).await?;
            if !progress.is_done() {
                return Ok(progress);
            }
            (self.runs_hook, self.is_stale) = (false, true);
        }
        if goal == Goal::HookCompleted || !self.still_goes(context).await? {
            return Ok(Progress::done(""));
        }
        let pass = &mut Pass::new(context, observer, &mut self.record);
        match self.hook.remove(pass).await? {
            progress if progress.is_done() => self.deletion.execute(pass, Stage::LAST).await,
            progress => Ok(progress),
        }
    }

    async fn still_goes(&mut self, context: &Context) -> Result<bool> {
        // The operator confirms the record before every write.
        let is_run = matches!(self.deletion.cause, Cause::Down | Cause::Undeclared);
        if is_run && self.is_stale && !self.is_called_off {
            let live = context.store.get(self.record.name()).await?;
            let stays =
                |it: &Record| it.is_orphan() || (it.spec.stays() && !self.record.spec.stays());
            if let Some(live) = live.filter(stays) {
                self.deletion.plan.keep_component(live.name());
                (self.record, self.is_called_off) = (live, true);
            }
            self.is_stale = false;
        }
        Ok(!self.is_called_off)
    }
}
