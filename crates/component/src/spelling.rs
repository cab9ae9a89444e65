//! Which known word a misspelt one stands for.

const LONGEST_WORD: usize = 100;

/// The nearest candidate, if any is near enough to have been meant.
pub fn nearest<'a>(given: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    within((given.len() / 3).clamp(1, 3), given, candidates)
}

/// The nearest of the candidates that are at most this many slips away.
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

/// Insertions, deletions, changes and swaps of neighbours, whatever the case.
fn distance(a: &str, b: &str) -> usize {
    let [a, b] = [a, b].map(|text| text.to_ascii_lowercase().into_bytes());
    let mut cost = vec![Vec::from_iter(0..=b.len()); a.len() + 1];
    for i in 1..=a.len() {
        cost[i][0] = i;
        for j in 1..=b.len() {
            let changed = cost[i - 1][j - 1] + usize::from(a[i - 1] != b[j - 1]);
            cost[i][j] = changed.min(cost[i - 1][j] + 1).min(cost[i][j - 1] + 1);
            if i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1] {
                cost[i][j] = cost[i][j].min(cost[i - 2][j - 2] + 1);
            }
        }
    }
    cost[a.len()][b.len()]
}
