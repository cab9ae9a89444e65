//! Reads files of manifests, and scans folders for them.

use std::{
    collections::HashSet,
    ffi::OsString,
    fs,
    path::{Path, PathBuf},
};

use serde_json::Value;
use windlass_engine::{Object, kinds, object, schema::packing};
use windlass_sources::submodule_marker;

use crate::{
    charts::{CHART_FILE, declared::ChartSettings, is_chart},
    diagnostic::{Place, Report},
    source::{PathError, ResolvedPath, SourceTree},
    yaml::{Dialect, Node, Text},
};

/// An object that is being rendered, with the YAML node that it came from.
#[derive(Clone, Debug)]
pub struct Item {
    pub object: Object,
    /// For an object that kustomize built, its best match in the user's files.
    pub node: Node,
    /// The patches and kustomizations that may have changed it since.
    pub changed_by: Option<Node>,
    /// With these, it stands for a chart, and its object holds only what may have variables.
    pub chart: Option<Box<ChartSettings>>,
}

impl Item {
    pub fn place(&self, path: &[&str]) -> &Place {
        &self.node.nearest(path).place
    }

    /// Whether it is a Secret, however that is spelt, with a value that SOPS has not encrypted.
    pub fn is_secret_in_the_clear(&self) -> bool {
        let sections = ["data", "stringData"].map(|it| &self.object.0[it]);
        let mut values = sections.into_iter().flat_map(object::entries);
        self.object.kind_parts().1.eq_ignore_ascii_case("Secret")
            && values.any(|it| !object::text(it.1).starts_with("ENC["))
    }

    /// Where `needle` was written, which the object holds at `path`.
    pub fn place_of(&self, path: &[String], needle: &str) -> Place {
        let nearest = self.node.nearest(path);
        let patched = || self.changed_by.as_ref()?.find(needle);
        let found = nearest.find(needle).or_else(patched);
        found.unwrap_or_else(|| nearest.place.clone())
    }
}

/// The objects in a file, with lists unpacked.
pub fn read(text: &Text, dialect: Dialect, report: &mut Report) -> Vec<Item> {
    text.warn_if_blank(report);
    let mut items = Vec::new();
    text.each_document(dialect, report, &mut |document, report| {
        unpack(&document, None, dialect, &mut items, report);
    });
    items
}

fn unpack(
    node: &Node,
    list: Option<&Node>,
    dialect: Dialect,
    items: &mut Vec<Item>,
    report: &mut Report,
) {
    if node.is_list() {
        let message = "expected an object, found a list; wrap objects in `kind: List`, and keep patches in a folder with a kustomization";
        return report.error(&node.place, message);
    }
    if !node.is_map() {
        return report.error(&node.place, "expected an object, found plain text");
    }
    let members = node.get("items").filter(|it| it.is_list() || it.is_null());
    match members.filter(|_| node.text_of("kind").ends_with("List")) {
        Some(members) => {
            for member in members.items().iter().filter(|it| !it.is_null()) {
                unpack(member, Some(node), dialect, items, report);
            }
        }
        None if node.is_empty() => {}
        None => items.push(item(object(node, list, dialect), node.clone())),
    }
}

/// No message points into a packed schema, so its nodes are let go.
fn item(mut object: Object, mut node: Node) -> Item {
    if object.is(&kinds::CRD) {
        packing::pack(&mut object.0);
    }
    for (at, is_packed) in packing::packed_versions(&object.0).enumerate() {
        if is_packed {
            node = node.without(&[
                "spec",
                "versions",
                &at.to_string(),
                "schema",
                "openAPIV3Schema",
            ]);
        }
    }
    Item {
        object,
        node,
        changed_by: None,
        chart: None,
    }
}

