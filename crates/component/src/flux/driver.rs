//! Checks that a blueprint can have the driver that its files ask for, and moves one from Flux to Windlass.

use std::{
    collections::{BTreeSet, HashSet},
    time::Duration,
};

use tokio::time::Instant;
use windlass_api::{
    Blueprint, Driver,
    names::{self, COMPONENT_LABEL},
};
use windlass_engine::{Cluster, backoff::with_retries, watch::Observer};

use super::{Flux, KUSTOMIZATION, Suspension};
use crate::{
    Error, Result, context::Context, delegate::Delegate, delete::is_off_limits, event::Action,
    progress::leftover, store::Record,
};

const LETS_GO_WITHIN: Duration = Duration::from_secs(300);

/// Fails unless the cluster serves the Flux kinds that a blueprint is made of.
pub(crate) async fn check_served(cluster: &Cluster, blueprint: &Blueprint) -> Result<()> {
    if blueprint.driver != Driver::Flux {
        return Ok(());
    }
    let objects = blueprint.components.iter().flat_map(|it| &it.spec.objects);
    let objects = objects.filter(|it| Flux.judges(it));
    for (kind, version) in BTreeSet::from_iter(objects.map(|it| (it.kind(), it.version()))) {
        let served = with_retries(|| cluster.locate(&kind, version)).await?;
        if served.is_none_or(|it| it.version != version) {
            let name = format!("{} {}", kind.api_version(version), kind.kind);
            return Err(Error::NoFlux(name));
        }
    }
    Ok(())
}

/// Whether records were made under another driver than the files ask for.
///
/// A record of Flux's that the files no longer declare does not count: it only awaits pruning.
pub(crate) fn has_other_driver(blueprint: &Blueprint, stored: &[Record]) -> bool {
    let declared = declared(blueprint);
    let mut others = stored.iter().filter(|it| it.driver() != blueprint.driver);
    others.any(|it| !it.is_flux() || declared.contains(it.name()))
}

fn declared(blueprint: &Blueprint) -> HashSet<String> {
    let names = blueprint.components.iter().map(|it| &it.name);
    names.map(|it| names::record(&blueprint.name, it)).collect()
}

/// Refuses a change of driver that is unsafe, or was not asked for. Otherwise says whether there is one.
pub(crate) fn check_driver(blueprint: &Blueprint, stored: &[Record], adopt: bool) -> Result<bool> {
    let name = blueprint.name.clone();
    match blueprint.driver {
        _ if !has_other_driver(blueprint, stored) => Ok(false),
        _ if stored.iter().any(Record::is_operand) => Err(Error::NameTaken(name)),
        Driver::Flux | Driver::Operand => Err(Error::AppliedDirectly(name)),
        Driver::Direct if adopt => Ok(true),
        Driver::Direct => Err(Error::AppliedByFlux(name)),
    }
}

/// Deletes the Kustomizations of the declared records and leaves their objects, for Windlass to adopt.
///
/// It comes before the records change, so no record of Windlass's own ever prunes a Kustomization.
pub(crate) async fn withdraw(context: &Context, blueprint: &Blueprint) -> Result<()> {
    let (cluster, declared) = (&context.target, declared(blueprint));
    let Some(resource) = cluster.locate(&KUSTOMIZATION, "").await? else {
        return Ok(());
    };
    let mut all = super::list_of(cluster, |name| declared.contains(name)).await?;
    all.retain(|it| !is_off_limits(it));
    for live in all.iter().filter(|it| !it.is_terminating()) {
        Suspension::Suspended.delete(cluster, live).await?;
        let component = live.label(COMPONENT_LABEL).unwrap_or_default();
        (context.reporter).wrote(component, Action::Deleted, live.id());
    }
    // Until Flux lets go, it may still be applying them.
    let (observer, deadline) = (Observer::new(cluster), Instant::now() + LETS_GO_WITHIN);
    let ours = context.labelled(&resource);
    for live in &all {
        while let Some(object) = observer.view(&ours).await?.by_uid(live.uid()) {
            if Instant::now() >= deadline {
                let left = leftover(object);
                let message = format!("Flux has not let go of {left}; is it running?");
                return Err(windlass_engine::Error::Unknown(message).into());
            }
            #[expect(clippy::disallowed_methods, reason = "the wait can end in an error")]
            observer.changed(Some(deadline)).await;
        }
    }
    Ok(())
}
