//! An in-memory index of all that admission needs. While a watch is broken the last state stays.

use std::{collections::HashMap, convert::Infallible, sync::Arc, time::Duration};

use tokio::{sync::watch, time::Instant};
use windlass_engine::{
    Cluster, Object,
    cluster::Query,
    controller::{Next, Reconcile, run},
    kinds,
    watch::Observer,
};

use super::{
    owners::{OwnerChain, Owners},
    required::{self, Requirement},
};
use crate::{Defaults, Proxy, default_image, inject::FIRST_WITH_NATIVE_SIDECARS};

/// An upgrade of the control plane cannot be watched for.
const VERSION_INTERVAL: Duration = Duration::from_secs(600);

/// The index or, until there has been one, the reason why not.
pub(super) type Indexed = watch::Receiver<Result<Arc<Index>, String>>;

/// The AuthProxyWorkloads of the cluster by namespace, and the defaults for injection.
pub(super) struct Index {
    pub defaults: Defaults,
    /// Only those with an AuthProxyWorkload that is not being deleted.
    pub namespaces: HashMap<String, Namespace>,
    pub required: Vec<Requirement>,
}

/// The AuthProxyWorkloads of one namespace, and its cache of owners.
pub(super) struct Namespace {
    proxies: Vec<Arc<Proxy>>,
    owners: Arc<Owners>,
    selects_owners: bool,
}

impl Namespace {
    pub fn proxies(&self) -> impl Iterator<Item = &Proxy> {
        self.proxies.iter().map(Arc::as_ref)
    }

    /// The owners of an object, if any of them could be selected.
    pub async fn lineage(&self, object: &Object) -> OwnerChain {
        match self.selects_owners {
            true => self.owners.of(object).await,
            false => OwnerChain::default(),
        }
    }
}

pub(super) async fn follow(
    cluster: Cluster,
    index: watch::Sender<Result<Arc<Index>, String>>,
) -> Infallible {
    run(IndexReconciler {
        observer: Observer::new(&cluster),
        index,
        last: None,
        version: None,
    })
    .await
}

/// Keeps the index current.
struct IndexReconciler {
    index: watch::Sender<Result<Arc<Index>, String>>,
    observer: Observer,
    last: Option<Arc<Index>>,
    /// The server's, and when it was asked for.
    version: Option<((u32, u32), Instant)>,
}

impl Reconcile for IndexReconciler {
    type Error = String;

    fn observer(&self) -> &Observer {
        &self.observer
    }

    async fn reconcile(&mut self) -> Result<Next, String> {
        let read = self.read().await;
        if read.is_ok() || self.last.is_none() {
            self.index.send_modify(|index| *index = read.clone());
        }
        self.last = Some(read?);
        Ok(Next::Wait(Some(Instant::now() + VERSION_INTERVAL)))
    }
}

impl IndexReconciler {
    async fn read(&mut self) -> Result<Arc<Index>, String> {
        let query = Query::all(&crate::resource());
        self.observer.prefetch(&query);
        let defaults = Defaults {
            native_sidecars: self.version().await? >= FIRST_WITH_NATIVE_SIDECARS,
            image: self.image().await?,
        };
        let view = self.observer.view(&query).await;
        let view = view.map_err(|error| format!("cannot watch AuthProxyWorkloads: {error}"))?;
        let namespaces = self.arrange(view.all());
        Ok(Arc::new(Index {
            defaults,
            required: required::of(namespaces.values().flat_map(Namespace::proxies)),
            namespaces,
        }))
    }

    async fn version(&mut self) -> Result<(u32, u32), String> {
        let known = match self.version {
            Some((version, asked)) if asked.elapsed() < VERSION_INTERVAL => return Ok(version),
            known => known.map(|(version, _)| version),
        };
        let answer = self.observer.cluster().version().await;
        let version = answer.or_else(|error| known.ok_or(error.to_string()))?;
        self.version = Some((version, Instant::now()));
        Ok(version)
    }

    async fn image(&self) -> Result<String, String> {
        match (default_image::read(&self.observer).await, &self.last) {
            (Ok(Some(default)), _) => Ok(default.image),
            (_, Some(last)) => Ok(last.defaults.image.clone()),
            (Ok(None), None) => Err("the default proxy image is not recorded yet".to_owned()),
            (Err(error), None) => Err(format!("cannot watch the default proxy image: {error}")),
        }
    }

    /// Parses only what has changed. The controller reports what cannot be parsed.
    fn arrange(&self, objects: Vec<Arc<Object>>) -> HashMap<String, Namespace> {
        let before = self.last.iter().flat_map(|it| it.namespaces.values());
        let parsed: HashMap<_, _> = (before.flat_map(|it| &it.proxies))
            .map(|it| (Arc::as_ptr(&it.object), it))
            .collect();
        let mut namespaces = HashMap::new();
        for object in objects.iter().filter(|it| !it.is_terminating()) {
            let known = parsed.get(&Arc::as_ptr(object)).map(|it| Arc::clone(it));
            let Some(proxy) = known.or_else(|| Proxy::read(object.clone()).ok().map(Arc::new))
            else {
                continue;
            };
            let namespace = (namespaces.entry(object.namespace().to_owned()))
                .or_insert_with(|| self.empty_namespace(object.namespace()));
            if let Some(kind) = proxy.kind.clone().filter(|kind| *kind != kinds::POD) {
                namespace.owners.expect(&kind);
                namespace.selects_owners = true;
            }
            namespace.proxies.push(proxy);
        }
        namespaces
    }

    fn empty_namespace(&self, name: &str) -> Namespace {
        let before = self.last.as_ref().and_then(|it| it.namespaces.get(name));
        let fresh = || Arc::new(Owners::new(self.observer.cluster(), name));
        Namespace {
            proxies: Vec::new(),
            owners: before.map_or_else(fresh, |it| it.owners.clone()),
            selects_owners: false,
        }
    }
}
