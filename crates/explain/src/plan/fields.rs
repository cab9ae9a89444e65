//! One changed field, as the lines of a diff.

use std::time::Duration;

use serde_json::Value;
use similar::{ChangeTag, TextDiff};
use windlass_component::plan::FieldChange;

use super::sections::{Line, Tone};

const CONTEXT: usize = 2;
/// After this long, the diff of two large texts is correct and no longer the shortest.
const DIFF_TIMEOUT: Duration = Duration::from_secs(1);

pub(super) fn lines(field: &FieldChange) -> Vec<Line> {
    let value = |tone, text: &str| Line {
        is_value: true,
        ..Line::new(tone, 3, text)
    };
    let mut lines = vec![Line::new(Tone::Plain, 2, &field.path)];
    let [mut before, mut after] =
        [&field.before, &field.after].map(|it| it.as_ref().map_or(Vec::new(), spell));
    // Only their types or their last line break differ, or both are hidden.
    if before == after {
        if field.before != field.after {
            [before, after] = [&field.before, &field.after]
                .map(|it| Vec::from_iter(it.iter().map(Value::to_string)));
        }
        lines.extend(before.iter().map(|it| value(Tone::Removed, it)));
        lines.extend(after.iter().map(|it| value(Tone::Added, it)));
        return lines;
    }
    let [before, after] =
        [&before, &after].map(|all| Vec::from_iter(all.iter().map(String::as_str)));
    let diff = TextDiff::configure()
        .timeout(DIFF_TIMEOUT)
        .diff_slices(&before, &after);
    for (at, group) in diff.grouped_ops(CONTEXT).iter().enumerate() {
        lines.extend((at > 0).then(|| value(Tone::Quiet, "…")));
        for change in group.iter().flat_map(|it| diff.iter_changes(it)) {
            let tone = match change.tag() {
                ChangeTag::Equal => Tone::Quiet,
                ChangeTag::Delete => Tone::Removed,
                ChangeTag::Insert => Tone::Added,
            };
            lines.push(value(tone, change.value()));
        }
    }
    lines
}

/// Text is shown as it is, unless that would hide some of it.
fn spell(value: &Value) -> Vec<String> {
    let text = match value {
        Value::String(text) if text.contains('\n') || (!text.is_empty() && text.trim() == text) => {
            text.clone()
        }
        Value::Array(_) | Value::Object(_) => {
            serde_saphyr::to_string(value).unwrap_or_else(|_| value.to_string())
        }
        other => other.to_string(),
    };
    text.split_terminator('\n').map(str::to_owned).collect()
}
