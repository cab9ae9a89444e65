//! Finds the fields that differ between two states of an object.

use std::collections::{BTreeSet, HashSet};

use serde_json::Value;
use windlass_api::names::{ADOPTED_ANNOTATION, BLUEPRINT_LABEL, COMPONENT_LABEL};
use windlass_engine::{
    Object,
    apply::LAST_APPLIED,
    kinds,
    object::list,
    schema::packing,
    secret::{self, HIDDEN},
};
use windlass_rollout::RolloutAnnotations;

use super::FieldChange;

/// What the server keeps, and what only says whose an object is.
const BOOKKEEPING: [&[&str]; 12] = [
    &["apiVersion"],
    &["status"],
    &["metadata", "creationTimestamp"],
    &["metadata", "generation"],
    &["metadata", "managedFields"],
    &["metadata", "resourceVersion"],
    &["metadata", "uid"],
    &["metadata", "labels", COMPONENT_LABEL],
    &["metadata", "labels", BLUEPRINT_LABEL],
    &["metadata", "annotations", ADOPTED_ANNOTATION],
    &["metadata", "annotations", LAST_APPLIED],
    &[
        "metadata",
        "annotations",
        "deprecated.daemonset.template.generation",
    ],
];

/// The fields that a user would call different. Of a Secret's values, only that they differ is told.
pub(crate) fn of_objects(before: &Object, after: &Object) -> Vec<FieldChange> {
    let [before, after] = [before, after].map(without_bookkeeping);
    let mut changes = of_values("", &before.0, &after.0);
    if before.is(&kinds::SECRET) || after.is(&kinds::SECRET) {
        // An annotation can hold another tool's copy of the values.
        let is_open = |path: &str| {
            path.starts_with("metadata.labels") || matches!(path, "type" | "immutable")
        };
        for change in changes.iter_mut().filter(|it| !is_open(&it.path)) {
            change.values().for_each(|it| *it = HIDDEN.into());
        }
    }
    changes
}

fn without_bookkeeping(object: &Object) -> Object {
    let mut object = object.clone();
    packing::unpack(&mut object.0);
    // A malformed one is refused elsewhere.
    let _ = secret::normalize(&mut object);
    for path in BOOKKEEPING {
        object.remove(path);
    }
    RolloutAnnotations::erase(&mut object);
    object
}

pub(crate) fn of_values(path: &str, before: &Value, after: &Value) -> Vec<FieldChange> {
    let mut changes = Vec::new();
    compare(path, before, after, &mut changes);
    changes
}

fn compare(path: &str, before: &Value, after: &Value, changes: &mut Vec<FieldChange>) {
    if before == after {
        return;
    }
    let is_map = |it: &Value| it.is_object() || it.is_null();
    let keys = [before, after].into_iter().filter_map(Value::as_object);
    let keys = BTreeSet::from_iter(keys.flat_map(|it| it.keys()));
    if is_map(before) && is_map(after) && !keys.is_empty() {
        for key in keys {
            compare(&child(path, key), &before[key], &after[key], changes);
        }
    } else if let Some(items) = paired(before, after) {
        for (name, before, after) in items {
            match before.is_null() || after.is_null() {
                true => changes.push(FieldChange::new(format!("{path}[{name}]"), before, after)),
                false => compare(&format!("{path}[{name}]"), before, after, changes),
            }
        }
    } else if !(is_map(before) && is_map(after) && is_metadata(path)) {
        changes.push(FieldChange::new(path.to_owned(), before, after));
    }
}

/// There, an empty map and none are the same.
fn is_metadata(path: &str) -> bool {
    path.split('.').any(|it| it == "metadata")
}

fn child(path: &str, key: &str) -> String {
    let is_letter = |it: char| it.is_alphanumeric() || "-_".contains(it);
    let is_plain = !key.is_empty() && key.chars().all(is_letter);
    match path {
        _ if !is_plain => format!("{path}[{}]", Value::from(key)),
        "" => key.to_owned(),
        _ => format!("{path}.{key}"),
    }
}

/// The items of two lists side by side: by name if each has one of its own and their order holds, else by position.
fn paired<'a>(before: &'a Value, after: &'a Value) -> Option<Vec<(String, &'a Value, &'a Value)>> {
    let items = |it: &'a Value| (it.is_array() || it.is_null()).then(|| list(it));
    let (before, after) = (items(before)?, items(after)?);
    if let Some((old, new)) = names(before).zip(names(after))
        && (old.iter().filter(|it| new.contains(it))).eq(new.iter().filter(|it| old.contains(it)))
    {
        let find = |all: &'a [Value], name: &str| {
            let found = all.iter().find(|it| it["name"] == name);
            found.unwrap_or(&Value::Null)
        };
        let all = old.iter().chain(new.iter().filter(|it| !old.contains(it)));
        let pair = |name: &&str| (name.to_string(), find(before, name), find(after, name));
        return Some(all.map(pair).collect());
    }
    let is_aligned = before.len() == after.len() && before.iter().all(Value::is_object);
    let pairs = before.iter().zip(after).enumerate();
    is_aligned
        .then(|| Vec::from_iter(pairs.map(|(at, (before, after))| (at.to_string(), before, after))))
}

