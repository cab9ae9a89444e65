//! The dependencies among a blueprint's components that nobody declared.

use std::collections::{BTreeSet, HashMap, HashSet};

use windlass_api::InferredDependency;
use windlass_engine::{
    Object, ObjectId,
    object::text,
    order::{EdgeKind, Graph, InferredEdge, Links, backing, infer_edges, strongly_connected},
};

use crate::{apply::access::binds, store::Record, team::may_delay};

type Pair<'a> = (&'a str, &'a str);

/// The parent of each component that has one.
#[derive(Default)]
pub(crate) struct Family(HashMap<String, String>);

impl Family {
    pub fn of<'a>(parent_edges: impl Iterator<Item = Pair<'a>>) -> Self {
        Self(HashMap::from_iter(parent_edges.map(|(child, parent)| {
            (child.to_owned(), parent.to_owned())
        })))
    }

    fn is_ancestor(&self, ancestor: &str, of: &str) -> bool {
        let line = std::iter::successors(self.0.get(of), |it| self.0.get(*it));
        // Records that are written by hand can be each other's parents.
        line.take(self.0.len()).any(|it| it == ancestor)
    }

    /// Whether either is an ancestor of the other.
    pub fn is_line(&self, one: &str, other: &str) -> bool {
        self.is_ancestor(one, other) || self.is_ancestor(other, one)
    }
}

/// An edge from each component to those that declare what its `healthChecks` name. It is not ready before they have
/// started, although no dependency says so.
pub(crate) fn implicit_waits(records: &[Record]) -> Vec<Pair<'_>> {
    let mut checkers: HashMap<&ObjectId, Vec<&str>> = HashMap::new();
    for record in records {
        for id in &record.spec.health_checks {
            checkers.entry(id).or_default().push(record.name());
        }
    }
    let mut edges = Vec::new();
    let objects = records.iter().flat_map(Record::named_objects);
    for (holder, object) in objects.filter(|_| !checkers.is_empty()) {
        let checkers = checkers.get(&object.id()).into_iter().flatten();
        edges.extend(checkers.filter(|it| **it != holder).map(|it| (*it, holder)));
    }
    edges
}

/// The same waits, as those have them that declare a dependency on such a component. An inferred one does not wait
/// for `healthChecks`.
fn waits_of_dependents(records: &[Record]) -> Vec<Pair<'_>> {
    let mut dependents: HashMap<&str, Vec<&str>> = HashMap::new();
    for record in records {
        for to in &record.spec.depends_on {
            dependents
                .entry(to.as_str())
                .or_default()
                .push(record.name());
        }
    }
    let mut edges = Vec::new();
    for (checker, holder) in implicit_waits(records) {
        let dependents = dependents.get(checker).into_iter().flatten();
        edges.extend(dependents.map(|it| (*it, holder)));
    }
    edges
}

/// Adds the edges that the objects imply, and gives a warning for each that is left out for a cycle.
pub(super) fn infer(records: &mut [Record]) -> Vec<String> {
    let mut inferred: HashMap<String, Vec<InferredDependency>> = HashMap::new();
    let within = |it: &Record| Links::of(&Vec::from_iter(it.objects())).warnings;
    let mut warnings = Vec::from_iter(records.iter().flat_map(within));
    let (mut graph, mut edges) = (Graph::default(), implied_edges(records));
    let family = Family::of(records.iter().filter_map(Record::parent_edge));
    // They start together, since either may need an object of the other in order to get ready.
    let within_family = Vec::from_iter(edges.extract_if(.., |it| family.is_line(it.from, it.to)));
    let declared = records
        .iter()
        .flat_map(|it| it.spec.depends_on.iter().map(|to| (it.name(), to.as_str())));
    let mut dropped = deadlocked(&edges, declared.clone());
    let mut known: HashSet<Pair<'_>> = declared.clone().collect();
    graph.extend(declared);
    // An ancestor still gets ready only once it has what it needs of a descendant.
    let pairs = within_family.iter().map(|it| (it.from, it.to));
    graph.extend(pairs.filter(|(from, to)| family.is_ancestor(from, to)));
    graph.extend(waits_of_dependents(records));
    edges.retain(|edge| known.insert((edge.from, edge.to)));
    let pairs = edges.iter().map(|edge| (edge.from, edge.to));
    let cyclic = graph.extend(pairs.filter(|pair| !dropped.contains(pair)));
    dropped.extend(cyclic);
    for edge in edges {
        let (from, to, reason) = (edge.from, edge.to, edge.reason);
        if dropped.contains(&(from, to)) {
            warnings.push(format!("{from} should come after {to}, because {reason}; that would close a cycle, so it does not"));
        } else {
            let name = to.to_owned();
            let dependencies = inferred.entry(from.to_owned()).or_default();
            dependencies.push(InferredDependency { name, reason });
        }
    }
    for record in records {
        record.spec.inferred_depends_on = inferred.remove(record.name()).unwrap_or_default();
    }
    warnings
}

