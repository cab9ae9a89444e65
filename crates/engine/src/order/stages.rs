//! The order of the objects within one component.

use std::cmp::Reverse;

use super::{Links, backing, companion, infer::ProviderIndex};
use crate::{Object, kinds};

/// A batch of applies. Objects that need not wait for each other are still sent in waves, each accepted before the next.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Wave {
    /// Quotas, accounts, roles, configuration, Services and companions: what a pod expects to find.
    Settings,
    /// Bindings, for the server refuses one whose role is missing unless its author may escalate. Also policies that
    /// only deny, so that no traffic is cut before those that allow it.
    Bindings,
    /// Pods and what makes them.
    Workloads,
    /// Custom resources and everything else.
    Others,
    /// Admission webhooks, which could otherwise refuse their own backend.
    Webhooks,
}

impl Wave {
    /// The wave of an object.
    pub fn of(object: &Object) -> Self {
        match object.kind_parts() {
            _ if kinds::is_workload(object) => Self::Workloads,
            _ if companion::is_companion(object) => Self::Settings,
            ("rbac.authorization.k8s.io", "RoleBinding" | "ClusterRoleBinding") => Self::Bindings,
            ("networking.k8s.io", "NetworkPolicy")
                if object.list("/spec/ingress").is_empty()
                    && object.list("/spec/egress").is_empty() =>
            {
                Self::Bindings
            }
            ("" | "rbac.authorization.k8s.io", _) | ("networking.k8s.io", "NetworkPolicy") => {
                Self::Settings
            }
            ("admissionregistration.k8s.io", _) => Self::Webhooks,
            _ => Self::Others,
        }
    }
}

/// The apply order of a component: which objects must be ready before each other one is applied.
///
/// Needs point at groups, so that a thousand objects waiting for a thousand others is not a million edges.
#[derive(Clone, Debug, Default)]
pub struct Order {
    /// Sets of objects, by their positions.
    pub groups: Vec<Vec<usize>>,
    /// For each object, the groups that must be ready.
    pub needs: Vec<Vec<usize>>,
    /// Those of the needs that backing objects cause.
    pub links: Links,
}

pub(super) const FOUNDATIONS: usize = 0;
pub(super) const CLASSES: usize = 1;
const CONTROLLERS: usize = 2;

impl Order {
    /// The order of `objects`. There is no cycle: what is needed needs only foundations, classes and its links, which have none.
    pub fn of(objects: &[&Object]) -> Self {
        let providers = ProviderIndex::new(objects);
        let mut order = Self {
            groups: vec![Vec::new(); 3],
            needs: Vec::new(),
            links: Links::of(objects),
        };
        let has_injector = objects.iter().any(|it| companion::is_controller(it));
        for (at, object) in objects.iter().enumerate() {
            // A backing object cannot wait for every workload: some of them wait for it.
            let is_backing = backing::of(object).is_some();
            let is_early = is_backing || (companion::is_companion(object) && !has_injector);
            let api_service = providers.api_service_of(object).filter(|_| !is_early);
            let served_here =
                !is_early && (providers.crd_of(object).is_some() || api_service.is_some());
            let (group, mut needs) = match () {
                () if is_foundation(object) => (Some(FOUNDATIONS), vec![]),
                () if served_here && !kinds::is_long_running(object) => {
                    (None, vec![FOUNDATIONS, CLASSES, CONTROLLERS])
                }
                () if is_class(object) => (Some(CLASSES), vec![FOUNDATIONS]),
                () => (
                    kinds::is_long_running(object).then_some(CONTROLLERS),
                    vec![FOUNDATIONS, CLASSES],
                ),
            };
            if let Some(group) = group {
                order.groups[group].push(at);
            }
            let mut own = providers.backends_of(object);
            own.extend(api_service);
            if !matches!(group, Some(FOUNDATIONS | CLASSES)) {
                own.extend(order.links.needed_by(at));
            }
            if !own.is_empty() {
                needs.push(order.groups.len());
                order.groups.push(own);
            }
            order.needs.push(needs);
        }
        order.add_steps(objects);
        order
    }
}

