//! A user's object, carried as JSON so that no field is lost.

use std::borrow::Cow;

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::{Map, Value};

use crate::{
    id::{GroupKind, ObjectId, split_api_version},
    schema::packing,
};

/// Any Kubernetes object. A field that is absent or of the wrong type reads as empty.
///
/// The value of a CRD may hold its schemas compressed: see [`packing`].
#[derive(Clone, Debug, Default)]
pub struct Object(pub Value);

impl PartialEq for Object {
    fn eq(&self, other: &Self) -> bool {
        // Equal schemas pack to equal strings.
        match packing::packed_versions(&self.0).eq(packing::packed_versions(&other.0)) {
            true => self.0 == other.0,
            false => packing::unpacked(&self.0) == packing::unpacked(&other.0),
        }
    }
}

impl Serialize for Object {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        packing::unpacked(&self.0).serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Object {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut value = Value::deserialize(deserializer)?;
        packing::pack(&mut value);
        Ok(Self(value))
    }
}

/// One entry of `status.conditions`.
#[derive(Clone, Copy, Debug)]
pub struct Condition<'a>(&'a Value);

impl Object {
    /// The string at a JSON pointer, or the empty string.
    pub fn text(&self, pointer: &str) -> &str {
        self.at(pointer).map_or("", text)
    }

    /// The integer at a JSON pointer.
    pub fn number(&self, pointer: &str) -> Option<i64> {
        self.at(pointer).and_then(Value::as_i64)
    }

    /// The list at a JSON pointer, or an empty one.
    pub fn list(&self, pointer: &str) -> &[Value] {
        self.at(pointer).map_or(&[], list)
    }

    /// serde_json's own allocates twice for each step, to undo escapes that few pointers have.
    fn at(&self, pointer: &str) -> Option<&Value> {
        if pointer.contains('~') || !pointer.starts_with('/') {
            return self.0.pointer(pointer);
        }
        let mut steps = pointer.split('/').skip(1);
        steps.try_fold(&self.0, |value, step| match value {
            Value::Array(items) => items.get(step.parse::<usize>().ok()?),
            _ => value.get(step),
        })
    }

    fn meta(&self, field: &str) -> &Value {
        &self.0["metadata"][field]
    }

    /// `apiVersion`.
    pub fn api_version(&self) -> &str {
        text(&self.0["apiVersion"])
    }

    /// The version part of `apiVersion`.
    pub fn version(&self) -> &str {
        split_api_version(self.api_version()).1
    }

    /// The group and the kind, for matching.
    pub fn kind_parts(&self) -> (&str, &str) {
        let (group, _) = split_api_version(self.api_version());
        (group, text(&self.0["kind"]))
    }

    /// Whether it is of that kind.
    pub fn is(&self, kind: &GroupKind) -> bool {
        self.kind_parts() == kind.parts()
    }

    /// The kind.
    pub fn kind(&self) -> GroupKind {
        GroupKind::of(self.api_version(), text(&self.0["kind"]))
    }

    /// `metadata.name`.
    pub fn name(&self) -> &str {
        text(self.meta("name"))
    }

    /// `metadata.namespace`; empty when there is none.
    pub fn namespace(&self) -> &str {
        text(self.meta("namespace"))
    }

    /// Kind, namespace and name.
    pub fn id(&self) -> ObjectId {
        ObjectId::new(self.kind(), self.namespace(), self.name())
    }

    /// `metadata.uid`.
    pub fn uid(&self) -> &str {
        text(self.meta("uid"))
    }

    /// `metadata.resourceVersion`.
    pub fn resource_version(&self) -> &str {
        text(self.meta("resourceVersion"))
    }

    /// `metadata.generation`.
    pub fn generation(&self) -> Option<i64> {
        self.meta("generation").as_i64()
    }

    /// `metadata.creationTimestamp`.
    pub fn created(&self) -> Option<jiff::Timestamp> {
        text(self.meta("creationTimestamp")).parse().ok()
    }

    /// Whether its deletion has begun.
    pub fn is_terminating(&self) -> bool {
        !self.meta("deletionTimestamp").is_null()
    }

    /// The value of a label.
    pub fn label(&self, key: &str) -> Option<&str> {
        self.meta("labels")[key].as_str()
    }

