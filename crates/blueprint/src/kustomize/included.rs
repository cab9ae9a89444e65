//! Lists what a kustomization includes, without building it.

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
};

use super::{
    fields::{self, Field},
    read_document,
};
use crate::{diagnostic::Report, source::SourceTree};

/// The canonical `path`, and every resource and component that it includes, directly or not. Mistakes are skipped,
/// as the build reports them.
pub fn included(source: &SourceTree, path: &Path) -> HashSet<PathBuf> {
    let ignored = &mut Report::default();
    let (mut seen, mut pending) = (HashSet::from([path.to_owned()]), vec![path.to_owned()]);
    while let Some(folder) = pending.pop() {
        let Some(document) = read_document(source, &folder, ignored) else {
            continue;
        };
        let lists = fields::of(&document, ignored).into_iter();
        let lists = lists.filter(|it| matches!(it.1, Field::Resources | Field::Components));
        for entry in lists.flat_map(|it| it.2.items()) {
            if let Ok(found) = source.find(&folder, entry.text())
                && seen.insert(found.real.clone())
                && found.is_folder
            {
                pending.push(found.real);
            }
        }
    }
    seen
}

/// Whether the kustomization in `folder` has `kind: Component`.
pub fn is_component(source: &SourceTree, folder: &Path) -> bool {
    let document = read_document(source, folder, &mut Report::default());
    document.is_some_and(|document| document.text_of("kind") == "Component")
}
