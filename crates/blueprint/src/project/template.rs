//! `contexts/_template`: a blueprint, a schema and facets.

use std::{
    fs,
    path::{Path, PathBuf},
};

use super::{
    model::{Declared, Facet},
    schema::Schema,
};
use crate::{
    diagnostic::{Place, Report},
    document::Fields,
    source::{BadPath, Source},
    yaml::{Dialect, Node},
};

pub const FOLDER: &str = "contexts/_template";

pub struct Template {
    pub place: Place,
    pub blueprint: Declared,
    pub schema: Schema,
    /// By ordinal, then by name.
    pub facets: Vec<Facet>,
}

impl Template {
    pub fn read(source: &Source, report: &mut Report) -> Self {
        let folder = source.entry().join(FOLDER);
        let mut facets = Vec::new();
        for file in ["facets", "features"]
            .iter()
            .flat_map(|it| files_in(&folder.join(it)))
        {
            let name = file.file_name().unwrap_or_default().to_string_lossy();
            let node = name
                .ends_with(".yaml")
                .then(|| document(source, &file, report))
                .flatten();
            let fields = node
                .as_ref()
                .and_then(|it| Fields::of(it, "a facet", report));
            facets.extend(fields.map(|mut it| Facet::read(&mut it, &name)));
        }
        facets.sort_by(|a, b| (a.ordinal, &a.name).cmp(&(b.ordinal, &b.name)));
        let blueprint = document(source, &folder.join("blueprint.yaml"), report);
        let blueprint: Declared = blueprint
            .and_then(|it| Some(read_blueprint(&mut Fields::of(&it, "a blueprint", report)?)))
            .unwrap_or_default();
        for entry in facets
            .iter()
            .flat_map(|it| &it.parts.kustomize)
            .chain(&blueprint.kustomize)
        {
            if entry.item.name.is_null() {
                report.error(&entry.guard.place, "name is required");
            }
        }
        for system in facets
            .iter()
            .flat_map(|it| &it.parts.flux)
            .chain(&blueprint.flux)
        {
            system.item.refuse_literal_secrets(report);
        }
        let schema = document(source, &folder.join("schema.yaml"), report);
        Self {
            place: source.place(&folder),
            blueprint,
            schema: schema
                .map(|it| Schema::read(&it, report))
                .unwrap_or_default(),
            facets,
        }
    }
}

fn read_blueprint(fields: &mut Fields<'_, '_>) -> Declared {
    fields.ignore(&["apiVersion", "kind", "metadata", "repository", "configMaps"]);
    fields.maps("sources", |it| {
        it.ignore(&["name", "ref", "secretName", "pathPrefix", "install", "crds"]);
        it.text("url").filter(|url| url.starts_with("oci://"))?;
        it.complain::<()>(
            "url",
            "names an OCI source; remote sources are not supported yet",
        )
    });
    Declared::read(fields)
}

/// By name, without those that are hidden.
pub fn files_in(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let shown = entries.filter(|it| !it.file_name().to_string_lossy().starts_with('.'));
    let mut files = Vec::from_iter(shown.map(|it| it.path()));
    files.sort();
    files
}

/// The one document of a file in the project. `None` if there is no such file, or nothing in it.
pub fn document(source: &Source, file: &Path, report: &mut Report) -> Option<Node> {
    let found = match source.find(source.entry(), file.strip_prefix(source.entry()).ok()?) {
        Err(BadPath::Missing) => return None,
        found => report.accept(&source.place(file), found)?,
    };
    match &source
        .text(&found.written, report)?
        .documents(Dialect::Kustomize, report)[..]
    {
        [_, second, ..] => report.refuse(&second.place, "the file must be one document"),
        one => one.first().cloned(),
    }
}
