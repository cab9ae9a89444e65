//! The operator's driver: one task for each Component, for as long as this process leads.

mod activity;
mod basis;
mod events;
mod leaving;
mod neighbours;
mod reconciler;
mod workbench;

use std::{collections::HashMap, convert::Infallible, sync::Arc};

use tokio::task::{Id, JoinSet};
use windlass_api::names::BLUEPRINT_LABEL;
use windlass_engine::{
    Object,
    cluster::Query,
    controller::Harness,
    watch::{Extracts, Observer},
};

use self::{
    events::Chronicle, neighbours::Topologies, reconciler::ComponentReconciler,
    workbench::Workbench,
};
use crate::{context::Context, event::Reporter, store::components};

/// The CRDs that must be established before the controller starts.
pub const CRDS: [&str; 1] = ["components.windlass.dev"];

struct Shared {
    context: Context,
    harness: Harness,
    chronicle: Chronicle,
    topologies: Topologies,
    workbench: Workbench,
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
        if operand.is_none()
            && let Err(error) = context.store.ensure_orphan_policy().await
        {
            tracing::warn!(%error, "cannot install the policy against --cascade=orphan");
        }
        let shared = Shared {
            context,
            harness: harness.clone(),
            chronicle,
            topologies: Topologies::default(),
            workbench: Workbench::default(),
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
    let (observer, mut are_ours) = (Observer::new(&shared.harness.cluster), Extracts::default());
    let (mut tasks, mut running) = (JoinSet::new(), HashMap::<String, Id>::new());
    loop {
        let mut new = Vec::new();
        match observer.view(&all_components()).await {
            Ok(view) => {
                view.revision();
                let all = are_ours.refresh(&view, |it| operand_of(it) == shared.operand);
                let untended = |it: &(_, &str, &bool)| *it.2 && !running.contains_key(it.1);
                new.extend(all.iter().filter(untended).map(|it| it.1));
            }
            Err(error) => tracing::warn!(%error, "cannot watch Components"),
        }
        // Before any starts, or one could roll its pods for drift that another is about to repair.
        new.iter()
            .for_each(|name| shared.context.settled.expect(name));
        for name in new {
            running.insert(
                name.to_owned(),
                tasks
                    .spawn(ComponentReconciler::new(&shared, name).run())
                    .id(),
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
