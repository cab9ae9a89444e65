//! Judges Namespaces and CRDs again just before a delete, for the plan may be minutes old.
//!
//! What is to stay after all is reprieved in the [`Fates`], which every sweep of the run heeds.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use windlass_engine::{Object, Resource, kinds};

use super::{Fates, containers::Contents, holdings::Holdings, save_deletion};
use crate::{
    Result,
    context::Context,
    event::{Event, Remark},
    names::COMPONENT_LABEL,
    policy,
    store::Record,
};

/// Judges containers whose own delete is next, and records the claims in those that go.
pub(super) async fn last_look(
    context: &Context,
    fates: &Fates,
    record: &mut Record,
    containers: Vec<Arc<Object>>,
) -> Result<()> {
    let claims = judge_containers(context, fates, containers, true).await?;
    if claims.is_empty() {
        return Ok(());
    }
    record.status.deletion.owners.extend(claims);
    save_deletion(context, record).await
}

/// Reprieves those of `others` that were to go only with Namespaces or CRDs that now stay.
pub(super) async fn judge_going_along(
    context: &Context,
    fates: &Fates,
    others: &[Arc<Object>],
) -> Result<()> {
    let planned = others.iter().flat_map(|it| fates.carriers(it));
    let planned: HashMap<&str, &Arc<Object>> = planned.map(|it| (it.uid(), it)).collect();
    let (mut live, mut lost) = (Vec::new(), HashSet::new());
    for planned in planned.into_values() {
        let resource = Resource::built_in(planned.kind());
        let now = context.cluster.get(&resource, "", planned.name()).await?;
        let Some(now) = now.filter(|it| it.uid() == planned.uid() && !it.is_terminating()) else {
            continue;
        };
        if now.label(COMPONENT_LABEL) == planned.label(COMPONENT_LABEL) {
            live.push(Arc::new(now));
        } else {
            lost.insert(now.id());
        }
    }
    judge_containers(context, fates, live, false).await?;
    for other in others {
        let carriers = Vec::from_iter(fates.carriers(other).map(|it| it.id()));
        let stays = (carriers.iter()).all(|it| lost.contains(it) || fates.is_reprieved(it));
        if let Some(carrier) = carriers.first().filter(|_| stays) {
            reprieve(context, fates, other, &format!("{carrier} stays after all"));
        }
    }
    Ok(())
}

/// Whether it has been reprieved, as it is now if it has been marked or taken over since the plan.
pub(super) fn stays_after_all(context: &Context, fates: &Fates, live: &Object) -> bool {
    if live.is_terminating() {
        return false;
    }
    if policy::is_protected(live) {
        reprieve(context, fates, live, "it is marked never to be deleted");
    }
    heed_takeover(context, fates, live);
    fates.is_reprieved(&live.id())
}

fn heed_takeover(context: &Context, fates: &Fates, live: &Object) {
    if let Some(taker) = fates.note_takeover(live) {
        reprieve(context, fates, live, &format!("{taker} has taken it over"));
    }
}

/// Judges them by what they hold now, and gives the UIDs of the volume claims in those that go.
async fn judge_containers(
    context: &Context,
    fates: &Fates,
    mut containers: Vec<Arc<Object>>,
    is_last_look: bool,
) -> Result<Vec<String>> {
    let mut lost_claims = Vec::new();
    containers.retain(|it| !stays_after_all(context, fates, it));
    if containers.is_empty() {
        return Ok(lost_claims);
    }
    let holdings = Holdings::of(&context.cluster, &containers).await?;
    // The sweep that would notice may come later, or no longer see the object as ours.
    let held = holdings.survey.objects.iter();
    let ours = held.filter(|it| fates.is_doomed(it) && !it.is_terminating());
    ours.for_each(|it| heed_takeover(context, fates, it));
    let claims = context.store.claims().await?;
    let contents = Contents::new(&holdings.survey, &claims, fates, is_last_look);
    for container in containers {
        if let Some(reason) = contents.reason_to_keep(&container) {
            reprieve(context, fates, &container, &reason);
            continue;
        }
        holdings.check_seen(&container)?;
        let claims = contents.of(&container).filter(|it| it.is(&kinds::CLAIM));
        lost_claims.extend(claims.map(|it| it.uid().to_owned()));
    }
    Ok(lost_claims)
}

pub(super) fn reprieve(context: &Context, fates: &Fates, object: &Object, reason: &str) {
    if fates.reprieve(object.id()) {
        let remark = Remark::new(object.id(), reason);
        context.reporter.emit(Event::Kept(remark));
    }
}
