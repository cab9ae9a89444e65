//! Reads the files of a request, and gives their objects the namespaces of a cluster.

mod live;
mod mistakes;

use std::{path::PathBuf, sync::Arc};

use serde_json::Value;
use windlass_api::{Arguments, Blueprint, ChartValues};
use windlass_blueprint::{
    Live, Options,
    charts::{merge_values, read_values},
    remote::Fetch,
};
use windlass_engine::{GroupKind, ObjectId};
use windlass_sandbox::{daemon, tools};
use windlass_sops::{Decryptor, Format};

pub(crate) use self::live::LiveReader;
use self::mistakes::lack_kustomize;
use crate::{
    Connection, Event, Failure, Files, Result, Workflow,
    connection::Connecting,
    destination, fetch,
    frontend::{LoadedFiles, load_fetching},
    request::{
        DEFAULT_NAMESPACE,
        pipes::{self, Buffered},
        unless_empty,
    },
    target,
};

/// The folder of kustomize's builds in the cache.
pub(crate) const BUILDS: &str = "builds";

/// Whether a load reads the vaults of `secret()`, and decrypts files. Only `up` and its plan need those values.
#[derive(Clone, Copy, PartialEq)]
pub enum Secrets {
    Read,
    Skip,
}

/// Whether a load may read from the cluster what its files refer to.
#[derive(Clone, Copy, PartialEq)]
enum Reach {
    Cluster,
    Offline,
}

impl Files {
    /// Names the cluster and begins to connect while the files are read, unless they have a say in which it is.
    pub(crate) fn connect_early(&self, workflow: &Workflow) -> Result<Option<Connecting>> {
        self.flags()?;
        let Some(context) = self.context()? else {
            destination::announce(&workflow.target, workflow);
            return Ok(Some(Connecting::to(workflow.target.clone())));
        };
        if let Some(target) = target::if_certain(&workflow.target, &context) {
            destination::announce(&target, workflow);
        }
        Ok(None)
    }

    /// Names the cluster and connects, for a run that goes by the records alone.
    pub(crate) async fn connect_without_files(&self, workflow: &Workflow) -> Result<Connecting> {
        self.flags()?;
        self.read_values_alone(workflow).await?;
        destination::announce(&workflow.target, workflow);
        Ok(Connecting::to(workflow.target.clone()))
    }

    /// Adds the `--values` to [`Self::flags`], where no load can tell what they hold.
    pub(crate) async fn read_values_alone(&self, workflow: &Workflow) -> Result<()> {
        if self.values_files.is_empty() {
            return Ok(());
        }
        let files = self.buffered(workflow).await?.values_files.clone();
        let sops = decryptor(workflow);
        let merge = move || merged(&files, &sops);
        let read = || workflow.stopper.blocking("reading the values", merge);
        self.cache.values.get_or_try_init(read).await.map(drop)
    }

    async fn buffered(&self, workflow: &Workflow) -> Result<&Buffered> {
        self.check_stdin()?;
        let doing = match self.uses_stdin() {
            true => "reading standard input",
            false => "reading the files",
        };
        let (is_stdin, files) = (self.is_stdin(), self.values_files.clone());
        let read = || (workflow.stopper).blocking(doing, move || Buffered::read(is_stdin, files));
        self.cache.pipes.get_or_try_init(read).await
    }

    /// Reads and checks the files, and reports their warnings. With [`Secrets::Skip`] it asks no cluster.
    pub(crate) async fn load(&self, workflow: &Workflow, secrets: Secrets) -> Result<LoadedFiles> {
        let reach = match secrets {
            Secrets::Read => Reach::Cluster,
            Secrets::Skip => Reach::Offline,
        };
        let loaded = self.read_with_tools(workflow, secrets, reach).await;
        // A run that applies names its cluster before Terraform starts, unless Terraform has yet to make that cluster.
        if let (Ok(loaded), Secrets::Read) = (&loaded, secrets)
            && let Some(project) = loaded.project().filter(|it| it.has_contexts())
            && !target::terraform_makes_cluster(loaded)
            && let Ok(target) = target::of_context(&workflow.target, project.context(), false)
        {
            destination::announce(&target, workflow);
        }
        report_warnings(loaded, workflow)
    }

    /// The same for a run that works on the cluster in any case, and so may ask it. It reports no warnings.
    pub(crate) async fn load_quietly(
        &self,
        workflow: &Workflow,
        secrets: Secrets,
    ) -> Result<LoadedFiles> {
        self.read_with_tools(workflow, secrets, Reach::Cluster)
            .await
    }

    async fn read_with_tools(
        &self,
        workflow: &Workflow,
        secrets: Secrets,
        reach: Reach,
    ) -> Result<LoadedFiles> {
        let sandbox = workflow.target.sandbox;
        let running = sandbox.then(daemon::running).flatten();
        let kubectl = running.map(|running| running.tools.path("kubectl"));
        match self.read(workflow, kubectl, secrets, reach).await {
            // Only files that need it are worth a download before their mistakes are shown.
            Err(Failure::Files(found)) if sandbox && lack_kustomize(&found) => {
                let kubectl = workflow.fetch_tools().await?.path("kubectl");
                self.read(workflow, Some(kubectl), secrets, reach).await
            }
            loaded => loaded,
        }
    }

