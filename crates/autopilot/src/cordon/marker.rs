//! The annotation that tells an upgrade's cordon from an administrator's.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use windlass_engine::Object;

use crate::{
    FORMAT,
    machine::{Machine, Role},
    signal::Signal,
};

const ANNOTATION: &str = "windlass.dev/cordon";

/// The annotation that says whose a Node's cordon is. It stays from the cordon until the signal has ended.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct CordonMarker {
    format: u32,
    /// The cordon is the upgrade's, and is to be lifted.
    #[serde(rename = "lift")]
    pub is_ours: bool,
    pub(super) signal: String,
    /// The ControlNode that carries the signal, if the Node does not.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) control_node: Option<String>,
}

impl CordonMarker {
    /// The marker on a Node.
    pub fn of(node: &Object) -> Option<Self> {
        let marker: Self = serde_json::from_str(node.annotation(ANNOTATION)?).ok()?;
        (marker.format == FORMAT).then_some(marker)
    }

    /// The marker for a Node that is about to be cordoned for the signal of `machine`.
    pub fn for_signal(node: &Machine, machine: &Machine, signal: &Signal) -> Self {
        Self {
            format: FORMAT,
            is_ours: !node.is_cordoned() || Self::of(&node.object).is_some_and(|it| it.is_ours),
            signal: signal.key(),
            control_node: (machine.role() == Role::Controller).then(|| machine.name().to_owned()),
        }
    }

    /// The merge patch that stores it, unless the Node has it.
    pub fn store(&self, node: &Machine) -> Option<Value> {
        (Self::of(&node.object).as_ref() != Some(self)).then(|| annotating(Some(self)))
    }

    /// The merge patch that also cordons, unless all that is done.
    pub(super) fn cordon(&self, node: &Machine) -> Option<Value> {
        let mut change = annotating(Some(self));
        change["spec"] = json!({"unschedulable": true});
        (!node.is_cordoned() || self.store(node).is_some()).then_some(change)
    }

    /// The marker stays until the signal has ended: a cordon with none would pass for k0s's.
    pub(super) fn lift(mut self) -> Value {
        self.is_ours = false;
        uncordoning(annotating(Some(&self)))
    }

    pub(super) fn remove(with_cordon: bool) -> Value {
        match with_cordon {
            true => uncordoning(annotating(None)),
            false => annotating(None),
        }
    }
}

fn annotating(marker: Option<&CordonMarker>) -> Value {
    json!({"metadata": {"annotations": {ANNOTATION: marker.map(|it| json!(it).to_string())}}})
}

fn uncordoning(mut change: Value) -> Value {
    change["spec"] = json!({"unschedulable": null});
    change
}
