//! The syntax of names, labels, variables and connection strings.

use std::sync::LazyLock;

use regex::Regex;

/// A pattern that is compiled on first use.
struct Pattern(LazyLock<Option<Regex>>);

macro_rules! pattern {
    ($text:literal) => {
        Pattern(LazyLock::new(|| Regex::new($text).ok()))
    };
}

impl Pattern {
    fn matches(&self, text: &str) -> bool {
        self.0.as_ref().is_some_and(|it| it.is_match(text))
    }
}

static NAME: Pattern = pattern!(r"^[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$");
static SUBDOMAIN: Pattern =
    pattern!(r"^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$");
static VARIABLE: Pattern = pattern!(r"^[-._a-zA-Z][-._a-zA-Z0-9]*$");
// Not anchored, as in the proxy itself.
static CONNECTION_NAME: Pattern = pattern!(r"[^:]+:[^:]+:[^:]+");
static DOMAIN: Pattern =
    pattern!(r"^([_a-z0-9]([-_a-z0-9]{0,61}[a-z0-9])?\.)+([a-z]([-a-z0-9]{0,61}[a-z0-9])?)?$");

/// Whether it can follow the slash in the key of a label or annotation.
pub(super) fn is_name(text: &str) -> bool {
    NAME.matches(text)
}

pub(super) fn is_label_key(text: &str) -> bool {
    match text.split_once('/') {
        Some((prefix, name)) => prefix.len() <= 253 && SUBDOMAIN.matches(prefix) && is_name(name),
        None => is_name(text),
    }
}

pub(super) fn is_label_value(text: &str) -> bool {
    text.is_empty() || is_name(text)
}

pub(super) fn is_variable(text: &str) -> bool {
    VARIABLE.matches(text) && text != "." && !text.starts_with("..")
}

pub(super) fn is_connection_string(text: &str) -> bool {
    CONNECTION_NAME.matches(text) || DOMAIN.matches(text)
}
