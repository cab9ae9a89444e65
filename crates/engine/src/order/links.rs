//! The dependencies that backing objects cause among the objects of one set.

use std::collections::{BTreeSet, HashMap};

use super::{Graph, backing, mentions};
use crate::{Object, ObjectId, kinds};

/// The reason why one object needs another. Where needs form a cycle, an earlier variant prevails.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum EdgeKind {
    /// A backing object needs the workload that runs its controller.
    Controller,
    /// It uses a backing object, or that one's outputs.
    Outputs,
    /// A backing object reads a ConfigMap or Secret.
    Inputs,
    /// Nothing to do with backing objects.
    Other,
}

/// An index of backing objects, their inputs, outputs and controllers, to find those that another object needs.
pub(super) struct BackingIndex<'a> {
    objects: &'a [&'a Object],
    /// Where each id comes from. Empty if there is no backing object.
    origins: HashMap<ObjectId, usize>,
    controllers: Vec<usize>,
}

impl<'a> BackingIndex<'a> {
    pub fn new(objects: &'a [&'a Object]) -> Self {
        let is_needed = objects.iter().any(|it| backing::of(it).is_some());
        let numbered = || objects.iter().copied().zip(0..).filter(|_| is_needed);
        let is_source = |it: &Object| {
            it.is(&kinds::CONFIG_MAP) || it.is(&kinds::SECRET) || backing::of(it).is_some()
        };
        let written = numbered()
            .flat_map(|(it, at)| backing::outputs(it).into_iter().map(move |id| (id, at)));
        let declared = numbered().filter(|(it, _)| is_source(it));
        let controllers = numbered().filter(|(it, _)| backing::is_controller(it));
        Self {
            objects,
            origins: written
                .chain(declared.map(|(it, at)| (it.id(), at)))
                .collect(),
            controllers: controllers.map(|(_, at)| at).collect(),
        }
    }

    pub fn needed_by(&self, object: &Object) -> Vec<(EdgeKind, usize)> {
        if self.origins.is_empty() {
            return Vec::new();
        }
        let origins = |ids: Vec<ObjectId>| {
            let found = ids.into_iter().filter_map(|id| self.origins.get(&id));
            found.map(|at| match backing::of(self.objects[*at]) {
                Some(_) => (EdgeKind::Outputs, *at),
                None => (EdgeKind::Inputs, *at),
            })
        };
        let Some(domain) = backing::of(object) else {
            let used = origins(mentions(object));
            return used.filter(|(tie, _)| *tie == EdgeKind::Outputs).collect();
        };
        (self.controllers.iter())
            .filter(|at| domain.is_controller(self.objects[**at]))
            .map(|at| (EdgeKind::Controller, *at))
            .chain(origins(domain.reads(object)))
            .collect()
    }
}

/// The dependencies that backing objects cause within one set of objects. They hold no cycle.
#[derive(Clone, Debug, Default)]
pub struct Links {
    /// For each object that needs any, the positions of those that it needs.
    pub needs: HashMap<usize, Vec<usize>>,
    /// The positions of the backing objects, each after those that it needs.
    pub upwards: Vec<usize>,
    /// One for each need that was left out.
    pub warnings: Vec<String>,
}

impl Links {
    /// The links among `objects`.
    pub fn of(objects: &[&Object]) -> Self {
        let backing_index = BackingIndex::new(objects);
        if backing_index.origins.is_empty() {
            return Self::default();
        }
        let ties = |from: usize| {
            let needed = backing_index.needed_by(objects[from]).into_iter();
            needed.map(move |(tie, to)| (tie, from, to))
        };
        let ties: BTreeSet<_> = (0..objects.len()).flat_map(ties).collect();
        let names = Vec::from_iter(objects.iter().map(|it| String::from(it.id())));
        let edge = |from: usize, to: usize| (names[from].as_str(), names[to].as_str());
        let (mut graph, mut links) = (Graph::default(), Self::default());
        let dropped = graph.extend(ties.iter().map(|(_, from, to)| edge(*from, *to)));
        let dropped = BTreeSet::from_iter(dropped);
        for (_, from, to) in ties {
            if dropped.contains(&edge(from, to)) {
                let [from, to] = [from, to].map(|at| objects[at].id());
                links.warnings.push(format!(
                    "{from} should come after {to}; that would close a cycle, so it does not"
                ));
            } else {
                links.needs.entry(from).or_default().push(to);
            }
        }
        let backing = (0..objects.len()).filter(|at| backing::of(objects[*at]).is_some());
        let places: HashMap<&str, usize> = backing.map(|at| (names[at].as_str(), at)).collect();
        let sorted = graph.sorted(places.keys().copied());
        links.upwards = sorted.into_iter().map(|name| places[name]).collect();
        links
    }

