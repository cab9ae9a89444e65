//! The state machine: from what is declared, recorded and found, to one step and a status.

mod attempts;
mod leaving;
mod living;
mod mirror;
mod ownership;
#[cfg(test)]
mod tests;

use std::time::Duration;

use jiff::Timestamp;

pub(crate) use self::{
    attempts::Reply,
    mirror::{inherit, note_inherited_tags, take_reply},
    ownership::Neighbours,
};
use crate::{
    api::{StackSpec, StackStatus},
    found::{Found, Phase},
    requests::Requests,
    settings::Settings,
    standing::{Reason, Standing},
};

/// All that a decision depends on.
pub(crate) struct Situation<'a> {
    pub settings: &'a Settings,
    pub uid: &'a str,
    pub namespace: &'a str,
    pub spec: &'a StackSpec,
    pub requests: &'a Requests,
    pub record: &'a StackStatus,
    /// When the object was deleted.
    pub deleted: Option<Timestamp>,
    /// The digest of the inputs, or why there are none.
    pub inputs: Result<&'a str, &'a Standing>,
    /// The stack by the recorded ID, else by name. `None` only if AWS said that there is none.
    pub found: Option<&'a Found>,
    pub neighbours: &'a Neighbours,
    /// The last drift detection found drift.
    pub is_drifted: bool,
    /// For a new attempt.
    pub token: &'a str,
    pub now: Timestamp,
}

/// What to do once the status is stored.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Step {
    /// Read again at the slow pace.
    Rest,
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

/// Something worth an Event, that no condition shows.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Notice {
    Vanished,
    Adopting,
}

#[derive(Debug)]
pub(crate) struct Decision {
    /// The status to store before the step, but for its conditions.
    pub record: StackStatus,
    pub standing: Standing,
    pub step: Step,
    pub notice: Option<Notice>,
    /// There is a stack, and it is this object's to write to.
    pub is_held: bool,
}

/// A decision in the making.
struct Deciding<'a> {
    at: &'a Situation<'a>,
    record: StackStatus,
    notice: Option<Notice>,
}

type Move = (Step, Standing);

pub(crate) fn decide(at: &Situation<'_>) -> Decision {
    let mut deciding = Deciding {
        at,
        record: at.record.clone(),
        notice: None,
    };
    let found = at.found.filter(|it| it.phase() != Phase::Deleted);
    let judged = found.map(|found| (found, ownership::judge(at, found)));
    let is_held = matches!(judged, Some((_, Ok(_))));
    let (mut step, mut standing) = match judged {
        None => {
            deciding.let_go();
            match at.deleted {
                Some(deleted) => deciding.leave_nothing(deleted),
                None => deciding.create(),
            }
        }
        Some((_, Err(why))) => {
            deciding.disown();
            let step = at.deleted.map_or(Step::Rest, |_| Step::Release);
            (step, Reason::NotOwned.because(why))
        }
        Some((found, Ok(claim))) => {
            deciding.hold(found, claim);
            match at.deleted {
                Some(_) => deciding.leave(found),
                None => deciding.keep(found),
            }
        }
    };
    if let Step::Send(call) = &step
        && at.settings.dry_run
    {
        deciding.forget_unsent();
        let verb = call.verb();
        let message = format!("the stack would be {verb}, but the operator runs with --dry-run");
        (step, standing) = (Step::Rest, Reason::DryRun.because(message));
    }
    Decision {
        record: deciding.record,
        standing,
        step,
        notice: deciding.notice,
        is_held,
    }
}
