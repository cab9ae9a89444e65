//! The arguments that say which files to read and how, and the reading of them.

use std::path::PathBuf;

use clap::{Args, ValueEnum};
use windlass_api::{Arguments, Assignments, Blueprint, names};
use windlass_blueprint::{Diagnostics, Options};
use windlass_deploy::frontend::{LoadedFiles, load_fetching};
use windlass_engine::GroupKind;
use windlass_sandbox::daemon;
use windlass_windsor::{Context, Project};

use crate::{
    connection::{self, Connecting, Connection},
    destination,
    failure::Failure,
    output::Message,
    project::{aim, elsewhere, fetch},
    session::Session,
    suggest,
};

/// The namespace where there is no kubeconfig to name one, and in the sandbox.
pub const DEFAULT_NAMESPACE: &str = "default";

#[derive(Args)]
pub struct Files {
    /// A Windsor project, a folder with blueprint.yaml, a kustomization, or a file or folder of manifests
    pub path: Option<PathBuf>,
    /// The blueprint's name [default: the one in the files]
    #[arg(long, value_parser = clap::builder::NonEmptyStringValueParser::new())]
    pub name: Option<String>,
    /// The namespace of objects that name none [default: the kubeconfig's]
    #[arg(short, long)]
    pub namespace: Option<String>,
    /// The context of a Windsor project [default: its current one, else local]
    #[arg(long, value_name = "CONTEXT")]
    pub env: Option<String>,
    /// What applies the components' objects
    #[arg(long, default_value = "direct")]
    via: Via,
    /// Set a variable or a project's value, above every other source; can be repeated
    #[arg(long, value_name = "NAME=VALUE", value_parser = assignment)]
    set: Vec<(String, String)>,
    /// Take a variable that nothing supplies as empty, and not as a mistake
    #[arg(long)]
    allow_unset: bool,
    /// Drop a --set of the last up on purpose, so that the files decide; can be repeated
    #[arg(long, value_name = "NAME", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    unset: Vec<String>,
    /// The flags above were completed from the blueprint's records.
    #[arg(skip)]
    are_recorded: bool,
}

#[derive(Args)]
pub struct Only {
    /// Only these components, and what they need or, going down, what needs them; Terraform is not run
    #[arg(id = "only", long = "only", value_name = "COMPONENT", value_delimiter = ',', value_parser = clap::builder::NonEmptyStringValueParser::new())]
    pub names: Vec<String>,
}

impl Only {
    pub fn is_given(&self) -> bool {
        !self.names.is_empty()
    }

    /// Refuses a name that the files do not declare.
    pub fn check(&self, loaded: &LoadedFiles) -> Result<(), Failure> {
        let is_declared = |name: &&String| {
            loaded
                .components()
                .any(|it| it == *name || names::record(loaded.name(), it) == **name)
        };
        match self.names.iter().find(|it| !is_declared(it)) {
            Some(name) => Err(Failure::Usage(format!(
                "--only: {} has no component {name:?}; `windlass graph` lists them",
                loaded.name()
            ))),
            None => Ok(()),
        }
    }
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Via {
    /// Windlass itself
    Direct,
    /// Flux, from the objects that Windsor would write
    Flux,
}

/// Whether `secret()` is read. Only what applies needs it.
#[derive(Clone, Copy, PartialEq)]
pub enum Vaults {
    Open,
    Shut,
}

fn assignment(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text.split_once('=').ok_or("expected NAME=VALUE")?;
    Ok((name.to_owned(), value.to_owned()))
}

impl Files {
    /// The project's context that they are, if they are one.
    pub fn context(&self) -> Result<Option<Context>, Failure> {
        Ok(Context::find(&self.path(), self.env.as_deref())?)
    }

    pub fn path(&self) -> PathBuf {
        self.path.clone().unwrap_or_else(|| ".".into())
    }

    /// The flags, as a record holds them.
    pub fn flags(&self) -> Result<Arguments, Failure> {
        let mut set = Assignments::new();
        for (name, value) in &self.set {
            // A project's value replaces all that was set below it.
            set.retain(|it, _| !it.strip_prefix(name).is_some_and(|it| it.starts_with('.')));
            set.insert(name.clone(), value.clone());
        }
        if let Some(name) = self.unset.iter().find(|it| set.contains_key(*it)) {
            return Err(Failure::Usage(format!("{name} has both --set and --unset")));
        }
        Ok(Arguments {
            set,
            unset: self.unset.iter().cloned().collect(),
            allow_unset: self.allow_unset,
            namespace: self.namespace.clone(),
            are_recorded: self.are_recorded,
            ..Arguments::default()
        })
    }

    /// Goes on as if these had been the flags.
    pub fn take_on(&mut self, flags: Arguments) {
        self.set = flags.set.into_iter().collect();
        (self.allow_unset, self.namespace) = (flags.allow_unset, flags.namespace);
        self.are_recorded = flags.are_recorded;
    }

    /// The words that name these files again for `down`, which finds the values of `--set` in the records.
    pub fn arguments(&self, project: &Project) -> String {
        let mut words = vec![suggest::path(&self.path())];
        words.extend(
            project
                .has_contexts()
                .then(|| format!("--env {}", project.context().name)),
        );
        words.extend(
            self.name
                .as_ref()
                .map(|it| format!("--name={}", suggest::quote(it))),
        );
        words.extend(
            self.namespace
                .as_ref()
                .map(|it| format!("--namespace={}", suggest::quote(it))),
        );
        words.extend((self.via == Via::Flux).then(|| "--via flux".to_owned()));
        words.join(" ")
    }

