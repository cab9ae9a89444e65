//! A node's Kustomization, and the ConfigMaps that are its alone.

use std::{collections::BTreeMap, time::Duration};

use serde::Serialize;
use serde_json::{Value, json};
use windlass_api::SourceKind;
use windlass_engine::{GoDuration, Object, readiness::HealthCheck};

use super::{Variables, Writer, config_map, go_duration};
use crate::{
    check,
    diagnostic::Report,
    document::{Decryption, Entry},
    yaml::Node,
};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Spec<'a> {
    source_ref: Reference<'a>,
    path: &'a str,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    depends_on: Vec<Reference<'a>>,
    interval: String,
    retry_interval: String,
    timeout: String,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    wait: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    force: bool,
    prune: bool,
    deletion_policy: &'static str,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    components: Vec<&'a str>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    patches: Vec<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    target_namespace: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    decryption: Option<&'a Decryption>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    health_check_exprs: &'a [HealthCheck],
    #[serde(skip_serializing_if = "PostBuild::is_empty")]
    post_build: PostBuild,
    common_metadata: Value,
}

#[derive(Serialize)]
struct Reference<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    kind: Option<&'a str>,
    name: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    namespace: Option<&'a str>,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct PostBuild {
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    substitute: Variables,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    substitute_from: Vec<VariableSource>,
}

#[derive(Serialize)]
struct VariableSource {
    kind: SourceKind,
    name: String,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    optional: bool,
}

impl PostBuild {
    fn is_empty(&self) -> bool {
        self.substitute.is_empty() && self.substitute_from.is_empty()
    }

    fn read(&mut self, kind: SourceKind, name: &str, optional: bool) {
        self.substitute_from.push(VariableSource {
            kind,
            name: name.to_owned(),
            optional,
        });
    }
}

impl Writer<'_> {
    pub(super) fn node(
        &self,
        entry: &Entry,
        all: &BTreeMap<&str, &Entry>,
        report: &mut Report,
    ) -> Vec<Object> {
        if !entry.name.split('.').all(check::is_label) {
            report.error(
                entry.place("name"),
                format!(
                    "{:?} cannot name a Kustomization; use lower-case letters, digits, - and .",
                    entry.name
                ),
            );
        }
        let Some((kind, source)) = self.source_of(entry, report) else {
            return Vec::new();
        };
        let (switches, namespace, home) = (
            &entry.switches,
            self.namespace_of(entry),
            &*self.setup.namespace,
        );
        let or_minutes = |given: Option<GoDuration>, minutes| {
            go_duration(given.map_or(Duration::from_mins(minutes), |it| it.0))
        };
        let dependencies = entry.depends_on.iter().filter_map(|it| all.get(it.text()));
        let (post_build, mut objects) = self.variables(entry, report);
        let spec = Spec {
            source_ref: Reference {
                kind: Some(kind),
                name: source,
                namespace: Some(home).filter(|it| *it != namespace),
            },
            path: &entry.path,
            depends_on: dependencies
                .map(|it| Reference {
                    kind: None,
                    name: &it.name,
                    namespace: Some(self.namespace_of(it)),
                })
                .collect(),
            interval: or_minutes(
                switches.interval,
                if entry.source.is_none() { 5 } else { 60 },
            ),
            retry_interval: or_minutes(switches.retry_interval, 2),
            timeout: or_minutes(switches.timeout, 5),
            wait: switches.wait.unwrap_or(true),
            force: switches.force.unwrap_or(false),
            prune: switches.prune.unwrap_or(true),
            deletion_policy: if switches.destroy == Some(false) {
                "MirrorPrune"
            } else {
                "WaitForTermination"
            },
            components: entry.components.iter().map(Node::text).collect(),
            patches: entry.inline_patches(self.files.source_of(entry), report),
            target_namespace: entry.target_namespace.as_deref(),
            decryption: entry.decryption.as_ref(),
            health_check_exprs: &entry.health_check_exprs,
            post_build,
            common_metadata: json!({"labels": self.setup.labels}),
        };
        objects.push(Object(json!({
            "apiVersion": "kustomize.toolkit.fluxcd.io/v1",
            "kind": "Kustomization",
            "metadata": {"name": entry.name, "namespace": namespace, "labels": self.setup.labels},
            "spec": spec,
        })));
        objects
    }

    fn namespace_of<'e>(&'e self, entry: &'e Entry) -> &'e str {
        entry.namespace.as_deref().unwrap_or(&self.setup.namespace)
    }

    fn variables(&self, entry: &Entry, report: &mut Report) -> (PostBuild, Vec<Object>) {
        let (mut all, mut objects, namespace) =
            (PostBuild::default(), Vec::new(), self.namespace_of(entry));
        if entry.is_crd_layer {
            return (all, objects);
        }
        let own = format!("values-{}", entry.name);
        for (name, values) in &self.shared {
            // Flux looks for them only beside the Kustomization.
            let copy = (namespace != self.setup.namespace).then(|| format!("{own}.{name}"));
            objects.extend(copy.as_ref().map(|it| config_map(it, namespace, values)));
            all.read(
                SourceKind::ConfigMap,
                copy.as_deref().unwrap_or(name),
                false,
            );
        }
        for it in &entry.post_build.substitute_from {
            if it.namespace.as_ref().is_some_and(|it| it != namespace) {
                report.error(
                    &it.place,
                    format!(
                        "Flux reads variables only in the Kustomization's namespace, {namespace}"
                    ),
                );
            }
            all.read(it.kind, &it.name, it.optional);
        }
        if !entry.substitutions.is_empty() {
            objects.push(config_map(&own, namespace, &entry.substitutions));
            all.read(SourceKind::ConfigMap, &own, false);
        }
        all.substitute = entry.post_build.substitute.clone();
        all.substitute.extend(self.options.set.iter().cloned());
        (all, objects)
    }
}
