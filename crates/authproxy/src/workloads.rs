//! The seven kinds that can be selected, and the watches of them that the webhook and the controller share.

use serde_json::{Value, json};
use windlass_engine::{GroupKind, Object, ObjectId, Resource, cluster::Query, kinds, object::text};

pub(crate) const KINDS: [GroupKind; 7] = [
    kinds::POD,
    kinds::REPLICA_SET,
    kinds::DEPLOYMENT,
    kinds::STATEFUL_SET,
    kinds::DAEMON_SET,
    kinds::JOB,
    kinds::CRON_JOB,
];

/// The objects of one of [`KINDS`] in a namespace, with no more than is needed of each.
pub(crate) fn query(kind: &GroupKind, namespace: &str) -> Query {
    let all = Query::all(&Resource::built_in(kind.clone())).within(namespace);
    match kind.parts() {
        ("", _) => all.only(&[
            "/spec/containers",
            "/spec/initContainers",
            "/status/phase",
            "/status/conditions",
        ]),
        ("apps", _) => all.only(&["/spec", "/status"]),
        _ => all.metadata(),
    }
}

/// The owners of an object that are of [`KINDS`], each with the UID that it must have.
pub(crate) fn owners(object: &Object) -> impl Iterator<Item = (ObjectId, &str)> {
    object.owner_references().iter().filter_map(|owner| {
        let kind = GroupKind::of(text(&owner["apiVersion"]), text(&owner["kind"]));
        let id = ObjectId::new(kind, object.namespace(), text(&owner["name"]));
        KINDS.contains(&id.kind).then(|| (id, text(&owner["uid"])))
    })
}

/// An object that does not exist yet, with as much as a selector looks at.
pub(crate) fn stub(kind: &GroupKind, namespace: &str, name: &str, labels: &Value) -> Object {
    let metadata = json!({"namespace": namespace, "name": name, "labels": labels});
    Object(json!({"apiVersion": kind.api_version("v1"), "kind": kind.kind, "metadata": metadata}))
}
