//! Works out from the records of all Components which of them may apply, prune or be torn down now.
//!
//! The work for a change of status, and the number of Components that it wakes, do not grow with the number of Components.

use std::collections::{BTreeMap, HashMap, HashSet};

use parking_lot::Mutex;
use windlass_engine::{
    order::{Graph, strongly_connected},
    watch::{Extracts, View},
};

use super::node::TopologyNode;
use crate::{
    progress::{Progress, Reason},
    reconcile::PruneTurn,
    store::{Record, component_id},
    team,
};

/// All Components as they are now, which all reconcilers share.
#[derive(Default)]
pub(crate) struct TopologyCache(Mutex<(Extracts<TopologyNode>, Derived)>);

/// What has been worked out from the nodes, and still holds.
#[derive(Default)]
struct Derived {
    /// For each blueprint, its Components that are not ready, with their teams.
    unready: HashMap<String, BTreeMap<String, Option<String>>>,
    /// How many Components name each as a dependency.
    named: HashMap<String, usize>,
    /// Those that are available, as is all that they depend on.
    clear: HashSet<String>,
    /// It is built at first need, and again after an edge has changed.
    edges: Option<Edges>,
}

/// The dependency graph.
struct Edges {
    /// Who must delete before each. It has no cycle.
    dependents: HashMap<String, Vec<String>>,
    /// Those whose dependencies lead back to them.
    cyclic: HashSet<String>,
    has_left_out_any: bool,
}

impl Derived {
    fn note(&mut self, name: &str, old: Option<&TopologyNode>, new: Option<&TopologyNode>) {
        if let Some(blueprint) = old.and_then(|it| it.unready_in.as_ref())
            && self
                .unready
                .get_mut(blueprint)
                .is_some_and(|it| it.remove(name).is_some() && it.is_empty())
        {
            self.unready.remove(blueprint);
        }
        if let Some((blueprint, new)) = new.and_then(|it| Some((it.unready_in.clone()?, it))) {
            (self.unready.entry(blueprint).or_default()).insert(name.to_owned(), new.team.clone());
        }
        let has_same_edges = old.zip(new).is_some_and(|(old, new)| {
            (&old.dependencies, &old.former_dependencies)
                == (&new.dependencies, &new.former_dependencies)
        });
        if !(has_same_edges && new.is_some_and(|it| it.is_available)) && self.clear.contains(name) {
            self.clear = HashSet::new();
        }
        if has_same_edges {
            return;
        }
        for dependency in old.iter().flat_map(|it| &it.dependencies) {
            let count = self.named.remove(dependency).filter(|it| *it > 1);
            self.named
                .extend(count.map(|it| (dependency.clone(), it - 1)));
        }
        for dependency in new.iter().flat_map(|it| &it.dependencies) {
            *self.named.entry(dependency.clone()).or_default() += 1;
        }
        // No walk goes through a Component that is gone.
        self.edges
            .take_if(|it| new.is_some() || it.has_left_out_any);
    }
}

impl Edges {
    fn of<'a>(all: impl Iterator<Item = (&'a str, &'a TopologyNode)> + Clone) -> Self {
        let edges = |of: fn(&TopologyNode) -> &Vec<String>| {
            (all.clone())
                .flat_map(move |(name, it)| of(it).iter().map(move |to| (name, to.as_str())))
        };
        let mut graph = Graph::default();
        let closing = graph.extend(edges(|it| &it.dependencies));
        let has_left_out_any =
            !graph.extend(edges(|it| &it.former_dependencies)).is_empty() || !closing.is_empty();
        let knots =
            strongly_connected(edges(|it| &it.dependencies).filter(|_| !closing.is_empty()));
        let cycles = HashSet::<_>::from_iter(closing.iter().filter_map(|it| knots.get(it.0)));
        let cyclic = knots.iter().filter(|it| cycles.contains(it.1));
        let dependents = |name| Vec::from_iter(graph.dependents(name).map(str::to_owned));
        let dependents = all.map(|it| (it.0.to_owned(), dependents(it.0)));
        Self {
            cyclic: cyclic.map(|it| (*it.0).to_owned()).collect(),
            dependents: dependents.filter(|it| !it.1.is_empty()).collect(),
            has_left_out_any,
        }
    }
}

/// One question to the topology.
struct Walk<'a> {
    nodes: &'a Extracts<TopologyNode>,
    derived: &'a mut Derived,
    /// The Components that the answer rests on.
    read: Vec<String>,
}

