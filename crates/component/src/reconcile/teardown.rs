//! Tears down one Component: its hook first, and then its part of the deletion plan.

use std::sync::Arc;

use tokio::time::Instant;
use windlass_api::HookEvent;
use windlass_engine::{backoff::Backoff, watch::Observer};

use super::{hook::HookRun, prune, release::Uninstall};
use crate::{
    Result,
    context::{Context, Pass},
    delete::{ActivePlan, Cause, Deletion, Stage},
    progress::{Progress, Reason},
    store::Record,
};

/// The point up to which a teardown proceeds. A whole blueprint reaches each goal before any of it starts on the next.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Goal {
    /// The hook has completed, and its objects are still there.
    HookCompleted,
    LoadBalancersGone,
    /// Its custom resources are gone, so the Components that it is the parent of may go.
    ResourcesGone,
    /// Nothing is left but the record, and what is kept.
    ObjectsGone,
}

/// A record, and the work of deleting what it gives up.
pub(crate) struct Teardown {
    pub record: Record,
    pub deletion: Deletion,
    hook: HookRun,
    runs_hook: bool,
    uninstall: Uninstall,
    /// Since when the hooks of its release have been where they are.
    hook_began: Option<Instant>,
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
            uninstall: Uninstall::default(),
            hook_began: None,
            backoff: Backoff::default(),
            is_stale: false,
            is_called_off: false,
            record,
        }
    }

    /// Does all that can be done now towards `goal`.
    pub async fn pass(&mut self, context: &Context, observer: &Observer, goal: Goal) -> Progress {
        let context = &*context.acting_for(&self.record);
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
            if pass.record.has_cleanup() {
                let progress = self.hook.run(pass).await?;
                if !progress.is_done() {
                    return Ok(progress);
                }
            }
            let progress = self
                .delete_hooks(context, observer, HookEvent::PreDelete)
                .await?;
            if !progress.is_done() {
                return Ok(progress);
            }
            (self.runs_hook, self.is_stale) = (false, true);
        }
        if goal == Goal::HookCompleted || !self.still_goes(context).await? {
            return Ok(Progress::done(""));
        }
        let pass = &mut Pass::new(context, observer, &mut self.record);
        let progress = self.hook.remove(pass).await?;
        if !progress.is_done() {
            return Ok(progress);
        }
        if goal == Goal::ResourcesGone {
            return self.deletion.execute(pass, Stage::Resources).await;
        }
        if !pass.record.releases().is_empty() {
            let mut progress = self.deletion.execute(pass, Stage::Rest).await?;
            if progress.is_done() {
                progress = self
                    .delete_hooks(context, observer, HookEvent::PostDelete)
                    .await?;
            }
            if !progress.is_done() {
                return Ok(progress);
            }
        }
        let pass = &mut Pass::new(context, observer, &mut self.record);
        self.uninstall.delete_secrets(pass).await?;
        self.deletion.execute(pass, Stage::LAST).await
    }

    async fn delete_hooks(
        &mut self,
        context: &Context,
        observer: &Observer,
        event: HookEvent,
    ) -> Result<Progress> {
        let (plan, before) = (
            &self.deletion.plan,
            self.record.status.release.hooks.clone(),
        );
        let runs_hooks = plan.schedule.hooks.contains(self.record.name());
        let pass = &mut Pass::new(context, observer, &mut self.record);
        let progress = self.uninstall.run(pass, plan, event, runs_hooks).await?;
        if progress.reason != Reason::RunningHook {
            return Ok(progress);
        }
        self.hook_began
            .take_if(|_| before != self.record.status.release.hooks);
        let began = *self.hook_began.get_or_insert_with(Instant::now);
        Ok(progress.within(
            observer,
            began,
            self.record.spec.ready_within(),
            "not complete",
        ))
    }

    async fn still_goes(&mut self, context: &Context) -> Result<bool> {
        // The operator confirms the record before every write.
        let is_run = matches!(self.deletion.cause, Cause::Down | Cause::Undeclared);
        if is_run && self.is_stale && !self.is_called_off {
            // The answer to a status write brings the annotation along, after which the record counts as unchanged.
            if !self.record.is_orphan() && context.store.is_unchanged(&self.record).await {
                self.is_stale = false;
                return Ok(true);
            }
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
