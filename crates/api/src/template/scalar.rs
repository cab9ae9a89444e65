//! Reads a filled-in string as a number, a boolean or another type.
//!
//! Flux writes an object as YAML, substitutes in that text and reads it again. The quotes of the
//! user's file are gone by then, so what counts is whether a YAML writer would quote the template.

use serde_json::{Number, Value};
use windlass_engine::schema::FieldType;

/// Whether a field of some type would take the text for something other than a string.
pub(super) fn may_be_typed(text: &str) -> bool {
    text.starts_with(['[', '{']) || plain_scalar(text.trim_matches(' ')).is_some()
}

/// The number or boolean that prints as exactly this text, also after an API server has stored it.
pub fn exact_scalar(text: &str) -> Option<Value> {
    if let Ok(flag) = text.parse::<bool>() {
        return Some(Value::Bool(flag));
    }
    let number: Number = serde_json::from_str(text).ok()?;
    // The server rounds an integer past 64 bits, drops a `.0`, and has its own way to write an exponent.
    let is_fraction = number.is_f64() && !text.ends_with(".0") && !text.contains('e');
    let printed = number.to_string();
    (printed == text && (number.is_i64() || is_fraction)).then_some(Value::Number(number))
}

/// The value of `text` in a field of this type. `None` leaves the field with its `provisional` value.
pub(super) fn typed(text: &str, field_type: FieldType, provisional: &Value) -> Option<Value> {
    let plain = plain_scalar(text.trim_matches(' '));
    let or_string = |typed: Option<Value>| Some(typed.unwrap_or_else(|| Value::from(text)));
    match field_type {
        FieldType::Unknown => None,
        FieldType::String => Some(Value::from(text)),
        _ if plain == Some(Value::Null) => plain,
        FieldType::Integer => plain.filter(Value::is_i64),
        FieldType::Number => plain.filter(Value::is_number),
        FieldType::Boolean => plain.filter(Value::is_boolean),
        FieldType::IntOrString => or_string(exact_scalar(text).filter(Value::is_i64)),
        // Only a quantity has a decimal point, and 0.50 is the same quantity as 0.5.
        FieldType::NumberOrString if text.contains('.') => {
            or_string(plain.filter(Value::is_number))
        }
        FieldType::NumberOrString => or_string(exact_scalar(text).filter(Value::is_number)),
        FieldType::Collection if provisional.is_string() && text.starts_with(['[', '{']) => {
            serde_saphyr::from_str::<Value>(text).ok()
        }
        FieldType::Collection => None,
    }
}

/// Flux's users keep a number a string by putting quotes into the value, or around it by `${quote}`.
pub(super) fn unquoted(text: &str) -> Option<String> {
    if text.starts_with('"') {
        let one_line = text.replace('\n', "\\n").replace('\r', "\\r");
        return serde_json::from_str(&one_line).ok();
    }
    let inner = text.strip_prefix('\'')?.strip_suffix('\'')?;
    (!inner.replace("''", "").contains('\'')).then(|| inner.replace("''", "'"))
}

/// Whether a YAML writer leaves this text, which holds a `$`, without quotes.
pub fn is_written_plain(text: &str) -> bool {
    let indicator = |c| " #,[]{}&*!|>'\"%@`".contains(c);
    let markers = ["- ", "? ", "---", "..."];
    !(text.starts_with(indicator)
        || markers.iter().any(|it| text.starts_with(it))
        || text.ends_with([' ', ':'])
        || text.contains(": ")
        || text.contains(" #")
        || text.contains(char::is_control))
}

/// The null, boolean or number that kubectl reads an unquoted scalar as. `None` for a string.
pub fn plain_scalar(text: &str) -> Option<Value> {
    match text {
        "" | "~" | "null" | "Null" | "NULL" => Some(Value::Null),
        "true" | "True" | "TRUE" | "y" | "Y" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" => {
            Some(Value::Bool(true))
        }
        "false" | "False" | "FALSE" | "n" | "N" | "no" | "No" | "NO" | "off" | "Off" | "OFF" => {
            Some(Value::Bool(false))
        }
        _ if text.starts_with(|c: char| c.is_ascii_digit() || "+-.".contains(c)) => {
            let digits = text.replace('_', "");
            let number = integer(&digits).or_else(|| float(&digits));
            number.map(Value::Number)
        }
        _ => None,
    }
}

fn integer(text: &str) -> Option<Number> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let (radix, digits) = match unsigned.as_bytes() {
        [b'0', b'x' | b'X', ..] => (16, &unsigned[2..]),
        [b'0', b'o' | b'O', ..] => (8, &unsigned[2..]),
        [b'0', b'b' | b'B', ..] => (2, &unsigned[2..]),
        [b'0', ..] => (8, unsigned),
        _ => (10, unsigned),
    };
    let digits = Some(digits).filter(|digits| !digits.starts_with('+'))?;
    let size = i128::from(u64::from_str_radix(digits, radix).ok()?);
    Number::from_i128(if text.starts_with('-') { -size } else { size })
}

/// A whole number comes out as an integer, because Go writes it to JSON as one.
fn float(text: &str) -> Option<Number> {
    let value: f64 = text.parse().ok()?;
    if value.fract() == 0.0 && value.abs() < i64::MAX as f64 {
        return Some(Number::from(value as i64));
    }
    Number::from_f64(value)
}
