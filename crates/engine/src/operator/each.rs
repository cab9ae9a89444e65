//! One task for each object of a watch.

use std::{collections::HashMap, convert::Infallible};

use tokio::task::JoinSet;

use crate::{Cluster, Object, cluster::Query, watch::Observer};

/// Runs `tend`'s task for each object that has none and for which it gives one. Dropping this ends them all.
///
/// A task is to end when its object is gone, or needs no task any more. Its panic is passed on.
pub async fn tend_each<F>(
    cluster: &Cluster,
    query: &Query,
    tend: impl Fn(&Object) -> Option<F>,
) -> Infallible
where
    F: Future<Output = ()> + Send + 'static,
{
    let observer = Observer::new(cluster);
    let (mut tasks, mut running) = (JoinSet::new(), HashMap::new());
    loop {
        let listed = observer.view(query).await.map(|view| view.all());
        let listed = listed.inspect_err(
            |error| tracing::warn!(%error, kind = %query.resource.kind, "cannot watch"),
        );
        for object in listed.unwrap_or_default() {
            if !running.contains_key(object.uid())
                && let Some(task) = tend(&object)
            {
                running.insert(object.uid().to_owned(), tasks.spawn(task).id());
            }
        }
        tokio::select! {
            () = observer.changed(None) => {}
            Some(ended) = tasks.join_next_with_id() => match ended {
                Ok((id, ())) => running.retain(|_, task| *task != id),
                Err(error) if error.is_panic() => std::panic::resume_unwind(error.into_panic()),
                Err(error) => running.retain(|_, task| *task != error.id()),
            }
        }
    }
}
