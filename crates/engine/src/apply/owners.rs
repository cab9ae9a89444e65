//! Follows a path through an object and through the field sets of its managers at once.

use std::fmt;

use serde_json::Value;

use super::{
    FieldPath,
    fields::{is_our_apply, our_fields, step},
};
use crate::{
    Object,
    object::{entries, text},
};

/// The place of a value in an object.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Field {
    /// As a field set has it, such as `f:containers` and `k:{"name":"app"}`.
    pub keys: Vec<String>,
    /// As a JSON pointer has it, such as `containers` and `0`.
    pub steps: Vec<String>,
}

impl Field {
    pub fn member(&self, name: &str) -> Self {
        self.then(format!("f:{name}"), name.to_owned())
    }

    pub fn item(&self, key: String, at: usize) -> Self {
        self.then(key, at.to_string())
    }

    fn then(&self, key: String, step: String) -> Self {
        let mut field = self.clone();
        field.keys.push(key);
        field.steps.push(step);
        field
    }

    pub fn last_key(&self) -> &str {
        self.keys.last().map_or("", String::as_str)
    }

    pub fn is_item(&self) -> bool {
        self.last_key().starts_with(['k', 'v'])
    }

    pub fn is_under(&self, section: &str) -> bool {
        self.steps.first().is_some_and(|it| it == section)
    }

    pub fn is_covered_by(&self, paths: &[FieldPath]) -> bool {
        let steps = Vec::from_iter(self.steps.iter().map(String::as_str));
        paths.iter().any(|path| path.covers(&steps))
    }

    /// Its value in an object that the server has returned, or null.
    pub fn value<'a>(&self, object: &'a Object) -> &'a Value {
        self.keys.iter().fold(&object.0, |it, key| step(it, key))
    }
}

impl fmt::Display for Field {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(
            &self
                .keys
                .iter()
                .fold(String::new(), |it, key| child(&it, key)),
        )
    }
}

/// The fields, in words.
pub(super) fn named<'a>(fields: impl IntoIterator<Item = &'a Field>) -> String {
    Vec::from_iter(fields.into_iter().map(Field::to_string)).join(", ")
}

/// The managers that own something at one place in an object, each with its field set from there down.
#[derive(Clone)]
pub(super) struct Owners<'a> {
    pub ours: Option<&'a Value>,
    pub others: Vec<(&'a str, &'a Value)>,
}

impl<'a> Owners<'a> {
    pub fn of(live: &'a Object) -> Self {
        let all = live.managed_fields().iter();
        let others = all.filter(|it| it["subresource"] != "status" && !is_our_apply(it));
        Self {
            ours: our_fields(live),
            others: others
                .map(|entry| (text(&entry["manager"]), &entry["fieldsV1"]))
                .collect(),
        }
    }

    pub fn below(&self, key: &str) -> Self {
        Self {
            ours: self.ours.and_then(|set| set.get(key)),
            others: self
                .others
                .iter()
                .filter_map(|(manager, set)| Some((*manager, set.get(key)?)))
                .collect(),
        }
    }

    pub fn at(&self, field: &Field) -> Self {
        field
            .keys
            .iter()
            .fold(self.clone(), |it, key| it.below(key))
    }

    pub fn are_any(&self) -> bool {
        self.ours.is_some() || !self.others.is_empty()
    }

    /// Whether the value here is owned in parts, and not as a whole.
    pub fn own_parts(&self) -> bool {
        self.keys().next().is_some()
    }

    /// Whether another manager owns something here that is not one of kubectl's commands.
    pub fn include_a_program(&self) -> bool {
        self.others.iter().any(|it| !it.0.starts_with("kubectl"))
    }

    pub fn keys(&self) -> impl Iterator<Item = &'a String> {
        let others = self.others.iter().map(|(_, set)| *set);
        let members = self.ours.into_iter().chain(others).flat_map(entries);
        members.map(|(key, _)| key).filter(|key| *key != ".")
    }
}

/// Extends a path such as `spec.containers[app]` by one key of a field set.
pub(super) fn child(path: &str, key: &str) -> String {
    match key.split_once(':') {
        Some(("f", name)) if path.is_empty() => name.to_owned(),
        Some(("f", name)) => format!("{path}.{name}"),
        Some(("k", keys)) => {
            let keys: Value = serde_json::from_str(keys).unwrap_or_default();
            let first = keys
                .get("name")
                .or_else(|| keys.as_object()?.values().next());
            let first = first.unwrap_or(&Value::Null).to_string();
            format!("{path}[{}]", first.trim_matches('"'))
        }
        _ => path.to_owned(),
    }
}
