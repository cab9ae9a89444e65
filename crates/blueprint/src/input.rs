//! Opens a path that is not a Windsor project, and finds which kind of input it is.

use std::{
    fs,
    path::{Path, PathBuf},
};

use windlass_api::names;

use crate::{
    Files,
    charts::{self, CHART_FILE},
    diagnostic::{Place, Report},
    document::{Document, Entry, GROUP},
    kustomize::{self, BuildContext, Overlay},
    manifest::{self, Item},
    origin, overlays, parallel,
    source::{PathError, ResolvedPath, STDIN, SourceTree, file_among},
    yaml::{self, Dialect, Node, Text},
};

/// The names that a blueprint's file can have in a folder.
pub const BLUEPRINT_FILES: [&str; 2] = ["blueprint.yaml", "blueprint.yml"];

/// The input at a path: a blueprint, a kustomization, a chart, or a file or folder of manifests.
pub struct Input {
    /// Its files.
    pub source: SourceTree,
    /// The name of the file, without its extension, or of the folder.
    pub name: String,
    /// Which kind of input it is.
    pub kind: InputKind,
}

/// The kind of an input.
pub enum InputKind {
    /// A blueprint, with its text.
    Blueprint(Text),
    /// A folder with a kustomization.
    Kustomization,
    /// A chart's folder or archive, for [`charts::load`].
    Chart,
    /// Any other folder.
    Folder,
    /// A file of manifests, with its text.
    File(Text),
}

impl Input {
    /// Looks at what `path` is.
    pub fn open(
        path: &Path,
        fallback_kubectl: Option<PathBuf>,
        report: &mut Report,
    ) -> Option<Self> {
        let given = Place::whole(path);
        let (folder, file) = report.accept(&given, split(path).map_err(PathError::from))?;
        let work_tree = origin::work_tree(&folder);
        let in_tree = SourceTree::new(work_tree, &folder, fallback_kubectl.clone());
        let kind = match &file {
            Some(file) => kind_of_file(&in_tree, file, report)?,
            None => kind_of_folder(&in_tree, &folder, report)?,
        };
        let (source, name) = match (&kind, &file) {
            (InputKind::Blueprint(_), _) => (
                SourceTree::new(Some(&folder), &folder, fallback_kubectl),
                folder.file_name(),
            ),
            (InputKind::File(_), Some(file)) => {
                (SourceTree::new(None, file, None), file.file_stem())
            }
            (InputKind::Chart, Some(file)) if is_archive(file) => {
                let real =
                    report.accept(&given, fs::canonicalize(file).map_err(PathError::from))?;
                (SourceTree::new(None, &real, None), file.file_stem())
            }
            _ => (in_tree, folder.file_name()),
        };
        let name = name.unwrap_or_default().to_string_lossy().into_owned();
        Some(Self { source, name, kind })
    }

    /// The manifests that were read from standard input.
    pub fn of_stdin(bytes: &[u8], name: Option<&str>, report: &mut Report) -> Option<Self> {
        let place = Place::whole(STDIN);
        if name.is_none() {
            report.error(
                &place,
                "has no name of its own; give the blueprint one with --name",
            );
        }
        let text = yaml::decode(bytes.to_vec(), place, report)?;
        if text.content.trim().is_empty() {
            return report.refuse(
                &text.place,
                "is empty; has the command before the pipe failed?",
            );
        }
        Some(Self {
            source: SourceTree::new(None, Path::new(STDIN), None),
            name: name?.to_owned(),
            kind: InputKind::File(text),
        })
    }

    /// The folder that no link or `file://` dependency of its chart may leave: the work tree, or else the one around it.
    pub fn chart_root(&self) -> &Path {
        let entry = self.source.entry();
        self.source.root().or(entry.parent()).unwrap_or(entry)
    }

    /// The blueprint's name in the cluster: the `given` one, else the `written` one, else the input's.
    pub fn blueprint_name(&self, given: Option<&str>, written: &str) -> String {
        let written = Some(written).filter(|it| !it.is_empty());
        names::blueprint(given.or(written).unwrap_or(&self.name))
    }

    /// The document of an input that is not a blueprint: one component, named after the whole.
    pub fn document(&self, given_name: Option<&str>) -> Document {
        let place = self.source.place(self.source.entry());
        let entry = Entry {
            node: Node::plain("", &place),
            name: self.blueprint_name(given_name, ""),
            path: place.to_string(),
            ..Entry::default()
        };
        Document::of(vec![entry], &place)
    }

