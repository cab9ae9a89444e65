//! Shortens a long list of errors for a person: a few examples of each cause, and a count of the rest.

use std::collections::{BTreeMap, HashSet};

use crate::diagnostic::{Cause, Diagnostic};

/// Up to this many errors are all shown, in the order of their files.
const SHOWN_IN_FULL: usize = 20;
const MAX_CAUSES: usize = 8;
const MAX_EXAMPLES: usize = 4;

/// The lines to show for `errors`, each of which has the cause at the same index.
pub fn lines(errors: &[Diagnostic], causes: &[Cause]) -> Vec<String> {
    if errors.len() <= SHOWN_IN_FULL {
        return errors.iter().map(ToString::to_string).collect();
    }
    let mut by_cause: BTreeMap<Cause, Vec<&Diagnostic>> = BTreeMap::new();
    for (error, cause) in errors.iter().zip(causes) {
        by_cause.entry(*cause).or_default().push(error);
    }
    let mut groups: Vec<Vec<&Diagnostic>> = by_cause.into_values().collect();
    groups.sort();
    let (mut lines, mut shown) = (Vec::new(), 0);
    for group in groups.iter().take(MAX_CAUSES) {
        let (examples, rest) = split(group);
        shown += examples.len();
        lines.extend(examples.iter().map(ToString::to_string));
        if !rest.is_empty() {
            lines.push(format!(
                "and {} more of this kind, in {}",
                rest.len(),
                files(&rest)
            ));
        }
    }
    let (total, hidden) = (errors.len(), errors.len() - shown);
    if hidden > 0 {
        lines.push(format!("{total} errors in all, with {hidden} not shown"));
    }
    lines
}

/// The examples of a cause, and the rest. A message that is repeated says nothing new, so it is no example.
fn split<'a>(group: &[&'a Diagnostic]) -> (Vec<&'a Diagnostic>, Vec<&'a Diagnostic>) {
    let mut messages = HashSet::new();
    let (mut examples, mut rest) = (Vec::new(), Vec::new());
    for &error in group {
        match examples.len() < MAX_EXAMPLES && messages.insert(&error.message) {
            true => examples.push(error),
            false => rest.push(error),
        }
    }
    (examples, rest)
}

fn files(errors: &[&Diagnostic]) -> String {
    let files: HashSet<_> = errors.iter().map(|it| &it.file).collect();
    match files.len() {
        1 => "1 file".to_owned(),
        count => format!("{count} files"),
    }
}
