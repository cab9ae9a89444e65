//! The grammar of `${…}`.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{FillError, MAX_DEPTH};

/// A string in which variables are substituted.
#[derive(Debug)]
pub struct Template<'a> {
    pub(super) source: &'a str,
    pub(super) parts: Vec<Part<'a>>,
}

/// A piece of a template: literal text, or a `${…}`.
#[derive(Debug)]
pub(super) enum Part<'a> {
    Text(&'a str),
    Expression(Expression<'a>),
}

/// One `${…}`: a variable, an operator, and up to two arguments.
#[derive(Debug)]
pub(super) struct Expression<'a> {
    pub source: &'a str,
    pub name: &'a str,
    pub operator: Operator,
    pub first: Vec<Part<'a>>,
    pub second: Vec<Part<'a>>,
}

/// The operation that a `${…}` performs on its variable's value.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Operator {
    Value,
    Length,
    Default,
    Substring,
    Upper { all: bool },
    Lower { all: bool },
    TrimPrefix { longest: bool },
    TrimSuffix { longest: bool },
    Replace { all: bool },
    ReplacePrefix,
    ReplaceSuffix,
}

/// Longer spellings come first. Flux reads `:?` and `:+` as defaults too.
const OPERATORS: [(&str, Operator); 18] = [
    (":-", Operator::Default),
    (":=", Operator::Default),
    (":?", Operator::Default),
    (":+", Operator::Default),
    ("=", Operator::Default),
    (":", Operator::Substring),
    ("^^", Operator::Upper { all: true }),
    ("^", Operator::Upper { all: false }),
    (",,", Operator::Lower { all: true }),
    (",", Operator::Lower { all: false }),
    ("##", Operator::TrimPrefix { longest: true }),
    ("#", Operator::TrimPrefix { longest: false }),
    ("%%", Operator::TrimSuffix { longest: true }),
    ("%", Operator::TrimSuffix { longest: false }),
    ("//", Operator::Replace { all: true }),
    ("/#", Operator::ReplacePrefix),
    ("/%", Operator::ReplaceSuffix),
    ("/", Operator::Replace { all: false }),
];

/// Pairs that stand for their second character, outside an expression and inside a replacement.
const TEXT_ESCAPES: &[&str] = &["$$"];
const REPLACE_ESCAPES: &[&str] = &["$$", "\\/", "\\\\"];

/// The template that expands to exactly `text`.
pub fn escape(text: &str) -> String {
    text.replace('$', "$$")
}

/// Applies [`escape`] to every string in `value`, but not to its keys.
pub fn escape_strings(value: &mut Value) {
    match value {
        Value::String(text) => *text = escape(text),
        Value::Array(items) => items.iter_mut().for_each(escape_strings),
        Value::Object(map) => map.values_mut().for_each(escape_strings),
        _ => {}
    }
}

impl<'a> Template<'a> {
    /// Parses `source` as Flux does, where every `$$` stands for `$`.
    pub fn parse(source: &'a str) -> Result<Self, FillError> {
        Self::parse_with(source, false)
    }

    /// Parses a text that was not written for Flux, such as a script. A `$$` is an escape only on the way to a `{`.
    pub fn parse_keeping_dollars(source: &'a str) -> Result<Self, FillError> {
        Self::parse_with(source, true)
    }

    fn parse_with(source: &'a str, keeps_dollars: bool) -> Result<Self, FillError> {
        let mut parser = Parser {
            rest: source,
            keeps_dollars,
        };
        let parts = parser.parts(&[], TEXT_ESCAPES, 0)?;
        Ok(Self { source, parts })
    }

    /// Every variable that it mentions.
    pub fn variables(&self) -> BTreeSet<&'a str> {
        let mut names = BTreeSet::new();
        self.each(|expression| names.extend([expression.name]));
        names
    }

    /// Every variable that it uses somewhere without a default.
    pub fn required(&self) -> BTreeSet<&'a str> {
        let mut names = BTreeSet::new();
        self.each(|expression| {
            names.extend((expression.operator != Operator::Default).then_some(expression.name));
        });
        names
    }

    fn each(&self, mut visit: impl FnMut(&Expression<'a>)) {
        self.parts.iter().for_each(|part| part.each(&mut visit));
    }
}

