//! Generated blueprints and edits: the server's state after `up` is what `plan` said, and the next plan is empty.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use serde_json::{Value, json};

use super::changes;
use crate::harness::*;

const COMPONENTS: usize = 4;
const ROUNDS: usize = 8;
const SLOTS: [&str; 10] = [
    "map-a",
    "map-b",
    "secret-a",
    "frozen-a",
    "service-a",
    "role-a",
    "app-a",
    "app-b",
    "app-c",
    "account-a",
];

/// Each declared object: its component, and which of its variants.
type Model = BTreeMap<&'static str, (usize, usize)>;
/// Each live object's leaves, by path.
type State = BTreeMap<&'static str, BTreeMap<String, Value>>;

fn object(ns: &Namespace, name: &str, variant: usize) -> Object {
    let value = format!("value-{variant}");
    match name.split_once('-').unwrap() {
        ("map", _) => ns
            .config_map(name)
            .holding(&value)
            .with(json!({"data": {format!("key-{}", variant % 2): "x"}})),
        ("secret", _) => ns.secret(name, "value", &value),
        ("frozen", _) => ns
            .config_map(name)
            .holding(&value)
            .with(json!({"immutable": true}))
            .annotated("windlass.dev/force", "enabled"),
        ("service", _) => ns
            .service(name)
            .with(json!({"spec": {"ports": [{"name": "web", "port": 80 + variant}]}})),
        ("role", _) => {
            let rule = json!({"apiGroups": [""], "resources": ["pods"], "verbs": [(["get", "list", "watch"][variant])]});
            ns.object("rbac.authorization.k8s.io/v1", "Role", name)
                .with(json!({"rules": [rule]}))
        }
        ("account", _) => ns
            .object("v1", "ServiceAccount", name)
            .labelled("variant", &value),
        (_, letter) => {
            let source = object(
                ns,
                ["map-a", "map-b", "secret-a"][usize::from(letter.as_bytes()[0] - b'a')],
                0,
            );
            let app = ns
                .deployment(name)
                .reading(&source)
                .with(json!({"spec": {"replicas": 0}}));
            app.running(&format!("app.example/main:{}", variant / 2))
                .labelled("variant", &value)
        }
    }
}

fn declare(scene: &Scene, model: &Model, edges: &[Option<usize>]) {
    let is_there = |at: usize| model.values().any(|it| it.0 == at);
    let one = |at: usize| {
        let objects = Vec::from_iter(
            model
                .iter()
                .filter(|it| it.1.0 == at)
                .map(|(name, it)| object(&scene.ns, name, it.1)),
        );
        let component = component(&format!("c{at}"), &Vec::from_iter(&objects));
        edges[at]
            .filter(|it| is_there(*it))
            .into_iter()
            .fold(component, |it, to| it.after(&format!("c{to}")))
    };
    scene.declare(&Vec::from_iter(
        (0..COMPONENTS).filter(|it| is_there(*it)).map(one),
    ));
}

/// One change to the files, or one behind their back.
fn edit(rng: &mut Rng, scene: &Scene, model: &mut Model) {
    let (name, place, variant) = (
        rng.choice(SLOTS).unwrap(),
        rng.usize(..COMPONENTS),
        rng.usize(..3),
    );
    let (cluster, other) = (&scene.cluster, object(&scene.ns, name, variant));
    match (model.get(name).copied(), cluster.find(&other), rng.u8(..8)) {
        (None, None, 0..=3) => {
            cluster.create_as("kubectl-create", &other.labelled("left-over", "yes"));
            model.insert(name, (place, rng.usize(..3)));
        }
        (None, ..) => drop(model.insert(name, (place, variant))),
        (Some(_), _, 0) if model.len() > 2 => drop(model.remove(name)),
        (Some((own, _)), _, 1) if model.values().any(|it| it.0 != own) => {
            model.retain(|_, it| it.0 != own)
        }
        (Some((_, own)), _, 2) => drop(model.insert(name, (place, own))),
        (Some(_), Some(live), 3) => cluster.delete(&live),
        (Some(_), Some(live), 4) if name.starts_with("map") => cluster.edit(&live),
        (Some((own, old)), ..) => drop(model.insert(name, (own, (old + 1) % 3))),
    }
}

fn flatten(path: String, value: &Value, leaves: &mut BTreeMap<String, Value>) {
    match value {
        Value::Object(map) => {
            for (key, it) in map {
                let step = if key.contains(['.', '/']) {
                    format!("[{key:?}]")
                } else {
                    format!(".{key}")
                };
                flatten(
                    format!("{path}{step}").trim_start_matches('.').to_owned(),
                    it,
                    leaves,
                );
            }
        }
        Value::Array(items) if items.iter().all(Value::is_object) => {
            for (at, it) in items.iter().enumerate() {
                flatten(
                    format!(
                        "{path}[{}]",
                        it["name"].as_str().map_or(at.to_string(), str::to_owned)
                    ),
                    it,
                    leaves,
                );
            }
        }
        _ => drop(leaves.insert(path, value.clone())),
    }
}

