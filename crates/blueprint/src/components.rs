//! Renders each entry of a document into a component with its objects.

use std::{
    collections::{HashMap, HashSet},
    mem::take,
};

use windlass_api::{ComponentSpec, Rendering, Variables, names};
use windlass_engine::schema::packing;

use crate::{
    Files, Options, PLACEHOLDER, check,
    decrypt::KeySource,
    diagnostic::{EmptyInputs, Report},
    document::{Document, Entry},
    graph,
    input::Input,
    kustomize::BuildContext,
    loaded::{Component, DeclaredObject},
    manifest::Item,
    source::SourceTree,
    variables::{DeclaredSources, Scope, SharedVariables, TemplateUsage, type_by_declared_crds},
    yaml::Node,
};

/// An entry to render, and where its files are.
pub struct Job<'a> {
    pub entry: &'a Entry,
    /// `None` if its source is left to Flux.
    pub source: Option<&'a SourceTree>,
    /// The input that holds its objects, in place of a folder.
    input: Option<&'a Input>,
    via_flux: Option<ViaFlux>,
    keeps_unknown_variables_in_hook: bool,
}

/// What is wanted of the files of an entry that Flux builds.
#[derive(Clone, Copy)]
struct ViaFlux {
    /// The blueprint has Secrets to inject, which need the namespaces of the objects.
    has_secrets: bool,
    /// The command line gives variables, which may be secret.
    has_variables: bool,
}

/// A component without its spec, and the variables that its templates still refer to.
#[derive(Default)]
pub struct Rendered {
    pub component: Component,
    usage: TemplateUsage,
}

impl<'a> Job<'a> {
    pub fn new(entry: &'a Entry, source: &'a SourceTree) -> Self {
        Self {
            entry,
            source: Some(source),
            input: None,
            via_flux: None,
            keeps_unknown_variables_in_hook: false,
        }
    }

    pub fn all_of(entries: &[&'a Entry], files: &'a Files<'a>, options: &Options) -> Vec<Self> {
        let via_flux = files.flux.as_ref().map(|_| ViaFlux {
            has_secrets: entries.iter().any(|it| !it.secrets.is_empty()),
            has_variables: !options.set.is_empty() || !files.variables.is_empty(),
        });
        let job = |entry: &'a Entry| Self {
            entry,
            source: files.source_of(entry),
            input: files.input,
            via_flux: via_flux.filter(|_| !entry.is_destroy_only()),
            keeps_unknown_variables_in_hook: files.hooks_keep_unknown_variables,
        };
        entries.iter().copied().map(job).collect()
    }

    /// The keys for its objects, and those for its hook.
    pub fn keys(&self) -> [KeySource<'a>; 2] {
        let otherwise = match self.entry.team {
            Some(_) => KeySource::Nowhere,
            None => KeySource::User,
        };
        let own = match &self.entry.decryption {
            Some(decryption) => (decryption.key.as_ref()).map_or(otherwise, KeySource::Secret),
            None if self.entry.follows_flux => KeySource::Forbidden,
            None => otherwise,
        };
        [self.via_flux.map_or(own, |_| KeySource::LeftToFlux), own]
    }
}

/// Gives each component its spec, and checks the dependencies between them.
pub fn of(
    rendered: Vec<Rendered>,
    files: &Files<'_>,
    document: &Document,
    options: &Options,
    report: &mut Report,
) -> Vec<Component> {
    let shared = SharedVariables::new(document, files, options);
    // Of two entries with one name, the first counts.
    let entries = document.kustomize.iter().rev();
    let entries: HashMap<&str, &Entry> = entries.map(|it| (&*it.name, it)).collect();
    let mut names = HashSet::new();
    let with_entry = |one: Rendered| {
        let entry = *entries.get(&*one.component.name)?;
        names.insert(&entry.name).then_some((entry, one))
    };
    let rendered = Vec::from_iter(rendered.into_iter().filter_map(with_entry));
    let variables = defer(files, document, &shared, &rendered, report);
    let component = |((entry, one), variables): ((&Entry, Rendered), _)| Component {
        spec: spec(&document.metadata.name, entry, variables),
        ..one.component
    };
    let mut components = Vec::from_iter(rendered.into_iter().zip(variables).map(component));
    type_by_declared_crds(&mut components);
    components
}

