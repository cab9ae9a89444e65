//! Takes one Component down: its hook, its objects, and last its record.

use std::sync::Arc;

use windlass_engine::{backoff::Backoff, kinds, watch::Observer};

use crate::{
    Result,
    api::Entry,
    clear::{Clearing, Fates, Stage},
    context::Context,
    hook::Hook,
    progress::Progress,
    store::Record,
};

/// How far to go. A whole blueprint reaches each goal before any of it starts on the next.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Goal {
    /// The hook has completed, and its objects are still there.
    HookCompleted,
    LoadBalancersGone,
    /// Nothing is left but the record.
    ObjectsGone,
}

pub(crate) struct Teardown {
    pub record: Record,
    hook: Hook,
    runs_hook: bool,
    clearing: Clearing,
    backoff: Backoff,
}

impl Teardown {
    pub fn new(record: Record, fates: Arc<Fates>, runs_hook: bool) -> Self {
        let mut entries = record.belongings();
        let containers = record.hook().filter(|it| kinds::is_container(&it.kind()));
        entries.extend(containers.map(|it| Entry::new(it.id(), it.version())));
        Self {
            clearing: Clearing::new(fates, &record, entries),
            runs_hook,
            hook: Hook::default(),
            backoff: Backoff::default(),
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
        if goal == Goal::LoadBalancersGone {
            return self
                .clearing
                .pass(context, observer, &mut self.record, Stage::LoadBalancers)
                .await;
        }
        if self.runs_hook {
            let progress = self.hook.run(context, observer, &mut self.record).await?;
            if !progress.is_done() {
                return Ok(progress);
            }
        }
        if goal == Goal::HookCompleted {
            return Ok(Progress::done(""));
        }
        match self
            .hook
            .remove(context, observer, &mut self.record)
            .await?
        {
            progress if progress.is_done() => {
                self.clearing
                    .pass(context, observer, &mut self.record, Stage::LAST)
                    .await
            }
            progress => Ok(progress),
        }
    }
}
