//! Keeps the large schemas of a CRD compressed in memory, since a parsed one takes up to ten times its text.
//!
//! A packed schema is a string in the schema's place. It has a meaning only in this process, so whatever writes the
//! JSON of an [`Object`](crate::Object) without its `Serialize` must go through [`to_json`] or [`unpacked`].

use std::{
    borrow::Cow,
    hash::{BuildHasher, RandomState},
    io::{Read, Write},
    sync::LazyLock,
};

use base64::{Engine, engine::general_purpose::STANDARD};
use flate2::{Compression, read::DeflateDecoder, write::DeflateEncoder};
use serde_json::Value;

use crate::{
    GroupKind, kinds,
    object::{list, text},
};

/// A schema with at most this many bytes of JSON stays a tree.
const THRESHOLD: usize = 8 << 10;
/// Variables, ciphertext and blank CA bundles are found by walking the tree.
const SEARCHED_FOR: [&str; 3] = ["${", "ENC[", r#""caBundle":""#];

/// Starts a packed schema, before `LENGTH:BASE64`. It is random, so that no string of a user's has it.
static PREFIX: LazyLock<String> = LazyLock::new(|| {
    let random = || RandomState::new().hash_one(0_u8);
    format!("packed-{:016x}{:016x}:", random(), random())
});

/// Packs the large schemas of a CRD. Any other object stays as it is.
pub fn pack(object: &mut Value) {
    // The items of a list of CRDs have no kind.
    let is_crd = |object: &Value| match text(&object["kind"]) {
        "" => true,
        kind => GroupKind::of(text(&object["apiVersion"]), kind) == kinds::CRD,
    };
    if object["spec"]["versions"].is_array() && is_crd(object) {
        schemas_mut(object).for_each(pack_schema);
    }
}

/// Makes a tree of each packed schema of a CRD.
pub fn unpack(object: &mut Value) {
    schemas_mut(object).for_each(unpack_schema);
}

/// The object with all its schemas as trees.
pub fn unpacked(object: &Value) -> Cow<'_, Value> {
    let mut whole = Cow::Borrowed(object);
    if packed_versions(object).any(|it| it) {
        unpack(whole.to_mut());
    }
    whole
}

/// For each version of a CRD, whether its schema is packed.
pub fn packed_versions(object: &Value) -> impl Iterator<Item = bool> {
    let versions = list(&object["spec"]["versions"]).iter();
    versions.map(|it| is_packed(&it["schema"]["openAPIV3Schema"]))
}

/// The compact JSON of a value as it would be had nothing in it been packed, at any depth.
pub fn to_json(value: &Value) -> String {
    let json = value.to_string();
    match json.contains(PREFIX.as_str()) {
        true => expand(&json),
        false => json,
    }
}

/// Puts the JSON of each packed schema in the place of its string.
pub(crate) fn expand(json: &str) -> String {
    let opening = format!("\"{}", *PREFIX);
    let mut whole = String::with_capacity(json.len() + schema_bytes(json));
    let mut parts = json.split(opening.as_str());
    whole.extend(parts.next());
    for part in parts {
        let split = part.split_once('"');
        match split.and_then(|(packed, rest)| Some((inflate(packed)?, rest))) {
            Some((schema, rest)) => whole.extend([schema.as_str(), rest]),
            None => whole.extend([opening.as_str(), part]),
        }
    }
    whole
}

/// How many bytes of JSON the packed schemas in a text stand for.
pub(crate) fn schema_bytes(json: &str) -> usize {
    let parts = json.split(PREFIX.as_str()).skip(1);
    let lengths = parts.filter_map(|it| it.split_once(':')?.0.parse::<usize>().ok());
    lengths.sum()
}

pub(crate) fn is_packed(schema: &Value) -> bool {
    text(schema).starts_with(PREFIX.as_str())
}

/// The tree of a packed schema. `None` for any other value.
pub(crate) fn tree_of(schema: &Value) -> Option<Value> {
    let json = inflate(text(schema).strip_prefix(PREFIX.as_str())?)?;
    serde_json::from_str(&json).ok()
}

pub(crate) fn pack_schema(schema: &mut Value) {
    if !schema.is_object() {
        return;
    }
    let json = schema.to_string();
    if json.len() > THRESHOLD
        && !SEARCHED_FOR.iter().any(|it| json.contains(it))
        && has_stable_numbers(schema)
        && let Some(deflated) = deflate(&json)
    {
        let mut packed = format!("{}{}:", *PREFIX, json.len());
        STANDARD.encode_string(deflated, &mut packed);
        packed.shrink_to_fit();
        *schema = Value::String(packed);
    }
}

fn unpack_schema(schema: &mut Value) {
    if let Some(tree) = tree_of(schema) {
        *schema = tree;
    }
}

