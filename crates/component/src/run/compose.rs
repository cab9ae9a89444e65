//! The records that a blueprint's files call for, given those that are stored.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use kube::ResourceExt;
use serde_json::Value;
use windlass_engine::{
    Object, ObjectId,
    order::{Graph, InferredEdge, infer_edges},
};

use crate::{
    Error, Result,
    api::{Blueprint, Component, Declaration, Driver, Entry, InferredDependency, Origin},
    names::{self, BLUEPRINT_LABEL},
    policy,
    store::Record,
};

pub(super) struct Composed {
    /// In the order of the files.
    pub declared: Vec<Record>,
    /// Stored, and no longer in the files.
    pub undeclared: Vec<Record>,
    pub warnings: Vec<String>,
}

/// Refuses files that are not those from which the records were made.
pub(super) fn check_origin(blueprint: &Blueprint, stored: &[Record]) -> Result<()> {
    let origins = stored
        .iter()
        .filter_map(|record| record.spec.origin.as_ref());
    match origins
        .map(|origin| &origin.source)
        .find(|source| **source != blueprint.origin)
    {
        Some(source) => Err(Error::OtherOrigin {
            blueprint: blueprint.name.clone(),
            stored: source.clone(),
            given: blueprint.origin.clone(),
        }),
        None => Ok(()),
    }
}

pub(super) fn compose(blueprint: &Blueprint, stored: Vec<Record>) -> Composed {
    let mut stored: BTreeMap<String, Record> = stored
        .into_iter()
        .map(|it| (it.name().to_owned(), it))
        .collect();
    let name = |declaration: &Declaration| names::record(&blueprint.name, &declaration.name);
    let (mut declared, mut earlier) = (Vec::new(), Vec::new());
    for declaration in &blueprint.components {
        let mut record = stored
            .remove(&name(declaration))
            .unwrap_or_else(|| blank(&blueprint.name, &name(declaration)));
        earlier.push((
            record.tracked(),
            record.spec.outlived_by().cloned().collect::<BTreeSet<_>>(),
        ));
        declare(&mut record, declaration, &blueprint.origin);
        declared.push(record);
    }
    let warnings = infer(&mut declared);
    let heirs: HashMap<ObjectId, String> = (declared.iter())
        .flat_map(|record| {
            record
                .objects()
                .iter()
                .map(|it| (it.id(), record.name().to_owned()))
        })
        .collect();
    for (record, (tracked, edges)) in declared.iter_mut().zip(earlier) {
        take_stock(record, tracked, edges, &heirs);
    }
    let mut undeclared: Vec<Record> = stored.into_values().collect();
    undeclared
        .iter_mut()
        .for_each(|record| give_up_moved(record, &blueprint.origin, &heirs));
    Composed {
        declared,
        undeclared,
        warnings,
    }
}

fn blank(blueprint: &str, name: &str) -> Record {
    let mut component = Component::new(name, Default::default());
    component
        .labels_mut()
        .insert(BLUEPRINT_LABEL.to_owned(), blueprint.to_owned());
    Record::new(component)
}

fn declare(record: &mut Record, declaration: &Declaration, source: &str) {
    let mut spec = declaration.spec.clone();
    spec.management_state = record.spec.management_state;
    spec.origin = Some(Origin {
        component: declaration.name.clone(),
        source: source.to_owned(),
        driver: Driver::Direct,
    });
    let hook = spec.cleanup.iter_mut().flat_map(|hook| &mut hook.objects);
    spec.objects
        .iter_mut()
        .chain(hook)
        .for_each(|object| spell_as_the_server(&mut object.0));
    record.spec = spec;
}

/// The server gives `1.0` back as `1`, and a record must compare equal to what it reads back.
fn spell_as_the_server(value: &mut Value) {
    const EXACT: f64 = (1_u64 << 53) as f64;
    match value {
        Value::Number(number) if number.is_f64() => {
            if let Some(whole) = number
                .as_f64()
                .filter(|it| it.fract() == 0.0 && it.abs() < EXACT)
            {
                *value = Value::from(whole as i64);
            }
        }
        Value::Array(items) => items.iter_mut().for_each(spell_as_the_server),
        Value::Object(map) => map.values_mut().for_each(spell_as_the_server),
        _ => {}
    }
}

