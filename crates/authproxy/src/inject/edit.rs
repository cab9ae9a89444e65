//! Edits of the named lists in a pod. A field of the wrong type reads as empty.

use serde_json::{Map, Value};

/// Replaces every item of the same name in place, or else appends.
pub(super) fn upsert(parent: &mut Map<String, Value>, field: &str, item: Value) {
    upsert_at(parent, field, item, usize::MAX);
}

/// Replaces every item of the same name in place, or else inserts it at `index` or at the end.
pub(super) fn upsert_at(parent: &mut Map<String, Value>, field: &str, item: Value, index: usize) {
    let slot = parent.entry(field).or_insert(Value::Null);
    let mut items = match slot.take() {
        Value::Array(items) => items,
        _ => Vec::new(),
    };
    let is_same = |it: &Value| it["name"] == item["name"];
    for same in items.iter_mut().filter(|it| is_same(it)) {
        same.clone_from(&item);
    }
    if !items.iter().any(is_same) {
        items.insert(index.min(items.len()), item);
    }
    *slot = items.into();
}

pub(super) fn remove(parent: &mut Map<String, Value>, field: &str, name: &str) {
    if let Some(Value::Array(items)) = parent.get_mut(field) {
        items.retain(|it| it["name"] != name);
    }
}
