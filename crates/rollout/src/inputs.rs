//! Which ConfigMaps and Secrets a workload uses.

use std::collections::BTreeMap;

use serde_json::Value;
use windlass_engine::{
    GroupKind, Object, ObjectId,
    kinds::{self, CONFIG_MAP, SECRET},
    object::list,
};

/// Names more inputs, as `ConfigMap/a,Secret/b`.
const INPUTS_ANNOTATION: &str = "windlass.dev/inputs";
const SWITCH: &str = "windlass.dev/rollout";

/// A ConfigMap or Secret that a workload uses.
#[derive(Clone, Debug, PartialEq)]
pub struct Input {
    /// Which.
    pub id: ObjectId,
    /// Pods start without it.
    pub is_optional: bool,
}

/// Whether a workload is never rolled, or a source never rolls one.
pub fn is_opted_out(object: &Object) -> bool {
    [object.annotation(SWITCH), object.label(SWITCH)]
        .into_iter()
        .flatten()
        .any(|value| value.eq_ignore_ascii_case("disabled"))
}

/// The inputs of a Deployment, StatefulSet or DaemonSet, by id. Other kinds have none.
pub fn inputs_of(workload: &Object) -> Vec<Input> {
    if !kinds::is_long_running(workload) || is_opted_out(workload) {
        return Vec::new();
    }
    let mut found: BTreeMap<ObjectId, bool> = BTreeMap::new();
    let mut add = |kind: GroupKind, name: &str, is_optional: bool| {
        *found
            .entry(ObjectId::new(kind, workload.namespace(), name))
            .or_insert(true) &= is_optional;
    };
    for (kind, reference) in references(&workload.0["spec"]["template"]["spec"]) {
        if let Some(name) = reference["name"]
            .as_str()
            .or(reference["secretName"].as_str())
        {
            add(kind, name, reference["optional"] == true);
        }
    }
    for declared in workload
        .annotation(INPUTS_ANNOTATION)
        .unwrap_or_default()
        .split(',')
    {
        match declared.trim().split_once('/') {
            Some((kind, name)) if kind.eq_ignore_ascii_case("ConfigMap") => {
                add(CONFIG_MAP, name, true)
            }
            Some((kind, name)) if kind.eq_ignore_ascii_case("Secret") => add(SECRET, name, true),
            _ => {}
        }
    }
    found
        .into_iter()
        .map(|(id, is_optional)| Input { id, is_optional })
        .collect()
}

fn references(pod: &Value) -> Vec<(GroupKind, &Value)> {
    fn both<'a>(holder: &'a Value, map: &str, secret: &str) -> [(GroupKind, &'a Value); 2] {
        [(CONFIG_MAP, &holder[map]), (SECRET, &holder[secret])]
    }
    let mut found = Vec::new();
    for volume in list(&pod["volumes"]) {
        let sources = list(&volume["projected"]["sources"]).iter().chain([volume]);
        found.extend(sources.flat_map(|source| both(source, "configMap", "secret")));
    }
    for container in list(&pod["initContainers"])
        .iter()
        .chain(list(&pod["containers"]))
    {
        found.extend(
            list(&container["envFrom"])
                .iter()
                .flat_map(|it| both(it, "configMapRef", "secretRef")),
        );
        found.extend(
            list(&container["env"])
                .iter()
                .flat_map(|it| both(&it["valueFrom"], "configMapKeyRef", "secretKeyRef")),
        );
    }
    found
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn every_way_to_use_a_source_counts_and_one_required_use_makes_it_required() {
        let pod = json!({
            "volumes": [
                {"name": "v", "secret": {"secretName": "mounted"}},
                {"name": "p", "projected": {"sources": [{"configMap": {"name": "projected", "optional": true}}]}},
            ],
            "initContainers": [{"envFrom": [{"configMapRef": {"name": "twice", "optional": true}}]}],
            "containers": [{"env": [{"name": "A", "value": "x"}, {"valueFrom": {"configMapKeyRef": {"name": "twice"}}}]}],
        });
        let mut workload = Object(
            json!({"apiVersion": "apps/v1", "kind": "Deployment", "spec": {"template": {"spec": pod}}}),
        );
        workload.set_annotation(INPUTS_ANNOTATION, " Secret/read-by-api, Pod/no");
        let listed: Vec<String> = inputs_of(&workload)
            .iter()
            .map(|it| format!("{} {}", it.id, it.is_optional))
            .collect();
        assert_eq!(
            listed,
            [
                "ConfigMap projected true",
                "ConfigMap twice false",
                "Secret mounted false",
                "Secret read-by-api true"
            ]
        );
        workload.set_annotation(SWITCH, "disabled");
        assert_eq!(inputs_of(&workload), []);
    }
}
