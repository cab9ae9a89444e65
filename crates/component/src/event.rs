//! The events that a run reports while it works. Nothing in this crate prints.

use std::{collections::HashSet, sync::Arc};

use parking_lot::Mutex;
use serde::Serialize;
use windlass_engine::ObjectId;

/// One thing that happened. No event holds a Secret's value.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "event", rename_all = "camelCase")]
pub enum Event {
    /// Another writer holds the Lease, and the run waits for it.
    LeaseHeld {
        /// Who that is.
        holder: String,
    },
    /// What `down` is about to do. The confirmation follows.
    Plan(TeardownPlan),
    /// Work on the components begins.
    Started {
        /// The blueprint, or the name of a lone Component.
        blueprint: String,
        /// Which way.
        direction: Direction,
        /// The names of the records, in the order in which they are expected to finish.
        components: Vec<String>,
    },
    /// A component's state or message changed.
    Component {
        /// The name of its record.
        component: String,
        /// Its state.
        state: State,
        /// What it waits for, or why it failed. It can be long.
        message: String,
    },
    /// An object was written.
    Object {
        /// The name of its component's record.
        component: String,
        /// What was done.
        action: Action,
        /// The object.
        object: ObjectRef,
        /// For a repair or a rollout, what had changed.
        #[serde(skip_serializing_if = "Option::is_none")]
        cause: Option<String>,
    },
    /// The components that decided how long a finished `up` took.
    CriticalPath {
        /// Each waited for the one before it.
        components: Vec<PathStep>,
        /// From the start of the work until the last was ready.
        seconds: f64,
    },
    /// Something was left in the cluster on purpose.
    Kept(Remark),
    /// Something looks wrong, and stops nothing.
    Warning {
        /// What.
        message: String,
    },
}

/// One component of a critical path.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct PathStep {
    /// The name of its record.
    pub component: String,
    /// From its turn until it was ready.
    pub seconds: f64,
}

/// The direction of a run.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Direction {
    /// Applying.
    Up,
    /// Tearing down.
    Down,
}

/// The state of a component within a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum State {
    /// It is not its turn yet.
    Waiting,
    /// Its objects are being applied, awaited or deleted.
    Working,
    /// Its objects are applied and ready.
    Ready,
    /// Its objects are gone.
    Gone,
    /// It stays as it is.
    Kept,
    /// It cannot go on without a change.
    Failed,
    /// Its turn will not come, because another has failed.
    Blocked,
}

/// A write that was made to an object.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Action {
    /// It did not exist.
    Created,
    /// Its declaration changed.
    Updated,
    /// It existed, and was not this component's.
    Adopted,
    /// Someone had edited or deleted it.
    Repaired,
    /// Its pods are replaced, because the data of a ConfigMap or Secret that they use changed.
    Rolled,
    /// Another component declares it now.
    HandedOver,
    /// The server accepted its delete.
    Deleted,
}

/// Names an object in an event.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(into = "Spelled")]
pub struct ObjectRef(pub ObjectId);

/// The form in which an [`ObjectRef`] is serialized.
#[derive(Serialize)]
struct Spelled {
    group: String,
    kind: String,
    namespace: String,
    name: String,
}

impl From<ObjectRef> for Spelled {
    fn from(ObjectRef(id): ObjectRef) -> Self {
        Self {
            group: id.kind.group.into_owned(),
            kind: id.kind.kind.into_owned(),
            namespace: id.namespace,
            name: id.name,
        }
    }
}

/// An object, and why it is mentioned.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Remark {
    /// The object.
    pub object: ObjectRef,
    /// Why it goes or stays.
    pub reason: String,
}

impl Remark {
    /// A remark about an object.
    pub fn new(id: ObjectId, reason: impl Into<String>) -> Self {
        Self {
            object: ObjectRef(id),
            reason: reason.into(),
        }
    }
}

/// The plan of a teardown as the user is shown it: what it deletes and what it leaves.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct TeardownPlan {
    /// The blueprint, or the name of a lone Component.
    pub blueprint: String,
    /// The components that go, in order.
    pub components: Vec<PlannedComponent>,
    /// The components that stay.
    pub staying: Vec<String>,
    /// The claims whose data is lost.
    pub volumes: Vec<Remark>,
    /// Objects whose deletion destroys something outside the cluster, such as cloud resources.
    pub external: Vec<Remark>,
    /// Objects that no component owns, and that a Namespace or CRD takes along.
    pub foreign: Vec<Remark>,
    /// Objects that are left on purpose.
    pub kept: Vec<Remark>,
    /// Kinds that could not be listed, so that the lists above may lack their objects.
    pub blind_spots: Vec<String>,
}

/// One component of a [`TeardownPlan`].
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct PlannedComponent {
    /// The name of its record.
    pub component: String,
    /// How many of its objects exist.
    pub objects: usize,
    /// Whether a hook runs first.
    pub hook: bool,
}

/// Receives the events, from any task. It must not block for long.
#[derive(Clone)]
pub struct Reporter(Arc<dyn Fn(Event) + Send + Sync>);

impl Reporter {
    /// Hands each event to `receive`.
    pub fn new(receive: impl Fn(Event) + Send + Sync + 'static) -> Self {
        Self(Arc::new(receive))
    }

    /// Reports an event.
    pub fn emit(&self, event: Event) {
        (self.0)(event);
    }

    pub(crate) fn warn(&self, message: impl Into<String>) {
        self.emit(Event::Warning {
            message: message.into(),
        });
    }

    /// The same, but it drops a warning that it has given before.
    pub(crate) fn warning_once(&self) -> Self {
        let (all, given) = (self.clone(), Mutex::new(HashSet::new()));
        Self::new(move |event| match &event {
            Event::Warning { message } if !given.lock().insert(message.clone()) => {}
            _ => all.emit(event),
        })
    }

    pub(crate) fn wrote(&self, component: &str, action: Action, id: ObjectId) {
        self.wrote_because(component, action, id, None);
    }

    pub(crate) fn wrote_because(
        &self,
        component: &str,
        action: Action,
        id: ObjectId,
        cause: Option<String>,
    ) {
        self.emit(Event::Object {
            component: component.to_owned(),
            action,
            object: ObjectRef(id),
            cause,
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_repeated_warning_is_dropped() {
        let (sender, received) = std::sync::mpsc::channel();
        let reporter = Reporter::new(move |it| sender.send(it).unwrap()).warning_once();
        let warning = |it: &str| Event::Warning { message: it.into() };
        let held = || Event::LeaseHeld { holder: "a".into() };
        let sent = [warning("a"), held(), warning("b"), warning("a"), held()];
        sent.into_iter().for_each(|it| reporter.emit(it));
        let expected = [warning("a"), held(), warning("b"), held()];
        assert_eq!(Vec::from_iter(received.try_iter()), expected);
    }
}
