//! The dependency graph of components. A component is identified by its index in the list.

use std::{
    collections::{BTreeMap, BTreeSet},
    iter::successors,
};

use petgraph::{graphmap::DiGraphMap, visit::DfsPostOrder};

use crate::{Component, Problem};

/// For each component, the indexes of the components that it has an edge to.
pub type Edges = Vec<BTreeSet<usize>>;

/// The dependencies between components, and an order that respects them.
pub struct Graph {
    /// For each component, those that it depends on or reads outputs from.
    pub needs: Edges,
    /// All components in their listed order, except that each comes after those that it needs.
    pub order: Vec<usize>,
}

impl Graph {
    pub fn new(components: &[Component], problems: &mut Vec<Problem>) -> Self {
        let indexes: BTreeMap<_, _> = components.iter().map(Component::id).zip(0..).collect();
        let mut needs = Edges::new();
        for (index, component) in components.iter().enumerate() {
            let read = component.reads.iter().filter_map(|id| indexes.get(&**id));
            let mut needed: BTreeSet<_> = read.copied().filter(|it| *it != index).collect();
            for dependency in &component.depends_on {
                match indexes.get(&**dependency) {
                    Some(needed_index) => needed.extend([*needed_index]),
                    None => problems.push(Problem::UnknownDependency {
                        id: component.id().to_owned(),
                        dependency: dependency.clone(),
                    }),
                }
            }
            needs.push(needed);
        }
        let order = post_order(&needs);
        let id = |index: usize| components[index].id().to_owned();
        let named = |cycle: Vec<_>| Problem::Cycle(cycle.into_iter().map(id).collect());
        problems.extend(cycles(&needs, &order).into_iter().map(named));
        Self { needs, order }
    }

    /// `roots` and all that they need, each with a root that leads to it.
    pub fn closure(&self, roots: impl IntoIterator<Item = usize>) -> BTreeMap<usize, usize> {
        let mut found: BTreeMap<_, _> = roots.into_iter().map(|it| (it, it)).collect();
        for index in self.order.iter().rev() {
            if let Some(&root) = found.get(index) {
                for needed in &self.needs[*index] {
                    found.entry(*needed).or_insert(root);
                }
            }
        }
        found
    }

    /// For each component, those that it waits for in an apply.
    pub fn forwards(&self, sequential: bool) -> Edges {
        let mut edges = self.needs.clone();
        if sequential {
            for pair in self.order.windows(2) {
                edges[pair[1]].insert(pair[0]);
            }
        }
        edges
    }
}

pub fn reversed(edges: &Edges) -> Edges {
    let mut reversed = vec![BTreeSet::new(); edges.len()];
    for (from, targets) in edges.iter().enumerate() {
        for to in targets {
            reversed[*to].insert(from);
        }
    }
    reversed
}

/// The depth-first post-order. `DfsPostOrder` does not recurse, which matters as a chain may be thousands long.
fn post_order(needs: &Edges) -> Vec<usize> {
    let mut graph = DiGraphMap::<usize, ()>::new();
    for (from, targets) in needs.iter().enumerate() {
        graph.add_node(from);
        // The search takes the last edge first.
        graph.extend(targets.iter().rev().map(|to| (from, *to)));
    }
    let (mut search, mut order) = (DfsPostOrder::empty(&graph), Vec::new());
    for root in 0..needs.len() {
        search.move_to(root);
        order.extend(std::iter::from_fn(|| search.next(&graph)));
    }
    order
}

/// One cycle for each edge whose target does not come before its source in the post-order.
fn cycles(needs: &Edges, order: &[usize]) -> Vec<Vec<usize>> {
    let rank: BTreeMap<_, usize> = order.iter().zip(0..).collect();
    let mut cycles = Vec::new();
    for (from, targets) in needs.iter().enumerate() {
        // Retraces the search's path to `from`: each step is the first need that finished in between.
        let step = |at: &usize| {
            let between = rank[&from]..rank[at];
            (needs[*at].iter().copied()).find(|it| between.contains(&rank[it]))
        };
        for to in targets.iter().filter(|to| rank[to] >= rank[&from]) {
            cycles.push(successors(Some(*to), step).chain([*to]).collect());
        }
    }
    cycles
}

/// Components from text such as `a b:a !c:a,b`, where `!` is `destroy: false`.
#[cfg(test)]
pub fn sample(text: &str) -> Vec<Component> {
    let component = |word: &str| {
        let (id, needs) = word.split_once(':').unwrap_or((word, ""));
        Component {
            depends_on: needs.split_terminator(',').map(str::to_owned).collect(),
            destroy: !id.starts_with('!'),
            ..Component::new(id.trim_start_matches('!'))
        }
    };
    text.split(' ').map(component).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn components_are_ordered_and_bad_dependencies_are_reported() {
        for (text, order, expected) in [
            ("a b c", vec![0, 1, 2], vec![]),
            ("a:c b c:b", vec![1, 2, 0], vec![]),
            ("a:a", vec![0], vec!["a -> a"]),
            ("a:b b:c c:b,x", vec![2, 1, 0], vec!["on x", "b -> c -> b"]),
            (
                "a:b,c,d b c:d d:a",
                vec![1, 3, 2, 0],
                vec!["a -> c -> d -> a"],
            ),
        ] {
            let mut problems = Vec::new();
            assert_eq!(Graph::new(&sample(text), &mut problems).order, order);
            assert_eq!(problems.len(), expected.len(), "{text}");
            for (problem, part) in problems.iter().zip(expected) {
                assert!(problem.to_string().contains(part), "{problem}");
            }
        }
    }

    #[test]
    fn a_long_chain_does_not_overflow_the_stack() {
        let needs = Edges::from_iter((1..=50_000).map(|it| BTreeSet::from([it % 50_000])));
        assert_eq!(cycles(&needs, &post_order(&needs))[0].len(), 50_001);
    }

    #[test]
    fn reading_an_output_adds_an_edge_unless_the_component_is_missing() {
        let (mut components, mut problems) = (sample("a b c"), Vec::new());
        components[0].reads = ["a", "c", "absent"].map(str::to_owned).into();
        let graph = Graph::new(&components, &mut problems);
        assert_eq!((&graph.order, problems), (&vec![2, 0, 1], vec![]));
        assert_eq!(graph.forwards(false)[1], BTreeSet::new());
        assert_eq!(graph.forwards(true)[1], BTreeSet::from([0]));
    }
}
