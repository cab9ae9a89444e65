//! Serves Reloader's annotations: one task for each workload that has any, while this process leads.

mod reconciler;
mod rerun;
mod resume;

use std::{convert::Infallible, sync::Arc};

use futures::future::select_all;
use windlass_engine::{
    Object, Resource,
    cluster::Query,
    controller::{Harness, run_each},
    kinds,
};

use self::reconciler::WorkloadReconciler;
use crate::{Coalescer, RolloutAnnotations, Selection, Sources};

/// The kind, such as Component, whose own reconciler rolls the workloads that are labelled with its objects' names.
#[derive(Clone)]
pub struct Owners {
    /// The label that holds the name.
    pub label: &'static str,
    /// Where they are served, if their reconciler runs.
    pub resource: Option<Resource>,
}

/// The state that the reconcilers of all workloads share.
struct Shared {
    harness: Harness,
    coalescer: Coalescer,
    owners: Owners,
    sources: Sources,
}

impl Shared {
    fn needs_reconciling(&self, workload: &Object) -> bool {
        let has_old_marks =
            RolloutAnnotations::are_on(workload) && workload.label(self.owners.label).is_none();
        !workload.is_terminating()
            && (is_served(workload) || has_old_marks || resume::due(workload).is_some())
    }
}

fn is_served(workload: &Object) -> bool {
    Selection::is_asked_for(workload)
        && (!workload.is(&kinds::CRON_JOB) || rerun::is_asked_for(workload))
}

/// Rolls annotated workloads, whenever this process leads.
pub async fn run(owners: Owners, coalescer: Coalescer, harness: Harness) -> Infallible {
    let shared = Arc::new(Shared {
        harness,
        coalescer,
        owners,
        sources: Sources::default(),
    });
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
    let work = || async {
        let serving = queries.iter().map(|query| Box::pin(serve(&shared, query)));
        select_all(serving).await.0
    };
    shared.harness.leadership.while_leading(work).await
}

async fn serve(shared: &Arc<Shared>, query: &Query) -> Infallible {
    let uid = |it: &Object| shared.needs_reconciling(it).then(|| it.uid().to_owned());
    let reconciler = |uid| WorkloadReconciler::new(shared, query, uid);
    let start = |uids: Vec<String>| uids.into_iter().map(reconciler);
    run_each(&shared.harness.cluster, query, uid, start).await
}
