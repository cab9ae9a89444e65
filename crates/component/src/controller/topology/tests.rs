use serde_json::{Value, json};

use windlass_engine::Object;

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
    Topology::of(&all)
}

#[derive(Default)]
struct Topology(BTreeMap<String, Object>, Derived);

impl Topology {
    fn of(all: &[Object]) -> Self {
        let mut topology = Self::default();
        all.iter()
            .for_each(|it| topology.put(it.name(), Some(it.clone())));
        topology
    }

    fn put(&mut self, name: &str, new: Option<Object>) {
        let [old, node] =
            [self.0.remove(name), new.clone()].map(|it| it.as_ref().map(TopologyNode::of));
        self.1.note(name, old.as_ref(), node.as_ref());
        self.0.extend(new.map(|it| (name.to_owned(), it)));
    }

    fn ask<T>(&mut self, question: impl Fn(&mut Walk<'_>) -> T) -> T {
        let nodes = self
            .0
            .iter()
            .map(|(name, it)| (name.clone(), TopologyNode::of(it)));
        question(&mut Walk {
            nodes: &nodes.collect(),
            derived: &mut self.1,
            read: Vec::new(),
        })
    }
}

#[test]
fn what_was_worked_out_earlier_follows_each_change() {
    let link = |name, on: &[&str], is_available: bool| {
        let status = saying(
            "Available",
            if is_available { "True" } else { "False" },
            "Ready",
            2,
        );
        Some(component(
            name,
            json!({"spec": {"dependsOn": on}, "status": status}),
        ))
    };
    let (mut topology, app) = (
        Topology::default(),
        stored("app", json!({"spec": {"dependsOn": ["db"]}})),
    );
    topology.put("app", link("app", &["db"], false));
    for (name, new, expected) in [
        (
            "db",
            link("db", &["base"], true),
            Some("waiting for base, which does not exist"),
        ),
        ("base", link("base", &[], true), None),
        ("base", link("base", &[], false), Some("waiting for base")),
        ("base", link("base", &[], true), None),
        ("base", link("base", &["app"], true), Some("cycle")),
        ("base", link("base", &[], true), None),
        ("db", None, Some("waiting for db, which does not exist")),
    ] {
        topology.put(name, new);
        let found = topology.ask(|walk| match walk.is_cyclic("app") {
            true => Some("cycle".to_owned()),
            false => walk.first_unavailable(&app),
        });
        assert_eq!(found.as_deref(), expected, "{name}");
    }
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
        let mut topology = topology(spec, status);
        let mut first = |name| topology.ask(|walk| walk.first_dependent(name, |it| it.has_objects));
        assert_eq!(first("base").as_deref(), waits.then_some("app"));
        assert_eq!(first("app"), None);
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
        let turn = topology(spec.clone(), status).ask(|walk| {
            match walk.first_dependent("base", |it| prunes_before(it, &base)) {
                None => walk.unready_beside(&base).unwrap_or("now".into()),
                Some(_) => "later".to_owned(),
            }
        });
        assert_eq!(turn, expected, "{spec}");
    }
}
