//! Reads the [`Snapshot`] that a run starts from. A failed list is an error, never an empty answer.

use std::collections::BTreeSet;

use jiff::Timestamp;
use tokio::time::Instant;
use windlass_engine::{Cluster, Resource, Result, cluster::Query};

use crate::{
    api::{Phase, PlanSpec},
    machine::{Fleet, Role},
    plan::{REMOVED_APIS, RemovedApi, SelectorMatches, Snapshot},
};

pub(super) async fn snapshot<'a>(
    cluster: &Cluster,
    spec: &PlanSpec,
    fleet: &'a Fleet,
    excluded: &'a [Role],
) -> Result<Snapshot<'a>> {
    let (major, minor) = cluster.version().await?;
    Ok(Snapshot {
        fleet,
        labelled: labelled(cluster, spec, fleet).await?,
        server: (major.into(), minor.into()),
        unmigrated: unmigrated(cluster).await?,
        excluded,
        now: Timestamp::now(),
    })
}

/// The server is the judge of what a label selector is, and of what it matches.
async fn labelled(cluster: &Cluster, spec: &PlanSpec, fleet: &Fleet) -> Result<SelectorMatches> {
    let mut labelled = SelectorMatches::new();
    for (at, command) in spec.commands.iter().enumerate() {
        for phase in Phase::ALL {
            let Some((Some(target), _)) = command.part(phase) else {
                continue;
            };
            let (None, Some(selector)) = (&target.discovery.named, &target.discovery.selector)
            else {
                continue;
            };
            let (role, labels) = (phase.role(), selector.labels.as_deref().unwrap_or_default());
            let names = match names(cluster, &role.resource(), labels).await {
                Err(error) if error.is_bad_request() => Err(format!(
                    "the label selector {labels:?} is malformed: {error}"
                )),
                names => Ok(names?),
            };
            let is_unseen = |name: &&String| fleet.get(role, name).is_none();
            if let Some(new) = names.iter().flatten().find(is_unseen) {
                let behind = format!("the watch has not seen {} yet", role.id(new));
                return Err(windlass_engine::Error::Unknown(behind));
            }
            labelled.insert((at, phase), names);
        }
    }
    Ok(labelled)
}

async fn unmigrated(cluster: &Cluster) -> Result<Vec<(&'static RemovedApi, Vec<String>)>> {
    let catalog = cluster.catalog_since(Some(Instant::now())).await?;
    let mut unmigrated = Vec::new();
    for api in &REMOVED_APIS {
        let Some(old) = catalog.exact(&api.kind, api.version) else {
            continue;
        };
        let readable = match catalog.exact(&api.kind, api.successor) {
            Some(new) => names(cluster, new, "").await?,
            None => BTreeSet::new(),
        };
        let all = names(cluster, old, "").await?;
        unmigrated.push((api, all.difference(&readable).cloned().collect()));
    }
    Ok(unmigrated)
}

async fn names(cluster: &Cluster, resource: &Resource, labels: &str) -> Result<BTreeSet<String>> {
    let query = Query::all(resource).labelled(labels).metadata();
    let listed = cluster.list(&query).await?;
    Ok(listed.iter().map(|it| it.name().to_owned()).collect())
}
