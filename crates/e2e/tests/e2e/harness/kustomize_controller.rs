//! Stands in for Flux's kustomize- and source-controller, with their bad habits made worse.
//!
//! It has no timers, so only a change or a nudge makes it try again. It keeps an old `Ready` for as
//! long as it is slow, and it lets go of a Kustomization without waiting for any object.

use std::collections::HashMap;

use http::Method;
use serde_json::{Value, json};

use super::{Cluster, Namespace, Object, Selection};

pub(super) const KUSTOMIZE: &str = "kustomize.toolkit.fluxcd.io";
pub(super) const SOURCE: &str = "source.toolkit.fluxcd.io";
const FINALIZER: &str = "finalizers.fluxcd.io";

/// How it treats one Kustomization.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Pace {
    #[default]
    Prompt,
    /// It does nothing, and the status stays as it was.
    Frozen,
    /// It applies the objects, and their health check does not end.
    Unhealthy,
    /// It lets go without deleting anything.
    Forgetful,
}

#[derive(Default)]
pub(super) struct Controller {
    /// The objects at each path of the repository.
    pub files: HashMap<String, Vec<Object>>,
    pub revision: usize,
    pub paces: HashMap<String, Pace>,
    /// What it did, as `applied NAME`, `deleted NAME` or `orphaned NAME`.
    pub deeds: Vec<String>,
    /// By UID: what it last acted on.
    seen: HashMap<String, Value>,
}

impl Controller {
    /// Sees to all of one scene's sources and Kustomizations, as they are now.
    pub fn work(&mut self, cluster: &Cluster, sources: &Selection, kustomizations: &Selection) {
        for source in cluster.list(sources.clone()) {
            let artifact = json!({"artifact": {"revision": format!("main@{}", self.revision)}});
            report(cluster, &source, "True", "Succeeded", artifact);
        }
        for live in cluster.list(kustomizations.clone()) {
            let pace = self.paces.get(live.name()).copied().unwrap_or_default();
            match pace {
                Pace::Frozen => {}
                _ if live.is_terminating() => self.finalize(cluster, &live, pace),
                _ if live.list("/metadata/finalizers").is_empty() => {
                    cluster.patch(&live, json!({"metadata": {"finalizers": [FINALIZER]}}))
                }
                _ if live["spec"]["suspend"] == true => {}
                _ => self.reconcile(cluster, &live, pace),
            }
        }
    }

    fn reconcile(&mut self, cluster: &Cluster, live: &Object, pace: Pace) {
        let source = referred(live, SOURCE, "GitRepository", &live["spec"]["sourceRef"]);
        let source = cluster.find(&source).unwrap_or(source);
        let revision = source.text("/status/artifact/revision");
        let request = &live["metadata"]["annotations"]["reconcile.fluxcd.io/requestedAt"];
        let cause = json!([
            live["metadata"]["generation"],
            request,
            revision,
            pace == Pace::Unhealthy
        ]);
        if self.seen.insert(live.uid().into(), cause.clone()) == Some(cause) {
            return;
        }
        let is_ready = |reference: &Value| {
            let found = cluster.find(&referred(live, KUSTOMIZE, "Kustomization", reference));
            let is_current = |it: &Object| it.text("/status/lastAppliedRevision") == revision;
            found.is_some_and(|it| it.is("Ready") && it.is_observed() && is_current(&it))
        };
        let mut status = json!({"lastHandledReconcileAt": request});
        if revision.is_empty() {
            return report(cluster, live, "False", "ArtifactFailed", status);
        }
        if !live.list("/spec/dependsOn").iter().all(is_ready) {
            return report(cluster, live, "False", "DependencyNotReady", status);
        }
        let objects = self
            .files
            .get(live.text("/spec/path").trim_start_matches("./"));
        let entries = objects
            .into_iter()
            .flatten()
            .map(|it| apply(cluster, live, it));
        status["inventory"] = json!({"entries": Vec::from_iter(entries)});
        self.deeds.push(format!("applied {}", live.name()));
        if pace == Pace::Unhealthy {
            return report(cluster, live, "False", "HealthCheckFailed", status);
        }
        status["lastAppliedRevision"] = revision.into();
        report(cluster, live, "True", "ReconciliationSucceeded", status);
    }

