//! The decisions for a Stack that is not being deleted: create, update, replace or continue a rollback.

use std::time::Duration;

use super::{Call, Choice, Decider, Step};
use crate::{
    annotations::{RETRY, SKIP_RESOURCES},
    api::{Action, Attempt, DriftDetection, OnFailure, Outcome},
    aws_stack::{AwsStack, Diagnosis, Phase},
    readiness::{Readiness, Reason},
    settings::Intervals,
};

impl DriftDetection {
    /// One Stack must not use up the rate limit of all.
    pub(crate) fn every(&self, intervals: Intervals) -> Duration {
        let interval = self.interval.map(|it| it.0).filter(|it| !it.is_zero());
        let shortest = intervals.settled.min(Duration::from_secs(60));
        interval.unwrap_or(Duration::from_secs(3600)).max(shortest)
    }
}

fn stall(reason: Reason, message: impl Into<String>) -> Choice {
    (Step::Idle, reason.because(message))
}

fn updating() -> Readiness {
    Reason::Updating.because("the stack is being updated")
}

fn busy(found: &AwsStack) -> Choice {
    let reason = match found.status.as_str() {
        "CREATE_IN_PROGRESS" => Reason::Creating,
        "UPDATE_IN_PROGRESS" => Reason::Updating,
        _ => Reason::InProgress,
    };
    let message = format!("the stack is {}", found.status);
    (Step::Poll, reason.because(message))
}

