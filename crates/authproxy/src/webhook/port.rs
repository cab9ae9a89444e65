//! The webhook's socket, which stays open for a moment after the operator has stopped.

use std::{
    io,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use parking_lot::Mutex;
use tokio::{
    net::{TcpListener, TcpStream},
    time::{Instant, sleep_until},
};

/// Well within a pod's default grace period.
const LONGEST_DRAIN: Duration = Duration::from_secs(10);

/// The webhook's listening socket, which can be drained at shutdown. Clones share it.
#[derive(Clone)]
pub struct Port(Arc<Socket>);

/// The state behind a [`Port`].
struct Socket {
    listener: TcpListener,
    /// None until the webhook has started.
    last_use: Mutex<Option<Instant>>,
    is_draining: AtomicBool,
}

impl Port {
    /// Connections wait until the webhook runs.
    pub fn new(listener: TcpListener) -> Self {
        Self(Arc::new(Socket {
            listener,
            last_use: Mutex::default(),
            is_draining: AtomicBool::new(false),
        }))
    }

    /// Waits until no review has come for `quiet`. A Service sends them for a while after its pod was told to stop.
    pub async fn drain(&self, quiet: Duration) {
        self.0.is_draining.store(true, Ordering::Relaxed);
        let began = Instant::now();
        while let Some(last) = self.last_use() {
            let end = (last.max(began) + quiet).min(began + LONGEST_DRAIN);
            if end <= Instant::now() {
                return;
            }
            sleep_until(end).await;
        }
    }

    fn last_use(&self) -> Option<Instant> {
        *self.0.last_use.lock()
    }

    pub(super) fn note_use(&self) {
        *self.0.last_use.lock() = Some(Instant::now());
    }

    pub(super) fn is_draining(&self) -> bool {
        self.0.is_draining.load(Ordering::Relaxed)
    }

    pub(super) async fn accept(&self) -> io::Result<TcpStream> {
        let (stream, _) = self.0.listener.accept().await?;
        // It fails only on a connection that has already ended.
        let _ = stream.set_nodelay(true);
        Ok(stream)
    }
}
