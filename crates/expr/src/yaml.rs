//! Writes YAML in Windsor's layout. A project's tests compare it as text, and Terraform sees any change.

use crate::{Data, Value, value::float_text};

const KEYWORDS: [&str; 13] = [
    "null", "~", "true", "false", "y", "n", "yes", "no", "on", "off", ".inf", "-.inf", ".nan",
];

pub fn write(value: &Value) -> String {
    let mut out = String::new();
    block(value, 0, &mut out);
    out
}

/// Writes a value as a block, whose first line continues where `out` ends.
fn block(value: &Value, indent: usize, out: &mut String) {
    let begin = |at: usize, out: &mut String| {
        out.extend(std::iter::repeat_n(' ', if at == 0 { 0 } else { indent }))
    };
    match value.data() {
        Data::List(items) if !items.is_empty() => {
            for (at, item) in items.iter().enumerate() {
                begin(at, out);
                out.push_str("- ");
                block(item, indent + 2, out);
            }
        }
        Data::Map(entries) if !entries.is_empty() => {
            for (at, (key, value)) in entries.iter().enumerate() {
                begin(at, out);
                out.extend([&*string(key), ":"]);
                entry(value, indent, out);
            }
        }
        Data::Text(text) if is_literal(text) => literal(text, indent.max(2), out),
        _ => out.extend([&*scalar(value), "\n"]),
    }
}

/// Writes the value of a map's entry. A list is not indented below its key.
fn entry(value: &Value, indent: usize, out: &mut String) {
    let inner = indent + if value.as_list().is_some() { 0 } else { 2 };
    match value.depth {
        0 => out.push(' '),
        _ => out.extend(["\n", &" ".repeat(inner)]),
    }
    block(value, inner, out);
}

/// Whether a text can be written as a literal block, which cannot keep a leading blank or a control character.
fn is_literal(text: &str) -> bool {
    text.contains('\n')
        && !text.starts_with([' ', '\t', '\n'])
        && !text.contains(|it: char| is_special(it) && it != '\n')
}

fn is_special(it: char) -> bool {
    it.is_control() || ['\u{2028}', '\u{2029}', '\u{feff}'].contains(&it)
}

fn literal(text: &str, indent: usize, out: &mut String) {
    let (header, body) = match text.strip_suffix('\n') {
        None => ("|-\n", text),
        Some(body) if body.ends_with('\n') => ("|+\n", body),
        Some(body) => ("|\n", body),
    };
    out.push_str(header);
    for line in body.split('\n') {
        let margin = " ".repeat(if line.is_empty() { 0 } else { indent });
        out.extend([&margin, line, "\n"]);
    }
}

fn scalar(value: &Value) -> String {
    match value.data() {
        Data::Null => "null".to_owned(),
        Data::Float(it) if it.is_nan() => ".nan".to_owned(),
        Data::Float(it) if it.is_infinite() => if *it > 0.0 { ".inf" } else { "-.inf" }.to_owned(),
        Data::Float(it) if !float_text(*it).contains(['.', 'e']) => float_text(*it) + ".0",
        Data::Text(text) => string(text),
        Data::List(_) => "[]".to_owned(),
        Data::Map(_) => "{}".to_owned(),
        _ => value.text(),
    }
}

fn string(text: &str) -> String {
    let needs_quotes = ["", "-", "?", "<<", "---"].contains(&text)
        || KEYWORDS.iter().any(|it| it.eq_ignore_ascii_case(text))
        || is_number_or_time(text)
        || text.starts_with(|it| "*&[]{},!|>%'\"@` ".contains(it))
        || text.starts_with("? ")
        || text.ends_with([':', ' '])
        || text.contains(|it| it == '#' || it == '\\' || is_special(it))
        || text.contains(": ")
        || text.contains("- ");
    match needs_quotes {
        true => serde_json::Value::from(text).to_string(),
        false => text.to_owned(),
    }
}

fn is_number_or_time(text: &str) -> bool {
    let digits = text.trim_start_matches(['+', '-']).replace('_', "");
    let has_radix = |(prefix, radix)| {
        digits
            .strip_prefix(prefix)
            .is_some_and(|it| u64::from_str_radix(it, radix).is_ok())
    };
    let is_made_of = |text: &str, separator, parts: &[usize]| {
        let all = Vec::from_iter(text.split(separator));
        parts.contains(&all.len()) && all.iter().all(|it| it.parse::<u16>().is_ok())
    };
    (digits.contains(|it: char| it.is_ascii_digit()) && digits.parse::<f64>().is_ok())
        || [("0x", 16), ("0o", 8), ("0b", 2)]
            .into_iter()
            .any(has_radix)
        || is_made_of(text.split(['T', ' ']).next().unwrap_or(text), '-', &[3])
        || is_made_of(text, ':', &[2, 3])
}
