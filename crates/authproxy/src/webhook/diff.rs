//! The JSON patch from a pod to the same pod with its proxies.
//!
//! A general diff compares lists by position, and so rewrites every init container when one is put first.

use serde_json::{Map, Value, json};

pub(super) fn diff(before: &Value, after: &Value) -> Vec<Value> {
    let mut patch = Vec::new();
    compare("", before, after, &mut patch);
    patch
}

fn compare(path: &str, before: &Value, after: &Value, patch: &mut Vec<Value>) {
    match (before, after) {
        _ if before == after => {}
        (Value::Object(before), Value::Object(after)) => compare_maps(path, before, after, patch),
        (Value::Array(before), Value::Array(after)) if only_grows(before, after) => {
            let mut before = before.iter().peekable();
            for (position, item) in after.iter().enumerate() {
                let path = format!("{path}/{position}");
                match before.next_if(|old| is_same_entry(old, item)) {
                    Some(old) => compare(&path, old, item, patch),
                    None => patch.push(json!({"op": "add", "path": path, "value": item})),
                }
            }
        }
        _ => patch.push(json!({"op": "replace", "path": path, "value": after})),
    }
}

fn compare_maps(
    path: &str,
    before: &Map<String, Value>,
    after: &Map<String, Value>,
    patch: &mut Vec<Value>,
) {
    let below = |key: &str| format!("{path}/{}", key.replace('~', "~0").replace('/', "~1"));
    for key in before.keys().filter(|key| !after.contains_key(*key)) {
        patch.push(json!({"op": "remove", "path": below(key)}));
    }
    for (key, value) in after {
        match before.get(key) {
            Some(old) if old == value => {}
            Some(old) => compare(&below(key), old, value, patch),
            None => patch.push(json!({"op": "add", "path": below(key), "value": value})),
        }
    }
}

fn is_same_entry(a: &Value, b: &Value) -> bool {
    a["name"] == b["name"]
}

/// Whether every entry is still there, in the same order.
fn only_grows(before: &[Value], after: &[Value]) -> bool {
    let mut after = after.iter();
    (before.iter()).all(|old| after.any(|new| is_same_entry(old, new)))
}

#[cfg(test)]
mod tests {
    use proptest::{collection, prelude::*};

    use super::*;

    #[test]
    fn an_entry_that_is_put_first_leaves_the_others_alone() {
        let before = json!({"init": [{"name": "a", "env": [{"name": "X"}]}]});
        let after =
            json!({"init": [{"name": "p"}, {"name": "a", "env": [{"name": "X"}, {"name": "Y"}]}]});
        let expected = [
            json!({"op": "add", "path": "/init/0", "value": {"name": "p"}}),
            json!({"op": "add", "path": "/init/1/env/1", "value": {"name": "Y"}}),
        ];
        assert_eq!(diff(&before, &after), expected);
    }

    fn documents() -> impl Strategy<Value = Value> {
        (0..3)
            .prop_map(Value::from)
            .prop_recursive(4, 32, 4, |inner| {
                let key = proptest::sample::select(&["name", "a/b", "~1", ""][..]);
                let map = collection::btree_map(key, inner.clone(), 0..4);
                let list = collection::vec(inner, 0..4);
                prop_oneof![list.prop_map(Value::from), map.prop_map(|it| json!(it))]
            })
    }

    proptest! {
        #[test]
        fn the_patch_leads_from_one_to_the_other(mut before in documents(), after in documents()) {
            let patch: json_patch::Patch = serde_json::from_value(diff(&before, &after).into()).unwrap();
            json_patch::patch(&mut before, &patch).unwrap();
            prop_assert_eq!(before, after);
        }
    }
}
