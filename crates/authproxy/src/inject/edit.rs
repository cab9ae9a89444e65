//! Edits of the named lists in a pod. A field of the wrong type reads as empty.

use serde_json::{Map, Value};

/// Replaces every item of the same name in place, or else appends.
pub(super) fn upsert(parent: &mut Map<String, Value>, field: &str, item: Value) {
    edit(parent, field, |items| {
        if !replace(items, &item) {
            items.push(item);
        }
    });
}

/// Replaces every item of the same name in place, or else puts it first.
pub(super) fn upsert_first(parent: &mut Map<String, Value>, field: &str, item: Value) {
    edit(parent, field, |items| {
        if !replace(items, &item) {
            items.insert(0, item);
        }
    });
}

pub(super) fn remove(parent: &mut Map<String, Value>, field: &str, name: &str) {
    if let Some(Value::Array(items)) = parent.get_mut(field) {
        items.retain(|it| it["name"] != name);
    }
}

fn replace(items: &mut [Value], item: &Value) -> bool {
    let mut is_found = false;
    for same in items.iter_mut().filter(|it| it["name"] == item["name"]) {
        same.clone_from(item);
        is_found = true;
    }
    is_found
}

fn edit(parent: &mut Map<String, Value>, field: &str, change: impl FnOnce(&mut Vec<Value>)) {
    let slot = parent.entry(field).or_insert(Value::Null);
    let mut items = match slot.take() {
        Value::Array(items) => items,
        _ => Vec::new(),
    };
    change(&mut items);
    *slot = items.into();
}
