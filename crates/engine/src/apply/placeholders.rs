//! Blank values that a manifest declares only for somebody else to fill, such as `tls.crt: ""` or `caBundle: Cg==`.

use std::borrow::Cow;

use serde_json::{Value, json};

use super::{
    FieldPath,
    fields::is_our_apply,
    owners::{Field, Owners},
};
use crate::{Object, cluster::Patch, kinds, object::entries, secret::decode};

/// The placeholders of one declared object, each with its value.
#[derive(Default)]
pub struct Placeholders(Vec<(Field, Value)>);

fn is_blank(value: &Value, is_base64: bool) -> bool {
    let is_white =
        |it: &str| it.len() <= 8 && decode(it).is_some_and(|it| it.trim_ascii().is_empty());
    (value.as_str()).is_some_and(|it| it.is_empty() || (is_base64 && is_white(it)))
}

impl Placeholders {
    /// The blank keys of a Secret or ConfigMap, or each blank `caBundle` of any other object.
    pub fn of(declared: &Object) -> Self {
        let (mut found, is_secret) = (Self::default(), declared.is(&kinds::SECRET));
        if is_secret || declared.is(&kinds::CONFIG_MAP) {
            let data = Field::default().member("data");
            let blank = entries(&declared.0["data"]).filter(|it| is_blank(it.1, is_secret));
            found.0 = Vec::from_iter(blank.map(|(key, it)| (data.member(key), it.clone())));
        } else if has_bundle(&declared.0) {
            found.add_bundles(&declared.0, &Field::default());
        }
        found
    }

    fn add_bundles(&mut self, value: &Value, at: &Field) {
        if at.last_key() == "f:caBundle" && is_blank(value, true) {
            // The server does not store an empty bundle.
            let stored = Some(value).filter(|it| *it != "").cloned();
            self.0.push((at.clone(), stored.unwrap_or_default()));
        }
        for (name, member) in entries(value).filter(|it| it.0 == "caBundle" || has_bundle(it.1)) {
            self.add_bundles(member, &at.member(name));
        }
        for (position, item) in crate::object::list(value).iter().enumerate() {
            self.add_bundles(item, &at.item(key_by_name(item), position));
        }
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Those that another manager has filled. In a ConfigMap, a person's edit is drift like any other.
    fn filled(&self, live: &Object) -> Vec<&(Field, Value)> {
        let is_filled = |(field, blank): &&(Field, Value)| {
            let (owners, value) = (Owners::of(live).at(field), field.value(live));
            let is_theirs = match live.is(&kinds::CONFIG_MAP) {
                true => owners.include_a_program(),
                false => !owners.others.is_empty(),
            };
            is_theirs && value.is_string() && value != blank && value != ""
        };
        self.0.iter().filter(is_filled).collect()
    }

    /// The paths of those that are filled.
    pub fn filled_paths(&self, live: &Object) -> Vec<FieldPath> {
        let path = |(field, _): &(Field, Value)| {
            let steps = field
                .keys
                .iter()
                .map(|it| it.strip_prefix("f:").unwrap_or("*"));
            FieldPath::of(&Vec::from_iter(steps))
        };
        self.filled(live).into_iter().map(path).collect()
    }

    /// Takes those that are filled out of the declared object, so that an apply leaves them.
    pub fn omit_filled(&self, live: &Object, declared: &mut Object) {
        for (field, _) in self.filled(live) {
            if let Some((Value::Object(parent), name)) = parent_mut(&mut declared.0, field) {
                parent.remove(name);
            }
        }
    }

    /// The live object as if nobody had filled any, for telling whether it has drifted.
    pub fn unfilled<'a>(&self, live: &'a Object) -> Cow<'a, Object> {
        let mut object = Cow::Borrowed(live);
        for (field, blank) in self.filled(live) {
            let object = &mut object.to_mut().0;
            let mut keys = field.keys.iter();
            if let Some(value) = keys.try_fold(&mut *object, step_mut) {
                value.clone_from(blank);
            }
            edit_our_set(object, field, |ours, path| ours.set(path, json!({})));
        }
        object
    }

    /// Changes the patch that takes `live` over, so that those that are filled stay with whoever filled them.
    pub fn spare(&self, live: &Object, patch: Patch) -> Patch {
        let Patch::Merge(mut change) = patch else {
            return patch;
        };
        for (field, _) in self.filled(live) {
            let mut is_taken = false;
            edit_our_set(&mut change, field, |ours, path| {
                is_taken = ours.remove(path).is_some()
            });
            if let Some(Value::Array(entries)) = change.pointer_mut("/metadata/managedFields")
                && is_taken
            {
                let mut entry = Object(json!({
                    "manager": format!("filled-{}", entries.len()), "operation": "Update",
                    "apiVersion": live.api_version(), "fieldsType": "FieldsV1",
                }));
                entry.set(&set_path(field), json!({}));
                entries.push(entry.0);
            }
        }
        Patch::Merge(change)
    }
}

fn key_by_name(item: &Value) -> String {
    format!("k:{}", json!({"name": item["name"]}))
}

fn has_bundle(value: &Value) -> bool {
    match value {
        Value::Object(map) => {
            map.get("caBundle").is_some_and(Value::is_string) || map.values().any(has_bundle)
        }
        Value::Array(items) => items.iter().any(has_bundle),
        _ => false,
    }
}

fn parent_mut<'a, 'f>(
    declared: &'a mut Value,
    field: &'f Field,
) -> Option<(&'a mut Value, &'f str)> {
    let (_, parents) = field.keys.split_last()?;
    Some((
        parents.iter().try_fold(declared, step_mut)?,
        field.steps.last()?,
    ))
}

fn step_mut<'a>(value: &'a mut Value, key: &String) -> Option<&'a mut Value> {
    match key.strip_prefix("f:") {
        Some(name) => value.get_mut(name),
        None => (value.as_array_mut()?.iter_mut()).find(|it| key_by_name(it) == *key),
    }
}

fn set_path(field: &Field) -> Vec<&str> {
    let keys = field.keys.iter().map(String::as_str);
    Vec::from_iter(["fieldsV1"].into_iter().chain(keys))
}

fn edit_our_set(object: &mut Value, field: &Field, edit: impl FnOnce(&mut Object, &[&str])) {
    let entries = object.pointer_mut("/metadata/managedFields");
    let mut entries = entries.and_then(Value::as_array_mut).into_iter().flatten();
    if let Some(entry) = entries.find(|it| is_our_apply(it)) {
        let mut ours = Object(entry.take());
        edit(&mut ours, &set_path(field));
        *entry = ours.0;
    }
}
