//! Predicts what an apply would remove after a patch of `managedFields`. The server cannot chain two dry runs.

use serde_json::Value;

use super::fields::{fields_of, is_apply_of, step};
use crate::{Object, cluster::Patch, object::entries};

/// The object as it would be after a merge patch. Any other patch leaves it as it is.
pub fn patched(live: &Object, patch: Option<Patch>) -> Object {
    let mut object = live.clone();
    if let Some(Patch::Merge(change)) = patch {
        json_patch::merge(&mut object.0, &change);
    }
    object
}

/// `applied` is the dry run of an apply, and `taken_over` the object after the patches that come before the real one.
///
/// Gives `applied` without what those patches remove, and without what they make ours and we do not declare.
pub fn without_released(
    manager: &str,
    applied: &Object,
    live: &Object,
    taken_over: &Object,
) -> Object {
    let declared = fields_of(manager, applied);
    let others = taken_over.managed_fields().iter();
    let others = others.filter(|it| !is_apply_of(manager, it));
    let others = Vec::from_iter(others.map(|it| &it["fieldsV1"]));
    let mut result = applied.clone();
    let owned = fields_of(manager, taken_over);
    release(&mut result.0, owned, declared, &others);
    for section in ["labels", "annotations"] {
        for (key, _) in entries(&live.0["metadata"][section]) {
            let ours = &declared["f:metadata"][format!("f:{section}")][format!("f:{key}")];
            if taken_over.0["metadata"][section][key].is_null() && ours.is_null() {
                result.remove(&["metadata", section, key]);
            }
        }
    }
    result
}

fn release(value: &mut Value, taken_over: &Value, declared: &Value, others: &[&Value]) {
    for (key, below) in entries(taken_over) {
        let others = Vec::from_iter(others.iter().filter_map(|it| it.get(key)));
        let is_free = declared[key].is_null() && others.is_empty();
        let is_leaf = below.as_object().is_none_or(|it| it.is_empty());
        match (key.strip_prefix("f:"), &mut *value) {
            (Some(name), Value::Object(map)) => {
                if let Some(child) = map.get_mut(name) {
                    release(child, below, &declared[key], &others);
                    if is_free && (is_leaf || is_empty(child)) {
                        map.remove(name);
                    }
                }
            }
            (None, list @ Value::Array(_)) => {
                let item = step(list, key).clone();
                let Value::Array(items) = list else { continue };
                match items.iter().position(|it| *it == item) {
                    Some(at) if is_free => drop(items.remove(at)),
                    Some(at) if !declared[key].is_null() => {
                        release(&mut items[at], below, &declared[key], &others)
                    }
                    _ => {}
                }
            }
            _ => {}
        }
    }
}

fn is_empty(value: &Value) -> bool {
    value.as_object().is_some_and(|it| it.is_empty()) || value.as_array().is_some_and(Vec::is_empty)
}
