//! Workloads of every kind, and what becomes of them and of their pods.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::harness::*;

pub const FINISHED: [&str; 3] = ["UpToDate", "True", "FinishedReconcile"];
pub const NO_WORKLOADS: [&str; 3] = ["UpToDate", "True", "NoWorkloadsFound"];
pub const PENDING: [&str; 3] = ["UpToDate", "False", "WorkloadNeedsUpdate"];

impl Namespace {
    /// A workload of apps/v1 with that many pods. A DaemonSet has one.
    pub fn app(&self, kind: &str, name: &str, replicas: u32) -> Object {
        let workload = self.deployment(name).with(json!({"kind": kind}));
        let one_node = json!({"spec": {"nodeSelector": {"kubernetes.io/hostname": "sandbox-1"}}});
        match kind {
            "DaemonSet" => workload.with_pods(one_node),
            _ => workload.with(json!({"spec": {"replicas": replicas}})),
        }
    }

    /// An AuthProxyWorkload that selects the workloads of a kind that are [`Object::chosen`].
    pub fn proxy_by_label(&self, name: &str, like: &Object) -> Object {
        let selector = json!({"name": null, "selector": {"matchLabels": {"database": "yes"}}});
        (self.proxy(name, like)).with(json!({"spec": {"workloadSelector": selector}}))
    }
}

impl Object {
    pub fn chosen(&self) -> Self {
        self.labelled("database", "yes")
    }

    /// A workload whose new pods stay Pending while this ConfigMap is absent.
    pub fn needing(&self, gate: &Self) -> Self {
        self.with_pods(self.starting_after(gate)["spec"]["template"].clone())
    }

    /// What an AuthProxyWorkload's status says of a workload, or an empty object.
    pub fn entry(&self, workload: &Self) -> Self {
        let mut entries = self.list("/status/WorkloadStatus").iter();
        let found =
            entries.find(|it| it["kind"] == workload["kind"] && it["name"] == workload.name());
        Self(found.cloned().unwrap_or_default())
    }

    /// Why an [`Self::entry`] is up to date or not.
    pub fn reason(&self) -> &str {
        self.text("/conditions/0/reason")
    }
}

/// The patch that gives an AuthProxyWorkload one instance on this port.
pub fn listening_on(port: u16) -> Value {
    json!({"spec": {"instances": [{"connectionString": "project:region:db", "port": port}]}})
}

pub fn manual() -> Value {
    json!({"spec": {"authProxyContainer": {"rolloutStrategy": "None"}}})
}

impl Scene {
    /// Creates a workload, and waits until its pods are ready.
    #[track_caller]
    pub fn start_workload(&self, workload: &Object) {
        self.cluster.create(workload);
        self.until_pods_are_ready(workload);
    }

    /// Starts a workload whose later pods stay Pending until the ConfigMap that this gives is created.
    #[track_caller]
    pub fn start_gated(&self, workload: &Object) -> Object {
        let gate = self.ns.config_map(workload.name());
        self.cluster.create(&gate);
        self.start_workload(&workload.needing(&gate));
        self.cluster.delete(&gate);
        gate
    }

    #[track_caller]
    pub fn until_pods_are_ready(&self, workload: &Object) {
        self.cluster.until(workload, |live| {
            let (status, wanted) = (&live["status"], &live["spec"]["replicas"]);
            live.is_observed()
                && (status["readyReplicas"] == *wanted && !wanted.is_null()
                    || status["numberReady"] == 1)
        });
    }

    /// Waits until the status of the latest spec gives a workload this reason.
    #[track_caller]
    pub fn until_reason(&self, proxy: &Object, workload: &Object, reason: &str) -> Object {
        self.until_entry(proxy, workload, |entry| entry.reason() == reason)
    }

    /// Gives the AuthProxyWorkload as it then was.
    #[track_caller]
    pub fn until_entry(
        &self,
        proxy: &Object,
        workload: &Object,
        wanted: impl Fn(&Object) -> bool,
    ) -> Object {
        (self.cluster).until(proxy, |live| {
            live.is_observed() && wanted(&live.entry(workload))
        })
    }

    #[track_caller]
    pub fn until_told(&self, proxy: &Object, reason: &str, words: &[&str]) {
        self.cluster.until(self.ns.all("v1", "Event"), |event| {
            let is_about = event["involvedObject"]["name"] == proxy.name();
            let says = words.iter().all(|it| event.text("/message").contains(it));
            is_about && event["reason"] == reason && says
        });
    }

    /// Those that are not being deleted, by name.
    pub fn pods(&self, workload: &Object) -> Vec<Object> {
        let mut pods = self.cluster.list(workload.pods());
        pods.retain(|pod| !pod.is_terminating());
        pods
    }

    pub fn pod_uids(&self, workload: &Object) -> BTreeSet<String> {
        self.pods(workload)
            .iter()
            .map(|it| it.uid().into())
            .collect()
    }

    /// For each pod, the ports of its proxies' instances, such as `5000 5001`.
    pub fn proxy_ports(&self, workload: &Object) -> Vec<String> {
        let port = |proxy: &Object| proxy.text("/args/0").rsplit('=').next().unwrap().to_owned();
        let ports = |pod: &Object| Vec::from_iter(pod.proxies().iter().rev().map(port)).join(" ");
        self.pods(workload).iter().map(ports).collect()
    }

    /// A pod that is stopping counts. One that has stopped is there a moment longer, and does not.
    pub fn runs_a_proxy(&self, workload: &Object) -> bool {
        let has_stopped =
            |pod: &Object| ["Succeeded", "Failed"].contains(&pod.text("/status/phase"));
        let pods = self.cluster.list(workload.pods());
        pods.iter()
            .any(|pod| !has_stopped(pod) && !pod.proxies().is_empty())
    }

    /// How many templates it has had since the first, once its controller has caught up.
    #[track_caller]
    pub fn rollouts(&self, workload: &Object) -> usize {
        let live = self.cluster.until(workload, Object::is_observed);
        let history = match workload.text("/kind") {
            "Deployment" => "ReplicaSet",
            "ReplicaSet" => return live["metadata"]["generation"].as_u64().unwrap() as usize - 1,
            _ => "ControllerRevision",
        };
        let history = self.ns.all("apps/v1", history).labelled("app", live.name());
        self.cluster.list(history).len() - 1
    }

    /// Has the operator roll a workload elsewhere, by when it has acted on all that came before.
    #[track_caller]
    pub fn let_the_operator_catch_up(&self) {
        let other = Scene::on(self.cluster.clone());
        let web = other.ns.deployment("web");
        let proxy = other
            .ns
            .proxy("db", &web)
            .with(json!({"spec": {"authProxyContainer": {"image": "own:1"}}}));
        other.start_workload(&web);
        other.cluster.create(&proxy);
        other.cluster.until_condition(&proxy, FINISHED);
    }
}

/// The names of the pods that the operator has tried to evict, in order.
pub fn evictions(operator: &Operator, scene: &Scene) -> Vec<String> {
    let pod = |change: &String| {
        Some(
            change
                .strip_suffix("/eviction")?
                .rsplit('/')
                .next()?
                .to_owned(),
        )
    };
    operator.changes_in(scene).iter().filter_map(pod).collect()
}
