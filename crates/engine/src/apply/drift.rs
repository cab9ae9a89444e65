//! Drift detection from `managedFields`. The results name paths and managers, never values.

use std::collections::BTreeSet;

use serde_json::{Map, Value, json};

use super::{
    FieldPath,
    fields::{apply_entry, blanked, is_our_apply, our_fields, step},
    owners::{Owners, child},
};
use crate::{
    Object,
    cluster::{FIELD_MANAGER, Patch},
    object::text,
};

/// The fields of a live object that are not as declared, and the managers that own them now.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Drift {
    /// Each as `spec.replicas`.
    pub fields: BTreeSet<String>,
    /// Nobody holds a field that was removed.
    pub managers: BTreeSet<String>,
}

impl Drift {
    /// The declared fields that we no longer own, and that have another value or none.
    pub fn between(declared: &Object, live: &Object, ignored: &[FieldPath]) -> Self {
        let mut drift = Self::default();
        drift.compare(&blanked(declared, ignored), &live.0, &Owners::of(live), "");
        drift
    }

    fn compare(&mut self, declared: &Value, live: &Value, owners: &Owners<'_>, path: &str) {
        let is_leaf = owners.keys().next().is_none();
        match declared {
            Value::Null => {}
            _ if declared == live || (is_leaf && owners.ours.is_some()) => {}
            Value::Object(map) if live.is_object() && (!is_leaf || owners.others.is_empty()) => {
                for (name, value) in map {
                    let key = format!("f:{name}");
                    self.compare(value, &live[name], &owners.below(&key), &child(path, &key));
                }
            }
            Value::Array(items) if owners.keys().any(|key| key.starts_with("k:")) => {
                for item in items {
                    match owners.keys().find(|key| names_item(key, item)) {
                        Some(key) => {
                            let (owners, path) = (owners.below(key), child(path, key));
                            self.compare(item, step(live, key), &owners, &path);
                        }
                        None => drop(self.fields.insert(path.to_owned())),
                    }
                }
            }
            _ => {
                self.fields.insert(path.to_owned());
                let managers = owners.others.iter().map(|(it, _)| (*it).to_owned());
                self.managers.extend(managers);
            }
        }
    }
}

/// A key may hold a default that the declared item leaves out.
fn names_item(key: &str, item: &Value) -> bool {
    let keys = key
        .strip_prefix("k:")
        .and_then(|keys| serde_json::from_str::<Value>(keys).ok());
    let keys = keys.as_ref().and_then(Value::as_object);
    keys.is_some_and(|keys| {
        keys.iter()
            .all(|(name, value)| item[name].is_null() || item[name] == *value)
    })
}

/// Fields that others have added to some sections of an object.
#[derive(Debug, Default)]
pub struct Additions {
    /// Their paths, and who added them.
    pub drift: Drift,
    /// For each, the position of its `managedFields` entry, and its keys in the field set.
    leaves: Vec<(usize, Vec<String>)>,
}

impl Additions {
    /// Looks in `sections`, each as `spec` or `spec/ports`, past `ignored` paths and what the `exempt` managers wrote.
    pub fn to(live: &Object, sections: &[&str], ignored: &[FieldPath], exempt: &[&str]) -> Self {
        let (mut found, values, ours) = (Self::default(), blanked(live, ignored), our_fields(live));
        for (at, entry) in live.managed_fields().iter().enumerate() {
            let manager = text(&entry["manager"]);
            if is_our_apply(entry) || !entry["subresource"].is_null() || exempt.contains(&manager) {
                continue;
            }
            let mut open: Vec<Vec<String>> = sections
                .iter()
                .map(|section| section.split('/').map(|key| format!("f:{key}")).collect())
                .collect();
            while let Some(keys) = open.pop() {
                let follow = |set| keys.iter().try_fold(set, |set: &Value, key| set.get(key));
                let Some(set) = follow(&entry["fieldsV1"]).and_then(Value::as_object) else {
                    continue;
                };
                let value = keys.iter().fold(&*values, |value, key| step(value, key));
                // A map that holds only what is ignored is no addition.
                let is_whole =
                    set.is_empty() || keys.last().is_some_and(|key| key.starts_with("k:"));
                if is_whole && !value.is_null() && ours.and_then(follow).is_none() {
                    let path = keys.iter().fold(String::new(), |it, key| child(&it, key));
                    found.drift.fields.insert(path);
                    found.drift.managers.insert(manager.to_owned());
                    found.leaves.push((at, keys));
                } else {
                    let below = set.keys().filter(|key| *key != ".");
                    open.extend(below.map(|key| keys.iter().chain([key]).cloned().collect()));
                }
            }
        }
        found
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.leaves.is_empty()
    }

    /// Makes them ours alone, so that the next apply removes them.
    pub fn patch(&self, live: &Object) -> Option<Patch> {
        if self.is_empty() {
            return None;
        }
        let mut entries: Vec<Object> = live.managed_fields().iter().cloned().map(Object).collect();
        let ours = entries.iter().position(|entry| is_our_apply(&entry.0));
        let ours = ours.unwrap_or_else(|| {
            entries.push(Object(apply_entry(FIELD_MANAGER, live, Map::new())));
            entries.len() - 1
        });
        for (at, keys) in &self.leaves {
            let mut path = vec!["fieldsV1"];
            path.extend(keys.iter().map(String::as_str));
            let taken = entries.get_mut(*at)?.remove(&path)?;
            entries[ours].set(&path, taken);
        }
        let change = json!({"metadata": {"managedFields": entries}});
        Some(Patch::unchanged(live, change))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const APP: &str = r#"k:{"name":"app"}"#;

    fn live() -> Object {
        let entry = |manager: &str, operation: &str, spec: Value| json!({"manager": manager, "operation": operation, "fieldsV1": {"f:spec": spec}});
        let ours = json!({"f:cpu": {}, "f:containers": {APP: {".": {}, "f:name": {}}}});
        let theirs = json!({"f:extra": {}, "f:containers": {APP: {"f:image": {}}, r#"k:{"name":"side"}"#: {".": {}, "f:name": {}}}});
        Object(json!({
            "metadata": {"managedFields": [entry("windlass", "Apply", ours), entry("rival", "Update", theirs)]},
            "spec": {"cpu": "500m", "extra": 1, "containers": [{"name": "side"}, {"name": "app", "image": "theirs"}]},
        }))
    }

    #[test]
    fn edits_and_removals_are_named_but_not_respellings() {
        let declared = Object(
            json!({"spec": {"cpu": 0.5, "removed": 1, "containers": [{"name": "app", "image": "ours"}]}}),
        );
        let drift = Drift::between(&declared, &live(), &[]);
        assert_eq!(
            Vec::from_iter(drift.fields),
            ["spec.containers[app].image", "spec.removed"]
        );
        assert_eq!(Vec::from_iter(drift.managers), ["rival"]);
    }

    #[test]
    fn additions_leave_out_what_is_ignored_or_exempt() {
        let ignored = ["/spec/containers/*/image".parse().unwrap()];
        let additions = Additions::to(&live(), &["spec"], &ignored, &[]);
        assert_eq!(
            Vec::from_iter(&additions.drift.fields),
            ["spec.containers[side]", "spec.extra"]
        );
        let Some(Patch::Merge(patch)) = additions.patch(&live()) else {
            panic!()
        };
        assert_eq!(
            patch["metadata"]["managedFields"][1]["fieldsV1"],
            json!({"f:spec": {"f:containers": {APP: {"f:image": {}}}}})
        );
        assert!(Additions::to(&live(), &["spec"], &[], &["rival"]).is_empty());
    }
}
