//! Infers dependencies between components from their objects, such as a custom resource's on its CRD.

use std::collections::{BTreeMap, HashMap};

use serde_json::Value;

use super::{EdgeKind, links::BackingIndex};
use crate::{
    GroupKind, Object, ObjectId, kinds,
    object::{entries, text},
};

/// A dependency of one component on another, inferred from a pair of their objects.
#[derive(Clone, Debug, PartialEq)]
pub struct InferredEdge<'a> {
    /// The component that needs.
    pub from: &'a str,
    /// The component that is needed.
    pub to: &'a str,
    /// Which object needs which.
    pub reason: String,
    /// How.
    pub tie: EdgeKind,
}

/// The edges from each consumer's component to those of the providers that it needs: one a pair, strongest first.
pub fn infer_edges<'a>(
    providers: &[(&'a str, &Object)],
    consumers: &[(&'a str, &Object)],
) -> Vec<InferredEdge<'a>> {
    let objects: Vec<&Object> = providers.iter().map(|(_, object)| *object).collect();
    let (index, backing_index) = (ProviderIndex::new(&objects), BackingIndex::new(&objects));
    let mut edges: BTreeMap<_, InferredEdge<'a>> = BTreeMap::new();
    for (from, consumer) in consumers.iter().copied() {
        let others = index.needed_by(consumer).into_iter();
        let others = others.map(|at| (EdgeKind::Other, at));
        for (tie, at) in others.chain(backing_index.needed_by(consumer)) {
            let (to, provider) = providers[at];
            if to != from && edges.get(&(from, to)).is_none_or(|known| tie < known.tie) {
                let edge = InferredEdge {
                    from,
                    to,
                    reason: format!("{} needs {}", consumer.id(), provider.id()),
                    tie,
                };
                edges.insert((from, to), edge);
            }
        }
    }
    let mut edges = Vec::from_iter(edges.into_values());
    edges.sort_by_key(|edge| edge.tie);
    edges
}

/// An index of the Namespaces, CRDs, APIServices, classes and webhook backends that other objects may need.
pub(super) struct ProviderIndex<'a> {
    objects: &'a [&'a Object],
    ids: HashMap<ObjectId, usize>,
    crds: HashMap<GroupKind, usize>,
    api_services: HashMap<&'a str, usize>,
    default_class: Option<usize>,
}

impl<'a> ProviderIndex<'a> {
    pub fn new(objects: &'a [&'a Object]) -> Self {
        let numbered = || objects.iter().copied().zip(0..);
        let is_default = |object: &Object| {
            object.annotation("storageclass.kubernetes.io/is-default-class") == Some("true")
        };
        Self {
            objects,
            ids: numbered().map(|(object, at)| (object.id(), at)).collect(),
            crds: numbered()
                .filter_map(|(object, at)| Some((kinds::defined_by(object)?.0, at)))
                .collect(),
            api_services: numbered()
                .filter(|(object, _)| object.is(&kinds::API_SERVICE))
                .map(|(object, at)| (object.text("/spec/group"), at))
                .collect(),
            default_class: objects
                .iter()
                .position(|object| object.is(&kinds::STORAGE_CLASS) && is_default(object)),
        }
    }

    fn needed_by(&self, object: &Object) -> Vec<usize> {
        let namespace = self.find(kinds::NAMESPACE, "", object.namespace());
        let classes = storage_classes(object).filter_map(|class| match class {
            Some(name) => self.find(kinds::STORAGE_CLASS, "", name),
            None => self.default_class,
        });
        namespace
            .into_iter()
            .chain(self.crd_of(object))
            .chain(self.api_service_of(object))
            .chain(classes)
            .chain(self.backends_of(object))
            .chain(self.releases_before(object))
            .collect()
    }

    /// The HelmReleases that a HelmRelease depends on.
    fn releases_before(&self, object: &Object) -> Vec<usize> {
        if object.kind_parts() != ("helm.toolkit.fluxcd.io", "HelmRelease") {
            return Vec::new();
        }
        let find = |release: &Value| {
            let namespace = release["namespace"].as_str().unwrap_or(object.namespace());
            self.find(object.kind(), namespace, text(&release["name"]))
        };
        let releases = object.list("/spec/dependsOn");
        releases.iter().filter_map(find).collect()
    }

    fn find(&self, kind: GroupKind, namespace: &str, name: &str) -> Option<usize> {
        self.ids.get(&ObjectId::new(kind, namespace, name)).copied()
    }

    pub fn crd_of(&self, object: &Object) -> Option<usize> {
        self.crds.get(&object.kind()).copied()
    }

    pub fn api_service_of(&self, object: &Object) -> Option<usize> {
        let (group, _) = object.kind_parts();
        let found = self.api_services.get(group).copied();
        found.filter(|_| !kinds::is_built_in(group))
    }

    /// The Services that a webhook registration or an APIService calls, and the workloads behind them.
    pub fn backends_of(&self, object: &Object) -> Vec<usize> {
        let references: Vec<&Value> = match object.kind_parts() {
            ("apiregistration.k8s.io", "APIService") => vec![&object.0["spec"]["service"]],
            ("admissionregistration.k8s.io", _) => {
                let hooks = object.list("/webhooks").iter();
                hooks.map(|it| &it["clientConfig"]["service"]).collect()
            }
            _ => return Vec::new(),
        };
        let services = references
            .into_iter()
            .filter_map(|it| self.find(kinds::SERVICE, text(&it["namespace"]), text(&it["name"])));
        let with_workloads = |service: usize| {
            (0..self.objects.len()).filter(move |at| {
                *at == service || selects(self.objects[service], self.objects[*at])
            })
        };
        services.flat_map(with_workloads).collect()
    }
}

