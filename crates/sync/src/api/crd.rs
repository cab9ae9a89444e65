//! The CRD of `Sync`, and the names that go with it.

use kube::CustomResourceExt;
use serde_json::json;
use windlass_engine::{GroupKind, Object, Resource, system::REVISION_ANNOTATION};

/// Raise it with every change of the schema, or no cluster gets the change.
const REVISION: u32 = 2;

/// The kind.
pub const KIND: GroupKind = GroupKind::known("windlass.dev", "Sync");
/// The CRDs that must be established before the controller starts.
pub const CRDS: [&str; 2] = ["syncs.windlass.dev", "components.windlass.dev"];
/// The Lease in `windlass-system` that the leading sync holds.
pub const LEASE: &str = "sync";
/// Annotation that consents to the deletions which are held for the revision that it names.
pub const APPROVED_ANNOTATION: &str = "windlass.dev/approved";
/// Annotation whose every new value has the sources polled at once.
pub const REQUESTED_ANNOTATION: &str = "windlass.dev/requested-at";

/// Where Syncs are served.
pub fn syncs() -> Resource {
    Resource {
        version: "v1alpha1".to_owned(),
        ..Resource::cluster_scoped(KIND)
    }
}

/// The CustomResourceDefinition of `Sync`.
pub fn definition() -> Object {
    let mut crd = Object(json!(super::Sync::crd()));
    crd.set_annotation(REVISION_ANNOTATION, &REVISION.to_string());
    crd
}

#[cfg(test)]
mod tests {
    use windlass_engine::digest::sha256_hex;

    use super::*;

    #[test]
    fn a_changed_schema_has_a_new_revision() {
        let digest = sha256_hex(definition().0["spec"].to_string().as_bytes());
        let advice = "raise REVISION, then update this pair";
        assert_eq!(
            (REVISION, &digest[..16]),
            (2, "d107bc5edcf08f1e"),
            "{advice}"
        );
    }

    #[test]
    fn the_gate_waits_for_the_crd() {
        assert_eq!(definition().name(), CRDS[0]);
        assert_eq!(syncs().crd(), definition().id());
    }
}
