//! Which components `--only` comes to.

use std::collections::HashSet;

use windlass_api::names;

use crate::{compose::Composed, store::Record};

/// Whether a user's word names a record, by the component's name or by its own.
pub(super) fn is_named(record: &Record, word: &str) -> bool {
    let blueprint = record.owner.blueprint.as_deref();
    record.name() == word || blueprint.is_some_and(|it| names::record(it, word) == record.name())
}

/// The names of those that are named, and of all that `needs` leads to from them.
fn closure(
    records: &[&Record],
    only: &[String],
    needs: impl Fn(&Record) -> Vec<(String, String)>,
) -> HashSet<String> {
    let mut graph = petgraph::graphmap::DiGraphMap::<&str, ()>::new();
    let edges = Vec::from_iter(records.iter().flat_map(|it| needs(it)));
    graph.extend(edges.iter().map(|(from, to)| (from.as_str(), to.as_str())));
    let named = records
        .iter()
        .filter(|it| only.iter().any(|word| is_named(it, word)));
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
    let all = Vec::from_iter(composed.declared.iter().chain(&composed.undeclared));
    let declared: HashSet<&str> = composed.declared.iter().map(Record::name).collect();
    let chosen = closure(&all, only, |record| {
        let name = || record.name().to_owned();
        let heirs = record
            .spec
            .inventory
            .iter()
            .filter_map(|it| it.heir.clone());
        let dependencies = record
            .spec
            .dependencies()
            .filter(|_| declared.contains(record.name()));
        Vec::from_iter(
            dependencies
                .map(|it| (name(), it.clone()))
                .chain(heirs.map(|it| (it, name()))),
        )
    });
    let others = all
        .iter()
        .map(|it| it.name().to_owned())
        .filter(|it| !chosen.contains(it))
        .collect();
    composed.declared.retain(|it| chosen.contains(it.name()));
    composed.undeclared.retain(|it| chosen.contains(it.name()));
    others
}

/// Those that are named, and all whose objects they must outlive.
pub(super) fn downwards(records: &[&Record], only: &[String]) -> HashSet<String> {
    closure(records, only, |record| {
        Vec::from_iter(
            record
                .spec
                .outlived_by()
                .map(|it| (it.clone(), record.name().to_owned())),
        )
    })
}
