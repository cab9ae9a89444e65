//! The pods that must not start without an answer from the webhook, as conditions for the API server.
//!
//! The API server sees a pod and its direct owners, but not their labels or their own owners. So a
//! condition holds for each pod that an AuthProxyWorkload could select, and that lacks its proxy.

use std::collections::BTreeSet;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{LabelSelector, LabelSelectorRequirement};
use serde_json::json;
use windlass_engine::kinds;

use crate::{Proxy, UNSERVED_NAMESPACES, api::WorkloadSelector};

/// With [`LONGEST_LABEL_TEST`], this keeps an expression within the API server's 100,000 characters.
const PROXIES_PER_CONDITION: usize = 25;
const LONGEST_LABEL_TEST: usize = 2500;
/// A longer name is cut in the names of a Deployment's ReplicaSets.
const LONGEST_STEM: usize = 240;

/// The pods that some AuthProxyWorkloads could select.
#[derive(Clone, PartialEq)]
pub(super) struct Requirement {
    pub namespaces: BTreeSet<String>,
    /// In CEL.
    pub condition: String,
}

/// The result does not depend on the order of the proxies, so that replicas agree.
pub(super) fn of<'a>(proxies: impl Iterator<Item = &'a Proxy>) -> Vec<Requirement> {
    let served = proxies.filter(|it| !UNSERVED_NAMESPACES.contains(&it.object.namespace()));
    let mut clauses =
        Vec::from_iter(served.filter_map(|it| Some((it.object.namespace(), clause(it)?))));
    clauses.sort();
    let requirement = |some: &[(&str, String)]| Requirement {
        namespaces: some.iter().map(|(it, _)| (*it).to_owned()).collect(),
        condition: Vec::from_iter(some.iter().map(|(_, it)| it.as_str())).join(" || "),
    };
    let chunks = clauses.chunks(PROXIES_PER_CONDITION);
    chunks.map(requirement).collect()
}

fn clause(proxy: &Proxy) -> Option<String> {
    let namespace = json!(proxy.object.namespace());
    let container = json!(proxy.container_name);
    let is_candidate = is_candidate(&proxy.spec.workload_selector)?;
    let is_injected = ["initContainers", "containers"].map(|list| {
        format!("has(object.spec.{list}) && object.spec.{list}.exists(c, c.name == {container})")
    });
    Some(format!(
        "(request.namespace == {namespace} && ({is_candidate}) && !({}))",
        is_injected.join(" || ")
    ))
}

/// `None` if it selects nothing.
fn is_candidate(selector: &WorkloadSelector) -> Option<String> {
    let (kind, name) = (selector.group_kind()?, selector.name.as_str());
    if name.is_empty() && selector.selector.is_none() {
        return None;
    }
    // A pod's own pods get its proxies too.
    let owned_by = |test: &str| {
        format!(
            "has(object.metadata.ownerReferences) \
             && object.metadata.ownerReferences.exists(o, o.kind == \"Pod\" || {test})"
        )
    };
    Some(if kind == kinds::POD {
        format!("{} || {}", is_selected_pod(selector), owned_by("false"))
    } else if kind == kinds::DEPLOYMENT {
        owned_by(&is_replica_set_of(name))
    } else if kind == kinds::CRON_JOB {
        // A Job that is made from a CronJob by hand can have any name.
        owned_by(r#"o.kind == "Job""#)
    } else if name.is_empty() {
        owned_by(&format!("o.kind == {}", json!(kind.kind)))
    } else {
        let (kind, name) = (json!(kind.kind), json!(name));
        owned_by(&format!("o.kind == {kind} && o.name == {name}"))
    })
}

/// A Deployment names a ReplicaSet after itself, with a dash and a hash that has none.
fn is_replica_set_of(deployment: &str) -> String {
    let is_replica_set = r#"o.kind == "ReplicaSet""#;
    if !(1..=LONGEST_STEM).contains(&deployment.len()) {
        return is_replica_set.to_owned();
    }
    let (stem, dash) = (json!(format!("{deployment}-")), deployment.len());
    format!(r#"{is_replica_set} && o.name.startsWith({stem}) && o.name.lastIndexOf("-") == {dash}"#)
}

fn is_selected_pod(selector: &WorkloadSelector) -> String {
    if !selector.name.is_empty() {
        let name = json!(selector.name);
        return format!("has(object.metadata.name) && object.metadata.name == {name}");
    }
    let test = selector.selector.as_ref().map(has_labels);
    let test = test.filter(|it| (1..=LONGEST_LABEL_TEST).contains(&it.len()));
    test.unwrap_or_else(|| "true".to_owned())
}

fn has_labels(selector: &LabelSelector) -> String {
    let labels = selector.match_labels.iter().flatten();
    let labels = labels.map(|(key, value)| has_label_among(key, std::slice::from_ref(value)));
    let expressions = selector.match_expressions.iter().flatten().map(meets);
    Vec::from_iter(labels.chain(expressions)).join(" && ")
}

fn meets(requirement: &LabelSelectorRequirement) -> String {
    let values = requirement.values.as_deref().unwrap_or_default();
    match requirement.operator.as_str() {
        "In" => has_label_among(&requirement.key, values),
        "NotIn" => format!("!({})", has_label_among(&requirement.key, values)),
        "Exists" => has_label(&requirement.key),
        "DoesNotExist" => format!("!({})", has_label(&requirement.key)),
        _ => "false".to_owned(),
    }
}

fn has_label(key: &str) -> String {
    let key = json!(key);
    format!("has(object.metadata.labels) && {key} in object.metadata.labels")
}

fn has_label_among(key: &str, values: &[String]) -> String {
    let (exists, key, values) = (has_label(key), json!(key), json!(values));
    format!("{exists} && object.metadata.labels[{key}] in {values}")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::samples::proxy;

    #[test]
    fn many_proxies_with_long_selectors_give_conditions_that_the_server_takes() {
        let long = |n: usize| {
            let values = Vec::from_iter((0..n * 10).map(|it| format!("value-{it}")));
            let terms = json!([{"key": "tier", "operator": "In", "values": values}]);
            let selector =
                json!({"kind": "Pod", "name": null, "selector": {"matchExpressions": terms}});
            proxy(&format!("db{n}"), json!({"workloadSelector": selector}))
        };
        let proxies = Vec::from_iter((1..=60).map(long));
        let conditions =
            |all: Vec<Requirement>| Vec::from_iter(all.into_iter().map(|it| it.condition));
        let forwards = conditions(of(proxies.iter()));
        assert_eq!(forwards.len(), 3);
        assert!(forwards.iter().all(|it| it.len() < 100_000));
        assert_eq!(forwards, conditions(of(proxies.iter().rev())));
    }
}
