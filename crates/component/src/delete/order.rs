//! The order in which Components delete.

use std::collections::{HashMap, HashSet};

use windlass_engine::{
    Object,
    order::{Graph, infer_edges},
};

use crate::{event::Reporter, store::Record};

/// The edges among some Components, declared and inferred.
pub(crate) struct TeardownOrder<'a>(Graph<'a>);

impl<'a> TeardownOrder<'a> {
    /// Takes the stored edges, then those that the objects imply between records that were never brought up together.
    ///
    /// `delegated` are the objects that delegates have applied, each with the name of its record.
    pub fn of(
        records: &[&'a Record],
        delegated: &[(&'a str, &Object)],
        reporter: &Reporter,
    ) -> Self {
        let mut graph = Graph::default();
        let edges = |of: fn(&'a Record) -> Vec<&'a String>| {
            records.iter().flat_map(move |record| {
                of(record)
                    .into_iter()
                    .map(|to| (record.name(), to.as_str()))
            })
        };
        for (from, to) in graph.extend(edges(|it| it.spec.dependencies().collect())) {
            reporter.warn(format!(
                "{from} and {to} depend on each other; {to} may go first"
            ));
        }
        graph.extend(edges(|it| it.spec.former_depends_on.iter().collect()));
        let objects: Vec<(&str, &Object)> = (records.iter())
            .flat_map(|record| record.objects().iter().map(|it| (record.name(), it)))
            .chain(delegated.iter().copied())
            .collect();
        graph.extend(
            infer_edges(&objects, &objects)
                .iter()
                .map(|edge| (edge.from, edge.to)),
        );
        Self(graph)
    }

    /// For each of `names`, its nearest dependents among them.
    pub fn dependents_among(&self, names: &HashSet<&'a str>) -> HashMap<String, Vec<String>> {
        let nearest = |name| self.0.nearest_dependents(name, |it| names.contains(it));
        names
            .iter()
            .map(|name| {
                (
                    (*name).to_owned(),
                    nearest(name).into_iter().map(str::to_owned).collect(),
                )
            })
            .collect()
    }

    /// For each of `names`, its nearest dependencies among them.
    pub fn dependencies_among(&self, names: &HashSet<&'a str>) -> HashMap<String, Vec<String>> {
        let nearest = |name| self.0.nearest_dependencies(name, |it| names.contains(it));
        names
            .iter()
            .map(|name| {
                (
                    (*name).to_owned(),
                    nearest(name).into_iter().map(str::to_owned).collect(),
                )
            })
            .collect()
    }

    /// `names`, each after those that it depends on.
    pub fn upwards(&self, names: impl IntoIterator<Item = &'a str>) -> Vec<&'a str> {
        self.0.sorted(names)
    }

    /// `users`, and all of `names` that they depend on, however indirectly.
    pub fn needed_by(
        &self,
        mut users: HashSet<&'a str>,
        names: impl IntoIterator<Item = &'a str>,
    ) -> HashSet<&'a str> {
        for name in self.upwards(names).into_iter().rev() {
            if self
                .0
                .dependents(name)
                .any(|dependent| users.contains(dependent))
            {
                users.insert(name);
            }
        }
        users
    }
}
