//! Flux's `${…}` substitution, and objects that are stored with their variables still open.

mod cloudformation;
mod expand;
mod glob;
mod parse;
mod scalar;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};

pub use cloudformation::{escape_fn_sub, with_fn_sub_escaped};
pub use expand::Lookup;
pub use parse::{Template, escape};
pub use scalar::{Slot, is_written_plain, plain_scalar};
use serde_json::Value;
use windlass_engine::Object;

use crate::names::TEMPLATE_ANNOTATION;

const MAX_DEPTH: usize = 256;
const MAX_STEPS: usize = 10_000_000;

/// Why a template cannot be filled. It never holds a value, nor any text of the template.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum FillError {
    /// The variable of this name has no value and no default.
    #[error("the variable {0} is not set and has no default")]
    Unset(String),
    /// A `${` starts no known form.
    #[error(
        "a ${{…}} {0}; write $${{…}} to keep it as text, or annotate the object windlass.dev/substitute: disabled"
    )]
    Malformed(&'static str),
    /// Past the limit on nesting.
    #[error("a ${{…}} is nested deeper than the limit of {MAX_DEPTH}")]
    TooDeep,
    /// Past the limit on work.
    #[error("a ${{…}} takes more than the limit of {MAX_STEPS} steps")]
    TooLong,
}

/// Whether the object is stored in template form.
pub fn is_template(object: &Object) -> bool {
    object.annotation(TEMPLATE_ANNOTATION) == Some("true")
}

/// Whether a variable may have this name.
pub fn is_variable_name(name: &str) -> bool {
    name.starts_with(|c: char| !c.is_ascii_digit())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

/// The variables that [`fill`] may look up, those with a default included. None unless it is a template.
pub fn variables_in(object: &Object) -> BTreeSet<String> {
    let mut names = BTreeSet::new();
    if is_template(object) {
        collect(&object.0, Slot::of(object), &mut names);
    }
    names
}

fn collect(value: &Value, slot: Slot, names: &mut BTreeSet<String>) {
    match value {
        Value::String(text) if !slot.is_identity() => {
            if let Ok(template) = Template::parse(text) {
                names.extend(template.variables().into_iter().map(str::to_owned));
            }
        }
        Value::Array(items) => items.iter().for_each(|item| collect(item, slot, names)),
        Value::Object(map) => map
            .iter()
            .for_each(|(key, item)| collect(item, slot.child(key), names)),
        _ => {}
    }
}

/// Fills in a template's strings and drops its mark. Any other object comes back as it is.
///
/// Keys, `apiVersion`, `kind`, name and namespace are never templates.
/// A Secret still needs [`windlass_engine::secret::normalize`] afterwards.
pub fn fill(
    object: &Object,
    variables: &BTreeMap<String, String>,
    unset_is_empty: bool,
) -> Result<Object, FillError> {
    let mut filled = object.clone();
    if !is_template(object) {
        return Ok(filled);
    }
    filled.remove(&["metadata", "annotations", TEMPLATE_ANNOTATION]);
    let annotations = filled.0["metadata"]["annotations"].as_object();
    if annotations.is_some_and(|map| map.is_empty()) {
        filled.remove(&["metadata", "annotations"]);
    }
    let lookup = |name: &str| {
        let value = variables.get(name).map(String::as_str);
        value.or(unset_is_empty.then_some(""))
    };
    fill_value(&mut filled.0, Slot::of(object), &lookup)?;
    Ok(filled)
}

fn fill_value(value: &mut Value, slot: Slot, lookup: Lookup<'_, '_>) -> Result<(), FillError> {
    match value {
        Value::String(text) if !slot.is_identity() && text.contains('$') => {
            *value = Template::parse(text)?.value(slot, lookup)?;
            Ok(())
        }
        Value::Array(items) => items
            .iter_mut()
            .try_for_each(|item| fill_value(item, slot, lookup)),
        Value::Object(map) => map
            .iter_mut()
            .try_for_each(|(key, item)| fill_value(item, slot.child(key), lookup)),
        _ => Ok(()),
    }
}
