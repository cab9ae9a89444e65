//! The "did you mean …?" hints of diagnostics.

use windlass_api::spelling::nearest;

use crate::diagnostic::Report;

/// Past this many diagnostics nobody reads hints, and the search would make the run quadratic.
const MAX_HINTS: usize = 100;

/// A clause that names the nearest candidate, or nothing if none is near.
pub fn hint<'a>(
    given: &str,
    candidates: impl IntoIterator<Item = &'a str>,
    report: &Report,
) -> String {
    if report.count() > MAX_HINTS {
        return String::new();
    }
    nearest(given, candidates)
        .map(|nearest| format!("; did you mean {nearest}?"))
        .unwrap_or_default()
}
