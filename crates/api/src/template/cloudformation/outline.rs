//! The names that a CloudFormation template defines, and where it calls `Fn::Sub`.

use std::{collections::HashSet, ops::Range};

use serde_saphyr::granit_parser::{Event, Parser, Tag};

const MAX_DEPTH: usize = 128;
/// What the Serverless transform adds to a template's resources.
const IMPLICIT_RESOURCES: [&str; 2] = ["ServerlessRestApi", "ServerlessHttpApi"];

/// The names that one template defines for `Fn::Sub`, and the places of its calls.
#[derive(Default)]
pub struct Outline {
    /// Its parameters and resources, and the identifiers of its loops.
    names: HashSet<String>,
    /// In the order of the text.
    calls: Vec<Call>,
}

/// One `Fn::Sub`.
struct Call {
    /// The bytes of its string.
    text: Range<usize>,
    /// The keys of its own map of values.
    names: HashSet<String>,
}

/// A scalar or a collection. The children of a map are its keys and values in turn.
#[derive(Default)]
struct Node {
    text: String,
    place: Range<usize>,
    is_map: bool,
    has_sub_tag: bool,
    children: Vec<Node>,
}

impl Outline {
    pub fn of(text: &str) -> Self {
        let Some(root) = Node::parse(text) else {
            return Self::guessed(text);
        };
        let mut outline = Self::default();
        if root.get("Resources").is_none() {
            return outline;
        }
        let sections = ["Parameters", "Resources"]
            .into_iter()
            .filter_map(|it| root.get(it));
        outline.names.extend(sections.flat_map(Node::keys));
        if root.get("Transform").is_some() {
            outline.names.extend(IMPLICIT_RESOURCES.map(str::to_owned));
        }
        outline.visit(&root, false);
        outline
    }

    /// For a template that parses only once its variables are filled in: every key is a name, and all text a call.
    fn guessed(text: &str) -> Self {
        if !text.contains("AWS::") {
            return Self::default();
        }
        let key = |before: &str| {
            let mut words = before
                .trim_end_matches(['"', '\'', ' '])
                .rsplit(|it: char| !it.is_alphanumeric());
            words.next().map(str::to_owned)
        };
        Self {
            names: text.split(':').filter_map(key).collect(),
            calls: vec![Call {
                text: 0..text.len(),
                names: HashSet::new(),
            }],
        }
    }

    /// Whether CloudFormation gives a meaning to `${name}` at this byte.
    pub fn resolves(&self, name: &str, at: usize) -> bool {
        let passed = self.calls.partition_point(|it| it.text.end <= at);
        let call = self.calls.get(passed);
        call.filter(|it| it.text.contains(&at)).is_some_and(|call| {
            self.names.contains(name) || call.names.contains(name) || is_never_a_variable(name)
        })
    }

    fn visit(&mut self, node: &Node, is_argument: bool) {
        if is_argument || node.has_sub_tag {
            let string = node.children.first().unwrap_or(node);
            let values = node.children.get(1).into_iter().flat_map(Node::keys);
            let call = Call {
                text: string.place.clone(),
                names: values.collect(),
            };
            self.calls
                .extend((!node.is_map && string.children.is_empty()).then_some(call));
        }
        if !node.is_map {
            return node.children.iter().for_each(|it| self.visit(it, false));
        }
        for (key, value) in node.entries() {
            if key.starts_with("Fn::ForEach::") {
                self.names
                    .extend(value.children.first().map(|it| it.text.clone()));
            }
            self.visit(value, key == "Fn::Sub");
        }
    }
}

/// A literal, a pseudo parameter, or an attribute of a resource.
fn is_never_a_variable(name: &str) -> bool {
    let is_plain = |it: char| it.is_ascii_alphanumeric() || "._".contains(it);
    let is_attribute = name.contains('.') && name.chars().all(is_plain);
    name.starts_with('!') || name.starts_with("AWS::") || is_attribute
}

impl Node {
    /// The first document. The parser's events are used, as serde would not say where a string is.
    fn parse(text: &str) -> Option<Self> {
        let mut open: Vec<Self> = Vec::new();
        for event in Parser::new_from_str(text) {
            let (event, span) = event.ok()?;
            let mut node = Self {
                is_map: matches!(event, Event::MappingStart { .. }),
                has_sub_tag: event.tag().map(Tag::parts) == Some(("!", "Sub")),
                ..Self::default()
            };
            match event {
                Event::MappingStart { .. } | Event::SequenceStart { .. } => {
                    open.push((open.len() < MAX_DEPTH).then_some(node)?);
                    continue;
                }
                Event::MappingEnd { .. } | Event::SequenceEnd { .. } => node = open.pop()?,
                Event::Scalar { value, .. } => {
                    (node.text, node.place) = (value.into_owned(), span.byte_range()?)
                }
                Event::Alias { .. } => {}
                _ => continue,
            }
            match open.last_mut() {
                Some(parent) => parent.children.push(node),
                None => return Some(node),
            }
        }
        None
    }

    fn entries(&self) -> impl Iterator<Item = (&str, &Self)> {
        let (pairs, _) = self.children.as_chunks();
        let pairs = pairs.iter().filter(|_| self.is_map);
        pairs.map(|[key, value]| (key.text.as_str(), value))
    }

    fn keys(&self) -> impl Iterator<Item = String> {
        self.entries().map(|(key, _)| key.to_owned())
    }

    fn get(&self, wanted: &str) -> Option<&Self> {
        Some(self.entries().find(|(key, _)| *key == wanted)?.1)
    }
}
