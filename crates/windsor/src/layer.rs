//! Reads one layer of a blueprint: an installed source, the project's template, or the user's own file.

use std::path::Path;

use windlass_blueprint::{
    Place, Report,
    document::{self as blueprint, Fields},
    input::BLUEPRINT_FILES,
    remote::Address,
    source::{SourceTree, file_among},
    yaml::Node,
};
use windlass_expr::{Map, Value};

use super::{
    files::{document, files_in, text},
    model::{self, Declarations, Facet},
    tree,
};

pub const TEMPLATE: &str = "template";

/// The declarations, schema and facets that one source, the template or the user adds to a blueprint.
#[derive(Default)]
pub struct Layer {
    /// The name of its source. The user's layer has none.
    pub name: Option<String>,
    pub is_remote: bool,
    /// Of two layers' config blocks, the deeper one's win.
    pub depth: usize,
    pub has_blueprint: bool,
    pub metadata: Option<Value>,
    pub repository: Option<Address>,
    pub sources: Vec<SourceEntry>,
    pub declared: Declarations,
    pub schema: Option<Node>,
    /// By ordinal, then by name.
    pub facets: Vec<Facet>,
}

impl Layer {
    /// A folder with a blueprint, a schema and facets, of which any may be missing.
    pub fn template(name: &str, source: &SourceTree, folder: &Path, report: &mut Report) -> Self {
        let layer = Self {
            name: Some(name.to_owned()),
            schema: document(source, &folder.join("schema.yaml"), report),
            facets: facets(source, folder, report),
            ..Self::blueprint_in(source, folder, report)
        };
        for facet in &layer.facets {
            facet.parts.check(report);
        }
        layer
    }

    pub fn blueprint_in(source: &SourceTree, folder: &Path, report: &mut Report) -> Self {
        let name = file_among(folder, &BLUEPRINT_FILES).unwrap_or(BLUEPRINT_FILES[0]);
        let text = text(source, &folder.join(name), report);
        let node = text.and_then(|it| blueprint::sole_document(&it, report));
        node.and_then(|it| Self::blueprint(&it, report))
            .unwrap_or_default()
    }

    pub fn blueprint(node: &Node, report: &mut Report) -> Option<Self> {
        let mut fields = Fields::of(node, "a blueprint", report)?;
        blueprint::check_kind(&mut fields);
        let mut declared = Declarations::read(&mut fields);
        for (name, map) in fields.entries("configMaps") {
            let values = blueprint::variables(map, name.text(), fields.report);
            let value = |key: &String| Some((key.as_str().into(), tree::text(map.get(key)?)));
            let values = Map::from_iter(values.keys().filter_map(value));
            declared.config_maps.insert(name.text().to_owned(), values);
        }
        declared.check(fields.report);
        Some(Self {
            has_blueprint: true,
            metadata: fields.get("metadata").map(tree::texts),
            repository: fields.map("repository", Address::read).flatten(),
            sources: fields.maps("sources", SourceEntry::read),
            declared,
            ..Self::default()
        })
    }

    pub fn is_empty(&self) -> bool {
        !self.has_blueprint && self.facets.is_empty()
    }
}

fn facets(source: &SourceTree, folder: &Path, report: &mut Report) -> Vec<Facet> {
    let mut facets = Vec::new();
    let folders = ["facets", "features"].map(|it| folder.join(it));
    for file in folders.iter().flat_map(|it| files_in(it)) {
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        if name.ends_with(".yml") {
            let message = "is not read, as in Windsor; a facet's file ends in .yaml";
            report.warn(&source.place(&file), message);
        } else if name.ends_with(".yaml")
            && let Some(node) = document(source, &file, report)
            && let Some(mut fields) = Fields::of(&node, "a facet", report)
        {
            facets.push(Facet::read(&mut fields, &name));
        }
    }
    facets.sort_by(|a, b| (a.ordinal, &a.name).cmp(&(b.ordinal, &b.name)));
    facets
}

/// An entry of a blueprint's `sources`.
#[derive(Clone)]
pub struct SourceEntry {
    pub name: String,
    pub place: Place,
    /// Without one, it is the project's own files.
    pub address: Option<Address>,
    pub path_prefix: String,
    pub install: Option<Value>,
    pub crds: Vec<Value>,
}

impl SourceEntry {
    pub fn read(fields: &mut Fields<'_, '_>) -> Option<Self> {
        let name = fields.required("name");
        let (address, path_prefix) = (Address::read(fields), fields.text("pathPrefix"));
        Some(Self {
            place: fields.node.place.clone(),
            address,
            path_prefix: path_prefix.unwrap_or_else(|| "terraform".to_owned()),
            install: model::text(fields, "install"),
            crds: model::texts(fields, "crds"),
            name: name?,
        })
    }
}
