//! Companions: objects that change pods as those are created, such as one that adds a sidecar.
//!
//! To make or delete one under running pods replaces them, so it comes before the workloads and goes
//! after them. They do not wait for it: it is ready only once their pods are.

use std::sync::OnceLock;

use crate::{Object, kinds};

/// The rules for some kinds of companions, from the crate that serves them.
pub trait Companion: Sync {
    /// Whether this group and kind is one of them.
    fn covers(&self, kind: (&str, &str)) -> bool;

    /// Whether a workload runs their controller.
    fn is_controller(&self, workload: &Object) -> bool;

    /// A digest of what one gives a workload's pods, if they are replaced when that changes.
    fn effect(&self, _companion: &Object, _workload: &Object) -> Option<String> {
        None
    }
}

static DOMAINS: OnceLock<&[&dyn Companion]> = OnceLock::new();

/// Makes the domains known to the whole process. Only the first call counts.
pub fn register(domains: &'static [&'static dyn Companion]) {
    DOMAINS.get_or_init(|| domains);
}

fn domains() -> impl Iterator<Item = &'static dyn Companion> {
    DOMAINS.get().copied().unwrap_or_default().iter().copied()
}

/// Whether an object is a companion.
pub fn is_companion(object: &Object) -> bool {
    domains().any(|domain| domain.covers(object.kind_parts()))
}

pub(super) fn is_controller(workload: &Object) -> bool {
    kinds::is_long_running(workload) && domains().any(|domain| domain.is_controller(workload))
}

/// See [`Companion::effect`]. Any other object, or none, has no effect.
pub fn effect(companion: Option<&Object>, workload: &Object) -> Option<String> {
    let companion = companion?;
    let domain = domains().find(|domain| domain.covers(companion.kind_parts()))?;
    domain.effect(companion, workload)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::{
        super::{Order, Wave, deletion_level, infer::tests::object},
        *,
    };

    struct Sidecars;

    impl Companion for Sidecars {
        fn covers(&self, kind: (&str, &str)) -> bool {
            kind == ("s.io", "Sidecar")
        }

        fn is_controller(&self, workload: &Object) -> bool {
            workload.name() == "injector"
        }
    }

    /// A CRD, a companion, a workload and the controller.
    fn objects() -> [Object; 4] {
        register(&[&Sidecars]);
        let spec = json!({"spec": {"group": "s.io", "names": {"kind": "Sidecar"}}});
        [
            object(
                "apiextensions.k8s.io/v1/CustomResourceDefinition",
                "crd",
                spec,
            ),
            object("s.io/v1/Sidecar", "n/sidecar", json!({})),
            object("apps/v1/Deployment", "n/app", json!({})),
            object("apps/v1/Deployment", "n/injector", json!({})),
        ]
    }

    fn awaited(objects: &[&Object], at: usize) -> Vec<usize> {
        let order = Order::of(objects);
        let groups = order.needs[at].iter();
        groups.flat_map(|it| order.groups[*it].clone()).collect()
    }

    #[test]
    fn a_companion_is_sent_before_the_workloads_and_neither_awaits_the_other() {
        let [crd, sidecar, app, _] = objects();
        assert!(Wave::of(&sidecar) < Wave::of(&app));
        let all = [&crd, &sidecar, &app];
        assert_eq!([awaited(&all, 1), awaited(&all, 2)], [[0], [0]]);
    }

    #[test]
    fn a_controller_beside_it_comes_first_and_goes_last() {
        let mut objects = objects();
        assert!(awaited(&objects.each_ref(), 1).contains(&3));
        objects.sort_by_key(deletion_level);
        let names = objects.each_ref().map(Object::name);
        assert_eq!(names, ["app", "sidecar", "injector", "crd"]);
    }
}
