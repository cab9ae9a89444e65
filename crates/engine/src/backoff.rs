//! Retries: which errors are worth one, and how long to pause before it.

use std::{fmt::Display, time::Duration};

use tokio::time::{Instant, sleep_until};

use crate::{Error, Result};

const SHORTEST: Duration = Duration::from_millis(25);
/// The longest pause while someone is waiting for the result.
pub const SHORT: Duration = Duration::from_secs(2);
/// How long [`with_retries`] goes on.
const RETRY_FOR: Duration = Duration::from_secs(120);

/// An error after which work is tried again.
pub trait Retryable: Display + Send {
    /// Whether it can pass without anyone's help.
    fn is_transient(&self) -> bool {
        false
    }

    /// Whether a write lost a race.
    fn is_conflict(&self) -> bool {
        false
    }
}

impl Retryable for String {}

impl Retryable for Error {
    fn is_transient(&self) -> bool {
        Error::is_transient(self)
    }

    fn is_conflict(&self) -> bool {
        Error::is_conflict(self)
    }
}

/// The pause between retries. It is a quarter of the time since the first failure, so recovery is noticed in proportion.
#[derive(Clone, Copy, Debug, Default)]
pub struct Backoff {
    since: Option<Instant>,
}

impl Backoff {
    /// Notes a failure, and says when to try again.
    pub fn failed(&mut self, longest: Duration) -> Instant {
        let now = Instant::now();
        let age = now - *self.since.get_or_insert(now);
        now + (age / 4).min(longest).max(SHORTEST)
    }

    /// Like [`Self::failed`]. Only an error that will not pass by itself earns the `longest` pause.
    pub fn after(&mut self, error: &impl Retryable, longest: Duration) -> Instant {
        self.failed(if error.is_transient() { SHORT } else { longest })
    }

    /// Ends the streak.
    pub fn reset(&mut self) {
        self.since = None;
    }
}

/// Repeats a request that is safe to repeat while the server is briefly unable to answer it.
///
/// A 404 or 409 is an answer, and is returned.
pub async fn with_retries<T, F: Future<Output = Result<T>>>(
    mut request: impl FnMut() -> F,
) -> Result<T> {
    let (mut backoff, deadline) = (Backoff::default(), Instant::now() + RETRY_FOR);
    loop {
        match request().await {
            Err(error)
                if error.is_transient()
                    && !error.is_not_found()
                    && !error.is_conflict()
                    && Instant::now() < deadline =>
            {
                tracing::debug!(%error, "trying again");
                sleep_until(backoff.failed(SHORT)).await;
            }
            result => return result,
        }
    }
}

/// The earlier of two instants that may be unset.
pub fn earliest(a: Option<Instant>, b: Option<Instant>) -> Option<Instant> {
    a.into_iter().chain(b).min()
}

/// When the wall clock will show `time`, but within the hour: it can be set, and a machine suspended.
pub fn instant_of(time: jiff::Timestamp) -> Instant {
    let left = Duration::try_from(time.duration_since(jiff::Timestamp::now()));
    Instant::now() + left.unwrap_or_default().min(Duration::from_secs(3600))
}