/// The edges of each cycle that runs through a backing object.
///
/// No component in it gets ready without the others, so whichever edge were kept would be a deadlock.
fn deadlocked<'a>(
    edges: &[InferredEdge<'a>],
    declared: impl Iterator<Item = Pair<'a>>,
) -> HashSet<Pair<'a>> {
    let pairs = edges.iter().map(|edge| (edge.from, edge.to));
    let knots = strongly_connected(pairs.clone().chain(declared));
    let knot = |(from, to): Pair<'a>| knots.get(from).filter(|it| knots.get(to) == Some(it));
    let backed = edges.iter().filter(|edge| edge.tie != EdgeKind::Other);
    let backed = HashSet::<_>::from_iter(backed.filter_map(|edge| knot((edge.from, edge.to))));
    pairs
        .filter(|pair| knot(*pair).is_some_and(|it| backed.contains(it)))
        .collect()
}

/// The namespaces of the service accounts that a binding may name.
fn bound_namespaces(binding: &Object) -> BTreeSet<&str> {
    let subjects = binding.list("/subjects").iter();
    let namespaces = subjects.filter_map(|it| match text(&it["kind"]) {
        // `system:serviceaccount:NAMESPACE:NAME` or `system:serviceaccounts:NAMESPACE`.
        "User" | "Group" => text(&it["name"]).split(':').nth(2),
        _ => Some(it["namespace"].as_str().unwrap_or(binding.namespace())),
    });
    namespaces.collect()
}

fn implied_edges(records: &[Record]) -> Vec<InferredEdge<'_>> {
    let providers = Vec::from_iter(records.iter().flat_map(Record::named_objects));
    let hooks = records
        .iter()
        .flat_map(|record| record.hook().map(|it| (record.name(), it)));
    let consumers: Vec<(&str, &Object)> = providers.iter().copied().chain(hooks).collect();
    let mut edges = infer_edges(&providers, &consumers);
    let mut holders: HashMap<ObjectId, (&str, EdgeKind)> = HashMap::new();
    let mut bindings: HashMap<&str, Vec<(&str, &Object)>> = HashMap::new();
    for (name, object) in providers {
        if object.kind_parts().1.ends_with("RoleBinding") {
            for namespace in bound_namespaces(object) {
                bindings.entry(namespace).or_default().push((name, object));
            }
        }
        let outputs = backing::outputs(object).into_iter();
        holders.extend(outputs.map(|id| (id, (name, EdgeKind::Outputs))));
        holders.insert(object.id(), (name, EdgeKind::Other));
    }
    for record in records {
        let variables = record.spec.variables.iter().flat_map(|it| &it.from);
        let variables = variables.map(|it| (it.id(), "its variables come from"));
        // Values that the files declare are read from the files.
        let values = (record.spec.release.iter().flat_map(|it| &it.values_from))
            .filter(|id| holders.get(*id).is_some_and(|it| it.1 == EdgeKind::Outputs))
            .map(|id| (id.clone(), "its values come from"));
        let account = (record.spec.service_account.iter()).map(|it| (it.id(), "it acts as"));
        for (id, how) in variables.chain(values).chain(account) {
            let holder = holders.get(&id).filter(|(to, _)| *to != record.name());
            edges.extend(holder.map(|(to, tie)| InferredEdge {
                from: record.name(),
                to,
                reason: format!("{how} {id}"),
                tie: *tie,
            }));
        }
        let Some(account) = &record.spec.service_account else {
            continue;
        };
        let candidates = bindings.get(account.namespace.as_str());
        for &(to, binding) in candidates.into_iter().flatten() {
            let is_bound = to != record.name() && binds(binding, account);
            edges.extend(is_bound.then(|| InferredEdge {
                from: record.name(),
                to,
                reason: format!("its rights come from {}", binding.id()),
                tie: EdgeKind::Other,
            }));
        }
    }
    let teams = records
        .iter()
        .filter_map(|it| Some((it.name(), it.spec.team()?)));
    let teams: HashMap<&str, &str> = teams.collect();
    edges.retain(|it| may_delay(teams.get(it.to).copied(), teams.get(it.from).copied()));
    edges
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_binding_is_indexed_under_the_namespace_of_each_account_that_it_names() {
        let subjects = json!([
            {"kind": "ServiceAccount", "name": "deployer"},
            {"kind": "ServiceAccount", "name": "deployer", "namespace": "a"},
            {"kind": "User", "name": "system:serviceaccount:b:deployer"},
            {"kind": "Group", "name": "system:serviceaccounts:c"},
            {"kind": "User", "name": "ada"},
        ]);
        let binding = Object(json!({"metadata": {"namespace": "own"}, "subjects": subjects}));
        assert_eq!(bound_namespaces(&binding), ["a", "b", "c", "own"].into());
    }
}