fn selects(service: &Object, workload: &Object) -> bool {
    let pod = if workload.is(&kinds::POD) {
        &workload.0
    } else {
        &workload.0["spec"]["template"]
    };
    let selector = &service.0["spec"]["selector"];
    kinds::is_workload(workload)
        && workload.namespace() == service.namespace()
        && entries(selector).next().is_some()
        && entries(selector).all(|(key, value)| pod["metadata"]["labels"][key] == *value)
}

/// The class of each claim that an object is or generates. `None` stands for the default class.
fn storage_classes(object: &Object) -> impl Iterator<Item = Option<&str>> {
    let claims = match object.kind_parts() {
        ("", "PersistentVolumeClaim") => std::slice::from_ref(&object.0),
        ("apps", "StatefulSet") => object.list("/spec/volumeClaimTemplates"),
        _ => &[],
    };
    claims
        .iter()
        .map(|it| it["spec"]["storageClassName"].as_str())
}

#[cfg(test)]
pub(crate) mod tests {
    use serde_json::json;

    use super::*;

    pub fn object(kind: &str, name: &str, mut body: Value) -> Object {
        let (api_version, kind) = kind.rsplit_once('/').unwrap();
        let (namespace, name) = name.split_once('/').unwrap_or(("", name));
        (body["apiVersion"], body["kind"], body["metadata"]["name"]) =
            (api_version.into(), kind.into(), name.into());
        let mut object = Object(body);
        object.set_namespace(namespace);
        object
    }

    /// A Namespace, a CRD, its operator, the operator's Service, a webhook and a custom resource.
    pub fn operator() -> [Object; 6] {
        [
            object("v1/Namespace", "op", json!({})),
            object(
                "apiextensions.k8s.io/v1/CustomResourceDefinition",
                "ws.x.io",
                json!({"spec": {"group": "x.io", "names": {"kind": "WidgetClass"}}}),
            ),
            object(
                "apps/v1/Deployment",
                "op/op",
                json!({"spec": {"template": {"metadata": {"labels": {"app": "op", "x": "y"}}}}}),
            ),
            object(
                "v1/Service",
                "op/op",
                json!({"spec": {"selector": {"app": "op"}}}),
            ),
            object(
                "admissionregistration.k8s.io/v1/ValidatingWebhookConfiguration",
                "op",
                json!({"webhooks": [{"clientConfig": {"service": {"namespace": "op", "name": "op"}}}]}),
            ),
            object("x.io/v1/WidgetClass", "w", json!({})),
        ]
    }

    #[test]
    fn each_kind_of_edge_is_found() {
        let default = json!({"metadata": {"annotations": {"storageclass.kubernetes.io/is-default-class": "true"}}});
        let storage = [
            object("storage.k8s.io/v1/StorageClass", "slow", default),
            object("storage.k8s.io/v1/StorageClass", "fast", json!({})),
            object(
                "v1/PersistentVolumeClaim",
                "a/claim",
                json!({"spec": {"storageClassName": "fast"}}),
            ),
            object(
                "apps/v1/StatefulSet",
                "a/db",
                json!({"spec": {"volumeClaimTemplates": [{"spec": {}}]}}),
            ),
        ];
        let objects = operator();
        let names = [
            "ns", "crd", "pods", "service", "hook", "widget", "slow", "fast", "claim", "db",
        ];
        let all: Vec<_> = names
            .into_iter()
            .zip(objects.iter().chain(&storage))
            .collect();
        let edges: Vec<_> = infer_edges(&all, &all)
            .iter()
            .map(|edge| format!("{}>{}", edge.from, edge.to))
            .collect();
        assert_eq!(
            edges,
            [
                "claim>fast",
                "db>slow",
                "hook>pods",
                "hook>service",
                "pods>ns",
                "service>ns",
                "widget>crd"
            ]
        );
    }
}