/// Checks the dependencies between components, and returns the variables that each reads in the cluster.
fn defer(
    files: &Files<'_>,
    document: &Document,
    shared: &SharedVariables<'_>,
    rendered: &[(&Entry, Rendered)],
    report: &mut Report,
) -> Vec<Option<Variables>> {
    let mut declared_sources = DeclaredSources::new(&files.gitops_namespace);
    for (entry, one) in rendered {
        let objects = one.component.objects.iter().map(|it| &it.object);
        let objects = objects.filter(|it| one.component.speaks_for(it.namespace()));
        declared_sources.add(&entry.name, objects);
    }
    let (mut variables, mut source_dependencies) = (Vec::new(), Vec::new());
    for (entry, Rendered { usage, .. }) in rendered {
        // Its warnings were given when the entry was rendered.
        let scope = shared.scope(entry, &mut Report::default());
        let errors = report.error_count();
        variables.push(scope.deferred(entry, usage, &declared_sources, report));
        report.involve(errors, &[&entry.name]);
        source_dependencies.extend(scope.source_dependencies(entry, usage, &declared_sources));
    }
    graph::check(&document.kustomize, &source_dependencies, report);
    variables
}

/// Builds, decrypts and substitutes the objects of one entry. The second context is for its hook.
pub fn render(
    job: &Job<'_>,
    shared: &SharedVariables<'_>,
    contexts: &[BuildContext<'_>; 2],
    report: &mut Report,
) -> Rendered {
    let Some(via_flux) = job.via_flux.filter(|_| job.entry.cleanup.is_empty()) else {
        return render_files(job, shared, contexts, report);
    };
    // Flux builds it, perhaps with what cannot be done here. It is read only for its namespaces and Secrets.
    let mut component = match via_flux.has_secrets || via_flux.has_variables {
        true => render_files(job, shared, contexts, &mut Report::default()).component,
        false => Component::default(),
    };
    component.name.clone_from(&job.entry.name);
    component.rendering = Rendering {
        is_opaque: true,
        ..Rendering::default()
    };
    Rendered {
        component,
        ..Rendered::default()
    }
}

fn render_files(
    job: &Job<'_>,
    shared: &SharedVariables<'_>,
    contexts: &[BuildContext<'_>; 2],
    report: &mut Report,
) -> Rendered {
    let entry = job.entry;
    let ([objects, hook], mut rendering) = read(job, contexts, report);
    let objects = contexts[0].decryptor.objects(objects, report);
    let mut hook = contexts[1].decryptor.objects(hook, report);
    let run_by_down = objects.iter().filter(|_| entry.is_destroy_only());
    for item in run_by_down.chain(&hook).filter(|it| it.chart.is_some()) {
        let problem = "a chart cannot be part of a cleanup hook or of a destroyOnly component; give it pre-delete hooks of its own";
        report.error(&item.node.place, problem);
    }
    let (mut scope, mut usage) = (shared.scope(entry, report), TemplateUsage::default());
    let of_hook = (job.keeps_unknown_variables_in_hook).then(|| scope.keeping_unknown(&mut hook));
    let items = objects.iter().chain(&hook).filter(|_| !entry.is_crd_layer);
    let mut uses = scope.find_uses(&Vec::from_iter(items.map(|it| &it.object)));
    rendering.variables = take(&mut uses.values);
    rendering.is_opaque = job.via_flux.is_some();
    rendering.is_literal = !scope.is_enabled() && !rendering.variables.is_empty();
    if rendering.is_opaque {
        (rendering.lacks_objects, rendering.is_literal) = (false, false);
    }
    let mut objects = substituted(objects, job, &scope, &mut usage, report);
    let of_hook = of_hook.as_ref().unwrap_or(&scope);
    let hook = substituted(hook, job, of_hook, &mut usage, report);
    let chart_items = Vec::from_iter(objects.extract_if(.., |it| it.chart.is_some()));
    let [objects, hook] =
        [objects, hook].map(|items| Vec::from_iter(items.into_iter().map(DeclaredObject::from)));
    let component = Component {
        name: entry.name.clone(),
        team: entry.team.clone(),
        spec: ComponentSpec::default(),
        objects,
        hook,
        chart_items,
        chart: None,
        uses,
        rendering,
    };
    Rendered { component, usage }
}

/// The items that pass their checks, with their variables filled in and the entry's `commonMetadata` added.
fn substituted(
    items: Vec<Item>,
    job: &Job<'_>,
    scope: &Scope<'_>,
    usage: &mut TemplateUsage,
    report: &mut Report,
) -> Vec<Item> {
    let finish = |mut item: Item| {
        let is_over_limit = job.source.is_some_and(SourceTree::has_too_many_objects);
        if is_over_limit || !check::before_substitution(&mut item, report) {
            return None;
        }
        let untyped = scope.substitute(&mut item, usage, report)?;
        job.entry.common_metadata.add_to(&mut item);
        let is_valid = check_result(&mut item, report);
        untyped.resolve(&mut item.object);
        is_valid.then_some(item)
    };
    items.into_iter().filter_map(finish).collect()
}

/// Reads the objects and the cleanup hook before substitution, and notes which of them were empty.
fn read(
    job: &Job<'_>,
    contexts: &[BuildContext<'_>; 2],
    report: &mut Report,
) -> ([Vec<Item>; 2], Rendering) {
    let (entry, source, earlier) = (job.entry, job.source, take(&mut report.empty));
    let objects = match job.input {
        Some(input) => Some(input.items(&contexts[0], report)),
        None => source.and_then(|it| entry.objects(it, &contexts[0], report)),
    };
    let of_objects = take(&mut report.empty);
    let hook = source
        .filter(|_| objects.is_some())
        .and_then(|it| entry.hook(it, &contexts[1], report));
    let of_hook = std::mem::replace(&mut report.empty, earlier);
    let lacks = |items: &Option<Vec<Item>>, empty: &EmptyInputs| {
        items.as_ref().is_some_and(Vec::is_empty) && !empty.is_explicit
    };
    let rendering = Rendering {
        lacks_objects: lacks(&objects, &of_objects),
        lacks_hook: lacks(&hook, &of_hook),
        empty_files: &of_objects.files | &of_hook.files,
        ..Rendering::default()
    };
    ([objects, hook].map(Option::unwrap_or_default), rendering)
}

/// Checks a substituted object. One that holds a placeholder may fail, as it is checked again with the real value.
fn check_result(item: &mut Item, report: &mut Report) -> bool {
    let mut found = Report::default();
    let is_valid = check::after_substitution(item, &mut found);
    if !is_valid && packing::to_json(&item.object.0).contains(PLACEHOLDER) {
        return true;
    }
    report.absorb(found);
    is_valid
}

fn spec(blueprint: &str, entry: &Entry, variables: Option<Variables>) -> ComponentSpec {
    let mut seen = HashSet::new();
    let names = entry.depends_on.iter().map(Node::text);
    let unique = names.filter(|name| seen.insert(*name));
    ComponentSpec {
        depends_on: unique.map(|it| names::record(blueprint, it)).collect(),
        parent: (entry.parent.as_deref()).map(|it| names::record(blueprint, it)),
        service_account: entry.account(),
        variables,
        ..entry.spec.clone()
    }
}
