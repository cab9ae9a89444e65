//! Finds the strings of a stored template that are yet to be filled in.

use serde_json::Value;
use windlass_engine::Object;

use super::{Slot, is_template};

/// A string with a `$` in it.
pub(super) struct Field<'a> {
    /// The keys and indices that lead to it.
    pub path: Vec<String>,
    pub slot: Slot,
    pub text: &'a str,
}

/// None unless the object is a template.
pub(super) fn template_fields(object: &Object) -> Vec<Field<'_>> {
    let mut found = Vec::new();
    if is_template(object) {
        collect(&object.0, Slot::of(object), &mut Vec::new(), &mut found);
    }
    found
}

fn collect<'a>(value: &'a Value, slot: Slot, path: &mut Vec<String>, found: &mut Vec<Field<'a>>) {
    match value {
        Value::String(text) if !slot.is_identity() && text.contains('$') => found.push(Field {
            path: path.clone(),
            slot,
            text,
        }),
        Value::Array(items) => {
            for (index, item) in items.iter().enumerate() {
                path.push(index.to_string());
                collect(item, slot, path, found);
                path.pop();
            }
        }
        Value::Object(map) => {
            for (key, item) in map {
                path.push(key.clone());
                collect(item, slot.child(key), path, found);
                path.pop();
            }
        }
        _ => {}
    }
}

/// The value that these keys and indices lead to.
pub(super) fn field_mut<'a>(top: &'a mut Value, path: &[String]) -> Option<&'a mut Value> {
    path.iter().try_fold(top, |value, step| match value {
        Value::Array(items) => items.get_mut(step.parse::<usize>().ok()?),
        Value::Object(map) => map.get_mut(step),
        _ => None,
    })
}
