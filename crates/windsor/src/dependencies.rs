//! Adds the dependencies that a blueprint implies, and checks all its dependencies.

use std::collections::{BTreeSet, HashMap};

use windlass_blueprint::{Report, document::check_crd_folder, graph::report_cycles, suggest};
use windlass_expr::Value;

use super::{
    facets::ResolvedFacets,
    model::{Blueprint, Facet, FluxSystem, Kustomization, Mergeable, as_str, is_on, union},
    tree,
};

const CRDS: &str = "crds";

impl Blueprint {
    pub fn enabled_systems(&self) -> impl Iterator<Item = &FluxSystem> {
        self.flux.iter().filter(|it| is_on(&it.settings, "enabled"))
    }

    /// Every kustomization and tier, without the CRDs' own.
    pub fn kustomizations(&self) -> Vec<Kustomization> {
        let tiers = self.flux.iter().flat_map(|it| it.tiers());
        self.kustomize.iter().cloned().chain(tiers).collect()
    }

    /// One kustomization for the CRDs of the project, and one for those of each remote source.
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
        let all = [(None, &self.crds)].into_iter().chain(remote);
        all.filter_map(layer).collect()
    }

    /// The `dependsOn` of each kustomization and system, with the names of the kustomizations that it applies to.
    fn dependencies(&mut self) -> impl Iterator<Item = (Vec<Value>, &mut Vec<Value>)> {
        let (own, systems) = (self.kustomize.iter_mut(), self.flux.iter_mut());
        let own = own.map(|it| (vec![it.name.clone()], &mut it.depends_on));
        own.chain(systems.map(|it| {
            let names = it.tiers().into_iter().map(|it| it.name).collect();
            (names, &mut it.depends_on)
        }))
    }
}

pub fn link(blueprint: &mut Blueprint) {
    let names = BTreeSet::from_iter(
        blueprint
            .kustomizations()
            .iter()
            .map(|it| it.id().to_owned()),
    );
    let resolve = |name: &mut Value| {
        let install = format!("{}-install", as_str(name));
        if !names.contains(as_str(name)) && names.contains(&install) {
            *name = tree::in_place_of(install, name);
        }
    };
    let variants = blueprint.flux.iter_mut().flat_map(|it| &mut it.resources);
    variants
        .flat_map(|it| &mut it.tier.depends_on)
        .for_each(resolve);
    // A folder belongs to the first that lists it.
    let mut seen = BTreeSet::new();
    let remote = blueprint.remote_crds.values_mut();
    for folders in [&mut blueprint.crds].into_iter().chain(remote) {
        folders.retain(|it| seen.insert(as_str(it).to_owned()));
        folders.sort_by(|a, b| as_str(a).cmp(as_str(b)));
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
    let kustomizations = blueprint.kustomizations();
    let edges: HashMap<_, _> = kustomizations
        .iter()
        .map(|it| (it.id(), &it.depends_on))
        .collect();
    let systems = blueprint.enabled_systems().filter(|it| it.is_global);
    for (tiers, variants) in Vec::from_iter(systems.map(|it| (it.tiers(), it.resources.len()))) {
        let mut needed = BTreeSet::new();
        let mut open = Vec::from_iter(tiers.iter().map(Mergeable::id));
        while let Some(name) = open.pop() {
            if needed.insert(name) {
                open.extend(edges.get(name).copied().into_iter().flatten().map(as_str));
            }
        }
        let last = &tiers[tiers.len().saturating_sub(variants.max(1))..];
        for (names, depends_on) in blueprint.dependencies() {
            if names.iter().all(|it| !needed.contains(as_str(it))) {
                union(depends_on, last.iter().map(|it| it.name.clone()));
            }
        }
    }
}

pub fn check(blueprint: &Blueprint, resolved: &ResolvedFacets<'_>, report: &mut Report) {
    let (layers, excluded) = (blueprint.crd_layers(), &resolved.excluded);
    // Before there were facets, these names were free.
    let reserves = !(layers.is_empty() && resolved.active.is_empty());
    let (kustomizations, mut seen) = (blueprint.kustomizations(), BTreeSet::new());
    for kustomization in &kustomizations {
        let (place, name) = (tree::place(&kustomization.name), kustomization.id());
        if !seen.insert(name) {
            report.error(&place, format!("the component {name} is declared twice"));
        } else if reserves && (name == CRDS || name.starts_with("crds-")) {
            let message = "the names crds and crds-* are reserved; list CRDs under crds";
            report.error(&place, message);
        }
    }
    for folder in layers.iter().flat_map(|it| &it.components) {
        check_crd_folder(as_str(folder), &tree::place(folder), report);
    }
    let components = kustomizations.iter().chain(&layers);
    let graph = Vec::from_iter(components.map(|it| (it.id(), &*it.depends_on)));
    check_graph(&graph, "component", excluded, report);
    let modules = blueprint.terraform.iter();
    let graph = Vec::from_iter(modules.map(|it| (it.id(), &*it.depends_on)));
    check_graph(&graph, "Terraform component", excluded, report);
    if let Some(backend) = &blueprint.backend
        && graph.iter().all(|(id, _)| *id != as_str(backend))
    {
        let message = format!("the backend {} is no Terraform component", as_str(backend));
        report.error(&tree::place(backend), message);
    }
}

fn check_graph(graph: &[(&str, &[Value])], what: &str, excluded: &[&Facet], report: &mut Report) {
    let names = Vec::from_iter(graph.iter().map(|(name, _)| *name));
    let positions: HashMap<_, _> = names.iter().copied().zip(0..).collect();
    let mut edges = vec![Vec::new(); graph.len()];
    for ((name, depends_on), own) in graph.iter().zip(&mut edges) {
        for (wanted, place) in depends_on.iter().map(|it| (as_str(it), tree::place(it))) {
            if let Some(at) = positions.get(wanted) {
                own.push((*at, place));
                continue;
            }
            let why = excluded_facet_hint(wanted, excluded)
                .unwrap_or_else(|| suggest::hint(wanted, positions.keys().copied(), report));
            let problem = format!("is not a {what} of this blueprint{why}");
            report.error(
                &place,
                format!("{name} depends on {wanted}, which {problem}"),
            );
        }
    }
    report_cycles(&names, &edges, "dependencies", report);
}

fn excluded_facet_hint(name: &str, excluded: &[&Facet]) -> Option<String> {
    let has_name = |it: &FluxSystem| it.id() == name || it.tiers().iter().any(|it| it.id() == name);
    let facet = excluded.iter().find(|Facet { parts, .. }| {
        parts.terraform.iter().any(|it| it.item.id() == name)
            || parts.kustomize.iter().any(|it| it.item.id() == name)
            || parts.flux.iter().any(|it| has_name(&it.item))
    })?;
    let when = Vec::from_iter(as_str(facet.when.as_ref()?).split_whitespace()).join(" ");
    Some(format!(
        "; the facet {} would supply it, but its condition is false: {when}",
        facet.name
    ))
}
