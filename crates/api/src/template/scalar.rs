//! Decides whether a filled-in string stays a string, or becomes a number, a boolean or null.
//!
//! Flux writes an object as YAML, substitutes in that text and reads it again. The quotes of the
//! user's file are gone by then, so what counts is whether a YAML writer would quote the template.

use serde_json::{Number, Value};
use windlass_engine::{Object, kinds, order::backing};

/// A place in an object, as far as substitution cares. The items of a list share its slot.
#[derive(Clone, Copy, Debug)]
pub struct Slot {
    place: Place,
    built_in: bool,
    /// The fields of its spec that a domain knows to hold only strings.
    text_fields: &'static [&'static str],
}

/// The kinds of field that substitution treats differently.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Place {
    Top { holds_data: bool },
    Metadata,
    Spec,
    Identity,
    Env,
    Text,
    Other,
}

impl Slot {
    /// The top of `object`.
    pub fn of(object: &Object) -> Self {
        let holds_data = object.is(&kinds::SECRET) || object.is(&kinds::CONFIG_MAP);
        Self {
            place: Place::Top { holds_data },
            built_in: kinds::is_built_in(object.kind_parts().0),
            text_fields: backing::of(object).map_or(&[], |it| it.text_fields()),
        }
    }

    /// The slot under `key`.
    pub fn child(self, key: &str) -> Self {
        let place = match (self.place, key) {
            (Place::Top { .. }, "apiVersion" | "kind")
            | (Place::Metadata, "name" | "namespace") => Place::Identity,
            (Place::Top { .. }, "metadata") => Place::Metadata,
            (Place::Top { .. }, "spec") => Place::Spec,
            (Place::Spec, _) if self.text_fields.contains(&key) => Place::Text,
            (Place::Top { holds_data: true }, "data" | "stringData" | "binaryData")
            | (Place::Env, "value")
            | (Place::Text, _)
            | (_, "labels" | "annotations" | "matchLabels") => Place::Text,
            // The server takes only strings here, so a number could only be refused.
            (_, "args" | "command" | "nodeSelector" | "selector") if self.built_in => Place::Text,
            (_, "env") if self.built_in => Place::Env,
            _ => Place::Other,
        };
        Self { place, ..self }
    }

    /// Whether it is `apiVersion`, `kind`, the name or the namespace.
    pub fn is_identity(self) -> bool {
        self.place == Place::Identity
    }

    /// Whether a filled string stays a string here, whatever it reads as.
    pub fn is_text(self) -> bool {
        matches!(self.place, Place::Identity | Place::Text)
    }

    /// Reads the result of a template that stood without quotes.
    pub(super) fn read(self, text: String) -> Value {
        if let Some(inner) = unquoted(&text) {
            return Value::String(inner);
        }
        let typed = (!self.is_text()).then(|| plain_scalar(text.trim_matches(' ')));
        typed.flatten().unwrap_or(Value::String(text))
    }
}

/// Flux's users keep a number a string by putting quotes into the value, or around it by `${quote}`.
fn unquoted(text: &str) -> Option<String> {
    if text.starts_with('"') {
        return serde_json::from_str(text).ok();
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
