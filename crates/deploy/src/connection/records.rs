//! Chooses the client for a blueprint's records: the whole cluster's, or one that is confined to a namespace.

use futures::{
    FutureExt,
    future::{BoxFuture, Shared},
};
use tokio::task::{self, AbortHandle};
use windlass_api::Blueprint;
use windlass_component::{
    event::Direction,
    location::{Location, NamespaceIndex, Search},
    run::Target,
};
use windlass_engine::{Cluster, Error};

use crate::{
    Connection, Files, Request, Result, Workflow,
    load::Secrets,
    prepare::{Mode, Prepared},
};

const READING: &str = "reading the records";

/// The list of the blueprints that namespaces keep. It is sent together with discovery, and so delays nothing.
pub type PendingIndex = Shared<BoxFuture<'static, Result<NamespaceIndex, Error>>>;

pub fn read_index(cluster: &Cluster) -> (PendingIndex, AbortHandle) {
    let cluster = cluster.clone();
    let task = task::spawn(async move { NamespaceIndex::read(&cluster).await });
    let abort = task.abort_handle();
    let answer = task.map(|it| it.unwrap_or_else(|error| Err(Error::Unknown(error.to_string()))));
    (answer.boxed().shared(), abort)
}

/// What the index of all namespaces says of a blueprint.
enum Indexed {
    /// No namespace keeps it, and the user has rights in all of them.
    Nowhere,
    Somewhere(NamespaceIndex),
    Forbidden,
}

impl Indexed {
    async fn of(connection: &Connection, name: Option<&str>, workflow: &Workflow) -> Result<Self> {
        let Some(pending) = connection.index.clone() else {
            return Ok(Self::Nowhere);
        };
        let answer = pending.map(|answer| match answer {
            Ok(index) if index.namespaces(name).is_empty() => Ok(Self::Nowhere),
            Ok(index) => Ok(Self::Somewhere(index)),
            Err(error @ Error::Refused(_)) if !error.is_transient() => Ok(Self::Forbidden),
            Err(error) => Err(error),
        });
        workflow.stopper.guard(READING, answer).await
    }

    fn index(&self) -> Option<&NamespaceIndex> {
        match self {
            Self::Somewhere(index) => Some(index),
            _ => None,
        }
    }
}

fn client_for(connection: &Connection, location: &Location) -> Cluster {
    match location {
        Location::Cluster => connection.cluster.clone(),
        Location::Namespace(namespace) | Location::NewInNamespace(namespace) => {
            connection.cluster.confined_to(namespace)
        }
    }
}

/// A command that has found nothing must not seem to have looked everywhere.
fn warn_of_limits(workflow: &Workflow, namespace: &str) {
    workflow.warn(format!(
        "only the namespace {namespace} was searched, as this user may not read the cluster's records"
    ));
}

impl Prepared<'_> {
    /// The client for the records of these files. It refuses files that do not fit where those are, or can be, kept.
    pub async fn find_records(&self, connection: &Connection) -> Result<Cluster> {
        let (workflow, name) = (self.workflow, self.loaded.name());
        let indexed = Indexed::of(connection, Some(name), workflow).await?;
        if matches!(indexed, Indexed::Nowhere) {
            return Ok(connection.cluster.clone());
        }
        // The caller reports the mistakes in the files.
        let blueprint = self.resolve(connection).ok();
        let search = Search {
            uses_files: true,
            ..(self.request.files).search(connection, Some(name), blueprint.as_ref())
        };
        let found = search.run(&connection.cluster, indexed.index());
        let location = workflow.stopper.guard(READING, found).await?;
        match (&location, self.mode) {
            (Location::NewInNamespace(namespace), Mode::Up | Mode::PlanUp) => workflow.warn(format!(
                "{name} is kept in the namespace {namespace}, as this user has no right to the cluster's records, so no operator heals it; `up` repairs any drift"
            )),
            (Location::NewInNamespace(namespace), _) => warn_of_limits(workflow, namespace),
            (Location::Namespace(namespace), _) if indexed.index().is_some() => {
                workflow.note(&format!("The namespace {namespace} keeps the records of {name}"));
            }
            _ => {}
        }
        Ok(client_for(connection, &location))
    }
}

impl Request {
    /// Connects, and gives the client for the records of a teardown that reads no files.
    pub(crate) async fn connect_to_records(
        &self,
        workflow: &Workflow,
        target: &Target,
    ) -> Result<Cluster> {
        let connecting = self.files.connect_without_files(workflow).await?;
        if let Target::Blueprint(name) = target {
            connecting.read_ahead(name, Direction::Down);
        }
        let connection = connecting.finish(workflow).await?;
        let name = match target {
            Target::Blueprint(name) => Some(name.as_str()),
            Target::Component(name) => name.split_once('.').map(|it| it.0),
            Target::Files(blueprint) => Some(blueprint.name.as_str()),
        };
        let by_name = Files {
            name: name.map(str::to_owned),
            namespace: self.files.namespace.clone(),
            ..Files::default()
        };
        by_name.find_records(workflow, &connection, name).await
    }
}

impl Files {
    /// The client for the records of a blueprint, or of all, for a command that goes by the records alone.
    pub(crate) async fn find_records(
        &self,
        workflow: &Workflow,
        connection: &Connection,
        name: Option<&str>,
    ) -> Result<Cluster> {
        let (location, indexed) = self.locate_records(workflow, connection, name).await?;
        match (&location, name.zip(indexed.index())) {
            (Location::NewInNamespace(namespace), _) => warn_of_limits(workflow, namespace),
            (Location::Cluster, Some((name, index))) if !self.are_given() => {
                if let Some(namespace) = index.namespaces(Some(name)).first() {
                    workflow.note(&format!(
                        "The namespace {namespace} keeps a blueprint {name} of its own, which -n {namespace} selects"
                    ));
                }
            }
            _ => {}
        }
        Ok(client_for(connection, &location))
    }

    /// The same for an early look at the records, which reports nothing.
    pub(crate) async fn records_cluster(
        &self,
        workflow: &Workflow,
        connection: &Connection,
        name: &str,
    ) -> Result<Cluster> {
        let (location, _) = (self.locate_records(workflow, connection, Some(name))).await?;
        Ok(client_for(connection, &location))
    }

    async fn locate_records(
        &self,
        workflow: &Workflow,
        connection: &Connection,
        name: Option<&str>,
    ) -> Result<(Location, Indexed)> {
        let indexed = Indexed::of(connection, name, workflow).await?;
        if matches!(indexed, Indexed::Nowhere) {
            return Ok((Location::Cluster, indexed));
        }
        // The files' objects may name a namespace of their own. Files that are broken by now name none.
        let mut blueprint = None;
        if name.is_some() && (self.are_given() || self.name.is_none()) {
            let loaded = self.load_quietly(workflow, Secrets::Skip).await;
            blueprint = loaded.and_then(|it| self.resolve(&it, connection)).ok();
        }
        let search = self.search(connection, name, blueprint.as_ref());
        let found = search.run(&connection.cluster, indexed.index());
        let location = workflow.stopper.guard(READING, found).await?;
        Ok((location, indexed))
    }

    fn search<'a>(
        &'a self,
        connection: &'a Connection,
        blueprint: Option<&'a str>,
        files: Option<&'a Blueprint>,
    ) -> Search<'a> {
        Search {
            blueprint,
            namespace: self.namespace_or(connection.cluster.default_namespace()),
            is_given: self.namespace.is_some(),
            files,
            uses_files: false,
        }
    }
}
