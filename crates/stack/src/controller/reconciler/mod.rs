//! The reconciler of one Stack. It observes, decides, stores the status, acts, and waits for a change or the next poll.

mod act;
mod observe;
mod report;

use std::{sync::Arc, time::Duration};

use tokio::time::Instant;
use windlass_engine::{
    Error, Object, Result,
    backoff::{Backoff, SHORT},
    cluster::Query,
    controller::{Meter, Next, Quiet, Reconcile},
    watch::Observer,
};

use self::{observe::Snapshot, report::FollowedOperation};
use super::{
    Shared, drift::DriftDetector, error::ReconcileError, object_cache::ObjectCache,
    sources::Desired, stack_object::StackObject, stack_reader::StackReader,
};
use crate::{ApiGroup, aws::Session, decide::Reply};

/// Watches and AWS's polls drive everything. This is only a fallback.
const RESYNC: Duration = Duration::from_secs(3600);

/// Reconciles one Stack with its stack in AWS.
pub(super) struct StackReconciler {
    shared: Arc<Shared>,
    api_group: ApiGroup,
    scope: Query,
    uid: String,
    observer: Arc<Observer>,
    cache: ObjectCache,
    reader: StackReader,
    drift: DriftDetector,
    snapshot: Option<Snapshot>,
    /// AWS's answer to the attempt with this token, until it is stored.
    reply: Option<(String, Reply)>,
    following: Option<FollowedOperation>,
    failing_since: Option<Instant>,
    unready_since: Option<Instant>,
}

/// The values that the steps of one reconcile pass share.
struct Pass {
    session: Arc<Session>,
    desired: Desired,
    /// The `ClientRequestToken` for an attempt that this pass makes.
    token: String,
}

impl StackReconciler {
    pub fn new(shared: &Arc<Shared>, api_group: ApiGroup, scope: &Query, uid: String) -> Self {
        let observer = Arc::new(Observer::new(&shared.harness.cluster));
        Self {
            shared: shared.clone(),
            api_group,
            scope: scope.clone(),
            uid,
            cache: ObjectCache::new(observer.clone()),
            observer,
            reader: StackReader::default(),
            drift: DriftDetector::default(),
            snapshot: None,
            reply: None,
            following: None,
            failing_since: None,
            unready_since: None,
        }
    }

    /// A watch that began under an original's CRD goes on pruning for a moment after that is replaced.
    async fn unpruned(&self, watched: Arc<Object>) -> Result<Arc<Object>> {
        if !watched.0["status"]["format"].is_null() {
            return Ok(watched);
        }
        let (cluster, resource) = (self.observer.cluster(), self.api_group.resource());
        let live = cluster.get(&resource, watched.namespace(), watched.name());
        let live = live.await?.filter(|it| it.uid() == self.uid);
        Ok(live.map_or(watched, Arc::new))
    }
}

impl Reconcile for StackReconciler {
    type Error = Error;
    const QUIET: Quiet = Quiet::Transient;
    /// A pass skips the outputs while AWS is busy, and the other Stacks when AWS cannot be read.
    const KEEPS_WATCHES: bool = true;

    fn observer(&self) -> &Observer {
        &self.observer
    }

    async fn reconcile(&mut self) -> Result<Next> {
        let view = self.observer.view(&self.scope).await?;
        let Some(object) = view.by_uid(&self.uid) else {
            return Ok(Next::Finished);
        };
        let object = self.unpruned(object).await?;
        let mut stack = StackObject::read(self.api_group, object, self.observer.cluster(), view)?;
        if stack.object.is_terminating() && !self.api_group.has_finalizer(&stack.object) {
            return Ok(Next::Wait(Some(Instant::now() + RESYNC)));
        }
        let passed = Box::pin(self.pass(&mut stack)).await;
        let wake_at = match passed {
            Ok(wake_at) => {
                self.failing_since = None;
                self.shared.harness.meter.reconciled(true);
                wake_at
            }
            Err(ReconcileError::Cluster(error)) if error.is_conflict() => return Err(error),
            Err(error) => self.report_failure(&mut stack, &error).await?,
        };
        Ok(Next::Wait(Some(wake_at)))
    }

    fn report(&mut self, error: &Error) {
        tracing::warn!(stack = self.uid, %error, "cannot reconcile");
    }

    fn retry_at(&self, error: &Error, backoff: &mut Backoff) -> Instant {
        match error.is_transient() {
            true => backoff.failed(SHORT),
            false => Instant::now() + self.shared.settings.intervals.longest_busy(),
        }
    }

    fn meter(&self) -> Option<&Meter> {
        Some(&self.shared.harness.meter)
    }

    /// A pass that reaches the Stack counts itself, as a failure that is in the status is no error here.
    fn count(meter: &Meter, error: Option<&Error>) {
        if error.is_some_and(|it| !it.is_transient()) {
            meter.reconciled(false);
        }
    }
}
