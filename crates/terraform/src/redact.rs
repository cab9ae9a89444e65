//! Masks secrets in Terraform's output. Terraform itself hides only the variables that a module marks as sensitive.

use serde_json::Value;
use windlass_external::redact::{self, Matching, SHORT};

pub const MASK: &str = "(sensitive)";

/// A redactor that knows the ways in which Terraform prints a value.
#[derive(Clone)]
pub struct Redactor(redact::Redactor);

impl Default for Redactor {
    fn default() -> Self {
        Self(redact::Redactor::new(MASK, Matching::Anywhere))
    }
}

impl Redactor {
    pub fn add(&mut self, value: &Value) {
        match value {
            Value::String(text) => self.add_text(text),
            Value::Number(number) => self.add_text(&number.to_string()),
            Value::Array(items) => items.iter().for_each(|it| self.add(it)),
            Value::Object(members) => members.values().for_each(|it| self.add(it)),
            Value::Null | Value::Bool(_) => {}
        }
    }

    /// Adds a text, also as Terraform may print it: quoted, indented or wrapped.
    pub fn add_text(&mut self, text: &str) {
        if text.trim().is_empty() {
            return;
        }
        for quoted in [Value::from(text).to_string(), crate::literal::string(text)] {
            let inner = quoted.strip_prefix('"').and_then(|it| it.strip_suffix('"'));
            self.0.insert(inner.unwrap_or_default());
        }
        // Short pieces of a secret are mostly ordinary words.
        let pieces = text.lines().map(str::trim).chain(text.split_whitespace());
        let pieces = pieces.filter(|it| it.len() >= SHORT).chain([text.trim()]);
        pieces.for_each(|it| self.0.insert(it));
    }

    /// Adds a setting that may be a credential, unless it is short enough to be an ordinary word.
    pub fn add_if_long(&mut self, text: &str) {
        if text.len() >= SHORT {
            self.add_text(text);
        }
    }

    /// The text, with its secrets masked and without control characters.
    pub fn clean(&self, text: &str) -> String {
        let mut cleaned = self.0.redact(text);
        cleaned.retain(|it| !it.is_control() || it.is_whitespace());
        cleaned
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn secrets_are_masked_in_every_spelling() {
        for (secret, text, expected) in [
            (json!("é1"), "aé1b é1", "a*b *"),
            (json!("a\"b"), r#"got "a\"b""#, "got \"*\""),
            (json!("first-line\nsecond-line"), "  second-line", "  *"),
            (json!({"k": ["abcd", "cdef", 42]}), "abcdef 42 k", "* * k"),
            (json!(["", true]), "true\u{1b}", "true"),
        ] {
            let mut redactor = Redactor::default();
            redactor.add(&secret);
            assert_eq!(redactor.clean(text).replace(MASK, "*"), expected);
        }
    }
}
