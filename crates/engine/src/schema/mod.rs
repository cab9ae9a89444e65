//! The types that a kind's OpenAPI schema gives to its fields.

mod built_in;
pub mod packing;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    Object,
    object::{entries, text},
};

/// The type of one field. Its name is stored in records.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum FieldType {
    /// The schema lacks the field, or allows anything in it.
    #[default]
    Unknown,
    /// A string.
    String,
    /// A whole number.
    Integer,
    /// A number, which may have a fraction.
    Number,
    /// A boolean.
    Boolean,
    /// A whole number or a string, in a custom resource.
    IntOrString,
    /// The same in a built-in kind. It may be a quantity, which also takes a number with a fraction.
    NumberOrString,
    /// A list or a map.
    Collection,
}

/// A schema with nothing but its types, because a whole one can take megabytes.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Schema {
    field_type: FieldType,
    properties: BTreeMap<String, Schema>,
    /// The schema of a list's items, or of a map's values.
    members: Option<Box<Schema>>,
}

impl Schema {
    /// The schema of one version of a CRD's kind. `None` if it has no such version.
    pub fn of_crd(crd: &Object, version: &str) -> Option<Self> {
        let versions = crd.list("/spec/versions");
        let found = versions.iter().find(|it| it["name"] == version)?;
        let open_api = &found["schema"]["openAPIV3Schema"];
        let tree = packing::tree_of(open_api);
        Some(Self::of(
            tree.as_ref().unwrap_or(open_api),
            FieldType::IntOrString,
        ))
    }

    fn of(open_api: &Value, int_or_string: FieldType) -> Self {
        let field_type = match text(&open_api["type"]) {
            _ if open_api["x-kubernetes-int-or-string"] == true => int_or_string,
            "string" => FieldType::String,
            "integer" => FieldType::Integer,
            "number" => FieldType::Number,
            "boolean" => FieldType::Boolean,
            "array" | "object" => FieldType::Collection,
            _ => FieldType::Unknown,
        };
        let properties = entries(&open_api["properties"])
            .map(|(name, it)| (name.clone(), Self::of(it, int_or_string)));
        let members = [&open_api["items"], &open_api["additionalProperties"]];
        let members = members.into_iter().find(|it| it.is_object());
        Self {
            field_type,
            properties: properties.collect(),
            members: members.map(|it| Box::new(Self::of(it, int_or_string))),
        }
    }

    /// The type of the field that these keys and indices lead to.
    pub fn type_at(&self, path: &[String]) -> FieldType {
        let found = path.iter().try_fold(self, |schema, step| {
            schema.properties.get(step).or(schema.members.as_deref())
        });
        found.map_or(FieldType::Unknown, |it| it.field_type)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn type_at(schema: &Schema, path: &str) -> FieldType {
        schema.type_at(&Vec::from_iter(path.split('.').map(str::to_owned)))
    }

    #[test]
    fn a_crd_types_the_fields_of_each_version() {
        let root = json!({"type": "object", "properties": {
            "tags": {"type": "array", "items": {"type": "string"}},
            "weights": {"type": "object", "additionalProperties": {"type": "number"}},
            "port": {"x-kubernetes-int-or-string": true},
            "values": {"type": "object", "x-kubernetes-preserve-unknown-fields": true},
        }});
        let versions = json!([{"name": "v1"}, {"name": "v2", "schema": {"openAPIV3Schema": root}}]);
        let crd = Object(json!({"spec": {"versions": versions}}));
        let schema = Schema::of_crd(&crd, "v2").unwrap();
        for (path, expected) in [
            ("tags", FieldType::Collection),
            ("tags.0", FieldType::String),
            ("weights.a", FieldType::Number),
            ("port", FieldType::IntOrString),
            ("values.a", FieldType::Unknown),
            ("absent", FieldType::Unknown),
        ] {
            assert_eq!(type_at(&schema, path), expected, "{path}");
        }
        assert_eq!(Schema::of_crd(&crd, "v1"), Some(Schema::default()));
        assert_eq!(Schema::of_crd(&crd, "v3"), None);
    }

    #[test]
    fn a_built_in_kind_is_typed_without_a_server() {
        let of = |api_version: &str, kind: &str| {
            Schema::built_in(&Object(json!({"apiVersion": api_version, "kind": kind})))
        };
        let pod = of("v1", "Pod").unwrap();
        for (path, expected) in [
            ("spec.priority", FieldType::Integer),
            ("spec.hostNetwork", FieldType::Boolean),
            ("spec.tolerations.0.value", FieldType::String),
            ("spec.overhead.cpu", FieldType::NumberOrString),
        ] {
            assert_eq!(type_at(pod, path), expected, "{path}");
        }
        // This schema refers to itself.
        let crd = of("apiextensions.k8s.io/v1", "CustomResourceDefinition").unwrap();
        assert_eq!(type_at(crd, "spec.versions.0.served"), FieldType::Boolean);
        assert!(of("resource.k8s.io/v1", "DeviceClass").is_some());
        assert!(of("example.test/v1", "Pod").is_none());
    }
}
