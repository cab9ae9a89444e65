//! What the other Components' records say about whose turn it is.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use parking_lot::Mutex;
use windlass_engine::{Object, ObjectId, object::text, order::Graph, watch::View};

use crate::{
    progress::{Progress, Reason},
    store::{Record, components},
};

fn dependencies(component: &Object) -> impl Iterator<Item = &str> {
    let inferred = component
        .list("/spec/inferredDependsOn")
        .iter()
        .map(|edge| &edge["name"]);
    component
        .list("/spec/dependsOn")
        .iter()
        .chain(inferred)
        .map(text)
}

/// A condition that describes the present spec.
fn current<'a>(
    component: &'a Object,
    kind: &str,
) -> Option<windlass_engine::object::Condition<'a>> {
    component
        .condition(kind)
        .filter(|it| it.observed_generation() == component.generation())
}

fn is_available(component: &Object) -> bool {
    current(component, "Available").is_some_and(|it| it.is_true() || it.reason() == "Unmanaged")
}

/// Why a Component may not apply changes yet, if it may not.
pub(super) fn changes_after(view: &View, record: &Record) -> Option<Progress> {
    let waiting = |message| Some(Progress::working(Reason::DependencyNotReady, message));
    let mut open: Vec<String> = record.spec.dependencies().cloned().collect();
    let (mut seen, mut first) = (HashSet::new(), None);
    open.reverse();
    while let Some(name) = open.pop() {
        if name == record.name() {
            return Some(Progress::failed(
                Reason::InvalidSpec,
                "its dependencies form a cycle that leads back to it",
            ));
        }
        if !seen.insert(name.clone()) {
            continue;
        }
        match view.get(&ObjectId::new(components().kind, "", &name)) {
            Some(dependency) => {
                first = first.or_else(|| {
                    waiting(format!("waiting for {name}")).filter(|_| !is_available(&dependency))
                });
                open.extend(dependencies(&dependency).map(str::to_owned));
            }
            None => {
                first =
                    first.or_else(|| waiting(format!("waiting for {name}, which does not exist")))
            }
        }
    }
    first
}

/// Who must delete before whom, at one moment.
pub(super) struct Topology {
    dependents: HashMap<String, Vec<String>>,
    /// Those with objects that a teardown of their dependencies must wait for.
    standing: HashSet<String>,
    pruning: HashSet<String>,
}

impl Topology {
    fn of(all: &[Arc<Object>]) -> Self {
        let mut graph = Graph::default();
        graph.extend(
            all.iter()
                .flat_map(|it| dependencies(it).map(|to| (it.name(), to))),
        );
        graph.extend(all.iter().flat_map(|it| {
            it.list("/spec/formerDependsOn")
                .iter()
                .map(|to| (it.name(), text(to)))
        }));
        let names = |wanted: fn(&Object) -> bool| {
            all.iter()
                .filter(|it| wanted(it))
                .map(|it| it.name().to_owned())
                .collect()
        };
        let dependents = |name| graph.dependents(name).map(str::to_owned).collect();
        Self {
            dependents: all
                .iter()
                .map(|it| (it.name().to_owned(), dependents(it.name())))
                .collect(),
            standing: names(|it| {
                it.0["spec"]["destroy"] != false
                    && current(it, "Ready").is_none_or(|it| it.reason() != "Removed")
            }),
            pruning: names(has_to_prune),
        }
    }

    fn first_dependent<'a>(&'a self, name: &'a str, among: &HashSet<String>) -> Option<&'a str> {
        let (mut open, mut seen) = (vec![name], HashSet::new());
        while let Some(next) = open.pop() {
            let dependents = self.dependents.get(next).into_iter().flatten();
            if let Some(found) = dependents.clone().find(|it| among.contains(*it)) {
                return Some(found);
            }
            open.extend(dependents.map(String::as_str).filter(|it| seen.insert(*it)));
        }
        None
    }

    /// Why a Component may not be torn down yet.
    pub fn teardown_after(&self, name: &str) -> Option<Progress> {
        let message = format!(
            "waiting for the end of {}, which depends on it",
            self.first_dependent(name, &self.standing)?
        );
        Some(Progress::working(Reason::DependencyNotReady, message))
    }

    /// Why a Component may not prune yet.
    pub fn prune_after(&self, name: &str) -> Option<Progress> {
        let message = format!(
            "pruning: waiting for {}, which depends on it",
            self.first_dependent(name, &self.pruning)?
        );
        Some(Progress::working(Reason::Pruning, message))
    }
}

fn has_to_prune(component: &Object) -> bool {
    let retired = || {
        serde_json::from_value(component.0.clone())
            .map(|it| Record::new(it).retired())
            .unwrap_or_default()
    };
    !current(component, "Ready").is_some_and(|it| it.is_true())
        && component.0["spec"]["prune"] != false
        && (component.is_terminating() || retired().iter().any(|entry| entry.heir.is_none()))
}

/// The latest topology, which all tasks share.
#[derive(Default)]
pub(super) struct Topologies(Mutex<Option<(u64, Arc<Topology>)>>);

impl Topologies {
    pub fn now(&self, view: &View) -> Arc<Topology> {
        let (revision, mut latest) = (view.revision(), self.0.lock());
        latest.take_if(|(built_at, _)| *built_at != revision);
        latest
            .get_or_insert_with(|| (revision, Arc::new(Topology::of(&view.all()))))
            .1
            .clone()
    }
}