    /// Gives each object the namespace that it would have in the sandbox, which finds mistakes with no cluster.
    pub(crate) fn resolve_offline(&self, loaded: &LoadedFiles) -> Result<Blueprint> {
        Ok(loaded.resolve(self.namespace_or(DEFAULT_NAMESPACE), &|_| None)?)
    }

    /// Gives each object its namespace in that cluster.
    pub(crate) fn resolve(
        &self,
        loaded: &LoadedFiles,
        connection: &Connection,
    ) -> Result<Blueprint> {
        let catalog = &connection.catalog;
        let is_namespaced = |kind: &GroupKind| Some(catalog.preferred(kind)?.namespaced);
        let namespace = self.namespace_or(connection.cluster.default_namespace());
        let mut blueprint = loaded.resolve(namespace, &is_namespaced)?;
        let project = loaded.project().filter(|it| it.has_contexts());
        let inputs = blueprint.inputs.get_or_insert_default();
        inputs.arguments = Arguments {
            env: project.map(|it| it.context().name.clone()),
            cluster: Some(destination::without_login(connection.cluster.server())),
            ..self.flags_of(loaded)?
        };
        Ok(blueprint)
    }

    async fn read(
        &self,
        workflow: &Workflow,
        kubectl: Option<PathBuf>,
        secrets: Secrets,
        reach: Reach,
    ) -> Result<LoadedFiles> {
        let (path, buffered) = (self.path(), self.buffered(workflow).await?);
        let reader = match (&workflow.sync, reach) {
            (Some(sync), _) => Some(sync.reader.clone()),
            (None, Reach::Cluster) => Some(LiveReader::new(workflow, self.context()?)),
            (None, Reach::Offline) => None,
        };
        let as_live = |it: Arc<LiveReader>| -> Live { Arc::new(move |id: &ObjectId| it.read(id)) };
        let sops = decryptor(workflow);
        let options = Options {
            values_files: match self.recorded_values {
                Some(_) => Vec::new(),
                None => buffered.values_files.clone(),
            },
            recorded_values: self.recorded_values.as_ref().map(Value::to_string),
            stdin: buffered.stdin.clone(),
            is_recorded: self.are_recorded,
            name: self.name.clone(),
            set: self.set.clone(),
            unset_is_empty: self.allow_unset,
            fallback_kubectl: kubectl,
            context: self.env.clone(),
            via_flux: self.via_flux,
            reads_vaults: secrets == Secrets::Read || self.shows_secrets,
            decrypts_values: reach == Reach::Cluster,
            sops: sops.clone(),
            live: reader.clone().map(as_live),
            leaves_kustomizations: self.leaves_kustomizations,
            build_cache: tools::cache_dir().ok().map(|it| it.join(BUILDS)),
            ..Options::default()
        };
        let options = match &workflow.sync {
            Some(sync) => sync.confine(options),
            None => options,
        };
        let load = move |fetch: &Fetch<'_>| load_fetching(&path, &options, fetch);
        match fetch::reading(workflow, "reading the files", load).await {
            Err(Failure::Files(found)) => Err(mistakes::failure(found, &sops, reader.as_deref())),
            other => other,
        }
    }
}

/// Reports the warnings of a load, whether or not it has succeeded.
pub fn report_warnings(loaded: Result<LoadedFiles>, workflow: &Workflow) -> Result<LoadedFiles> {
    let warnings = match &loaded {
        Ok(loaded) => loaded.warnings(),
        Err(Failure::Files(mistakes)) => mistakes.warnings(),
        Err(_) => &[],
    };
    for warning in warnings {
        workflow.emit(Event::FileWarning(warning.clone()));
    }
    loaded
}

/// With `--sandbox`, it installs `sops` when a file needs that and it is missing.
fn decryptor(workflow: &Workflow) -> Decryptor {
    let install = || (tools::sops().map(|it| it.join("sops"))).map_err(|it| it.to_string());
    match workflow.target.sandbox {
        true => Decryptor::installing(install),
        false => Decryptor::default(),
    }
}

fn merged(files: &[PathBuf], sops: &Decryptor) -> Result<Option<Value>> {
    let mut all = ChartValues::new();
    for file in files {
        let mut bytes = pipes::read(file)?;
        if let Some(found) = Format::of_content(&bytes) {
            let format = if found.is_json() { Format::Json } else { found };
            let refusal = |error: windlass_sops::Error| {
                Failure::Usage(format!("{}: {error}", file.display()))
            };
            bytes = sops.decrypt(&bytes, format, None, true).map_err(refusal)?;
        }
        let text = encoding_rs::UTF_8.decode(&bytes).0;
        merge_values(&mut all, &read_values(&text, &file.to_string_lossy())?);
    }
    Ok(unless_empty(all.into()))
}
