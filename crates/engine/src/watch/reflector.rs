//! Keeps a store equal to the server. A watch that ends or is cut is resumed, and after an error all is listed again.

use std::{convert::Infallible, pin::pin, sync::Arc, time::Duration};

use futures::StreamExt;
use kube::core::Status;
use parking_lot::Mutex;
use serde::Deserialize;
use tokio::time::{Instant, sleep_until, timeout};

use super::{
    Signal,
    store::{Store, SyncState},
};
use crate::{
    Cluster, Error, Object, Result,
    backoff::{Backoff, SHORT},
    cluster::{Query, WATCH_SECONDS},
};

/// A watch that lasted this long was healthy, so its end is not part of a streak of failures.
const HEALTHY: Duration = Duration::from_secs(5);

#[derive(Deserialize)]
#[serde(tag = "type", content = "object", rename_all = "UPPERCASE")]
pub(crate) enum WatchEvent {
    Added(Object),
    Modified(Object),
    Deleted(Object),
    Bookmark(Object),
    Error(Box<Status>),
}

pub(super) async fn run(cluster: Cluster, query: Query, store: Arc<Mutex<Store>>, relist: Signal) {
    let mut backoff = Backoff::default();
    loop {
        store.lock().listed_at = Some(Instant::now());
        let error = tokio::select! {
            Err(error) = follow(&cluster, &query, &store, &mut backoff) => error,
            () = relist.raised() => continue,
        };
        tracing::debug!(kind = %query.resource.kind, %error, "watch broke");
        let sync = if error.is_expired() {
            SyncState::Loading
        } else if error.is_not_found() {
            cluster.forget_kinds();
            SyncState::Broken(Error::NotServed {
                kind: query.resource.kind.clone(),
                version: query.resource.version.clone(),
            })
        } else {
            SyncState::Broken(error)
        };
        store.lock().set_sync(sync);
        sleep_until(backoff.failed(SHORT)).await;
    }
}

async fn follow(
    cluster: &Cluster,
    query: &Query,
    store: &Mutex<Store>,
    backoff: &mut Backoff,
) -> Result<Infallible> {
    let listed = cluster.listing(query).await?;
    let mut version = listed.version.clone();
    // Opened before the list is shown: without the right to watch, the list would go stale unnoticed.
    let mut events = cluster.watch_from(query, &version).await?;
    store.lock().reload(listed.into_objects(), &version);
    loop {
        let opened = Instant::now();
        let ended = drain(cluster, events, query, store, &mut version).await;
        if opened.elapsed() > HEALTHY {
            backoff.reset();
        } else if ended.is_ok() {
            sleep_until(backoff.failed(SHORT)).await;
        }
        ended?;
        events = cluster.watch_from(query, &version).await?;
    }
}

async fn drain(
    cluster: &Cluster,
    events: impl futures::Stream<Item = Result<WatchEvent>>,
    query: &Query,
    store: &Mutex<Store>,
    version: &mut String,
) -> Result<()> {
    let mut events = pin!(events);
    let silence = Duration::from_secs(WATCH_SECONDS + 10);
    let kind = &query.resource.kind;
    let silent = |_| Error::Unknown(format!("the watch of {kind} has gone silent"));
    while let Some(event) = timeout(silence, events.next()).await.map_err(silent)? {
        let (mut object, exists) = match event? {
            WatchEvent::Added(object) | WatchEvent::Modified(object) => (object, true),
            WatchEvent::Deleted(object) => (object, false),
            WatchEvent::Bookmark(mark) => {
                mark.resource_version().clone_into(version);
                store.lock().bookmark(version);
                continue;
            }
            WatchEvent::Error(status) => return Err(Error::Refused(status)),
        };
        object.resource_version().clone_into(version);
        cluster.versions.saw(kind, version);
        query.tidy(&mut object);
        store.lock().observe(object, exists);
    }
    Ok(())
}
