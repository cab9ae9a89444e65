//! The background work of one Sync: its pollers, and the deployment of the latest revision.

use std::{sync::Arc, time::Duration};

use tokio::time::Instant;
use windlass_component::run::{SyncPhase, SyncProgress};
use windlass_deploy::SyncReport;
use windlass_engine::{Object, Result, watch::Observer};

use super::{
    Shared,
    deployment::{Deployment, Earlier, Inputs, trim_cache},
    secrets,
    sources::{self, Sources},
    status::Observed,
    verdict::{Reason, Verdict},
};
use crate::{
    api::{REQUESTED_ANNOTATION, SyncSpec, SyncStatus},
    poll::Trigger,
};

/// A trim looks at every file in the cache.
const BETWEEN_TRIMS: Duration = Duration::from_secs(5 * 60);

/// Polls the sources of one Sync, and replaces its deployment as soon as one of them has changed.
pub struct Follower {
    shared: Arc<Shared>,
    pub trigger: Trigger,
    sources: Option<Sources>,
    deployment: Option<Deployment>,
    earlier: Earlier,
    /// The last value of the annotation that asks for a poll, and the number that the trigger gave it.
    last_request: Option<(String, u64)>,
    trimmed_at: Instant,
}

impl Follower {
    pub fn new(shared: &Arc<Shared>) -> Self {
        Self {
            shared: shared.clone(),
            trigger: Trigger::default(),
            sources: None,
            deployment: None,
            earlier: Earlier::default(),
            last_request: None,
            trimmed_at: Instant::now(),
        }
    }

    /// Starts what is due, and says how things stand.
    pub async fn advance(
        &mut self,
        observer: &Observer,
        sync: &Object,
        spec: &SyncSpec,
        stored: &SyncStatus,
    ) -> Result<(Observed, SyncReport)> {
        self.take_request(sync.annotation(REQUESTED_ANNOTATION).unwrap_or_default());
        let request = sources::request(observer, &spec.source).await?;
        let (request, keys) = match (request, keys_of(observer, spec).await?) {
            (Ok(request), Ok(keys)) => (request, keys),
            (Err(halt), _) | (_, Err(halt)) => {
                return Ok((self.halt(halt).await, SyncReport::default()));
            }
        };
        if !self
            .sources
            .as_ref()
            .is_some_and(|it| it.follows(&request, spec))
        {
            self.stop().await;
            self.sources = Some(Sources::start(
                &self.shared,
                observer,
                &self.trigger,
                request,
                spec,
            ));
        }
        self.deploy_latest(sync, spec, keys, stored).await;
        Ok(self.observe())
    }

    fn take_request(&mut self, value: &str) {
        if self.last_request.as_ref().is_none_or(|it| it.0 != value) {
            self.trigger.fire();
            self.last_request = Some((value.to_owned(), self.trigger.count()));
        }
    }

    /// The value of the annotation that asks for a poll, once the Sync's own source has had that poll.
    pub fn handled_request(&self) -> Option<String> {
        let (value, number) = self.last_request.as_ref()?;
        let answered = self.sources.as_ref()?.own()?.answered?;
        (answered >= *number).then(|| value.clone())
    }

    async fn deploy_latest(
        &mut self,
        sync: &Object,
        spec: &SyncSpec,
        keys: Option<Object>,
        stored: &SyncStatus,
    ) {
        let Some(files) = self.sources.as_ref().and_then(|it| it.own()?.fetched) else {
            return;
        };
        let inputs = Inputs::new(files.0.revision.to_string(), sync, spec, keys);
        let has_news = self.sources.as_ref().is_some_and(Sources::have_news);
        if !has_news
            && self
                .deployment
                .as_ref()
                .is_some_and(|it| it.inputs == inputs)
        {
            return;
        }
        self.stop_deployment().await;
        let mut earlier = self.earlier.clone();
        earlier
            .last_stored
            .get_or_insert_with(|| stored.stored_revision.clone());
        if let Some(sources) = &mut self.sources {
            sources.load_begins();
            earlier.outages.extend(sources.outages());
            let cache = sources.new_cache();
            self.deployment = Some(Deployment::start(
                &self.shared,
                sync,
                inputs,
                files,
                cache,
                earlier,
            ));
        }
        if self.trimmed_at.elapsed() > BETWEEN_TRIMS {
            self.trimmed_at = Instant::now();
            trim_cache(&self.shared);
        }
    }

    fn observe(&mut self) -> (Observed, SyncReport) {
        let (mut observed, mut report) = (Observed::default(), SyncReport::default());
        let Some(sources) = &mut self.sources else {
            return (observed, report);
        };
        if let Some(deployment) = &self.deployment {
            report = deployment.report().unwrap_or_else(crashed);
            if let Some(fetches) = &report.fetches {
                sources.follow(fetches, &deployment.cache);
            }
            let progress = std::mem::take(&mut report.progress);
            observed.progress = Some((deployment.inputs.revision.clone(), progress));
        }
        observed.sources = sources.own().into_iter().chain(sources.named()).collect();
        (observed, report)
    }

    /// Stops all work, for this reason.
    pub async fn halt(&mut self, halt: Verdict) -> Observed {
        self.stop().await;
        Observed {
            halt: Some(halt),
            ..Observed::default()
        }
    }

    pub async fn stop(&mut self) {
        self.sources = None;
        self.stop_deployment().await;
    }

    async fn stop_deployment(&mut self) {
        if let Some(deployment) = self.deployment.take() {
            deployment.stop(&mut self.earlier).await;
        }
    }

    pub fn is_approved(&self) -> bool {
        self.deployment
            .as_ref()
            .is_some_and(Deployment::is_approved)
    }

    pub fn set_approved(&mut self, is_approved: bool) {
        if let Some(deployment) = &mut self.deployment {
            deployment.set_approved(is_approved);
        }
    }

    /// A pass that fails before it reads the deployment's news must not be woken by that news again.
    pub fn mark_seen(&mut self) {
        if let Some(deployment) = &mut self.deployment {
            deployment.mark_seen();
        }
    }

    /// Waits for the deployment's next news. The pollers raise the observer's signal.
    pub fn changed(&self) -> Option<impl Future<Output = ()> + Send + use<>> {
        self.deployment.as_ref().map(|it| it.changed())
    }
}

/// The Secret with the keys for SOPS, without the metadata that changes when they do not.
async fn keys_of(observer: &Observer, spec: &SyncSpec) -> Result<Result<Option<Object>, Verdict>> {
    let Some(id) = spec.decryption.as_ref().map(|it| it.secret_ref.id()) else {
        return Ok(Ok(None));
    };
    let Some(secret) = secrets::read(observer, &id).await? else {
        let message = format!("spec.decryption: {id} does not exist");
        return Ok(Err(Verdict::new(Reason::InvalidSpec, message)));
    };
    let mut keys = Object::clone(&secret);
    for field in ["resourceVersion", "managedFields", "annotations", "labels"] {
        keys.remove(&["metadata", field]);
    }
    Ok(Ok(Some(keys)))
}

fn crashed() -> SyncReport {
    let message = "internal error; the sync's log has the cause".to_owned();
    SyncReport {
        progress: SyncProgress::stopped(SyncPhase::StoreFailed, message),
        ..SyncReport::default()
    }
}
