//! The state machine: a pure function from a Stack and its stack in AWS to one step and a new status.

mod attempts;
mod converge;
mod deletion;
mod ownership;
#[cfg(test)]
mod tests;
mod update_status;

use std::time::Duration;

use jiff::Timestamp;

pub(crate) use self::{
    attempts::Reply,
    ownership::RelatedStacks,
    update_status::{inherit, note_inherited_tags, take_reply},
};
use crate::{
    annotations::Annotations,
    api::{StackSpec, StackStatus},
    aws_stack::{AwsStack, Phase},
    readiness::{Readiness, Reason},
    settings::Settings,
};

/// The inputs of a decision. It depends on nothing else.
pub(crate) struct Facts<'a> {
    pub settings: &'a Settings,
    pub uid: &'a str,
    pub namespace: &'a str,
    pub spec: &'a StackSpec,
    pub annotations: &'a Annotations,
    pub status: &'a StackStatus,
    /// When the object was deleted.
    pub deleted: Option<Timestamp>,
    /// The digest of the inputs, or why there are none.
    pub inputs: Result<&'a str, &'a Readiness>,
    /// The stack by the recorded ID, else by name. `None` only if AWS said that there is none, or refused to create it.
    pub found: Option<&'a AwsStack>,
    pub related: &'a RelatedStacks,
    /// The last drift detection found drift.
    pub is_drifted: bool,
    /// For a new attempt.
    pub token: &'a str,
    pub now: Timestamp,
}

/// The action that the controller takes once the status is stored.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Step {
    /// Read again at the slow pace.
    Idle,
    /// Read again soon.
    Poll,
    /// Read again after this long.
    Wait(Duration),
    /// Send the attempt that is pending.
    Send(Call),
    /// Remove the finalizer.
    Release,
}

/// A write to AWS.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Call {
    Create,
    Update { disable_rollback: bool },
    Revert,
    Delete { retain: Vec<String>, force: bool },
    ContinueRollback { skip: Vec<String> },
}

impl Call {
    /// Whether its attempt is the status's `cleanup`.
    pub fn is_cleanup(&self) -> bool {
        matches!(self, Self::Delete { .. } | Self::ContinueRollback { .. })
    }

    fn verb(&self) -> &'static str {
        match self {
            Self::Create => "created",
            Self::Update { .. } => "updated",
            Self::Revert => "rid of its drift",
            Self::Delete { .. } => "deleted",
            Self::ContinueRollback { .. } => "rolled back",
        }
    }
}

/// An occurrence that gets an Event, because no condition shows it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Notice {
    Vanished,
    Adopting,
}

/// The result of [`decide`]: the new status, the Stack's readiness and the next step.
#[derive(Debug)]
pub(crate) struct Decision {
    /// The status to store before the step, but for its conditions.
    pub status: StackStatus,
    pub readiness: Readiness,
    pub step: Step,
    pub notice: Option<Notice>,
    /// There is a stack, and it is this object's to write to.
    pub is_owned: bool,
}

/// The builder of a [`Decision`], which edits a copy of the status.
struct Decider<'a> {
    facts: &'a Facts<'a>,
    status: StackStatus,
    notice: Option<Notice>,
}

/// The next step, and the readiness to report with it.
type Choice = (Step, Readiness);

pub(crate) fn decide(facts: &Facts<'_>) -> Decision {
    let mut decider = Decider {
        facts,
        status: facts.status.clone(),
        notice: None,
    };
    let found = facts.found.filter(|it| it.phase() != Phase::Deleted);
    let judged = found.map(|found| (found, ownership::determine(facts, found)));
    let is_owned = matches!(judged, Some((_, Ok(_))));
    let (mut step, mut readiness) = match judged {
        None => {
            decider.record_absent();
            match facts.deleted {
                Some(deleted) => decider.finalize_without_stack(deleted),
                None => decider.create(),
            }
        }
        Some((_, Err(why))) => {
            decider.record_foreign();
            let step = facts.deleted.map_or(Step::Idle, |_| Step::Release);
            (step, Reason::NotOwned.because(why))
        }
        Some((found, Ok(claim))) => {
            decider.record_owned(found, claim);
            match facts.deleted {
                Some(_) => decider.finalize(found),
                None => decider.converge(found),
            }
        }
    };
    if let Step::Send(call) = &step
        && facts.settings.dry_run
    {
        decider.forget_unsent();
        let verb = call.verb();
        let message = format!("the stack would be {verb}, but the operator runs with --dry-run");
        (step, readiness) = (Step::Idle, Reason::DryRun.because(message));
    }
    Decision {
        status: decider.status,
        readiness,
        step,
        notice: decider.notice,
        is_owned,
    }
}
