//! The dependencies that a blueprint implies, and the checks of them all.

use std::collections::{BTreeSet, HashMap};

use windlass_blueprint::{Report, suggest};
use windlass_expr::Value;

use super::{
    facets::Settled,
    model::{Blueprint, Facet, Kustomization, Member, is_on, union, word},
    tree,
};

const CRDS: &str = "crds";

impl Blueprint {
    /// Every kustomization and tier, without the CRDs' own.
    pub fn nodes(&self) -> Vec<Kustomization> {
        let tiers = self.flux.iter().flat_map(|it| it.tiers());
        self.kustomize.iter().cloned().chain(tiers).collect()
    }

    /// One node for the CRDs of the project, and one for those of each remote source.
    pub fn crd_layers(&self) -> Vec<Kustomization> {
        let remote = self.remote_crds.iter().map(|(name, it)| (Some(name), it));
        let layer = |(source, folders): (Option<&String>, &Vec<Value>)| {
            let at = |text: &str| Some(tree::in_place_of(text, folders.first()?));
            Some(Kustomization {
                name: at(&source.map_or(CRDS.to_owned(), |it| format!("{CRDS}-{it}")))?,
                source: source.and_then(|it| at(it)),
                components: folders.clone(),
                settings: tree::map([("path", at(CRDS)?), ("prune", false.into())]),
                ..Kustomization::default()
            })
        };
        [(None, &self.crds)]
            .into_iter()
            .chain(remote)
            .filter_map(layer)
            .collect()
    }

    /// The `dependsOn` of each kustomization and system, with the nodes that have it.
    fn dependencies(&mut self) -> impl Iterator<Item = (Vec<Value>, &mut Vec<Value>)> {
        let own = self
            .kustomize
            .iter_mut()
            .map(|it| (vec![it.name.clone()], &mut it.depends_on));
        own.chain(self.flux.iter_mut().map(|it| {
            (
                it.tiers().into_iter().map(|it| it.name).collect(),
                &mut it.depends_on,
            )
        }))
    }
}

pub fn link(blueprint: &mut Blueprint) {
    let names = BTreeSet::from_iter(blueprint.nodes().iter().map(|it| it.id().to_owned()));
    let resolve = |name: &mut Value| {
        let install = format!("{}-install", word(name));
        if !names.contains(word(name)) && names.contains(&install) {
            *name = tree::in_place_of(install, name);
        }
    };
    let variants = blueprint.flux.iter_mut().flat_map(|it| &mut it.resources);
    variants
        .flat_map(|it| &mut it.tier.depends_on)
        .for_each(resolve);
    // A folder belongs to the first that lists it.
    let mut claimed = BTreeSet::new();
    for folders in [&mut blueprint.crds]
        .into_iter()
        .chain(blueprint.remote_crds.values_mut())
    {
        folders.retain(|it| claimed.insert(word(it).to_owned()));
        folders.sort_by(|a, b| word(a).cmp(word(b)));
    }
    let layers = Vec::from_iter(blueprint.crd_layers().into_iter().map(|it| it.name));
    for (_, depends_on) in blueprint.dependencies() {
        depends_on.iter_mut().for_each(resolve);
        if depends_on.is_empty() {
            depends_on.clone_from(&layers);
        }
    }
    put_global_systems_first(blueprint);
}

fn put_global_systems_first(blueprint: &mut Blueprint) {
    let nodes = blueprint.nodes();
    let edges: HashMap<_, _> = nodes.iter().map(|it| (it.id(), &it.depends_on)).collect();
    let systems = blueprint
        .flux
        .iter()
        .filter(|it| it.is_global && is_on(&it.settings, "enabled"));
    for (tiers, variants) in Vec::from_iter(systems.map(|it| (it.tiers(), it.resources.len()))) {
        let (mut needed, mut open) = (
            BTreeSet::new(),
            Vec::from_iter(tiers.iter().map(Member::id)),
        );
        while let Some(name) = open.pop() {
            if needed.insert(name) {
                open.extend(edges.get(name).copied().into_iter().flatten().map(word));
            }
        }
        let last = &tiers[tiers.len().saturating_sub(variants.max(1))..];
        for (names, depends_on) in blueprint.dependencies() {
            if names.iter().all(|it| !needed.contains(word(it))) {
                union(depends_on, last.iter().map(|it| it.name.clone()));
            }
        }
    }
}

