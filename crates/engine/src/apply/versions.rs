//! Moves `managedFields` entries to the API version in use. The server converts to each entry's version, which can fail.

use serde_json::{Value, json};

use super::fields::unite;
use crate::{Object, kinds};

/// The JSON patch operation that does so. `None` if no entry needs it.
pub(super) fn migration(live: &Object) -> Option<Value> {
    let entries = live.managed_fields();
    // Built-in kinds always convert, and their versions have different fields.
    if kinds::is_built_in(live.kind_parts().0)
        || entries
            .iter()
            .all(|it| it["apiVersion"] == live.api_version())
    {
        return None;
    }
    let mut migrated: Vec<Object> = Vec::new();
    for entry in entries {
        let is_same = |it: &&mut Object| {
            (["manager", "operation", "subresource"].iter()).all(|key| it.0[key] == entry[key])
        };
        match migrated.iter_mut().find(is_same) {
            Some(same) => {
                if let Some(Value::Object(fields)) = same.0.get_mut("fieldsV1") {
                    unite(fields, &entry["fieldsV1"]);
                }
            }
            None => migrated.push(Object(entry.clone())),
        }
    }
    (migrated.iter_mut()).for_each(|it| it.set(&["apiVersion"], live.api_version()));
    Some(json!({"op": "replace", "path": "/metadata/managedFields", "value": migrated}))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_managers_entries_of_two_versions_become_one() {
        let entry = |version: &str, fields: Value| json!({"manager": "m", "apiVersion": version, "fieldsV1": fields});
        let live = |entries: &[Value]| {
            Object(json!({"apiVersion": "a.example/v1", "metadata": {"managedFields": entries}}))
        };
        let old = entry("a.example/v1beta1", json!({"f:a": {}}));
        let new = entry("a.example/v1", json!({"f:b": {}}));
        let both = entry("a.example/v1", json!({"f:a": {}, "f:b": {}}));
        assert_eq!(
            migration(&live(&[old, new.clone()])).unwrap()["value"],
            json!([both])
        );
        assert_eq!(migration(&live(&[new])), None);
    }
}
