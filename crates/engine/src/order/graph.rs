//! A dependency graph that never holds a cycle.

use std::collections::{BTreeSet, HashMap};

use petgraph::{
    Direction,
    algo::{has_path_connecting, kosaraju_scc, toposort},
    graphmap::DiGraphMap,
    visit::{Dfs, Reversed, Walker},
};

/// A graph of names, with an edge from each to those that it depends on.
#[derive(Clone, Debug, Default)]
pub struct Graph<'a>(DiGraphMap<&'a str, ()>);

impl<'a> Graph<'a> {
    /// Adds edges, earlier ones first. Returns those that were left out because they would close a cycle.
    pub fn extend(
        &mut self,
        edges: impl IntoIterator<Item = (&'a str, &'a str)>,
    ) -> Vec<(&'a str, &'a str)> {
        let mut edges = Vec::from_iter(edges);
        let mut with_all = self.0.clone();
        with_all.extend(edges.iter().copied());
        if toposort(&with_all, None).is_ok() {
            self.0 = with_all;
            return Vec::new();
        }
        // Only an edge within a strongly connected component can close a cycle, so only that one needs a search.
        let knots = strongly_connected(with_all.all_edges().map(|(from, to, _)| (from, to)));
        edges.retain(|&(from, to)| !self.add(from, to, knots.get(from) == knots.get(to)));
        edges
    }

    fn add(&mut self, from: &'a str, to: &'a str, may_close_cycle: bool) -> bool {
        self.0.add_node(from);
        self.0.add_node(to);
        let closes_cycle = may_close_cycle && has_path_connecting(&self.0, to, from, None);
        if !closes_cycle {
            self.0.add_edge(from, to, ());
        }
        !closes_cycle
    }

    /// Those that depend on `name` directly.
    pub fn dependents(&self, name: &'a str) -> impl Iterator<Item = &'a str> {
        self.0.neighbors_directed(name, Direction::Incoming)
    }

    /// Those that depend on `name`, however indirectly.
    pub fn all_dependents(&self, name: &'a str) -> BTreeSet<&'a str> {
        let reversed = Reversed(&self.0);
        let reached = Dfs::new(reversed, name).iter(reversed);
        reached.filter(|found| *found != name).collect()
    }

    /// The nearest dependents of `name` that `counts` accepts. The others pass their order through.
    pub fn nearest_dependents(
        &self,
        name: &'a str,
        counts: impl Fn(&str) -> bool,
    ) -> BTreeSet<&'a str> {
        self.nearest(name, Direction::Incoming, counts)
    }

    /// The nearest dependencies of `name` that `counts` accepts. The others pass their order through.
    pub fn nearest_dependencies(
        &self,
        name: &'a str,
        counts: impl Fn(&str) -> bool,
    ) -> BTreeSet<&'a str> {
        self.nearest(name, Direction::Outgoing, counts)
    }

    fn nearest(
        &self,
        name: &'a str,
        direction: Direction,
        counts: impl Fn(&str) -> bool,
    ) -> BTreeSet<&'a str> {
        let (mut seen, mut open) = (BTreeSet::new(), vec![name]);
        while let Some(next) = open.pop() {
            let neighbours = self.0.neighbors_directed(next, direction);
            open.extend(neighbours.filter(|found| seen.insert(*found) && !counts(found)));
        }
        seen.retain(|found| counts(found));
        seen
    }

    /// `names`, each after those that it depends on, and otherwise by name.
    pub fn sorted(&self, names: impl IntoIterator<Item = &'a str>) -> Vec<&'a str> {
        let mut depth: HashMap<&str, usize> = HashMap::new();
        let dependents_first = toposort(&self.0, None).unwrap_or_default();
        for name in dependents_first.into_iter().rev() {
            let below = self.0.neighbors(name).filter_map(|it| depth.get(it)).max();
            depth.insert(name, below.map_or(0_usize, |below| below + 1));
        }
        let mut names: Vec<_> = names.into_iter().collect();
        names.sort_by_key(|name| (depth.get(name).copied().unwrap_or(0), *name));
        names
    }
}

/// Numbers the strongly connected components of `edges`. Two names have the same number if each leads to the other.
pub fn strongly_connected<'a>(
    edges: impl IntoIterator<Item = (&'a str, &'a str)>,
) -> HashMap<&'a str, usize> {
    let knots = kosaraju_scc(&DiGraphMap::<_, ()>::from_edges(edges));
    let numbered = knots.into_iter().zip(0..);
    numbered
        .flat_map(|(names, knot)| names.into_iter().map(move |name| (name, knot)))
        .collect()
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    const NAMES: [&str; 6] = ["a", "b", "c", "d", "e", "f"];

    #[test]
    fn order_passes_through_what_does_not_count() {
        let mut graph = Graph::default();
        graph.extend([("d", "c"), ("c", "b"), ("b", "a")]);
        assert_eq!(
            graph.nearest_dependents("a", |name| name != "b"),
            ["c"].into()
        );
        assert_eq!(graph.all_dependents("b"), ["c", "d"].into());
        assert_eq!(graph.all_dependents("unknown"), [].into());
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn an_edge_is_kept_and_obeyed_unless_it_closes_a_cycle(pairs in prop::collection::vec((0..6_usize, 0..6_usize), 0..14)) {
            let edges: Vec<_> = pairs.iter().map(|(from, to)| (NAMES[*from], NAMES[*to])).collect();
            let mut graph = Graph::default();
            let dropped = graph.extend(edges.clone());
            let order = graph.sorted(NAMES);
            let place = |name| order.iter().position(|other| *other == name);
            for (from, to) in edges {
                if dropped.contains(&(from, to)) {
                    prop_assert!(from == to || graph.all_dependents(from).contains(to));
                } else {
                    prop_assert!(place(to) < place(from));
                }
            }
        }
    }
}
