//! Loads the files of a Sync as `up` does, confined, and remembers what that has fetched and read.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
    sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError},
    time::Duration,
};

use serde_json::json;
use tempfile::TempDir;
use tokio::time::Instant;
use windlass_api::{Blueprint, names};
use windlass_blueprint::Options;
use windlass_component::run::Run;
use windlass_engine::{Cluster, Object, Resource, watch::Observer};
use windlass_sources::{Cache, Error, Fetched, Request as SourceRequest};
use windlass_terraform::Outputs;

use super::{SyncRequest, work_tree};
use crate::{
    Connection, Failure, Files, Request, Result, Workflow,
    frontend::{LoadedFiles, reload},
    load::{BUILDS, LiveReader, Secrets, report_warnings},
    request::DEFAULT_NAMESPACE,
};

/// A request for a source or a chart, and its answer.
type Fetch = (SourceRequest, Result<Fetched, Error>);

/// A fetch that takes longer must not hold up the commits of others.
const SLOW: Duration = Duration::from_secs(1);

/// One load of a Sync's files.
pub(crate) struct SyncLoad {
    request: SyncRequest,
    /// It lasts as long as the charts in it may be rendered.
    tree: OnceLock<TempDir>,
    pub cache: Cache,
    pub reader: Arc<LiveReader>,
    fetches: Mutex<Vec<Fetch>>,
    /// The fetches that are under way, and when each began.
    pending: Mutex<Vec<(SourceRequest, Instant)>>,
}

impl SyncLoad {
    pub fn new(workflow: &Workflow, cluster: &Cluster, request: &SyncRequest) -> Self {
        Self {
            request: request.clone(),
            tree: OnceLock::new(),
            cache: request.cache.renewed(),
            reader: LiveReader::on(workflow, cluster),
            fetches: Mutex::default(),
            pending: Mutex::default(),
        }
    }

    /// The options of `up`, changed for a load that no user is present at.
    pub fn confine(&self, options: Options) -> Options {
        let request = &self.request;
        Options {
            confined: true,
            keeps_going: true,
            default_keys: request.keys.clone(),
            default_service_account: request.default_service_account.clone(),
            build_cache: Some(request.scratch.join(BUILDS)),
            ..options
        }
    }

    /// The failure of a request that is not worth waiting for. Any other is under way from now on.
    pub fn begin_fetch(&self, request: &SourceRequest) -> Option<Error> {
        let outage = self.request.outages.iter().find(|it| it.0 == *request);
        if outage.is_none() {
            self.pending().push((request.clone(), Instant::now()));
        }
        outage.map(|it| it.1.clone())
    }

    pub fn end_fetch(&self, request: &SourceRequest) {
        self.pending().retain(|it| it.0 != *request);
    }

    fn pending(&self) -> MutexGuard<'_, Vec<(SourceRequest, Instant)>> {
        self.pending.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn unanswered(&self) -> Vec<(SourceRequest, Error)> {
        let error = Error::Unavailable {
            why: "its server has not answered yet".to_owned(),
            last_known: None,
        };
        let pending = self.pending();
        let slow = pending.iter().filter(|it| it.1.elapsed() > SLOW);
        slow.map(|it| (it.0.clone(), error.clone())).collect()
    }

    pub fn note_fetches(&self, fetches: impl Iterator<Item = Fetch>) {
        let mut known = self.fetches.lock().unwrap_or_else(PoisonError::into_inner);
        for fetch in fetches {
            if known.iter().all(|it| it.0 != fetch.0) {
                known.push(fetch);
            }
        }
    }

    pub fn fetches(&self) -> Vec<Fetch> {
        (self.fetches.lock().unwrap_or_else(PoisonError::into_inner)).clone()
    }

