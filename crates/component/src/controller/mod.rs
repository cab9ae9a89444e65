//! The operator's driver: one task for each Component, for as long as this process leads.

mod activity;
mod basis;
mod events;
mod leaving;
mod neighbours;
mod tender;

use std::{collections::HashMap, convert::Infallible, sync::Arc};

use tokio::task::{Id, JoinSet};
use windlass_engine::{Object, cluster::Query, operator::Harness, watch::Observer};

use self::{events::Chronicle, neighbours::Topologies, tender::Tender};
use crate::{context::Context, event::Reporter, names::BLUEPRINT_LABEL, store::components};

/// The CRDs that must be established before the controller starts.
pub const CRDS: [&str; 1] = ["components.windlass.dev"];

struct Shared {
    context: Context,
    harness: Harness,
    chronicle: Chronicle,
    topologies: Topologies,
    operand: Option<&'static str>,
}

pub(crate) fn all_components() -> Query {
    Query::all(&components())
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
    loop {
        harness.leadership.won().await;
        // All that was known is dropped with the lead: another process has been writing.
        let chronicle = Chronicle::new(&harness);
        let context = Context::new(&harness.cluster, &Reporter::new(drop), None);
        let shared = Shared {
            context,
            harness: harness.clone(),
            chronicle,
            topologies: Topologies::default(),
            operand,
        };
        tokio::select! {
            never = supervise(Arc::new(shared)) => match never {},
            () = harness.leadership.lost() => {}
        }
    }
}

/// Starts a task for each Component that has none. A task ends when its Component is gone.
async fn supervise(shared: Arc<Shared>) -> Infallible {
    let observer = Observer::new(&shared.harness.cluster);
    let (mut tasks, mut running) = (JoinSet::new(), HashMap::<String, Id>::new());
    loop {
        let listed = observer
            .view(&all_components())
            .await
            .map(|view| view.all());
        let listed = listed
            .inspect_err(|error| tracing::warn!(%error, "cannot watch Components"))
            .unwrap_or_default();
        let new: Vec<&str> = listed
            .iter()
            .filter(|it| operand_of(it) == shared.operand)
            .map(|it| it.name())
            .filter(|name| !running.contains_key(*name))
            .collect();
        // Before any starts, or one could roll its pods for drift that another is about to repair.
        new.iter()
            .for_each(|name| shared.context.settled.expect(name));
        for name in new {
            running.insert(
                name.to_owned(),
                tasks.spawn(Tender::new(&shared, name).run()).id(),
            );
        }
        tokio::select! {
            () = observer.changed(None) => {}
            Some(ended) = tasks.join_next_with_id() => {
                let id = ended.map_or_else(|error| error.id(), |(id, ())| id);
                running.retain(|_, task| *task != id);
            }
        }
    }
}
