//! Suggests the known word that a misspelt one stands for.

const LONGEST_WORD: usize = 100;

/// The nearest candidate, if any is near enough to have been meant.
pub fn nearest<'a>(given: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    within((given.len() / 3).clamp(1, 3), given, candidates)
}

/// The nearest of the candidates that are at most this many edits away.
pub(crate) fn within<'a>(
    tolerance: usize,
    given: &str,
    candidates: impl IntoIterator<Item = &'a str>,
) -> Option<&'a str> {
    if given.len() > LONGEST_WORD {
        return None;
    }
    candidates
        .into_iter()
        .filter(|candidate| candidate.len().abs_diff(given.len()) <= tolerance)
        .map(|candidate| (distance(given, candidate), candidate))
        .filter(|(distance, _)| *distance <= tolerance)
        .min()
        .map(|(_, nearest)| nearest)
}

/// Counts insertions, deletions, changes and swaps of neighbours, and ignores case.
fn distance(a: &str, b: &str) -> usize {
    strsim::osa_distance(&a.to_ascii_lowercase(), &b.to_ascii_lowercase())
}
