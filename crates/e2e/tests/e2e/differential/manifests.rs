//! Random valid manifests. Each is a base, and one choice for each of its kind's options.

use fastrand::Rng;
use serde_json::{Value, json};

use crate::harness::*;

pub const KINDS: [&str; 13] = [
    "Deployment",
    "Deployment",
    "StatefulSet",
    "StatefulSet",
    "DaemonSet",
    "Service",
    "Service",
    "Job",
    "Role",
    "RoleBinding",
    "CustomResourceDefinition",
    "Widget",
    "Widget",
];

/// One thing that a manifest may say, in one of several ways.
pub struct Setting {
    /// The map that gets the fields of a value. With `/-`, the list that gets the value as an item with its name.
    place: String,
    values: Vec<Value>,
    /// Changing it may need a new object.
    pub is_immutable: bool,
}

/// For each setting, which of its values, or none.
pub type Choices = Vec<Option<usize>>;

fn setting(place: &str, values: Value) -> Setting {
    Setting {
        place: place.to_owned(),
        values: values.as_array().unwrap().clone(),
        is_immutable: false,
    }
}

fn immutable(setting: Setting) -> Setting {
    Setting {
        is_immutable: true,
        ..setting
    }
}

impl Setting {
    pub fn choose(&self, rng: &mut Rng) -> Option<usize> {
        rng.usize(..=self.values.len()).checked_sub(1)
    }

    /// Makes the object say this value, and none of the others.
    pub fn put(&self, object: &mut Object, choice: Option<usize>) {
        let (place, is_list) = self
            .place
            .strip_suffix("/-")
            .map_or((&*self.place, false), |it| (it, true));
        let value = choice.map(|it| self.values[it].clone());
        if value.is_none() && object.pointer(place).is_none() {
            return;
        }
        let target =
            place
                .split('/')
                .skip(1)
                .fold(&mut object.0, |it, step| match step.parse::<usize>() {
                    Ok(at) => &mut it[at],
                    Err(_) => &mut it[step],
                });
        if is_list {
            let mut items = target.as_array().cloned().unwrap_or_default();
            items.retain(|it| it["name"] != self.values[0]["name"]);
            *target = Value::from_iter(items.into_iter().chain(value));
        } else {
            let mut fields = target.as_object().cloned().unwrap_or_default();
            fields.retain(|key, _| self.values.iter().all(|it| it.get(key).is_none()));
            fields.extend(value.iter().flat_map(|it| it.as_object().unwrap().clone()));
            *target = fields.into();
        }
    }
}

fn pod_template() -> Vec<Setting> {
    const POD: &str = "/spec/template/spec";
    let of_pod = |place: &str, values| setting(&format!("{POD}{place}"), values);
    let of_main = |place: &str, values| of_pod(&format!("/containers/0{place}"), values);
    let by_field = json!({"fieldRef": {"fieldPath": "metadata.name"}});
    let probe = |it: Value| json!({"livenessProbe": it});
    vec![
        setting(
            "/spec/template/metadata/annotations",
            json!([{"note": "a"}, {"note": "b", "more": "c"}]),
        ),
        of_pod(
            "",
            json!([{"serviceAccountName": "a"}, {"serviceAccountName": "b"}, {"serviceAccount": "c"}]),
        ),
        of_pod(
            "",
            json!([{"nodeSelector": {"a": "1"}}, {"nodeSelector": {"a": "1", "b": "2"}}]),
        ),
        of_pod(
            "",
            json!([{"terminationGracePeriodSeconds": 30}, {"terminationGracePeriodSeconds": 5}]),
        ),
        of_pod(
            "",
            json!([{"dnsPolicy": "None", "dnsConfig": {"nameservers": ["192.0.2.1"]}}, {"dnsPolicy": "Default"}]),
        ),
        of_pod(
            "",
            json!([{"securityContext": {"runAsUser": 1}}, {"securityContext": {"seccompProfile": {"type": "RuntimeDefault"}}}, {"securityContext": {"seccompProfile": {"type": "Localhost", "localhostProfile": "p"}}}]),
        ),
        of_pod(
            "/volumes/-",
            json!([{"name": "v"}, {"name": "v", "emptyDir": {"medium": "Memory"}}, {"name": "v", "configMap": {"name": "m", "optional": true}}, {"name": "v", "hostPath": {"path": "/p"}}]),
        ),
        of_pod(
            "/containers/-",
            json!([{"name": "side", "image": "app.example/side:1"}, {"name": "side", "image": "app.example/side:2", "args": ["a"]}]),
        ),
        of_main(
            "",
            json!([{"args": ["a", "b"]}, {"args": ["b"]}, {"command": ["c"]}]),
        ),
        of_main(
            "",
            json!([{"imagePullPolicy": "IfNotPresent"}, {"imagePullPolicy": "Always"}]),
        ),
        of_main(
            "",
            json!([{"resources": {"limits": {"cpu": "0.5"}}}, {"resources": {"requests": {"cpu": 2}}}, {"resources": {}}]),
        ),
        of_main(
            "",
            json!([
                probe(json!({"httpGet": {"port": 80}})),
                probe(json!({"exec": {"command": ["a"]}, "periodSeconds": 3})),
                probe(json!({"tcpSocket": {"port": 81}}))
            ]),
        ),
        of_main(
            "/env/-",
            json!([{"name": "A", "value": "1"}, {"name": "A", "value": "two"}, {"name": "A", "valueFrom": by_field}]),
        ),
        of_main(
            "/env/-",
            json!([{"name": "B", "value": "1"}, {"name": "B"}]),
        ),
        of_main(
            "/ports/-",
            json!([{"name": "web", "containerPort": 80}, {"name": "web", "containerPort": 81}, {"name": "web", "containerPort": 80, "protocol": "UDP"}]),
        ),
    ]
}

