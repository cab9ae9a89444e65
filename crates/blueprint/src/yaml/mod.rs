//! YAML and JSON, as trees that remember where each part was written.
//!
//! The trees are built from the parser's events and not through serde, because kubectl and
//! kustomize type scalars differently, and because a message needs a line but must quote no text.

mod decode;
mod parse;
mod syntax_error;
mod value;

use std::sync::Arc;

pub use decode::Text;
pub(crate) use decode::decode;
pub use value::Dialect;

use crate::diagnostic::Place;

/// A search of a larger map for each of its mistakes would take quadratic time.
const MAX_SEARCHED_KEYS: usize = 256;

/// A part of a YAML document, with its place. It is cheap to clone, as an alias needs.
#[derive(Clone, Debug)]
pub struct Node {
    /// Where it starts.
    pub place: Place,
    /// What it holds.
    pub kind: Kind,
}

/// The content of a node.
#[derive(Clone, Debug)]
pub enum Kind {
    /// A single value, as it was written.
    Scalar(Arc<str>, Style),
    /// A sequence.
    List(Arc<[Node]>),
    /// A mapping, in the order of the file.
    Map(Arc<[(Node, Node)]>),
}

/// The style in which a scalar was written.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Style {
    /// Without quotes, so that its text decides its type.
    Plain,
    /// A string whose lines are the file's lines.
    Literal,
    /// Base64, under the tag `!!binary`.
    Binary,
    /// Any other string.
    Quoted,
}

/// Null, in no file.
impl Default for Node {
    fn default() -> Self {
        Self::plain("", &Place::whole(""))
    }
}

impl Node {
    /// A scalar without quotes.
    pub fn plain(text: &str, place: &Place) -> Self {
        Self {
            place: place.clone(),
            kind: Kind::Scalar(text.into(), Style::Plain),
        }
    }

    /// A sequence.
    pub(crate) fn list(items: Vec<Node>, place: &Place) -> Self {
        Self {
            place: place.clone(),
            kind: Kind::List(items.into()),
        }
    }

    /// A mapping whose keys are not written anywhere.
    pub(crate) fn map<const N: usize>(entries: [(&str, Node); N], place: &Place) -> Self {
        let entries = entries.map(|(key, value)| (Self::plain(key, place), value));
        Self {
            place: place.clone(),
            kind: Kind::Map(entries.into_iter().collect()),
        }
    }

    /// Whether it is YAML's null.
    pub fn is_null(&self) -> bool {
        matches!(&self.kind, Kind::Scalar(text, Style::Plain)
            if matches!(&**text, "" | "~" | "null" | "Null" | "NULL"))
    }

    /// A scalar as it was written, whatever its type.
    pub fn scalar(&self) -> Option<&str> {
        match &self.kind {
            Kind::Scalar(text, _) => Some(text),
            _ => None,
        }
    }

    /// A scalar's text; empty for null and for a collection.
    pub fn text(&self) -> &str {
        self.scalar().filter(|_| !self.is_null()).unwrap_or("")
    }

    /// Whether it is null, or a string, list or map with nothing in it.
    pub fn is_empty(&self) -> bool {
        self.text().is_empty() && self.items().is_empty() && self.entries().is_empty()
    }

    /// Whether it is a mapping.
    pub fn is_map(&self) -> bool {
        matches!(self.kind, Kind::Map(_))
    }

    /// Whether it is a sequence.
    pub fn is_list(&self) -> bool {
        matches!(self.kind, Kind::List(_))
    }

    /// The items of a list; none for any other node.
    pub fn items(&self) -> &[Node] {
        match &self.kind {
            Kind::List(items) => items,
            _ => &[],
        }
    }

    /// The items of a list, or else the node itself.
    pub(crate) fn one_or_many(&self) -> &[Node] {
        match &self.kind {
            Kind::List(items) => items,
            _ => std::slice::from_ref(self),
        }
    }

    /// The keys and values of a map; none for any other node.
    pub fn entries(&self) -> &[(Node, Node)] {
        match &self.kind {
            Kind::Map(entries) => entries,
            _ => &[],
        }
    }

    /// The value under `key`, if it is a map that has one.
    pub fn get(&self, key: &str) -> Option<&Node> {
        let found = self.entries().iter().find(|(name, _)| name.text() == key);
        found.map(|(_, value)| value)
    }

    /// The text under `key`, or the empty string.
    pub fn text_of(&self, key: &str) -> &str {
        self.get(key).map_or("", Node::text)
    }

    /// The node at a path of keys and indices, or the last one on the way there.
    pub fn nearest(&self, path: &[impl AsRef<str>]) -> &Node {
        let step = path
            .first()
            .filter(|_| self.entries().len() <= MAX_SEARCHED_KEYS);
        let child = step.map(AsRef::as_ref).and_then(|step| {
            let item = || self.items().get(step.parse::<usize>().ok()?);
            self.get(step).or_else(item)
        });
        child.map_or(self, |child| child.nearest(&path[1..]))
    }

    /// A copy in which the node at a path of keys and indices keeps only its place.
    pub(crate) fn without(&self, path: &[&str]) -> Self {
        let Some((step, rest)) = path.split_first() else {
            return Self::plain("", &self.place);
        };
        let child = |name: &str, node: &Self| match name == *step {
            true => node.without(rest),
            false => node.clone(),
        };
        let kind = match &self.kind {
            Kind::List(items) => {
                let items = items.iter().enumerate();
                Kind::List(items.map(|(at, it)| child(&at.to_string(), it)).collect())
            }
            Kind::Map(entries) => {
                let entries = entries.iter();
                Kind::Map(
                    entries
                        .map(|(key, it)| (key.clone(), child(key.text(), it)))
                        .collect(),
                )
            }
            Kind::Scalar(..) => self.kind.clone(),
        };
        Self {
            place: self.place.clone(),
            kind,
        }
    }

    /// Where `needle` stands in this scalar, or in the first one below it that has it.
    pub fn find(&self, needle: &str) -> Option<Place> {
        match &self.kind {
            Kind::Scalar(text, Style::Literal) => {
                let before = text[..text.find(needle)?].trim_start_matches('\n');
                let line = self.place.line + before.matches('\n').count();
                Some(self.place.at(line, 0))
            }
            Kind::Scalar(text, _) => text.contains(needle).then(|| self.place.clone()),
            Kind::List(items) => items.iter().find_map(|item| item.find(needle)),
            Kind::Map(entries) => entries
                .iter()
                .find_map(|(key, value)| key.find(needle).or_else(|| value.find(needle))),
        }
    }
}
