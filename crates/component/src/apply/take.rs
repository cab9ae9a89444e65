//! When an object that exists may be taken over, or deleted and made again.

use std::sync::Arc;

use windlass_api::{
    Applied,
    names::{ADOPTED_ANNOTATION, BLUEPRINT_LABEL, COMPONENT_LABEL},
    policy,
};
use windlass_engine::{
    Object, ObjectId, Resource,
    apply::{other_owner, takeover_patch_as, we_own},
    cluster::{FIELD_MANAGER, Patch},
    kinds,
    order::backing,
};

use super::{Rules, write::Obstacle};
use crate::{context::Context, delete::data, progress::Reason};

/// Refuses an object that has another owner. Otherwise says whether it comes from outside the blueprint.
pub(super) async fn check(
    context: &Context,
    rules: &Rules,
    live: &Object,
) -> Result<bool, Obstacle> {
    let refuse = |message: String| Err(Obstacle::Refusal(Reason::OwnedByAnother, message));
    if rules.is_hook {
        return refuse("it exists and was not made by this hook; delete it first".to_owned());
    }
    let holder = live.label(COMPONENT_LABEL);
    let blueprint = rules.owner.blueprint.as_deref();
    let is_sibling =
        holder.is_some() && blueprint.is_some() && live.label(BLUEPRINT_LABEL) == blueprint;
    let rival = match holder {
        _ if rules.adopt || rules.owner.owns(live) => None,
        Some(holder)
            if context
                .store
                .owners()
                .await?
                .declarers(live)
                .any(|it| it.name == holder) =>
        {
            Some(format!("the Component {holder}"))
        }
        _ if is_sibling || is_shared(rules, live) => None,
        _ => other_owner(live),
    };
    match rival {
        Some(rival) => refuse(format!(
            "it belongs to {rival}; `up --adopt` takes it over, and `down` drops this claim on it"
        )),
        None => Ok(!is_sibling),
    }
}

/// Whether an object from outside the blueprint is marked as one that was there before, so that it outlasts a deletion.
pub(super) fn is_adopted(rules: &Rules, last: Option<&Applied>, live: &Object) -> bool {
    // It has only lost its label.
    if let Some(last) = last.filter(|it| it.uid == live.uid()) {
        return last.adopted;
    }
    let is_made_for_us = live.label(COMPONENT_LABEL).is_some()
        || (rules.delegate.is_some() && has_applied(rules.manager(), live));
    kinds::is_container(&live.kind()) || !(rules.adopt || is_made_for_us)
}

fn has_applied(manager: &str, live: &Object) -> bool {
    let mut entries = live.managed_fields().iter();
    entries.any(|it| it["manager"] == manager && it["operation"] == "Apply")
}

/// Whether it is applied beside its other owner, who keeps it. Flux's Namespace usually has one, and Windsor asks nobody.
fn is_shared(rules: &Rules, live: &Object) -> bool {
    rules.delegate.is_some()
        && other_owner(live).is_some()
        && (live.is(&kinds::NAMESPACE) || (has_applied(rules.manager(), live) && !rules.adopt))
}

/// Whether it can be applied with no takeover.
pub(super) fn is_ours(rules: &Rules, live: &Object) -> bool {
    rules.owner.owns(live) && !has_other_manager(rules, live)
}

/// Whether we applied it for a delegate, and now apply it ourselves. Its fields must then change hands.
fn has_other_manager(rules: &Rules, live: &Object) -> bool {
    rules.delegate.is_none()
        && !rules.is_hook
        && !has_applied(FIELD_MANAGER, live)
        && we_own(live, &["metadata", "labels", COMPONENT_LABEL])
}

/// Refuses to make an object that `rival` had, and is about to make again.
pub(super) async fn check_absent(
    context: &Context,
    id: &ObjectId,
    rival: &str,
) -> Result<(), Obstacle> {
    if context
        .store
        .owners()
        .await?
        .declarers_of(id)
        .any(|it| it.name == rival)
    {
        return Err(Obstacle::Refusal(
            Reason::OwnedByAnother,
            format!("it belongs to the Component {rival}"),
        ));
    }
    Ok(())
}

