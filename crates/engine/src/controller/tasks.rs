//! One reconciler task for each key that the objects of a watch give.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    convert::Infallible,
    panic::resume_unwind,
};

use tokio::task::JoinSet;

use super::reconcile::{Reconcile, run_to_end};
use crate::{
    Cluster, Object,
    cluster::Query,
    watch::{Extracts, Observer},
};

/// Keeps a reconciler running for each `key` of an object. Dropping this ends them all, and a panic in one is passed on.
///
/// `start` is given all the keys that have no task, even if there are none, so that it can register them
/// before any runs. It gives one reconciler for each, in order. A reconciler is to finish once no object has its key.
#[expect(clippy::disallowed_methods, reason = "it starts the reconcile loops")]
pub async fn run_each<R: Reconcile + 'static, Batch: IntoIterator<Item = R>>(
    cluster: &Cluster,
    query: &Query,
    key: impl Fn(&Object) -> Option<String>,
    mut start: impl FnMut(Vec<String>) -> Batch,
) -> Infallible {
    let (observer, mut keys) = (Observer::new(cluster), Extracts::default());
    let (mut tasks, mut running) = (JoinSet::new(), HashSet::new());
    // How many objects have each key, and the keys that may lack a task.
    let (mut counts, mut unchecked) = (HashMap::<String, usize>::new(), BTreeSet::new());
    loop {
        let mut new = Vec::new();
        match observer.view(query).await {
            Ok(view) => {
                view.revision();
                keys.update(&view, &key, |_, old, new| {
                    if let Some(Some(key)) = old
                        && let Some(count) = counts.get_mut(key)
                    {
                        *count -= 1;
                    }
                    if let Some(Some(key)) = new {
                        *counts.entry(key.clone()).or_default() += 1;
                    }
                    unchecked.extend(old.into_iter().chain(new).flatten().cloned());
                });
                for key in std::mem::take(&mut unchecked) {
                    if counts.get(&key).is_none_or(|it| *it == 0) {
                        counts.remove(&key);
                    } else if running.insert(key.clone()) {
                        new.push(key);
                    }
                }
            }
            Err(error) => {
                tracing::warn!(%error, kind = %query.resource.kind, "{}", R::CANNOT_WATCH)
            }
        }
        for (mut reconciler, key) in start(new.clone()).into_iter().zip(new) {
            tasks.spawn(async move {
                run_to_end(&mut reconciler).await;
                key
            });
        }
        tokio::select! {
            () = observer.changed(None) => {}
            Some(ended) = tasks.join_next() => match ended {
                Ok(key) => unchecked.extend(running.take(&key)),
                Err(error) if error.is_panic() => resume_unwind(error.into_panic()),
                // A task is cancelled only when the process ends.
                Err(_) => {}
            }
        }
    }
}
