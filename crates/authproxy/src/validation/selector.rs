//! Validates a `workloadSelector`.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{LabelSelector, LabelSelectorRequirement};

use super::{FieldErrors, syntax};
use crate::api::WorkloadSelector;

const AT: &str = "spec.workloadSelector";

impl FieldErrors {
    pub(super) fn workload_selector(&mut self, it: &WorkloadSelector) {
        if it.group_kind().is_none() {
            let message = format!(
                "{:?} is none of Deployment, StatefulSet, DaemonSet, ReplicaSet, Job, CronJob and Pod",
                it.kind
            );
            self.add(format!("{AT}.kind"), message);
        }
        match (it.name.is_empty(), &it.selector) {
            (true, None) => self.add(AT, "needs either name or selector"),
            (false, Some(_)) => self.add(AT, "cannot have both name and selector"),
            _ => {}
        }
        if let Some(selector) = &it.selector {
            self.label_selector(selector);
        }
    }

    pub(super) fn selector_change(&mut self, new: &WorkloadSelector, old: &WorkloadSelector) {
        let terms = |it: &WorkloadSelector| {
            let it = it.selector.clone()?;
            let labels = it.match_labels.unwrap_or_default();
            Some((labels, it.match_expressions.unwrap_or_default()))
        };
        for (field, is_same) in [
            ("kind", new.kind == old.kind),
            ("name", new.name == old.name),
            ("selector", terms(new) == terms(old)),
        ] {
            if !is_same {
                let message = "cannot be changed; make another AuthProxyWorkload";
                self.add(format!("{AT}.{field}"), message);
            }
        }
    }

    fn label_selector(&mut self, selector: &LabelSelector) {
        for (key, value) in selector.match_labels.iter().flatten() {
            self.label(&format!("{AT}.selector.matchLabels"), key, [value]);
        }
        for (index, it) in selector.match_expressions.iter().flatten().enumerate() {
            self.requirement(&format!("{AT}.selector.matchExpressions[{index}]"), it);
        }
    }

    fn requirement(&mut self, at: &str, it: &LabelSelectorRequirement) {
        let values = it.values.as_deref().unwrap_or_default();
        self.label(at, &it.key, values);
        let operator = it.operator.as_str();
        let message = match (operator, values) {
            ("In" | "NotIn", [_, ..]) | ("Exists" | "DoesNotExist", []) => return,
            ("In" | "NotIn", _) => format!("{operator} needs values"),
            ("Exists" | "DoesNotExist", _) => format!("{operator} takes no values"),
            _ => format!("{operator:?} is none of In, NotIn, Exists and DoesNotExist"),
        };
        self.add(at, message);
    }

    fn label<'a>(&mut self, at: &str, key: &str, values: impl IntoIterator<Item = &'a String>) {
        if !syntax::is_label_key(key) {
            self.add(at, format!("{key:?} cannot be a label's key"));
        }
        for value in values.into_iter().filter(|it| !syntax::is_label_value(it)) {
            self.add(at, format!("{value:?} cannot be a label's value"));
        }
    }
}
