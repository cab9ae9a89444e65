//! Decides which components a destroy removes, and which it keeps.

use std::collections::BTreeSet;

use crate::{Component, graph::Graph, makes_cluster};

/// The policy for what a component with `destroy: false` keeps from being destroyed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum KeepPolicy {
    /// Itself, all that it depends on or reads, and the backend that holds its state.
    #[default]
    WithDependencies,
    /// The same, unless it needs the component that creates the cluster. It then runs in that cluster, and keeps
    /// nothing else.
    OutsideCluster,
    /// Only itself, as in Windsor, where the flag often means "goes with its cluster".
    Alone,
}

/// The action that a destroy takes for one component.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum DestroyAction {
    /// Its resources, if any, are destroyed.
    Destroy,
    /// It is kept, because it has `destroy: false`.
    Keep,
    /// It is kept, because the component with this id needs it.
    NeededBy(String),
}

pub fn decide(
    components: &[&Component],
    graph: &Graph,
    bootstrap: &BTreeSet<usize>,
    policy: KeepPolicy,
) -> Vec<DestroyAction> {
    let all = 0..components.len();
    let is_in_cluster = |index: usize| {
        let mut needed = graph.closure([index]).into_keys();
        !makes_cluster(components[index].id())
            && needed.any(|it| makes_cluster(components[it].id()))
    };
    let keeps_others = |index: &usize| match policy {
        _ if components[*index].destroy => false,
        KeepPolicy::WithDependencies => true,
        KeepPolicy::OutsideCluster => !is_in_cluster(*index),
        KeepPolicy::Alone => false,
    };
    let pinned: Vec<_> = all.clone().filter(keeps_others).collect();
    let mut needed_by = graph.closure(pinned.iter().copied());
    if let Some(&first) = pinned.first() {
        for member in bootstrap {
            needed_by.entry(*member).or_insert(first);
        }
    }
    let action = |index: usize| match needed_by.get(&index) {
        _ if !components[index].destroy => DestroyAction::Keep,
        Some(dependent) => DestroyAction::NeededBy(components[*dependent].id().to_owned()),
        None => DestroyAction::Destroy,
    };
    all.map(action).collect()
}

#[cfg(test)]
mod tests {
    use super::{KeepPolicy::*, *};
    use crate::graph::sample;

    #[test]
    fn a_kept_component_keeps_what_it_needs() {
        for (text, bootstrap, policy, expected) in [
            ("a b:a", vec![0], WithDependencies, "- -"),
            ("a b:a !c:b d:c e", vec![], WithDependencies, "c c ! - -"),
            ("!c:b b:a a", vec![], WithDependencies, "! c c"),
            ("a b !c d", vec![0, 1], WithDependencies, "c c ! -"),
            ("a b:a !c:b", vec![0], Alone, "- - !"),
            ("a cluster:a !c:a", vec![], OutsideCluster, "c - !"),
            ("a cluster:a !c:cluster", vec![0], OutsideCluster, "- - !"),
            ("a !cluster:a", vec![], OutsideCluster, "cluster !"),
        ] {
            let components = sample(text);
            let graph = Graph::new(&components, &mut Vec::new());
            let (components, bootstrap) =
                (Vec::from_iter(&components), BTreeSet::from_iter(bootstrap));
            let actions = decide(&components, &graph, &bootstrap, policy);
            let signs = actions.iter().map(|action| match action {
                DestroyAction::Destroy => "-",
                DestroyAction::Keep => "!",
                DestroyAction::NeededBy(id) => id,
            });
            assert_eq!(signs.collect::<Vec<_>>().join(" "), expected, "{text}");
        }
    }
}
