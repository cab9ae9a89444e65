//! Builders of objects and records for the unit tests.

use serde_json::{Value, json};
use windlass_api::{Component, ComponentSpec, names::BLUEPRINT_LABEL};
use windlass_engine::Object;

use crate::store::Record;

/// An object named `apiVersion Kind [namespace/]name`, whose UID is its name.
pub fn object(id: &str, rest: Value) -> Object {
    let [api_version, kind, path] = id.split(' ').collect::<Vec<_>>()[..] else {
        panic!("{id}")
    };
    let (namespace, name) = path.split_once('/').unwrap_or(("", path));
    let mut object = Object(rest);
    object.set(&["apiVersion"], api_version);
    object.set(&["kind"], kind);
    object.set(&["metadata", "name"], name);
    object.set(&["metadata", "uid"], name);
    object.set_namespace(namespace);
    object
}

pub fn plain(id: &str) -> Object {
    object(id, json!({}))
}

pub fn annotated(id: &str, key: &str, value: &str) -> Object {
    object(id, json!({"metadata": {"annotations": {key: value}}}))
}

pub fn config_map(name: &str) -> Object {
    plain(&format!("v1 ConfigMap n/{name}"))
}

/// A record of no blueprint.
pub fn record(name: &str, objects: Vec<Object>) -> Record {
    let spec = ComponentSpec {
        objects,
        ..Default::default()
    };
    Record::new(Component::new(name, spec))
}

/// A Component of the blueprint `b`, as the server would show it.
pub fn component(name: &str, rest: Value) -> Object {
    let mut component = object(&format!("windlass.dev/v1alpha1 Component {name}"), rest);
    component.set_label(BLUEPRINT_LABEL, "b");
    component.set(&["metadata", "generation"], 2);
    if component.0["spec"].is_null() {
        component.set(&["spec"], json!({}));
    }
    component
}

/// The record of such a Component.
pub fn stored(name: &str, rest: Value) -> Record {
    Record::new(serde_json::from_value(component(name, rest).0).unwrap())
}

pub fn depending(name: &str, on: &[&str]) -> Record {
    stored(name, json!({"spec": {"dependsOn": on}}))
}
