//! Wakes a reconciler for an input that comes through a channel.

use std::future::pending;

use tokio::sync::watch;

/// Waits for a value that `receiver` has not seen, and leaves it unseen. A closed channel has none.
pub(crate) async fn unseen<T>(receiver: &watch::Receiver<T>) {
    if receiver.clone().changed().await.is_err() {
        pending().await
    }
}
