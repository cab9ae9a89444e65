//! The Stack controller, which does the I/O for `decide`. The leader runs one task for each Stack.

mod drift;
mod environment;
mod error;
mod object_cache;
mod outputs;
mod reconciler;
mod related;
mod retained;
mod secret_outputs;
mod sending;
mod sources;
mod stack_object;
mod stack_reader;

use std::{convert::Infallible, sync::Arc};

use futures::future::select_all;
use windlass_engine::{
    Object,
    cluster::Query,
    controller::{Gauge, Harness, Predecessor, run_each},
};

use self::reconciler::StackReconciler;
use crate::{ApiGroup, Settings, aws::Aws};

/// The settings, clients and metrics that the tasks of all Stacks share.
struct Shared {
    settings: Settings,
    harness: Harness,
    aws: Aws,
    following: Gauge,
    followed: Gauge,
}

impl Shared {
    /// The watches that together show every Stack that is served.
    fn scopes(&self) -> Vec<(ApiGroup, Query)> {
        let mut namespaces = Vec::from_iter(self.settings.namespaces.iter().map(String::as_str));
        namespaces.sort_unstable();
        namespaces.dedup();
        if namespaces.is_empty() {
            namespaces.push("");
        }
        let scope =
            |api_group: ApiGroup, it| (api_group, Query::all(&api_group.resource()).within(it));
        let of = |api_group| namespaces.iter().map(move |it| scope(api_group, it));
        ApiGroup::ALL.into_iter().flat_map(of).collect()
    }
}

/// Reconciles every Stack, whenever this process leads.
pub async fn run(settings: Settings, harness: Harness) -> Infallible {
    let shared = Arc::new(Shared {
        aws: Aws::new(&settings, harness.cluster.fence()),
        following: (harness.meter).gauge(
            "cloudformation_stacks_following",
            "Stacks that AWS is busy with",
        ),
        followed: (harness.meter).gauge(
            "cloudformation_stacks_followed",
            "Operations that were followed so far",
        ),
        settings,
        harness,
    });
    let work = || async {
        let scopes = shared.scopes().into_iter();
        let serving = scopes.map(|(api_group, scope)| Box::pin(serve(&shared, api_group, scope)));
        select_all(serving).await.0
    };
    shared.harness.leadership.while_leading(work).await
}

async fn serve(shared: &Arc<Shared>, api_group: ApiGroup, scope: Query) -> Infallible {
    let settings = &shared.settings;
    // An operator of some namespaces may well run beside an original that has others.
    let namespace = match settings.namespaces.is_empty() {
        true => "",
        false => &settings.own_namespace,
    };
    let cluster = &shared.harness.cluster;
    let uid = |stack: &Object| Some(stack.uid().to_owned());
    let reconciler = |uid| StackReconciler::new(shared, api_group, &scope, uid);
    let start = |uids: Vec<String>| uids.into_iter().map(reconciler);
    Predecessor::new(cluster, namespace, api_group.original_lease())
        .while_absent(|| run_each(cluster, &scope, uid, start))
        .await
}
