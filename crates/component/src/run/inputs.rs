//! Which components should apply before which others, so that pods roll once and for the new data.

use std::collections::{BTreeSet, HashMap};

use windlass_engine::{ObjectId, kinds, order::Graph};
use windlass_rollout::inputs_of;

use crate::store::Record;

/// For each component that is up already, the changed ones that declare its workloads' inputs.
///
/// These are no dependencies: they delay no first start, one that fails blocks nobody, and a cycle is simply left out.
pub(super) fn suppliers(records: &[Record]) -> HashMap<String, Vec<String>> {
    let changed = records.iter().filter(|record| !record.was_ready());
    let declared = changed.flat_map(|record| record.objects().iter().map(|it| (it, record.name())));
    let sources = declared.filter(|(it, _)| it.is(&kinds::CONFIG_MAP) || it.is(&kinds::SECRET));
    let holders: HashMap<ObjectId, &str> = sources.map(|(it, name)| (it.id(), name)).collect();
    let mut edges = BTreeSet::new();
    for record in records
        .iter()
        .filter(|record| !record.written.inventory.is_empty())
    {
        let holders = record
            .objects()
            .iter()
            .flat_map(inputs_of)
            .filter_map(|input| holders.get(&input.id).copied());
        edges.extend(
            holders
                .filter(|holder| *holder != record.name())
                .map(|holder| (record.name(), holder)),
        );
    }
    let mut graph = Graph::default();
    graph.extend(
        records
            .iter()
            .flat_map(|it| it.spec.dependencies().map(|to| (it.name(), to.as_str()))),
    );
    for cyclic in graph.extend(edges.clone()) {
        edges.remove(&cyclic);
    }
    let mut suppliers: HashMap<String, Vec<String>> = HashMap::new();
    for (from, to) in edges {
        suppliers
            .entry(from.to_owned())
            .or_default()
            .push(to.to_owned());
    }
    suppliers
}
