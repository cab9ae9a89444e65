//! Works out from the records of all Components which of them may apply, prune or be torn down now.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    sync::Arc,
};

use parking_lot::Mutex;
use windlass_api::names::BLUEPRINT_LABEL;
use windlass_engine::{
    Object,
    object::text,
    order::Graph,
    watch::{Extracts, View},
};

use super::{current_condition, is_synced};
use crate::{
    progress::{Progress, Reason},
    reconcile::PruneTurn,
    store::{Record, component_id},
    team,
};

fn is_available(component: &Object) -> bool {
    current_condition(component, "Available")
        .is_some_and(|it| it.is_true() || it.reason() == "Unmanaged")
}

/// One that has failed or is held back is not going to apply anything, so nothing waits for it.
fn is_applying(component: &Object) -> bool {
    let Some(progressing) = current_condition(component, "Progressing") else {
        return !component.is_terminating();
    };
    // A Sync renders it as soon as its turn comes.
    if progressing.reason() == "RenderPending" && is_synced(component) {
        return component.text("/spec/release/current/chart").is_empty();
    }
    let applied = component.list("/status/inventory").iter();
    let applied = applied.filter(|it| !text(&it["uid"]).is_empty()).count();
    let declared =
        (component.list("/spec/inventory").len()).max(component.list("/spec/objects").len());
    progressing.is_true()
        && !is_available(component)
        && progressing.reason() != "HealthCheckPending"
        && (applied < declared || applied == 0)
}

/// The facts about one Component that decide the turn of the others.
struct TopologyNode {
    /// The declared ones come first.
    dependencies: Vec<String>,
    declared_count: usize,
    former_dependencies: Vec<String>,
    after_applied: Vec<String>,
    is_available: bool,
    /// It is available, or lacks only its `healthChecks` for that.
    has_provided: bool,
    /// It is at work, and has objects that it has yet to apply.
    is_applying: bool,
    has_failed: bool,
    /// Its blueprint, if it has one, is to be up and is not ready.
    unready_in: Option<String>,
    team: Option<String>,
    /// It has objects that a teardown of its dependencies must wait for.
    has_objects: bool,
    has_to_prune: bool,
}

impl TopologyNode {
    fn of(component: &Object) -> Self {
        let inferred = component.list("/spec/inferredDependsOn").iter();
        let declared = component.list("/spec/dependsOn").iter();
        let dependencies = declared.chain(inferred.map(|edge| &edge["name"])).map(text);
        let former = component.list("/spec/formerDependsOn").iter().map(text);
        let former = former.chain(component.0["spec"]["parent"].as_str());
        let after_applied = component.list("/spec/afterApplied").iter();
        let is_removed = component.text("/spec/managementState") == "Removed";
        let is_unready = !is_available(component) && !component.is_terminating() && !is_removed;
        Self {
            unready_in: (component.label(BLUEPRINT_LABEL).filter(|_| is_unready))
                .map(str::to_owned),
            team: (component.0["spec"]["serviceAccount"]["namespace"].as_str()).map(str::to_owned),
            dependencies: dependencies.map(str::to_owned).collect(),
            former_dependencies: former.map(str::to_owned).collect(),
            declared_count: component.list("/spec/dependsOn").len(),
            after_applied: Vec::from_iter(after_applied.map(|it| text(it).to_owned())),
            is_available: is_available(component),
            has_provided: is_available(component)
                || current_condition(component, "Ready")
                    .is_some_and(|it| it.reason() == "HealthCheckPending"),
            is_applying: is_applying(component),
            has_failed: current_condition(component, "Stalled").is_some_and(|it| it.is_true()),
            has_objects: component.0["spec"]["destroy"] != false
                && current_condition(component, "Ready").is_none_or(|it| it.reason() != "Removed"),
            has_to_prune: has_to_prune(component),
        }
    }
}

/// A snapshot of the dependency graph, which says who must delete before whom.
pub(super) struct Topology {
    dependents: HashMap<String, Vec<String>>,
    /// Those with objects that a teardown of their dependencies must wait for.
    with_objects: HashSet<String>,
    pruning: HashSet<String>,
    /// For each blueprint, its Components that are not ready, with their teams.
    unready: HashMap<String, BTreeMap<String, Option<String>>>,
}

