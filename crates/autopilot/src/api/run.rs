//! The annotation that records which run a Plan's status is about.

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use windlass_engine::Object;

use super::{Phase, PlanSpec};
use crate::{FORMAT, signal::Signal};

/// Annotation on a Plan: a [`Run`].
pub const RUN_ANNOTATION: &str = "windlass.dev/run";

/// One run of a Plan.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Run {
    format: u32,
    /// Tells the annotation from one that was copied with a manifest.
    uid: String,
    /// The spec as it was at the start.
    pub spec: PlanSpec,
    /// An older signal is another run's.
    pub started: Time,
    /// The status was written for this run. The two cannot be stored in one request.
    pub begun: bool,
}

impl Run {
    /// A run whose status is yet to be written.
    pub fn new(plan: &Object, spec: PlanSpec, started: Timestamp) -> Self {
        Self {
            format: FORMAT,
            uid: plan.uid().to_owned(),
            spec,
            started: Time(started),
            begun: false,
        }
    }

    /// The run that a live Plan records. It is an error if a later Windlass wrote that.
    pub fn of(plan: &Object) -> Result<Option<Self>, String> {
        let stored = plan.annotation(RUN_ANNOTATION).unwrap_or_default();
        let stored: Value = serde_json::from_str(stored).unwrap_or_default();
        if stored["format"].as_u64() > Some(FORMAT.into()) {
            return Err(format!("a later Windlass wrote its {RUN_ANNOTATION}"));
        }
        let run = Self::deserialize(stored).ok();
        Ok(run.filter(|it| it.uid == plan.uid()))
    }

    /// The merge patch that stores it.
    pub fn patch(&self) -> Value {
        json!({"metadata": {"annotations": {RUN_ANNOTATION: json!(self).to_string()}}})
    }

    /// Whether the Plan still has the spec of this run.
    pub fn is_current(&self, plan: &Object) -> bool {
        PlanSpec::of(plan).is_ok_and(|spec| spec == self.spec)
    }

    /// Whether a signal was sent for this run, and for that part of it.
    pub fn has_sent(&self, signal: &Signal, command: i64, phase: Phase) -> bool {
        signal.plan_id == self.spec.id
            && signal.command == command
            && signal.order.is_bundle == (phase == Phase::Bundles)
            && signal.created() >= Some(self.started.0)
    }
}
