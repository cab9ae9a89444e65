//! Describes a YAML syntax error, and finds where parsing can resume after it.

use serde_saphyr::granit_parser::{ErrorKind, ScanError};

use super::parse::too_deep;

/// The cause, with none of the file's text.
pub fn describe(error: &ScanError, text: &str) -> String {
    let cause = match error.kind() {
        ErrorKind::RecursionLimitExceeded => return too_deep(),
        // The parser would print it, and it may be the start of a password.
        ErrorKind::UnexpectedCharacter { .. } => {
            "this character is not allowed here; a value may need quotes".to_owned()
        }
        _ => error.info().to_string(),
    };
    // The parser often notices a mistake one line late.
    let near = text
        .lines()
        .take(error.marker().line() + 1)
        .skip(error.marker().line().saturating_sub(2));
    let hint = near.filter_map(hint).next().unwrap_or_default();
    format!("broken YAML: {cause}{hint}")
}

fn hint(line: &str) -> Option<&'static str> {
    if line.contains('\u{A0}') {
        Some("; a no-break space (U+00A0) is near, and is no space to YAML")
    } else if line.starts_with("```") {
        Some("; remove the Markdown fence")
    } else {
        line.contains("{{")
            .then_some("; is this an unrendered {{ template }}?")
    }
}

/// Where the first `---` at or after the line `broken` starts, or else the end.
pub fn next_document(text: &str, broken: usize) -> usize {
    let is_separator = |line: &str| {
        let rest = line.strip_prefix("---");
        rest.is_some_and(|rest| rest.starts_with(char::is_whitespace))
    };
    let lines = text.split_inclusive('\n').zip(1..);
    // A quote or bracket that was left open is noticed at the separator itself.
    let before = lines.take_while(|(line, number)| *number < broken.max(2) || !is_separator(line));
    before.map(|(line, _)| line.len()).sum()
}