impl Topology {
    fn of<'a>(all: impl Iterator<Item = (&'a str, &'a TopologyNode)> + Clone) -> Self {
        let mut graph = Graph::default();
        let edges = |of: fn(&TopologyNode) -> &Vec<String>| {
            all.clone()
                .flat_map(move |(name, it)| of(it).iter().map(move |to| (name, to.as_str())))
        };
        graph.extend(edges(|it| &it.dependencies));
        graph.extend(edges(|it| &it.former_dependencies));
        let names = |wanted: fn(&TopologyNode) -> bool| {
            let found = all.clone().filter(|it| wanted(it.1));
            found.map(|it| it.0.to_owned()).collect()
        };
        let dependents = |name| graph.dependents(name).map(str::to_owned).collect();
        let mut unready: HashMap<String, BTreeMap<_, _>> = HashMap::new();
        for (name, it) in all.clone() {
            if let Some(blueprint) = &it.unready_in {
                let names = unready.entry(blueprint.clone()).or_default();
                names.insert(name.to_owned(), it.team.clone());
            }
        }
        Self {
            unready,
            dependents: HashMap::from_iter(
                all.clone().map(|it| (it.0.to_owned(), dependents(it.0))),
            ),
            with_objects: names(|it| it.has_objects),
            pruning: names(|it| it.has_to_prune),
        }
    }

    fn first_dependent<'a>(
        &'a self,
        name: &'a str,
        counts: impl Fn(&str) -> bool,
    ) -> Option<&'a str> {
        let (mut open, mut seen) = (vec![name], HashSet::new());
        while let Some(next) = open.pop() {
            let dependents = self.dependents.get(next).into_iter().flatten();
            if let Some(found) = dependents.clone().find(|it| counts(it)) {
                return Some(found);
            }
            open.extend(dependents.map(String::as_str).filter(|it| seen.insert(*it)));
        }
        None
    }

    /// Why a Component may not be torn down yet.
    pub fn teardown_after(&self, name: &str) -> Option<Progress> {
        let other = self.first_dependent(name, |it| self.with_objects.contains(it))?;
        let message = format!("waiting for the end of {other}, which depends on it");
        Some(Progress::working(Reason::DependencyNotReady, message))
    }

    /// Whether a Component may prune yet.
    pub fn prune_turn(&self, record: &Record) -> PruneTurn {
        let unready = self.unready_with(record);
        // One that is not ready does not prune.
        let is_stuck_team = |name: &str| {
            let team = unready.and_then(|it| it.get(name));
            team.is_some_and(|it| !team::may_delay(it.as_deref(), record.spec.team()))
        };
        match self.first_dependent(record.name(), |it| {
            self.pruning.contains(it) && !is_stuck_team(it)
        }) {
            Some(other) => {
                let message = format!("pruning: waiting for {other}, which depends on it");
                PruneTurn::After(Progress::working(Reason::Pruning, message))
            }
            None => PruneTurn::Now {
                unready: self.unready_beside(record),
            },
        }
    }

    fn unready_with(&self, record: &Record) -> Option<&BTreeMap<String, Option<String>>> {
        self.unready.get(record.owner.blueprint.as_ref()?)
    }

    /// Another Component of the same blueprint that is not ready, and may have what replaces the record's objects.
    pub fn unready_beside(&self, record: &Record) -> Option<String> {
        let mut unready = self.unready_with(record)?.iter();
        let (name, _) = unready.find(|(name, team)| {
            *name != record.name() && team::may_delay(team.as_deref(), record.spec.team())
        })?;
        Some(name.clone())
    }
}

fn has_to_prune(component: &Object) -> bool {
    let has_prunable = || {
        let record = serde_json::from_value(component.0.clone()).map(Record::new);
        record.is_ok_and(|it| it.prunable().next().is_some())
    };
    !current_condition(component, "Ready").is_some_and(|it| it.is_true())
        && component.0["spec"]["prune"] != false
        && (component.is_terminating() || has_prunable())
}

/// The latest [`Topology`], which all reconcilers share. It is built again when a record has changed.
#[derive(Default)]
pub(crate) struct TopologyCache {
    nodes: Mutex<Extracts<TopologyNode>>,
    latest: Mutex<Option<(u64, Arc<Topology>)>>,
}

impl TopologyCache {
    pub(super) fn now(&self, view: &View) -> Arc<Topology> {
        let (revision, mut latest) = (view.revision(), self.latest.lock());
        latest.take_if(|(built_at, _)| *built_at != revision);
        let build = || {
            let mut nodes = self.nodes.lock();
            let nodes = nodes.refresh(view, TopologyNode::of).iter();
            Topology::of(nodes.map(|(_, name, it)| (name, it)))
        };
        let (_, topology) = latest.get_or_insert_with(|| (revision, Arc::new(build())));
        topology.clone()
    }

