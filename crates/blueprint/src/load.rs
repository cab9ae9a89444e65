//! The first phase: everything that needs no cluster.

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
};

use windlass_component::{
    api::{ComponentSpec, Variables},
    names,
    template::is_variable_name,
};

use crate::{
    Diagnostics, Loaded, check,
    diagnostic::{Place, Report},
    document::{Document, Entry},
    graph,
    input::{Form, Input},
    loaded::{Component, Declared},
    manifest::Item,
    origin, parallel,
    source::MAX_OBJECTS,
    variables::{self, Scope, Shared, Suppliers, Usage},
    yaml::{Kind, Node},
};

/// What the command line adds to the files.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Replaces the blueprint's name.
    pub name: Option<String>,
    /// Variables that beat every other level. Of two with one name, the last counts.
    pub set: Vec<(String, String)>,
    /// A variable with no value and no default is the empty string, and not an error.
    pub unset_is_empty: bool,
    /// Builds kustomizations when neither `kustomize` nor `kubectl` is on `PATH`.
    pub fallback_kubectl: Option<PathBuf>,
}

/// Reads a blueprint, a kustomization, or a file or folder of manifests, and reports every mistake in it.
pub fn load(path: &Path, options: &Options) -> Result<Loaded, Diagnostics> {
    let mut report = Report::default();
    check_options(options, &mut report);
    let input = Input::open(path, options.fallback_kubectl.clone(), &mut report);
    let loaded = input.and_then(|input| read(&input, options, &mut report));
    let (loaded, warnings) = report.finish(loaded)?;
    Ok(Loaded { warnings, ..loaded })
}

fn check_options(options: &Options, report: &mut Report) {
    for (name, _) in options
        .set
        .iter()
        .filter(|(name, _)| !is_variable_name(name))
    {
        report.error(&Place::whole(Path::new("--set")), variables::bad_name(name));
    }
    if options.name.as_deref() == Some("") {
        report.error(&Place::whole(Path::new("--name")), "the name is empty");
    }
}

fn read(input: &Input, options: &Options, report: &mut Report) -> Option<Loaded> {
    let mut document = compose(input, options, report)?;
    variables::warn_of_clashes(&document, report);
    let components = components(input, &document, options, report);
    document.hide_variables(
        &components
            .iter()
            .flat_map(|one| &one.secret_variables)
            .collect(),
    );
    let whole = input.source.place(input.source.entry());
    if input.source.has_too_many_objects() {
        return report.refuse(
            &whole,
            format!("has more objects than the limit of {MAX_OBJECTS}"),
        );
    }
    let loaded = Loaded {
        origin: origin::of(input.source.entry()),
        document,
        components,
        warnings: Vec::new(),
    };
    if report.error_count() == 0 && loaded.declared().next().is_none() {
        return report.refuse(
            &whole,
            "holds no objects; to remove a blueprint, take it down",
        );
    }
    loaded.report_duplicates(&loaded.scopes(&|_| None, None), "", report);
    Some(loaded)
}

/// Any input as a blueprint, with its name and paths settled.
fn compose(input: &Input, options: &Options, report: &mut Report) -> Option<Document> {
    let root = input.source.entry();
    let name = |written: &str| {
        let written = Some(written).filter(|written| !written.is_empty());
        names::blueprint(options.name.as_deref().or(written).unwrap_or(&input.name))
    };
    let mut document = if let Form::Blueprint(text) = &input.form {
        let mut document = Document::read(text, report)?;
        document
            .kustomize
            .iter_mut()
            .for_each(|entry| entry.settle_path(root));
        document
    } else {
        let node = Node {
            place: input.source.place(root),
            kind: Kind::Map([].into()),
        };
        let path = node.place.to_string();
        let entry = Entry {
            path,
            ..Entry::named(name(""), &node)
        };
        Document::of(vec![entry], &node)
    };
    document.metadata.name = name(&document.metadata.name);
    Some(document)
}

/// A component whose objects are read, before the components are held against each other.
struct Rendered<'a> {
    entry: &'a Entry,
    scope: Scope<'a>,
    usage: Usage,
    objects: Vec<Declared>,
    hook: Vec<Declared>,
}

fn components(
    input: &Input,
    document: &Document,
    options: &Options,
    report: &mut Report,
) -> Vec<Component> {
    let shared = Shared::new(document, options);
    let mut names = HashSet::new();
    // An entry with a repeated name or a source has been refused, and would only add noise.
    let wanted = |entry: &&Entry| {
        names.insert(entry.name.clone()) && entry.is_enabled() && entry.source.is_none()
    };
    let entries: Vec<&Entry> = document.kustomize.iter().filter(wanted).collect();
    let rendered = parallel::map(&entries, report, |entry, report| {
        render(input, entry, &shared, report)
    });
    let variables = defer(document, &rendered, report);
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
    document: &Document,
    rendered: &[Rendered<'_>],
    report: &mut Report,
) -> Vec<Option<Variables>> {
    let mut suppliers = Suppliers::default();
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
    input: &Input,
    entry: &'a Entry,
    shared: &'a Shared<'a>,
    report: &mut Report,
) -> Rendered<'a> {
    let (objects, hook) = match input.form {
        Form::Blueprint(_) => entry.render(&input.source, report),
        _ => (input.items(report), Vec::new()),
    };
    let (scope, mut usage) = (shared.scope(entry, report), Usage::default());
    let mut finish = |mut item: Item| {
        let sound = !input.source.has_too_many_objects()
            && check::before_substitution(&mut item, report)
            && scope.substitute(&mut item, &mut usage, report)
            && check::after_substitution(&mut item, report);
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
