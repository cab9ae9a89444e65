//! Sends a run's first reads together with discovery, which saves round trips on a distant cluster.

use windlass_api::names;
use windlass_engine::{Cluster, Resource, kinds};

use crate::{event::Direction, store::Store};

/// Asks for what a run on this blueprint begins with. It only reads, and leaves any failure for the run to meet.
pub async fn read_ahead(cluster: Cluster, blueprint: String, direction: Direction) {
    let (cluster, blueprint) = (cluster.reading_ahead(), names::blueprint(&blueprint));
    let (store, leases) = (Store::new(&cluster), Resource::built_in(kinds::LEASE));
    let lease = names::lease(Some(&blueprint), "");
    let of_store = async {
        match direction {
            Direction::Up => store.read_installation().await,
            Direction::Down => drop(store.list(Some(&blueprint)).await),
        }
    };
    let lease = cluster.get(&leases, cluster.system_namespace(), &lease);
    drop(futures::join!(lease, of_store));
}
