//! Reads every input by watch.

use std::sync::Arc;

use windlass_engine::{Object, ObjectId, Resource, Result, cluster::Query, kinds, watch::Observer};

use crate::{
    Release,
    api::{CONFIG_NAMESPACE, INFRA_NAMESPACE, LogLevel, NAME, OPERATOR_NAMESPACE, setting},
    config::{Capabilities, Source, Sources},
    objects::{CLIENT_CA, Inputs, MASTER_LABEL},
};

pub fn resource(id: &ObjectId) -> Resource {
    match kinds::is_built_in(&id.kind.group) {
        true => Resource::built_in(id.kind.clone()),
        false => Resource::cluster_scoped(id.kind.clone()),
    }
}

/// One object, whose kind need not exist.
pub async fn one(observer: &Observer, id: &ObjectId) -> Result<Option<Arc<Object>>> {
    match kinds::is_built_in(&id.kind.group) {
        true => observer.one(&resource(id), id).await,
        false => observer.one_if_defined(&resource(id), id).await,
    }
}

async fn source(observer: &Observer, id: ObjectId) -> Source {
    let found = one(observer, &id).await;
    found.map_err(|error| format!("cannot read {id}: {error}"))
}

/// One object that is not being deleted.
pub async fn alive(observer: &Observer, id: &ObjectId) -> Result<Option<Arc<Object>>> {
    Ok(one(observer, id).await?.filter(|it| !it.is_terminating()))
}

pub async fn is_usable(observer: &Observer, namespace: &str) -> Result<bool> {
    let id = ObjectId::new(kinds::NAMESPACE, "", namespace);
    Ok(alive(observer, &id).await?.is_some())
}

pub async fn capabilities(observer: &Observer) -> Result<Option<Capabilities>, String> {
    let version = source(observer, setting("ClusterVersion", "version")).await?;
    let registry = source(observer, setting("ClusterOperator", "image-registry")).await?;
    version
        .map(|it| Capabilities::of(&it, registry.as_deref()))
        .transpose()
}

pub async fn sources(observer: &Observer) -> Sources {
    let of = |kind| source(observer, setting(kind, "cluster"));
    let name = format!("{NAME}-images");
    let images = ObjectId::new(kinds::CONFIG_MAP, OPERATOR_NAMESPACE, name);
    Sources {
        image: of("Image").await,
        network: of("Network").await,
        images: source(observer, images).await,
        build: of("Build").await,
        api_server: of("APIServer").await,
        feature_gate: of("FeatureGate").await,
        capabilities: capabilities(observer).await,
    }
}

/// The source of both copies of `client-ca`.
pub fn client_ca() -> ObjectId {
    ObjectId::new(kinds::CONFIG_MAP, "openshift-kube-apiserver", CLIENT_CA)
}

/// Fails if any is unknown, for its absence would drop a copy or a variable.
pub async fn inputs(
    observer: &Observer,
    release: &Release,
    log_level: LogLevel,
) -> Result<Inputs, String> {
    let proxy = source(observer, setting("Proxy", "cluster")).await?;
    let trusted = proxy.as_ref().map(|it| it.text("/spec/trustedCA/name"));
    let masters =
        Query::all(&Resource::built_in(kinds::NODE)).labelled(&format!("{MASTER_LABEL}="));
    let masters = observer.view(&masters.metadata()).await;
    let has_infra = is_usable(observer, INFRA_NAMESPACE).await;
    let masters = masters.map_err(|error| format!("cannot read the Nodes: {error}"))?;
    Ok(Inputs {
        release: release.clone(),
        log_level,
        masters: masters.all().len(),
        client_ca: source(observer, client_ca()).await?,
        user_ca: match trusted.filter(|it| !it.is_empty()) {
            Some(name) => {
                let id = ObjectId::new(kinds::CONFIG_MAP, CONFIG_NAMESPACE, name);
                source(observer, id).await?
            }
            None => None,
        },
        has_infra: has_infra.map_err(|error| format!("cannot read {INFRA_NAMESPACE}: {error}"))?,
        proxy,
    })
}
