//! Whether a Namespace or a CRD may go, given all that it would take along.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use kube::CustomResourceExt;
use windlass_engine::{
    GroupKind, Object, cluster::WINDSOR_MANAGER, deletion::Survey, kinds, object::text,
};

use super::Fates;
use crate::{
    api::Component,
    flux::KUSTOMIZATION,
    names::{ADOPTED_ANNOTATION, COMPONENT_LABEL, SYSTEM_NAMESPACE},
    policy,
    store::{Claims, Place},
};

/// What each Namespace and CRD holds.
pub(super) struct Contents<'a> {
    by_place: HashMap<Place, Vec<&'a Arc<Object>>>,
    /// The UIDs of the objects that are in a namespace.
    namespaced: HashSet<&'a str>,
    survey: &'a Survey,
    /// Whether this is the look just before the delete. Until then, what others are about to prune is no obstacle.
    is_last_look: bool,
    claims: &'a Claims,
    fates: &'a Fates,
}

impl<'a> Contents<'a> {
    pub fn new(
        survey: &'a Survey,
        claims: &'a Claims,
        fates: &'a Fates,
        is_last_look: bool,
    ) -> Self {
        let mut by_place: HashMap<_, Vec<_>> = HashMap::new();
        for object in &survey.objects {
            Place::around(&object.id())
                .for_each(|place| by_place.entry(place).or_default().push(object));
        }
        let namespaced = survey
            .objects
            .iter()
            .filter(|it| !it.namespace().is_empty());
        Self {
            by_place,
            namespaced: namespaced.map(|it| it.uid()).collect(),
            is_last_look,
            survey,
            claims,
            fates,
        }
    }