fn strategy(field: &str, other: &str, rolling: Value) -> Setting {
    let values = [
        json!({"type": other}),
        json!({"type": "RollingUpdate"}),
        json!({"rollingUpdate": rolling}),
        json!({}),
    ];
    setting(
        "/spec",
        Value::from_iter(values.map(|it| json!({field: it}))),
    )
}

/// The schema of a Widget's spec.
pub fn widget_schema() -> Value {
    let (text, number) = (json!({"type": "string"}), json!({"type": "integer"}));
    let map = |fields: Value| json!({"type": "object", "properties": fields});
    let mut item =
        map(json!({"name": text, "size": number, "mode": {"type": "string", "default": "plain"}}));
    item["required"] = json!(["name"]);
    let mut spec = map(json!({
        "size": number, "git": map(json!({"url": text})), "oci": map(json!({"url": text})),
        "level": {"type": "integer", "default": 3},
        "auto": map(json!({"heal": {"type": "boolean"}, "prune": {"type": "boolean"}})),
        "parts": {"type": "array", "items": item, "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["name"]},
        "pinned": {"type": "object", "additionalProperties": text, "x-kubernetes-map-type": "atomic"},
        "values": {"type": "object", "x-kubernetes-preserve-unknown-fields": true},
    }));
    spec["x-kubernetes-validations"] = json!([{"rule": "!(has(self.git) && has(self.oci))"}]);
    spec
}

/// The smallest manifest of a kind, which runs no pod, and the settings that it may have.
pub fn model(scene: &Scene, kind: &str, name: &str) -> (Object, Vec<Setting>) {
    let (ns, rbac) = (&scene.ns, "rbac.authorization.k8s.io");
    let workload = |spec: Value| {
        ns.deployment(name)
            .with(json!({"kind": kind, "spec": spec}))
    };
    let of_spec = |values| setting("/spec", values);
    let common = || {
        let mut settings = pod_template();
        settings.push(of_spec(
            json!([{"minReadySeconds": 0}, {"minReadySeconds": 4}]),
        ));
        settings
    };
    let (base, mut settings, more) = match kind {
        "Deployment" => (
            workload(json!({"replicas": 0})),
            common(),
            vec![
                strategy("strategy", "Recreate", json!({"maxSurge": 2})),
                of_spec(json!([{"revisionHistoryLimit": 10}, {"revisionHistoryLimit": 2}])),
            ],
        ),
        "StatefulSet" => (
            workload(json!({"replicas": 0, "serviceName": name})),
            common(),
            vec![
                strategy("updateStrategy", "OnDelete", json!({"partition": 1})),
                immutable(of_spec(
                    json!([{"podManagementPolicy": "Parallel"}, {"podManagementPolicy": "OrderedReady"}]),
                )),
            ],
        ),
        "DaemonSet" => {
            let nowhere = json!({"nodeSelectorTerms": [{"matchExpressions": [{"key": "nowhere", "operator": "Exists"}]}]});
            let affinity = json!({"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": nowhere}});
            let base = workload(json!({})).with_pods(json!({"spec": {"affinity": affinity}}));
            (
                base,
                common(),
                vec![strategy(
                    "updateStrategy",
                    "OnDelete",
                    json!({"maxUnavailable": 2}),
                )],
            )
        }
        "Job" => (
            ns.job(name)
                .with(json!({"spec": {"parallelism": 0, "completions": 1, "backoffLimit": null}})),
            Vec::from_iter(pod_template().into_iter().map(immutable)),
            vec![
                of_spec(json!([{"backoffLimit": 6}, {"backoffLimit": 1}])),
                of_spec(
                    json!([{"activeDeadlineSeconds": 86_400}, {"ttlSecondsAfterFinished": 86_400}]),
                ),
            ],
        ),
        "Service" => (
            ns.service(name)
                .with(json!({"spec": {"ports": [{"name": "main", "port": 443}]}})),
            Vec::new(),
            vec![
                immutable(of_spec(
                    json!([{"clusterIP": "None"}, {"type": "ClusterIP"}, {"type": "NodePort"}, {"type": "NodePort", "externalTrafficPolicy": "Local"}, {"type": "LoadBalancer", "allocateLoadBalancerNodePorts": false}]),
                )),
                of_spec(
                    json!([{"sessionAffinity": "ClientIP"}, {"sessionAffinity": "None"}, {"sessionAffinity": "ClientIP", "sessionAffinityConfig": {"clientIP": {"timeoutSeconds": 5}}}]),
                ),
                of_spec(
                    json!([{"ipFamilyPolicy": "PreferDualStack"}, {"ipFamilyPolicy": "SingleStack"}]),
                ),
                of_spec(
                    json!([{"internalTrafficPolicy": "Local"}, {"publishNotReadyAddresses": true}]),
                ),
                setting("/spec/selector", json!([{"tier": "a"}, {"tier": "b"}])),
                setting(
                    "/spec/ports/-",
                    json!([{"name": "dns", "port": 53}, {"name": "dns", "port": 53, "protocol": "UDP"}, {"name": "dns", "port": 54, "targetPort": "dns"}, {"name": "dns", "port": 53, "targetPort": 5353}]),
                ),
            ],
        ),
        "Role" => {
            let rules = |verbs: Value| json!({"rules": [{"apiGroups": [""], "resources": ["pods"], "verbs": verbs}]});
            let values = json!([rules(json!(["get"])), rules(json!(["get", "list"]))]);
            (
                ns.object(&format!("{rbac}/v1"), kind, name),
                Vec::new(),
                vec![setting("", values)],
            )
        }
        "RoleBinding" => {
            let role = json!({"roleRef": {"apiGroup": rbac, "kind": "Role", "name": "a"}});
            let subjects = ["a", "b"].map(|it| {
                setting(
                    "/subjects/-",
                    json!([{"name": it, "kind": "User"}, {"name": it, "kind": "Group"}]),
                )
            });
            (
                ns.object(&format!("{rbac}/v1"), kind, name).with(role),
                Vec::new(),
                Vec::from(subjects),
            )
        }
        "CustomResourceDefinition" => (
            crd(
                &format!("{name}.{}.example", scene.name),
                "Gadget",
                json!({}),
            ),
            Vec::new(),
            vec![
                setting(
                    "/spec/names",
                    json!([{"shortNames": ["g"]}, {"shortNames": ["g", "gd"]}, {"categories": ["c"]}]),
                ),
                setting(
                    "/spec/names",
                    json!([{"singular": "gadget"}, {"singular": "one"}]),
                ),
                setting(
                    "/spec/versions/0",
                    json!([{"subresources": {"status": {}}}, {"deprecated": true}]),
                ),
                of_spec(
                    json!([{"conversion": {"strategy": "None"}}, {"preserveUnknownFields": false}]),
                ),
            ],
        ),
        _ => (
            scene.new_kind().resource(ns, name),
            Vec::new(),
            vec![
                of_spec(json!([{"git": {"url": "a"}}, {"oci": {"url": "b"}}, {"git": {}}])),
                of_spec(json!([{"level": 3}, {"level": 4}])),
                of_spec(
                    json!([{"auto": {"heal": true}}, {"auto": {"prune": false}}, {"auto": {}}, {"auto": null}]),
                ),
                of_spec(json!([{"pinned": {"a": "1"}}, {"pinned": {"a": "1", "b": "2"}}])),
                of_spec(
                    json!([{"values": {"a": {"b": 1}}}, {"values": {"a": {"c": [1, 2]}}}, {"values": {"a": "text"}}, {"values": {}}]),
                ),
                setting(
                    "/spec/parts/-",
                    json!([{"name": "a"}, {"name": "a", "size": 1}, {"name": "a", "mode": "fancy"}]),
                ),
                setting("/spec/parts/-", json!([{"name": "b", "size": 2}])),
            ],
        ),
    };
    settings.extend(more);
    settings.push(setting(
        "/metadata/labels",
        json!([{"tier": "a"}, {"tier": "b", "team": "c"}]),
    ));
    settings.push(setting(
        "/metadata/annotations",
        json!([{"note": "a"}, {"note": "b"}]),
    ));
    (base, settings)
}