impl TopologyCache {
    /// A reader that is told to wait is woken when that may have changed. Any other asks again before its next write.
    fn ask<T>(&self, view: &View, question: impl Fn(&mut Walk<'_>) -> Option<T>) -> Option<T> {
        let mut followed = HashSet::new();
        loop {
            let (nodes, derived) = &mut *self.0.lock();
            nodes.update(view, TopologyNode::of, |name, old, new| {
                derived.note(name, old, new)
            });
            let mut walk = Walk {
                nodes,
                derived,
                read: Vec::new(),
            };
            let answer = question(&mut walk)?;
            walk.read.retain(|it| followed.insert(it.clone()));
            if walk.read.is_empty() {
                return Some(answer);
            }
            // They may have changed just before, so it asks again.
            walk.read
                .iter()
                .for_each(|it| view.follow(&component_id(it)));
        }
    }

    /// Why a Component may not be torn down yet.
    pub(super) fn teardown_after(&self, view: &View, name: &str) -> Option<Progress> {
        let other = self.ask(view, |walk| walk.first_dependent(name, |it| it.has_objects))?;
        let message = format!("waiting for the end of {other}, which depends on it");
        Some(Progress::working(Reason::DependencyNotReady, message))
    }

    /// Whether a Component may prune yet.
    pub(super) fn prune_turn(&self, view: &View, record: &Record) -> PruneTurn {
        match self.ask(view, |walk| {
            walk.first_dependent(record.name(), |it| prunes_before(it, record))
        }) {
            Some(other) => {
                let message = format!("pruning: waiting for {other}, which depends on it");
                PruneTurn::After(Progress::working(Reason::Pruning, message))
            }
            None => PruneTurn::Now {
                unready: self.unready_beside(view, record),
            },
        }
    }

    /// Another Component of the same blueprint that is not ready, and may have what replaces the record's objects.
    pub(super) fn unready_beside(&self, view: &View, record: &Record) -> Option<String> {
        self.ask(view, |walk| walk.unready_beside(record))
    }

    /// Why a Component may not apply changes yet, if it may not.
    pub fn changes_after(&self, view: &View, record: &Record) -> Option<Progress> {
        self.ask(view, |walk| {
            if walk.is_cyclic(record.name()) {
                let message = "its dependencies form a cycle that leads back to it";
                return Some(Progress::failed(Reason::InvalidSpec, message));
            }
            let message =
                (walk.first_unavailable(record)).or_else(|| walk.first_start_after(record))?;
            Some(Progress::working(Reason::DependencyNotReady, message))
        })
    }
}

/// One that is not ready does not prune, so another team's could be waited for for ever.
fn prunes_before(dependent: &TopologyNode, record: &Record) -> bool {
    let may_delay = team::may_delay(dependent.team.as_deref(), record.spec.team());
    dependent.has_to_prune && (may_delay || dependent.unready_in.is_none())
}

impl<'a> Walk<'a> {
    fn node(&mut self, name: &str) -> Option<&'a TopologyNode> {
        self.read.push(name.to_owned());
        self.nodes.get("", name)
    }

    fn edges(&mut self) -> &Edges {
        let all = self.nodes.iter().map(|(_, name, it)| (name, it));
        self.derived.edges.get_or_insert_with(|| Edges::of(all))
    }

    fn is_cyclic(&mut self, name: &str) -> bool {
        let is_cyclic = self.derived.named.contains_key(name) && self.edges().cyclic.contains(name);
        if is_cyclic {
            self.read = self.edges().cyclic.iter().cloned().collect();
        }
        is_cyclic
    }

    fn first_dependent(
        &mut self,
        name: &str,
        counts: impl Fn(&TopologyNode) -> bool,
    ) -> Option<String> {
        let (mut open, mut seen) = (vec![name.to_owned()], HashSet::new());
        while let Some(next) = open.pop() {
            let dependents = self.edges().dependents.get(&next).cloned();
            for name in dependents
                .into_iter()
                .flatten()
                .filter(|it| seen.insert(it.clone()))
            {
                match self.node(&name) {
                    Some(node) if counts(node) => return Some(name),
                    Some(_) => open.push(name),
                    None => {}
                }
            }
        }
        None
    }

    fn unready_beside(&mut self, record: &Record) -> Option<String> {
        let unready = self.derived.unready.get(record.owner.blueprint.as_ref()?)?;
        // They mostly get ready in the order of their names, and each that does wakes those that wait for it.
        let (name, _) = unready.iter().rfind(|(name, team)| {
            *name != record.name() && team::may_delay(team.as_deref(), record.spec.team())
        })?;
        self.read.push(name.clone());
        Some(name.clone())
    }

    fn first_unavailable(&mut self, record: &Record) -> Option<String> {
        let mut open = with_is_declared(record.spec.dependencies(), record.spec.depends_on.len());
        let (mut seen, mut are_available) = (HashSet::new(), true);
        open.reverse();
        while let Some((name, is_declared)) = open.pop() {
            if self.derived.clear.contains(&name) || !seen.insert((name.clone(), is_declared)) {
                continue;
            }
            match self.node(&name) {
                Some(it) if it.is_available || (it.has_provided && !is_declared) => {
                    are_available &= it.is_available;
                    open.extend(with_is_declared(it.dependencies.iter(), it.declared_count));
                }
                Some(_) => return Some(format!("waiting for {name}")),
                None => return Some(format!("waiting for {name}, which does not exist")),
            }
        }
        if are_available {
            self.derived.clear.extend(seen.into_iter().map(|it| it.0));
        }
        None
    }

    /// What `afterApplied` has a Component wait for, if anything.
    fn first_start_after(&mut self, record: &Record) -> Option<String> {
        let mut names = record.spec.after_applied.iter();
        let name = names.find(|it| !record.has_started() && self.will_apply(it, record))?;
        Some(format!("waiting for {name} to apply its objects"))
    }

    /// Whether a Component has yet to apply its objects, and waits neither for `waiting` nor for one that has failed.
    fn will_apply(&mut self, name: &str, waiting: &Record) -> bool {
        let (mut open, mut seen) = (vec![name], HashSet::new());
        while let Some(next) = open.pop() {
            if !seen.insert(next) {
                continue;
            }
            match self.node(next) {
                _ if next == waiting.name() => return false,
                Some(it) if next == name && !it.is_applying => return false,
                Some(it) if it.has_failed => return false,
                Some(it) => open.extend(
                    it.dependencies
                        .iter()
                        .chain(&it.after_applied)
                        .map(String::as_str),
                ),
                None if next == name => return false,
                None => {}
            }
        }
        true
    }
}

/// Each dependency, and whether it is among the first `declared`.
fn with_is_declared<'a>(
    names: impl Iterator<Item = &'a String>,
    declared: usize,
) -> Vec<(String, bool)> {
    Vec::from_iter(
        names
            .enumerate()
            .map(|(at, it)| (it.clone(), at < declared)),
    )
}

#[cfg(test)]
mod tests;
