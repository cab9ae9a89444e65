//! Deletes what earlier releases, and an image registry that is off, have left behind.

use std::{collections::HashMap, sync::Arc};

use jiff::Timestamp;
use serde_json::json;
use windlass_component::{Error, Result};
use windlass_engine::{
    Cluster, Object, ObjectId, Resource,
    backoff::{earliest, instant_of},
    cluster::{Patch, Query},
    controller::{Harness, Meter, Next, Reconcile},
    kinds,
    watch::Observer,
};

use super::{
    log_failure,
    reading::{self, alive, resource},
};
use crate::{
    api::setting,
    config::Capabilities,
    manager::Manager,
    objects,
    pull_secrets::{Verdict, decide, name_for, pulls_with},
};

async fn delete(cluster: &Cluster, live: &Object) -> Result<()> {
    cluster.delete(&resource(&live.id()), live).await?;
    tracing::info!(object = %live.id(), "deleted a leftover");
    Ok(())
}

/// A sort of leftover. Each has a reconciler of its own, so that a failure of one does not hold up the other.
pub enum Leftovers {
    /// A Role and its binding, and the DaemonSet that the Deployment has replaced.
    Retired,
    /// The pull Secrets of a registry that is off.
    PullSecrets,
}

/// Deletes one sort of leftover.
pub struct LeftoverReconciler<'a> {
    harness: &'a Harness,
    observer: Observer,
    leftovers: Leftovers,
}

impl<'a> LeftoverReconciler<'a> {
    pub fn new(harness: &'a Harness, leftovers: Leftovers) -> Self {
        Self {
            harness,
            observer: Observer::new(&harness.cluster),
            leftovers,
        }
    }
}

impl Reconcile for LeftoverReconciler<'_> {
    type Error = Error;

    fn observer(&self) -> &Observer {
        &self.observer
    }

    async fn reconcile(&mut self) -> Result<Next> {
        match self.leftovers {
            Leftovers::Retired => delete_retired(&self.observer).await,
            Leftovers::PullSecrets => delete_pull_secrets(&self.observer).await,
        }
    }

    fn report(&mut self, error: &Error) {
        log_failure(error);
    }

    fn meter(&self) -> Option<&Meter> {
        Some(&self.harness.meter)
    }
}

async fn delete_retired(observer: &Observer) -> Result<Next> {
    let main = Manager::Main;
    let deployment = alive(observer, &main.deployment()).await?;
    let has_pod = deployment.is_some_and(|it| it.number("/status/availableReplicas") > Some(0));
    let daemons = has_pod.then(|| main.id(kinds::DAEMON_SET, main.name()));
    for id in objects::retired().into_iter().chain(daemons) {
        if let Some(live) = alive(observer, &id).await? {
            delete(observer.cluster(), &live).await?;
        }
    }
    Ok(Next::Wait(None))
}

fn secrets() -> Query {
    Query::all(&Resource::built_in(kinds::SECRET)).metadata()
}

fn pods() -> Query {
    Query::all(&Resource::built_in(kinds::POD)).only(&["/spec/imagePullSecrets"])
}

/// It watches accounts, Secrets and pods only while the registry is off.
async fn delete_pull_secrets(observer: &Observer) -> Result<Next> {
    let capabilities = reading::capabilities(observer).await.ok().flatten();
    if !capabilities.is_some_and(|it| it.is_registry_surely_off()) {
        return Ok(Next::Wait(None));
    }
    let accounts = Query::all(&Resource::built_in(kinds::SERVICE_ACCOUNT));
    let accounts = accounts.only(&["/secrets", "/imagePullSecrets"]);
    let accounts = observer.view(&accounts).await?;
    let mut wake_at = None;
    let mut by_namespace: Option<HashMap<String, Vec<Arc<Object>>>> = None;
    for account in accounts.all().iter().filter(|it| name_for(it).is_some()) {
        let secrets = observer.view(&secrets()).await?;
        let all = match by_namespace.take() {
            Some(all) => all,
            None => pods_by_namespace(observer).await?,
        };
        let near = by_namespace.insert(all).get(account.namespace());
        let secret =
            |name: &str| secrets.get(&ObjectId::new(kinds::SECRET, account.namespace(), name));
        let is_used = |name: &str| near.into_iter().flatten().any(|it| pulls_with(it, name));
        match decide(account, secret, is_used, Timestamp::now()) {
            Verdict::Keep => {}
            Verdict::Until(due) => wake_at = earliest(wake_at, Some(instant_of(due))),
            Verdict::Remove(_) => remove(observer.cluster(), account).await?,
        }
    }
    Ok(Next::Wait(wake_at))
}

async fn pods_by_namespace(observer: &Observer) -> Result<HashMap<String, Vec<Arc<Object>>>> {
    let mut all: HashMap<_, Vec<_>> = HashMap::new();
    for pod in observer.view(&pods()).await?.all() {
        all.entry(pod.namespace().to_owned()).or_default().push(pod);
    }
    Ok(all)
}

/// Judges again by what the server says now, as any of the watches may be behind.
async fn remove(cluster: &Cluster, account: &Object) -> Result<()> {
    let get = async |id: ObjectId| cluster.get(&resource(&id), &id.namespace, &id.name).await;
    let version = get(setting("ClusterVersion", "version")).await?;
    let version = version.unwrap_or_default();
    let registry = get(setting("ClusterOperator", "image-registry")).await?;
    let is_off =
        Capabilities::of(&version, registry.as_ref()).is_ok_and(|it| it.is_registry_surely_off());
    let Some(account) = get(account.id()).await?.filter(|_| is_off) else {
        return Ok(());
    };
    let secrets = cluster.list(&secrets().within(account.namespace())).await?;
    let pods = cluster.list(&pods().within(account.namespace())).await?;
    let secret = |name: &str| {
        Some(Arc::new(
            secrets.iter().find(|it| it.name() == name)?.clone(),
        ))
    };
    let is_used = |name: &str| pods.iter().any(|it| pulls_with(it, name));
    let Verdict::Remove(going) = decide(&account, secret, is_used, Timestamp::now()) else {
        return Ok(());
    };
    for secret in going {
        delete(cluster, &secret).await?;
    }
    let others = |pointer| {
        let listed = account.list(pointer).iter();
        Vec::from_iter(listed.filter(|it| it["name"].as_str() != name_for(&account)))
    };
    let change =
        json!({"secrets": others("/secrets"), "imagePullSecrets": others("/imagePullSecrets")});
    let (accounts, patch) = (resource(&account.id()), Patch::unchanged(&account, change));
    cluster.patch(&accounts, &account, patch).await?;
    Ok(())
}
