//! The clients and caches that the reconcilers of one process share.

use std::{
    borrow::Cow,
    collections::HashSet,
    sync::{Arc, OnceLock},
};

use k8s_openapi::api::authentication::v1::UserInfo;
use tokio::sync::OnceCell;
use windlass_api::names::{BLUEPRINT_LABEL, COMPONENT_LABEL, SYSTEM_NAMESPACE};
use windlass_engine::{
    Cluster, ObjectId, Resource, cluster::Query, digest::Key, kinds, watch::Observer,
};
use windlass_rollout::{Source, Sources};

use crate::{
    Error, Result,
    event::{Action, Reporter},
    flux::FilesCommit,
    settled::SettledSources,
    store::{Record, Store, components},
};

/// The clusters, caches and reporter that every pass of a run or a controller works with.
#[derive(Clone)]
pub(crate) struct Context {
    /// Serves records and Leases.
    pub system: Cluster,
    /// Serves users' objects. It differs from `system` only in whom it acts as.
    pub target: Cluster,
    pub store: Arc<Store>,
    pub reporter: Reporter,
    pub settled: Arc<SettledSources>,
    pub sources: Arc<Sources>,
    /// Who this process is, once a deletion has had to ask. `None` if no binding can matter to it.
    pub identity: Arc<OnceCell<Option<UserInfo>>>,
    /// The Components whose stored objects this run is about to replace. Another may take an object from them.
    pub yielding: Arc<OnceLock<HashSet<String>>>,
    /// The commit that Flux must have fetched before it counts as having applied a run's files.
    pub commit: Arc<OnceLock<FilesCommit>>,
    /// The blueprint of a run. A controller has none.
    pub blueprint: Option<String>,
    /// Selects the objects of every Component in reach, so that one watch serves each kind.
    selector: String,
    /// For a writer that holds no Lease: the name and version of the one by which a run takes over.
    lease: Option<(String, Option<String>)>,
    /// The name, UID and generation of the record that such a writer works from.
    record: Option<(String, Option<String>, Option<i64>)>,
}

/// One pass over one Component: what it reads through, and the record that it keeps up to date.
pub(crate) struct Pass<'a> {
    pub context: &'a Context,
    pub observer: &'a Observer,
    pub record: &'a mut Record,
}

impl<'a> Pass<'a> {
    pub fn new(context: &'a Context, observer: &'a Observer, record: &'a mut Record) -> Self {
        Self {
            context,
            observer,
            record,
        }
    }

    pub async fn save_status(&mut self) -> Result<()> {
        self.context.store.save_status(self.record).await
    }

    /// Writes the status if a later run would need more of it in order to go on deleting.
    pub async fn save_deletion(&mut self) -> Result<()> {
        if self.record.status.deletion != self.record.written.deletion {
            self.save_status().await?;
        }
        Ok(())
    }

    pub fn report_deleted(&self, id: ObjectId) {
        (self.context.reporter).wrote(self.record.name(), Action::Deleted, id);
    }
}

impl Context {
    /// A context for the Components of one blueprint, or for any.
    pub fn new(cluster: &Cluster, reporter: &Reporter, blueprint: Option<&str>) -> Self {
        Self {
            system: cluster.clone(),
            target: cluster.clone(),
            store: Arc::new(Store::new(cluster)),
            reporter: reporter.clone(),
            settled: Arc::default(),
            sources: Arc::default(),
            identity: Arc::default(),
            yielding: Arc::default(),
            commit: Arc::default(),
            blueprint: blueprint.map(str::to_owned),
            selector: match blueprint {
                Some(name) => format!("{COMPONENT_LABEL},{BLUEPRINT_LABEL}={name}"),
                None => COMPONENT_LABEL.to_owned(),
            },
            lease: None,
            record: None,
        }
    }

    /// The objects of a kind that carry our labels.
    pub fn labelled(&self, resource: &Resource) -> Query {
        Query::all(resource).labelled(&self.selector)
    }

    /// A ConfigMap or Secret, no older than its Component last found it.
    pub async fn read_source(
        &self,
        observer: &Observer,
        key: &Key,
        id: &ObjectId,
    ) -> Result<Option<Arc<Source>>> {
        let version = self.settled.version(id);
        let read = self.sources.read(observer, key, id, version.as_deref());
        Ok(read.await?)
    }

    /// A context whose writes to users' objects are those of the record's service account, if it names one.
    pub fn acting_for(&self, record: &Record) -> Cow<'_, Self> {
        match &record.spec.service_account {
            Some(account) => Cow::Owned(Self {
                target: self.target.acting_as(&account.user()),
                ..self.clone()
            }),
            None => Cow::Borrowed(self),
        }
    }

    pub fn reporting_to(&self, reporter: Reporter) -> Self {
        Self {
            reporter,
            ..self.clone()
        }
    }

    /// A context that may write only while a Lease has this version, or with `None`, does not exist.
    pub fn while_lease_is(&self, name: &str, version: Option<String>) -> Self {
        Self {
            lease: Some((name.to_owned(), version)),
            ..self.clone()
        }
    }

    /// A context that may write only while the record's spec is unchanged too.
    pub fn for_record(&self, record: &Record) -> Self {
        let (name, metadata) = (record.name().to_owned(), &record.stored.metadata);
        Self {
            record: Some((name, metadata.uid.clone(), metadata.generation)),
            ..self.clone()
        }
    }

    /// Asks the server, not a cache, whether what a write is based on still holds. The holder of a Lease need not ask.
    pub async fn confirm(&self) -> Result<()> {
        let (Some((lease, version)), Some((name, uid, generation))) = (&self.lease, &self.record)
        else {
            return Ok(());
        };
        let (leases, components) = (Resource::built_in(kinds::LEASE), components());
        let (lease, record) = futures::try_join!(
            self.system.get(&leases, SYSTEM_NAMESPACE, lease),
            self.system.get(&components, "", name)
        )?;
        let holds = lease.as_ref().map(|it| it.resource_version()) == version.as_deref()
            && record.is_some_and(|it| {
                Some(it.uid()) == uid.as_deref() && it.generation() == *generation
            });
        holds.then_some(()).ok_or(Error::Superseded)
    }
}
