//! Judges Namespaces and CRDs again just before a delete, for the plan may be minutes old.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use tokio::time::Instant;
use windlass_engine::{
    Cluster, Object, Resource,
    cluster::Query,
    deletion::{Scope, Survey},
    kinds,
};

use super::{Fates, containers::Contents};
use crate::{
    Error, Result,
    context::Context,
    event::{Event, Remark},
    names::COMPONENT_LABEL,
    policy,
    store::Place,
};

/// All that some Namespaces and CRDs hold now, and nothing else.
pub(super) struct SecondLook {
    pub survey: Survey,
    /// For each place that could not be seen whole, a list that failed.
    failures: HashMap<Place, Failure>,
}

#[derive(Clone)]
struct Failure {
    cause: String,
    may_pass: bool,
}

impl SecondLook {
    pub async fn at(cluster: &Cluster, containers: &[Arc<Object>]) -> Result<Self> {
        let (taken, mut objects, mut blind_spots) = (Instant::now(), Vec::new(), Vec::new());
        let mut failures = HashMap::new();
        let namespaces = Vec::from_iter(containers.iter().filter(|it| it.is(&kinds::NAMESPACE)));
        if !namespaces.is_empty() {
            let names = namespaces.iter().map(|it| it.name().to_owned());
            let scope = Scope::around(&Vec::from_iter(namespaces.iter().map(|it| it.id())));
            let mut survey = cluster.survey(&scope, taken).await?;
            if scope == Scope::Everything && !survey.refusals.is_empty() {
                // The trouble may lie with objects elsewhere, as with a dead conversion webhook.
                let narrow = Scope::Namespaces(names.clone().collect());
                survey = cluster.survey(&narrow, taken).await?;
            }
            objects.extend(survey.objects.iter().map(|object| Object::clone(object)));
            blind_spots.clone_from(&survey.blind_spots);
            let mut refusals = survey.refusals.iter();
            if let Some((kind, error)) = refusals.find(|it| it.0 != kinds::VOLUME) {
                let failure = Failure::of(format!("{kind} ({error})"), error.is_transient());
                failures.extend(names.map(|name| (Place::Namespace(name), failure.clone())));
            }
        }
        let catalog = cluster.catalog_since(Some(taken)).await?;
        for crd in containers.iter().filter(|it| !it.is_terminating()) {
            let Some((kind, _)) = kinds::defined_by(crd) else {
                continue;
            };
            let failure = match catalog.preferred(&kind) {
                Some(resource) => match cluster.list(&Query::all(resource).metadata()).await {
                    Ok(listed) => {
                        objects.extend(listed);
                        continue;
                    }
                    Err(error @ windlass_engine::Error::Refused(_)) => {
                        Failure::of(format!("{kind} ({error})"), error.is_transient())
                    }
                    Err(error) => return Err(error.into()),
                },
                None if crd.text("/status/acceptedNames/kind") == kind.kind => {
                    let mut versions = crd.list("/spec/versions").iter();
                    let is_due = versions.any(|it| it["served"] == true);
                    Failure::of(format!("{kind} (it is not served)"), is_due)
                }
                None => continue,
            };
            blind_spots.push(failure.cause.clone());
            failures.insert(Place::Kind(kind), failure);
        }
        let mut seen = HashSet::new();
        objects.retain(|object| seen.insert(object.uid().to_owned()));
        Ok(Self {
            survey: Survey::of(objects, blind_spots, taken),
            failures,
        })
    }

    /// Fails unless all that it holds was seen: what was not may be marked to stay.
    pub fn check_seen(&self, container: &Object) -> Result<()> {
        let failure = Place::made_by(container).and_then(|place| self.failures.get(&place));
        match failure.filter(|_| !container.is_terminating()) {
            Some(Failure { cause, may_pass }) => Err(Error::Unlisted {
                container: Box::new(container.id()),
                cause: cause.clone(),
                may_pass: *may_pass,
            }),
            None => Ok(()),
        }
    }
}

impl Failure {
    fn of(cause: String, may_pass: bool) -> Self {
        Self { cause, may_pass }
    }
}

/// Leaves out those of `others` that were to go only with Namespaces or CRDs that now stay.
pub(super) async fn still_going_along(
    context: &Context,
    fates: &Fates,
    mut others: Vec<Arc<Object>>,
) -> Result<Vec<Arc<Object>>> {
    let planned = others.iter().flat_map(|it| fates.carriers(it));
    let planned: HashMap<&str, &Arc<Object>> = planned.map(|it| (it.uid(), it)).collect();
    let (mut live, mut staying) = (Vec::new(), HashSet::new());
    for planned in planned.into_values() {
        let resource = Resource::built_in(planned.kind());
        match context.cluster.get(&resource, "", planned.name()).await? {
            Some(now) if now.uid() == planned.uid() && !now.is_terminating() => {
                let is_ours = now.label(COMPONENT_LABEL) == planned.label(COMPONENT_LABEL);
                match is_ours && !policy::is_protected(&now) {
                    true => live.push(Arc::new(now)),
                    false => drop(staying.insert(now.id())),
                }
            }
            _ => {}
        }
    }
    if !live.is_empty() {
        let look = SecondLook::at(&context.cluster, &live).await?;
        let claims = context.store.claims().await?;
        let contents = Contents::new(&look.survey, &claims, fates, false);
        for container in &live {
            match contents.reason_to_keep(container) {
                Some(_) => drop(staying.insert(container.id())),
                None => look.check_seen(container)?,
            }
        }
    }
    others.retain(|other| {
        let carriers = Vec::from_iter(fates.carriers(other).map(|it| it.id()));
        let stays = carriers.iter().all(|it| staying.contains(it));
        let Some(carrier) = carriers.first().filter(|_| stays) else {
            return true;
        };
        let remark = Remark::new(other.id(), format!("{carrier} stays after all"));
        context.reporter.emit(Event::Kept(remark));
        false
    });
    Ok(others)
}