    pub fn of(&self, container: &Object) -> impl Iterator<Item = &'a Arc<Object>> {
        let held = Place::made_by(container).and_then(|place| self.by_place.get(&place));
        held.into_iter().flatten().copied()
    }

    /// What it holds that is not ours. Of a family in a namespace, only the head is given.
    pub fn foreign(&self, container: &Object) -> impl Iterator<Item = &'a Arc<Object>> {
        let whole_families = container.is(&kinds::NAMESPACE);
        self.of(container).filter(move |object| {
            !self.fates.doomed.contains(object.uid())
                && !is_furniture(object)
                && (!whole_families || self.is_head(object))
        })
    }

    /// Whether it has no owner that lives beside it, or that goes anyway.
    fn is_head(&self, object: &Object) -> bool {
        !object.owner_references().iter().any(|owner| {
            let (kind, uid) = (
                GroupKind::of(text(&owner["apiVersion"]), text(&owner["kind"])),
                text(&owner["uid"]),
            );
            kinds::built_in_is_namespaced(&kind) == Some(true)
                || self.namespaced.contains(uid)
                || self.fates.doomed.contains(uid)
        })
    }

    pub fn reason_to_keep(&self, container: &Object) -> Option<String> {
        let policy = self.fates.policy;
        if container.is_terminating() {
            return None;
        }
        if is_fixture(container) {
            return Some("the cluster, or Windlass itself, needs it".to_owned());
        }
        if container.annotation(ADOPTED_ANNOTATION).is_some() && !policy.delete_adopted {
            return Some(
                "it was there before Windlass took it over; `down PATH --delete-adopted` deletes it"
                    .to_owned(),
            );
        }
        if let Some(staying) = (self.staying(container)).or_else(|| self.staying_beyond(container))
        {
            return Some(staying);
        }
        if policy.take_foreign {
            return None;
        }
        let foreign = self.foreign(container).find(|it| !it.is_terminating());
        let held = foreign.map(|it| format!("it holds {}", it.id()));
        let unknown = || {
            Some(format!(
                "it may hold objects of {}",
                self.survey.blind_spots.first()?
            ))
        };
        Some(format!(
            "{}; `up --prune` deletes it with all that it holds",
            held.or_else(unknown)?
        ))
    }

    /// Something in it that must not be deleted.
    fn staying(&self, container: &Object) -> Option<String> {
        let stays = |component: &str| !self.fates.going.contains(component);
        // Records are asked first: they know of objects whose kind could not be listed.
        let place = Place::made_by(container)?;
        if let Some((component, id)) = self.claims.residents(&place).find(|(name, _)| stays(name)) {
            return Some(format!("it holds {id} of the Component {component}"));
        }
        if let Some((id, reason)) = self.fates.needed.within(&place) {
            return Some(format!("it holds {id}: {reason}"));
        }
        let is_gitops = container.label("app.kubernetes.io/managed-by") == Some(WINDSOR_MANAGER);
        self.of(container)
            .filter(|it| !it.is_terminating())
            .find_map(|object| {
                let id = object.id();
                if is_gitops && object.is(&KUSTOMIZATION) && object.label(COMPONENT_LABEL).is_none()
                {
                    return Some(format!("it holds {id}, whose objects Flux would delete"));
                }
                Some(format!("it holds {}", self.as_staying(object)?))
            })
    }

    /// Something that must stay, and that would be collected after others' resources of a CRD.
    fn staying_beyond(&self, container: &Object) -> Option<String> {
        let resources = self.foreign(container).filter(|it| !it.is_terminating());
        let along = self.survey.taken_along(resources.map(|it| it.uid()));
        let mut along = along.into_iter().filter(|it| !it.is_terminating());
        let staying = along.find_map(|it| self.as_staying(it))?;
        Some(format!("it would take along {staying}"))
    }

    /// An object and why it stays, if it does.
    fn as_staying(&self, object: &Object) -> Option<String> {
        let id = object.id();
        let tracker = object.label(COMPONENT_LABEL).filter(|name| {
            let tracks = (self.claims.claimants.get(*name))
                .and_then(|it| it.tracked.get(&id))
                .is_some_and(|is_to_be_pruned| self.is_last_look || !is_to_be_pruned);
            tracks && !self.fates.going.contains(*name) && !self.fates.is_doomed(object)
        });
        match tracker {
            Some(component) => Some(format!("{id} of the Component {component}")),
            None => (self.is_marked(object) || self.fates.has_kept(&id))
                .then(|| format!("{id}, which is kept")),
        }
    }

    /// A mark does not count on what goes with an owner of ours, or on a mere replica. On a claim it always does.
    fn is_marked(&self, object: &Object) -> bool {
        let follows_owner = || {
            !self.is_head(object)
                && (self.fates.doomed.contains(object.uid()) || is_replica(object))
        };
        policy::is_protected(object)
            && !is_furniture(object)
            && (object.is(&kinds::CLAIM) || !follows_owner())
    }
}

fn is_fixture(container: &Object) -> bool {
    if container.is(&kinds::NAMESPACE) {
        matches!(
            container.name(),
            "default" | "kube-system" | "kube-public" | "kube-node-lease" | SYSTEM_NAMESPACE
        )
    } else {
        container.name() == Component::crd_name()
    }
}

/// What Kubernetes makes from an owner, whose labels and annotations it copies.
fn is_replica(object: &Object) -> bool {
    matches!(
        object.kind_parts(),
        ("", "Pod")
            | ("apps", "ReplicaSet" | "ControllerRevision")
            | ("batch", "Job")
            | ("discovery.k8s.io", "EndpointSlice")
    )
}

/// What a cluster puts in every namespace, or beside every app, and nobody would miss.
fn is_furniture(object: &Object) -> bool {
    match object.kind_parts() {
        ("", "Endpoints") | ("coordination.k8s.io", "Lease") => true,
        ("", "ServiceAccount") => object.name() == "default",
        ("", "ConfigMap") => matches!(
            object.name(),
            "kube-root-ca.crt" | "openshift-service-ca.crt" | "istio-ca-root-cert"
        ),
        ("", "Secret") => object
            .annotation("kubernetes.io/service-account.name")
            .is_some(),
        _ => false,
    }
}