fn names(items: &[Value]) -> Option<Vec<&str>> {
    let mut seen = HashSet::new();
    let names = items.iter().map(|it| it["name"].as_str());
    names.map(|it| it.filter(|it| seen.insert(*it))).collect()
}

/// `declared` laid over `live`. It stands in for a dry run that the server cannot make, and removes nothing.
pub(crate) fn overlaid(live: &Object, declared: &Object) -> Object {
    fn lay(base: &mut Value, top: &Value) {
        match (&mut *base, top) {
            (Value::Object(base), Value::Object(top)) => top
                .iter()
                .for_each(|(key, it)| lay(base.entry(key).or_insert(Value::Null), it)),
            (Value::Array(base), Value::Array(top)) if base.len() == top.len() => {
                std::iter::zip(base, top).for_each(|(base, top)| lay(base, top))
            }
            (_, Value::Null) => {}
            _ => base.clone_from(top),
        }
    }
    let mut object = live.clone();
    packing::unpack(&mut object.0);
    lay(&mut object.0, &packing::unpacked(&declared.0));
    packing::pack(&mut object.0);
    object
}

impl FieldChange {
    fn new(path: String, before: &Value, after: &Value) -> Self {
        let [before, after] = [before, after].map(|it| (!it.is_null()).then(|| it.clone()));
        Self {
            path,
            before,
            after,
        }
    }

    pub(crate) fn values(&mut self) -> impl Iterator<Item = &mut Value> {
        self.before.iter_mut().chain(&mut self.after)
    }

    /// Passes each text in the values through `clean`.
    pub(crate) fn clean(&mut self, clean: &impl Fn(&str) -> String) {
        fn walk(value: &mut Value, clean: &impl Fn(&str) -> String) {
            match value {
                Value::String(text) => *text = clean(text),
                Value::Number(number) if clean(&number.to_string()) != number.to_string() => {
                    *value = HIDDEN.into()
                }
                Value::Array(items) => items.iter_mut().for_each(|it| walk(it, clean)),
                Value::Object(map) => map.values_mut().for_each(|it| walk(it, clean)),
                _ => {}
            }
        }
        self.values().for_each(|it| walk(it, clean));
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn spelt(changes: Vec<FieldChange>) -> String {
        let one = |it: FieldChange| format!("{} {} {}", it.path, json!(it.before), json!(it.after));
        Vec::from_iter(changes.into_iter().map(one)).join("; ")
    }

    #[test]
    fn items_are_paired_by_name_unless_they_have_moved() {
        let [a, b, c] =
            [("a", 1), ("b", 1), ("b", 2)].map(|(name, v)| json!({"name": name, "v": v}));
        for (before, after, wanted) in [
            (json!([a, b]), json!([a, c]), "x[b].v 1 2"),
            (json!([b]), json!([a, b]), r#"x[a] null {"name":"a","v":1}"#),
            (
                json!([a, b]),
                json!([b, a]),
                r#"x[0].name "a" "b"; x[1].name "b" "a""#,
            ),
            (json!([1]), json!([1, 2]), "x [1] [1,2]"),
            (
                json!({"metadata": "a"}),
                json!({"metadata": "b"}),
                r#"x.metadata "a" "b""#,
            ),
            (
                json!({"a.b": 1}),
                json!({"c": {}}),
                r#"x["a.b"] 1 null; x.c null {}"#,
            ),
        ] {
            assert_eq!(spelt(of_values("x", &before, &after)), wanted);
        }
    }

    #[test]
    fn a_secret_shows_its_keys_and_never_a_value() {
        let secret = |data: Value, copy: &str| {
            let metadata = json!({"annotations": {"copy": copy}});
            Object(
                json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": data}),
            )
        };
        let changes = of_objects(
            &secret(json!({"a": "1", "same": "s"}), "1"),
            &secret(json!({"a": "2", "b": "3", "same": "s"}), "2"),
        );
        let wanted = r#"data.a "<hidden>" "<hidden>"; data.b null "<hidden>"; metadata.annotations.copy "<hidden>" "<hidden>""#;
        assert_eq!(spelt(changes), wanted);
    }
}