    /// Whether the same files may fare better at another time.
    pub fn may_pass(&self, failure: Option<&Failure>) -> bool {
        let is_outage = |it: &Fetch| it.1.as_ref().is_err_and(Error::is_outage);
        failure.is_some_and(|it| !matches!(it, Failure::Files(_) | Failure::Usage(_)))
            || self.fetches().iter().any(is_outage)
            || self.reader.answers().iter().any(|it| it.1.is_err())
    }

    /// A message with the paths that the repositories have, and not those of their copies.
    pub fn shown(&self, message: &str) -> String {
        let own = self
            .tree
            .get()
            .map(|it| (it.path().to_owned(), String::new()));
        let named = self.fetches().into_iter();
        let named =
            named.filter_map(|(request, it)| Some((it.ok()?.folder, format!("in {request}, "))));
        // Diagnostics name a file below the working directory by its relative path.
        let working_directory = std::env::current_dir().unwrap_or_default();
        own.into_iter()
            .chain(named)
            .fold(message.to_owned(), |message, (folder, name)| {
                let relative = folder.strip_prefix(&working_directory).unwrap_or(&folder);
                message
                    .replace(&format!("{}/", folder.display()), &name)
                    .replace(&format!("{}/", relative.display()), &name)
            })
    }

    /// Gives the blueprint, with its charts fetched, and a run that renders them.
    pub async fn run(
        self: &Arc<Self>,
        workflow: &Workflow,
        cluster: &Cluster,
    ) -> Result<(Run, Blueprint)> {
        let (mut workflow, sync) = (workflow.clone(), &self.request);
        workflow.sync = Some(self.clone());
        let files = Files {
            path: Some(self.path()?),
            name: Some(sync.name.clone()),
            // The default of a pod's kubeconfig is Windlass's own namespace.
            namespace: Some(
                sync.namespace
                    .as_deref()
                    .unwrap_or(DEFAULT_NAMESPACE)
                    .to_owned(),
            ),
            env: sync.env.clone(),
            set: sync.set.clone().into_iter().collect(),
            ..Files::default()
        };
        let catalog = cluster.catalog_since(Some(Instant::now()));
        let catalog = workflow
            .stopper
            .guard("reading the cluster's kinds", catalog);
        let (loaded, catalog) = tokio::join!(files.load_quietly(&workflow, Secrets::Read), catalog);
        let loaded = without_terraform(report_warnings(loaded, &workflow)?, &workflow).await?;
        let mut blueprint = files.resolve(&loaded, &Connection::of(cluster.clone(), catalog?))?;
        let inputs = blueprint.inputs.get_or_insert_default();
        inputs.arguments.namespace.clone_from(&sync.namespace);
        let request = Request {
            files,
            adopt: sync.adopt,
            ..Request::default()
        };
        // Each run closes its fence when it releases the Lease.
        let run = workflow
            .run_with_charts(cluster.unfenced(), &mut blueprint, &request)
            .await?;
        for failed in &mut blueprint.failed {
            failed.message = self.shown(&failed.message);
        }
        Ok((run, blueprint))
    }

    /// The Sync's path in a new work tree.
    fn path(&self) -> Result<PathBuf> {
        let tree = work_tree::make(&self.request)
            .map_err(|error| Failure::failed(format!("cannot copy the source: {error}")))?;
        let root = self.tree.get_or_init(|| tree).path();
        let inside = self.request.path.trim_start_matches('/');
        let problem = match root.join(inside).canonicalize() {
            Ok(path) if path.starts_with(root) => return Ok(path),
            Ok(_) => "leads out of the source",
            Err(_) => "does not exist in this revision",
        };
        Err(Failure::Usage(format!("the path {inside} {problem}")))
    }

