//! Ends a pause that Reloader began. Its timer lived in memory, and is gone with it.

use jiff::Timestamp;
use serde_json::{Value, json};
use windlass_engine::Object;

use crate::pause_period;

const PAUSED_AT: &str = "deployment.reloader.stakater.com/paused-at";

/// When a Deployment that Reloader paused is to go on. A person's pause has no such time.
pub(super) fn due(workload: &Object) -> Option<Timestamp> {
    let began: Timestamp = workload.annotation(PAUSED_AT)?.parse().ok()?;
    let due = began.checked_add(pause_period(workload).unwrap_or_default());
    due.ok().filter(|_| workload.0["spec"]["paused"] == true)
}

pub(super) fn patch() -> Value {
    json!({"metadata": {"annotations": {PAUSED_AT: null}}, "spec": {"paused": false}})
}
