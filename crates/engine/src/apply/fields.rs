//! Reads the field sets in `managedFields`, to tell which fields Windlass has applied.

use std::borrow::Cow;

use serde_json::{Map, Value, json};

use super::FieldPath;
use crate::{
    Object,
    cluster::{FIELD_MANAGER, WINDSOR_MANAGER},
    object::{entries, list},
};

pub(super) fn is_apply_of(manager: &str, entry: &Value) -> bool {
    entry["manager"] == manager && entry["operation"] == "Apply" && entry["subresource"].is_null()
}

/// The entry that an apply of these fields would have left.
pub(super) fn apply_entry(manager: &str, live: &Object, fields: Map<String, Value>) -> Value {
    json!({
        "manager": manager, "operation": "Apply", "apiVersion": live.api_version(),
        "fieldsType": "FieldsV1", "fieldsV1": fields,
    })
}

/// Under Windsor's name, only the owner label tells our apply from Windsor's own.
pub(super) fn is_our_apply(entry: &Value) -> bool {
    let labels = &entry["fieldsV1"]["f:metadata"]["f:labels"];
    is_apply_of(FIELD_MANAGER, entry)
        || (is_apply_of(WINDSOR_MANAGER, entry) && !labels["f:windlass.dev/component"].is_null())
}

/// The field set of our apply.
pub(super) fn our_fields(live: &Object) -> Option<&Value> {
    let ours = live.managed_fields().iter().find(|it| is_our_apply(it))?;
    Some(&ours["fieldsV1"])
}

/// The field set of a manager's apply; null if there is none.
pub(super) fn fields_of<'a>(manager: &str, object: &'a Object) -> &'a Value {
    let mut entries = object.managed_fields().iter();
    let applied = entries.find(|it| is_apply_of(manager, it));
    applied.map_or(&Value::Null, |it| &it["fieldsV1"])
}

/// The live values of the fields that Windlass applied, in the shape of their field set.
///
/// It changes when anyone edits or removes one of them, and not when the server has merely
/// written a value its own way, as with `cpu: 0.5`.
pub fn our_values(live: &Object, ignored: &[FieldPath]) -> Value {
    let values = our_fields(live).and_then(|set| project(&blanked(live, ignored), set));
    values.unwrap_or_default()
}

/// Whether Windlass applied the field at these keys, and still holds it.
pub fn we_own(live: &Object, keys: &[&str]) -> bool {
    let follow = |set| {
        keys.iter()
            .fold(set, |it: &Value, key| &it[format!("f:{key}")])
    };
    let mut entries = live.managed_fields().iter();
    entries.any(|it| is_our_apply(it) && !follow(&it["fieldsV1"]).is_null())
}

pub(super) fn blanked<'a>(object: &'a Object, ignored: &[FieldPath]) -> Cow<'a, Value> {
    let mut value = Cow::Borrowed(&object.0);
    ignored.iter().for_each(|path| path.blank(value.to_mut()));
    value
}

/// What is null is left out, so that it makes no difference who owns an ignored field.
fn project(value: &Value, set: &Value) -> Option<Value> {
    match set.as_object().filter(|set| !set.is_empty()) {
        Some(members) => {
            let member = |(path, set): (&String, &Value)| {
                Some((path.clone(), project(step(value, path), set)?))
            };
            let projected: Map<_, _> = members.iter().filter_map(member).collect();
            (!projected.is_empty()).then_some(Value::Object(projected))
        }
        // Others may fill a map that we declared empty. Had they changed an atomic one, they would own it.
        None if value.is_object() => Some(Value::Object(Map::new())),
        None => (!value.is_null()).then(|| value.clone()),
    }
}

/// Follows one element of a field path: a field, a list item by its keys, by its value or by its index.
pub(super) fn step<'a>(value: &'a Value, path: &str) -> &'a Value {
    let parsed = |text| serde_json::from_str::<Value>(text).unwrap_or_default();
    let found = match path.split_once(':') {
        Some(("f", name)) => value.get(name),
        Some(("k", keys)) => {
            let keys = parsed(keys);
            let has_keys = |item: &&Value| entries(&keys).all(|(key, it)| item[key] == *it);
            list(value).iter().find(has_keys)
        }
        Some(("v", wanted)) => {
            let wanted = parsed(wanted);
            list(value).iter().find(|item| **item == wanted)
        }
        Some(("i", index)) => index.parse().ok().and_then(|it: usize| value.get(it)),
        _ => None,
    };
    found.unwrap_or(&Value::Null)
}

/// Adds the fields of `other` to `set`.
pub(super) fn unite(set: &mut Map<String, Value>, other: &Value) {
    for (path, theirs) in entries(other) {
        match set.get_mut(path) {
            Some(Value::Object(ours)) => unite(ours, theirs),
            _ => drop(set.insert(path.clone(), theirs.clone())),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn values(live: &Object) -> Value {
        our_values(live, &[])
    }

    fn live(spec: Value) -> Object {
        let fields = json!({"f:spec": {"f:extras": {}, "f:containers": {r#"k:{"name":"app"}"#: {".": {}, "f:image": {}}}}});
        Object(
            json!({"metadata": {"managedFields": [{"manager": "windlass", "operation": "Apply", "fieldsV1": fields}]}, "spec": spec}),
        )
    }

    #[test]
    fn only_our_fields_count() {
        let applied = values(&live(
            json!({"extras": {}, "containers": [{"name": "app", "image": "a"}]}),
        ));
        let added_to = json!({"replicas": 3, "extras": {"x": 1}, "containers": [{"name": "proxy"}, {"name": "app", "image": "a", "tty": true}]});
        assert_eq!(values(&live(added_to)), applied);
        assert_ne!(
            values(&live(
                json!({"extras": {}, "containers": [{"name": "app", "image": "b"}]})
            )),
            applied
        );
        assert_ne!(
            values(&live(json!({"extras": {}, "containers": []}))),
            applied
        );
    }
}