fn is_foundation(object: &Object) -> bool {
    kinds::is_container(&object.kind())
        || object.kind_parts() == ("rbac.authorization.k8s.io", "ClusterRole")
}

fn is_class(object: &Object) -> bool {
    object.kind_parts().1.ends_with("Class")
}

fn fronts_pods(object: &Object) -> bool {
    object.is(&kinds::SERVICE)
        && object.0["spec"]["selector"].is_object()
        && object.text("/spec/clusterIP") != "None"
}

/// Backing objects and companions outlive the workloads, except those that run their controller.
const BACKING: u8 = 4;

/// Objects are deleted level by level, lowest first, each gone with all that it owns before the next.
///
/// A custom class counts as a custom resource: the workloads beside it may have to release it.
pub fn deletion_level(object: &Object) -> u8 {
    let (group, _) = object.kind_parts();
    match Wave::of(object) {
        _ if object.is(&kinds::NAMESPACE) => 9,
        _ if is_foundation(object) => 8,
        _ if is_class(object) && kinds::is_built_in(group) => 7,
        _ if object.is(&kinds::API_SERVICE) => 2,
        _ if backing::of(object).is_some() || companion::is_companion(object) => BACKING,
        _ if backing::is_controller(object) || companion::is_controller(object) => 5,
        Wave::Webhooks => 0,
        Wave::Others => 1,
        // Its controller may be one of the workloads, and must release the load balancer first.
        _ if kinds::is_load_balancer(object) => 1,
        // It leads nowhere once its pods are stopping. A headless one still names them to each other.
        _ if fronts_pods(object) => 3,
        // Pods need their settings and rights until they have stopped.
        Wave::Workloads => 3,
        Wave::Settings | Wave::Bindings => 6,
    }
}

/// An object's place in the deletion order: by level, and a backing object before those that it reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Rank(u8, Reverse<usize>);

/// The rank of each object. It does not change as those of lower ranks go.
pub fn deletion_ranks(objects: &[&Object]) -> Vec<Rank> {
    let levels = objects.iter().map(|it| deletion_level(it));
    let mut ranks = Vec::from_iter(levels.map(|it| Rank(it, Reverse(0))));
    let places = Vec::from_iter((0..objects.len()).filter(|at| ranks[*at].0 == BACKING));
    let links = Links::of(&Vec::from_iter(places.iter().map(|at| objects[*at])));
    for at in links.upwards.iter().copied() {
        let below = links.needed_by(at).iter();
        let height = below.map(|it| ranks[places[*it]].1.0 + 1).max();
        ranks[places[at]].1 = Reverse(height.unwrap_or(0));
    }
    ranks
}

#[cfg(test)]
mod tests {
    use super::{super::infer::tests::operator, *};

    #[test]
    fn an_operator_comes_up_before_its_webhook_and_its_resources() {
        let objects = operator();
        let order = Order::of(&objects.each_ref());
        let needed = |at: usize| {
            order.needs[at]
                .iter()
                .flat_map(|group| order.groups[*group].clone())
                .collect::<Vec<_>>()
        };
        let expected: [&[usize]; 6] = [&[], &[], &[0, 1], &[0, 1], &[0, 1, 2, 3], &[0, 1, 2]];
        assert_eq!([0, 1, 2, 3, 4, 5].map(needed), expected);
    }

    #[test]
    fn an_operator_goes_down_after_its_webhook_and_its_resources() {
        let mut objects = operator();
        objects.sort_by_key(deletion_level);
        let expected = [
            "ValidatingWebhookConfiguration",
            "WidgetClass",
            "Deployment",
            "Service",
            "CustomResourceDefinition",
            "Namespace",
        ];
        assert_eq!(
            objects.each_ref().map(|object| object.kind_parts().1),
            expected
        );
    }
}
