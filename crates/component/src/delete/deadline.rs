//! Names what a deletion waits for, and fails it when none of that has gone for too long.

use std::collections::HashSet;

use tokio::time::Instant;
use windlass_engine::{Error, deletion::Leftover, secret::Redactor};

use crate::{
    context::Pass,
    progress::{Progress, Reason, some_of},
};

/// The time by which one of the objects that a deletion waits for must have gone.
pub(super) struct ProgressDeadline {
    /// The UIDs last waited for.
    uids: HashSet<String>,
    /// Since when none of them has gone.
    since: Instant,
}

impl ProgressDeadline {
    pub fn new() -> Self {
        Self {
            uids: HashSet::new(),
            since: Instant::now(),
        }
    }

    pub fn waiting(&mut self, left: &[Leftover], pass: &Pass<'_>) -> Progress {
        let uids: HashSet<String> = left.iter().map(|it| it.object.uid().to_owned()).collect();
        if !self.uids.is_subset(&uids) {
            self.since = Instant::now();
        }
        self.uids = uids;
        let is_forbidden = |it: &&Leftover| it.refusal.as_ref().is_some_and(Error::is_forbidden);
        if let Some(forbidden) = left.iter().find(is_forbidden) {
            return Progress::failed(Reason::DeleteFailed, describe(forbidden));
        }
        let left = some_of(left.iter().map(describe), 10);
        self.until_deadline(format!("waiting for the end of {left}"), pass)
    }

    pub fn until_deadline(&self, message: String, pass: &Pass<'_>) -> Progress {
        let limit = pass.record.spec.progress_within();
        let working = Progress::working(Reason::Deleting, message);
        working.within(pass.observer, self.since, limit, "no progress")
    }
}

/// A webhook that refuses a delete may quote the object.
fn describe(leftover: &Leftover) -> String {
    let mut redactor = Redactor::default();
    redactor.learn_secret(&leftover.object);
    redactor.redact(&leftover.to_string())
}
