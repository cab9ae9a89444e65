//! Each reason not to replace an object.

use windlass_engine::Object;

use super::{annotated, crd, plain, verdicts::queue};
use crate::{DELEGATES, delete::Replacement};

/// The name of the reason, or `Ok`.
fn verdict(replacement: Replacement<'_>, live: &Object) -> String {
    let verdict = replacement.verdict(live);
    verdict.map_or_else(|reason| format!("{reason:?}"), |()| "Ok".to_owned())
}

fn forced(declared: &Object) -> Replacement<'_> {
    Replacement {
        declared,
        force: true,
        is_adopted: false,
        owns_data: false,
        delegate: Some(DELEGATES[0]),
    }
}

#[test]
fn some_objects_are_never_replaced_whatever_the_consent() {
    let applier = plain("kustomize.toolkit.fluxcd.io/v1 Kustomization n/x");
    let marked = annotated("batch/v1 Job n/x", "windlass.dev/prune", "disabled");
    for (mut object, expected) in [
        (plain("v1 Namespace x"), "Container"),
        (crd(), "Container"),
        (queue("x", "orders"), "Backing"),
        (applier, r#"Applier("Flux")"#),
        (marked, "Marked"),
        (plain("v1 PersistentVolumeClaim n/x"), "Ok"),
    ] {
        object.set_annotation("windlass.dev/force", "enabled");
        assert_eq!(verdict(forced(&object), &object), expected, "{}", object.0);
    }
}

#[test]
fn a_mark_counts_on_either_side_and_consent_only_in_the_files() {
    let claim = |key, value| annotated("v1 PersistentVolumeClaim n/x", key, value);
    let (marked, consenting) = (
        claim("windlass.dev/prune", "disabled"),
        claim("windlass.dev/force", "enabled"),
    );
    assert_eq!(verdict(forced(&marked), &consenting), "Marked");
    assert_eq!(verdict(forced(&consenting), &marked), "Marked");
    assert_eq!(verdict(forced(&claim("a", "b")), &consenting), "Data");
}

#[test]
fn force_on_the_component_does_not_reach_data() {
    // The object, then `force`, `is_adopted` and `owns_data`.
    for (id, [force, is_adopted, owns_data], expected) in [
        ("v1 Secret n/x", [false, false, false], "NotForced"),
        ("v1 Secret n/x", [true, false, false], "Ok"),
        ("v1 Secret n/x", [true, true, false], "Data"),
        ("v1 ConfigMap n/x", [true, true, false], "Ok"),
        ("x.dev/v1 Widget n/x", [true, false, false], "Ok"),
        ("x.dev/v1 Widget n/x", [true, false, true], "Data"),
    ] {
        let object = plain(id);
        let replacement = Replacement {
            force,
            is_adopted,
            owns_data,
            ..forced(&object)
        };
        assert_eq!(verdict(replacement, &object), expected, "{id}");
    }
}
