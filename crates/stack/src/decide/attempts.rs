//! The life cycle of an attempt: it is made, stored, sent until AWS answers, and followed to its end.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use windlass_engine::digest::sha256_hex;

use super::{Call, Choice, Decider, Facts, Step};
use crate::{
    api::{Action, Attempt, Outcome, OwnershipBasis, StackStatus},
    aws_stack::{AwsStack, Phase},
    readiness::Readiness,
};

/// How long a read may still show a stack as it was before an update that AWS accepted.
const STALE_READS: SignedDuration = SignedDuration::from_secs(30);

/// AWS's answer to a write.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Reply {
    Accepted {
        stack_id: Option<String>,
    },
    /// There is nothing to update.
    Unchanged,
    /// It would be refused again.
    Refused(String),
    /// The stack is not as it was just read.
    NotNow,
}

pub(super) fn micros(time: Timestamp) -> MicroTime {
    MicroTime(Timestamp::from_microsecond(time.as_microsecond()).unwrap_or(time))
}

impl Attempt {
    pub(super) fn end(&mut self, outcome: Outcome, message: String) {
        self.outcome = outcome;
        self.message = message[..message.floor_char_boundary(1024)].to_owned();
    }

    pub(crate) fn is_open_create(&self) -> bool {
        self.action == Action::Create
            && matches!(self.outcome, Outcome::Pending | Outcome::Accepted)
    }

    /// How long ago it was made, or accepted. A clock that is behind its maker's counts the same distance.
    pub(crate) fn age(&self, now: Timestamp) -> Duration {
        now.duration_since(self.time.0).unsigned_abs()
    }

    /// Ends a create or update once the stack shows its result.
    pub(super) fn follow(&mut self, found: &AwsStack, now: Timestamp) {
        if self.action == Action::Create && self.outcome == Outcome::Pending {
            self.outcome = Outcome::Accepted;
            // The stack may be from an earlier create that got no answer, with other inputs.
            if self.repeats > 0 {
                self.inputs.clear();
            }
        }
        let was_never_updated =
            matches!(found.status.as_str(), "CREATE_COMPLETE" | "IMPORT_COMPLETE");
        let may_be_stale = self.action != Action::Create
            && (self.follows.is_some() || was_never_updated)
            && self.follows == found.updated.map(micros)
            && self.age(now) < STALE_READS.unsigned_abs();
        if self.outcome != Outcome::Accepted || may_be_stale {
            return;
        }
        match found.phase() {
            Phase::Complete => self.outcome = Outcome::Succeeded,
            phase if phase.is_failure() => self.end(Outcome::Failed, found.failure()),
            _ => {}
        }
    }
}

impl StackStatus {
    pub(super) fn is_adopting(&self) -> bool {
        matches!(&self.claim, Some(it) if it.basis == OwnershipBasis::Adopting)
    }

    /// Whether AWS refused the create, and no earlier one that got no answer can have made a stack.
    pub(crate) fn is_create_refused(&self) -> bool {
        let is_refused = |it: &Attempt| {
            (it.action, it.outcome, it.repeats) == (Action::Create, Outcome::Refused, 0)
        };
        self.stack_id.is_empty() && self.attempt.as_ref().is_some_and(is_refused)
    }

    pub(crate) fn is_continuing_rollback(&self) -> bool {
        (self.cleanup.as_ref()).is_some_and(|it| it.action == Action::ContinueRollback)
    }
}

impl Facts<'_> {
    /// Whether the annotation has a new value. Removing it asks for nothing.
    pub(super) fn is_retry(&self) -> bool {
        let last = self.status.attempt.as_ref().map_or("", |it| &it.retry);
        !self.annotations.retry.is_empty() && self.annotations.retry != last
    }
}

impl Decider<'_> {
    /// Whether the inputs, or the retry annotation, are not those of the last attempt.
    pub(super) fn is_new(&self, inputs: &str) -> bool {
        (self.status.attempt.as_ref()).is_none_or(|it| it.inputs != inputs || self.facts.is_retry())
    }

    pub(super) fn new_attempt(&self, action: Action, inputs: &str) -> Attempt {
        let facts = self.facts;
        let existing = facts.found.filter(|_| action != Action::Create);
        Attempt {
            action,
            inputs: inputs.to_owned(),
            retry: facts.annotations.retry.clone(),
            token: facts.token.to_owned(),
            outcome: Outcome::Pending,
            message: String::new(),
            time: micros(facts.now),
            repeats: 0,
            follows: existing.and_then(|it| it.updated).map(micros),
        }
    }

    /// Sends a request until it has had its effect, with a longer pause and a new token after each failure.
    ///
    /// `failure` is what the stack shows. It counts once AWS has accepted a request.
    pub(super) fn retry_until_done(
        &mut self,
        action: Action,
        call: Call,
        in_progress: Readiness,
        failure: impl Fn(&str) -> Readiness,
    ) -> Choice {
        let facts = self.facts;
        let options = call.options() + &facts.spec.role_arn;
        let inputs = format!("{:.24}", sha256_hex(options.as_bytes()));
        let mut next = self.new_attempt(action, &inputs);
        let is_like = |it: &&mut Attempt| {
            (it.action, &it.inputs, &it.retry) == (action, &inputs, &next.retry)
        };
        let Some(last) = self.status.cleanup.as_mut().filter(is_like) else {
            self.status.cleanup = Some(next);
            return (Step::Send(call), in_progress);
        };
        let failed = facts.found.filter(|it| it.shows_failure());
        if let (Some(found), Outcome::Accepted) = (failed, last.outcome) {
            last.end(Outcome::Failed, found.failure());
        }
        let readiness = match last.message.as_str() {
            "" => in_progress,
            message => failure(message),
        };
        if last.outcome == Outcome::Pending {
            return (Step::Send(call), readiness);
        }
        let pause = facts.settings.intervals.backoff(last.repeats);
        let left = pause.saturating_sub(last.age(facts.now));
        if !left.is_zero() {
            return (Step::Wait(left), readiness);
        }
        (next.repeats, next.message) = (last.repeats.saturating_add(1), last.message.clone());
        *last = next;
        (Step::Send(call), readiness)
    }
}

impl Call {
    fn options(&self) -> String {
        match self {
            Self::Delete { force: true, .. } => "*".to_owned(),
            Self::Delete { retain: names, .. } | Self::ContinueRollback { skip: names } => {
                names.join(",")
            }
            _ => String::new(),
        }
    }
}

impl AwsStack {
    /// A delete that an export prevents puts the stack back as it was, with a reason.
    fn shows_failure(&self) -> bool {
        let phase = self.phase();
        (!phase.is_busy() && !self.reason.is_empty())
            || matches!(phase, Phase::DeleteFailed | Phase::UpdateRollbackFailed)
    }
}