/// Adds the edges that the objects imply, and gives a warning for each that would close a cycle.
fn infer(records: &mut [Record]) -> Vec<String> {
    let mut inferred: HashMap<String, Vec<InferredDependency>> = HashMap::new();
    let mut warnings = Vec::new();
    let (mut graph, mut edges) = (Graph::default(), implied_edges(records));
    let declared = records
        .iter()
        .flat_map(|it| it.spec.depends_on.iter().map(|to| (it.name(), to.as_str())));
    let mut known: HashSet<(&str, &str)> = declared.clone().collect();
    graph.extend(declared);
    edges.retain(|edge| known.insert((edge.from, edge.to)));
    let dropped: HashSet<_> = graph
        .extend(edges.iter().map(|edge| (edge.from, edge.to)))
        .into_iter()
        .collect();
    for InferredEdge { from, to, reason } in edges {
        if dropped.contains(&(from, to)) {
            warnings.push(format!("{from} should come after {to}, because {reason}; that would close a cycle, so it does not"));
        } else {
            inferred
                .entry(from.to_owned())
                .or_default()
                .push(InferredDependency {
                    name: to.to_owned(),
                    reason,
                });
        }
    }
    for record in records {
        record.spec.inferred_depends_on = inferred.remove(record.name()).unwrap_or_default();
    }
    warnings
}

fn implied_edges(records: &[Record]) -> Vec<InferredEdge<'_>> {
    let providers: Vec<(&str, &Object)> = (records.iter())
        .flat_map(|record| record.objects().iter().map(|it| (record.name(), it)))
        .collect();
    let hooks = records
        .iter()
        .flat_map(|record| record.hook().map(|it| (record.name(), it)));
    let consumers: Vec<(&str, &Object)> = providers.iter().copied().chain(hooks).collect();
    let mut edges = infer_edges(&providers, &consumers);
    let holders: HashMap<ObjectId, &str> = providers
        .iter()
        .map(|(name, object)| (object.id(), *name))
        .collect();
    for record in records {
        for id in record
            .spec
            .variables
            .iter()
            .flat_map(|it| &it.from)
            .map(|source| source.id())
        {
            let holder = holders.get(&id).filter(|holder| **holder != record.name());
            edges.extend(holder.map(|to| InferredEdge {
                from: record.name(),
                to,
                reason: format!("its variables come from {id}"),
            }));
        }
    }
    edges
}

/// The inventory is what is declared now and all that was tracked before. While some of that awaits pruning, so do its edges.
fn take_stock(
    record: &mut Record,
    tracked: Vec<Entry>,
    mut edges: BTreeSet<String>,
    heirs: &HashMap<ObjectId, String>,
) {
    let retire = |entry: Entry| Entry {
        in_payload: false,
        heir: heirs.get(&entry.id).cloned(),
        ..entry
    };
    let declare = |object: &Object| Entry {
        protected: policy::is_protected(object),
        ..Entry::new(object.id(), object.version())
    };
    let entries = tracked
        .into_iter()
        .map(retire)
        .chain(record.objects().iter().map(declare));
    let entries: BTreeMap<ObjectId, Entry> =
        entries.map(|entry| (entry.id.clone(), entry)).collect();
    if entries.len() > record.objects().len() {
        for name in record.spec.dependencies() {
            edges.remove(name);
        }
        record.spec.former_depends_on = edges.into_iter().collect();
    }
    record.spec.inventory = entries.into_values().collect();
}

