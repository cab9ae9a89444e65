//! Stops a process from writing once its Lease may have run out.

use std::sync::Arc;

use parking_lot::Mutex;
use tokio::time::{Instant, sleep_until};

/// A deadline after which no write is sent. The holder of a Lease extends it at each renewal.
#[derive(Clone, Default)]
pub struct Fence(Arc<Mutex<Option<Instant>>>);

impl Fence {
    /// Allows writes until then.
    pub fn open_until(&self, until: Instant) {
        *self.0.lock() = Some(until);
    }

    /// Allows no more writes.
    pub fn close(&self) {
        self.open_until(Instant::now());
    }

    /// Waits until writes are no longer allowed. An early [`Self::close`] is noticed late.
    pub(crate) async fn closed(&self) {
        while self.is_open() {
            let until = *self.0.lock();
            match until {
                Some(until) => sleep_until(until).await,
                None => std::future::pending().await,
            }
        }
    }

    /// Whether writes are allowed right now.
    pub fn is_open(&self) -> bool {
        self.0.lock().is_none_or(|until| Instant::now() < until)
    }
}
