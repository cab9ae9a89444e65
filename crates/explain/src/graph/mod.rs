//! The components and their edges, as a tree, DOT or Mermaid.

mod drawings;
mod tree;

use std::collections::{HashMap, HashSet};

use serde::Serialize;
use windlass_component::{event::State, run::LiveStatus};
use windlass_engine::order;

/// The dependency graph: its components, each after its dependencies.
#[derive(Clone, Debug)]
pub struct Graph(pub Vec<Node>);

/// A component in the graph, with its state and its dependencies.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Node {
    /// The name of its record.
    pub component: String,
    /// `None` if no cluster was asked, or it is not up.
    pub state: Option<State>,
    /// What it waits for, why it failed, or that it is not up.
    pub message: String,
    /// How many objects it declares.
    pub objects: usize,
    /// What comes before it.
    pub depends_on: Vec<Edge>,
}

/// A component that another depends on.
#[derive(Clone, Debug, Serialize)]
pub struct Edge {
    /// The name of its record.
    pub component: String,
    /// Why, if nobody declared it.
    pub reason: Option<String>,
}

impl Graph {
    /// From what the files declare, from what the cluster has, or from both: the files' edges with the cluster's states.
    pub fn of(declared: &[LiveStatus], live: Option<&[LiveStatus]>) -> Self {
        let states = live.unwrap_or_default().iter();
        let states: HashMap<&str, &LiveStatus> = states.map(|it| (&*it.component, it)).collect();
        let mut all: HashMap<&str, &LiveStatus> = states.clone();
        all.extend(declared.iter().map(|it| (&*it.component, it)));
        let mut graph = order::Graph::default();
        graph.extend(
            all.values()
                .flat_map(|it| it.depends_on.iter().map(|to| (&*it.component, &**to))),
        );
        let node = |one: &LiveStatus| {
            let (status, mut seen) = (states.get(&*one.component), HashSet::new());
            let inferred = one.inferred.iter().rev();
            let reasons: HashMap<&String, &String> =
                inferred.map(|it| (&it.name, &it.reason)).collect();
            let edge = |name: &String| Edge {
                component: name.clone(),
                reason: reasons.get(name).copied().cloned(),
            };
            let distinct = one.depends_on.iter().filter(|it| seen.insert(*it));
            Node {
                component: one.component.clone(),
                state: status.map(|it| it.state),
                message: match status {
                    Some(status) => status.message.clone(),
                    None => live.map_or("", |_| "it is not up").to_owned(),
                },
                objects: one.objects,
                depends_on: distinct.map(edge).collect(),
            }
        };
        let sorted = graph.sorted(all.keys().copied());
        Self(sorted.into_iter().map(|it| node(all[it])).collect())
    }
}
