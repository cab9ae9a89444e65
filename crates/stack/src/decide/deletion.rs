//! The decisions for a Stack that is being deleted, and the delete of a stack.

use std::time::Duration;

use jiff::Timestamp;

use super::{Call, Choice, Decider, Step};
use crate::{
    annotations::{FORCE_DELETE, RETAIN_RESOURCES},
    api::{Action, Outcome},
    aws_stack::{AwsStack, Phase},
    readiness::Reason,
};

/// How long a create that got no answer may still arrive.
const LATE_CREATE_WINDOW: Duration = Duration::from_secs(30);

impl Decider<'_> {
    /// There is no stack.
    pub(super) fn finalize_without_stack(&self, deleted: Timestamp) -> Choice {
        let may_arrive = self.status.attempt.as_ref().is_some_and(|it| {
            it.action == Action::Create
                && (it.outcome == Outcome::Pending
                    || (it.outcome == Outcome::Refused && it.repeats > 0))
        });
        if may_arrive && self.facts.now.duration_since(deleted).unsigned_abs() < LATE_CREATE_WINDOW
        {
            let message = "a request to create the stack got no answer, and may yet arrive";
            return (Step::Poll, Reason::Deleting.because(message));
        }
        (Step::Release, Reason::Deleting.because("the stack is gone"))
    }

    /// There is a stack, and it is ours.
    pub(super) fn finalize(&mut self, found: &AwsStack) -> Choice {
        let (status, consumers) = (&found.status, &self.facts.related.consumers);
        let wait = |message: String| (Step::Poll, Reason::Deleting.because(message));
        match found.phase() {
            Phase::Deleting => wait(format!("the stack is {status}")),
            Phase::Busy => wait(format!("the stack is {status}, and is deleted after that")),
            _ if self.status.is_adopting() => {
                let message = format!("{} never got this Stack's tags", found.id);
                (Step::Release, Reason::NotOwned.because(message))
            }
            _ if !consumers.is_empty() => {
                let message = format!(
                    "its outputs are read by {}; delete or change that first",
                    consumers.join(", ")
                );
                (Step::Idle, Reason::InUse.because(message))
            }
            _ => self.delete(found, Action::Delete),
        }
    }

    pub(super) fn delete(&mut self, found: &AwsStack, action: Action) -> Choice {
        let protected = || {
            let message = "the stack has termination protection; turn that off in AWS, or set deletionPolicy: Retain";
            Reason::TerminationProtected.because(message)
        };
        if found.is_protected {
            return (Step::Poll, protected());
        }
        let (annotations, has_failed) =
            (self.facts.annotations, found.phase() == Phase::DeleteFailed);
        let force = has_failed && annotations.force;
        let retain = match has_failed && !force {
            true => annotations.retain.clone(),
            false => Vec::new(),
        };
        let resources = self.status.resources.iter();
        let stuck = resources.filter(|it| it.status == "DELETE_FAILED");
        let remedy = match Vec::from_iter(stuck.map(|it| it.logical_id.as_str())).join(",") {
            stuck if stuck.is_empty() => String::new(),
            stuck => format!(
                "; to leave what cannot be deleted, annotate {RETAIN_RESOURCES}={stuck} or {FORCE_DELETE}=true"
            ),
        };
        let failure = |cause: &str| match cause.contains("TerminationProtection") {
            true => protected(),
            false => Reason::DeleteFailed.because(format!(
                "the delete failed, and is tried again: {cause}{remedy}"
            )),
        };
        let in_progress = Reason::Deleting.because(match action {
            Action::Replace => "the stack is being deleted, to be created again",
            _ => "the stack is being deleted",
        });
        self.retry_until_done(action, Call::Delete { retain, force }, in_progress, failure)
    }
}
