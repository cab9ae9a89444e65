//! What one fetch shares with its caller: progress, and the wish to stop.

use std::{
    cell::Cell,
    pin::pin,
    sync::atomic::{AtomicBool, Ordering},
    time::{Duration, Instant},
};

use tokio::time::timeout;
use windlass_external::block_on;

use crate::{Error, Fetched, Revision};

/// How often a wait looks at the flag, which cannot wake it.
const TICK: Duration = Duration::from_millis(50);

/// News of one source.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Event {
    /// Its index in the list that was asked for.
    pub source: usize,
    /// How far it is.
    pub step: Step,
}

/// How far a fetch is. Any step but the last may be skipped.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Step {
    /// The server is being asked what the ref stands for.
    Resolving,
    /// This revision is not cached, and its download starts.
    Downloading(Revision),
    /// Part of an artifact has come.
    Bytes {
        /// So far.
        done: u64,
        /// In all.
        total: u64,
    },
    /// Part of a commit has come.
    Objects {
        /// So far.
        done: u64,
        /// In all.
        total: u64,
    },
    /// The files are being written.
    Unpacking,
    /// The last step, once for each source.
    Finished(Result<Fetched, Error>),
}

pub struct Job<'a> {
    cancel: &'a AtomicBool,
    report: &'a dyn Fn(Step),
    advanced: Cell<Option<Instant>>,
}

impl<'a> Job<'a> {
    pub fn new(cancel: &'a AtomicBool, report: &'a dyn Fn(Step)) -> Self {
        Self {
            cancel,
            report,
            advanced: Cell::new(None),
        }
    }

    pub fn check(&self) -> Result<(), Error> {
        match self.cancel.load(Ordering::Relaxed) {
            true => Err(Error::Cancelled),
            false => Ok(()),
        }
    }

    /// Blocks until `work` ends or the fetch is cancelled.
    pub fn wait<T>(&self, work: impl Future<Output = T>) -> Result<T, Error> {
        let waiting = async {
            let mut work = pin!(work);
            loop {
                self.check()?;
                if let Ok(outcome) = timeout(TICK, &mut work).await {
                    return Ok(outcome);
                }
            }
        };
        block_on(waiting).map_err(|it| Error::Local(format!("cannot start a runtime: {it}")))?
    }

    pub fn report(&self, step: Step) {
        (self.report)(step);
    }

    /// Reports a count, unless one went out a moment ago and this is not the last.
    pub fn advance(&self, step: Step) {
        let is_last = matches!(step, Step::Bytes { done, total } | Step::Objects { done, total } if done == total);
        if is_last || self.advanced.get().is_none_or(|it| it.elapsed() >= TICK) {
            self.advanced.set(Some(Instant::now()));
            self.report(step);
        }
    }
}