pub fn check(blueprint: &Blueprint, settled: &Settled<'_>, report: &mut Report) {
    let (layers, excluded) = (blueprint.crd_layers(), &settled.excluded);
    // Before there were facets, these names were free.
    let reserves = !(layers.is_empty() && settled.active.is_empty());
    let (nodes, mut seen) = (blueprint.nodes(), BTreeSet::new());
    for node in &nodes {
        let (place, name) = (tree::place(&node.name), node.id());
        if !seen.insert(name) {
            report.error(&place, format!("the component {name} is declared twice"));
        } else if reserves && (name == CRDS || name.starts_with("crds-")) {
            report.error(
                &place,
                "the names crds and crds-* are reserved; list CRDs under crds",
            );
        }
    }
    for folder in layers
        .iter()
        .flat_map(|it| &it.components)
        .filter(|it| word(it).contains(['/', '\\']) || word(it).contains(".."))
    {
        report.error(
            &tree::place(folder),
            "an entry of crds must be the name of a folder in kustomize/crds",
        );
    }
    let graph = Vec::from_iter(
        nodes
            .iter()
            .chain(&layers)
            .map(|it| (it.id(), &*it.depends_on)),
    );
    check_graph(&graph, "component", excluded, report);
    let graph = Vec::from_iter(
        blueprint
            .terraform
            .iter()
            .map(|it| (it.id(), &*it.depends_on)),
    );
    check_graph(&graph, "Terraform component", excluded, report);
    if let Some(backend) = blueprint
        .backend
        .as_ref()
        .filter(|it| graph.iter().all(|(id, _)| *id != word(it)))
    {
        report.error(
            &tree::place(backend),
            format!("the backend {} is no Terraform component", word(backend)),
        );
    }
}

fn check_graph(graph: &[(&str, &[Value])], what: &str, excluded: &[&Facet], report: &mut Report) {
    let positions: HashMap<_, _> = graph.iter().map(|(name, _)| *name).zip(0..).collect();
    let mut edges = Vec::new();
    for (name, depends_on) in graph {
        let mut known = Vec::new();
        for wanted in *depends_on {
            if let Some(at) = positions.get(word(wanted)) {
                known.push((*at, tree::place(wanted)));
                continue;
            }
            let why = supplier(word(wanted), excluded)
                .unwrap_or_else(|| suggest::hint(word(wanted), positions.keys().copied(), report));
            report.error(
                &tree::place(wanted),
                format!(
                    "{name} depends on {}, which is not a {what} of this blueprint{why}",
                    word(wanted)
                ),
            );
        }
        edges.push(known);
    }
    let edges = Vec::from_iter(
        edges
            .iter()
            .map(|it| Vec::from_iter(it.iter().map(|(at, place)| (*at, place)))),
    );
    windlass_blueprint::graph::report_cycles(
        &Vec::from_iter(graph.iter().map(|(name, _)| *name)),
        &edges,
        "dependencies",
        report,
    );
}

fn supplier(name: &str, excluded: &[&Facet]) -> Option<String> {
    let facet = excluded.iter().find(|Facet { parts, .. }| {
        parts.terraform.iter().any(|it| it.item.id() == name)
            || parts.kustomize.iter().any(|it| it.item.id() == name)
            || parts
                .flux
                .iter()
                .any(|it| it.item.id() == name || it.item.tiers().iter().any(|it| it.id() == name))
    })?;
    let when = Vec::from_iter(word(facet.when.as_ref()?).split_whitespace()).join(" ");
    Some(format!(
        "; the facet {} would supply it, but its condition is false: {when}",
        facet.name
    ))
}