    /// Where its document finds the objects.
    pub fn files(&self) -> Files<'_> {
        Files {
            input: Some(self).filter(|it| !matches!(it.kind, InputKind::Blueprint(_))),
            ..Files::of(&self.source)
        }
    }

    /// Tells the user of the overlays in a folder, one of which was probably meant.
    pub fn explain_overlays(&self, report: &mut Report) {
        if matches!(self.kind, InputKind::Folder) {
            overlays::explain(&self.source, report);
        }
    }

    /// The objects of an input that is neither a blueprint nor a chart.
    pub(crate) fn items(&self, context: &BuildContext<'_>, report: &mut Report) -> Vec<Item> {
        let source = &self.source;
        match &self.kind {
            InputKind::Blueprint(_) | InputKind::Chart => Vec::new(),
            InputKind::File(text) => file_items(source, source.entry(), text, report),
            InputKind::Kustomization => kustomized_items(source, source.entry(), context, report),
            InputKind::Folder => {
                let found = manifest::scan(source, source.entry(), &[], report);
                let read = |found: &ResolvedPath, report: &mut Report| match found.is_folder {
                    _ if source.has_too_many_objects() => None,
                    true => Some(kustomized_items(source, &found.real, context, report)),
                    false => {
                        let text = source.text(&found.written, report)?;
                        Some(file_items(source, &found.written, &text, report))
                    }
                };
                let items = parallel::map(&found, report, read);
                items.into_iter().flatten().flatten().collect()
            }
        }
    }
}

/// Whether a search of `folder` finds any manifest or kustomization.
pub fn has_manifests(source: &SourceTree, folder: &Path) -> bool {
    !manifest::scan(source, folder, &[], &mut Report::default()).is_empty()
}

fn file_items(source: &SourceTree, file: &Path, text: &Text, report: &mut Report) -> Vec<Item> {
    let items = manifest::read(text, Dialect::Kubectl, report);
    if items.is_empty() {
        source.note_empty(file, report);
    }
    source.count_objects(items.len());
    items
}

fn kustomized_items(
    source: &SourceTree,
    folder: &Path,
    context: &BuildContext<'_>,
    report: &mut Report,
) -> Vec<Item> {
    let place = source.place(folder);
    kustomize::build(source, folder, &Overlay::default(), &place, context, report)
}

/// The canonical folder, and the file in it if `path` names one.
fn split(path: &Path) -> std::io::Result<(PathBuf, Option<PathBuf>)> {
    let is_folder = fs::metadata(path)?.is_dir();
    match (is_folder, path.parent(), path.file_name()) {
        (false, Some(parent), Some(name)) => {
            let folder = fs::canonicalize(Path::new(".").join(parent))?;
            Ok((folder.clone(), Some(folder.join(name))))
        }
        _ => Ok((fs::canonicalize(path)?, None)),
    }
}

fn kind_of_folder(source: &SourceTree, folder: &Path, report: &mut Report) -> Option<InputKind> {
    if let Some(name) = file_among(folder, &BLUEPRINT_FILES) {
        let file = folder.join(name);
        let found = SourceTree::new(Some(folder), folder, None).find(folder, name);
        report.accept(&source.place(&file), found)?;
        if let blueprint @ InputKind::Blueprint(_) = kind_of_file(source, &file, report)? {
            return Some(blueprint);
        }
    }
    match kustomize::file_in(folder) {
        Some(_) => Some(InputKind::Kustomization),
        None if charts::is_chart(folder) => Some(InputKind::Chart),
        None => Some(InputKind::Folder),
    }
}

fn kind_of_file(source: &SourceTree, file: &Path, report: &mut Report) -> Option<InputKind> {
    let is_named = |names: &[&str]| names.iter().any(|name| file.ends_with(name));
    if is_named(&kustomize::FILE_NAMES) {
        return Some(InputKind::Kustomization);
    }
    if is_named(&[CHART_FILE]) || is_archive(file) {
        return Some(InputKind::Chart);
    }
    let text = source.text(file, report)?;
    // Other projects have a kind named Blueprint too, and a manifest may hold a blueprint as data.
    let is_blueprint = if is_named(&BLUEPRINT_FILES) {
        text.content.contains(GROUP) || file.with_file_name("kustomize").is_dir()
    } else {
        text.content.contains(GROUP) && declares_blueprint(&text)
    };
    match is_blueprint {
        true => Some(InputKind::Blueprint(text)),
        false => Some(InputKind::File(text)),
    }
}

fn is_archive(file: &Path) -> bool {
    let name = file.to_string_lossy();
    name.ends_with(".tgz") || name.ends_with(".tar.gz")
}

fn declares_blueprint(text: &Text) -> bool {
    let mut first = None;
    text.each_document(Dialect::Kubectl, &mut Report::default(), &mut |it, _| {
        first.get_or_insert(it);
    });
    first.is_some_and(|first| {
        first.text_of("apiVersion").starts_with(GROUP) && first.text_of("kind") == "Blueprint"
    })
}
