//! Assigns to Components the objects that must be deleted out of turn, while their controller still runs.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, HashSet},
    sync::Arc,
};

use windlass_engine::{GroupKind, Object, ObjectId, kinds, object::list, order::backing};

use super::{
    DeletePlan,
    facts::Targets,
    losses::{Carried, carried, why_lost},
    volumes,
};
use crate::delegate::is_release;

/// The objects that one Component deletes besides its own, or ahead of their turn.
#[derive(Default)]
pub(super) struct ExtraDeletes {
    /// UIDs of its own objects that are, or own, a load balancer.
    pub early: HashSet<String>,
    /// Others' load balancers in its namespaces.
    pub foreign_early: Vec<Arc<Object>>,
    /// Others' objects that need its controllers in order to go.
    pub foreign: Vec<Arc<Object>>,
    /// Others' backing objects that need its controllers. They outlive its other workloads.
    pub foreign_backing: Vec<Arc<Object>>,
    /// Others' workloads that use its objects, and would otherwise run until their Namespace goes, which is after those.
    pub foreign_users: Vec<Arc<Object>>,
    /// Claims that go, and whose StorageClass it holds.
    pub served_claims: Vec<Arc<Object>>,
    /// UIDs of the claims that its StatefulSets generated.
    pub generated: BTreeSet<String>,
    /// Those of these claims that go.
    pub generated_to_delete: Vec<Arc<Object>>,
    pub holds_namespace: bool,
}

/// Whether it may be a controller, or stand for one.
pub(super) fn has_pods(object: &Object) -> bool {
    kinds::is_long_running(object) || is_release(object)
}

fn runs_pods(going: &Targets) -> bool {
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

/// A guess, from CRDs and RBAC, at which Components run the controller of each kind.
struct Controllers<'a> {
    going: &'a [Targets],
    /// The Component that holds each kind's CRD.
    definers: HashMap<GroupKind, &'a Targets>,
    /// For each API group, the Components that run pods and may write its objects.
    writers: HashMap<&'a str, BTreeSet<&'a str>>,
}

impl<'a> Controllers<'a> {
    fn new(going: &'a [Targets]) -> Self {
        let (mut definers, mut writers) = (HashMap::new(), HashMap::<_, BTreeSet<_>>::new());
        for one in going {
            let defined = one.live.iter().filter_map(|it| kinds::defined_by(it));
            definers.extend(defined.map(|(kind, _)| (kind, one)));
            if runs_pods(one) {
                for group in one.live.iter().flat_map(|it| writable_groups(it)) {
                    writers.entry(group).or_default().insert(one.name());
                }
            }
        }
        Self {
            going,
            definers,
            writers,
        }
    }

    /// The Components that may hold the controller of a kind. Nothing in a cluster says so for certain.
    fn of(&self, kind: &GroupKind) -> BTreeSet<&'a str> {
        if kinds::is_built_in(&kind.group) {
            let defined = self.definers.keys();
            let custom = defined.filter(|it| !kinds::is_built_in(&it.group));
            return custom.flat_map(|it| self.of(it)).collect();
        }
        let writers = self.writers.get(kind.group.as_ref());
        let mut controllers = writers.cloned().unwrap_or_default();
        if let Some(domain) = backing::of_kind(kind.parts()) {
            let is_controller =
                |it: &Arc<Object>| kinds::is_long_running(it) && domain.is_controller(it);
            let runs_it = |it: &&Targets| it.live.iter().any(is_controller);
            controllers.extend(self.going.iter().filter(runs_it).map(Targets::name));
        }
        let Some(definer) = self.definers.get(kind) else {
            return controllers;
        };
        if controllers.is_empty() && !runs_pods(definer) {
            let builds_on_it =
                |it: &&Targets| it.dependencies.iter().any(|name| name == definer.name());
            let dependents = self.going.iter().filter(builds_on_it);
            controllers.extend(dependents.filter(|it| runs_pods(it)).map(Targets::name));
        }
        controllers.insert(definer.name());
        controllers
    }
}

