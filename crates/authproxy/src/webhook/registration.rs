//! The webhook configurations as they should be. Every default is spelled out, so that they compare equal.

use serde_json::{Value, json};
use windlass_engine::{
    GroupKind, Object, ObjectId, Resource,
    object::{list, text},
    system::SYSTEM_NAMESPACE,
};

use super::{
    probe::{self, Probe},
    required::Requirement,
    rotation::Bundle,
    routes::Route,
};
use crate::WebhookUrl;

const GROUP: &str = "admissionregistration.k8s.io";
pub(super) const MUTATING: GroupKind = GroupKind::known(GROUP, "MutatingWebhookConfiguration");
pub(super) const VALIDATING: GroupKind = GroupKind::known(GROUP, "ValidatingWebhookConfiguration");

const SERVICE: &str = "windlass-webhook";
/// Also leads to pods that are not ready, which they are only once a probe has come through.
const PROBE_SERVICE: &str = "windlass-webhook-probe";
const POD_ENTRY: &str = "pods.proxy.cloudsql.google.com";
/// Numbered. The API server names the entry when it refuses a pod.
const REQUIRED_ENTRY: &str = "pod-needs-cloud-sql-proxy.windlass.dev";
const REQUIRED_CONDITION: &str = "may-lack-a-proxy";
pub(super) const NAMESPACE_LABEL: &str = "kubernetes.io/metadata.name";
/// Lets a finalizer be removed while no replica answers.
const CHANGES_SPEC: &str = "oldObject == null || has(object.spec) != has(oldObject.spec) \
    || (has(object.spec) && object.spec != oldObject.spec)";

pub(super) fn own_id(kind: GroupKind) -> ObjectId {
    ObjectId::new(kind, "", "windlass-authproxy")
}

pub(super) fn configuration(id: &ObjectId, entries: &[Value]) -> Object {
    Object(json!({
        "apiVersion": id.kind.api_version("v1"),
        "kind": id.kind.kind,
        "metadata": {"name": id.name, "labels": {"app.kubernetes.io/managed-by": "windlass"}},
        "webhooks": entries,
    }))
}

/// The names by which the API server calls.
pub(super) fn hosts(url: Option<&WebhookUrl>) -> Vec<String> {
    let services = [SERVICE, PROBE_SERVICE].map(|it| format!("{it}.{SYSTEM_NAMESPACE}.svc"));
    let host = url.map(|url| url.host().to_owned());
    services.into_iter().chain(host).collect()
}

pub(super) fn takes_pods(configuration: &Object) -> bool {
    (configuration.list("/webhooks").iter()).any(|entry| entry["name"] == POD_ENTRY)
}

/// The requirements that a configuration holds.
pub(super) fn requirements(configuration: &Object) -> Vec<Requirement> {
    let entries = configuration.list("/webhooks").iter();
    let required = entries.filter(|it| text(&it["name"]).ends_with(REQUIRED_ENTRY));
    required.map(requirement_of).collect()
}

/// Others may have put expressions and conditions before Windlass's own.
fn requirement_of(entry: &Value) -> Requirement {
    let expressions = list(&entry["namespaceSelector"]["matchExpressions"]).iter();
    let own = expressions.filter(|it| it["key"] == NAMESPACE_LABEL && it["operator"] == "In");
    let namespaces = own.flat_map(|it| list(&it["values"]));
    let mut conditions = list(&entry["matchConditions"]).iter();
    let condition = conditions.find(|it| it["name"] == REQUIRED_CONDITION);
    Requirement {
        namespaces: namespaces.map(|it| text(it).to_owned()).collect(),
        // A server that is too old for conditions drops them.
        condition: (condition.map_or("true", |it| text(&it["expression"]))).to_owned(),
    }
}

pub(super) fn bundle_of(entry: &Value) -> Bundle {
    Bundle::from_ca_bundle(text(&entry["clientConfig"]["caBundle"]))
}

/// The entries of a configuration, each trusting `more` as well.
pub(super) fn also_trusting(configuration: &Object, more: &Bundle) -> Vec<Value> {
    let widened = |entry: &Value| {
        let (bundle, mut entry) = (bundle_of(entry).and(more), Object(entry.clone()));
        entry.set(&["clientConfig", "caBundle"], bundle.to_ca_bundle());
        entry.0
    };
    Vec::from_iter(configuration.list("/webhooks").iter().map(widened))
}

/// Makes the entries of `webhooks`.
pub(super) struct Entries<'a> {
    pub url: Option<&'a WebhookUrl>,
    pub ca_bundle: String,
    pub required: &'a [Requirement],
}

