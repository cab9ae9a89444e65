//! Lets a kind's schema decide the types of filled-in values, as soon as that schema is known.
//!
//! A CRD may be only in the cluster, or be installed in the middle of a run. Until its schema has been applied, a custom
//! resource has a provisional value in each such field, and an annotation with the text that the value came from.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use serde_json::json;
use windlass_engine::{
    Object, kinds,
    schema::{FieldType, Schema, packing},
};

use super::{
    Slot, escape_strings,
    fields::{field_mut, template_fields},
    is_template, remove_annotation,
    scalar::typed,
};

/// Holds an [`Untyped`] as JSON. It is stored in records, and never reaches a live object.
const UNTYPED_ANNOTATION: &str = "windlass.dev/untyped";

/// The fields of one object whose types depend on its schema, each with its keys and indices.
#[derive(Default, Serialize, Deserialize)]
pub struct Untyped {
    /// Those that are filled in, and their texts.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    texts: Vec<(Vec<String>, String)>,
    /// Those that are yet to be filled in, and the types that a CRD in the files gives them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    types: Vec<(Vec<String>, FieldType)>,
}

impl Untyped {
    /// Notes the text that a field was filled with.
    pub fn note(&mut self, path: Vec<String>, text: String) {
        self.texts.push((path, text));
    }

    /// Types the fields if that takes no CRD, and otherwise leaves them for [`apply_schema`].
    pub fn resolve(self, object: &mut Object) {
        if self.texts.is_empty() {
            return;
        }
        if !self.types.is_empty() {
            let types: HashMap<&[String], FieldType> =
                self.types.iter().map(|it| (&it.0[..], it.1)).collect();
            self.apply(object, |path| types.get(path).copied().unwrap_or_default());
        } else if !kinds::is_built_in(object.kind_parts().0) {
            self.store(object);
        } else if let Some(schema) = Schema::built_in(object) {
            self.apply(object, |path| schema.type_at(path));
        }
    }

    pub(super) fn take(object: &mut Object) -> Self {
        let stored = remove_annotation(object, UNTYPED_ANNOTATION);
        let parsed = stored.and_then(|it| serde_json::from_str(it.as_str()?).ok());
        parsed.unwrap_or_default()
    }

    fn store(&self, object: &mut Object) {
        object.set_annotation(UNTYPED_ANNOTATION, &json!(self).to_string());
    }

    fn apply(&self, object: &mut Object, type_at: impl Fn(&[String]) -> FieldType) {
        let (top, is_template) = (Slot::of(object), is_template(object));
        packing::unpack(&mut object.0);
        for (path, text) in &self.texts {
            // An annotation that was written by hand must not be able to rename the object.
            let slot = path.iter().fold(top, |slot, step| slot.child(step));
            if !slot.is_always_text()
                && let Some(field) = field_mut(&mut object.0, path)
                && let Some(mut value) = typed(text, type_at(path), field)
            {
                if is_template {
                    escape_strings(&mut value);
                }
                *field = value;
            }
        }
        packing::pack(&mut object.0);
    }
}

/// Whether some of the object's values are provisional until [`apply_schema`] is called.
pub fn needs_schema(object: &Object) -> bool {
    object.annotation(UNTYPED_ANNOTATION).is_some()
}

