//! Periodic drift detection. Only the condition is stored, because a detection is harmless to repeat.

use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use tokio::time::Instant;
use windlass_engine::conditions::condition;

use super::{stack_object::StackObject, stack_reader::StackReader};
use crate::{
    api::{Action, Outcome, StackStatus},
    aws::{AwsError, Detection, Session},
    aws_stack::AwsStack,
    settings::Intervals,
};

const DRIFTED: &str = "Drifted";

/// Schedules the drift detections of one Stack, and holds the last result.
#[derive(Default)]
pub(super) struct DriftDetector {
    /// The ID of a detection, and when it began.
    running: Option<(String, Instant)>,
    checked: Option<Timestamp>,
    /// Nothing is asked before this.
    quiet_until: Option<Instant>,
    result: Option<Detection>,
    /// The token of the attempt that all of this is later than.
    after: Option<String>,
}

fn stored(status: &StackStatus) -> Option<&Condition> {
    status.conditions.iter().find(|it| it.type_ == DRIFTED)
}

impl DriftDetector {
    /// Forgets what a later attempt may have made untrue.
    pub fn follow(&mut self, status: &StackStatus) {
        let token = status.attempt.as_ref().map(|it| it.token.clone());
        if self.after != token {
            *self = Self {
                after: token,
                checked: self.checked,
                ..Self::default()
            };
        }
    }

    pub fn is_drifted(&self) -> bool {
        matches!(self.result, Some(Detection::Drifted(_)))
    }

    /// Takes the detection one step further if that is due, and says when to come back.
    pub async fn advance(
        &mut self,
        session: &Session,
        stack: &StackObject,
        found: &AwsStack,
        reader: &StackReader,
        intervals: Intervals,
    ) -> Option<Instant> {
        let policy = stack.spec.drift_detection.as_ref()?;
        let now = Instant::now();
        let left = self.time_left(policy.every(intervals), &stack.status, found);
        let due = self.quiet_until.unwrap_or(now).max(now + left);
        if due > now {
            return Some(due);
        }
        let result = match self.ask(session, &found.id).await {
            Ok(Detection::Failed(cause)) => Detection::Failed(reader.redact(&cause)),
            Ok(result) => result,
            Err(error) if error.is_transient() => Detection::Running,
            Err(error) => Detection::Failed(reader.redact_error(error).readiness().message),
        };
        if result == Detection::Running {
            let running = self.running.as_ref();
            let age = running.map_or(Duration::MAX, |(_, since)| since.elapsed());
            self.quiet_until = Some(Instant::now() + intervals.busy(age));
            return self.quiet_until;
        }
        (self.running, self.result, self.checked) = (None, Some(result), Some(Timestamp::now()));
        Some(now)
    }

    fn time_left(&self, interval: Duration, status: &StackStatus, found: &AwsStack) -> Duration {
        let may_be_outdated =
            self.result.is_none() && stored(status).is_none_or(|it| it.status != "False");
        if self.running.is_some() || may_be_outdated {
            return Duration::ZERO;
        }
        let checked = self.checked.or(found.drift_checked);
        let age = |it| Timestamp::now().duration_since(it).unsigned_abs();
        checked.map_or(Duration::ZERO, |it| interval.saturating_sub(age(it)))
    }

    async fn ask(&mut self, session: &Session, id: &str) -> Result<Detection, AwsError> {
        let detection = match &self.running {
            Some((detection, _)) => detection.clone(),
            None => session.detect_drift(id).await?,
        };
        let (detection, _) = self.running.get_or_insert((detection, Instant::now()));
        session.detection(id, detection).await
    }

    /// The condition, which stays as stored until there is a result.
    pub fn condition(&self, stack: &StackObject) -> Option<Condition> {
        let (status, generation) = (&stack.status, stack.object.generation());
        if stack.spec.drift_detection.is_none() || status.stack_id.is_empty() {
            return None;
        }
        let new = |holds, reason, message: &str| {
            let before = &status.conditions;
            condition(before, generation, DRIFTED, holds, reason, message)
        };
        Some(match &self.result {
            None | Some(Detection::Running) => stored(status)?.clone(),
            Some(Detection::InSync) => new(Some(false), "InSync", "the resources are as declared"),
            Some(Detection::Drifted(names)) => new(Some(true), DRIFTED, &describe(names, status)),
            Some(Detection::Failed(cause)) => new(None, "DetectionFailed", cause),
        })
    }
}

fn describe(names: &[String], status: &StackStatus) -> String {
    let mut message = "resources were changed outside CloudFormation".to_owned();
    if !names.is_empty() {
        message += &format!(": {}", names.join(", "));
    }
    if let Some(last) = &status.attempt
        && last.action == Action::Revert
        && matches!(last.outcome, Outcome::Failed | Outcome::Refused)
    {
        message += &format!("; reverting that failed: {}", last.message);
    }
    message
}
