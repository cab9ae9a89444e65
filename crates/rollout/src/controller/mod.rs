//! Serves Reloader's annotations: one task for each workload that has any, while this process leads.

mod reconciler;
mod rerun;
mod resume;

use std::{convert::Infallible, sync::Arc};

use futures::future::select_all;
use windlass_engine::{
    Object, Resource,
    cluster::Query,
    controller::{Harness, tend_wanted},
    kinds,
};

use self::reconciler::WorkloadReconciler;
use crate::{Desk, Marks, Selection, Sources};

/// Objects whose own reconciler rolls the workloads that carry their name.
#[derive(Clone)]
pub struct Owners {
    /// The label that holds the name.
    pub label: &'static str,
    /// Where they are served, if their reconciler runs.
    pub resource: Option<Resource>,
}

struct Shared {
    harness: Harness,
    desk: Desk,
    owners: Owners,
    sources: Sources,
}

impl Shared {
    fn needs_reconciling(&self, workload: &Object) -> bool {
        let has_old_marks = Marks::are_on(workload) && workload.label(self.owners.label).is_none();
        !workload.is_terminating()
            && (is_served(workload) || has_old_marks || resume::due(workload).is_some())
    }
}

fn is_served(workload: &Object) -> bool {
    Selection::is_asked_for(workload)
        && (!workload.is(&kinds::CRON_JOB) || rerun::is_asked_for(workload))
}

/// Rolls annotated workloads, whenever this process leads.
pub async fn run(owners: Owners, desk: Desk, harness: Harness) -> Infallible {
    let shared = Arc::new(Shared {
        harness,
        desk,
        owners,
        sources: Sources::default(),
    });
    let leadership = &shared.harness.leadership;
    let queries = [
        kinds::DEPLOYMENT,
        kinds::STATEFUL_SET,
        kinds::DAEMON_SET,
        kinds::CRON_JOB,
    ]
    .map(|kind| {
        Query::all(&Resource::built_in(kind)).only(&[
            "/spec/template",
            "/spec/paused",
            "/spec/jobTemplate",
            "/spec/suspend",
        ])
    });
    loop {
        leadership.won().await;
        let serving = Vec::from_iter(queries.iter().map(|query| Box::pin(serve(&shared, query))));
        tokio::select! {
            (never, ..) = select_all(serving) => match never {},
            () = leadership.lost() => {}
        }
    }
}

async fn serve(shared: &Arc<Shared>, query: &Query) -> Infallible {
    let tend = |it: &Object| Some(WorkloadReconciler::new(shared, query, it.uid()).run());
    tend_wanted(
        &shared.harness.cluster,
        query,
        |it| shared.needs_reconciling(it),
        tend,
    )
    .await
}
