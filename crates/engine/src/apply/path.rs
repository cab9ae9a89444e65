//! Paths to fields, as users write them to leave those fields to somebody else.

use std::{borrow::Cow, fmt, str::FromStr};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::schema::packing;

/// A JSON pointer, in which `*` stands for any key or item.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct FieldPath(Vec<String>);

/// Text that is not a [`FieldPath`].
#[derive(Debug, thiserror::Error)]
#[error("{0:?} is not a path such as /spec/replicas, or it names what identifies the object")]
pub struct MalformedPath(String);

impl FieldPath {
    /// The path through these keys.
    pub fn of(keys: &[&str]) -> Self {
        Self(keys.iter().map(|key| (*key).to_owned()).collect())
    }

    /// Whether it names the field at these keys, or something that holds it.
    pub fn covers(&self, keys: &[&str]) -> bool {
        let mut pairs = self.0.iter().zip(keys);
        self.0.len() <= keys.len() && pairs.all(|(step, key)| step == "*" || step == key)
    }

    /// Makes null whatever the path names.
    pub fn blank(&self, value: &mut Value) {
        copy(&self.0, &Value::Null, value, true);
    }

    /// Gives each field of `declared` that the path names the value that it has in `live`, or drops it.
    pub fn keep(&self, live: &Value, declared: &mut Value) {
        copy(&self.0, live, declared, false);
    }
}

fn copy(path: &[String], from: &Value, to: &mut Value, keeps_nulls: bool) {
    let Some((step, rest)) = path.split_first() else {
        return to.clone_from(from);
    };
    if let Some(from) = packing::tree_of(from) {
        return copy(path, &from, to, keeps_nulls);
    }
    if let Some(mut schema) = packing::tree_of(to) {
        copy(path, from, &mut schema, keeps_nulls);
        packing::pack_schema(&mut schema);
        *to = schema;
        return;
    }
    let is_named = |key: &str| step == "*" || step == key;
    match to {
        Value::Object(map) => map.retain(|key, value| {
            if is_named(key) {
                copy(rest, &from[key], value, keeps_nulls);
            }
            keeps_nulls || !is_named(key) || !value.is_null()
        }),
        Value::Array(items) => {
            let numbered = items.iter_mut().enumerate();
            for (at, item) in numbered.filter(|(at, _)| is_named(&at.to_string())) {
                // Others may have put items of their own in between.
                let namesake = |it: &&Value| it["name"] == item["name"];
                let counterpart = match item["name"].is_null() {
                    true => from.get(at),
                    false => crate::object::list(from).iter().find(namesake),
                };
                if let Some(counterpart) = counterpart.or(keeps_nulls.then_some(&Value::Null)) {
                    copy(rest, counterpart, item, keeps_nulls);
                }
            }
        }
        _ => {}
    }
}

impl FromStr for FieldPath {
    type Err = MalformedPath;

    fn from_str(text: &str) -> Result<Self, MalformedPath> {
        let keys = Vec::from_iter(text.strip_prefix('/').unwrap_or_default().split('/'));
        let names_identity = matches!(
            keys[..],
            ["apiVersion" | "kind" | "metadata" | "*"]
                | ["metadata" | "*", "name" | "namespace" | "labels" | "*"]
        );
        if keys.contains(&"") || names_identity {
            return Err(MalformedPath(text.to_owned()));
        }
        let unescape = |key: &str| key.replace("~1", "/").replace("~0", "~");
        Ok(Self(keys.into_iter().map(unescape).collect()))
    }
}

impl TryFrom<String> for FieldPath {
    type Error = MalformedPath;

    fn try_from(text: String) -> Result<Self, MalformedPath> {
        text.parse()
    }
}

impl fmt::Display for FieldPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0
            .iter()
            .try_for_each(|key| write!(f, "/{}", key.replace('~', "~0").replace('/', "~1")))
    }
}

impl From<FieldPath> for String {
    fn from(path: FieldPath) -> Self {
        path.to_string()
    }
}

impl schemars::JsonSchema for FieldPath {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        "FieldPath".into()
    }

    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        schemars::json_schema!({"type": "string", "pattern": "^(/[^/]+)+$"})
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn live_values_are_kept_by_name_and_absent_ones_are_dropped() {
        let path: FieldPath = "/hooks/*/a~1b".parse().unwrap();
        let live = json!({"hooks": [{"name": "theirs", "a/b": 0}, {"name": "x", "a/b": 1}, {"name": "y"}]});
        let mut declared = json!({"hooks": [{"name": "x", "a/b": 7}, {"name": "y", "a/b": 7}, {"name": "new", "a/b": 7}]});
        path.keep(&live, &mut declared);
        assert_eq!(
            declared,
            json!({"hooks": [{"name": "x", "a/b": 1}, {"name": "y"}, {"name": "new", "a/b": 7}]})
        );
        path.blank(&mut declared);
        assert_eq!(declared["hooks"][2], json!({"name": "new", "a/b": null}));
        assert_eq!(path.to_string(), "/hooks/*/a~1b");
    }

    #[test]
    fn a_path_cannot_give_away_identity() {
        for text in [
            "",
            "spec",
            "/",
            "/a//b",
            "/kind",
            "/*",
            "/metadata/name",
            "/metadata/labels",
        ] {
            assert!(text.parse::<FieldPath>().is_err(), "{text}");
        }
    }
}