    /// The value of an annotation.
    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.meta("annotations")[key].as_str()
    }

    /// `metadata.finalizers`.
    pub fn finalizers(&self) -> impl Iterator<Item = &str> {
        list(self.meta("finalizers")).iter().map(text)
    }

    /// `metadata.ownerReferences`.
    pub fn owner_references(&self) -> &[Value] {
        list(self.meta("ownerReferences"))
    }

    /// The owner reference of its controller.
    pub fn controller(&self) -> Option<&Value> {
        (self.owner_references().iter()).find(|owner| owner["controller"] == true)
    }

    /// `metadata.managedFields`.
    pub fn managed_fields(&self) -> &[Value] {
        list(self.meta("managedFields"))
    }

    /// The time of the last write by a manager of its pod template. The template is no newer than that.
    pub fn template_written(&self) -> Option<jiff::Timestamp> {
        self.last_written(|fields| !fields["f:spec"]["f:template"].is_null())
    }

    /// The time of the latest `managedFields` entry whose field set is as `wanted`.
    pub fn last_written(&self, wanted: impl Fn(&Value) -> bool) -> Option<jiff::Timestamp> {
        let entries = self.managed_fields().iter();
        let chosen = entries.filter(|it| wanted(&it["fieldsV1"]));
        chosen.filter_map(|it| text(&it["time"]).parse().ok()).max()
    }

    /// `status.conditions`.
    pub fn conditions(&self) -> impl Iterator<Item = Condition<'_>> {
        list(&self.0["status"]["conditions"]).iter().map(Condition)
    }

    /// The condition of that type.
    pub fn condition(&self, kind: &str) -> Option<Condition<'_>> {
        self.conditions().find(|condition| condition.kind() == kind)
    }

    /// The condition of that type, if its status is `True`.
    pub fn true_condition(&self, kind: &str) -> Option<Condition<'_>> {
        self.condition(kind).filter(|it| it.is_true())
    }

    /// Sets the value at a path of keys, making maps on the way.
    pub fn set(&mut self, path: &[&str], value: impl Into<Value>) {
        let slot = path.iter().fold(&mut self.0, |parent, key| {
            if !parent.is_object() {
                *parent = Value::Object(Map::new());
            }
            &mut parent[*key]
        });
        *slot = value.into();
    }

    /// Removes and returns the value at a path of keys.
    pub fn remove(&mut self, path: &[&str]) -> Option<Value> {
        let (last, parents) = path.split_last()?;
        let parent = (parents.iter()).try_fold(&mut self.0, Value::get_mut)?;
        parent.as_object_mut()?.remove(*last)
    }

    /// Sets a label.
    pub fn set_label(&mut self, key: &str, value: &str) {
        self.set(&["metadata", "labels", key], value);
    }

    /// Sets an annotation.
    pub fn set_annotation(&mut self, key: &str, value: &str) {
        self.set(&["metadata", "annotations", key], value);
    }

    /// Sets the namespace; the empty string removes it.
    pub fn set_namespace(&mut self, namespace: &str) {
        if namespace.is_empty() {
            self.remove(&["metadata", "namespace"]);
        } else {
            self.set(&["metadata", "namespace"], namespace);
        }
    }
}

impl<'a> Condition<'a> {
    /// `type`.
    pub fn kind(self) -> &'a str {
        text(&self.0["type"])
    }

    /// Whether `status` is `True`.
    pub fn is_true(self) -> bool {
        self.0["status"] == "True"
    }

    /// Whether `status` is `False`.
    pub fn is_false(self) -> bool {
        self.0["status"] == "False"
    }

    /// `reason`.
    pub fn reason(self) -> &'a str {
        text(&self.0["reason"])
    }

    /// `lastUpdateTime`, or else `lastTransitionTime`.
    pub fn updated(self) -> Option<jiff::Timestamp> {
        let time = |field: &str| text(&self.0[field]).parse().ok();
        time("lastUpdateTime").or_else(|| time("lastTransitionTime"))
    }

    /// `observedGeneration`.
    pub fn observed_generation(self) -> Option<i64> {
        self.0["observedGeneration"].as_i64()
    }

    /// The message, else the reason, else the type and status.
    pub fn explanation(self) -> String {
        match (text(&self.0["message"]), self.reason()) {
            ("", "") => format!("{}={}", self.kind(), text(&self.0["status"])),
            ("", reason) => reason.to_owned(),
            (message, _) => message.to_owned(),
        }
    }
}

/// The string in `value`, or the empty string.
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// The items in `value`, or none.
pub fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// The keys and values in `value`, or none.
pub fn entries(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

/// Merges `from` into `into`, map by map. Unlike in a merge patch, a null is kept as a value.
pub fn deep_merge(into: &mut Value, from: &Value) {
    match (into, from) {
        (Value::Object(into), Value::Object(from)) => {
            for (key, value) in from {
                deep_merge(into.entry(key).or_insert(Value::Null), value);
            }
        }
        (into, from) => into.clone_from(from),
    }
}

impl schemars::JsonSchema for Object {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        "Object".into()
    }

    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        schemars::json_schema!({
            "type": "object",
            "x-kubernetes-preserve-unknown-fields": true,
            "required": ["apiVersion", "kind", "metadata"],
            "properties": {
                "apiVersion": {"type": "string", "pattern": "^([a-z0-9.-]+/)?[a-zA-Z0-9]+$", "description": "The API group and version."},
                "kind": {"type": "string", "pattern": "^[a-zA-Z0-9-]+$", "description": "The kind."},
                "metadata": {
                    "type": "object",
                    "description": "The metadata, with the namespace if the kind has one.",
                    "x-kubernetes-preserve-unknown-fields": true,
                    "required": ["name"],
                    "properties": {"name": {"type": "string", "minLength": 1, "description": "The name."}},
                },
            },
        })
    }
}
