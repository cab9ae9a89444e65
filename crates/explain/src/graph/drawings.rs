//! The graph as DOT and Mermaid. Nodes are numbered, so a name is only ever a label. An arrow points at what comes later.

use std::collections::HashMap;

use windlass_component::event::State;

use super::Graph;
use crate::{safe, words::state_name};

/// A box of the drawing: the lines of its label, and its colour.
struct Shape {
    lines: Vec<String>,
    fill: Option<&'static str>,
}

/// An edge of the drawing: the numbers of its ends, and the reason if it is inferred.
type Arrow<'a> = (usize, usize, Option<&'a str>);

impl Graph {
    /// For Graphviz.
    pub fn dot(&self) -> String {
        let quote = |text: &str| {
            safe::line(text)
                .replace('\\', r"\\")
                .replace('"', "\\\"")
                .replace('&', "&amp;")
        };
        let (shapes, arrows) = self.drawing();
        let mut page = "digraph components {\n  node [shape=box];\n".to_owned();
        for (at, Shape { lines, fill }) in shapes.iter().enumerate() {
            let label = Vec::from_iter(lines.iter().map(|it| quote(it))).join(r"\n");
            let fill = fill.map_or(String::new(), |it| {
                format!(", style=filled, fillcolor=\"{it}\"")
            });
            page += &format!("  n{at} [label=\"{label}\"{fill}];\n");
        }
        for (from, to, reason) in arrows {
            let style = reason.map_or(String::new(), |it| {
                format!(" [style=dashed, label=\"{}\"]", quote(it))
            });
            page += &format!("  n{from} -> n{to}{style};\n");
        }
        page + "}\n"
    }

    /// For Markdown that draws it.
    pub fn mermaid(&self) -> String {
        let quote = |text: &str| safe::entities(text, " ,./-", "#");
        let (shapes, arrows) = self.drawing();
        let mut page = "flowchart TD\n".to_owned();
        for (at, Shape { lines, fill }) in shapes.iter().enumerate() {
            let label = Vec::from_iter(lines.iter().map(|it| quote(it))).join("<br>");
            page += &format!("  n{at}[\"{label}\"]\n");
            page.extend(fill.map(|it| format!("  style n{at} fill:{it},color:#000\n")));
        }
        for (from, to, reason) in arrows {
            let arrow = reason.map_or("-->".to_owned(), |it| format!("-.->|\"{}\"|", quote(it)));
            page += &format!("  n{from} {arrow} n{to}\n");
        }
        page
    }

    fn drawing(&self) -> (Vec<Shape>, Vec<Arrow<'_>>) {
        let mut places: HashMap<&str, usize> =
            self.0.iter().map(|it| &*it.component).zip(0..).collect();
        let shape = |name: &str, state: Option<State>| {
            let lines = [name].into_iter().chain(state.map(state_name));
            Shape {
                lines: lines.map(str::to_owned).collect(),
                fill: state.map(|state| match state {
                    State::Ready => "#c8e6c9",
                    State::Failed | State::Blocked => "#ffcdd2",
                    _ => "#fff9c4",
                }),
            }
        };
        let mut shapes = Vec::from_iter(self.0.iter().map(|it| shape(&it.component, it.state)));
        let mut arrows = Vec::new();
        for (to, node) in self.0.iter().enumerate() {
            for edge in &node.depends_on {
                // One of another blueprint, or one that does not exist.
                let from = places.entry(&edge.component).or_insert_with(|| {
                    shapes.push(shape(&edge.component, None));
                    shapes.len() - 1
                });
                arrows.push((*from, to, edge.reason.as_deref()));
            }
        }
        (shapes, arrows)
    }
}