fn object(node: &Node, list: Option<&Node>, dialect: Dialect) -> Object {
    let mut object = Object(node.value(dialect));
    // A server leaves both out of the members of a typed list.
    if let Some(list) = list.filter(|_| object.kind_parts().1.is_empty()) {
        object.set(&["kind"], list.text_of("kind").trim_end_matches("List"));
        if object.api_version().is_empty() {
            object.set(&["apiVersion"], list.text_of("apiVersion"));
        }
    }
    if dialect == Dialect::Kustomize {
        // Kustomize takes an annotation as it was written, whatever it reads as.
        let annotations = node.get("metadata").and_then(|it| it.get("annotations"));
        for (key, value) in annotations.map_or(&[][..], Node::entries) {
            if let Some(text) = value.scalar() {
                object.set(&["metadata", "annotations", key.text()], Value::from(text));
            }
        }
    }
    object
}

/// The manifests below the canonical `folder`, and the folders that have a kustomization, by name.
pub fn scan(
    source: &SourceTree,
    folder: &Path,
    skip: &[PathBuf],
    report: &mut Report,
) -> Vec<ResolvedPath> {
    let mut seen: HashSet<PathBuf> = skip.iter().cloned().chain([folder.to_owned()]).collect();
    let mut pending = entries(source, folder, report);
    let mut found = Vec::new();
    while let Some(entry) = pending.pop() {
        if !seen.insert(entry.real.clone()) {
            continue;
        }
        if entry.is_folder
            && is_chart(&entry.real)
            && !source.excludes(&entry.real.join(CHART_FILE))
        {
            let problem = "is a Helm chart, in a folder that is searched for manifests; pass it as the path or make it a component, or add a kustomization that lists the manifests, and the chart under helmCharts";
            report.error(&source.place(&entry.written), problem);
        } else if entry.is_folder && source.kustomization_in(&entry.real).is_none() {
            pending.extend(entries(source, &entry.real, report));
        } else {
            found.push(entry);
        }
    }
    found
}

/// Flux also reads hidden files, but no JSON, and its copy of a source has no links.
fn is_searched_by_flux(source: &SourceTree, path: &Path) -> bool {
    let is_yaml = path
        .extension()
        .is_some_and(|it| it == "yaml" || it == "yml");
    match fs::symlink_metadata(path) {
        Ok(found) if found.is_dir() => !path.ends_with(".git"),
        Ok(found) => found.is_file() && is_yaml && !source.excludes(path),
        Err(_) => is_yaml,
    }
}

/// The folders and manifests directly in `folder`, the last name first.
fn entries(source: &SourceTree, folder: &Path, report: &mut Report) -> Vec<ResolvedPath> {
    let listed = fs::read_dir(folder).and_then(|all| all.map(|one| Ok(one?.file_name())).collect());
    let listed = report.accept(&source.place(folder), listed.map_err(PathError::from));
    let mut names: Vec<OsString> = listed.unwrap_or_default();
    if names.is_empty() && submodule_marker(folder).exists() {
        let problem = "is a Git submodule, which is not fetched; declare it under sources";
        report.error(&source.place(folder), problem);
    }
    names.retain(|name| match source.follows_flux() {
        true => is_searched_by_flux(source, &folder.join(name)),
        false => !name.as_encoded_bytes().starts_with(b"."),
    });
    names.sort_by(|a, b| b.cmp(a));
    let is_manifest = |path: &Path| {
        let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
        matches!(extension.to_str(), Some("yaml" | "yml" | "json"))
    };
    let wanted = |name: OsString| {
        let path = folder.join(&name);
        (is_manifest(&path) || path.is_dir()).then_some(())?;
        let found = source.find(folder, name).and_then(|found| {
            // Even where a kustomization may reach anywhere, a stray link may not.
            if source.root().is_none() && !found.real.starts_with(source.entry()) {
                return Err(PathError::Outside(source.entry().to_owned()));
            }
            Ok(found)
        });
        report.accept(&source.place(&path), found)
    };
    names.into_iter().filter_map(wanted).collect()
}
