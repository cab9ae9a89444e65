//! The workflow of a Sync: load one revision, and have its records stored for the operator to apply.

mod load;
mod task;
mod work_tree;

use std::{
    future::pending,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    time::Duration,
};

use tokio::{
    runtime::Handle,
    sync::watch,
    time::{Instant, sleep_until},
};
use windlass_component::run::{Stop, SyncOptions, SyncPhase, SyncProgress};
use windlass_engine::{Cluster, backoff::Backoff};

pub(crate) use self::load::SyncLoad;
pub use self::task::{SyncReport, SyncRequest, SyncTask};
use crate::{Stopper, Workflow};

/// The shortest and the longest pause before a load that has met an outage is repeated.
const PAUSES: (Duration, Duration) = (Duration::from_secs(5), Duration::from_secs(300));

/// Tells the runs of this process apart, for two of one Sync must not both take its Lease for their own.
static RUNS: AtomicU64 = AtomicU64::new(1);

impl Workflow {
    /// Begins to follow one revision. Call it inside the runtime.
    ///
    /// The steps of `up` are not `Send`, so the work has a blocking thread to itself. Its writes are fenced by the
    /// blueprint's Lease, and not by the fence of `cluster`.
    pub fn sync(&self, cluster: &Cluster, request: SyncRequest) -> SyncTask {
        let (publisher, report) = watch::channel(SyncReport::default());
        let (approved, is_approved) = watch::channel(request.is_approved);
        let (stop, is_stopped) = watch::channel(false);
        let mut workflow = self.clone();
        workflow.stopper = Stopper::new(is_stopped, None);
        let (cluster, runtime) = (cluster.unfenced(), Handle::current());
        let thread = tokio::task::spawn_blocking(move || {
            let work = workflow.follow(&cluster, request, is_approved, &publisher);
            runtime.block_on(Box::pin(work));
        });
        SyncTask {
            report,
            approved,
            stop,
            thread,
        }
    }

    /// Loads the revision again whenever something that the load has read from the cluster changes.
    async fn follow(
        &self,
        cluster: &Cluster,
        request: SyncRequest,
        approved: watch::Receiver<bool>,
        publisher: &watch::Sender<SyncReport>,
    ) {
        let mut options = SyncOptions {
            name: request.name.clone(),
            revision: request.revision.clone(),
            branch: request.branch.clone(),
            last_stored: request.last_stored.clone(),
            adopt: request.adopt,
            approved,
        };
        let publish = |progress: SyncProgress| {
            publisher.send_if_modified(|it| {
                let is_news = it.progress != progress;
                it.progress = progress;
                is_news
            });
        };
        let mut backoff = Backoff::default();
        while self.stopper.check("syncing").is_ok() {
            let load = Arc::new(SyncLoad::new(self, cluster, &request));
            let loaded = load.run(self, cluster).await;
            if self.stopper.check("syncing").is_err() {
                publisher.send_modify(|it| it.unanswered = load.unanswered());
                return;
            }
            publisher.send_modify(|it| {
                it.fetches = Some(load.fetches());
                if let Ok((_, blueprint)) = &loaded {
                    let earlier = it.flux_settings.as_ref().unwrap_or(&request.flux_settings);
                    it.flux_settings = Some(load::flux_settings(blueprint, earlier));
                    it.flux_objects = load::flux_objects(blueprint);
                }
            });
            let retry_at = (load.may_pass(loaded.as_ref().err()))
                .then(|| backoff.failed(PAUSES.1).max(Instant::now() + PAUSES.0));
            let is_outdated = async {
                tokio::select! {
                    stop = self.stopper.stopped() => stop,
                    () = load.reads_change(cluster) => Stop::Interrupted,
                    () = until(retry_at) => Stop::Interrupted,
                }
            };
            match loaded {
                Ok((mut run, blueprint)) => {
                    let number = RUNS.fetch_add(1, Ordering::Relaxed);
                    run.identity = format!(
                        "run {number} of the Sync {}, by {}",
                        request.name, run.identity
                    );
                    run.sync(&blueprint, options.clone(), &publish, is_outdated)
                        .await;
                }
                Err(failure) => {
                    let message = load.shown(&failure.to_string());
                    publish(SyncProgress::stopped(SyncPhase::BuildFailed, message));
                    is_outdated.await;
                }
            }
            if publisher.borrow().progress.is_stored {
                options.last_stored.clone_from(&request.revision);
            }
        }
    }
}

async fn until(deadline: Option<Instant>) {
    match deadline {
        Some(deadline) => sleep_until(deadline).await,
        None => pending().await,
    }
}
