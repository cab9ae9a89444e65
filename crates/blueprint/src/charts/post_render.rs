//! Runs a kustomization on a chart's objects.

use std::{collections::HashMap, path::Path};

use serde_json::{Map, Value, json};
use windlass_engine::{
    Object, kinds,
    object::{list, text},
    schema::packing,
};

use super::{
    output,
    patches::{NamedPatch, untargeted},
};
use crate::{
    diagnostic::{Place, Report},
    kustomize::{BuildInputs, run},
    manifest,
    yaml::{Dialect, Text},
};

const NAME: &str = "the post-renderer";
const FOLDER: &str = "/chart";
const FILE: &str = "objects.yaml";
/// Kustomize needs a name, so a hook with `generateName` has this one meanwhile.
const UNNAMED: &str = "windlass-unnamed";

/// What `kustomization`, which has no `resources`, makes of the objects. It blocks, and an error shows no Secret's value.
///
/// A patch that matches none of them is no error, since it may be meant for another part of the chart's output:
/// [`unmatched_patches`](super::unmatched_patches) finds those. Objects keep their order, unless they repeat a name.
pub fn post_render(
    objects: Vec<Object>,
    kustomization: &Value,
    fallback_kubectl: Option<&Path>,
) -> Result<Vec<Object>, String> {
    let (mut report, mut all) = (Report::default(), Vec::new());
    for batch in batches(objects) {
        let inputs = inputs(&batch, kustomization);
        let built = run::build(fallback_kubectl, Path::new(FOLDER), &inputs, &mut report);
        let mut built = built.unwrap_or_default();
        for item in built.iter_mut().filter(|it| it.object.name() == UNNAMED) {
            item.object.remove(&["metadata", "name"]);
        }
        all.extend(output::checked(built, &mut report));
    }
    // Lines of kustomize's output mean nothing to the user.
    match report.take_errors().into_iter().next() {
        Some(error) => Err(error.message),
        None => Ok(all),
    }
}

/// Splits the objects so that no part has one twice. Hooks of different events may share a name, and kustomize refuses that.
fn batches(objects: Vec<Object>) -> Vec<Vec<Object>> {
    let (mut batches, mut counts) = (Vec::<Vec<Object>>::new(), HashMap::new());
    for mut object in objects {
        if object.name().is_empty() {
            object.set(&["metadata", "name"], UNNAMED);
        }
        let mut id = object.id();
        if id.namespace == "default" {
            id.namespace.clear();
        }
        let count: &mut usize = counts.entry(id).or_default();
        match batches.get_mut(*count) {
            Some(batch) => batch.push(object),
            None => batches.push(vec![object]),
        }
        *count += 1;
    }
    batches
}

fn inputs(objects: &[Object], kustomization: &Value) -> BuildInputs {
    let (place, ignored) = (Place::whole(NAME), &mut Report::default());
    let document = |it: &Object| format!("---\n{}\n", packing::to_json(&it.0));
    // A failure is redacted against the items and the instructions.
    let secrets = objects.iter().filter(|it| it.is(&kinds::SECRET));
    let secrets = Text::new(&String::from_iter(secrets.map(document)), &place);
    let mut instructions = Vec::new();
    for field in ["patches", "patchesJson6902"] {
        for entry in list(&kustomization[field]) {
            let patch = Text::new(text(&entry["patch"]), &place);
            instructions.extend(patch.documents(Dialect::Kustomize, ignored));
        }
    }
    let content = String::from_iter(objects.iter().map(document));
    BuildInputs {
        items: manifest::read(&secrets, Dialect::Kubectl, ignored),
        needs_kustomize: Some((place.clone(), NAME)),
        files: [(Path::new(FOLDER).join(FILE), content.into_bytes())].into(),
        kustomizations: [(FOLDER.into(), completed(kustomization))].into(),
        instructions,
        is_limited: true,
        place: Some(place),
        ..BuildInputs::default()
    }
}

fn completed(kustomization: &Value) -> Map<String, Value> {
    let mut fields = kustomization.as_object().cloned().unwrap_or_default();
    for (name, value) in &mut fields {
        match (name.as_str(), value) {
            ("patches", Value::Array(entries)) => {
                *entries = entries.iter().flat_map(with_targets).collect();
            }
            ("images", Value::Array(images)) => images.iter_mut().for_each(spell_as_text),
            ("commonLabels" | "commonAnnotations", map) => spell_as_text(map),
            _ => {}
        }
    }
    fields.insert("resources".to_owned(), json!([FILE]));
    fields.insert("sortOptions".to_owned(), json!({"order": "fifo"}));
    fields
}

fn with_targets(entry: &Value) -> Vec<Value> {
    match untargeted(entry) {
        Some(patches) => patches.iter().map(NamedPatch::targeted).collect(),
        None => vec![entry.clone()],
    }
}

/// No schema has typed the variables in these maps, so a tag such as `2` may have become a number.
fn spell_as_text(map: &mut Value) {
    for value in map.as_object_mut().into_iter().flat_map(Map::values_mut) {
        if !value.is_string() && !value.is_null() {
            *value = value.to_string().into();
        }
    }
}
