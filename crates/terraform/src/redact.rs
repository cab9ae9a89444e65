//! Masks known secrets in what the program says. It hides only the variables that a module marks.

use std::collections::BTreeSet;

use serde_json::Value;

pub const MASK: &str = "(sensitive)";

/// Shorter pieces of a secret, and shorter settings, are mostly ordinary words.
const LONG: usize = 8;

#[derive(Clone, Default)]
pub struct Redactor {
    secrets: BTreeSet<String>,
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

    /// Also as the program may show it: quoted, indented or wrapped.
    pub fn add_text(&mut self, text: &str) {
        if text.trim().is_empty() {
            return;
        }
        for quoted in [Value::from(text).to_string(), crate::literal::string(text)] {
            let inner = quoted.strip_prefix('"').and_then(|it| it.strip_suffix('"'));
            self.secrets.extend(inner.map(str::to_owned));
        }
        let pieces = text.lines().map(str::trim).chain(text.split_whitespace());
        let pieces = pieces.filter(|it| it.len() >= LONG).chain([text.trim()]);
        self.secrets.extend(pieces.map(str::to_owned));
    }

    /// For a setting that may or may not be a credential.
    pub fn add_if_long(&mut self, text: &str) {
        if text.len() >= LONG {
            self.add_text(text);
        }
    }

    /// All matches are found first, so that masking one secret does not uncover part of another.
    pub fn clean(&self, text: &str) -> String {
        let mut is_secret = vec![false; text.len()];
        for secret in &self.secrets {
            for (start, _) in text.match_indices(secret) {
                is_secret[start..start + secret.len()].fill(true);
            }
        }
        let mut cleaned = String::new();
        for (at, char) in text.char_indices() {
            if !is_secret[at] {
                cleaned.extend((!char.is_control() || char.is_whitespace()).then_some(char));
            } else if at == 0 || !is_secret[at - 1] {
                cleaned.push_str(MASK);
            }
        }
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
