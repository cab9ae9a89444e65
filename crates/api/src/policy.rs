//! The per-object switches, each a label or an annotation under Flux's prefix or under ours.

use windlass_engine::{
    GroupKind, Object,
    apply::{FieldPath, MalformedPath},
    kinds,
    object::{entries, text},
};

use crate::names::SECRET_OWNER_LABEL;

const FLUX: &str = "kustomize.toolkit.fluxcd.io";
const PREFIXES: [&str; 2] = ["windlass.dev", FLUX];

fn says(object: &Object, switch: &str, value: &str) -> bool {
    (PREFIXES.iter()).any(|prefix| says_under(prefix, object, switch, value))
}

fn says_under(prefix: &str, object: &Object, switch: &str, value: &str) -> bool {
    // Every pass asks this of every object, so it builds no key.
    let is_switch =
        |key: &str| key.strip_prefix(prefix).and_then(|it| it.strip_prefix('/')) == Some(switch);
    let mut all = ["annotations", "labels"]
        .into_iter()
        .flat_map(|it| entries(&object.0["metadata"][it]));
    all.any(|(key, set)| is_switch(key) && text(set).eq_ignore_ascii_case(value))
}

/// Every version of Flux leaves it when it deletes its Kustomization.
pub fn is_kept_by_flux(object: &Object) -> bool {
    (["prune", "reconcile"].iter()).any(|switch| says_under(FLUX, object, switch, "disabled"))
}

/// Never applied, awaited or deleted.
pub fn is_ignored(object: &Object) -> bool {
    says(object, "reconcile", "disabled") || says(object, "ssa", "Ignore")
}

/// Never deleted.
pub fn is_protected(object: &Object) -> bool {
    let helm = object.annotation("helm.sh/resource-policy");
    says(object, "prune", "disabled")
        || is_ignored(object)
        || helm.is_some_and(|it| it.trim().eq_ignore_ascii_case("keep"))
}

/// It has Windlass's own mark against deletion, which no other tool puts there.
pub fn has_own_mark(object: &Object) -> bool {
    says_under(PREFIXES[0], object, "prune", "disabled")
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
    let listed = object.annotation("windlass.dev/ignore-fields");
    let paths = listed.unwrap_or_default().split(',').map(str::trim);
    paths.filter(|it| !it.is_empty()).map(str::parse).collect()
}

/// Whether it is a Secret from a blueprint's `secrets`.
pub fn is_injected_secret(object: &Object) -> bool {
    object.is(&kinds::SECRET) && object.label(SECRET_OWNER_LABEL).is_some()
}

/// Whether a kind holds only settings or rights. That such an object lives on does not stop a cleanup hook.
pub fn is_setting(kind: &GroupKind) -> bool {
    matches!(
        kind.parts(),
        (
            "",
            "ConfigMap" | "Secret" | "Service" | "ServiceAccount" | "Namespace"
        ) | ("rbac.authorization.k8s.io", _)
    )
}
