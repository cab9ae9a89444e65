//! Backing objects: custom resources that stand for something outside the cluster on which workloads rely, such as a queue.
//!
//! Unlike other custom resources they come before the workloads, and go after them.

use std::sync::OnceLock;

use crate::{Object, ObjectId};

/// The rules for some kinds of backing objects, from the crate that serves them. An object may be malformed, or only metadata.
pub trait Backing: Sync {
    /// Whether this group and kind is one of them.
    fn covers(&self, kind: (&str, &str)) -> bool;

    /// The objects that its controller reads for it.
    fn reads(&self, object: &Object) -> Vec<ObjectId>;

    /// The ConfigMaps and Secrets that its controller writes before it reports Ready.
    fn writes(&self, object: &Object) -> Vec<ObjectId>;

    /// Whether one of those holds what the status says that it should.
    fn has_written(&self, object: &Object, output: &Object) -> bool;

    /// The fields of the spec that hold only strings, however a variable in them reads.
    fn text_fields(&self) -> &'static [&'static str];

    /// Whether a workload runs their controller.
    fn is_controller(&self, workload: &Object) -> bool;

    /// What would help when no controller attends to one.
    fn without_controller(&self) -> &'static str;

    /// What would help one that has stalled, beyond what its status says.
    fn remedy(&self, _object: &Object) -> Option<String> {
        None
    }

    /// What its deletion destroys outside the cluster, if anything.
    fn loss(&self, object: &Object) -> Option<String>;

    /// Whether another object, live or only declared, stands for the same thing outside the cluster.
    fn is_same(&self, _live: &Object, _other: &Object) -> bool {
        false
    }

    /// Whether its status predates a change to it that raised no generation.
    fn is_behind(&self, object: &Object) -> bool;

    /// Whether its status predates this state of something that it reads. A ConfigMap or Secret is given without data.
    fn is_behind_source(&self, object: &Object, source: &Object) -> bool;
}

static DOMAINS: OnceLock<&[&dyn Backing]> = OnceLock::new();

/// Makes the domains known to the whole process. Only the first call counts.
pub fn register(domains: &'static [&'static dyn Backing]) {
    DOMAINS.get_or_init(|| domains);
}

/// The domain that covers a group and kind.
pub fn of_kind(kind: (&str, &str)) -> Option<&'static dyn Backing> {
    let domains = DOMAINS.get()?;
    domains.iter().copied().find(|domain| domain.covers(kind))
}

/// The domain of a backing object. `None` for any other object.
pub fn of(object: &Object) -> Option<&'static dyn Backing> {
    of_kind(object.kind_parts())
}

/// What a backing object's controller writes for it. Nothing, for any other object.
pub fn outputs(object: &Object) -> Vec<ObjectId> {
    of(object).map_or_else(Vec::new, |domain| domain.writes(object))
}

/// Whether a workload runs the controller of any backing kind.
pub fn is_controller(workload: &Object) -> bool {
    let domains = DOMAINS.get().copied().unwrap_or_default();
    crate::kinds::is_long_running(workload) && domains.iter().any(|it| it.is_controller(workload))
}

/// A domain for tests: a `Queue` reads `spec.reads` and writes the Secret of its own name.
#[cfg(test)]
pub(crate) mod tests {
    use serde_json::json;

    use super::*;
    use crate::{kinds, order::infer::tests::object};

    struct Queues;

    impl Backing for Queues {
        fn covers(&self, kind: (&str, &str)) -> bool {
            kind == ("q.io", "Queue")
        }

        fn reads(&self, object: &Object) -> Vec<ObjectId> {
            serde_json::from_value(object.0["spec"]["reads"].clone()).unwrap_or_default()
        }

        fn writes(&self, object: &Object) -> Vec<ObjectId> {
            vec![ObjectId::new(kinds::SECRET, "n", object.name())]
        }

        fn has_written(&self, _: &Object, _: &Object) -> bool {
            true
        }

        fn text_fields(&self) -> &'static [&'static str] {
            &[]
        }

        fn is_controller(&self, workload: &Object) -> bool {
            workload.name() == "controller"
        }

        fn without_controller(&self) -> &'static str {
            "start the controller"
        }

        fn loss(&self, _: &Object) -> Option<String> {
            None
        }

        fn is_behind(&self, object: &Object) -> bool {
            object.annotation("retry").is_some()
        }

        fn is_behind_source(&self, _: &Object, _: &Object) -> bool {
            false
        }
    }

    pub fn queue(name: &str, reads: &[&Object]) -> Object {
        register(&[&Queues]);
        let reads = Vec::from_iter(reads.iter().map(|it| it.id()));
        let body = json!({"spec": {"reads": reads}});
        object("q.io/v1/Queue", &format!("n/{name}"), body)
    }

    /// A Deployment that takes its environment from a Secret.
    pub fn reader(name: &str, secret: &str) -> Object {
        let container = json!({"envFrom": [{"secretRef": {"name": secret}}]});
        let body = json!({"spec": {"template": {"spec": {"containers": [container]}}}});
        object("apps/v1/Deployment", &format!("n/{name}"), body)
    }
}
