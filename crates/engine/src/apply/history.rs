//! Remembers which fields an apply declared. `managedFields` forgets that of a field as soon as somebody edits it.

use base64::{Engine, engine::general_purpose::STANDARD_NO_PAD};
use ring::digest::{Context, SHA256};
use serde_json::Value;

use super::fields::{our_fields, step};
use crate::{Object, object::entries};

/// At this length, about one update in a hundred million takes another's field for ours.
const HASH_BYTES: usize = 5;
/// Ends the path of a map that was declared empty.
const EMPTY_MAP: &str = ".";

/// The hashes of the paths that an apply declared. They tell nothing of the values.
#[derive(Clone, Debug, Default)]
pub struct AppliedFields(Vec<u8>);

impl AppliedFields {
    /// Those of the apply of `declared` that was answered with `written`.
    pub fn of(declared: &Object, written: &Object) -> Self {
        let mut fields = Self::default();
        let set = our_fields(written).unwrap_or(&Value::Null);
        fields.add(&mut Vec::new(), set, [&declared.0, &written.0]);
        fields
    }

    /// Reads what [`Self::encode`] wrote. Any other text holds no field.
    pub fn decode(text: &str) -> Self {
        Self(STANDARD_NO_PAD.decode(text).unwrap_or_default())
    }

    /// As text of at most `limit` bytes, which has as many of the fields as fit.
    pub fn encode(mut self, limit: usize) -> String {
        self.0.truncate(limit * 3 / 4 / HASH_BYTES * HASH_BYTES);
        STANDARD_NO_PAD.encode(self.0)
    }

    /// Whether a value was declared at this path, as a whole.
    pub(super) fn contains(&self, keys: &[String]) -> bool {
        self.has(hash(keys))
    }

    /// Whether an empty map was declared at this path, which others may have filled since.
    pub(super) fn contains_empty_map(&self, keys: &[String]) -> bool {
        self.has(hash(&[keys, &[EMPTY_MAP.to_owned()]].concat()))
    }

    fn has(&self, wanted: [u8; HASH_BYTES]) -> bool {
        self.0.chunks_exact(HASH_BYTES).any(|it| *it == wanted)
    }

    fn add<'a>(&mut self, path: &mut Vec<&'a str>, set: &'a Value, values: [&Value; 2]) {
        for (key, below) in entries(set).filter(|it| it.0 != ".") {
            let [declared, value] = values.map(|it| step(it, key));
            // The server does not store most zeros.
            let has_value =
                !(value.is_null() || value == "") || declared.is_number() || declared.is_boolean();
            // An empty value is there for others to fill, and our own marks are never dropped.
            if !has_value || key.starts_with("f:windlass.dev/") {
                continue;
            }
            path.push(key);
            if !key.starts_with("k:") && value.is_object() && entries(declared).next().is_none() {
                self.0
                    .extend(hash(&[path.as_slice(), &[EMPTY_MAP]].concat()));
            } else if key.starts_with("k:") || entries(below).next().is_none() {
                self.0.extend(hash(path));
            }
            self.add(path, below, [declared, value]);
            path.pop();
        }
    }
}

fn hash(keys: &[impl AsRef<str>]) -> [u8; HASH_BYTES] {
    let mut context = Context::new(&SHA256);
    for key in keys {
        context.update(key.as_ref().as_bytes());
        context.update(&[0]);
    }
    let digest = context.finish();
    digest.as_ref().first_chunk().copied().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// The text is stored in statuses, so it must mean the same to every later release.
    #[test]
    fn stored_text_names_the_declared_fields_that_have_a_value() {
        let set = json!({"f:data": {".": {}, "f:a": {}, "f:b": {}, "f:empty": {}}});
        let entry = json!({"manager": "windlass", "operation": "Apply", "fieldsV1": set});
        let data = json!({"a": "1", "b": "2", "empty": "", "theirs": "3"});
        let written = Object(json!({"metadata": {"managedFields": [entry]}, "data": data}));
        let held = |text: &str| {
            let fields = AppliedFields::decode(text);
            ["a", "b", "empty", "theirs"]
                .map(|it| fields.contains(&["f:data".to_owned(), format!("f:{it}")]))
        };
        assert_eq!(
            AppliedFields::of(&written, &written).encode(100),
            "4wXT30vcF4IjxA"
        );
        assert_eq!(held("4wXT30vcF4IjxA"), [true, true, false, false]);
        let shortened = AppliedFields::of(&written, &written).encode(13);
        assert_eq!(held(&shortened), [true, false, false, false]);
        assert_eq!(held("not base64!"), [false; 4]);
    }
}
