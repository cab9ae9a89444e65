//! Drift detection, which moto lacks. It finds what a test has put in [`Stack::drifted`].

use super::{Answer, Handler, reads};
use crate::{Fault, Stack, stack, xml::Xml};

const DETECTABLE: [&str; 5] = [
    "CREATE_COMPLETE",
    "UPDATE_COMPLETE",
    "UPDATE_ROLLBACK_COMPLETE",
    "UPDATE_ROLLBACK_FAILED",
    "IMPORT_COMPLETE",
];

pub(super) fn status(stack: &Stack) -> &'static str {
    match stack.detected.as_deref() {
        None => "NOT_CHECKED",
        Some([]) => "IN_SYNC",
        Some(_) => "DRIFTED",
    }
}

impl Handler<'_> {
    pub(super) fn detect_drift(&self) -> Answer {
        let Stack { id, status, .. } = self.stack()?;
        if !DETECTABLE.contains(&status.as_str()) {
            let message = format!("Drift detection is not available for a stack in {status}");
            return Err(Fault::validation(message));
        }
        self.edit(&id, |stack| stack.detected = Some(stack.drifted.clone()))?;
        Ok(Xml::default().text("StackDriftDetectionId", self.new_arn("detection")))
    }

    /// A detection is still under way when it is first asked about.
    pub(super) fn describe_detection(&self) -> Answer {
        let stack = self.stack()?;
        let id = self.call.field("StackDriftDetectionId").unwrap_or_default();
        let answer = Xml::default()
            .text("StackId", &stack.id)
            .text("StackDriftDetectionId", id)
            .text("Timestamp", stack::now());
        if self.backend.state().polled_detections.insert(id.into()) {
            return Ok(answer.text("DetectionStatus", "DETECTION_IN_PROGRESS"));
        }
        Ok(answer
            .text("DetectionStatus", "DETECTION_COMPLETE")
            .text("StackDriftStatus", status(&stack))
            .optional(
                "DriftedStackResourceCount",
                stack.detected.map(|it| it.len()),
            ))
    }

    pub(super) fn describe_drifts(&self) -> Answer {
        let stack = self.stack()?;
        let wanted = self.call.list("StackResourceDriftStatusFilters");
        let drifts = reads::resources(&stack).filter_map(|name| {
            let has_drifted = stack.detected.as_ref()?.iter().any(|it| it == name);
            let status = if has_drifted { "MODIFIED" } else { "IN_SYNC" };
            let drift = reads::identify(&stack, Some(name))
                .text("StackResourceDriftStatus", status)
                .text("Timestamp", stack::now());
            let is_wanted = wanted.as_ref().is_none_or(|it| it.contains(&status.into()));
            is_wanted.then_some(drift)
        });
        self.page("StackResourceDrifts", drifts)
    }
}
