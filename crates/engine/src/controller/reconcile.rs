//! The reconcile loop that every controller shares.

use std::{convert::Infallible, future::pending, time::Duration};

use tokio::time::{Instant, sleep_until};

use super::{LastLogged, Meter};
use crate::{
    backoff::{Backoff, Retryable, SHORT},
    watch::Observer,
};

/// The result of a successful pass: when the next pass is due.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Next {
    /// When something that was read changes, and at the latest at this instant.
    Wait(Option<Instant>),
    /// At this instant, and no sooner whatever changes.
    Throttle(Instant),
    /// Never: there is nothing left to reconcile.
    Finished,
}

/// The errors that are retried without a report.
pub enum Quiet {
    /// Only writes that lost a race.
    Conflicts,
    /// All that can pass by themselves. With a task for each object, one outage would flood the log.
    Transient,
}

/// A reconciler, which runs again whenever something that it read has changed.
pub trait Reconcile: Send {
    /// Why a pass fails.
    type Error: Retryable;
    /// The longest pause after an error that is not transient.
    const LONGEST_PAUSE: Duration = SHORT;
    /// The errors that [`Self::report`] is not called for.
    const QUIET: Quiet = Quiet::Conflicts;
    /// Keeps the watches that a pass did not read, where they would be dropped and listed again in turns.
    const KEEPS_WATCHES: bool = false;
    /// What [`super::run_each`] logs while it cannot watch the objects.
    const CANNOT_WATCH: &str = "cannot watch";

    /// What the passes read through.
    fn observer(&self) -> &Observer;

    /// One pass.
    fn reconcile(&mut self) -> impl Future<Output = Result<Next, Self::Error>> + Send;

    /// Logs an error. It is not called for a repeat of the last one, until a pass has succeeded.
    fn report(&mut self, _error: &Self::Error) {}

    /// When to try again at the latest.
    fn retry_at(&self, error: &Self::Error, backoff: &mut Backoff) -> Instant {
        backoff.after(error, Self::LONGEST_PAUSE)
    }

    /// Ends a wait early, for an input that is not a watch.
    fn woken(&self) -> impl Future<Output = ()> + Send {
        pending()
    }

    /// The metrics that the passes count in, if any.
    fn meter(&self) -> Option<&Meter> {
        None
    }

    /// Counts a pass, other than the one that finishes.
    fn count(meter: &Meter, error: Option<&Self::Error>) {
        meter.reconciled(error.is_none());
    }
}

/// Runs one reconciler until this is dropped. It never returns, not even after [`Next::Finished`].
pub async fn run(mut reconciler: impl Reconcile) -> Infallible {
    run_to_end(&mut reconciler).await;
    pending().await
}

/// Borrows the reconciler, because an `async fn` that owned it would store it twice.
#[expect(clippy::disallowed_methods, reason = "this is the reconcile loop")]
pub(super) async fn run_to_end<R: Reconcile>(reconciler: &mut R) {
    let mut failures = Failures::default();
    loop {
        let next = pass(reconciler, &mut failures).await;
        if !R::KEEPS_WATCHES {
            reconciler.observer().release_unread();
        }
        match next {
            Next::Wait(until) => tokio::select! {
                () = reconciler.observer().changed(until) => {}
                () = reconciler.woken() => {}
            },
            Next::Throttle(until) => sleep_until(until).await,
            Next::Finished => return,
        }
    }
}

/// The passes that have failed since the last one that succeeded.
#[derive(Default)]
struct Failures {
    backoff: Backoff,
    logged: LastLogged,
}

async fn pass<R: Reconcile>(reconciler: &mut R, failures: &mut Failures) -> Next {
    let _queued = reconciler.meter().map(Meter::queued);
    let outcome = reconciler.reconcile().await;
    if let Some(meter) = reconciler.meter()
        && !matches!(outcome, Ok(Next::Finished))
    {
        R::count(meter, outcome.as_ref().err());
    }
    let error = match outcome {
        Ok(next) => {
            *failures = Failures::default();
            return next;
        }
        Err(error) => error,
    };
    let is_quiet = match R::QUIET {
        Quiet::Conflicts => error.is_conflict(),
        Quiet::Transient => error.is_transient(),
    };
    if !is_quiet && failures.logged.is_new(&error) {
        reconciler.report(&error);
    }
    Next::Wait(Some(reconciler.retry_at(&error, &mut failures.backoff)))
}
