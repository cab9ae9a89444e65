//! The graph as a text tree, with each component once, below the last of its dependencies.

use std::collections::HashMap;

use console::Style;
use windlass_component::event::State;

use super::{Edge, Graph, Node};
use crate::{Screen, screen::TreeLine, words::state_name};

/// A longer chain goes on from the left margin.
const DEEPEST: usize = 16;

impl Graph {
    /// For a terminal.
    pub fn tree(&self, screen: Screen) -> String {
        let (mut places, mut depths) = (HashMap::new(), Vec::new());
        let (mut children, mut roots) = (vec![Vec::new(); self.0.len()], Vec::new());
        for (at, node) in self.0.iter().enumerate() {
            let edges = node.depends_on.iter();
            let earlier = edges.filter_map(|it| places.get(&it.component).copied());
            let parent: Option<usize> = earlier.max().filter(|it| depths[*it] < DEEPEST);
            depths.push(parent.map_or(0, |it| depths[it] + 1));
            parent
                .map_or(&mut roots, |it| &mut children[it])
                .push((at, parent));
            places.insert(&node.component, at);
        }
        let mut tree_lines = Vec::new();
        roots.reverse();
        while let Some((at, parent)) = roots.pop() {
            let parent = parent.map(|it| &self.0[it]);
            tree_lines.push(tree_line(&self.0[at], parent, depths[at], screen));
            roots.extend(children[at].iter().rev());
        }
        screen.tree(&tree_lines)
    }
}

fn tree_line(node: &Node, parent: Option<&Node>, depth: usize, screen: Screen) -> TreeLine {
    let mut title = screen.paint(Style::new().bold(), &node.component);
    let explained = |state| format!("{}: {}", state_name(state), node.message);
    let (style, said) = match node.state {
        Some(State::Ready) => (Style::new().green(), "ready".to_owned()),
        Some(state @ (State::Failed | State::Blocked)) => (Style::new().red(), explained(state)),
        Some(state) => (Style::new().yellow(), explained(state)),
        None => (Style::new().dim(), node.message.clone()),
    };
    if !said.is_empty() {
        title += &format!("  {}", screen.paint(style, &said));
    }
    let is_shown = |edge: &Edge| parent.is_some_and(|it| it.component == edge.component);
    let note = |edge: &Edge| match &edge.reason {
        Some(reason) => Some(format!("after {}, as {reason}", edge.component)),
        None => (!is_shown(edge)).then(|| format!("after {}", edge.component)),
    };
    let notes = node.depends_on.iter().filter_map(note);
    let notes = notes.map(|it| screen.paint(Style::new().dim(), &it));
    TreeLine {
        depth,
        title,
        notes: notes.collect(),
    }
}
