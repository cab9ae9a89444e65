//! Sends a run's first reads before it is sure of them, which saves round trips on a distant cluster.

use std::{collections::HashSet, sync::Arc};

use tokio::time::{Instant, sleep};
use windlass_api::names;
use windlass_engine::{
    Cluster, Resource,
    cluster::NEAR,
    deletion::{Scope, ScopeListing},
    kinds,
    watch::Observer,
};

use crate::{
    context::Context,
    delegate,
    event::Direction,
    store::{Record, Store},
};

/// Asks for what a run on this blueprint begins with. It only reads, and leaves any failure for the run to meet.
pub async fn read_ahead(cluster: Cluster, blueprint: String, direction: Direction) {
    let (cluster, blueprint) = (cluster.reading_ahead(), names::blueprint(&blueprint));
    let (store, leases) = (Store::new(&cluster), Resource::built_in(kinds::LEASE));
    let lease = names::lease(Some(&blueprint), "");
    let of_store = async {
        match direction {
            Direction::Up => store.read_installation().await,
            Direction::Down => {
                sleep(NEAR).await;
                if !cluster.has_answered() {
                    drop(store.list(Some(&blueprint)).await);
                }
            }
        }
    };
    let lease = cluster.get(&leases, cluster.system_namespace(), &lease);
    drop(futures::join!(lease, of_store));
}

/// Starts the lists that the plan for a whole blueprint's teardown is likely to need, by its records as they were a
/// moment ago. The plan shares the listing for as long as that is held.
pub(super) async fn for_plan(
    context: &Context,
    observer: &Observer,
    blueprint: Option<&str>,
    since: Instant,
) -> Option<Arc<ScopeListing>> {
    let name = blueprint.filter(|_| context.system.is_distant())?;
    let records = Store::new(&context.system.early())
        .list(Some(name))
        .await
        .ok()?;
    if records
        .iter()
        .any(|it| it.spec.outlived_by().next().is_some())
    {
        context.store.watch_if_distant(name);
    }
    let going = records
        .iter()
        .filter(|it| !it.spec.stays() && !it.is_orphan());
    let ids = Vec::from_iter(going.flat_map(Record::own_entries).map(|it| it.id));
    // The plan for an installer needs another scope.
    if ids.is_empty()
        || ids
            .iter()
            .any(|it| delegate::of_installer(&it.kind).is_some())
    {
        return None;
    }
    let (catalog, scope) = (context.target.catalog().await.ok()?, Scope::around(&ids));
    let kinds = HashSet::<_>::from_iter(ids.iter().map(|it| &it.kind));
    for resource in kinds.into_iter().filter_map(|it| catalog.preferred(it)) {
        observer.prefetch(&context.labelled(resource));
    }
    let listing = context.target.list_scope(&scope, since).await.ok()?;
    let applied = records.iter().flat_map(|it| &it.status.inventory);
    scope.prefetch(
        observer,
        &catalog,
        listing.descendants(applied.map(|it| it.uid.as_str())),
    );
    Some(listing)
}
