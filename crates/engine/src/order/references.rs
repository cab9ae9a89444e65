//! The objects that another cannot work without, because it names them.

use serde_json::Value;

use super::mentions;
use crate::{GroupKind, Object, ObjectId, kinds};

const INGRESS: GroupKind = GroupKind::known("networking.k8s.io", "Ingress");
const GATEWAYS: &str = "gateway.networking.k8s.io";
const STORAGE_USERS: &[GroupKind] = &[kinds::CLAIM, kinds::STATEFUL_SET];
const POD_MAKERS: &[GroupKind] = &[
    kinds::POD,
    kinds::DEPLOYMENT,
    kinds::STATEFUL_SET,
    kinds::DAEMON_SET,
    kinds::CRON_JOB,
];

/// The kinds that have no namespace and are named: the field that does it, the kind, and the kinds that have the field.
const CLUSTER_WIDE: &[(&str, GroupKind, &[GroupKind])] = &[
    ("volumeName", kinds::VOLUME, &[kinds::CLAIM]),
    ("storageClassName", kinds::STORAGE_CLASS, STORAGE_USERS),
    (
        "volumeAttributesClassName",
        GroupKind::known("storage.k8s.io", "VolumeAttributesClass"),
        STORAGE_USERS,
    ),
    (
        "priorityClassName",
        GroupKind::known("scheduling.k8s.io", "PriorityClass"),
        POD_MAKERS,
    ),
    (
        "runtimeClassName",
        GroupKind::known("node.k8s.io", "RuntimeClass"),
        POD_MAKERS,
    ),
    (
        "ingressClassName",
        GroupKind::known("networking.k8s.io", "IngressClass"),
        &[INGRESS],
    ),
    (
        "gatewayClassName",
        GroupKind::known(GATEWAYS, "GatewayClass"),
        &[GroupKind::known(GATEWAYS, "Gateway")],
    ),
];

/// Whether pods name objects of this kind in their own namespace.
pub fn is_used_by_pods(kind: &GroupKind) -> bool {
    [
        kinds::CONFIG_MAP,
        kinds::SECRET,
        kinds::CLAIM,
        kinds::SERVICE_ACCOUNT,
    ]
    .contains(kind)
}

/// The kinds whose objects, in any namespace, can name a class or a volume.
pub fn cluster_wide_users(kind: &GroupKind) -> &'static [GroupKind] {
    let found = CLUSTER_WIDE.iter().find(|(_, named, _)| named == kind);
    found.map_or(&[], |(_, _, users)| users)
}

/// Whether [`uses`] can find anything in an object of this kind.
pub fn can_use(object: &Object) -> bool {
    kinds::is_workload(object)
        || !kinds::is_built_in(object.kind_parts().0)
        || [kinds::CLAIM, kinds::SERVICE_ACCOUNT, INGRESS].contains(&object.kind())
}

/// Its [`mentions`], and the claims, volume, account, pull Secrets, certificates and classes that it names.
pub fn uses(object: &Object) -> Vec<ObjectId> {
    if !can_use(object) {
        return Vec::new();
    }
    let mut found = mentions(object);
    for field in ["spec", "imagePullSecrets"] {
        search(object, field, &object.0[field], &mut found);
    }
    found
}

fn search(user: &Object, field: &str, value: &Value, found: &mut Vec<ObjectId>) {
    match value {
        Value::Array(items) => items.iter().for_each(|it| search(user, field, it, found)),
        Value::Object(map) => {
            for (key, item) in map {
                match item.as_str() {
                    Some("") => {}
                    Some(name) => found.extend(named(user, field, key, name)),
                    None => search(user, key, item, found),
                }
            }
        }
        _ => {}
    }
}

/// What the text `name` refers to, where it is the value of `key` in `field`.
fn named(user: &Object, field: &str, key: &str, name: &str) -> Option<ObjectId> {
    let kind = match (field, key) {
        ("persistentVolumeClaim", "claimName") => kinds::CLAIM,
        (_, "serviceAccountName") | ("spec", "serviceAccount") => kinds::SERVICE_ACCOUNT,
        ("imagePullSecrets" | "nodePublishSecretRef", "name")
        | ("tls" | "azureFile", "secretName") => kinds::SECRET,
        _ => {
            let (_, kind, _) = CLUSTER_WIDE.iter().find(|(naming, ..)| *naming == key)?;
            return Some(ObjectId::new(kind.clone(), "", name));
        }
    };
    Some(ObjectId::new(kind, user.namespace(), name))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::{super::infer::tests::object, *};

    #[test]
    fn each_way_to_name_an_object_is_found() {
        let pod = |spec: Value| ("v1/Pod", json!({"spec": spec}));
        let volume = |volume: Value| pod(json!({"volumes": [volume]}));
        let named = json!({"name": "x"});
        let claims = json!([{"spec": {"storageClassName": "x"}}]);
        let cases = [
            (volume(json!({"configMap": named})), "ConfigMap n/x"),
            (
                volume(json!({"projected": {"sources": [{"secret": named}]}})),
                "Secret n/x",
            ),
            (
                volume(json!({"csi": {"nodePublishSecretRef": named}})),
                "Secret n/x",
            ),
            (
                volume(json!({"persistentVolumeClaim": {"claimName": "x"}})),
                "PersistentVolumeClaim n/x",
            ),
            (pod(json!({"imagePullSecrets": [named]})), "Secret n/x"),
            (pod(json!({"serviceAccount": "x"})), "ServiceAccount n/x"),
            (pod(json!({"priorityClassName": "x"})), "PriorityClass x"),
            (
                ("v1/ServiceAccount", json!({"imagePullSecrets": [named]})),
                "Secret n/x",
            ),
            (
                (
                    "apps/v1/StatefulSet",
                    json!({"spec": {"volumeClaimTemplates": claims}}),
                ),
                "StorageClass x",
            ),
            (
                (
                    "v1/PersistentVolumeClaim",
                    json!({"spec": {"volumeName": "x", "storageClassName": ""}}),
                ),
                "PersistentVolume x",
            ),
            (
                (
                    "networking.k8s.io/v1/Ingress",
                    json!({"spec": {"tls": [{"secretName": "x"}]}}),
                ),
                "Secret n/x",
            ),
        ];
        for ((kind, body), expected) in cases {
            let found = uses(&object(kind, "n/user", body));
            assert_eq!(
                Vec::from_iter(found.iter().map(ObjectId::to_string)),
                [expected]
            );
        }
    }
}
