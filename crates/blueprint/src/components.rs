//! From the entries of a blueprint to components with their objects.

use std::collections::HashSet;

use windlass_component::{
    api::{ComponentSpec, Variables},
    names,
};

use crate::{
    LATER, Options, check,
    diagnostic::Report,
    document::{Document, Entry},
    graph, kustomize,
    load::Site,
    loaded::{Component, Declared},
    manifest::Item,
    parallel,
    variables::{Scope, Shared, Suppliers, Usage},
    yaml::Node,
};

/// A component whose objects are read, before the components are held against each other.
struct Rendered<'a> {
    entry: &'a Entry,
    scope: Scope<'a>,
    usage: Usage,
    objects: Vec<Declared>,
    hook: Vec<Declared>,
}

pub fn of(
    site: &Site<'_>,
    document: &Document,
    options: &Options,
    report: &mut Report,
) -> Vec<Component> {
    let shared = Shared::new(document, options);
    let mut names = HashSet::new();
    // An entry with a repeated name or an unknown source has been refused, and would only add noise.
    let wanted = |entry: &&Entry| {
        names.insert(entry.name.clone())
            && entry.is_enabled()
            && (site.flux.is_some() || site.source_of(entry).is_some())
    };
    let entries: Vec<&Entry> = document.kustomize.iter().filter(wanted).collect();
    let has_secrets = entries.iter().any(|it| !it.secrets.is_empty());
    let rendered = parallel::map(&entries, report, |entry, report| {
        if site.flux.is_none() || entry.is_destroy_only() || !entry.cleanup.is_empty() {
            return render(site, entry, &shared, true, report);
        }
        // Flux builds it, perhaps with what cannot be done here. It is read only to learn its namespaces.
        let read = render(site, entry, &shared, has_secrets, &mut Report::default());
        Rendered {
            usage: Usage::default(),
            ..read
        }
    });
    let variables = defer(site, document, &rendered, report);
    let component = |(one, variables): (Rendered<'_>, _)| Component {
        name: one.entry.name.clone(),
        spec: spec(&document.metadata.name, one.entry, variables),
        objects: one.objects,
        hook: one.hook,
        secret_variables: one.usage.in_secrets,
    };
    rendered.into_iter().zip(variables).map(component).collect()
}

/// Holds the components against each other, and gives the variables that each reads in the cluster.
fn defer(
    site: &Site<'_>,
    document: &Document,
    rendered: &[Rendered<'_>],
    report: &mut Report,
) -> Vec<Option<Variables>> {
    let mut suppliers = Suppliers::new(&site.gitops_namespace);
    for one in rendered {
        suppliers.add(&one.entry.name, one.objects.iter().map(|one| &one.object));
    }
    let (mut variables, mut supplies) = (Vec::new(), Vec::new());
    for Rendered {
        entry,
        scope,
        usage,
        ..
    } in rendered
    {
        variables.push(scope.deferred(entry, usage, &suppliers, report));
        supplies.extend(scope.supplies(entry, usage, &suppliers));
    }
    graph::check(&document.kustomize, &supplies, report);
    variables
}

fn render<'a>(
    site: &Site<'_>,
    entry: &'a Entry,
    shared: &'a Shared<'a>,
    is_wanted: bool,
    report: &mut Report,
) -> Rendered<'a> {
    let (mut objects, mut hook) = match (site.input, site.source_of(entry).filter(|_| is_wanted)) {
        (Some(input), _) => (input.items(report), Vec::new()),
        (None, Some(source)) => entry.render(source, report),
        (None, None) => Default::default(),
    };
    hook.extend(kustomize::cleanup(&mut objects));
    let (scope, mut usage) = (shared.scope(entry, report), Usage::default());
    let mut finish = |mut item: Item| {
        let sound = !site.source.has_too_many_objects()
            && check::before_substitution(&mut item, report)
            && scope.substitute(&mut item, &mut usage, report)
            && check_result(&mut item, report);
        sound.then_some(Declared {
            object: item.object,
            place: item.node.place,
        })
    };
    let [objects, hook] =
        [objects, hook].map(|items| items.into_iter().filter_map(&mut finish).collect());
    Rendered {
        entry,
        scope,
        usage,
        objects,
        hook,
    }
}

/// An object that holds a marker is checked again with the real value.
fn check_result(item: &mut Item, report: &mut Report) -> bool {
    let mut found = Report::default();
    let is_sound = check::after_substitution(item, &mut found);
    if !is_sound && item.object.0.to_string().contains(LATER) {
        return true;
    }
    report.absorb(found);
    is_sound
}

fn spec(blueprint: &str, entry: &Entry, variables: Option<Variables>) -> ComponentSpec {
    let mut seen = HashSet::new();
    let dependencies = entry
        .depends_on
        .iter()
        .map(Node::text)
        .filter(|name| seen.insert(*name));
    let switches = &entry.switches;
    ComponentSpec {
        depends_on: dependencies
            .map(|name| names::record(blueprint, name))
            .collect(),
        destroy_only: switches.destroy_only,
        destroy: switches.destroy,
        wait: switches.wait,
        prune: switches.prune,
        force: switches.force,
        timeout: switches.timeout,
        delete_timeout: switches.delete_timeout,
        retry_interval: switches.retry_interval,
        interval: switches.interval,
        health_check_exprs: entry.health_check_exprs.clone(),
        drift: entry.drift.clone(),
        variables,
        ..ComponentSpec::default()
    }
}
