//! The request to follow one revision of a Sync, and the handle on the work.

use std::{collections::BTreeMap, path::PathBuf};

use tokio::{sync::watch, task::JoinHandle};
use windlass_component::run::SyncProgress;
use windlass_engine::Object;
use windlass_sources::{Cache, Error, Fetched, Request};

/// One revision of a Sync, with all that its spec says about loading it.
#[derive(Clone)]
pub struct SyncRequest {
    /// The name of the Sync, which names the blueprint.
    pub name: String,
    /// The fetched source. Nothing is written there.
    pub folder: PathBuf,
    /// The folder or file in the source. Empty for its root.
    pub path: String,
    /// The source's URL. A GitRepository that has it means these files.
    pub url: String,
    /// The branch that `revision` is the head of, if it is.
    pub branch: Option<String>,
    /// The commit or the digest.
    pub revision: String,
    /// The last revision that this Sync has stored, or empty. A rollback holds while that is still `revision`.
    pub last_stored: String,
    /// The namespace of objects that name none, unless it is `default`.
    pub namespace: Option<String>,
    /// The context of a Windsor project.
    pub env: Option<String>,
    /// Variables and values that beat every other source.
    pub set: BTreeMap<String, String>,
    /// Take over what another tool, another blueprint or other files have made.
    pub adopt: bool,
    /// The Secret with the keys for SOPS.
    pub keys: Option<Object>,
    /// The service account of each Kustomization and HelmRelease that names none.
    pub default_service_account: Option<String>,
    /// The deletions of `revision` are approved already. See [`SyncTask::set_approved`].
    pub is_approved: bool,
    /// Fetches the sources and charts that the files name. It must be confined.
    pub cache: Cache,
    /// Sources and charts whose servers fail or hang. The load does not wait for them, and the caller polls them.
    pub outages: Vec<(Request, Error)>,
    /// [`SyncReport::flux_settings`] of the last load.
    pub flux_settings: Vec<Object>,
    /// A writable folder of this Sync alone, for kustomize's builds and a work tree of the source.
    pub scratch: PathBuf,
}

/// The latest news of a [`SyncTask`].
#[derive(Clone, Default)]
pub struct SyncReport {
    /// How far the revision has come.
    pub progress: SyncProgress,
    /// Flux's Receivers, Alerts and Providers in the files. `None` until they have been loaded.
    pub flux_settings: Option<Vec<Object>>,
    /// The metadata of the Kustomization or HelmRelease that a record stands for, by the name of the record.
    /// One that is built from another source than the Sync's has an empty annotation `windlass.dev/revision`.
    pub flux_objects: BTreeMap<String, Object>,
    /// Each source and chart that the last load asked for, with the answer. `None` until a load has ended.
    ///
    /// The caller polls them, and starts a new task when one has changed.
    pub fetches: Option<Vec<(Request, Result<Fetched, Error>)>>,
    /// What the load had been waiting for, for a while, when it was stopped.
    pub unanswered: Vec<(Request, Error)>,
}

/// The work on one revision, which goes on until this is stopped or dropped.
///
/// It follows the Components, the charts' values, and the ConfigMaps and Secrets that the load has read. It also
/// repeats a step that has met an outage.
pub struct SyncTask {
    pub(super) report: watch::Receiver<SyncReport>,
    pub(super) approved: watch::Sender<bool>,
    pub(super) stop: watch::Sender<bool>,
    pub(super) thread: JoinHandle<()>,
}

impl SyncTask {
    /// A receiver of its news. It closes only if the work has panicked or was stopped.
    pub fn reports(&self) -> watch::Receiver<SyncReport> {
        self.report.clone()
    }

    /// Says whether the Sync's annotation approves this revision. The work then has the deletions that it has listed
    /// carried out, once every declared component is available.
    pub fn set_approved(&self, is_approved: bool) {
        (self.approved).send_if_modified(|it| std::mem::replace(it, is_approved) != is_approved);
    }

    /// Ends the work. It returns at once unless records are being written, and then within seconds.
    ///
    /// Await it before starting the next task of the same Sync.
    pub async fn stop(mut self) {
        self.stop.send_replace(true);
        drop((&mut self.thread).await);
    }
}

impl Drop for SyncTask {
    fn drop(&mut self) {
        self.stop.send_replace(true);
    }
}
