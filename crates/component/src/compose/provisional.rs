//! Completes a blueprint in which a placeholder stands for unknown values, so that a teardown can still use its order and its marks.

use serde::Serialize;
use serde_json::{Value, json};
use windlass_api::{Blueprint, ComponentSpec, names, policy};
use windlass_engine::secret::decode;

use crate::{Result, context::Context, store::Record};

/// The blueprint, with the stored objects, hooks and variables wherever the placeholder is in those of the files.
pub(crate) async fn completed(
    context: &Context,
    files: &Blueprint,
    stored: &[Record],
) -> Result<Blueprint> {
    let mut blueprint = files.clone();
    let Some(placeholder) = blueprint.placeholder.take() else {
        return Ok(blueprint);
    };
    for declaration in &mut blueprint.components {
        // One object at a time, because a tree of them all would hold every schema unpacked.
        let objects = std::mem::take(&mut declaration.spec.objects);
        let is_incomplete =
            has(&declaration.spec, placeholder) || objects.iter().any(|it| has(it, placeholder));
        declaration.spec.objects = objects;
        if is_incomplete {
            let name = names::record(&blueprint.name, &declaration.name);
            let mut record = stored.iter().find(|it| it.name() == name).cloned();
            if let Some(record) = &mut record {
                context.store.open_payload(record).await?;
            }
            let stored = record.map(|it| it.spec).unwrap_or_default();
            complete(&mut declaration.spec, stored, placeholder);
        }
    }
    Ok(blueprint)
}

/// A Secret has it in base64.
pub(crate) fn has(part: &impl Serialize, placeholder: &str) -> bool {
    fn holds(value: &Value, placeholder: &str) -> bool {
        let decoded = |it| String::from_utf8(decode(it)?).ok();
        let says = |it: &str| it.contains(placeholder);
        match value {
            Value::String(it) => says(it) || decoded(it).is_some_and(|it| says(&it)),
            Value::Array(all) => all.iter().any(|it| holds(it, placeholder)),
            Value::Object(all) => all.iter().any(|it| says(it.0) || holds(it.1, placeholder)),
            _ => false,
        }
    }
    holds(&json!(part), placeholder)
}

fn complete(spec: &mut ComponentSpec, mut stored: ComponentSpec, placeholder: &str) {
    spec.secret_values.append(&mut stored.secret_values);
    if spec.objects.iter().any(|it| has(it, placeholder)) {
        for protected in spec.objects.iter().filter(|it| policy::is_protected(it)) {
            let id = protected.id();
            let same = stored.objects.iter_mut().filter(|it| it.id() == id);
            same.for_each(|it| it.set_annotation("windlass.dev/prune", "disabled"));
        }
        spec.objects = stored.objects;
    }
    if has(&spec.cleanup, placeholder) {
        spec.cleanup = stored.cleanup;
    }
    if has(&spec.variables, placeholder) {
        spec.variables = stored.variables;
    }
}
