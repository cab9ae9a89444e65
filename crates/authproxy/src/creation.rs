//! Making what a replica cannot serve without, whether or not it leads.

use windlass_engine::{Cluster, Object, Resource, Result, cluster::Precondition, system};

/// Passes the leader's fence, which is safe because an object that exists gives a conflict.
pub(crate) async fn create(cluster: &Cluster, object: Object) -> Result<()> {
    let (cluster, resource) = (cluster.unfenced(), Resource::built_in(object.kind()));
    let create = || cluster.apply(&resource, object.clone(), Precondition::Absent);
    match create().await {
        Err(error) if error.is_not_found() => {
            system::make_namespace(&cluster).await?;
            create().await.map(drop)
        }
        made => made.map(drop),
    }
}
