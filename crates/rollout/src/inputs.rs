//! Finds the ConfigMaps and Secrets that a workload uses.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;
use windlass_engine::{
    GroupKind, Object, ObjectId,
    kinds::{self, CONFIG_MAP, SECRET},
    object::list,
};

use crate::Source;

/// Names more inputs, as `ConfigMap/a,Secret/b`.
const INPUTS_ANNOTATION: &str = "windlass.dev/inputs";
const SWITCH: &str = "windlass.dev/rollout";

/// A ConfigMap or Secret that a workload uses.
#[derive(Clone, Debug, PartialEq)]
pub struct Input {
    /// The ConfigMap or Secret.
    pub id: ObjectId,
    /// Pods start without it.
    pub is_optional: bool,
    /// The keys that count. `None` stands for all.
    pub keys: Option<BTreeSet<String>>,
    /// It counts only if it is annotated as a match.
    pub needs_match: bool,
    /// The keys without which no pod starts.
    pub required_keys: BTreeSet<String>,
}

impl Input {
    /// All of a source that pods can start without.
    pub(crate) fn named(id: ObjectId) -> Self {
        Self {
            id,
            is_optional: true,
            keys: None,
            needs_match: false,
            required_keys: BTreeSet::new(),
        }
    }

    /// Whether a source has every key that a pod needs in order to start.
    pub fn is_met_by(&self, source: &Source) -> bool {
        self.required_keys.iter().all(|key| source.has(key))
    }

    /// A digest of what counts of a source, unless the source never causes a rollout.
    pub fn digest(&self, source: &Source) -> Option<String> {
        let is_match = source.head.annotation("reloader.stakater.com/match") == Some("true");
        let is_ignored = (source.head.annotation("reloader.stakater.com/ignore"))
            .is_some_and(|it| it.eq_ignore_ascii_case("true"));
        let counts = !is_opted_out(&source.head) && !is_ignored && (is_match || !self.needs_match);
        counts.then(|| match &self.keys {
            Some(keys) => source.digest_of(keys),
            None => source.digest.clone(),
        })
    }

    fn also(&mut self, other: Self) {
        self.is_optional &= other.is_optional;
        self.required_keys.extend(other.required_keys);
        let both = self.keys.take().zip(other.keys);
        self.keys = both.map(|(own, other)| &own | &other);
    }
}

fn is_switched(object: &Object, to: &str) -> bool {
    let is_set = |value: Option<&str>| value.is_some_and(|it| it.eq_ignore_ascii_case(to));
    is_set(object.annotation(SWITCH)) || is_set(object.label(SWITCH))
}

/// Whether a workload is never rolled, or a source never rolls one.
pub fn is_opted_out(object: &Object) -> bool {
    is_switched(object, "disabled")
}

/// The inputs of a Deployment, StatefulSet or DaemonSet, by id. Other kinds have none.
pub fn inputs_of(workload: &Object) -> Vec<Input> {
    match kinds::is_long_running(workload) && !is_opted_out(workload) {
        true => referenced(workload),
        false => Vec::new(),
    }
}

/// The ConfigMaps and Secrets that a pod names.
pub fn inputs_of_pod(pod: &Object) -> Vec<Input> {
    referenced(pod)
}

/// The pod template of a workload.
pub(crate) fn template(workload: &Object) -> &Value {
    match workload.kind_parts() {
        ("", "Pod") => &workload.0,
        ("batch", "CronJob") => &workload.0["spec"]["jobTemplate"]["spec"]["template"],
        _ => &workload.0["spec"]["template"],
    }
}

pub(crate) fn referenced(workload: &Object) -> Vec<Input> {
    let id = |kind, name: &str| ObjectId::new(kind, workload.namespace(), name);
    let by_key = is_switched(workload, "used-keys");
    let references = references(&template(workload)["spec"]).into_iter();
    let in_pod = references.filter_map(|(kind, reference)| {
        let name = reference["name"].as_str();
        let name = name.or(reference["secretName"].as_str())?;
        let (is_optional, keys) = (reference["optional"] == true, used_keys(reference));
        Some(Input {
            is_optional,
            keys: keys.clone().filter(|_| by_key),
            required_keys: keys.filter(|_| !is_optional).unwrap_or_default(),
            ..Input::named(id(kind, name))
        })
    });
    let declared = workload.annotation(INPUTS_ANNOTATION).unwrap_or_default();
    let declared = declared.split(',').filter_map(|declared| {
        let (kind, name) = declared.trim().split_once('/')?;
        let kind = [CONFIG_MAP, SECRET]
            .into_iter()
            .find(|it| it.kind.eq_ignore_ascii_case(kind))?;
        Some(Input::named(id(kind, name)))
    });
    let mut found: BTreeMap<ObjectId, Input> = BTreeMap::new();
    for input in in_pod.chain(declared) {
        found
            .entry(input.id.clone())
            .and_modify(|it| it.also(input.clone()))
            .or_insert(input);
    }
    found.into_values().collect()
}

/// The key of a variable, or the items of a volume. Any other reference uses all.
fn used_keys(reference: &Value) -> Option<BTreeSet<String>> {
    let holders = list(&reference["items"]).iter().chain([reference]);
    let keys: BTreeSet<String> = holders
        .filter_map(|it| it["key"].as_str().map(str::to_owned))
        .collect();
    (!keys.is_empty()).then_some(keys)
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
    let containers = list(&pod["initContainers"]).iter();
    for container in containers.chain(list(&pod["containers"])) {
        let sources = list(&container["envFrom"]).iter();
        found.extend(sources.flat_map(|it| both(it, "configMapRef", "secretRef")));
        let values = list(&container["env"]).iter().map(|it| &it["valueFrom"]);
        found.extend(values.flat_map(|it| both(it, "configMapKeyRef", "secretKeyRef")));
    }
    found
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use windlass_engine::digest::Key;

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

    #[test]
    fn on_request_only_the_keys_in_use_count() {
        let variable =
            |name, key| json!({"valueFrom": {"configMapKeyRef": {"name": name, "key": key}}});
        let pod = json!({
            "volumes": [{"configMap": {"name": "part", "items": [{"key": "b"}]}}, {"configMap": {"name": "whole"}}],
            "containers": [{"env": [variable("part", "a"), variable("whole", "a")]}],
        });
        let mut workload = Object(
            json!({"apiVersion": "apps/v1", "kind": "Deployment", "spec": {"template": {"spec": pod}}}),
        );
        let differing = |workload: &Object, change: Value| {
            let [before, after] = [json!({"a": "1", "c": "1"}), change]
                .map(|data| Source::of(&Key::new(b""), &Object(json!({"data": data}))));
            Vec::from_iter(
                inputs_of(workload)
                    .iter()
                    .map(|it| it.digest(&before) != it.digest(&after)),
            )
        };
        assert_eq!(
            differing(&workload, json!({"a": "1", "c": "2"})),
            [true, true]
        );
        workload.set_annotation(SWITCH, "used-keys");
        assert_eq!(
            differing(&workload, json!({"a": "1", "c": "2"})),
            [false, true]
        );
        assert_eq!(
            differing(&workload, json!({"a": "2", "c": "1"})),
            [true, true]
        );
        assert_eq!(
            differing(&workload, json!({"a": "1", "b": "", "c": "1"})),
            [true, true]
        );
    }
}
