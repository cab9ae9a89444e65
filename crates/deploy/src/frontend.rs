//! Chooses the front end for a path, and reads the files with it. A new front end is added here.

use std::{ops::Deref, path::Path, sync::Arc};

use windlass_blueprint::{
    Diagnostic, Diagnostics, Loaded, Options, Report,
    document::{Document, sole_document},
    input::{Input, InputKind},
    remote::Fetch,
    render,
};
use windlass_terraform::Outputs;
use windlass_windsor::{Context, Project, needs_composition, refuse_facets};

/// The blueprint that a path holds, with what it was read from.
pub struct LoadedFiles {
    rendered: Loaded,
    project: Option<Arc<Project>>,
    warnings: Vec<Diagnostic>,
}

impl LoadedFiles {
    /// What it was composed from, unless it needed no composing.
    pub fn project(&self) -> Option<&Arc<Project>> {
        self.project.as_ref()
    }

    /// What looks like a mistake but stops nothing.
    pub fn warnings(&self) -> &[Diagnostic] {
        &self.warnings
    }
}

impl Deref for LoadedFiles {
    type Target = Loaded;

    fn deref(&self) -> &Loaded {
        &self.rendered
    }
}

/// Leaves out the project, whose values may be secret.
impl std::fmt::Debug for LoadedFiles {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.rendered.fmt(f)
    }
}

/// Like [`load_fetching`], for files that need no remote source.
pub fn load(path: &Path, options: &Options) -> Result<LoadedFiles, Diagnostics> {
    let refusal = windlass_sources::Error::Local("there is no cache".to_owned());
    load_fetching(path, options, &|all| vec![Err(refusal.clone()); all.len()])
}

/// Reads a project, a blueprint, a kustomization, or a file or folder of manifests, and reports every mistake in it.
pub fn load_fetching(
    path: &Path,
    options: &Options,
    fetch: &Fetch<'_>,
) -> Result<LoadedFiles, Diagnostics> {
    let mut report = Report::default();
    let read = match Context::find(path, options.context.as_deref())? {
        Some(context) => Project::of_context(context, options, fetch, &mut report).map(composed),
        None => outside_a_project(path, options, fetch, &mut report),
    };
    let ((project, rendered), warnings) = report.finish(read)?;
    Ok(LoadedFiles {
        rendered,
        project,
        warnings,
    })
}

/// Reads a project again, with what Terraform has given. With `is_all`, an output that is missing is null.
pub fn reload(
    project: Arc<Project>,
    outputs: &Outputs,
    is_all: bool,
) -> Result<LoadedFiles, Diagnostics> {
    Ok(LoadedFiles {
        rendered: project.load_with(outputs, is_all)?,
        project: Some(project),
        warnings: Vec::new(),
    })
}

/// The name that an input outside a project has in the cluster, even if the rest of it cannot be loaded.
pub fn name_of(path: &Path) -> Option<String> {
    let report = &mut Report::default();
    let input = open(path, &Options::default(), report)?;
    let document = match &input.kind {
        InputKind::Blueprint(text) => Some(sole_document(text, report)?),
        _ => None,
    };
    let metadata = document.as_ref().and_then(|it| it.get("metadata"));
    Some(input.blueprint_name(None, metadata.map_or("", |it| it.text_of("name"))))
}

fn composed((project, rendered): (Project, Loaded)) -> (Option<Arc<Project>>, Loaded) {
    (Some(project.into()), rendered)
}

fn open(path: &Path, options: &Options, report: &mut Report) -> Option<Input> {
    let input = Input::open(path, options.fallback_kubectl.clone(), report)?;
    if let InputKind::Blueprint(text) = &input.kind {
        refuse_facets(&input.source, &text.place, report)?;
    }
    Some(input)
}

fn outside_a_project(
    path: &Path,
    options: &Options,
    fetch: &Fetch<'_>,
    report: &mut Report,
) -> Option<(Option<Arc<Project>>, Loaded)> {
    let Some(input) = open(path, options, report) else {
        options.check(report);
        return None;
    };
    let whole = input.source.place(input.source.entry());
    let name = options.name.as_deref();
    if options.context.is_some() {
        let problem = "has no windsor.yaml, so there is no context for --env to name";
        return report.refuse(&whole, problem);
    }
    let mut document = match &input.kind {
        InputKind::Blueprint(text) => {
            let node = sole_document(text, report)?;
            if options.via_flux || needs_composition(&node) {
                let Input { source, name, .. } = input;
                return Project::of_blueprint(source, &node, &name, options, fetch, report)
                    .map(composed);
            }
            Document::read(&node, report)?
        }
        _ if options.via_flux => {
            return report.refuse(&whole, "is no blueprint, and --via flux needs one");
        }
        _ => input.document(name),
    };
    options.check(report);
    document.metadata.name = input.blueprint_name(name, &document.metadata.name);
    let rendered = render(document, &input.files(), options, report);
    input.explain_overlays(report);
    Some((None, rendered?))
}
