//! The operator's driver: one task for each Component, for as long as this process leads.

mod activity;
mod events;
mod node;
mod preconditions;

mod cache;
mod reconciler;
mod topology;

use std::{convert::Infallible, sync::Arc};

use windlass_api::names::BLUEPRINT_LABEL;
use windlass_engine::{
    Object,
    cluster::Query,
    controller::{Harness, run_each},
    object::Condition,
};

pub(crate) use self::topology::TopologyCache;
use self::{cache::ReconcilerCache, events::EventRecorder, reconciler::ComponentReconciler};
use crate::{context::Context, event::Reporter, store::components};

/// The CRDs that must be established before the controller starts.
pub const CRDS: [&str; 1] = ["components.windlass.dev"];

/// The state that the reconcilers of all Components share during one term as leader.
struct Shared {
    context: Context,
    harness: Harness,
    recorder: EventRecorder,
    topology_cache: TopologyCache,
    cache: ReconcilerCache,
    operand: Option<&'static str>,
}

pub(crate) fn all_components() -> Query {
    // The managed fields are a third of a record.
    Query::all(&components()).only(&["/spec", "/status"])
}

/// A condition that describes the present spec.
pub(crate) fn current_condition<'a>(component: &'a Object, kind: &str) -> Option<Condition<'a>> {
    let condition = component.condition(kind)?;
    (condition.observed_generation() == component.generation()).then_some(condition)
}

/// Whether a Sync has stored a Component.
fn is_synced(component: &Object) -> bool {
    !component.text("/spec/origin/sync").is_empty()
}

/// The operand whose controller alone reconciles a Component, if it has one.
fn operand_of(component: &Object) -> Option<&str> {
    let is_operand = component.text("/spec/origin/driver") == "Operand";
    is_operand.then(|| component.label(BLUEPRINT_LABEL).unwrap_or_default())
}

/// Reconciles every Component but those of operands, whenever this process leads.
pub async fn run(harness: Harness) -> Infallible {
    run_for(harness, None).await
}

pub(crate) async fn run_for(harness: Harness, operand: Option<&'static str>) -> Infallible {
    let work = || serve(&harness, operand);
    harness.leadership.while_leading(work).await
}

async fn serve(harness: &Harness, operand: Option<&'static str>) -> Infallible {
    let context = Context::new(&harness.cluster, &Reporter::new(drop), None);
    if operand.is_none()
        && let Err(error) = context.store.ensure_orphan_policy().await
    {
        tracing::warn!(%error, "cannot install the policy against --cascade=orphan");
    }
    let shared = Arc::new(Shared {
        context,
        harness: harness.clone(),
        recorder: EventRecorder::new(harness),
        topology_cache: TopologyCache::default(),
        cache: ReconcilerCache::default(),
        operand,
    });
    let name = |it: &Object| (operand_of(it) == operand).then(|| it.name().to_owned());
    let reconciler = |name| ComponentReconciler::new(&shared, name);
    let start = |names: Vec<String>| {
        // Before any starts, or one could roll its pods for drift that another is about to repair.
        for name in &names {
            shared.context.settled.expect(name);
        }
        names.into_iter().map(reconciler)
    };
    run_each(&harness.cluster, &all_components(), name, start).await
}
