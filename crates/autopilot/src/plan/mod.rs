//! The decisions about a Plan, as functions of what is observed.

mod decide;
mod discover;
mod preflight;
mod schedule;
#[cfg(test)]
mod tests;
mod track;

pub use decide::{Inputs, Probe, decide};
pub use discover::{SelectorMatches, Snapshot, begin};
pub use preflight::{REMOVED_APIS, RemovedApi, check_downloads};

/// How many nodes or pods a description names.
const MAX_LISTED: usize = 8;

/// The first few, and how many more there are.
pub(crate) fn summarize(mut lines: Vec<String>, separator: &str) -> String {
    if let more @ 1.. = lines.len().saturating_sub(MAX_LISTED) {
        lines.truncate(MAX_LISTED);
        lines.push(format!("and {more} more"));
    }
    lines.join(separator)
}
