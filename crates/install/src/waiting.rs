//! A wait, by watch, for what the operator or the cluster must bring about.

use std::{sync::Arc, time::Duration};

use tokio::time::Instant;
use windlass_engine::{Cluster, Object, cluster::Query, watch::Observer};

use crate::Error;

const TIMEOUT: Duration = Duration::from_secs(300);

/// Waits until the objects of `query` are as `wanted`. Fails with `problem` if they stay otherwise.
#[expect(clippy::disallowed_methods, reason = "the wait has a deadline")]
pub async fn until(
    cluster: &Cluster,
    query: &Query,
    wanted: impl Fn(&[&Object]) -> bool,
    problem: &str,
) -> Result<(), Error> {
    let (observer, deadline) = (Observer::new(cluster), Instant::now() + TIMEOUT);
    while Instant::now() < deadline {
        match observer.view(query).await.map(|view| view.all()) {
            Ok(all) if wanted(&Vec::from_iter(all.iter().map(Arc::as_ref))) => return Ok(()),
            Err(error) if !error.is_transient() => return Err(error.into()),
            _ => observer.changed(Some(deadline)).await,
        }
    }
    Err(Error::failed(problem))
}