/// Gives the provisional values the types of the schema. With no schema they stay as they are.
///
/// A template remembers the types of its open fields, so that `plan` need not wait for the CRD to be applied.
pub fn apply_schema(object: &mut Object, schema: Option<&Schema>) {
    let untyped = Untyped::take(object);
    let Some(schema) = schema else { return };
    untyped.apply(object, |path| schema.type_at(path));
    let mut open = Untyped::default();
    for field in template_fields(object) {
        if field.text.contains("${") && !field.slot.is_always_text() {
            let field_type = schema.type_at(&field.path);
            open.types.push((field.path, field_type));
        }
    }
    if !open.types.is_empty() {
        open.store(object);
    }
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    use super::*;
    use crate::{names::TEMPLATE_ANNOTATION, template::fill};

    fn template(api_version: &str, kind: &str, spec: Value) -> Object {
        let metadata = json!({"name": "a", "annotations": {TEMPLATE_ANNOTATION: "true"}});
        Object(json!({"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": spec}))
    }

    fn widget() -> Object {
        template("example.test/v1", "Widget", json!({"x": "${V}"}))
    }

    fn filled(template: &Object, text: &str) -> Object {
        fill(template, &[("V".to_owned(), text.to_owned())].into(), false).unwrap()
    }

    fn schema(field: &Value) -> Schema {
        let root = json!({"properties": {"spec": {"properties": {"x": field}}}});
        let version = json!({"name": "v1", "schema": {"openAPIV3Schema": root}});
        Schema::of_crd(&Object(json!({"spec": {"versions": [version]}})), "v1").unwrap()
    }

    #[test]
    fn the_schema_decides_the_type() {
        let of = |name: &str| json!({"type": name});
        let either = || json!({"x-kubernetes-int-or-string": true});
        for (field, text, expected) in [
            (of("string"), "1.10", json!("1.10")),
            (of("string"), "3", json!("3")),
            (of("string"), "true", json!("true")),
            (of("string"), "null", json!("null")),
            (of("string"), "", json!("")),
            (of("string"), "{\"a\": 1}", json!("{\"a\": 1}")),
            (of("number"), "1.10", json!(1.1)),
            (of("number"), "1e3", json!(1000)),
            (of("integer"), "3", json!(3)),
            (of("integer"), "0644", json!(420)),
            (of("integer"), "1.10", json!("1.10")),
            (of("integer"), "", json!(null)),
            (of("boolean"), "yes", json!(true)),
            (of("array"), "[a, 1]", json!(["a", 1])),
            (either(), "80", json!(80)),
            (either(), "0.5", json!("0.5")),
            (either(), "true", json!("true")),
        ] {
            let mut late = filled(&widget(), text);
            apply_schema(&mut late, Some(&schema(&field)));
            assert_eq!(late.0["spec"]["x"], expected, "{text} as {field}");
            assert_eq!(late.0["metadata"], json!({"name": "a"}));

            let mut early = widget();
            apply_schema(&mut early, Some(&schema(&field)));
            assert_eq!(filled(&early, text), late, "{text} as {field}");
        }
    }

    #[test]
    fn without_a_schema_a_value_prints_as_it_was_written() {
        let value = |text: &str| {
            let mut object = filled(&widget(), text);
            apply_schema(&mut object, Some(&Schema::default()));
            object.0["spec"]["x"].take()
        };
        for text in ["0", "-3", "1.5", "9223372036854775807", "true", "false"] {
            assert_eq!(value(text).to_string(), text);
        }
        let texts = "1.10|1.0|007|1e3|1e-7|0x1F|+1|-0|1_000|.5| 3|yes|no|True|null|~|";
        let huge = ["9223372036854775808", "123456789012345678901234567890"];
        for text in texts.split('|').chain(huge) {
            assert_eq!(value(text), json!(text));
        }
    }

    #[test]
    fn only_a_value_in_doubt_needs_a_schema() {
        for (text, is_in_doubt) in [("3", true), ("1.2.3", false), ("\"3\"", false)] {
            assert_eq!(
                needs_schema(&filled(&widget(), text)),
                is_in_doubt,
                "{text}"
            );
        }
    }

    #[test]
    fn a_built_in_kind_needs_no_crd() {
        let spec = |text: Value, number: Value| json!({"subdomain": text, "priority": number, "overhead": {"cpu": number}});
        let pod = template("v1", "Pod", spec(json!("${V}"), json!("${V}")));
        let whole = filled(&pod, "3");
        assert_eq!(whole.0["spec"], spec(json!("3"), json!(3)));
        assert_eq!(whole.0["metadata"], json!({"name": "a"}));
        assert_eq!(filled(&pod, "0.50").0["spec"]["overhead"]["cpu"], 0.5);
    }
}
