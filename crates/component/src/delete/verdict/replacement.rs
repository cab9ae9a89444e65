//! Decides whether an object may be deleted and made again, for the sake of an immutable field.

use windlass_api::policy;
use windlass_engine::{Object, kinds, order::backing};

use crate::{delegate::Delegate, delete::data};

/// The inputs for the verdict on a replacement. It has no plan, for the object is still declared.
#[derive(Clone, Copy)]
pub(crate) struct Replacement<'a> {
    pub declared: &'a Object,
    /// Its Component has `force: true`.
    pub force: bool,
    /// It was there before Windlass.
    pub is_adopted: bool,
    /// Data would go along with it.
    pub owns_data: bool,
    pub delegate: Option<&'static dyn Delegate>,
}

/// The reason why an object is not replaced, with what would help.
#[derive(Debug, PartialEq, thiserror::Error)]
pub(crate) enum NotReplaced {
    #[error("it is never replaced, for all that it holds would go with it")]
    Container,
    #[error(
        "it is never replaced, for what it made outside the cluster would go with it; declare it under a new name"
    )]
    Backing,
    #[error("it is never replaced, for {0} would delete its objects")]
    Applier(&'static str),
    #[error("it is marked never to be deleted")]
    Marked,
    #[error("to replace it and lose its data, annotate it windlass.dev/force: enabled")]
    Data,
    #[error(
        "to replace it, set force: true on the component, or annotate it windlass.dev/force: enabled"
    )]
    NotForced,
}

impl Replacement<'_> {
    /// Judges the live object.
    pub fn verdict(self, live: &Object) -> Result<(), NotReplaced> {
        let holds_data = self.owns_data
            || data::holds_data(live)
            || (self.is_adopted && data::is_irreplaceable(live));
        let (group, kind) = live.kind_parts();
        let is_binding = group == "rbac.authorization.k8s.io"
            && matches!(kind, "RoleBinding" | "ClusterRoleBinding");
        let is_marked = policy::is_protected(self.declared) || policy::is_protected(live);
        match self.delegate.filter(|it| live.is(it.applier_kind())) {
            _ if kinds::is_container(&live.kind()) => Err(NotReplaced::Container),
            _ if backing::of(live).is_some() => Err(NotReplaced::Backing),
            Some(delegate) => Err(NotReplaced::Applier(delegate.name())),
            _ if is_marked => Err(NotReplaced::Marked),
            _ if policy::consents_to_replacement(self.declared) => Ok(()),
            _ if holds_data => Err(NotReplaced::Data),
            _ if self.force || is_binding => Ok(()),
            _ => Err(NotReplaced::NotForced),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn stored_data_is_replaced_only_with_its_own_consent() {
        let object = |api_version: &str, kind: &str, switch: &str| {
            let mut object = Object(json!({"apiVersion": api_version, "kind": kind}));
            if let Some((name, value)) = switch.split_once('=') {
                object.set_annotation(&format!("windlass.dev/{name}"), value);
            }
            object
        };
        let mut takes_claims = object("apps/v1", "StatefulSet", "");
        takes_claims.set(
            &[
                "spec",
                "persistentVolumeClaimRetentionPolicy",
                "whenDeleted",
            ],
            "Delete",
        );
        // The object, and whether it is replaced without and with `force`.
        let cases = [
            (object("batch/v1", "Job", ""), [false, true]),
            (object("batch/v1", "Job", "force=enabled"), [true, true]),
            (object("batch/v1", "Job", "prune=disabled"), [false, false]),
            (
                object("rbac.authorization.k8s.io/v1", "RoleBinding", ""),
                [true, true],
            ),
            (object("v1", "PersistentVolumeClaim", ""), [false, false]),
            (
                object("v1", "PersistentVolumeClaim", "force=enabled"),
                [true, true],
            ),
            (object("v1", "PersistentVolume", ""), [false, false]),
            (takes_claims, [false, false]),
            (
                object(
                    "apiextensions.k8s.io/v1",
                    "CustomResourceDefinition",
                    "force=enabled",
                ),
                [false, false],
            ),
        ];
        for (object, expected) in cases {
            let replaced = [false, true].map(|force| {
                let replacement = Replacement {
                    declared: &object,
                    force,
                    is_adopted: false,
                    owns_data: false,
                    delegate: None,
                };
                replacement.verdict(&object).is_ok()
            });
            assert_eq!(replaced, expected, "{}", object.0);
        }
    }
}
