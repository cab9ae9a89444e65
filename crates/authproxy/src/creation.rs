//! Creates the objects that a replica cannot serve without, whether or not it leads.

use std::sync::Arc;

use windlass_engine::{
    Object, Resource, Result,
    cluster::{Precondition, Query},
    system,
    watch::Observer,
};

/// Passes the leader's fence, which is safe because an object that exists gives a conflict.
pub(crate) async fn create(observer: &Observer, object: Object) -> Result<()> {
    let cluster = observer.cluster().unfenced();
    let resource = Resource::built_in(object.kind());
    let create = || cluster.apply(&resource, object.clone(), Precondition::Absent);
    let made = match create().await {
        Err(error) if error.is_not_found() => {
            system::make_namespace(&cluster).await?;
            create().await
        }
        made => made,
    };
    let view = observer.view(&Query::one(&resource, &object.id())).await?;
    view.offer(Arc::new(made?));
    Ok(())
}
