//! The controller, which does the I/O for `plan`. The leader runs one task for each namespace that has an AuthProxyWorkload.

mod evictions;
mod reconciler;
mod upgrades;
mod writer;

use std::{convert::Infallible, sync::Arc};

use tokio::sync::watch;
use windlass_engine::{
    Object,
    cluster::Query,
    controller::{Harness, Predecessor, run_each},
};
use windlass_rollout::{Coalescer, Hold};

use self::{reconciler::NamespaceReconciler, upgrades::Upgrades};
use crate::{ORIGINAL_LEASE, Settings, resource, webhook};

/// The state that the tasks of all namespaces share.
struct Shared {
    harness: Harness,
    coalescer: Coalescer,
    serving: watch::Receiver<bool>,
    upgrades: Upgrades,
}

/// Serves the webhook, and replaces stale pods whenever this process leads.
pub async fn run(settings: Settings, coalescer: Coalescer, harness: Harness) -> Infallible {
    let (tell, serving) = watch::channel(false);
    let upgrades = Upgrades::new(settings.upgrade_concurrency);
    let shared = Arc::new(Shared {
        harness: harness.clone(),
        coalescer,
        serving,
        upgrades,
    });
    tokio::select! {
        never = webhook::run(&settings, &harness, tell) => never,
        never = lead(&shared) => never,
    }
}

async fn lead(shared: &Arc<Shared>) -> Infallible {
    let original = Predecessor::new(&shared.harness.cluster, "", ORIGINAL_LEASE);
    loop {
        // Until the pods have been looked at, another cause must not roll them on its own.
        let hold = shared.coalescer.hold("");
        let work = || async {
            match original.is_present().await {
                Ok(false) => original.yield_to(serve(shared, Some(hold))).await,
                _ => drop(hold),
            }
            original.while_absent(|| serve(shared, None)).await
        };
        shared.harness.leadership.for_one_term(work).await;
    }
}

async fn serve(shared: &Arc<Shared>, mut hold: Option<Hold>) -> Infallible {
    let namespace = |it: &Object| Some(it.namespace().to_owned());
    let start = |namespaces: Vec<String>| {
        // All are known to the others, and hold their own namespace, before any begins.
        let new = |namespace: String| NamespaceReconciler::new(shared, &namespace);
        let all = Vec::from_iter(namespaces.into_iter().map(new));
        hold.take();
        all
    };
    let query = Query::all(&resource());
    run_each(&shared.harness.cluster, &query, namespace, start).await
}