impl Entries<'_> {
    /// Until Windlass is in charge, nothing but its probes is sent to it.
    pub fn mutating(&self, is_in_charge: bool) -> Vec<Value> {
        let mut served = vec![Probe::Service];
        served.extend(is_in_charge.then_some(Probe::Pods));
        let replica = [Probe::Replica];
        let mut entries = vec![
            self.probe("replica.probe.windlass.dev", PROBE_SERVICE, &replica),
            self.probe("service.probe.windlass.dev", SERVICE, &served),
        ];
        if is_in_charge {
            entries.push(self.pods());
            let numbered = self.required.iter().zip(1..);
            entries.extend(numbered.map(|(it, number)| self.required_pods(it, number)));
            entries.push(self.proxies("mauthproxyworkload.kb.io", Route::Defaults));
        }
        entries
    }

    pub fn validating(&self, is_in_charge: bool) -> Vec<Value> {
        let entry = || self.proxies("vauthproxyworkload.kb.io", Route::Validation);
        Vec::from_iter(is_in_charge.then(entry))
    }

    /// It takes every pod, so that a new AuthProxyWorkload counts before the registration has followed it.
    pub fn pods(&self) -> Value {
        let mut entry = self.entry(POD_ENTRY, SERVICE, Route::Pods);
        entry["rules"] = rules("", "pods", &["CREATE"]);
        entry["namespaceSelector"] =
            selector(NAMESPACE_LABEL, "NotIn", &crate::UNSERVED_NAMESPACES);
        entry["failurePolicy"] = "Ignore".into();
        entry["timeoutSeconds"] = 2.into();
        entry
    }

    /// It fails closed. It comes after [`Self::pods`], so a pod that got its proxies there is not sent again.
    fn required_pods(&self, requirement: &Requirement, number: usize) -> Value {
        let mut entry = self.entry(&format!("{number}.{REQUIRED_ENTRY}"), SERVICE, Route::Pods);
        let namespaces = Vec::from_iter(requirement.namespaces.iter().map(String::as_str));
        entry["rules"] = rules("", "pods", &["CREATE"]);
        entry["namespaceSelector"] = selector(NAMESPACE_LABEL, "In", &namespaces);
        entry["matchConditions"] =
            json!([{"name": REQUIRED_CONDITION, "expression": requirement.condition}]);
        entry
    }

    fn proxies(&self, name: &str, route: Route) -> Value {
        let mut entry = self.entry(name, SERVICE, route);
        let Resource { kind, plural, .. } = crate::resource();
        entry["rules"] = rules(&kind.group, &plural, &["CREATE", "UPDATE"]);
        entry["matchConditions"] = json!([{"name": "changes-spec", "expression": CHANGES_SPEC}]);
        entry
    }

    /// It fails closed, so that the prober is told why the call failed.
    fn probe(&self, name: &str, service: &str, probes: &[Probe]) -> Value {
        let mut entry = self.entry(name, service, Route::Probe);
        let values = Vec::from_iter(probes.iter().map(|it| it.label()));
        entry["rules"] = rules("", "configmaps", &["CREATE"]);
        entry["namespaceSelector"] = selector(NAMESPACE_LABEL, "In", &[SYSTEM_NAMESPACE]);
        entry["objectSelector"] = selector(probe::LABEL, "In", &values);
        entry["timeoutSeconds"] = 2.into();
        entry
    }

    fn entry(&self, name: &str, service: &str, route: Route) -> Value {
        let path = route.path();
        let mut client = match self.url {
            Some(url) => json!({"url": format!("{url}{path}")}),
            None => json!({"service": {
                "namespace": SYSTEM_NAMESPACE, "name": service, "port": 443, "path": path,
            }}),
        };
        client["caBundle"] = self.ca_bundle.as_str().into();
        let mut entry = json!({
            "name": name,
            "clientConfig": client,
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "failurePolicy": "Fail",
            "matchPolicy": "Equivalent",
            "namespaceSelector": {},
            "objectSelector": {},
            "timeoutSeconds": 10,
        });
        if !matches!(route, Route::Validation) {
            entry["reinvocationPolicy"] = "Never".into();
        }
        entry
    }
}

fn rules(group: &str, resource: &str, operations: &[&str]) -> Value {
    json!([{
        "apiGroups": [group],
        "apiVersions": ["v1"],
        "resources": [resource],
        "operations": operations,
        "scope": "Namespaced",
    }])
}

fn selector(key: &str, operator: &str, values: &[&str]) -> Value {
    json!({"matchExpressions": [{"key": key, "operator": operator, "values": values}]})
}
