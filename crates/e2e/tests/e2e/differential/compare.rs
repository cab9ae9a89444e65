//! Compares two states of an object, and works out the state that a plan foretells.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use crate::harness::Object;

/// The values of an object by path. Items go by [`key`] where they have a name, and any other list is one value.
pub type Leaves = BTreeMap<String, Value>;

pub fn leaves(object: &Object) -> Leaves {
    let metadata = json!({"labels": object["metadata"]["labels"], "annotations": object["metadata"]["annotations"]});
    let content = object.with(json!({"status": null, "metadata": null, "spec": {"group": null}}));
    let content = content.with(json!({"metadata": metadata}));
    let mut all = Leaves::new();
    add(String::new(), &content, &mut all);
    // Those with a domain are Kubernetes' and Windlass's own.
    all.retain(|path, _| !path.contains('/') && !path.contains("deprecated.daemonset"));
    all
}

fn add(path: String, value: &Value, all: &mut Leaves) {
    match value {
        Value::Object(map) => {
            for (name, member) in map {
                add(format!("{path}.{name}"), member, all);
            }
            // A map is only there or not: the server and others may fill it.
            all.insert(path, json!({}));
        }
        Value::Array(items) if items.iter().all(|it| it["name"].is_string()) => {
            for item in items {
                add(format!("{path}[{}]", key(item)), item, all);
            }
        }
        // A dry run is given other ports than the write.
        Value::Number(_) if path.ends_with("odePort") => {
            all.insert(path, json!("allocated"));
        }
        _ => {
            all.insert(path, value.clone());
        }
    }
}

/// As the server tells items apart. A port that has been given another number is somebody else's.
fn key(item: &Value) -> String {
    match item.get("containerPort").or(item.get("port")) {
        Some(port) => format!("{port} {}", item["protocol"].as_str().unwrap_or("TCP")),
        None => item["name"].as_str().unwrap().to_owned(),
    }
}

/// The paths at which they have different values. An empty map counts as none.
pub fn differences(one: &Object, other: &Object) -> BTreeSet<String> {
    let [one, other] = [one, other].map(|object| {
        let mut all = leaves(object);
        all.retain(|_, it| !it.is_object() && !it.is_null());
        all
    });
    let paths = one.keys().chain(other.keys()).cloned();
    paths.filter(|it| one.get(it) != other.get(it)).collect()
}

/// `before` with the `fields` of a plan's change. Fails if the plan is wrong about an old value.
pub fn replayed(before: &Object, fields: &[Value]) -> Result<Object, String> {
    let mut object = before.clone();
    for field in fields {
        let path = field["path"].as_str().unwrap();
        // Controllers write these at any time. Only keys with a domain are quoted.
        if path.contains('"') || path.starts_with("metadata.finalizers") {
            continue;
        }
        let (parent, last) = path.split_at(path.rfind(['.', '[']).map_or(0, |at| at + 1));
        let steps = parent.split(['.', '[']).filter(|it| !it.is_empty());
        let parent = steps.fold(&mut object.0, descend);
        let old = std::mem::replace(descend(parent, last), field["after"].clone());
        if old != field["before"] {
            return Err(format!("{path} was {old}, but the plan said {field}"));
        }
        if let Some(items) = parent.as_array_mut() {
            items.retain(|it| !it.is_null());
        }
    }
    Ok(object)
}

/// Takes one step of a path, making what is missing. An item is given as `name]` or as `position]`.
fn descend<'a>(value: &'a mut Value, step: &str) -> &'a mut Value {
    let Some(name) = step.strip_suffix(']') else {
        return &mut value[step];
    };
    if value.is_null() {
        *value = json!([]);
    }
    let items = value.as_array_mut().unwrap();
    let named = items.iter().position(|it| it["name"] == name);
    let at = named.or(name.parse().ok()).unwrap_or(items.len());
    if at == items.len() {
        items.push(Value::Null);
    }
    &mut items[at]
}

#[test]
fn only_a_plan_that_is_right_and_whole_replays_to_the_result() {
    let holding = |items: Value| Object(json!({"spec": {"env": items}}));
    let [a, b, c] = ["a", "b", "c"].map(|it| json!({"name": it, "value": "1"}));
    let before = holding(json!([a, b]));
    let after = holding(json!([c, {"name": "b", "value": "2"}]));
    let plan = [
        json!({"path": "spec.env[a]", "before": a, "after": null}),
        json!({"path": "spec.env[b].value", "before": "1", "after": "2"}),
        json!({"path": "spec.env[c]", "before": null, "after": c}),
    ];
    let wrong = |fields: &[Value]| differences(&replayed(&before, fields).unwrap(), &after).len();
    assert_eq!([wrong(&plan), wrong(&plan[1..]), wrong(&[])], [0, 2, 5]);
    assert!(replayed(&after, &plan).is_err());
}
