//! Builds trees from the parser's events, within the limits.

use std::collections::{HashMap, HashSet};

use serde::de::IgnoredAny;
use serde_saphyr::granit_parser::{
    self as granit, Event, Marker, ScalarStyle, Span, StructureStyle, Tag,
};

use super::{
    Dialect, Kind, Node, Style, Text,
    syntax_error::{describe, next_document},
};
use crate::diagnostic::{Place, Report};

const MAX_DEPTH: usize = 128;
const MAX_ALIASED_NODES: usize = 1_000_000;
const MAX_ALIASED_BYTES: usize = 64 << 20;

impl Text {
    /// The documents that are not empty. One with a syntax error is reported and left out.
    pub fn documents(&self, dialect: Dialect, report: &mut Report) -> Vec<Node> {
        let mut documents = Vec::new();
        self.each_document(dialect, report, &mut |it, _| documents.push(it));
        documents
    }

    /// Hands over each of [`Self::documents`] as it ends, so that a large file is never held as trees all at once.
    pub(crate) fn each_document(
        &self,
        dialect: Dialect,
        report: &mut Report,
        take: &mut dyn FnMut(Node, &mut Report),
    ) {
        let place = &self.place;
        let mut builder = Builder {
            start: place.at(place.line.max(1), place.column.max(1)),
            dialect,
            report,
            open: Vec::new(),
            anchors: HashMap::new(),
            aliased: Size::default(),
            root: None,
            take,
        };
        let parts = self.json_values().unwrap_or_else(|| vec![&self.content]);
        for part in parts {
            if builder.read_all(part).is_none() {
                break;
            }
        }
    }

    /// Splits the text into its values, if it is JSON. Objects may follow one another with no `---`, as `jq` prints
    /// them.
    pub fn json_values(&self) -> Option<Vec<&str>> {
        self.content.trim_start().strip_prefix('{')?;
        let mut values =
            serde_json::Deserializer::from_str(&self.content).into_iter::<IgnoredAny>();
        let (mut parts, mut start) = (Vec::new(), 0);
        while let Some(value) = values.next() {
            value.ok()?;
            parts.push(self.content.get(start..values.byte_offset())?);
            start = values.byte_offset();
        }
        Some(parts)
    }
}

/// The size of a tree once its aliases are expanded.
#[derive(Clone, Copy, Default)]
struct Size {
    nodes: usize,
    bytes: usize,
    depth: usize,
}

impl Size {
    fn add(&mut self, child: Self) {
        self.nodes += child.nodes;
        self.bytes += child.bytes;
        self.depth = self.depth.max(child.depth + 1);
    }
}

/// A collection whose end has not been read. A map's children are keys and values in turn.
struct OpenCollection {
    place: Place,
    anchor: usize,
    is_flow: bool,
    children: Vec<Node>,
    size: Size,
}

/// The state of building documents from one text's parser events.
struct Builder<'a> {
    start: Place,
    dialect: Dialect,
    report: &'a mut Report,
    open: Vec<OpenCollection>,
    anchors: HashMap<usize, (Node, Size)>,
    aliased: Size,
    /// Not a document until it has ended without a syntax error.
    root: Option<Node>,
    take: &'a mut dyn FnMut(Node, &mut Report),
}

