//! From a composed blueprint to a plain one, whose nodes are all in one list and hold no expression.

use std::{cell::Cell, collections::BTreeSet};

use windlass_expr::{Map, Value};

use super::{
    LATER, Project,
    model::{Blueprint, Kustomization, Member, word},
    scope::Scope,
    tree,
};
use crate::{
    diagnostic::Report,
    document::{API_VERSION, Document},
    flux,
    load::Site,
    yaml::Node,
};

/// Puts a marker for each value that is not known yet, and remembers that it did.
#[derive(Default)]
pub struct Marker(Cell<bool>);

impl Marker {
    pub fn mark(&self, value: &Value) -> Value {
        self.0.set(self.0.get() || value.has_expression());
        match value.has_expression() {
            true => tree::in_place_of(LATER, value),
            false => value.clone(),
        }
    }

    fn all(&self, values: &Map) -> Map {
        values
            .iter()
            .map(|(name, it)| (name.clone(), self.mark(it)))
            .collect()
    }
}

impl Project {
    /// The document, and whether some value in it is only a marker.
    pub(super) fn document(
        &self,
        blueprint: &Blueprint,
        scope: &Scope<'_>,
        report: &mut Report,
    ) -> Option<(Document, bool)> {
        let (marker, layers) = (Marker::default(), blueprint.crd_layers());
        let mut nodes = [layers.clone(), blueprint.nodes()].concat();
        let built_ins = self.built_ins();
        let mut common = blueprint.substitutions.clone();
        common.extend(self.variables_for("common", scope, report));
        common.extend(built_ins.clone());
        let mut config_maps = blueprint.config_maps.clone();
        // Windsor 0.7 kept the built-in variables in a ConfigMap of this name.
        if self.is_project && nodes.iter().any(|it| it.reads_config_map("blueprint")) {
            config_maps
                .entry("blueprint".to_owned())
                .or_insert(built_ins);
        }
        let shared = BTreeSet::from_iter(config_maps.values().chain([&common]).flat_map(Map::keys));
        self.add_context_files(blueprint, &mut nodes, scope, report);
        let entry = |node: &Kustomization| {
            let mut own = marker.all(&node.substitutions);
            // An empty string is how an expression leaves a variable to the level below.
            own.retain(|name, it| !(word(it).is_empty() && shared.contains(name)));
            self.entry(node, own)
        };
        let maps = config_maps
            .iter()
            .map(|(name, it)| (name.as_str().into(), marker.all(it).into()));
        let remote = self.layers.sources.iter().filter(|it| it.address.is_some());
        let whole = tree::map([
            ("apiVersion", API_VERSION.into()),
            ("kind", "Blueprint".into()),
            (
                "metadata",
                self.layers
                    .user()
                    .and_then(|it| it.metadata.clone())
                    .unwrap_or_default(),
            ),
            ("substitutions", marker.all(&common).into()),
            ("configMaps", Map::from_iter(maps).into()),
            ("kustomize", nodes.iter().map(entry).collect()),
        ]);
        let remote = BTreeSet::from_iter(remote.map(|it| it.name.clone()));
        let node: Node = tree::node(&whole.into(), &self.layers.place);
        let mut document = Document::read(&node, &remote, self.options.via_flux, report)?;
        document.metadata.name.clone_from(&self.name);
        let mut secrets = self.placed_secrets(blueprint, scope, &marker, report);
        for entry in &mut document.kustomize {
            entry.is_crd_layer = layers.iter().any(|it| it.id() == entry.name);
            entry.secrets = secrets.remove(&entry.name).unwrap_or_default();
        }
        document.composition = Some(self.shown(blueprint));
        Some((document, marker.0.get()))
    }

    pub(super) fn site(&self, blueprint: &Blueprint, report: &mut Report) -> Site<'_> {
        let namespace = self.gitops_namespace();
        if !crate::check::is_label(&namespace) {
            let place = tree::at(&self.values.all, "gitops.namespace")
                .map_or(self.layers.place.clone(), tree::place);
            report.error(
                &place,
                "gitops.namespace must be at most 63 lower-case letters, digits and -",
            );
        }
        let context = if self.is_project {
            &self.context.name
        } else {
            &self.name
        };
        let labels = [
            ("windsorcli.dev/context", context.clone()),
            (
                "windsorcli.dev/context-id",
                self.setting("id").unwrap_or_default(),
            ),
        ];
        let remote = self
            .layers
            .sources
            .iter()
            .filter_map(|it| Some((&*it.name, it.address.as_ref()?)));
        Site {
            input: None,
            source: &self.source,
            remote: Some(&self.layers.folders),
            labels: Vec::from_iter(
                labels
                    .iter()
                    .filter(|it| self.is_project && !it.1.is_empty())
                    .cloned(),
            ),
            may_be_empty: self.enabled_modules(blueprint).next().is_some(),
            gitops_namespace: namespace.clone(),
            flux: self.options.via_flux.then(|| flux::Setup {
                namespace,
                labels: labels.into(),
                repository: self.repository.as_ref(),
                sources: remote.collect(),
            }),
        }
    }

    fn entry(&self, node: &Kustomization, substitutions: Map) -> Value {
        let is_remote = |it: &&Value| self.layers.address(word(it)).is_some();
        let mut fields = node.settings.clone();
        if node.has_empty_path {
            fields.entry("path".into()).or_insert("".into());
        }
        fields.extend(tree::map([
            ("name", node.name.clone()),
            (
                "source",
                node.source
                    .as_ref()
                    .filter(is_remote)
                    .cloned()
                    .unwrap_or_default(),
            ),
            ("dependsOn", node.depends_on.clone().into()),
            ("components", node.components.clone().into()),
            ("cleanup", node.cleanup.clone().into()),
            ("patches", node.patches.clone().into()),
            ("substitutions", substitutions.into()),
        ]));
        tree::in_place_of(fields, &node.name)
    }
}