    fn finalize(&mut self, cluster: &Cluster, live: &Object, pace: Pace) {
        if !live
            .list("/metadata/finalizers")
            .contains(&FINALIZER.into())
        {
            return;
        }
        let spec = &live["spec"];
        let deletes = spec["suspend"] != true
            && spec["deletionPolicy"] != "Orphan"
            && pace != Pace::Forgetful;
        let entries = live
            .list("/status/inventory/entries")
            .iter()
            .filter(|_| deletes);
        for object in entries.filter_map(|it| cluster.find(&listed(it))) {
            let metadata = &object["metadata"];
            let is_disabled =
                |switch| metadata["annotations"][format!("{KUSTOMIZE}/{switch}")] == "disabled";
            let is_its_own = ["name", "namespace"].iter().all(|key| {
                metadata["labels"][format!("{KUSTOMIZE}/{key}")] == live["metadata"][key]
            });
            if is_its_own && !is_disabled("prune") && !is_disabled("reconcile") {
                let background = json!({"propagationPolicy": "Background"});
                let _ = cluster.send(Method::DELETE, &object.path(), &background);
            }
        }
        let deed = if deletes { "deleted" } else { "orphaned" };
        self.deeds.push(format!("{deed} {}", live.name()));
        cluster.patch(live, json!({"metadata": {"finalizers": null}}));
    }
}

fn referred(from: &Object, group: &str, kind: &str, reference: &Value) -> Object {
    let namespace = reference["namespace"]
        .as_str()
        .unwrap_or(from.text("/metadata/namespace"));
    let api_version = if group.is_empty() {
        "v1".into()
    } else {
        format!("{group}/v1")
    };
    Namespace(namespace.into()).object(&api_version, kind, reference["name"].as_str().unwrap())
}

fn listed(entry: &Value) -> Object {
    let id = entry["id"].as_str().unwrap();
    let [namespace, name, group, kind] = id.split('_').collect::<Vec<_>>()[..] else {
        panic!("{id}")
    };
    referred(
        &Object(json!({})),
        group,
        kind,
        &json!({"namespace": namespace, "name": name}),
    )
}

/// Gives the object's entry in the inventory.
fn apply(cluster: &Cluster, kustomization: &Object, object: &Object) -> Value {
    let mut text = object.0.to_string();
    for reference in kustomization
        .list("/spec/postBuild/substituteFrom")
        .iter()
        .rev()
    {
        let variables = cluster.find(&referred(kustomization, "", "ConfigMap", reference));
        for (name, value) in variables
            .iter()
            .filter_map(|it| it["data"].as_object())
            .flatten()
        {
            text = text.replace(&format!("${{{name}}}"), value.as_str().unwrap());
        }
    }
    let object = Object(serde_json::from_str(&text).unwrap())
        .labelled(&format!("{KUSTOMIZE}/name"), kustomization.name())
        .labelled(
            &format!("{KUSTOMIZE}/namespace"),
            kustomization.text("/metadata/namespace"),
        );
    let (method, url) = match cluster.find(&object) {
        Some(_) => (Method::PATCH, object.path()),
        None => (Method::POST, object.collection_path()),
    };
    let url = format!("{url}?fieldManager=kustomize-controller");
    cluster.send(method, &url, &object).unwrap();
    let group = object
        .text("/apiVersion")
        .rsplit_once('/')
        .unwrap_or_default()
        .0;
    let id = [
        object.text("/metadata/namespace"),
        object.name(),
        group,
        object.text("/kind"),
    ];
    json!({"id": id.join("_"), "v": "v1"})
}

fn report(cluster: &Cluster, live: &Object, ready: &str, reason: &str, mut status: Value) {
    let generation = &live["metadata"]["generation"];
    status["conditions"] = json!([{
        "type": "Ready", "status": ready, "reason": reason, "message": reason, "observedGeneration": generation,
    }]);
    if ready == "True" {
        status["observedGeneration"] = generation.clone();
    }
    if live.with(json!({"status": status})) != *live {
        cluster.set_status(live, status);
    }
}