impl Builder<'_> {
    /// Starts again after each broken document. `None` once a limit is passed.
    fn read_all(&mut self, mut text: &str) -> Option<()> {
        while !text.is_empty() {
            let end = match self.read(text)? {
                Ok(()) => text.len(),
                Err(error) => {
                    let place = self.place(error.marker());
                    self.report.error(&place, describe(&error, text));
                    self.open.clear();
                    self.root = None;
                    self.anchors.clear();
                    next_document(text, error.marker().line())
                }
            };
            self.start.line += text[..end].matches('\n').count();
            text = &text[end..];
        }
        Some(())
    }

    fn read(&mut self, text: &str) -> Option<Result<(), granit::ScanError>> {
        let mut options = granit::Options::default();
        options.emit_comments = false;
        // kubectl ends the last line before it parses; kustomize does not.
        options.block_scalar_eof_without_line_feed = self.dialect == Dialect::Kustomize;
        for event in granit::Parser::new_from_str_with_options(text, options) {
            match event {
                Ok((event, span)) => self.event(event, &span)?,
                Err(error) => return Some(Err(error)),
            }
        }
        Some(Ok(()))
    }

    fn place(&self, marker: &Marker) -> Place {
        let line = self.start.line + marker.line().saturating_sub(1);
        self.start.at(line, self.start.column + marker.col())
    }

    fn event(&mut self, event: Event<'_>, span: &Span) -> Option<()> {
        let place = self.place(&span.start);
        match event {
            Event::Scalar {
                value,
                style,
                anchor_id,
                tag,
                ..
            } => {
                // The parser spells a missing value as ~, which an annotation would keep.
                let text = if span.is_empty() { "" } else { &value };
                self.scalar(text, style_of(style, tag.as_deref()), anchor_id, place);
            }
            Event::SequenceStart {
                anchor_id, style, ..
            }
            | Event::MappingStart {
                anchor_id, style, ..
            } => {
                self.fits(1, &place)?;
                let size = Size {
                    nodes: 1,
                    bytes: 0,
                    depth: 1,
                };
                self.open.push(OpenCollection {
                    place,
                    anchor: anchor_id,
                    is_flow: style == StructureStyle::Flow,
                    children: Vec::new(),
                    size,
                });
            }
            Event::SequenceEnd { .. } => self.close(|_, children| Kind::List(children.into()))?,
            Event::MappingEnd { .. } => self.close(Self::map)?,
            Event::Alias { anchor_id, .. } => self.alias(anchor_id, &place)?,
            Event::DocumentEnd { .. } => {
                if let Some(root) = self.root.take() {
                    (self.take)(root, self.report);
                }
            }
            _ => {}
        }
        Some(())
    }

    fn scalar(&mut self, text: &str, style: Style, anchor: usize, place: Place) {
        // Kustomize quotes a colon inside brackets, so a time there is no timestamp.
        let is_flow = self.open.last().is_some_and(|parent| parent.is_flow);
        let style = match style {
            Style::Plain if is_flow && text.contains(':') => Style::Quoted,
            other => other,
        };
        let size = Size {
            nodes: 1,
            bytes: text.len(),
            depth: 0,
        };
        let kind = Kind::Scalar(text.into(), style);
        self.push(Node { place, kind }, anchor, size);
    }

    fn fits(&mut self, depth: usize, place: &Place) -> Option<()> {
        if self.open.len() + depth > MAX_DEPTH {
            return self.report.refuse(place, too_deep());
        }
        Some(())
    }

    fn close(&mut self, finish: fn(&mut Self, Vec<Node>) -> Kind) -> Option<()> {
        let open = self.open.pop()?;
        let (place, kind) = (open.place, finish(self, open.children));
        self.push(Node { place, kind }, open.anchor, open.size);
        Some(())
    }

    fn alias(&mut self, anchor: usize, place: &Place) -> Option<()> {
        let Some((node, size)) = self.anchors.get(&anchor).cloned() else {
            let problem = "an alias stands inside its own anchor";
            return self.report.refuse(place, problem);
        };
        self.fits(size.depth, place)?;
        self.aliased.add(size);
        if self.aliased.nodes > MAX_ALIASED_NODES || self.aliased.bytes > MAX_ALIASED_BYTES {
            let (nodes, size) = (MAX_ALIASED_NODES, MAX_ALIASED_BYTES >> 20);
            let problem = format!("aliases expand past the limit of {nodes} nodes or {size} MiB");
            return self.report.refuse(place, problem);
        }
        self.push(node, 0, size);
        Some(())
    }

    fn push(&mut self, node: Node, anchor: usize, size: Size) {
        if anchor != 0 {
            self.anchors.insert(anchor, (node.clone(), size));
        }
        match self.open.last_mut() {
            Some(parent) => {
                parent.size.add(size);
                parent.children.push(node);
            }
            None => self.root = Some(node).filter(|node| !node.is_null()),
        }
    }

    /// Of a repeated key the last is kept, and the map's own keys beat those that `<<` merges in.
    fn map(&mut self, children: Vec<Node>) -> Kind {
        let (mut entries, mut merged, mut seen) = (Vec::new(), Vec::new(), HashSet::new());
        for [key, value] in children.as_chunks().0.iter().rev() {
            match &key.kind {
                Kind::Scalar(text, Style::Plain) if &**text == "<<" => merged.push(value),
                Kind::Scalar(text, _) if seen.insert(&**text) => {
                    entries.push((key.clone(), value.clone()));
                }
                Kind::Scalar(..) => self.repeated(key),
                _ => self.report.error(
                    &key.place,
                    "a key must be a string; is this an unrendered {{ template }}?",
                ),
            }
        }
        entries.reverse();
        for map in merged.into_iter().flat_map(Node::one_or_many) {
            if !map.is_map() {
                self.report.error(&map.place, "<< can only merge maps");
            }
            let missing = map.entries().iter().filter(|it| seen.insert(it.0.text()));
            entries.extend(missing.cloned());
        }
        Kind::Map(entries.into())
    }

    fn repeated(&mut self, key: &Node) {
        let message = format!("the key {} is set again further down", key.text());
        if self.open.is_empty() && key.text() == "kind" && self.dialect != Dialect::Helm {
            // kubectl would silently lose an object here, and a prune would then delete it.
            let message = message + "; is a --- missing between two objects?";
            self.report.error(&key.place, message);
        } else if self.dialect != Dialect::Kustomize {
            self.report
                .warn(&key.place, message + ", and the last one counts");
        } else {
            self.report.error(&key.place, message);
        }
    }
}

fn style_of(style: ScalarStyle, tag: Option<&Tag>) -> Style {
    let name = tag.map(|tag| tag.suffix_in_namespace("tag:yaml.org,2002:"));
    match (name, style) {
        (Some(Some(name)), _) if name == "binary" => Style::Binary,
        (Some(Some(name)), _) if ["int", "float", "bool", "null"].contains(&&*name) => Style::Plain,
        (None, ScalarStyle::Plain { .. }) => Style::Plain,
        (_, ScalarStyle::Literal { .. }) => Style::Literal,
        _ => Style::Quoted,
    }
}

pub(super) fn too_deep() -> String {
    format!("nested deeper than the limit of {MAX_DEPTH}")
}
