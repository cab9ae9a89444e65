//! Leaves to CloudFormation the `${…}` that are its own, since `Fn::Sub` has the syntax of variables.

mod outline;
#[cfg(test)]
mod tests;

use std::{borrow::Cow, ops::Range};

use serde_json::Value;

use self::outline::Outline;

/// In each string that is a CloudFormation template, turns the references of `Fn::Sub` into `$${…}`.
///
/// Any other `${…}` is still a variable, as is a name outside `Fn::Sub`, where CloudFormation would not replace it.
pub fn escape_fn_sub(value: &mut Value) {
    match value {
        Value::String(text) if may_be_template(text) => *text = escaped(text),
        Value::Array(items) => items.iter_mut().for_each(escape_fn_sub),
        Value::Object(map) => map.values_mut().for_each(escape_fn_sub),
        _ => {}
    }
}

/// The same for one string.
pub fn with_fn_sub_escaped(text: &str) -> Cow<'_, str> {
    match may_be_template(text) {
        true => escaped(text).into(),
        false => text.into(),
    }
}

fn may_be_template(text: &str) -> bool {
    text.contains("${")
        && (text.contains("!Sub") || text.contains("Fn::Sub"))
        && text.contains("Resources")
}

fn escaped(text: &str) -> String {
    let placeholders = placeholders(text);
    let outline = Outline::of(&masked(text, &placeholders));
    let (mut result, mut copied) = (String::new(), 0);
    for place in placeholders {
        let name = text[place.start + "${".len()..place.end - "}".len()].trim();
        if outline.resolves(name, place.start) {
            result.push_str(&text[copied..place.start]);
            result.push('$');
            copied = place.start;
        }
    }
    result + &text[copied..]
}

/// Where each outermost `${…}` is that is not escaped already.
fn placeholders(text: &str) -> Vec<Range<usize>> {
    let (bytes, mut found) = (text.as_bytes(), Vec::new());
    let (mut at, mut start, mut depth) = (0, 0, 0_usize);
    while at < bytes.len() {
        match &bytes[at..] {
            [b'$', b'$', ..] if depth == 0 => at += 1,
            [b'$', b'{', ..] if depth == 0 => (start, depth) = (at, 1),
            [b'$', b'{', ..] => depth += 1,
            [b'}', ..] if depth > 0 => {
                depth -= 1;
                found.extend((depth == 0).then_some(start..at + 1));
            }
            _ => {}
        }
        at += 1;
    }
    found
}

/// The text with a word of the same length for each placeholder, whose braces a parser would take for a map.
fn masked(text: &str, placeholders: &[Range<usize>]) -> String {
    let mut masked = text.to_owned();
    for place in placeholders {
        masked.replace_range(place.clone(), &"_".repeat(place.len()));
    }
    masked
}
