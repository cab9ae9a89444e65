//! The arguments that say which files to read and how, and the reading of them.

use std::path::PathBuf;

use clap::Args;
use windlass_blueprint::{Diagnostics, Loaded, Options};
use windlass_component::api::Blueprint;
use windlass_engine::GroupKind;
use windlass_sandbox::daemon;

use crate::{
    connection::{self, Connecting, Connection},
    failure::Failure,
    output::Message,
    session::Session,
};

/// The namespace where there is no kubeconfig to name one, and in the sandbox.
pub const DEFAULT_NAMESPACE: &str = "default";

#[derive(Args)]
pub struct Files {
    /// A folder with blueprint.yaml, a kustomization, or a file or folder of manifests
    pub path: Option<PathBuf>,
    /// The blueprint's name [default: the one in the files]
    #[arg(long, value_parser = clap::builder::NonEmptyStringValueParser::new())]
    pub name: Option<String>,
    /// The namespace of objects that name none [default: the kubeconfig's]
    #[arg(short, long)]
    pub namespace: Option<String>,
    /// Set a variable, above every other source; can be repeated
    #[arg(long, value_name = "NAME=VALUE", value_parser = assignment)]
    set: Vec<(String, String)>,
    /// Take a variable that nothing supplies as empty, and not as a mistake
    #[arg(long)]
    allow_unset: bool,
}

fn assignment(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text.split_once('=').ok_or("expected NAME=VALUE")?;
    Ok((name.to_owned(), value.to_owned()))
}

impl Files {
    /// Reads and checks the files, and prints their warnings.
    pub async fn load(&self, session: &Session) -> Result<Loaded, Failure> {
        let sandbox = session.global.sandbox;
        let running = sandbox.then(daemon::running).flatten();
        let kubectl = running.map(|running| running.tools.path("kubectl"));
        let loaded = match self.read(session, kubectl).await {
            // Only files that need it are worth a download before their mistakes are shown.
            Err(Failure::Files(mistakes)) if sandbox && lack_a_builder(&mistakes) => {
                let tools = connection::fetch_tools(session).await?;
                self.read(session, Some(tools.path("kubectl"))).await
            }
            loaded => loaded,
        };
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
        loaded: Loaded,
        connecting: Connecting,
        session: &Session,
    ) -> Result<(Blueprint, Connection), Failure> {
        // No sandbox is started for bad input.
        if connecting.starts_sandbox() {
            loaded.resolve(self.namespace_or(DEFAULT_NAMESPACE), &|_| None)?;
        }
        let connection = connecting.finish(session).await?;
        let catalog = &connection.catalog;
        let is_namespaced = |kind: &GroupKind| Some(catalog.preferred(kind)?.namespaced);
        let namespace = self.namespace_or(connection.cluster.default_namespace());
        Ok((loaded.resolve(namespace, &is_namespaced)?, connection))
    }

    pub fn namespace_or<'a>(&'a self, default: &'a str) -> &'a str {
        let default = Some(default).filter(|default| !default.is_empty());
        let namespace = self.namespace.as_deref().or(default);
        namespace.unwrap_or(DEFAULT_NAMESPACE)
    }

    async fn read(&self, session: &Session, kubectl: Option<PathBuf>) -> Result<Loaded, Failure> {
        let path = self.path.clone().unwrap_or_else(|| ".".into());
        let options = Options {
            name: self.name.clone(),
            set: self.set.clone(),
            unset_is_empty: self.allow_unset,
            fallback_kubectl: kubectl,
        };
        let load = move || windlass_blueprint::load(&path, &options);
        session.stopper.blocking("reading the files", load).await
    }
}

fn lack_a_builder(mistakes: &Diagnostics) -> bool {
    let mut messages = mistakes.iter().map(|mistake| &mistake.message);
    messages.any(|message| message.contains("needs kustomize or kubectl"))
}
