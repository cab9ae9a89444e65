//! Keeps text from a server or a file from steering the terminal or forging a line.

use std::borrow::Cow;

use serde::Serialize;

/// Controls, Unicode's line breaks, and the marks that reorder text.
fn is_unsafe(c: char) -> bool {
    c.is_control()
        || matches!(
            c,
            '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}'
        )
}

/// One line, with unsafe characters spelt out.
pub fn line(text: &str) -> Cow<'_, str> {
    escape(text, |c| c.escape_default().to_string())
}

/// One line of a program's output, without its escape sequences and unsafe characters. A tab becomes spaces.
pub(crate) fn stripped(line: &str) -> String {
    let spaced = console::strip_ansi_codes(line).replace('\t', "    ");
    spaced.replace(is_unsafe, "")
}

/// One line of JSON, and its newline. JSON itself escapes only some of the unsafe characters.
pub fn json(value: &impl Serialize) -> String {
    let json = serde_json::to_string(value).unwrap_or_default();
    escape(&json, |c| format!("\\u{:04x}", u32::from(c))).into_owned() + "\n"
}

/// One line of markup: all but letters, digits and `plain` becomes `prefix`, the character's number and `;`.
pub(crate) fn entities(text: &str, plain: &str, prefix: &str) -> String {
    let escape = |c: char| match c.is_alphanumeric() || plain.contains(c) {
        true => c.to_string(),
        false => format!("{prefix}{};", u32::from(c)),
    };
    line(text).chars().map(escape).collect()
}

/// Whether text of several lines can be printed as it is.
pub fn is_harmless(text: &str) -> bool {
    !text.contains(|c| is_unsafe(c) && c != '\n' && c != '\t')
}

fn escape(text: &str, spell: impl Fn(char) -> String) -> Cow<'_, str> {
    if !text.contains(is_unsafe) {
        return text.into();
    }
    let mut escaped = String::with_capacity(text.len());
    for c in text.chars() {
        if is_unsafe(c) {
            escaped += &spell(c);
        } else {
            escaped.push(c);
        }
    }
    escaped.into()
}
