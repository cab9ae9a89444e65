//! The shell around the plan: one task for each namespace that has an AuthProxyWorkload, while this process leads.

mod evictions;
mod reconciler;
mod record;
mod upgrades;

use std::{
    collections::{BTreeSet, HashMap},
    convert::Infallible,
    sync::Arc,
};

use tokio::{sync::watch, task::JoinSet};
use windlass_engine::{
    cluster::Query,
    controller::{Harness, Predecessor},
    watch::Observer,
};
use windlass_rollout::{Desk, Hold};

use self::{reconciler::NamespaceReconciler, upgrades::Upgrades};
use crate::{ORIGINAL_LEASE, Settings, resource, webhook};

struct Shared {
    harness: Harness,
    desk: Desk,
    serving: watch::Receiver<bool>,
    upgrades: Upgrades,
}

/// Serves the webhook, and replaces stale pods whenever this process leads.
pub async fn run(settings: Settings, desk: Desk, harness: Harness) -> Infallible {
    let (tell, serving) = watch::channel(false);
    let upgrades = Upgrades::new(settings.upgrade_concurrency);
    let shared = Arc::new(Shared {
        harness: harness.clone(),
        desk,
        serving,
        upgrades,
    });
    tokio::select! {
        never = webhook::run(&settings, &harness, tell) => never,
        never = lead(&shared) => never,
    }
}

async fn lead(shared: &Arc<Shared>) -> Infallible {
    let leadership = &shared.harness.leadership;
    let original = Predecessor::new(&shared.harness.cluster, "", ORIGINAL_LEASE);
    loop {
        // Until the pods have been looked at, another cause must not roll them on its own.
        let mut hold = Some(shared.desk.hold(""));
        leadership.won().await;
        if !matches!(original.is_present().await, Ok(false)) {
            hold = None;
            original.until_absent().await;
        }
        if leadership.is_leading() {
            tokio::select! {
                never = supervise(shared, hold) => match never {},
                () = original.until_present() => {}
                () = leadership.lost() => {}
            }
        }
    }
}

async fn supervise(shared: &Arc<Shared>, mut hold: Option<Hold>) -> Infallible {
    let observer = Observer::new(&shared.harness.cluster);
    let (mut tasks, mut running) = (JoinSet::new(), HashMap::new());
    loop {
        let listed = observer
            .view(&Query::all(&resource()))
            .await
            .map(|view| view.all());
        let listed =
            listed.inspect_err(|error| tracing::warn!(%error, "cannot watch AuthProxyWorkloads"));
        let listed = listed.unwrap_or_default();
        let new = BTreeSet::from_iter(
            listed
                .iter()
                .map(|it| it.namespace())
                .filter(|it| !running.contains_key(*it)),
        );
        // All are known to the others before any begins.
        for reconciler in Vec::from_iter(
            new.into_iter()
                .map(|it| NamespaceReconciler::new(shared, it)),
        ) {
            running.insert(
                reconciler.namespace.clone(),
                tasks.spawn(reconciler.run()).id(),
            );
        }
        hold.take();
        tokio::select! {
            () = observer.changed(None) => {}
            Some(ended) = tasks.join_next_with_id() => match ended {
                Ok((id, ())) => running.retain(|_, task| *task != id),
                Err(error) => std::panic::resume_unwind(Box::new(error)),
            }
        }
    }
}
