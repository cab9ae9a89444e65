//! AuthProxyWorkloads and pods for unit tests.

use std::sync::Arc;

use serde_json::{Value, json};
use windlass_engine::Object;

use crate::Proxy;

pub(crate) const ORDERS: &str = "acme:europe-west4:orders";
pub(crate) const STOCK: &str = "acme:europe-west4:stock";

/// A valid AuthProxyWorkload in the namespace `shop`, with a merge patch applied to its spec.
pub(crate) fn declared(name: &str, patch: Value) -> Object {
    let mut spec = json!({
        "workloadSelector": {"kind": "Deployment", "name": "web"},
        "instances": [{"connectionString": ORDERS, "portEnvName": format!("PORT_{name}")}],
    });
    json_patch::merge(&mut spec, &patch);
    Object(json!({
        "apiVersion": "cloudsql.cloud.google.com/v1",
        "kind": "AuthProxyWorkload",
        "metadata": {"name": name, "namespace": "shop", "generation": 1},
        "spec": spec,
    }))
}

pub(crate) fn read(object: Object) -> Proxy {
    Proxy::read(Arc::new(object)).unwrap()
}

pub(crate) fn proxy(name: &str, patch: Value) -> Proxy {
    read(declared(name, patch))
}

/// The patch that sets `authProxyContainer`.
pub(crate) fn settings(settings: Value) -> Value {
    json!({"authProxyContainer": settings})
}

/// The patch that sets `instances`. One without a connection string is [`ORDERS`].
pub(crate) fn instances(mut instances: Value) -> Value {
    for instance in instances.as_array_mut().unwrap() {
        let fields = instance.as_object_mut().unwrap();
        fields.entry("connectionString").or_insert(ORDERS.into());
    }
    json!({"instances": instances})
}

/// A pod whose container `app` listens on 3000.
pub(crate) fn pod() -> Object {
    Object(json!({
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": "web-1", "namespace": "shop"},
        "spec": {"containers": [{"name": "app", "image": "web:3", "ports": [{"containerPort": 3000}]}]},
    }))
}
