//! Which Component sees to an object's deletion, so that it goes while its controller still runs.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
};

use windlass_engine::{GroupKind, Object, kinds, object::list, order::backing};

use super::{Fates, Going};

pub(super) fn is_release(object: &Object) -> bool {
    object.kind_parts() == ("helm.toolkit.fluxcd.io", "HelmRelease")
}

/// Whether it may be a controller, or stand for one.
pub(super) fn has_pods(object: &Object) -> bool {
    kinds::is_long_running(object) || is_release(object)
}

fn runs_pods(going: &Going<'_>) -> bool {
    going.live.iter().any(|it| has_pods(it))
}

/// The API groups in which a Role or ClusterRole lets its holder change objects.
fn writable_groups(role: &Object) -> impl Iterator<Item = &str> {
    let is_role = matches!(
        role.kind_parts(),
        ("rbac.authorization.k8s.io", "Role" | "ClusterRole")
    );
    let writes = |verb: &serde_json::Value| matches!(verb.as_str(), Some("*" | "update" | "patch"));
    (role.list("/rules").iter())
        .filter(move |rule| is_role && list(&rule["verbs"]).iter().any(writes))
        .flat_map(|rule| list(&rule["apiGroups"]))
        .filter_map(|group| group.as_str())
}

pub(super) struct Guards<'a> {
    going: &'a [Going<'a>],
    /// The Component that holds each kind's CRD.
    definers: HashMap<GroupKind, &'a Going<'a>>,
    /// For each API group, the Components that run pods and may write its objects.
    writers: HashMap<&'a str, BTreeSet<&'a str>>,
}

impl<'a> Guards<'a> {
    pub fn new(going: &'a [Going<'a>]) -> Self {
        let mut guards = Self {
            going,
            definers: HashMap::new(),
            writers: HashMap::new(),
        };
        for one in going {
            let defined = one.live.iter().filter_map(|it| kinds::defined_by(it));
            guards.definers.extend(defined.map(|(kind, _)| (kind, one)));
            if runs_pods(one) {
                for group in one.live.iter().flat_map(|it| writable_groups(it)) {
                    guards
                        .writers
                        .entry(group)
                        .or_default()
                        .insert(one.record.name());
                }
            }
        }
        guards
    }

    /// The Components that may hold the controller of a kind. Nothing in a cluster says so for certain.
    fn of(&self, kind: &GroupKind) -> BTreeSet<&'a str> {
        if kinds::is_built_in(&kind.group) {
            return self
                .definers
                .keys()
                .filter(|it| !kinds::is_built_in(&it.group))
                .flat_map(|it| self.of(it))
                .collect();
        }
        let mut guards = self
            .writers
            .get(kind.group.as_ref())
            .cloned()
            .unwrap_or_default();
        if let Some(domain) = backing::of_kind(kind.parts()) {
            let is_controller =
                |it: &Arc<Object>| kinds::is_long_running(it) && domain.is_controller(it);
            let running = self
                .going
                .iter()
                .filter(|it| it.live.iter().any(is_controller));
            guards.extend(running.map(|it| it.record.name()));
        }
        let Some(definer) = self.definers.get(kind) else {
            return guards;
        };
        if guards.is_empty() && !runs_pods(definer) {
            let builds_on_it = |it: &&Going<'_>| {
                it.record
                    .spec
                    .dependencies()
                    .any(|name| name == definer.record.name())
            };
            guards.extend(
                self.going
                    .iter()
                    .filter(builds_on_it)
                    .filter(|it| runs_pods(it))
                    .map(|it| it.record.name()),
            );
        }
        guards.insert(definer.record.name());
        guards
    }

    /// Hands out the load balancers, and the `foreign` objects that a Namespace or CRD of some Component takes along.
    pub fn assign(&self, fates: &mut Fates, foreign: Vec<(&str, Arc<Object>)>) {
        let survey = fates.survey.clone();
        let holds_balancer = |object: &Arc<Object>| {
            kinds::is_load_balancer(object)
                || survey
                    .descendants([object.uid()])
                    .iter()
                    .any(|it| kinds::is_load_balancer(it))
        };
        let mut may_be_early = BTreeSet::new();
        for one in self.going.iter().filter(|it| it.frees_load_balancers) {
            let early = one
                .live
                .iter()
                .filter(|it| !kinds::is_container(&it.kind()) && holds_balancer(it));
            fates.duties_of(one.record.name()).early =
                early.map(|it| it.uid().to_owned()).collect();
            may_be_early.insert(one.record.name());
        }
        let mut by_kind = HashMap::new();
        for (holder, object) in foreign.into_iter().filter(|(_, it)| !it.is(&kinds::CLAIM)) {
            let is_custom = !kinds::is_built_in(object.kind_parts().0);
            if holds_balancer(&object) && may_be_early.contains(holder) {
                fates.duties_of(holder).foreign_early.push(object);
            } else if is_custom || holds_balancer(&object) || object.finalizers().next().is_some() {
                let guards = by_kind
                    .entry(object.kind())
                    .or_insert_with_key(|kind| self.of(kind));
                for guard in guards.iter() {
                    let duties = fates.duties_of(guard);
                    match backing::of(&object) {
                        Some(_) => duties.foreign_backing.push(object.clone()),
                        None => duties.foreign.push(object.clone()),
                    }
                }
            }
        }
    }
}
