//! Runs a hook to completion, once, and then deletes it.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use tokio::time::Instant;
use windlass_api::{Applied, Entry, HookState, policy};
use windlass_engine::{
    Object,
    deletion::Scope,
    kinds,
    readiness::{Criteria, Health, assess},
    watch::Observer,
};

use crate::{
    Result,
    apply::{ObjectSet, Rules, Values, Writes},
    context::Context,
    delete::{DeleteBatch, owned},
    progress::{Phase, Progress, Reason},
    store::Record,
};

#[derive(Default)]
pub(crate) enum Hook {
    #[default]
    New,
    /// Deleting what an earlier try left.
    Resetting(Box<DeleteBatch>),
    Running(Box<Running>),
    Completed,
    Removing(Box<DeleteBatch>),
    Removed,
}

pub(crate) struct Running {
    set: ObjectSet,
    kept: Option<BTreeMap<String, String>>,
    began: Instant,
}

impl Hook {
    /// Done once the hook has completed. A failed hook is left as it is, to be looked at.
    pub async fn run(
        &mut self,
        context: &Context,
        observer: &Observer,
        record: &mut Record,
    ) -> Result<Progress> {
        loop {
            *self = match self {
                Self::New if record.written.deletion.hook == Some(HookState::Completed) => {
                    Self::Completed
                }
                Self::New => {
                    let stale = stale(context, observer, record).await?;
                    if let Some(marked) = stale.iter().find(|it| policy::is_protected(it)) {
                        let message = format!(
                            "its hook cannot run: {} is left from an earlier one, and marked never to be deleted; delete it",
                            marked.id()
                        );
                        return Ok(Progress::failed(Reason::HookFailed, message));
                    }
                    Self::Resetting(batch(&stale))
                }
                Self::Resetting(batch) => match batch.pass(context, observer, record).await? {
                    progress if progress.is_done() => {
                        Self::Running(Running::start(context, record).await?)
                    }
                    progress => return Ok(progress),
                },
                Self::Running(running) => match running.pass(context, observer, record).await? {
                    progress if progress.is_done() => {
                        record.status.deletion.hook = Some(HookState::Completed);
                        context.store.save_status(record).await?;
                        Self::Completed
                    }
                    progress => return Ok(progress),
                },
                Self::Completed | Self::Removing(_) | Self::Removed => {
                    return Ok(Progress::done("its hook has completed"));
                }
            };
        }
    }

    /// Done once the hook's objects are gone, whether it ran or not.
    pub async fn remove(
        &mut self,
        context: &Context,
        observer: &Observer,
        record: &mut Record,
    ) -> Result<Progress> {
        loop {
            *self = match self {
                Self::Removed => return Ok(Progress::done("")),
                Self::Removing(batch) => match batch.pass(context, observer, record).await? {
                    progress if progress.is_done() => Self::Removed,
                    progress => return Ok(progress),
                },
                _ => Self::Removing(batch(&live(context, observer, record).await?)),
            };
        }
    }
}

/// The hook's live objects. A Namespace or CRD among them is judged with the component's own.
async fn live(context: &Context, observer: &Observer, record: &Record) -> Result<Vec<Arc<Object>>> {
    let declared = record.declared();
    let entries = record.hook().map(|it| Entry::new(it.id(), it.version()));
    let entries: Vec<Entry> = entries
        .filter(|it| !kinds::is_container(&it.id.kind) && !declared.contains(&it.id))
        .collect();
    owned(context, observer, &record.owner, &entries).await
}

fn batch(objects: &[Arc<Object>]) -> Box<DeleteBatch> {
    let ids: Vec<_> = objects.iter().map(|it| it.id()).collect();
    Box::new(DeleteBatch::new(
        &Scope::around(&ids),
        Instant::now(),
        BTreeSet::new(),
        objects,
        Vec::new(),
    ))
}

/// A Job left by an earlier teardown must not pass for this one's. Of this one's, only the failed run again.
async fn stale(
    context: &Context,
    observer: &Observer,
    record: &mut Record,
) -> Result<Vec<Arc<Object>>> {
    context.store.open_payload(record).await?;
    let criteria = Criteria {
        checks: &[],
        traits: Default::default(),
        to_completion: true,
        now: jiff::Timestamp::now(),
    };
    let is_resumed = record.written.deletion.hook.is_some();
    let mut left = live(context, observer, record).await?;
    left.retain(|it| {
        kinds::is_workload(it) && (!is_resumed || matches!(assess(it, criteria), Health::Failed(_)))
    });
    Ok(left)
}

impl Running {
    async fn start(context: &Context, record: &mut Record) -> Result<Box<Self>> {
        let intended: Vec<Applied> = record
            .hook()
            .map(|it| Applied::intended(it.id(), it.version()))
            .collect();
        record.note(intended);
        record.status.deletion.hook = Some(HookState::Started);
        record.show(&Progress::working(Reason::RunningHook, "running its hook"));
        context.store.save_status(record).await?;
        let rules = Rules {
            force: true,
            is_hook: true,
            delegate: None,
            waits: true,
            ..Rules::of(record)?
        };
        let kept = match record.spec.variables {
            Some(_) => context.store.kept_variables(&record.owner).await?,
            None => None,
        };
        let set = ObjectSet::new(rules, &record.hook().collect::<Vec<_>>(), &[]);
        Ok(Box::new(Self {
            set,
            kept,
            began: Instant::now(),
        }))
    }

    async fn pass(
        &mut self,
        context: &Context,
        observer: &Observer,
        record: &Record,
    ) -> Result<Progress> {
        let variables = record
            .spec
            .variables
            .as_ref()
            .filter(|_| self.set.has_templates());
        let values = Values::read(observer, variables, self.kept.as_ref()).await?;
        let limit = match &record.spec.cleanup {
            Some(hook) if !record.spec.is_destroy_only() => hook.complete_within(),
            _ => record.spec.ready_within(),
        };
        let progress = self
            .set
            .pass(context, observer, values, Writes::EVERYTHING)
            .await?
            .progress;
        let progress = progress.within(self.began, limit, "not complete");
        let (reason, message) = match progress.phase {
            Phase::Done => return Ok(progress),
            Phase::Working | Phase::Resting => (
                Reason::RunningHook,
                format!("running its hook: {}", progress.message),
            ),
            Phase::Failed => (
                Reason::HookFailed,
                format!(
                    "its hook failed: {}; run `down` again to retry it, or pass --skip-hooks",
                    progress.message
                ),
            ),
        };
        Ok(Progress {
            reason,
            message,
            ..progress
        })
    }
}
