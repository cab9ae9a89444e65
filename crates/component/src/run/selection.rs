//! Finds the components that `--only` selects.

use std::collections::HashSet;

use petgraph::graphmap::DiGraphMap;
use windlass_api::names;

use crate::{compose::Composed, store::Record};

/// Whether a user's word names a record, by the component's name or by its own.
pub(super) fn is_named(record: &Record, word: &str) -> bool {
    let blueprint = record.owner.blueprint.as_deref();
    record.name() == word || blueprint.is_some_and(|it| names::record(it, word) == record.name())
}

/// The names of those that are named, and of all that `edges` lead to from them.
fn closure<'a>(
    records: &[&'a Record],
    only: &[String],
    edges: impl Iterator<Item = (&'a str, &'a str)>,
) -> HashSet<String> {
    let graph = DiGraphMap::<&str, ()>::from_edges(edges);
    let is_chosen = |it: &&&Record| only.iter().any(|word| is_named(it, word));
    let named = records.iter().filter(is_chosen);
    let (mut open, mut found) = (Vec::from_iter(named.map(|it| it.name())), HashSet::new());
    while let Some(name) = open.pop() {
        if found.insert(name.to_owned()) {
            open.extend(graph.neighbors(name));
        }
    }
    found
}

/// Leaves in `composed` those that are named, what they depend on, and those from which they take an object.
///
/// Gives the names of the others. With no name, it leaves all.
pub(super) fn narrow_upwards(composed: &mut Composed, only: &[String]) -> HashSet<String> {
    if only.is_empty() {
        return HashSet::new();
    }
    let all = Vec::from_iter(composed.records());
    let dependencies = composed.declared.iter().flat_map(Record::edges);
    let moves = all.iter().flat_map(|record| {
        let entries = record.spec.inventory.iter();
        entries.filter_map(|it| Some((it.new_owner.as_deref()?, record.name())))
    });
    let chosen = closure(&all, only, dependencies.chain(moves));
    let names = all.iter().map(|it| it.name().to_owned());
    let others = names.filter(|it| !chosen.contains(it)).collect();
    composed.declared.retain(|it| chosen.contains(it.name()));
    composed.undeclared.retain(|it| chosen.contains(it.name()));
    others
}

/// Those that are named, and all whose objects they must outlive.
pub(super) fn downwards(records: &[&Record], only: &[String]) -> HashSet<String> {
    let edges = records.iter().flat_map(|record| {
        let dependencies = record.spec.outlived_by();
        dependencies.map(|it| (it.as_str(), record.name()))
    });
    closure(records, only, edges)
}