    /// Why a Component may not apply changes yet, if it may not.
    pub fn changes_after(&self, view: &View, record: &Record) -> Option<Progress> {
        let declared_count = record.spec.depends_on.len();
        let mut open = with_is_declared(record.spec.dependencies(), declared_count);
        let (mut seen, mut first) = (HashSet::new(), None);
        open.reverse();
        while let Some((name, is_declared)) = open.pop() {
            if name == record.name() {
                let message = "its dependencies form a cycle that leads back to it";
                return Some(Progress::failed(Reason::InvalidSpec, message));
            }
            if !seen.insert((name.clone(), is_declared)) {
                continue;
            }
            view.follow(&component_id(&name));
            let mut nodes = self.nodes.lock();
            let dependency = nodes.refresh(view, TopologyNode::of).get("", &name);
            first = first.or_else(|| match dependency {
                Some(it) if it.is_available || (it.has_provided && !is_declared) => None,
                Some(_) => Some(format!("waiting for {name}")),
                None => Some(format!("waiting for {name}, which does not exist")),
            });
            if let Some(it) = dependency {
                open.extend(with_is_declared(it.dependencies.iter(), it.declared_count));
            }
        }
        let first = first.or_else(|| self.first_start_after(view, record));
        first.map(|message| Progress::working(Reason::DependencyNotReady, message))
    }

    /// What `afterApplied` has a Component wait for, if anything.
    fn first_start_after(&self, view: &View, record: &Record) -> Option<String> {
        let mut names = record.spec.after_applied.iter();
        let name = names.find(|it| !record.has_started() && self.will_apply(view, it, record))?;
        Some(format!("waiting for {name} to apply its objects"))
    }

    /// Whether a Component has yet to apply its objects, and waits neither for `waiting` nor for one that has failed.
    fn will_apply(&self, view: &View, name: &str, waiting: &Record) -> bool {
        let (mut open, mut seen) = (vec![name.to_owned()], HashSet::new());
        while let Some(next) = open.pop() {
            if !seen.insert(next.clone()) {
                continue;
            }
            view.follow(&component_id(&next));
            let mut nodes = self.nodes.lock();
            match nodes.refresh(view, TopologyNode::of).get("", &next) {
                _ if next == waiting.name() => return false,
                Some(it) if next == name && !it.is_applying => return false,
                Some(it) if it.has_failed => return false,
                Some(it) => open.extend(it.dependencies.iter().chain(&it.after_applied).cloned()),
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
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::tests::{component, config_map, stored};

    /// `app` has this spec and status. It depends on `db`, which has `destroy: false` and depends on `base`.
    fn topology(mut spec: Value, status: Value) -> Topology {
        spec["dependsOn"] = json!(["db"]);
        let db = json!({"dependsOn": ["base"], "destroy": false});
        let all = [
            component("app", json!({"spec": spec, "status": status})),
            component(
                "db",
                json!({"spec": db, "status": saying("Available", "True", "Ready", 2)}),
            ),
            component("base", json!({})),
        ];
        let nodes = all.each_ref().map(TopologyNode::of);
        Topology::of(all.iter().map(Object::name).zip(&nodes))
    }

    fn saying(kind: &str, status: &str, reason: &str, generation: i64) -> Value {
        json!({"conditions": [{
            "type": kind,
            "status": status,
            "reason": reason,
            "message": "",
            "observedGeneration": generation,
        }]})
    }

    #[test]
    fn a_teardown_waits_for_the_nearest_dependent_that_has_objects() {
        for (spec, status, waits) in [
            (json!({}), json!({}), true),
            (json!({"destroy": false}), json!({}), false),
            (json!({}), saying("Ready", "False", "Removed", 2), false),
            (json!({}), saying("Ready", "False", "Removed", 1), true),
        ] {
            let topology = topology(spec, status);
            let message = topology.teardown_after("base").map(|it| it.message);
            let expected = "waiting for the end of app, which depends on it";
            assert_eq!(message.as_deref(), waits.then_some(expected));
            assert_eq!(topology.teardown_after("app"), None);
        }
    }

    #[test]
    fn pruning_waits_for_a_dependent_that_prunes_and_knows_who_is_not_ready() {
        let dropped = json!([{"id": config_map("x").id(), "v": "v1"}]);
        let moved = json!([{"id": config_map("x").id(), "v": "v1", "heir": "db"}]);
        let available = |generation| saying("Available", "True", "Ready", generation);
        for (spec, status, expected) in [
            (json!({}), available(2), "now"),
            (json!({}), available(1), "app"),
            (
                json!({}),
                saying("Available", "Unknown", "Unmanaged", 2),
                "now",
            ),
            (json!({"managementState": "Removed"}), json!({}), "now"),
            (json!({"inventory": dropped}), json!({}), "later"),
            (
                json!({"inventory": dropped, "prune": false}),
                json!({}),
                "app",
            ),
            (json!({"inventory": moved}), json!({}), "app"),
        ] {
            let base = stored("base", json!({}));
            let turn = match topology(spec.clone(), status).prune_turn(&base) {
                PruneTurn::Now { unready } => unready.unwrap_or("now".into()),
                _ => "later".to_owned(),
            };
            assert_eq!(turn, expected, "{spec}");
        }
    }
}