/// Of each such user, the highest owner in its namespace, which would make it again.
fn foreign_users(
    plan: &DeletePlan,
    component: &str,
    generated: &[Arc<Object>],
) -> Vec<Arc<Object>> {
    let (outcome, listing) = (&plan.outcome, &plan.snapshot.listing);
    let live = plan.live_of(component).iter();
    let own = live.filter(|it| outcome.own.contains_key(it.uid()));
    let owned = listing.descendants(own.clone().map(|it| it.uid()));
    let used = own.chain(owned).chain(generated);
    let users = used.flat_map(|it| plan.snapshot.users.carried(&it.id(), outcome));
    let users = Vec::from_iter(users.filter(|it| kinds::is_workload(it)));
    if users.is_empty() {
        return Vec::new();
    }
    let all = listing.objects.iter();
    let namespaced = all.filter(|it| !it.namespace().is_empty());
    let by_uid: HashMap<&str, &Arc<Object>> = namespaced.map(|it| (it.uid(), it)).collect();
    let heads = users.into_iter().map(|it| volumes::head_of(it, &by_uid));
    let heads: BTreeMap<ObjectId, _> = heads.map(|it| (it.id(), it.clone())).collect();
    heads.into_values().collect()
}

/// By Component: the load balancers, the claims, and others' objects that a Namespace or CRD takes along.
pub(super) fn assign(plan: &DeletePlan) -> HashMap<String, ExtraDeletes> {
    let (outcome, listing) = (&plan.outcome, &plan.snapshot.listing);
    let mut all: HashMap<&str, ExtraDeletes> = HashMap::new();
    let may_be_early = &plan.schedule.frees_load_balancers;
    let holds_balancer = |object: &Object| {
        let owned = || listing.descendants([object.uid()]);
        kinds::is_load_balancer(object) || owned().iter().any(|it| kinds::is_load_balancer(it))
    };
    for one in &plan.targets {
        let extras = all.entry(one.name()).or_default();
        for live in (one.live.iter()).filter(|it| outcome.own.contains_key(it.uid())) {
            extras.holds_namespace |= live.is(&kinds::NAMESPACE);
            let is_free = may_be_early.contains(one.name()) && !kinds::is_container(&live.kind());
            if is_free && holds_balancer(live) {
                extras.early.insert(live.uid().to_owned());
            }
        }
    }
    for claim in plan.volume_claims() {
        if let Some(name) = outcome.generated.get(claim.uid()) {
            let extras = all.entry(name).or_default();
            extras.generated.insert(claim.uid().to_owned());
            (extras.generated_to_delete).extend(why_lost(plan, claim).map(|_| claim.clone()));
        }
    }
    for (name, extras) in &mut all {
        extras.foreign_users = foreign_users(plan, name, &extras.generated_to_delete);
    }
    for (driver, claim) in volumes::served(plan) {
        (all.entry(driver).or_default().served_claims).push(claim.clone());
    }
    let (controllers, mut by_kind) = (Controllers::new(&plan.targets), HashMap::new());
    let foreign = carried(plan).into_iter();
    for Carried { object, holder, .. } in foreign.filter(|it| !it.object.is(&kinds::CLAIM)) {
        let is_custom = !kinds::is_built_in(object.kind_parts().0);
        if holds_balancer(object) && may_be_early.contains(holder) {
            (all.entry(holder).or_default().foreign_early).push(object.clone());
        } else if is_custom || holds_balancer(object) || object.finalizers().next().is_some() {
            let names = by_kind.entry(object.kind());
            for name in &*names.or_insert_with_key(|kind| controllers.of(kind)) {
                let extras = all.entry(name).or_default();
                match backing::of(object) {
                    Some(_) => extras.foreign_backing.push(object.clone()),
                    None => extras.foreign.push(object.clone()),
                }
            }
        }
    }
    let named = all.into_iter();
    named.map(|(name, it)| (name.to_owned(), it)).collect()
}
