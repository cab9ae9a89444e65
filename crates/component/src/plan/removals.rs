//! Turns a [`DeletePlan`] into the deletes and the losses of a preview.

use std::sync::Arc;

use windlass_engine::{Object, order::companion};

use super::{
    Change, ComponentEffect, ComponentPreview, Preview, Verb,
    predictions::{Predicted, Predictions},
};
use crate::delete::DeletePlan;

/// Adds what `up` would keep and take along, and gives what it would delete.
pub(crate) fn note(
    plan: &DeletePlan,
    predictions: &Predictions,
    preview: &mut Preview,
) -> Vec<Arc<Object>> {
    preview.kept.extend(plan.kept());
    preview.volumes.extend_from_slice(&plan.losses.volumes);
    preview.external.extend_from_slice(&plan.losses.external);
    preview.foreign.extend_from_slice(&plan.losses.foreign);
    preview.blind_spots.extend_from_slice(plan.blind_spots());
    let names = plan.schedule.sequence.iter();
    let deleted = Vec::from_iter(names.flat_map(|it| plan.deletes(it)));
    // Pods lose what a companion gave them.
    for live in deleted.iter().filter(|it| companion::is_companion(it)) {
        let (before, after) = (Some(live.clone()), None);
        predictions.note(live.id(), Predicted::Known { before, after });
    }
    deleted
}

/// The preview of a Component that goes whole.
pub(crate) fn component(plan: &DeletePlan, name: &str, action: Verb) -> ComponentPreview {
    let runs_hook = plan.schedule.pending_hooks.contains(name);
    let note = runs_hook.then(|| "its hook runs first".to_owned());
    ComponentPreview {
        changes: changes(plan, name, action),
        ..ComponentPreview::new(name, ComponentEffect::Removed, note)
    }
}

pub(crate) fn changes(plan: &DeletePlan, component: &str, action: Verb) -> Vec<Change> {
    let change = |live: &Arc<Object>| match live.is_terminating() {
        true => Change::new(action, live.id()).because("its deletion has begun"),
        false => Change::new(action, live.id()),
    };
    plan.deletes(component).iter().map(change).collect()
}