fn schemas_mut(object: &mut Value) -> impl Iterator<Item = &mut Value> {
    let spec = object.get_mut("spec");
    let versions = spec.and_then(|it| it.get_mut("versions")?.as_array_mut());
    (versions.into_iter().flatten())
        .filter_map(|it| it.get_mut("schema")?.get_mut("openAPIV3Schema"))
}

/// `1.0` has yet to be spelt as the server does, and the parser may change the last digit of a long fraction.
fn has_stable_numbers(value: &Value) -> bool {
    match value {
        Value::Number(number) if number.is_f64() => {
            let reread = serde_json::from_str::<Value>(&number.to_string());
            !number.to_string().ends_with(".0") && reread.is_ok_and(|it| it == *value)
        }
        Value::Array(items) => items.iter().all(has_stable_numbers),
        Value::Object(map) => map.values().all(has_stable_numbers),
        _ => true,
    }
}

fn deflate(json: &str) -> Option<Vec<u8>> {
    // Every answer and event about a CRD is packed, so speed counts for more than the last tenth of the size.
    let mut encoder = DeflateEncoder::new(Vec::new(), Compression::new(2));
    encoder.write_all(json.as_bytes()).ok()?;
    encoder.finish().ok()
}

fn inflate(packed: &str) -> Option<String> {
    let (length, encoded) = packed.split_once(':')?;
    let deflated = STANDARD.decode(encoded).ok()?;
    let mut json = String::with_capacity(length.parse().ok()?);
    let mut decoder = DeflateDecoder::new(deflated.as_slice());
    decoder.read_to_string(&mut json).ok()?;
    Some(json)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::{
        Object, Packed,
        apply::FieldPath,
        schema::{FieldType, Schema},
    };

    fn crd(field: Value) -> Value {
        let schema = json!({
            "description": "\"é\" $(A) $$(B)\n".repeat(1000),
            "properties": {"size": field},
        });
        json!({
            "apiVersion": "apiextensions.k8s.io/v1",
            "kind": "CustomResourceDefinition",
            "spec": {"versions": [{"name": "v1", "schema": {"openAPIV3Schema": schema}}]},
        })
    }

    fn read(value: &Value) -> Object {
        serde_json::from_str(&value.to_string()).unwrap()
    }

    fn has_packed(object: &Object) -> bool {
        packed_versions(&object.0).any(|it| it)
    }

    #[test]
    fn a_packed_crd_gives_the_same_bytes_and_types() {
        let whole = crd(json!({"type": "integer", "multipleOf": 0.5}));
        let (object, json) = (read(&whole), whole.to_string());
        assert!(has_packed(&object));
        assert!(object.0.to_string().len() < json.len() / 10);
        assert_eq!(to_json(&object.0), json);
        assert_eq!(serde_json::to_string(&object).unwrap(), json);
        assert_eq!(
            to_json(&json!([{"value": object.0["spec"]}, object.0])),
            json!([{"value": whole["spec"]}, whole]).to_string()
        );
        assert_eq!(Packed::of(&object).open().0, object.0);
        assert!(Packed::of(&object).size() >= json.len());
        let schema = Schema::of_crd(&object, "v1").unwrap();
        assert_eq!(schema.type_at(&["size".to_owned()]), FieldType::Integer);
        assert_eq!(object, Object(whole));
        assert_ne!(object, Object(crd(json!({}))));
        assert_ne!(object, read(&crd(json!({}))));
    }

    #[test]
    fn only_a_schema_that_nothing_acts_on_is_packed() {
        let of_kind = |kind: Value| {
            let mut object = crd(json!({}));
            object["kind"] = kind;
            object
        };
        for (value, expected) in [
            (of_kind(Value::Null), true),
            (of_kind(json!("Other")), false),
            (crd(json!({"default": "${SIZE}"})), false),
            (crd(json!({"default": "ENC[AES256_GCM,data:]"})), false),
            (crd(json!({"maximum": 1.0})), false),
        ] {
            assert_eq!(has_packed(&read(&value)), expected);
        }
    }

    #[test]
    fn a_users_string_is_not_taken_for_a_packed_schema() {
        let forged = read(&crd(json!({}))).0.to_string();
        let forged = forged.replace(PREFIX.as_str(), &format!("packed-{:032}:", 0));
        let object: Object = serde_json::from_str(&forged).unwrap();
        assert_eq!(to_json(&object.0), forged);
        assert_eq!(serde_json::to_string(&object).unwrap(), forged);
    }

    #[test]
    fn an_ignored_path_reaches_into_a_packed_schema() {
        let path = "/spec/versions/0/schema/openAPIV3Schema/properties/size/maximum";
        let path: FieldPath = path.parse().unwrap();
        let [mut declared, live] = [1, 2].map(|it| read(&crd(json!({"maximum": it}))));
        path.keep(&live.0, &mut declared.0);
        assert_eq!(declared.0, live.0);
        path.blank(&mut declared.0);
        assert_eq!(declared.0, read(&crd(json!({"maximum": null}))).0);
    }
}
