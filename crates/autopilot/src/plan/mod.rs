//! The decisions about a Plan, as functions of what is observed.

mod decide;
mod discover;
mod preflight;
mod schedule;
#[cfg(test)]
mod tests;
mod track;

pub use decide::{Probe, Scene, decide};
pub use discover::{Labelled, Survey, begin};
pub use preflight::{REMOVED_APIS, RemovedApi, check_downloads};

/// How many nodes or pods a description names.
const NAMED: usize = 8;

/// The first few, and how many more there are.
pub(crate) fn some_of(mut lines: Vec<String>, separator: &str) -> String {
    if let more @ 1.. = lines.len().saturating_sub(NAMED) {
        lines.truncate(NAMED);
        lines.push(format!("and {more} more"));
    }
    lines.join(separator)
}
