//! Judges Namespaces and CRDs again just before a delete, for the plan may be minutes old.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use windlass_engine::{Object, Resource, kinds};

use super::{Fates, containers::Contents, holdings::Holdings};
use crate::{
    Result,
    context::Context,
    event::{Event, Remark},
    names::COMPONENT_LABEL,
    policy,
};

#[derive(Default)]
pub(super) struct StillGoing {
    pub containers: Vec<Arc<Object>>,
    /// The UIDs of the volume claims in them.
    pub claims: Vec<String>,
}

/// Judges them by what they hold now. One that has been reported as kept is not judged again.
pub(super) async fn still_going(
    context: &Context,
    fates: &Fates,
    mut containers: Vec<Arc<Object>>,
    is_last_look: bool,
) -> Result<StillGoing> {
    let mut going = StillGoing::default();
    containers.retain(|it| !fates.is_reprieved(&it.id()));
    if containers.is_empty() {
        return Ok(going);
    }
    let holdings = Holdings::of(&context.cluster, &containers).await?;
    let claims = context.store.claims().await?;
    let contents = Contents::new(&holdings.survey, &claims, fates, is_last_look);
    for container in containers {
        if let Some(reason) = contents.reason_to_keep(&container) {
            reprieve(context, fates, &container, &reason);
            continue;
        }
        holdings.check_seen(&container)?;
        let claims = contents.of(&container).filter(|it| it.is(&kinds::CLAIM));
        going.claims.extend(claims.map(|it| it.uid().to_owned()));
        going.containers.push(container);
    }
    Ok(going)
}

fn reprieve(context: &Context, fates: &Fates, container: &Object, reason: &str) {
    if fates.reprieve(container.id()) {
        let remark = Remark::new(container.id(), reason);
        context.reporter.emit(Event::Kept(remark));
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
    let (mut live, mut lost) = (Vec::new(), HashSet::new());
    for planned in planned.into_values() {
        let resource = Resource::built_in(planned.kind());
        let now = context.cluster.get(&resource, "", planned.name()).await?;
        let Some(now) = now.filter(|it| it.uid() == planned.uid() && !it.is_terminating()) else {
            continue;
        };
        if now.label(COMPONENT_LABEL) != planned.label(COMPONENT_LABEL) {
            lost.insert(now.id());
        } else if policy::is_protected(&now) {
            reprieve(context, fates, &now, "it is marked never to be deleted");
        } else {
            live.push(Arc::new(now));
        }
    }
    still_going(context, fates, live, false).await?;
    others.retain(|other| {
        let carriers = Vec::from_iter(fates.carriers(other).map(|it| it.id()));
        let stays = (carriers.iter()).all(|it| lost.contains(it) || fates.is_reprieved(it));
        let Some(carrier) = carriers.first().filter(|_| stays) else {
            return true;
        };
        let remark = Remark::new(other.id(), format!("{carrier} stays after all"));
        context.reporter.emit(Event::Kept(remark));
        false
    });
    Ok(others)
}
