//! One task for each object of a watch.

use std::{collections::HashMap, convert::Infallible};

use tokio::task::JoinSet;

use crate::{
    Cluster, Object,
    cluster::Query,
    watch::{Extracts, Observer},
};

/// [`tend_wanted`], for every object.
pub async fn tend_each<F>(
    cluster: &Cluster,
    query: &Query,
    tend: impl Fn(&Object) -> Option<F>,
) -> Infallible
where
    F: Future<Output = ()> + Send + 'static,
{
    tend_wanted(cluster, query, |_| true, tend).await
}

/// Runs `tend`'s task for the UID of each object that is `wanted` and has none. Dropping this ends them all.
///
/// A task is to end when its object is gone, or is no longer wanted. Its panic is passed on.
pub async fn tend_wanted<F>(
    cluster: &Cluster,
    query: &Query,
    wanted: impl Fn(&Object) -> bool,
    tend: impl Fn(&Object) -> Option<F>,
) -> Infallible
where
    F: Future<Output = ()> + Send + 'static,
{
    let (observer, mut uids) = (Observer::new(cluster), Extracts::default());
    let (mut tasks, mut running) = (JoinSet::new(), HashMap::new());
    loop {
        match observer.view(query).await {
            Ok(view) => {
                view.revision();
                let uids = uids.refresh(&view, |it| wanted(it).then(|| it.uid().to_owned()));
                for uid in uids.iter().filter_map(|it| it.2.as_ref()) {
                    if !running.contains_key(uid)
                        && let Some(task) = view.by_uid(uid).and_then(|it| tend(&it))
                    {
                        running.insert(uid.clone(), tasks.spawn(task).id());
                    }
                }
            }
            Err(error) => tracing::warn!(%error, kind = %query.resource.kind, "cannot watch"),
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
