//! Has `deploy` load and store one revision in the background.

use std::{future::pending, time::Duration};

use tokio::{sync::watch, task::spawn_blocking};
use windlass_api::names::DOWN_ANNOTATION;
use windlass_component::event::Event as RunEvent;
use windlass_deploy::{Event, Stopper, SyncReport, SyncRequest, SyncTask, Workflow};
use windlass_engine::Object;
use windlass_sources::{Cache, Error, Fetched, Request};

use super::Shared;
use crate::api::SyncSpec;

const CACHE_BYTES: u64 = 1 << 30;
const CACHED_AT_LEAST: Duration = Duration::from_secs(10 * 60);

/// All that a load depends on and does not watch by itself, but for the sources that the files name.
#[derive(Clone, PartialEq)]
pub struct Inputs {
    pub revision: String,
    /// Without the fields that no load reads.
    spec: SyncSpec,
    keys: Option<Object>,
    /// `down` has marked the Sync.
    is_down: bool,
}

impl Inputs {
    pub fn new(revision: String, sync: &Object, spec: &SyncSpec, keys: Option<Object>) -> Self {
        let spec = SyncSpec {
            webhook: None,
            notifications: Vec::new(),
            ..spec.clone()
        };
        let is_down = sync.annotation(DOWN_ANNOTATION).is_some();
        Self {
            revision,
            spec,
            keys,
            is_down,
        }
    }
}

/// What the loads before have found out.
#[derive(Clone, Default)]
pub struct Earlier {
    /// The last revision that was stored. The status may be behind it.
    pub last_stored: Option<String>,
    pub outages: Vec<(Request, Error)>,
    pub flux_settings: Vec<Object>,
}

/// The work on one revision, which ends when this is dropped.
pub struct Deployment {
    pub inputs: Inputs,
    /// It fetches what the files name.
    pub cache: Cache,
    /// It keeps the revision's files from being removed.
    _files: Cache,
    task: SyncTask,
    reports: watch::Receiver<SyncReport>,
    is_approved: bool,
    has_crashed: bool,
}

impl Deployment {
    pub fn start(
        shared: &Shared,
        sync: &Object,
        inputs: Inputs,
        (fetched, files): (Fetched, Cache),
        cache: Cache,
        earlier: Earlier,
    ) -> Self {
        let given = |text: &str| (!text.is_empty()).then(|| text.to_owned());
        let (spec, reference) = (&inputs.spec, fetched.reference.unwrap_or_default());
        let request = SyncRequest {
            name: sync.name().to_owned(),
            folder: fetched.folder,
            path: spec.path.clone(),
            url: spec.source.url.clone(),
            branch: reference.strip_prefix("refs/heads/").map(str::to_owned),
            revision: inputs.revision.clone(),
            last_stored: earlier.last_stored.unwrap_or_default(),
            outages: earlier.outages,
            flux_settings: earlier.flux_settings,
            namespace: given(&spec.namespace),
            env: given(&spec.env),
            set: spec.set.clone(),
            adopt: spec.adopt,
            keys: inputs.keys.clone(),
            default_service_account: given(&spec.default_service_account),
            is_approved: false,
            cache: cache.clone(),
            scratch: shared.settings.scratch(sync.uid()),
        };
        tracing::info!(sync = request.name, revision = request.revision, "loading");
        shared.services.gauges.loads.inc();
        let task = workflow(shared, sync.name()).sync(&shared.harness.cluster, request);
        Self {
            inputs,
            cache,
            _files: files,
            reports: task.reports(),
            task,
            is_approved: false,
            has_crashed: false,
        }
    }

    /// The latest news, or `None` if the work has panicked.
    pub fn report(&self) -> Option<SyncReport> {
        (!self.has_crashed).then(|| self.reports.borrow().clone())
    }

    pub fn mark_seen(&mut self) {
        self.has_crashed = self.reports.has_changed().is_err();
        self.reports.mark_unchanged();
    }

    /// Waits for news since [`Self::mark_seen`].
    pub fn changed(&self) -> impl Future<Output = ()> + Send + use<> {
        let (mut reports, has_crashed) = (self.reports.clone(), self.has_crashed);
        async move {
            if has_crashed {
                pending::<()>().await;
            }
            let _has_crashed_now = reports.changed().await;
        }
    }

    pub fn is_approved(&self) -> bool {
        self.is_approved
    }

    pub fn set_approved(&mut self, is_approved: bool) {
        self.is_approved = is_approved;
        self.task.set_approved(is_approved);
    }

    /// Returns once no more records are written, and adds what it has found out.
    pub async fn stop(self, earlier: &mut Earlier) {
        self.task.stop().await;
        let report = self.reports.borrow().clone();
        if report.progress.is_stored {
            earlier.last_stored = Some(self.inputs.revision);
        }
        if let Some(settings) = report.flux_settings {
            earlier.flux_settings = settings;
        }
        // Once a load has ended, the pollers know of its outages.
        earlier.outages.retain(|_| report.fetches.is_none());
        earlier.outages.extend(report.unanswered);
    }
}

/// Removes old revisions from the cache, in the background.
pub fn trim_cache(shared: &Shared) {
    let cache = shared.settings.new_cache();
    spawn_blocking(move || cache.trim(CACHE_BYTES, CACHED_AT_LEAST));
}

/// It is stopped through its [`SyncTask`], and not by a signal.
fn workflow(shared: &Shared, name: &str) -> Workflow {
    let (settings, name) = (&shared.settings, name.to_owned());
    let log = move |event: Event| match event {
        Event::FileWarning(warning) => {
            tracing::warn!(sync = name, %warning, "the files have a warning")
        }
        Event::Run(RunEvent::Warning { message }) => tracing::warn!(sync = name, "{message}"),
        _ => {}
    };
    let stopper = Stopper::new(watch::channel(false).1, None);
    Workflow::new(settings.target.clone(), stopper, log).with_mirrors(settings.mirrors.clone())
}
