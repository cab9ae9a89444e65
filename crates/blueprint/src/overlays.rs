//! Explains why a folder of overlays should not be loaded as a whole, and which path to pass instead.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
};

use crate::{
    diagnostic::Report,
    kustomize, manifest,
    source::{ResolvedPath, SourceTree},
};

const MAX_NAMED: usize = 20;
/// Words in the names of environments, from the least harmful to deploy by mistake.
const HARMLESS: [&str; 4] = ["local", "dev", "test", "stag"];

/// The kustomizations in a folder that no other one includes.
#[derive(Default)]
struct Outermost {
    /// Those that share a base with something else in the folder.
    overlays: Vec<PathBuf>,
    independent: Vec<PathBuf>,
    /// A base is in the folder too, and so is read by itself as well.
    has_base: bool,
}

/// Adds to the report of the load of a folder. If overlays have repeated their base, one error takes the place
/// of all others, since those are about files that were never meant to be read together.
pub fn explain(source: &SourceTree, report: &mut Report) {
    let found = outermost(source);
    if report.error_count() == 0 && !found.has_base {
        return;
    }
    let (noun, folders) = match found.overlays.len() {
        0 if report.has_duplicates && found.independent.len() > 1 => {
            ("kustomizations", &found.independent)
        }
        1 => ("overlay", &found.overlays),
        _ => ("overlays", &found.overlays),
    };
    let Some(suggested) = folders.iter().min_by_key(|it| harm(&name(source, it))) else {
        return;
    };
    let (whole, suggested) = (source.place(source.entry()), source.place(suggested));
    let holds = format!("holds {} {noun} ({})", folders.len(), list(source, folders));
    let repeated = report.included_twice.take();
    match repeated.filter(|_| !found.overlays.is_empty()) {
        Some(object) => {
            *report = Report::default();
            let message = format!(
                "{holds}, and as a whole it has {object} more than once; pass one overlay as the path, such as {suggested}"
            );
            report.error(&whole, message);
        }
        None => {
            let message = format!(
                "{holds}, and is read as a whole; to read only one, pass it as the path, such as {suggested}"
            );
            report.warn(&whole, message);
        }
    }
}

fn outermost(source: &SourceTree) -> Outermost {
    let parts = manifest::scan(source, source.entry(), &[], &mut Report::default());
    if parts.iter().all(|it| !it.is_folder) {
        return Outermost::default();
    }
    let included = |part: &ResolvedPath| kustomize::included(source, &part.real);
    let included: Vec<_> = parts.iter().map(included).collect();
    let mut uses: HashMap<&PathBuf, usize> = HashMap::new();
    for path in included.iter().flatten() {
        *uses.entry(path).or_default() += 1;
    }
    let is_shared = |path: &PathBuf| uses.get(path).is_some_and(|count| *count > 1);
    let mut found = Outermost::default();
    for (part, included) in parts.iter().zip(&included) {
        found.has_base |= part.is_folder && is_shared(&part.real);
        if !part.is_folder || is_shared(&part.real) || kustomize::is_component(source, &part.real) {
            continue;
        }
        match included.iter().any(is_shared) {
            true => found.overlays.push(part.written.clone()),
            false => found.independent.push(part.written.clone()),
        }
    }
    found
}

/// A folder's path from the folder that was passed.
fn name(source: &SourceTree, folder: &Path) -> String {
    let below = folder.strip_prefix(source.entry()).unwrap_or(folder);
    below.display().to_string()
}

fn list(source: &SourceTree, folders: &[PathBuf]) -> String {
    let named = folders.iter().take(MAX_NAMED).map(|it| name(source, it));
    let named = Vec::from_iter(named).join(", ");
    match folders.len().saturating_sub(MAX_NAMED) {
        0 => named,
        more => format!("{named} and {more} more"),
    }
}

/// A rank for an overlay's name. People run what is suggested, so production comes last.
fn harm(name: &str) -> (bool, usize) {
    let name = name.to_lowercase();
    let rank = HARMLESS.iter().position(|it| name.contains(it));
    (name.contains("prod"), rank.unwrap_or(HARMLESS.len()))
}