/// A component that left the files stops declaring what the others now do.
fn give_up_moved(record: &mut Record, source: &str, heirs: &HashMap<ObjectId, String>) {
    record
        .spec
        .origin
        .iter_mut()
        .for_each(|origin| source.clone_into(&mut origin.source));
    let mut entries = record.tracked();
    if entries
        .iter()
        .all(|entry| entry.heir.as_ref() == heirs.get(&entry.id))
    {
        return;
    }
    for entry in &mut entries {
        entry.heir = heirs.get(&entry.id).cloned();
        entry.in_payload &= entry.heir.is_none();
    }
    record.spec.inventory = entries;
    if !record.spec.is_destroy_only() {
        record
            .spec
            .objects
            .retain(|object| !heirs.contains_key(&object.id()));
    }
    // It was renamed, and its hook would clean up after objects that are still in use.
    if record.declared().is_empty() {
        record.spec.cleanup = None;
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::api::{ComponentSpec, Hook};

    fn map(name: &str) -> Object {
        Object(
            json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"namespace": "n", "name": name}}),
        )
    }

    fn namespace() -> Object {
        Object(json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "n"}}))
    }

    fn blueprint(components: &[(&str, &[&str], Vec<Object>)]) -> Blueprint {
        let declaration =
            |(name, depends_on, objects): &(&str, &[&str], Vec<Object>)| Declaration {
                name: (*name).to_owned(),
                spec: ComponentSpec {
                    depends_on: depends_on.iter().map(|it| format!("b.{it}")).collect(),
                    objects: objects.clone(),
                    cleanup: Some(Hook::default()),
                    ..Default::default()
                },
            };
        Blueprint {
            name: "b".into(),
            origin: "here".into(),
            components: components.iter().map(declaration).collect(),
        }
    }

    fn heirs(record: &Record) -> Vec<(String, Option<String>)> {
        record
            .retired()
            .into_iter()
            .map(|it| (it.id.name, it.heir))
            .collect()
    }

    #[test]
    fn what_is_dropped_stays_tracked_with_its_edges_and_what_moves_has_an_heir() {
        let before = blueprint(&[
            ("a", &[], vec![map("x")]),
            ("c", &["a"], vec![map("y"), map("z")]),
        ]);
        let after = blueprint(&[("a", &[], vec![map("x"), map("y")]), ("c", &[], vec![])]);
        let composed = compose(&after, compose(&before, Vec::new()).declared);
        let loser = &composed.declared[1];
        assert_eq!(
            heirs(loser),
            [("y".into(), Some("b.a".into())), ("z".into(), None)]
        );
        assert_eq!(loser.spec.former_depends_on, ["b.a"]);
        let again = compose(&after, composed.declared.clone());
        assert!(
            again
                .declared
                .iter()
                .map(|it| &it.spec)
                .eq(composed.declared.iter().map(|it| &it.spec))
        );
    }

    #[test]
    fn a_renamed_component_loses_its_objects_and_its_hook() {
        let before = compose(&blueprint(&[("old", &[], vec![map("x")])]), Vec::new()).declared;
        let renamed =
            compose(&blueprint(&[("new", &[], vec![map("x")])]), before.clone()).undeclared;
        assert_eq!(heirs(&renamed[0]), [("x".into(), Some("b.new".into()))]);
        assert!(!renamed[0].has_hook());
        let removed =
            compose(&blueprint(&[("new", &[], vec![map("y")])]), before.clone()).undeclared;
        assert_eq!(removed[0].spec, before[0].spec);
    }

    #[test]
    fn an_inferred_edge_that_closes_a_cycle_is_a_warning() {
        let plain = compose(
            &blueprint(&[("a", &[], vec![map("x")]), ("ns", &[], vec![namespace()])]),
            Vec::new(),
        );
        assert_eq!(
            Vec::from_iter(plain.declared[0].spec.dependencies()),
            ["b.ns"]
        );
        let cyclic = compose(
            &blueprint(&[
                ("a", &[], vec![map("x")]),
                ("ns", &["a"], vec![namespace()]),
            ]),
            Vec::new(),
        );
        assert_eq!(cyclic.declared[0].spec.dependencies().count(), 0);
        assert!(
            cyclic.warnings[0].contains("ConfigMap n/x needs Namespace n"),
            "{:?}",
            cyclic.warnings
        );
    }
}