    /// Names the cluster and begins to connect while the files are read, unless they have a say in which it is.
    pub fn connect_early(&self, session: &Session) -> Result<Option<Connecting>, Failure> {
        self.flags()?;
        let Some(context) = self.context()? else {
            destination::announce(&session.global, session);
            return Ok(Some(Connecting::begin(session)));
        };
        if let Some(global) = aim::if_certain(&session.global, &context) {
            destination::announce(&global, session);
        }
        Ok(None)
    }

    /// Names the cluster and connects, for a run that goes by the records alone.
    pub async fn connect_without_files(&self, session: &Session) -> Result<Connection, Failure> {
        self.flags()?;
        destination::announce(&session.global, session);
        Connecting::begin(session).finish(session).await
    }

    /// Reads and checks the files, and prints their warnings.
    pub async fn load(&self, session: &Session, vaults: Vaults) -> Result<LoadedFiles, Failure> {
        let loaded = self.load_quietly(session, vaults).await;
        // What is going to be applied says where, before Terraform runs, unless that has yet to make the cluster.
        if let (Ok(loaded), Vaults::Open) = (&loaded, vaults)
            && let Some(project) = loaded.project().filter(|it| it.has_contexts())
            && !aim::has_maker(loaded)
            && let Ok(global) = aim::at(&session.global, project.context(), false)
        {
            destination::announce(&global, session);
        }
        self.with_warnings(loaded, session)
    }

    /// The same, but it prints no warnings.
    pub async fn load_quietly(
        &self,
        session: &Session,
        vaults: Vaults,
    ) -> Result<LoadedFiles, Failure> {
        let sandbox = session.global.sandbox;
        let running = sandbox.then(daemon::running).flatten();
        let kubectl = running.map(|running| running.tools.path("kubectl"));
        match self.read(session, kubectl, vaults).await {
            // Only files that need it are worth a download before their mistakes are shown.
            Err(Failure::Files(mistakes)) if sandbox && lack_a_builder(&mistakes) => {
                let tools = connection::fetch_tools(session).await?;
                self.read(session, Some(tools.path("kubectl")), vaults)
                    .await
            }
            loaded => loaded,
        }
    }

    /// Prints the warnings of a load.
    pub fn with_warnings(
        &self,
        loaded: Result<LoadedFiles, Failure>,
        session: &Session,
    ) -> Result<LoadedFiles, Failure> {
        let warnings = match &loaded {
            Ok(loaded) => loaded.warnings(),
            Err(Failure::Files(mistakes)) => mistakes.warnings(),
            Err(_) => &[],
        };
        for warning in warnings {
            session.output.send(Message::Doubt(warning.clone()));
        }
        loaded
    }

    /// Finishes the connection, and gives each object its namespace in that cluster.
    pub async fn place(
        &self,
        loaded: &LoadedFiles,
        connecting: Connecting,
        session: &Session,
    ) -> Result<(Blueprint, Connection), Failure> {
        // No sandbox is started for bad input.
        if connecting.starts_sandbox() {
            loaded.resolve(self.namespace_or(DEFAULT_NAMESPACE), &|_| None)?;
        }
        destination::announce(connecting.global(), session);
        let connection = connecting.finish(session).await?;
        elsewhere::warn(loaded, &connection, session).await;
        Ok((self.resolve(loaded, &connection)?, connection))
    }

    pub fn resolve(
        &self,
        loaded: &LoadedFiles,
        connection: &Connection,
    ) -> Result<Blueprint, Failure> {
        let catalog = &connection.catalog;
        let is_namespaced = |kind: &GroupKind| Some(catalog.preferred(kind)?.namespaced);
        let namespace = self.namespace_or(connection.cluster.default_namespace());
        let mut blueprint = loaded.resolve(namespace, &is_namespaced)?;
        let project = loaded.project().filter(|it| it.has_contexts());
        blueprint.inputs.get_or_insert_default().arguments = Arguments {
            env: project.map(|it| it.context().name.clone()),
            cluster: Some(destination::without_login(connection.cluster.server())),
            ..self.flags()?
        };
        Ok(blueprint)
    }

    pub fn namespace_or<'a>(&'a self, default: &'a str) -> &'a str {
        let default = Some(default).filter(|default| !default.is_empty());
        let namespace = self.namespace.as_deref().or(default);
        namespace.unwrap_or(DEFAULT_NAMESPACE)
    }

    async fn read(
        &self,
        session: &Session,
        kubectl: Option<PathBuf>,
        vaults: Vaults,
    ) -> Result<LoadedFiles, Failure> {
        let path = self.path();
        let options = Options {
            name: self.name.clone(),
            set: self.set.clone(),
            unset_is_empty: self.allow_unset,
            fallback_kubectl: kubectl,
            context: self.env.clone(),
            via_flux: self.via == Via::Flux,
            reads_vaults: vaults == Vaults::Open,
        };
        fetch::reading(session, "reading the files", move |fetch| {
            load_fetching(&path, &options, fetch)
        })
        .await
    }
}

fn lack_a_builder(mistakes: &Diagnostics) -> bool {
    let mut messages = mistakes.iter().map(|mistake| &mistake.message);
    messages.any(|message| message.contains("needs kustomize or kubectl"))
}
