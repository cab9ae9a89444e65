//! The controllers' CRDs. They are in no inventory, for deleting one deletes all its objects.

use windlass_api::names::COMPONENT_LABEL;
use windlass_autopilot::api::K0S_STACK_LABEL;
use windlass_engine::{
    Cluster, Object, Resource,
    apply::{other_owner, takeover_patch},
    backoff::with_retries,
    cluster::{Precondition, Query},
    kinds,
    system::REVISION_ANNOTATION,
    watch::Observer,
};

use crate::{Controllers, Error, usage};

/// What an earlier operator's CRD has for its generator, and for the certificate of its conversion webhook.
const STALE_ANNOTATIONS: [&str; 5] = [
    "cert-manager.io/inject-apiserver-ca",
    "cert-manager.io/inject-ca-from",
    "cert-manager.io/inject-ca-from-secret",
    "controller-gen.kubebuilder.io/version",
    "service.beta.openshift.io/inject-cabundle",
];

/// The CRD's revision, or `None` if the CRD is not Windlass's.
pub fn revision(crd: &Object) -> Option<u64> {
    let revision = crd.annotation(REVISION_ANNOTATION)?.parse().ok();
    revision.filter(|_| !is_k0s(crd))
}

/// Whether the CRD is k0s's own, which k0s writes again at each start.
pub fn is_k0s(crd: &Object) -> bool {
    crd.label(K0S_STACK_LABEL).is_some()
}

fn is_current(live: &Object, wanted: &Object) -> bool {
    is_k0s(live) || revision(live) >= revision(wanted)
}

/// The controllers' CRDs, except the Component CRD, which every run installs.
pub fn of(controllers: &Controllers) -> Vec<Object> {
    let components = windlass_component::definition();
    (controllers.crds().filter(|crd| *crd != components)).collect()
}

/// Refuses unless `live` is as new as `wanted`, or can be made so.
pub fn check(wanted: &Object, live: &Object, adopt: bool) -> Result<(), Error> {
    let problem = if live.is_terminating() {
        "is being deleted; wait until it is gone".to_owned()
    } else if is_current(live, wanted) {
        return Ok(());
    } else if let Some(component) = live.label(COMPONENT_LABEL) {
        format!(
            "is outdated, and the Component {component} would undo an upgrade; declare there what `windlass crds` prints"
        )
    } else if let Some(owner) = other_owner(live).filter(|_| !adopt) {
        format!(
            "is outdated, and belongs to {owner}; declare there what `windlass crds` prints, or take it over with --adopt"
        )
    } else {
        return Ok(());
    };
    Err(Error::failed(format!("{} {problem}", live.id())))
}

/// Creates or upgrades the CRD, never downgrades it, and waits until it is established.
pub async fn install(cluster: &Cluster, wanted: &Object, adopt: bool) -> Result<(), Error> {
    let crds = Resource::built_in(kinds::CRD);
    let crd = loop {
        let live = usage::get(cluster, kinds::CRD, "", wanted.name()).await?;
        live.iter().try_for_each(|it| check(wanted, it, adopt))?;
        let written = match live {
            Some(live) if is_current(&live, wanted) => break live,
            Some(live) => with_retries(|| upgrade(cluster, wanted, &live)).await,
            None => {
                with_retries(|| cluster.apply(&crds, wanted.clone(), Precondition::Absent)).await
            }
        };
        match written {
            Ok(crd) => break crd,
            Err(error) if error.is_conflict() => {}
            Err(error) => {
                let id = wanted.id();
                return Err(Error::failed(format!("cannot install {id}: {error}")));
            }
        }
    };
    until_established(cluster, crd).await
}

/// Replaces the whole spec: an apply would leave others' fields, such as a conversion webhook.
async fn upgrade(
    cluster: &Cluster,
    wanted: &Object,
    live: &Object,
) -> windlass_engine::Result<Object> {
    let crds = Resource::built_in(kinds::CRD);
    // With its marks gone, the tool that applied it does not prune it with the earlier operator.
    let mut crd = match takeover_patch(live, false) {
        Some(patch) => cluster.patch(&crds, live, patch).await?,
        None => live.clone(),
    };
    crd.set(&["spec"], wanted.0["spec"].clone());
    for key in STALE_ANNOTATIONS {
        crd.remove(&["metadata", "annotations", key]);
    }
    let annotations = wanted.0["metadata"]["annotations"].as_object();
    for (key, value) in annotations.into_iter().flatten() {
        crd.set(&["metadata", "annotations", key], value.clone());
    }
    cluster.replace(&crds, &crd).await
}

#[expect(clippy::disallowed_methods, reason = "the wait can fail")]
async fn until_established(cluster: &Cluster, crd: Object) -> Result<(), Error> {
    let id = crd.id();
    let is_established = |crd: &Object| crd.condition("Established").is_some_and(|it| it.is_true());
    if is_established(&crd) {
        return Ok(());
    }
    let query = Query::one(&Resource::built_in(kinds::CRD), &id);
    let observer = Observer::new(cluster);
    loop {
        match observer.view(&query).await.map(|view| view.get(&id)) {
            Ok(Some(live)) if is_established(&live) => return Ok(()),
            Ok(Some(live)) => {
                if let Some(names) = live.condition("NamesAccepted").filter(|it| it.is_false()) {
                    let cause = names.explanation();
                    return Err(Error::failed(format!("{id} is not usable: {cause}")));
                }
            }
            Ok(None) => return Err(Error::failed(format!("{id} was deleted"))),
            Err(error) if error.is_transient() => {}
            Err(error) => return Err(error.into()),
        }
        observer.changed(None).await;
    }
}
