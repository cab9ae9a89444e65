//! The objects that a workload, or a custom resource that stands for one, names.

use serde_json::Value;

use crate::{GroupKind, Object, ObjectId, kinds};

/// Names more inputs, as `ConfigMap/a,Secret/b`.
const INPUTS_ANNOTATION: &str = "windlass.dev/inputs";

/// Its ConfigMaps and Secrets. Searches the whole spec, so that a pod template counts wherever a kind keeps it.
pub fn mentions(object: &Object) -> Vec<ObjectId> {
    let mut found = Vec::new();
    if kinds::is_workload(object) || !kinds::is_built_in(object.kind_parts().0) {
        search("spec", &object.0["spec"], &mut found);
    }
    let declared = object.annotation(INPUTS_ANNOTATION).unwrap_or_default();
    found.extend(declared.split(',').filter_map(|input| {
        let (kind, name) = input.trim().split_once('/')?;
        Some((source_kind(kind)?, name))
    }));
    let id = |(kind, name)| ObjectId::new(kind, object.namespace(), name);
    found.into_iter().map(id).collect()
}

fn source_kind(word: &str) -> Option<GroupKind> {
    let stem = word.trim_end_matches("KeyRef").trim_end_matches("Ref");
    [kinds::CONFIG_MAP, kinds::SECRET]
        .into_iter()
        .find(|it| it.kind.eq_ignore_ascii_case(stem))
}

fn search<'a>(field: &str, value: &'a Value, found: &mut Vec<(GroupKind, &'a str)>) {
    match value {
        Value::Array(items) => items.iter().for_each(|item| search(field, item, found)),
        Value::Object(map) => {
            let kind = source_kind(field).or_else(|| source_kind(value["kind"].as_str()?));
            found.extend(kind.zip(value["name"].as_str().or(value["secretName"].as_str())));
            map.iter().for_each(|(key, item)| search(key, item, found));
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::{super::infer::tests::object, *};

    #[test]
    fn a_source_is_found_in_any_pod_template_and_in_a_typed_reference() {
        let pod = json!({"spec": {
            "containers": [{"name": "no", "env": [{"valueFrom": {"configMapKeyRef": {"name": "a"}}}]}],
            "volumes": [{"name": "no", "secret": {"secretName": "b"}}],
        }});
        let cron = json!({
            "metadata": {"annotations": {INPUTS_ANNOTATION: "secret/c, Pod/no"}},
            "spec": {"jobTemplate": {"spec": {"template": pod}}},
        });
        let release = json!({"spec": {"valuesFrom": [{"kind": "Secret", "name": "d"}]}});
        let found = [
            object("batch/v1/CronJob", "n/x", cron),
            object("helm.toolkit.fluxcd.io/v2/HelmRelease", "n/x", release),
        ];
        let found = Vec::from_iter(found.iter().flat_map(mentions).map(|id| id.to_string()));
        let expected = ["ConfigMap n/a", "Secret n/b", "Secret n/c", "Secret n/d"];
        assert_eq!(found, expected);
    }
}