/// What makes the fields of earlier appliers ours.
pub(super) fn patch(rules: &Rules, declared: &Object, live: &Object) -> Option<Patch> {
    let patch = takeover_patch_as(
        rules.manager(),
        live,
        policy::keeps_kubectl_fields(declared),
    );
    patch.filter(|_| !is_shared(rules, live))
}

/// Makes the fields of earlier appliers ours, and gives the object as it then is.
pub(super) async fn fields(
    context: &Context,
    rules: &Rules,
    resource: &Resource,
    declared: &Object,
    live: Arc<Object>,
) -> Result<Arc<Object>, Obstacle> {
    Ok(match patch(rules, declared, &live) {
        Some(patch) => Arc::new(context.cluster.patch(resource, &live, patch).await?),
        None => live,
    })
}

/// Whether `outgoing` may be applied over `live`, and if it would have claims deleted, what would help.
pub(super) fn check_scaling(rules: &Rules, outgoing: &Object, live: &Object) -> Result<(), String> {
    let replicas = |it: &Object| it.number("/spec/replicas");
    let has_consent = || rules.prune || policy::consents_to_replacement(outgoing);
    match replicas(live).zip(replicas(outgoing)) {
        Some((from, to)) if data::is_lost_by_scaling(live, outgoing) && !has_consent() => {
            Err(format!(
                "going from {from} to {to} replicas deletes the claims of those pods, with their data; to mean that, run `up --prune`, or annotate it windlass.dev/force: enabled"
            ))
        }
        _ => Ok(()),
    }
}

/// Whether an object may be deleted for the sake of an immutable field, and if not, what would help.
pub(super) async fn check_replacement(
    context: &Context,
    rules: &Rules,
    declared: &Object,
    live: &Object,
) -> crate::Result<Result<(), &'static str>> {
    let owns_data = data::owns_data(&context.cluster, live).await?;
    Ok(may_replace(rules, declared, live, owns_data))
}

fn may_replace(
    rules: &Rules,
    declared: &Object,
    live: &Object,
    owns_data: bool,
) -> Result<(), &'static str> {
    let consents = policy::consents_to_replacement(declared);
    let is_adopted = live.annotation(ADOPTED_ANNOTATION).is_some()
        || live
            .created()
            .is_some_and(|it| Some(it) < rules.adopted_before)
        || (!rules.owner.owns(live) && is_adopted(rules, None, live));
    let holds_data =
        owns_data || data::holds_data(live) || (is_adopted && data::is_irreplaceable(live));
    let is_binding = matches!(
        live.kind_parts(),
        (
            "rbac.authorization.k8s.io",
            "RoleBinding" | "ClusterRoleBinding"
        )
    );
    match () {
        () if kinds::is_container(&live.kind()) => {
            Err("it is never replaced, for all that it holds would go with it")
        }
        () if backing::of(live).is_some() => Err(
            "it is never replaced, for what it made outside the cluster would go with it; declare it under a new name",
        ),
        () if rules.delegate.is_some_and(|it| live.is(it.applier_kind())) => {
            Err("it is never replaced, for Flux would delete its objects")
        }
        () if policy::is_protected(declared) || policy::is_protected(live) => {
            Err("it is marked never to be deleted")
        }
        () if consents => Ok(()),
        () if holds_data => {
            Err("to replace it and lose its data, annotate it windlass.dev/force: enabled")
        }
        () if rules.force || is_binding => Ok(()),
        () => Err(
            "to replace it, set force: true on the component, or annotate it windlass.dev/force: enabled",
        ),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use windlass_api::Component;

    use super::*;
    use crate::store::Record;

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
        let record = Record::new(Component::new("a", Default::default()));
        for (object, expected) in cases {
            let replaced = [false, true].map(|force| {
                let rules = Rules {
                    force,
                    ..Rules::of(&record).unwrap()
                };
                may_replace(&rules, &object, &object, false).is_ok()
            });
            assert_eq!(replaced, expected, "{}", object.0);
        }
    }
}