fn state(scene: &Scene) -> State {
    let leaves = |name: &'static str| {
        let (live, mut leaves) = (
            scene.cluster.find(&object(&scene.ns, name, 0))?,
            BTreeMap::new(),
        );
        let held = live
            .list("/metadata/managedFields")
            .iter()
            .filter(|it| it["manager"] == "windlass");
        leaves.insert(
            "held".to_owned(),
            json!(Vec::from_iter(held.map(|it| &it["fieldsV1"]))),
        );
        flatten(String::new(), &live.0, &mut leaves);
        let is_noise = |path: &str| {
            [
                "status",
                "managedFields",
                "resourceVersion",
                "generation",
                "/revision",
            ]
            .iter()
            .any(|it| path.contains(it))
        };
        leaves.retain(|path, _| !is_noise(path));
        Some((name, leaves))
    };
    SLOTS.into_iter().filter_map(leaves).collect()
}

fn differing(name: &str, before: &State, after: &State) -> BTreeSet<String> {
    let (old, new) = (&before[name], &after[name]);
    old.keys()
        .chain(new.keys())
        .filter(|it| old.get(*it) != new.get(*it))
        .cloned()
        .collect()
}

fn action(name: &str, before: &State, after: &State) -> Option<&'static str> {
    const OWNER: &str = r#"metadata.labels["windlass.dev/component"]"#;
    Some(match (before.get(name), after.get(name)) {
        (old, new) if old == new => return None,
        (None, _) => "create",
        (_, None) => "prune",
        (Some(old), Some(new)) if old["metadata.uid"] != new["metadata.uid"] => "replace",
        (Some(old), Some(_)) if !old.contains_key(OWNER) => "adopt",
        (Some(old), Some(new)) if old[OWNER] != new[OWNER] => "move",
        _ => "change",
    })
}

fn assert_fields(change: &Object, before: &State, after: &State) {
    let name = change.text("/object/name");
    let mut actual = differing(name, before, after);
    actual.retain(|it| it != "held" && !it.contains("windlass.dev/"));
    let planned = change
        .list("/fields")
        .iter()
        .map(|it| it["path"].as_str().unwrap().to_owned());
    assert_eq!(BTreeSet::from_iter(planned), actual, "{name}");
    for field in change
        .list("/fields")
        .iter()
        .filter(|it| !it.to_string().contains("<hidden>"))
    {
        let [old, new] =
            [before, after].map(|it| json!(it[name].get(field["path"].as_str().unwrap())));
        assert_eq!([&field["before"], &field["after"]], [&old, &new], "{name}");
    }
}

/// Gives the actions that it has seen.
fn play(seed: u64) -> BTreeSet<String> {
    let (scene, mut rng, mut seen) = (Scene::new(), Rng::with_seed(seed), BTreeSet::new());
    let mut model = Model::from_iter(
        SLOTS
            .into_iter()
            .skip(2)
            .step_by(2)
            .chain(["map-a", "app-b"])
            .map(|it| (it, (rng.usize(..COMPONENTS), 0))),
    );
    for round in 0..ROUNDS {
        (0..rng.usize(3..8)).for_each(|_| edit(&mut rng, &scene, &mut model));
        declare(
            &scene,
            &model,
            &Vec::from_iter((0..COMPONENTS).map(|at| rng.choice(0..at).filter(|_| rng.bool()))),
        );
        let flags: &[&str] = if rng.u8(..3) > 0 { &["--prune"] } else { &[] };
        let start = |flags: &[&str]| scene.run(&[&["plan", "files", "-o", "json"], flags].concat());
        let (mut run, mut flags) = (start(flags), flags);
        if !run.ended().events("preview")[0]["refusal"].is_null() {
            scene.up(flags).fails().sent_no(scene.any_change());
            flags = &["--prune"];
            run = start(flags);
        }
        let plan = run
            .succeeds()
            .sent_no(Request::is_write)
            .events("preview")
            .remove(0);
        println!("seed {seed}, round {round}, {flags:?}: {}", plan.0);
        let before = state(&scene);
        scene.up(flags).succeeds();
        let (after, changes) = (state(&scene), changes(&plan));

        let planned = BTreeMap::from_iter(
            changes
                .iter()
                .map(|it| (it.text("/object/name"), it.text("/action"))),
        );
        assert_eq!(
            planned,
            BTreeMap::from_iter(
                SLOTS
                    .into_iter()
                    .filter_map(|it| Some((it, action(it, &before, &after)?)))
            )
        );
        let in_place = changes
            .iter()
            .filter(|it| matches!(it.text("/action"), "change" | "adopt" | "move"));
        in_place.for_each(|it| assert_fields(it, &before, &after));
        let restarts = plan
            .list("/restarts")
            .iter()
            .filter(|it| it["certain"] == true);
        let restarts = Vec::from_iter(restarts.map(|it| it["object"]["name"].as_str().unwrap()));
        let has_rolled = |name: &&str| {
            after.contains_key(name)
                && differing(name, &before, &after)
                    .iter()
                    .any(|it| it.starts_with("spec.template"))
        };
        assert_eq!(
            restarts,
            Vec::from_iter(before.keys().copied().filter(has_rolled))
        );

        scene.plan(flags, 0);
        seen.extend(
            planned
                .into_values()
                .chain(restarts.first().map(|_| "restart"))
                .map(str::to_owned),
        );
    }
    seen
}

/// `WINDLASS_SEEDS=N` plays more.
#[test]
fn up_does_exactly_what_plan_said_and_then_plan_is_empty() {
    let seeds = std::env::var("WINDLASS_SEEDS").map_or(3, |it| it.parse().unwrap());
    let seen = BTreeSet::from_iter((0..seeds).flat_map(play));
    assert_eq!(
        Vec::from_iter(seen),
        [
            "adopt", "change", "create", "move", "prune", "replace", "restart"
        ]
    );
}
