//! The first phase: everything that needs no cluster.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
};

use windlass_api::{Driver, names, template::is_variable_name};

use crate::{
    Context, Diagnostics, Fetch, Loaded, Project, components,
    diagnostic::{Place, Report},
    document::{self, Document, Entry},
    flux,
    input::{Form, Input},
    origin, placed, project, secret_values,
    source::{MAX_OBJECTS, Source},
    variables,
    yaml::{Kind, Node},
};

/// What the command line adds to the files.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Replaces the blueprint's name.
    pub name: Option<String>,
    /// Variables that beat every other level, and a project's values. Of two with one name, the last counts.
    pub set: Vec<(String, String)>,
    /// A variable with no value and no default is the empty string, and not an error.
    pub unset_is_empty: bool,
    /// Builds kustomizations when neither `kustomize` nor `kubectl` is on `PATH`.
    pub fallback_kubectl: Option<PathBuf>,
    /// The context of a Windsor project, in place of its current one.
    pub context: Option<String>,
    /// The components hold Flux's objects.
    pub via_flux: bool,
    /// `secret()` is read, and not left for later.
    pub reads_vaults: bool,
}

/// Where a document's files are, and what its objects get besides.
pub(crate) struct Site<'a> {
    /// Unless it is a blueprint.
    pub input: Option<&'a Input>,
    pub source: &'a Source,
    pub remote: Option<&'a BTreeMap<String, Source>>,
    pub labels: Vec<(&'static str, String)>,
    /// Terraform is all that it needs to have.
    pub may_be_empty: bool,
    pub gitops_namespace: String,
    pub flux: Option<flux::Setup<'a>>,
}

impl Site<'_> {
    /// `None` if it was refused, or is left to Flux.
    pub fn source_of(&self, entry: &Entry) -> Option<&Source> {
        entry
            .source
            .as_ref()
            .map_or(Some(self.source), |it| self.remote?.get(it))
    }
}

/// Like [`load_fetching`], for files that need no remote source.
pub fn load(path: &Path, options: &Options) -> Result<Loaded, Diagnostics> {
    let refusal = Err(windlass_sources::Error::Local(
        "there is no cache".to_owned(),
    ));
    load_fetching(path, options, &|sources| {
        vec![refusal.clone(); sources.len()]
    })
}

/// Reads a project, a blueprint, a kustomization, or a file or folder of manifests, and reports every mistake in it.
pub fn load_fetching(
    path: &Path,
    options: &Options,
    fetch: &Fetch<'_>,
) -> Result<Loaded, Diagnostics> {
    let mut report = Report::default();
    let loaded = match Context::find(path, options.context.as_deref())? {
        Some(context) => Project::of_context(context, options, fetch, &mut report),
        None => read(path, options, fetch, &mut report),
    };
    let (loaded, warnings) = report.finish(loaded)?;
    Ok(Loaded { warnings, ..loaded })
}

/// The name that an input outside a project has in the cluster, even if the rest of it cannot be loaded.
pub fn name_of(path: &Path) -> Option<String> {
    let report = &mut Report::default();
    let input = Input::open(path, None, report)?;
    let document = match &input.form {
        Form::Blueprint(text) => Some(document::sole_document(text, report)?),
        _ => None,
    };
    let metadata = document.as_ref().and_then(|it| it.get("metadata"));
    let written = metadata.map(|it| it.text_of("name"));
    let written = written.filter(|it| !it.is_empty());
    Some(names::blueprint(written.unwrap_or(&input.name)))
}

pub(crate) fn check_options(options: &Options, report: &mut Report) {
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

/// Any input outside a project.
fn read(path: &Path, options: &Options, fetch: &Fetch<'_>, report: &mut Report) -> Option<Loaded> {
    let Some(input) = Input::open(path, options.fallback_kubectl.clone(), report) else {
        check_options(options, report);
        return None;
    };
    let whole = input.source.place(input.source.entry());
    if options.context.is_some() {
        return report.refuse(
            &whole,
            "has no windsor.yaml, so there is no context for --env to name",
        );
    }
    let name = |written: &str| {
        let written = Some(written).filter(|written| !written.is_empty());
        names::blueprint(options.name.as_deref().or(written).unwrap_or(&input.name))
    };
    let is_blueprint = matches!(input.form, Form::Blueprint(_));
    let mut document = match &input.form {
        Form::Blueprint(text) => {
            let node = document::sole_document(text, report)?;
            if options.via_flux || project::needs_composition(&node) {
                return Project::of_blueprint(
                    input.source,
                    &node,
                    &input.name,
                    options,
                    fetch,
                    report,
                );
            }
            Document::read(&node, &BTreeSet::new(), false, report)?
        }
        _ if options.via_flux => {
            return report.refuse(&whole, "is no blueprint, and --via flux needs one");
        }
        _ => {
            let node = Node {
                place: whole,
                kind: Kind::Map([].into()),
            };
            let path = node.place.to_string();
            Document::of(
                vec![Entry {
                    path,
                    ..Entry::named(name(""), &node)
                }],
                &node,
            )
        }
    };
    check_options(options, report);
    document.metadata.name = name(&document.metadata.name);
    let site = Site {
        input: Some(&input).filter(|_| !is_blueprint),
        source: &input.source,
        remote: None,
        labels: Vec::new(),
        may_be_empty: false,
        gitops_namespace: flux::NAMESPACE.to_owned(),
        flux: None,
    };
    render(document, &site, options, report)
}

pub(crate) fn render(
    mut document: Document,
    site: &Site<'_>,
    options: &Options,
    report: &mut Report,
) -> Option<Loaded> {
    for entry in document
        .kustomize
        .iter_mut()
        .filter(|_| site.input.is_none())
    {
        entry.settle_path(site.source_of(entry).map(Source::entry));
    }
    variables::warn_of_clashes(&document, report);
    let errors = report.error_count();
    let mut components = components::of(site, &document, options, report);
    if report.error_count() == errors {
        placed::place(&document, &mut components, report);
    }
    for declared in components
        .iter_mut()
        .flat_map(|it| it.objects.iter_mut().chain(&mut it.hook))
    {
        site.labels
            .iter()
            .for_each(|(key, it)| declared.object.set_label(key, it));
    }
    // Flux's objects take the place of the Secrets, so their values are gathered first.
    let secret_values = secret_values::of(&components);
    flux::wrap(&mut components, &document, site, options, report);
    secret_values::mark(&mut components, &secret_values);
    document.hide_variables(
        &components
            .iter()
            .flat_map(|one| &one.mentions.in_secrets)
            .collect(),
    );
    let whole = site.source.place(site.source.entry());
    if site.source.has_too_many_objects() {
        return report.refuse(
            &whole,
            format!("has more objects than the limit of {MAX_OBJECTS}"),
        );
    }
    let loaded = Loaded {
        origin: origin::of(site.source.entry()),
        document,
        components,
        warnings: Vec::new(),
        driver: if site.flux.is_some() {
            Driver::Flux
        } else {
            Driver::Direct
        },
        project: None,
        is_provisional: false,
        messages: Vec::new(),
        secret_values,
        values: BTreeMap::new(),
    };
    let may_be_empty = site.may_be_empty && loaded.components.is_empty();
    if report.error_count() == 0 && !may_be_empty && loaded.declared().next().is_none() {
        return report.refuse(
            &whole,
            "holds no objects; to remove a blueprint, take it down",
        );
    }
    loaded.report_duplicates(&loaded.scopes(&|_| None, None), "", report);
    Some(loaded)
}
