//! Flux's `${…}` substitution, and objects that are stored with their variables still open.

mod cloudformation;
mod expand;
mod fields;
mod glob;
mod parse;
mod scalar;
mod slot;
#[cfg(test)]
mod tests;
mod untyped;

use std::collections::{BTreeMap, BTreeSet};

pub use cloudformation::{escape_fn_sub, with_fn_sub_escaped};
pub use expand::{Lookup, without_line_ending};
pub use parse::{Template, escape, escape_strings};
pub use scalar::{exact_scalar, is_written_plain, plain_scalar};
use serde_json::Value;
pub use slot::{Filled, Slot};
pub use untyped::{Untyped, apply_schema, needs_schema};
use windlass_engine::{Object, schema::packing};

use self::fields::{field_mut, template_fields};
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
    for field in template_fields(object) {
        if let Ok(template) = Template::parse(field.text) {
            names.extend(template.variables().into_iter().map(str::to_owned));
        }
    }
    names
}

/// Fills in a template's strings and drops its mark. Any other object comes back as it is.
///
/// Keys, `apiVersion`, `kind`, name and namespace are never templates. Afterwards a custom resource still needs
/// [`apply_schema`], and a Secret [`windlass_engine::secret::normalize`].
pub fn fill(
    object: &Object,
    variables: &BTreeMap<String, String>,
    unset_is_empty: bool,
) -> Result<Object, FillError> {
    let mut result = object.clone();
    if !is_template(object) {
        return Ok(result);
    }
    // Each `$` in a template's schema is escaped, also in one that has no variable.
    packing::unpack(&mut result.0);
    let template = result.clone();
    remove_annotation(&mut result, TEMPLATE_ANNOTATION);
    let mut untyped = Untyped::take(&mut result);
    let lookup = |name: &str| {
        let value = variables.get(name).map(String::as_str);
        value.or(unset_is_empty.then_some(""))
    };
    for field in template_fields(&template) {
        // The annotation that was just removed is no template, whatever it holds.
        let Some(place) = field_mut(&mut result.0, &field.path) else {
            continue;
        };
        let filled = Template::parse(field.text)?.value(field.slot, &lookup)?;
        *place = filled.value;
        if let Some(text) = filled.untyped {
            untyped.note(field.path, text);
        }
    }
    untyped.resolve(&mut result);
    packing::pack(&mut result.0);
    Ok(result)
}

/// The map of annotations goes with its last entry, or the object's digest would show that it had one.
fn remove_annotation(object: &mut Object, key: &str) -> Option<Value> {
    let removed = object.remove(&["metadata", "annotations", key])?;
    let annotations = object.0["metadata"]["annotations"].as_object();
    if annotations.is_some_and(|map| map.is_empty()) {
        object.remove(&["metadata", "annotations"]);
    }
    Some(removed)
}
