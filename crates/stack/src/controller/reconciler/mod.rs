//! The task of one Stack: look, decide, record, act, and sleep until something changes or a read is due.

mod acting;
mod looking;
mod reporting;

use std::{sync::Arc, time::Duration};

use tokio::time::Instant;
use windlass_engine::{
    Object,
    backoff::{Backoff, SHORT},
    cluster::Query,
    watch::Observer,
};

use self::{looking::Sight, reporting::Following};
use super::{
    Shared, documents::Documents, drift::DriftWatch, lookout::Lookout, subject::Subject,
    trouble::Trouble,
};
use crate::{Family, decide::Reply};

/// Watches and AWS's polls drive everything. This is only a net.
const RESYNC: Duration = Duration::from_secs(3600);

pub(super) struct StackReconciler {
    shared: Arc<Shared>,
    family: Family,
    scope: Query,
    uid: String,
    observer: Observer,
    documents: Documents,
    lookout: Lookout,
    drift: DriftWatch,
    sight: Option<Sight>,
    /// AWS's answer to the attempt with this token, until it is stored.
    reply: Option<(String, Reply)>,
    following: Option<Following>,
    troubled_since: Option<Instant>,
    unready_since: Option<Instant>,
    backoff: Backoff,
}

impl StackReconciler {
    pub fn new(shared: &Arc<Shared>, family: Family, scope: &Query, uid: &str) -> Self {
        Self {
            shared: shared.clone(),
            family,
            scope: scope.clone(),
            uid: uid.to_owned(),
            observer: Observer::new(&shared.harness.cluster),
            documents: Documents::default(),
            lookout: Lookout::default(),
            drift: DriftWatch::default(),
            sight: None,
            reply: None,
            following: None,
            troubled_since: None,
            unready_since: None,
            backoff: Backoff::default(),
        }
    }

    pub async fn run(mut self) {
        loop {
            let queued = self.shared.harness.meter.queued();
            let wake_at = match self.step().await {
                Ok(None) => return,
                Ok(Some(wake_at)) => {
                    self.backoff.reset();
                    wake_at
                }
                Err(error) if error.is_transient() => self.backoff.failed(SHORT),
                Err(error) => {
                    tracing::warn!(stack = self.uid, %error, "cannot reconcile");
                    self.shared.harness.meter.reconciled(false);
                    Instant::now() + self.shared.settings.pace.longest_busy()
                }
            };
            drop(queued);
            self.observer.changed(Some(wake_at)).await;
        }
    }

    /// A watch that began under an original's CRD goes on pruning for a moment after that is replaced.
    async fn unpruned(&self, watched: Arc<Object>) -> windlass_engine::Result<Arc<Object>> {
        if !watched.0["status"]["format"].is_null() {
            return Ok(watched);
        }
        let (cluster, resource) = (self.observer.cluster(), self.family.resource());
        let live = cluster.get(&resource, watched.namespace(), watched.name());
        let live = live.await?.filter(|it| it.uid() == self.uid);
        Ok(live.map_or(watched, Arc::new))
    }

    /// Gives when to look again at the latest, or `None` if the Stack is gone.
    async fn step(&mut self) -> windlass_engine::Result<Option<Instant>> {
        let view = self.observer.view(&self.scope).await?;
        let Some(object) = view.by_uid(&self.uid) else {
            return Ok(None);
        };
        let object = self.unpruned(object).await?;
        let mut stack = Subject::read(self.family, object, self.observer.cluster(), view)?;
        if stack.object.is_terminating() && !stack.is_held() {
            return Ok(Some(Instant::now() + RESYNC));
        }
        let passed = Box::pin(self.pass(&mut stack)).await;
        match passed {
            Ok(wake_at) => {
                self.troubled_since = None;
                self.shared.harness.meter.reconciled(true);
                Ok(Some(wake_at))
            }
            Err(Trouble::Cluster(error)) if error.is_conflict() => Err(error),
            Err(trouble) => self.bear(&mut stack, &trouble).await.map(Some),
        }
    }
}