    /// Returns once a ConfigMap or Secret that the load has read holds other data.
    pub async fn reads_change(&self, cluster: &Cluster) {
        let data =
            |it: Option<&Object>| it.map(|it| (it.0["data"].clone(), it.0["binaryData"].clone()));
        let answers = self.reader.answers().into_iter();
        let read =
            Vec::from_iter(answers.filter_map(|(id, it)| Some((id, data(it.ok()?.as_ref())))));
        let (observer, read) = (&Observer::new(cluster), &read);
        let has_changed = || async move {
            for (id, before) in read {
                let live = observer.one(&Resource::built_in(id.kind.clone()), id).await;
                if live.is_ok_and(|it| data(it.as_deref()) != *before) {
                    return true;
                }
            }
            false
        };
        observer.until(has_changed).await;
    }
}

/// Refuses a project that has Terraform components. Any other is composed for good, as `up` does after Terraform.
async fn without_terraform(loaded: LoadedFiles, workflow: &Workflow) -> Result<LoadedFiles> {
    if !loaded.extras.terraform_ids.is_empty() {
        return Err(Failure::Usage(format!(
            "a Sync runs no Terraform, and these files have the Terraform components {}; bring them up with `windlass up`",
            loaded.extras.terraform_ids.join(", ")
        )));
    }
    let project = loaded
        .project()
        .filter(|_| loaded.is_provisional())
        .cloned();
    let Some(project) = project else {
        return Ok(loaded);
    };
    let read = move || reload(project, &Outputs::default(), true);
    match workflow.stopper.blocking("reading the files", read).await? {
        loaded if loaded.is_provisional() => Err(Failure::Usage(
            "these files have values that a Sync cannot know, such as those of a vault".to_owned(),
        )),
        loaded => Ok(loaded),
    }
}

/// The Kustomization or HelmRelease that each record stands for, with only its metadata.
pub(super) fn flux_objects(blueprint: &Blueprint) -> BTreeMap<String, Object> {
    let bare = |it: &Object| {
        let metadata = json!({"namespace": it.namespace(), "name": it.name(), "labels": it.0["metadata"]["labels"]});
        Object(
            json!({"apiVersion": it.api_version(), "kind": it.kind_parts().1, "metadata": metadata}),
        )
    };
    let kustomizations =
        (blueprint.flux_objects.iter()).filter(|it| it.kind_parts().1 == "Kustomization");
    let kustomizations = kustomizations.map(|it| {
        (
            windlass_api::names::kustomization(it.namespace(), it.name()),
            it,
        )
    });
    let releases = (blueprint.components.iter())
        .filter_map(|it| Some((it.name.clone(), it.chart.as_ref()?.flux_objects.first()?)));
    let record = |name: &String| names::record(&blueprint.name, name);
    let foreign: BTreeSet<String> = blueprint.sources.keys().map(record).collect();
    let children = (blueprint.components.iter()).filter(|it| it.chart.is_some());
    let children = children.filter(|it| {
        it.spec
            .parent
            .as_ref()
            .is_some_and(|it| foreign.contains(it))
    });
    let children: BTreeSet<String> = children.map(|it| record(&it.name)).collect();
    let mut all = BTreeMap::new();
    for (name, object) in kustomizations.chain(releases) {
        let (name, mut object) = (record(&name), bare(object));
        if foreign.contains(&name) || children.contains(&name) {
            object.set_annotation(names::REVISION_ANNOTATION, "");
        }
        all.insert(name, object);
    }
    all
}

/// The blueprint's settings, and those of `earlier` whose files cannot be built now: they are to tell of just that.
pub(super) fn flux_settings(blueprint: &Blueprint, earlier: &[Object]) -> Vec<Object> {
    let is_unbuilt = |setting: &&Object| {
        let mut built = blueprint.components.iter().map(|it| it.name.as_str());
        !blueprint.failed.is_empty()
            && built.all(|it| Some(it) != setting.annotation(names::COMPONENT_LABEL))
            && (blueprint.flux_settings.iter()).all(|it| it.id() != setting.id())
    };
    let kept = earlier.iter().filter(is_unbuilt);
    blueprint
        .flux_settings
        .iter()
        .chain(kept)
        .cloned()
        .collect()
}
