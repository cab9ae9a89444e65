//! The preview of `up` or `down`, made without a write. The decisions are those that the runs make.

mod diff;
pub(crate) mod dry_run;
mod inputs;
mod object;
pub(crate) mod predictions;
pub(crate) mod removals;
pub(crate) mod restarts;
pub(crate) mod secrets;
pub(crate) mod settings;

use serde::Serialize;
use serde_json::Value;
use windlass_engine::ObjectId;

use crate::event::{Direction, ObjectRef, Remark};

/// The changes that a run would make. It holds no Secret's value.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Preview {
    /// The blueprint, or the name of a lone Component.
    pub blueprint: String,
    /// Which run.
    pub direction: Direction,
    /// In the order in which they are expected to finish.
    pub components: Vec<ComponentPreview>,
    /// The workloads whose pods are replaced.
    pub restarts: Vec<Restart>,
    /// Objects whose controller updates something outside the cluster, each with the inputs that differ.
    pub updates: Vec<Remark>,
    /// The claims and volumes whose data is lost.
    pub volumes: Vec<Remark>,
    /// Objects whose deletion destroys something outside the cluster.
    pub external: Vec<Remark>,
    /// Objects that no component owns, and that a Namespace or CRD takes along.
    pub foreign: Vec<Remark>,
    /// Objects that are left on purpose.
    pub kept: Vec<Remark>,
    /// Kinds that could not be listed, so that the lists above may lack their objects.
    pub blind_spots: Vec<String>,
    /// Why the run would stop before its first write, if it would.
    pub refusal: Option<String>,
}

/// The changes to one component.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ComponentPreview {
    /// The name of its record.
    pub component: String,
    /// What happens to it as a whole.
    #[serde(rename = "fate")]
    pub effect: ComponentEffect,
    /// Why it is kept or refused, or that its hook runs.
    pub note: Option<String>,
    /// How its own settings change.
    pub settings: Vec<FieldChange>,
    /// Its objects that are written or deleted, in order.
    pub changes: Vec<Change>,
}

/// The effect of a run on a component as a whole.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum ComponentEffect {
    /// It has no record yet.
    New,
    /// Its settings or its objects change.
    Changed,
    /// Nothing is written for it.
    Unchanged,
    /// It is torn down.
    Removed,
    /// It is left as it is, although it is not declared or its blueprint goes down.
    Kept,
    /// The run would fail for it.
    Refused,
}

/// The change to one object.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Change {
    /// What is done.
    pub action: Verb,
    /// The object.
    pub object: ObjectRef,
    /// Why, where the fields do not say it.
    pub reason: Option<String>,
    /// The fields that differ. An object that is created or deleted has none.
    pub fields: Vec<FieldChange>,
    /// What is known only after apply, or why the server could not try it.
    pub unknown: Option<String>,
}

/// The kind of a [`Change`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Verb {
    /// It does not exist.
    Create,
    /// It is changed in place.
    Change,
    /// It is deleted and made again.
    Replace,
    /// It passes from one component of the blueprint to another.
    Move,
    /// It exists, and is not the blueprint's.
    Adopt,
    /// It is no longer declared, and is deleted.
    Prune,
    /// A teardown deletes it.
    Delete,
    /// The write would be refused.
    Refuse,
}

/// One field that differs.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct FieldChange {
    /// Such as `spec.template.spec.containers[app].image`.
    pub path: String,
    /// Its value now, if it has one.
    pub before: Option<Value>,
    /// Its value afterwards, if it has one.
    pub after: Option<Value>,
}

/// A workload whose pods are replaced.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Restart {
    /// The workload.
    pub object: ObjectRef,
    /// Each cause. Together they give one rollout.
    pub reasons: Vec<String>,
    /// False if that depends on a value that is known only after apply, or on the operator.
    pub certain: bool,
}

impl Preview {
    /// One in which nothing happens.
    pub fn empty(blueprint: &str, direction: Direction) -> Self {
        Self {
            blueprint: blueprint.to_owned(),
            direction,
            components: Vec::new(),
            restarts: Vec::new(),
            updates: Vec::new(),
            volumes: Vec::new(),
            external: Vec::new(),
            foreign: Vec::new(),
            kept: Vec::new(),
            blind_spots: Vec::new(),
            refusal: None,
        }
    }

    /// The changes of all components.
    pub fn changes(&self) -> impl Iterator<Item = &Change> {
        self.components.iter().flat_map(|it| &it.changes)
    }

    /// Whether the run would change anything.
    pub fn has_changes(&self) -> bool {
        let mut effects = self.components.iter().map(|it| it.effect);
        effects.any(|it| !matches!(it, ComponentEffect::Unchanged | ComponentEffect::Kept))
    }

    /// The components for which the run would fail.
    pub fn refused(&self) -> impl Iterator<Item = &str> {
        let refused = self
            .components
            .iter()
            .filter(|it| it.effect == ComponentEffect::Refused);
        refused.map(|it| it.component.as_str())
    }
}

impl ComponentPreview {
    pub(crate) fn new(component: &str, effect: ComponentEffect, note: Option<String>) -> Self {
        Self {
            component: component.to_owned(),
            effect,
            note,
            settings: Vec::new(),
            changes: Vec::new(),
        }
    }
}

impl Change {
    /// One with nothing more to say.
    pub fn new(action: Verb, id: ObjectId) -> Self {
        Self {
            action,
            object: ObjectRef(id),
            reason: None,
            fields: Vec::new(),
            unknown: None,
        }
    }

    pub(crate) fn because(self, reason: impl Into<String>) -> Self {
        Self {
            reason: Some(reason.into()),
            ..self
        }
    }
}
