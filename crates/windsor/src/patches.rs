//! Adds a context's `patches/<name>/` files and `substitutions.<name>` values to the component of that name.

use std::path::Path;

use windlass_blueprint::{
    Place, Report, suggest,
    yaml::{Dialect, Node},
};
use windlass_expr::{Map, Value};

use super::{
    Project,
    files::{self, files_in, is_yaml},
    model::{Blueprint, Kustomization, Mergeable},
    scope::Scope,
    tree,
};

impl Project {
    pub(super) fn add_context_files(
        &self,
        blueprint: &Blueprint,
        kustomizations: &mut [Kustomization],
        scope: &Scope<'_>,
        report: &mut Report,
    ) {
        let owners = self.values.all.get("substitutions").and_then(Value::as_map);
        let owners = owners.into_iter().flatten();
        for (owner, written) in owners.filter(|it| &**it.0 != "common") {
            let place = tree::first_place(written).unwrap_or(self.layers.place.clone());
            if let Some(kustomization) =
                find_target(owner, &place, blueprint, kustomizations, report)
            {
                kustomization
                    .substitutions
                    .extend(self.variables_for(owner, scope, report));
            }
        }
        let folders = files_in(&self.context.folder().join("patches"));
        for folder in folders.iter().filter(|_| self.is_project) {
            let name = folder.file_name().unwrap_or_default().to_string_lossy();
            let place = self.source.place(folder);
            if !folder.is_dir() {
                if is_yaml(folder) {
                    report.warn(&place, "is not read; a patch belongs in a folder that is named after its component");
                }
            } else if let Some(kustomization) =
                find_target(&name, &place, blueprint, kustomizations, report)
            {
                let files = files_in(folder).into_iter().filter(|it| is_yaml(it));
                kustomization
                    .patches
                    .extend(files.flat_map(|it| self.patches_in(&it, report)));
            }
        }
    }

    fn patches_in(&self, file: &Path, report: &mut Report) -> Vec<Value> {
        let Some(text) = files::text(&self.source, file, report) else {
            return Vec::new();
        };
        let documents = text.documents(Dialect::Kustomize, report);
        if documents.is_empty() {
            self.source.note_empty(file, report);
        }
        if let Some(odd) = documents.iter().find(|it| it.text_of("kind").is_empty()) {
            let problem = "a patch must be a map with the kind of what it changes";
            return report.refuse(&odd.place, problem).unwrap_or_default();
        }
        let is_json = |it: &Node| it.get("patches").is_some_and(Node::is_list);
        if !documents.iter().any(is_json) {
            let place = text.place.at(1, 1);
            let patch = tree::map([("patch", tree::written_at(text.content, &place))]);
            return Vec::from_iter(documents.first().map(|_| tree::written_at(patch, &place)));
        }
        let patch = |document: &Node| {
            let (body, target) = match document.get("patches").filter(|_| is_json(document)) {
                Some(operations) => (operations, target(document)),
                None => (document, Value::default()),
            };
            let body = tree::written_at(body.value(Dialect::Kustomize).to_string(), &body.place);
            let patch = tree::map([("patch", body), ("target", target)]);
            tree::written_at(patch, &document.place)
        };
        documents.iter().map(patch).collect()
    }
}

fn target(patch: &Node) -> Value {
    let field = |node: Option<&Node>, key: &str| Some((key.into(), tree::text(node?.get(key)?)));
    let names = ["name", "namespace"].map(|key| field(patch.get("metadata"), key));
    let fields = names.into_iter().chain([field(Some(patch), "kind")]);
    Map::from_iter(fields.flatten()).into()
}

/// The kustomization of that name. A system's name means its install tier, else its only tier.
fn find_target<'a>(
    name: &str,
    place: &Place,
    blueprint: &Blueprint,
    kustomizations: &'a mut [Kustomization],
    report: &mut Report,
) -> Option<&'a mut Kustomization> {
    let tier = || {
        let tiers = blueprint.flux.iter().find(|it| it.id() == name)?.tiers();
        let first = tiers.first()?.id();
        (tiers.len() == 1 || first == format!("{name}-install")).then(|| first.to_owned())
    };
    let position = |name: &str| kustomizations.iter().position(|it| it.id() == name);
    let Some(found) = position(name).or_else(|| position(&tier()?)) else {
        let hint = suggest::hint(name, kustomizations.iter().map(Mergeable::id), report);
        let message =
            format!("{name} is no one component of this blueprint, so this is ignored{hint}");
        report.warn(place, message);
        return None;
    };
    kustomizations.get_mut(found)
}