impl Decider<'_> {
    /// There is no stack.
    pub(super) fn create(&mut self) -> Choice {
        let inputs = match self.facts.inputs {
            Ok(inputs) => inputs,
            Err(blocker) => return (Step::Idle, blocker.clone()),
        };
        let creating = Reason::Creating.because("the stack is being created");
        let sending = (Step::Send(Call::Create), creating);
        let deletes_on_failure = self.facts.spec.on_failure == Some(OnFailure::Delete);
        let last = (self.status.attempt.clone()).filter(|it| it.action == Action::Create);
        match last.as_ref().filter(|_| !self.is_new(inputs)) {
            Some(last) if last.outcome == Outcome::Pending => return sending,
            Some(last) if last.outcome == Outcome::Refused => {
                if last.repeats == 0 {
                    self.unpin();
                }
                return stall(Reason::Rejected, &last.message);
            }
            Some(last) if last.outcome == Outcome::Failed && deletes_on_failure => {
                return stall(Reason::CreateFailed, &last.message);
            }
            _ => {}
        }
        let unanswered = last.filter(|it| it.outcome == Outcome::Pending);
        self.status.attempt = Some(Attempt {
            repeats: unanswered.map_or(0, |it| it.repeats.saturating_add(1)),
            ..self.new_attempt(Action::Create, inputs)
        });
        sending
    }

    /// There is a stack, and it is ours.
    pub(super) fn converge(&mut self, found: &AwsStack) -> Choice {
        let (phase, status) = (found.phase(), &found.status);
        if phase.is_stable() {
            self.end_cleanup(found);
        }
        match (phase, self.facts.inputs) {
            (Phase::Creating | Phase::Deleting | Phase::Busy | Phase::Deleted, _) => busy(found),
            (Phase::Review, _) => stall(
                Reason::ReviewInProgress,
                "the stack waits for a change set that someone else made; execute that, or delete the stack in AWS",
            ),
            (Phase::UpdateRollbackFailed, _) => self.continue_rollback(found),
            (Phase::DeleteFailed, _) => stall(
                Reason::DeleteFailed,
                format!(
                    "{}; once its deletion is finished in AWS, the stack is created again",
                    found.failure()
                ),
            ),
            (Phase::Unknown, _) => stall(
                Reason::UnknownStatus,
                format!(
                    "the stack is {status}, which only a person can mend in AWS: {}",
                    found.failure()
                ),
            ),
            (_, Err(blocker)) => (Step::Idle, blocker.clone()),
            (Phase::CreateRolledBack | Phase::CreateFailed, Ok(inputs)) => {
                self.replace(found, inputs)
            }
            (Phase::Complete | Phase::UpdateRolledBack | Phase::UpdateFailed, Ok(inputs)) => {
                self.update(found, inputs)
            }
        }
    }

    /// An update whose rollback failed was recorded with that failure, and now gets its own.
    fn end_cleanup(&mut self, found: &AwsStack) {
        let was_continued = self.status.is_continuing_rollback();
        self.status.cleanup = None;
        let failed = self.status.attempt.as_mut();
        let failed = failed.filter(|it| was_continued && it.outcome == Outcome::Failed);
        if let (Some(attempt), Diagnosis::Failure(cause)) = (failed, &found.diagnosis) {
            attempt.end(Outcome::Failed, cause.clone());
        }
    }

    fn update(&mut self, found: &AwsStack, inputs: &str) -> Choice {
        let disable_rollback = found.phase() == Phase::UpdateFailed;
        if let Some(action) = self.due(found, inputs) {
            let same = (self.status.attempt.as_ref())
                .filter(|it| it.outcome == Outcome::Succeeded && !self.is_new(inputs));
            let repeats = same.map_or(0, |it| it.repeats.saturating_add(1));
            self.status.attempt = Some(Attempt {
                repeats,
                ..self.new_attempt(action, inputs)
            });
        }
        self.cancel_revert();
        let message = format!("the stack is {}", found.status);
        let ready = (Step::Idle, Reason::Ready.because(message));
        let Some(last) = &self.status.attempt else {
            return ready;
        };
        match (last.action, last.outcome) {
            (Action::Revert, Outcome::Pending) if !disable_rollback => {
                (Step::Send(Call::Revert), updating())
            }
            // A template's URL that is only sent again most likely changes nothing.
            (Action::Update, Outcome::Pending) if last.repeats > 0 && !disable_rollback => {
                (Step::Send(Call::Update { disable_rollback }), ready.1)
            }
            (_, Outcome::Pending) => (Step::Send(Call::Update { disable_rollback }), updating()),
            (_, Outcome::Accepted) => (Step::Poll, updating()),
            (Action::Update | Action::Create, Outcome::Refused) => {
                stall(Reason::Rejected, &last.message)
            }
            _ if disable_rollback => stall(Reason::UpdateFailed, self.first_failure(found)),
            // A revert that failed leaves the stack as declared; the condition Drifted tells of it.
            (Action::Update, Outcome::Failed) if found.phase() == Phase::UpdateRolledBack => {
                stall(Reason::UpdateFailed, &last.message)
            }
            _ => ready,
        }
    }

    fn cancel_revert(&mut self) {
        let drift = self.facts.spec.drift_detection.as_ref();
        if let Some(revert) = &mut self.status.attempt
            && (revert.action, revert.outcome) == (Action::Revert, Outcome::Pending)
            && !drift.is_some_and(|it| it.revert)
        {
            revert.end(Outcome::Refused, "it was called off".to_owned());
        }
    }

    /// The new attempt that a stack which can be updated needs, if any.
    fn due(&self, found: &AwsStack, inputs: &str) -> Option<Action> {
        let facts = self.facts;
        let last = match &self.status.attempt {
            Some(last) if last.outcome == Outcome::Accepted => return None,
            Some(last) if !self.is_new(inputs) => last,
            _ => return Some(Action::Update),
        };
        if last.outcome == Outcome::Pending || found.phase() == Phase::UpdateFailed {
            return None;
        }
        let age = last.age(facts.now);
        if !facts.spec.template_url.is_empty() && age >= facts.settings.intervals.template_url {
            return Some(Action::Update);
        }
        let drift = facts.spec.drift_detection.as_ref();
        let drift = drift.filter(|it| it.revert && facts.is_drifted)?;
        let may_revert = match last.action {
            Action::Revert => age >= drift.every(facts.settings.intervals),
            _ => last.outcome == Outcome::Succeeded,
        };
        may_revert.then_some(Action::Revert)
    }

    /// A stack that was never created in full cannot be updated.
    fn replace(&mut self, found: &AwsStack, inputs: &str) -> Choice {
        if self.status.is_adopting() {
            let message = format!(
                "{} is {}, so it cannot get this Stack's tags; delete it in AWS",
                found.id, found.status
            );
            return stall(Reason::NotOwned, message);
        }
        if self.status.attempt.is_none() {
            // Nothing is known to have changed, and merely meeting a stack must not delete it.
            let mut first = self.new_attempt(Action::Create, inputs);
            first.end(Outcome::Failed, found.failure());
            self.status.attempt = Some(first);
        } else if self.facts.is_retry()
            || (found.phase() == Phase::CreateRolledBack && self.is_new(inputs))
        {
            return self.delete(found, Action::Replace);
        }
        let failure = self.first_failure(found);
        let remedy = match found.phase() {
            Phase::CreateRolledBack => {
                format!("change the Stack, or its annotation {RETRY}, to create it again")
            }
            _ => format!(
                "resources remain; changing the annotation {RETRY} deletes them and creates the stack again"
            ),
        };
        stall(Reason::CreateFailed, format!("{failure}; {remedy}"))
    }

    fn continue_rollback(&mut self, found: &AwsStack) -> Choice {
        let call = Call::ContinueRollback {
            skip: self.facts.annotations.skip.clone(),
        };
        let failure = |cause: &str| {
            Reason::RollbackFailed.because(format!(
                "the rollback failed, and is tried again: {cause}; mend that resource, or list it in the annotation {SKIP_RESOURCES}"
            ))
        };
        let in_progress = failure(&found.failure());
        self.retry_until_done(Action::ContinueRollback, call, in_progress, failure)
    }

    /// What was recorded at the time is kept: AWS's events may not be readable any more.
    fn first_failure(&self, found: &AwsStack) -> String {
        match &self.status.attempt {
            Some(last) if last.outcome == Outcome::Failed => last.message.clone(),
            _ => found.failure(),
        }
    }
}