    /// The positions of the objects that one needs.
    pub fn needed_by(&self, at: usize) -> &[usize] {
        self.needs.get(&at).map_or(&[], Vec::as_slice)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::{
        super::{
            Order,
            backing::tests::{queue, reader},
            deletion_ranks,
            infer::tests::object,
            infer_edges,
        },
        *,
    };

    fn crd() -> Object {
        let spec = json!({"spec": {"group": "q.io", "names": {"kind": "Queue"}}});
        object(
            "apiextensions.k8s.io/v1/CustomResourceDefinition",
            "crd",
            spec,
        )
    }

    /// The names, in the rounds in which they can be applied.
    fn rounds(objects: &[&Object]) -> Vec<Vec<String>> {
        let (order, mut done, mut rounds) = (Order::of(objects), BTreeSet::new(), Vec::new());
        while done.len() < objects.len() {
            let needs = |at: usize| order.needs[at].iter().flat_map(|it| &order.groups[*it]);
            let may_go = |at: &usize| !done.contains(at) && needs(*at).all(|it| done.contains(it));
            let round = Vec::from_iter((0..objects.len()).filter(may_go));
            assert!(!round.is_empty(), "deadlock after {rounds:?}");
            rounds.push(Vec::from_iter(
                round.iter().map(|at| objects[*at].name().to_owned()),
            ));
            done.extend(round);
        }
        rounds
    }

    #[test]
    fn a_chain_comes_up_from_its_controller_and_goes_down_from_its_readers() {
        let (settings, crd) = (object("v1/ConfigMap", "n/settings", json!({})), crd());
        let base = queue("base", &[&settings]);
        let top = queue("top", &[&base]);
        let (app, controller) = (reader("app", "top"), reader("controller", "other"));
        let objects = [&app, &top, &base, &controller, &settings, &crd];
        let up: [&[&str]; 5] = [
            &["crd"],
            &["controller", "settings"],
            &["base"],
            &["top"],
            &["app"],
        ];
        assert_eq!(rounds(&objects), up);

        let names = objects.iter().map(|it| it.name());
        let mut down = Vec::from_iter(deletion_ranks(&objects).into_iter().zip(names));
        down.sort();
        assert!(down.windows(2).all(|pair| pair[0].0 < pair[1].0));
        let down = Vec::from_iter(down.into_iter().map(|(_, name)| name));
        assert_eq!(
            down,
            ["app", "top", "base", "controller", "settings", "crd"]
        );
    }

    #[test]
    fn a_controller_that_reads_outputs_still_comes_first() {
        let (keys, controller) = (queue("keys", &[]), reader("controller", "keys"));
        assert_eq!(rounds(&[&keys, &controller]), [["controller"], ["keys"]]);
        let warnings = Links::of(&[&keys, &controller]).warnings;
        assert!(matches!(&warnings[..], [one] if one.starts_with("Deployment n/controller")));
    }

    #[test]
    fn objects_that_read_each_other_or_themselves_do_not_deadlock() {
        let (a, b) = (queue("a", &[]), queue("b", &[]));
        let (a, b) = (queue("a", &[&a, &b]), queue("b", &[&a]));
        assert_eq!(rounds(&[&a, &b]), [["b"], ["a"]]);
        assert_eq!(Links::of(&[&a, &b]).warnings.len(), 2);
    }

    #[test]
    fn edges_between_components_come_strongest_first() {
        let settings = object("v1/ConfigMap", "n/settings", json!({}));
        let (queue, app) = (queue("q", &[&settings]), reader("app", "q"));
        let controller = reader("controller", "other");
        let all = [
            ("a", &settings),
            ("b", &queue),
            ("c", &app),
            ("d", &controller),
        ];
        let edges = infer_edges(&all, &all);
        let edges = Vec::from_iter(edges.iter().map(|it| (it.from, it.to, it.tie)));
        let expected = [
            ("b", "d", EdgeKind::Controller),
            ("c", "b", EdgeKind::Outputs),
            ("b", "a", EdgeKind::Inputs),
        ];
        assert_eq!(edges, expected);
    }
}
