//! The per-object switches, each a label or an annotation under Flux's prefix or under ours.

use windlass_engine::{
    Object,
    apply::{FieldPath, MalformedPath},
};

const PREFIXES: [&str; 2] = ["windlass.dev", "kustomize.toolkit.fluxcd.io"];

fn says(object: &Object, switch: &str, value: &str) -> bool {
    PREFIXES.iter().any(|prefix| {
        let key = format!("{prefix}/{switch}");
        [object.annotation(&key), object.label(&key)]
            .into_iter()
            .flatten()
            .any(|set| set.eq_ignore_ascii_case(value))
    })
}

/// Never applied, awaited or deleted.
pub fn is_ignored(object: &Object) -> bool {
    says(object, "reconcile", "disabled") || says(object, "ssa", "Ignore")
}

/// Never deleted.
pub fn is_protected(object: &Object) -> bool {
    says(object, "prune", "disabled") || is_ignored(object)
}

/// Created if absent, and otherwise left as it is.
pub fn is_create_only(object: &Object) -> bool {
    says(object, "ssa", "IfNotPresent")
}

/// The fields that kubectl wrote stay when the object is adopted.
pub fn keeps_kubectl_fields(object: &Object) -> bool {
    says(object, "ssa", "Merge")
}

/// May be deleted and made again when an immutable field changes.
pub fn consents_to_replacement(object: &Object) -> bool {
    says(object, "force", "enabled")
}

/// `${…}` in it is plain text.
pub fn skips_substitution(object: &Object) -> bool {
    says(object, "substitute", "disabled")
}

/// The fields that are set at creation, and are others' to change from then on.
pub fn ignored_fields(object: &Object) -> Result<Vec<FieldPath>, MalformedPath> {
    let paths = object
        .annotation("windlass.dev/ignore-fields")
        .unwrap_or_default()
        .split(',');
    paths
        .map(str::trim)
        .filter(|path| !path.is_empty())
        .map(str::parse)
        .collect()
}
