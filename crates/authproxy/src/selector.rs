//! Which workloads a `workloadSelector` means.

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
