//! The errors of expressions, with their positions.

use std::fmt;

use crate::{Origin, Value};

/// An error at a byte offset in the string that is being parsed or evaluated.
#[derive(Clone, Debug)]
pub(crate) struct SpanError {
    pub at: usize,
    pub message: String,
}

impl SpanError {
    pub fn new(at: usize, message: impl Into<String>) -> Self {
        Self {
            at,
            message: message.into(),
        }
    }

    pub fn within(self, string: &Value) -> Error {
        let before = string.as_text().and_then(|it| it.get(..self.at));
        Error {
            message: match string.is_secret() {
                true => "a sensitive value holds a ${ that cannot be evaluated".to_owned(),
                false => self.message,
            },
            origin: string.origin().cloned(),
            before: before.unwrap_or_default().to_owned(),
        }
    }
}

/// A mistake in an expression. It shows names and types, and never a value.
#[derive(Clone)]
pub struct Error {
    /// The cause, on one line.
    pub message: String,
    /// Where the string that holds it begins.
    pub origin: Option<Origin>,
    before: String,
}

impl Error {
    /// Its line and column, given the text of the origin's file.
    ///
    /// Quotes, escapes and folded lines lie between a YAML string and its source, so the string's
    /// visible characters are found there one by one.
    pub fn position(&self, file: &str) -> Option<(usize, usize)> {
        let origin = self.origin.as_ref()?;
        let lines = file.lines().zip(1..).skip(origin.line.saturating_sub(1));
        let placed = lines.flat_map(|(text, line)| {
            text.chars()
                .zip(1..)
                .map(move |(it, column)| (it, (line, column)))
        });
        let start = (origin.line, origin.column);
        let mut visible = placed.filter(|(it, place)| *place >= start && !it.is_whitespace());
        for wanted in self.before.chars().filter(|it| !it.is_whitespace()) {
            if !visible.any(|(it, _)| it == wanted) {
                return Some(start);
            }
        }
        Some(visible.next().map_or(start, |(_, place)| place))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {}", self.origin, self.message)
    }
}

impl std::error::Error for Error {}