impl<'a> Part<'a> {
    pub(super) fn each(&self, visit: &mut impl FnMut(&Expression<'a>)) {
        if let Self::Expression(expression) = self {
            visit(expression);
            for part in expression.first.iter().chain(&expression.second) {
                part.each(visit);
            }
        }
    }
}

/// A recursive-descent parser, which holds the text that is still unread.
struct Parser<'a> {
    rest: &'a str,
    keeps_dollars: bool,
}

impl<'a> Parser<'a> {
    fn take(&mut self, bytes: usize) -> &'a str {
        let (taken, rest) = self.rest.split_at(bytes);
        self.rest = rest;
        taken
    }

    fn take_until(&mut self, from: usize, ends: impl Fn(char) -> bool) -> &'a str {
        let end = self.rest[from..].find(ends);
        self.take(end.map_or(self.rest.len(), |end| from + end))
    }

    fn eat(&mut self, prefix: &str) -> bool {
        let rest = self.rest.strip_prefix(prefix);
        self.rest = rest.unwrap_or(self.rest);
        rest.is_some()
    }

    /// Takes a run of `$`, and gives the text that it stands for. It leaves the `$` that opens an expression.
    fn dollars(&mut self) -> &'a str {
        let after = self.rest.trim_start_matches('$');
        let count = self.rest.len() - after.len();
        let pairs = count / 2;
        match after.starts_with('{') {
            true => &self.take(2 * pairs)[pairs..],
            false => self.take(count),
        }
    }

    fn parts(
        &mut self,
        stops: &[char],
        escapes: &[&str],
        depth: usize,
    ) -> Result<Vec<Part<'a>>, FillError> {
        let mut parts = Vec::new();
        while let Some(next) = self.rest.chars().next().filter(|c| !stops.contains(c)) {
            let is_escape = escapes.iter().any(|pair| self.rest.starts_with(pair));
            parts.push(if is_escape && self.keeps_dollars && depth == 0 {
                Part::Text(self.dollars())
            } else if is_escape {
                Part::Text(&self.take(2)[1..])
            } else if self.rest.starts_with("${") {
                Part::Expression(self.expression(depth + 1)?)
            } else {
                let special = |c| c == '$' || c == '\\' || stops.contains(&c);
                Part::Text(self.take_until(next.len_utf8(), special))
            });
        }
        Ok(parts)
    }

    fn expression(&mut self, depth: usize) -> Result<Expression<'a>, FillError> {
        if depth > MAX_DEPTH {
            return Err(FillError::TooDeep);
        }
        let start = self.rest;
        self.take("${".len());
        let length = self.eat("#").then_some(Operator::Length);
        let name = self.take_until(0, |c| !c.is_alphanumeric() && c != '_');
        if name.is_empty() {
            return Err(FillError::Malformed("names no variable"));
        }
        let operator = length.unwrap_or_else(|| self.operator());
        let (first, second) = self.arguments(operator, depth)?;
        if !self.eat("}") {
            return Err(FillError::Malformed(
                "is not closed, or has an unknown form",
            ));
        }
        Ok(Expression {
            source: &start[..start.len() - self.rest.len()],
            name,
            operator,
            first,
            second,
        })
    }

    fn operator(&mut self) -> Operator {
        let found = OPERATORS.iter().find(|(spelling, _)| self.eat(spelling));
        found.map_or(Operator::Value, |(_, operator)| *operator)
    }

    fn arguments(
        &mut self,
        operator: Operator,
        depth: usize,
    ) -> Result<(Vec<Part<'a>>, Vec<Part<'a>>), FillError> {
        match operator {
            Operator::Default | Operator::TrimPrefix { .. } | Operator::TrimSuffix { .. } => {
                Ok((self.parts(&['}'], &[], depth)?, Vec::new()))
            }
            Operator::Substring => {
                let position = self.parts(&[':', '}'], &[], depth)?;
                self.eat(":");
                // Read as a substring, CloudFormation's `${AWS::Region}` would silently become the value of AWS.
                if position.is_empty() && self.rest.starts_with(char::is_alphabetic) {
                    return Err(FillError::Malformed(
                        "with `::` before a word is no variable",
                    ));
                }
                Ok((position, self.parts(&['}'], &[], depth)?))
            }
            Operator::Replace { .. } | Operator::ReplacePrefix | Operator::ReplaceSuffix => {
                let old = self.parts(&['/'], REPLACE_ESCAPES, depth)?;
                self.eat("/");
                Ok((old, self.parts(&['}'], REPLACE_ESCAPES, depth)?))
            }
            _ => Ok(Default::default()),
        }
    }
}
