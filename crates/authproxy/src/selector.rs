//! Matches workloads against a `workloadSelector`.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{LabelSelector, LabelSelectorRequirement};
use windlass_engine::{GroupKind, Object};

use crate::{api::WorkloadSelector, workloads::KINDS};

impl WorkloadSelector {
    /// The kind, if it is supported. As in the original, what follows a dot plays no part.
    pub(crate) fn group_kind(&self) -> Option<GroupKind> {
        let bare = self.kind.split('.').next()?;
        KINDS.into_iter().find(|it| it.kind == bare)
    }

    /// Whether the object has the name and the labels. With neither given, nothing has.
    pub(crate) fn matches(&self, object: &Object) -> bool {
        match (self.name.as_str(), &self.selector) {
            ("", None) => false,
            ("", Some(labels)) => has_labels(object, labels),
            (name, labels) => {
                name == object.name() && labels.iter().all(|it| has_labels(object, it))
            }
        }
    }
}

fn has_labels(object: &Object, selector: &LabelSelector) -> bool {
    let mut labels = selector.match_labels.iter().flatten();
    let mut expressions = selector.match_expressions.iter().flatten();
    labels.all(|(key, value)| object.label(key) == Some(value))
        && expressions.all(|it| meets(object, it))
}

/// A malformed requirement is met by nothing.
fn meets(object: &Object, requirement: &LabelSelectorRequirement) -> bool {
    let label = object.label(&requirement.key);
    let values = requirement.values.as_deref().unwrap_or_default();
    let is_listed = || values.iter().any(|it| label == Some(it));
    match (requirement.operator.as_str(), values) {
        ("In", _) => is_listed(),
        ("NotIn", [_, ..]) => !is_listed(),
        ("Exists", []) => label.is_some(),
        ("DoesNotExist", []) => label.is_none(),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::samples::proxy;

    /// The names of those that are selected, with the kind where it is not Deployment.
    fn selected(mut selector: Value) -> Vec<String> {
        selector["name"] = selector["name"].take();
        let proxy = proxy("db", json!({"workloadSelector": selector}));
        let candidates = [
            ("apps/v1", "Deployment", "shop", "bare", json!({})),
            (
                "apps/v1",
                "Deployment",
                "shop",
                "web",
                json!({"tier": "front", "team": "a"}),
            ),
            (
                "apps/v1",
                "Deployment",
                "shop",
                "api",
                json!({"tier": "back"}),
            ),
            (
                "apps/v1",
                "Deployment",
                "bank",
                "web",
                json!({"tier": "front"}),
            ),
            (
                "other.example/v1",
                "Deployment",
                "shop",
                "web",
                json!({"tier": "front"}),
            ),
            ("apps/v1", "StatefulSet", "shop", "web", json!({})),
            (
                "v1",
                "Pod",
                "shop",
                "web",
                json!({"tier": "front", "team": "a"}),
            ),
            ("v1", "Pod", "shop", "api", json!({"tier": "back"})),
            ("v1", "Pod", "bank", "web", json!({"tier": "front"})),
        ];
        let objects = candidates.map(|(version, kind, namespace, name, labels)| {
            let metadata = json!({"namespace": namespace, "name": name, "labels": labels});
            Object(json!({"apiVersion": version, "kind": kind, "metadata": metadata}))
        });
        let selected = objects.iter().filter(|it| proxy.selects(it));
        let label =
            |it: &Object| format!("{} {}", it.kind().kind, it.name()).replace("Deployment ", "");
        selected.map(label).collect()
    }

    #[test]
    fn a_name_selects_one_object_of_the_kind_in_the_namespace() {
        for (kind, name, expected) in [
            ("Deployment", "web", &["web"][..]),
            ("Deployment", "bare", &["bare"]),
            ("Deployment.v1.apps", "web", &["web"]),
            ("Deployment.apps", "web", &["web"]),
            ("Pod", "web", &["Pod web"]),
            ("Deployment", "", &[]),
            ("deployment", "web", &[]),
            ("", "web", &[]),
        ] {
            assert_eq!(selected(json!({"kind": kind, "name": name})), expected);
        }
    }

    #[test]
    fn labels_select_as_in_kubernetes() {
        let term = |operator: &str, values: &[&str]| json!({"matchExpressions": [{"key": "tier", "operator": operator, "values": values}]});
        let front = json!({"matchLabels": {"tier": "front"}});
        for (kind, selector, expected) in [
            ("Deployment", json!({}), &["bare", "web", "api"][..]),
            ("Deployment", front.clone(), &["web"]),
            ("Pod", front.clone(), &["Pod web"]),
            ("StatefulSet", front.clone(), &[]),
            ("", front, &[]),
            (
                "Deployment",
                json!({"matchLabels": {"tier": "back", "team": "a"}}),
                &[],
            ),
            ("Deployment", term("In", &["front", "edge"]), &["web"]),
            ("Pod", term("In", &["front"]), &["Pod web"]),
            ("", term("In", &["front"]), &[]),
            ("Deployment", term("NotIn", &["front"]), &["bare", "api"]),
            ("Deployment", term("Exists", &[]), &["web", "api"]),
            ("Deployment", term("DoesNotExist", &[]), &["bare"]),
            ("Deployment", term("NotIn", &[]), &[]),
            ("Deployment", term("Like", &["front"]), &[]),
        ] {
            assert_eq!(
                selected(json!({"kind": kind, "selector": selector})),
                expected
            );
        }
    }
}
