//! The built-in blueprint that puts the operator in a cluster.

mod access;
mod census;
mod controllers;
mod deployment;
pub mod removal;
pub mod sandbox;

use serde_json::{Value, json};
use windlass_component::{
    api::{Blueprint, ComponentSpec, Declaration},
    names::{self, SYSTEM_NAMESPACE},
};
use windlass_engine::Object;

pub use self::controllers::{Controller, Controllers};
use self::deployment::deployment;

/// The tag that `cargo xtask image` gives. No public registry can answer for it.
pub const DEFAULT_IMAGE: &str = concat!("localhost/windlass:", env!("CARGO_PKG_VERSION"));
pub const BLUEPRINT: &str = SYSTEM_NAMESPACE;
/// Tells these records from those of a user's blueprint of the same name.
const ORIGIN: &str = "windlass install";
/// The name of the ServiceAccount and of the Deployment.
const OPERATOR: &str = "windlass-operator";

/// It lacks the namespace and the Component CRD, which every run makes and no inventory holds.
pub fn blueprint(controllers: &Controllers, image: &str) -> Blueprint {
    let component = |name: &str, after: Option<&str>, objects| Declaration {
        name: name.to_owned(),
        spec: ComponentSpec {
            depends_on: Vec::from_iter(after.map(|it| names::record(BLUEPRINT, it))),
            objects,
            ..ComponentSpec::default()
        },
    };
    let workloads = vec![deployment(controllers, image)];
    Blueprint {
        name: BLUEPRINT.to_owned(),
        origin: ORIGIN.to_owned(),
        default_namespace: None,
        components: vec![
            component("access", None, access::objects(controllers)),
            component("operator", Some("access"), workloads),
        ],
    }
}

/// All that an installation consists of, in an order in which it can be applied.
pub fn manifests(controllers: &Controllers, image: &str) -> Vec<Object> {
    let components = blueprint(controllers, image).components.into_iter();
    let groundwork = [namespace()].into_iter().chain(controllers.crds());
    groundwork
        .chain(components.flat_map(|it| it.spec.objects))
        .collect()
}

fn namespace() -> Object {
    Object(json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": SYSTEM_NAMESPACE}}))
}

fn labels() -> Value {
    json!({"app.kubernetes.io/name": "windlass", "app.kubernetes.io/component": "operator"})
}

fn object(api_version: &str, kind: &str, namespace: &str, name: &str) -> Object {
    let metadata = json!({"name": name, "labels": labels()});
    let mut object = Object(json!({"apiVersion": api_version, "kind": kind, "metadata": metadata}));
    object.set_namespace(namespace);
    object
}
