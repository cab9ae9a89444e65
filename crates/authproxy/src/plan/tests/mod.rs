//! One workload and one AuthProxyWorkload, in memory.

mod steps;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use serde_json::{Value, json};

use super::*;
use crate::{api::Takeover, inject};

const BEFORE: &str = "2026-01-01T00:00:00Z";
const DECLARED: &str = "2026-01-02T00:00:00Z";
const AFTER: &str = "2026-01-03T00:00:00Z";

fn object(kind: &str, name: &str, owner: Option<&Object>, mut body: Value) -> Object {
    let (version, kind) = kind.rsplit_once('/').unwrap();
    (body["apiVersion"], body["kind"]) = (version.into(), kind.into());
    body["metadata"] = json!({"name": name, "namespace": "n", "uid": name, "generation": 1, "creationTimestamp": DECLARED, "labels": {"app": "a"}});
    if let Some(it) = owner {
        let owner = json!({"apiVersion": it.api_version(), "kind": it.kind_parts().1, "name": it.name(), "uid": it.uid(), "controller": true});
        body["metadata"]["ownerReferences"] = json!([owner]);
    }
    Object(body)
}

fn defaults(image: &str) -> Defaults {
    Defaults {
        image: image.into(),
        native_sidecars: true,
    }
}

/// One AuthProxyWorkload, and a workload of two pods that it selects. Each plan's status is the next one's.
struct Case {
    declared: Object,
    status: ProxyStatus,
    root: Object,
    /// The template that the pods were made from.
    template: Value,
    pods: Vec<Object>,
    is_serving: bool,
    is_image_chosen: bool,
    upgrading: HashSet<String>,
    now: Timestamp,
}

impl Case {
    /// A letter for each pod: `c` current, `p` predates, `m` missed, `o` outdated, `i` old image, `g` the original's; a capital is not ready.
    fn new(kind: &str, pods: &str) -> Self {
        let selector =
            json!({"kind": kind.rsplit('/').next(), "selector": {"matchLabels": {"app": "a"}}});
        let spec = json!({"workloadSelector": selector, "instances": [{"connectionString": "p:r:db", "port": 5432}]});
        let template = json!({"metadata": {"labels": {"app": "a"}}, "spec": {"containers": [{"name": "app"}]}});
        let status = json!({
            "observedGeneration": 1, "updateRevision": "1", "availableReplicas": 2, "numberAvailable": 2,
            "desiredNumberScheduled": 2, "currentNumberScheduled": 2,
        });
        let mut case = Self {
            declared: object(
                "cloudsql.cloud.google.com/v1/AuthProxyWorkload",
                "db",
                None,
                json!({"spec": spec}),
            ),
            status: ProxyStatus::default(),
            root: object(
                kind,
                "w",
                None,
                json!({"spec": {"replicas": 2, "template": template}, "status": status}),
            ),
            template,
            pods: Vec::new(),
            is_serving: true,
            is_image_chosen: false,
            upgrading: HashSet::new(),
            now: AFTER.parse().unwrap(),
        };
        case.root
            .set_annotation("deprecated.daemonset.template.generation", "1");
        case.make_pods(pods);
        case
    }

    fn proxy(&self) -> Proxy {
        Proxy::read(Arc::new(self.declared.clone())).unwrap()
    }

    fn replica_set(&self) -> Option<Object> {
        let body = json!({"spec": {"template": self.template}});
        (self.root.kind_parts().1 == "Deployment")
            .then(|| object("apps/v1/ReplicaSet", "set", Some(&self.root), body))
    }

    fn make_pods(&mut self, letters: &str) {
        self.template = self.root.0["spec"]["template"].clone();
        let (owner, proxy) = (
            self.replica_set().unwrap_or(self.root.clone()),
            self.proxy(),
        );
        let pod = |(at, letter): (usize, char)| {
            let ready = json!({"type": "Ready", "status": if letter.is_lowercase() { "True" } else { "False" }});
            let body = json!({"spec": self.template["spec"], "status": {"conditions": [ready]}});
            let (mut pod, letter) = (
                object("v1/Pod", &format!("w-{at}"), Some(&owner), body),
                letter.to_ascii_lowercase(),
            );
            pod.set(
                &["metadata", "creationTimestamp"],
                if letter == 'p' { BEFORE } else { AFTER },
            );
            for label in ["controller-revision-hash", "pod-template-generation"] {
                pod.set_label(label, self.root.text("/status/updateRevision"));
            }
            if !"pm".contains(letter) {
                inject(
                    &mut pod,
                    &[&proxy],
                    &defaults(if letter == 'i' { "old" } else { "new" }),
                )
                .unwrap();
            }
            match letter {
                'o' => pod.set_annotation(&proxy.digest_key(), "other"),
                'g' => drop(pod.remove(&["metadata", "annotations", &proxy.digest_key()])),
                _ => {}
            }
            pod
        };
        self.pods = letters.chars().enumerate().map(pod).collect();
    }

    fn with(mut self, path: &str, value: Value) -> Self {
        let (object, path) = match path.strip_prefix("proxy ") {
            Some(path) => (&mut self.declared, path),
            None => (&mut self.root, path),
        };
        object.set(&Vec::from_iter(path.split(' ')), value);
        self
    }

    fn plan(&mut self) -> NamespacePlan {
        let all = self
            .pods
            .iter()
            .cloned()
            .chain(self.replica_set())
            .chain([self.root.clone()]);
        let plan = plan(&Inputs {
            declared: &[DeclaredProxy {
                proxy: Arc::new(self.proxy()),
                status: self.status.clone(),
            }],
            objects: &Vec::from_iter(all.map(Arc::new)),
            defaults: &defaults("new"),
            is_image_chosen: self.is_image_chosen,
            is_serving: self.is_serving,
            upgrading: &self.upgrading,
            halted_by: None,
            refusals: &HashMap::new(),
            now: self.now,
        });
        self.status = plan.reports[0].status.clone();
        plan
    }

    /// The reason of the first entry, the action, and `UpToDate`. A stamp is carried out.
    fn step(&mut self) -> String {
        let action = match self.plan().actions.pop() {
            None => String::new(),
            Some((_, Action::Hold(_))) => " hold".into(),
            Some((_, Action::Evict { pod, .. })) => format!(" evict {}", pod.name()),
            Some((_, Action::Stamp(Stamp { annotations, .. }))) => {
                self.root.set(
                    &["spec", "template", "metadata", "annotations"],
                    json!(annotations),
                );
                self.root.set(&["status", "updateRevision"], "2");
                self.root
                    .set_annotation("deprecated.daemonset.template.generation", "2");
                " stamp".into()
            }
        };
        let reason = self
            .status
            .workloads
            .first()
            .map_or("-", |it| &it.conditions[0].reason);
        format!("{reason}{action} {}", self.status.conditions[0].status)
    }
}
