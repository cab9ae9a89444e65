//! A Kubernetes object as JSON, and where the API server keeps it.

use std::{fmt, ops::Deref};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// A manifest, or a live object.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Object(pub Value);

impl Deref for Object {
    type Target = Value;

    fn deref(&self) -> &Value {
        &self.0
    }
}

impl fmt::Display for Object {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.text("/kind"), self.name())
    }
}

impl Object {
    /// A copy with a JSON merge patch applied.
    pub fn with(&self, patch: Value) -> Self {
        let mut copy = self.clone();
        merge(&mut copy.0, patch);
        copy
    }

    pub fn annotated(&self, key: &str, value: &str) -> Self {
        self.with(json!({"metadata": {"annotations": {key: value}}}))
    }

    pub fn labelled(&self, key: &str, value: &str) -> Self {
        self.with(json!({"metadata": {"labels": {key: value}}}))
    }

    pub fn owned_by(&self, live: &Self) -> Self {
        self.with(json!({"metadata": {"ownerReferences": [{
            "apiVersion": live["apiVersion"],
            "kind": live["kind"],
            "name": live.name(),
            "uid": live.uid(),
            "controller": true,
        }]}}))
    }

    /// The string at a JSON pointer, or an empty one.
    pub fn text(&self, pointer: &str) -> &str {
        self.pointer(pointer).and_then(Value::as_str).unwrap_or("")
    }

    /// The array at a JSON pointer, or an empty one.
    pub fn list(&self, pointer: &str) -> &[Value] {
        let array = self.pointer(pointer).and_then(Value::as_array);
        array.map_or(&[], Vec::as_slice)
    }

    pub fn name(&self) -> &str {
        self.text("/metadata/name")
    }

    pub fn uid(&self) -> &str {
        self.text("/metadata/uid")
    }

    /// The name of the Component that owns it, or an empty one.
    pub fn owner(&self) -> &str {
        self.text("/metadata/labels/windlass.dev~1component")
    }

    pub fn is_terminating(&self) -> bool {
        !self.text("/metadata/deletionTimestamp").is_empty()
    }

    /// Whether the condition of that type is `True`.
    pub fn is(&self, condition: &str) -> bool {
        let mut conditions = self.list("/status/conditions").iter();
        conditions.any(|found| found["type"] == condition && found["status"] == "True")
    }

    /// The condition of that type, or an empty one.
    pub fn condition(&self, condition: &str) -> Self {
        let mut conditions = self.list("/status/conditions").iter();
        let found = conditions.find(|found| found["type"] == condition);
        Self(found.cloned().unwrap_or_default())
    }

    /// Whether the status describes the latest spec.
    pub fn is_observed(&self) -> bool {
        self["status"]["observedGeneration"] == self["metadata"]["generation"]
    }

    #[track_caller]
    pub fn assert_says(&self, words: &[&str]) {
        let message = self.text("/message");
        let says = words.iter().all(|word| message.contains(word));
        assert!(says, "{message:?} lacks some of {words:?}");
    }

    /// Each of `words` is somewhere in it.
    #[track_caller]
    pub fn assert_holds(&self, words: &[&str]) {
        let text = self.0.to_string();
        assert!(
            words.iter().all(|it| text.contains(it)),
            "{text} lacks some of {words:?}"
        );
    }

    pub fn collection_path(&self) -> String {
        let namespace = self.text("/metadata/namespace");
        collection_path(self.text("/apiVersion"), self.text("/kind"), namespace)
    }

    pub fn path(&self) -> String {
        format!("{}/{}", self.collection_path(), self.name())
    }
}

fn merge(target: &mut Value, patch: Value) {
    match (target, patch) {
        (Value::Object(fields), Value::Object(patch)) => {
            for (key, value) in patch {
                if value.is_null() {
                    fields.remove(&key);
                } else {
                    merge(fields.entry(key).or_insert(json!({})), value);
                }
            }
        }
        (target, patch) => *target = patch,
    }
}

pub fn plural(kind: &str) -> String {
    let kind = kind.to_lowercase();
    match kind.strip_suffix('y') {
        Some(stem) => format!("{stem}ies"),
        None if kind.ends_with('s') => format!("{kind}es"),
        None => format!("{kind}s"),
    }
}

fn collection_path(api_version: &str, kind: &str, namespace: &str) -> String {
    let root = if api_version == "v1" { "api" } else { "apis" };
    match namespace {
        "" => format!("/{root}/{api_version}/{}", plural(kind)),
        _ => format!(
            "/{root}/{api_version}/namespaces/{namespace}/{}",
            plural(kind)
        ),
    }
}

/// Objects of one kind, as a list or a watch asks for them.
#[derive(Clone, Debug)]
pub struct Selection {
    pub api_version: String,
    pub kind: String,
    /// Ends in a query, so that more parameters can follow.
    pub url: String,
}

impl Selection {
    /// An empty namespace stands for all of them.
    pub fn all(api_version: &str, kind: &str, namespace: &str) -> Self {
        Self {
            api_version: api_version.into(),
            kind: kind.into(),
            url: format!("{}?", collection_path(api_version, kind, namespace)),
        }
    }

    pub fn labelled(mut self, key: &str, value: &str) -> Self {
        self.url += &format!("&labelSelector={key}%3D{value}");
        self
    }
}

impl From<&Object> for Selection {
    fn from(object: &Object) -> Self {
        let mut selection = Self::all(
            object.text("/apiVersion"),
            object.text("/kind"),
            object.text("/metadata/namespace"),
        );
        selection.url += &format!("&fieldSelector=metadata.name%3D{}", object.name());
        selection
    }
}
