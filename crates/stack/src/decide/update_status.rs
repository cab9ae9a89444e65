//! Brings a Stack's status up to date with what AWS said.

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;

use super::{Decider, Notice, Reply, attempts::micros};
use crate::{
    api::{Action, Attempt, FORMAT, OnFailure, Outcome, Ownership, OwnershipBasis, StackStatus},
    api_group::{CONTROLLED_BY, OWNED_BY},
    aws_stack::{Arn, AwsStack, Diagnosis, Phase},
    inputs::Inputs,
};

/// Converts a status that an original wrote, or an empty one, to Windlass's format.
pub(crate) fn inherit(status: &mut StackStatus) {
    if status.format.replace(FORMAT).is_none() && !status.stack_id.is_empty() {
        status.claim = Some(Ownership {
            basis: OwnershipBasis::Inherited,
            owner: None,
        });
    }
}

/// An original's default tags may be missing from this operator's settings, and an update would then remove them.
///
/// A tag stops being inherited once the inputs have it, and then goes when they no longer do.
pub(crate) fn note_inherited_tags(
    status: &mut StackStatus,
    former: &StackStatus,
    found: &AwsStack,
    inputs: Option<&Inputs>,
) {
    let is_first_read = (former.claim.as_ref())
        .is_some_and(|it| it.basis == OwnershipBasis::Inherited && it.owner.is_none());
    if is_first_read {
        let is_settable = |key: &&String| {
            ![CONTROLLED_BY, OWNED_BY].contains(&key.as_str()) && !key.starts_with("aws:")
        };
        status.inherited_tags = found.tags.keys().filter(is_settable).cloned().collect();
    }
    if let Some(inputs) = inputs {
        status
            .inherited_tags
            .retain(|key| !inputs.tags.contains_key(key));
    }
}

/// Notes AWS's answer to the attempt with this token, if that is still pending.
pub(crate) fn take_reply(status: &mut StackStatus, token: &str, reply: &Reply, now: Timestamp) {
    let mut both = status.attempt.iter_mut().chain(&mut status.cleanup);
    let Some(attempt) = both.find(|it| it.token == token && it.outcome == Outcome::Pending) else {
        return;
    };
    match reply {
        Reply::Accepted { stack_id } => {
            (attempt.outcome, attempt.time) = (Outcome::Accepted, micros(now));
            if let (Some(id), Action::Create) = (stack_id, attempt.action) {
                status.stack_id.clone_from(id);
            }
        }
        Reply::Unchanged => attempt.outcome = Outcome::Succeeded,
        Reply::Refused(message) => attempt.end(Outcome::Refused, message.clone()),
        Reply::NotNow => {}
    }
}

/// The server keeps whole seconds, and a status must compare equal to what it reads back.
fn seconds(time: Option<Timestamp>) -> Option<Time> {
    time.map(windlass_engine::conditions::whole_seconds)
        .map(Time)
}

impl Decider<'_> {
    /// Records a stack that is this object's.
    pub(super) fn record_owned(&mut self, found: &AwsStack, claim: Ownership) {
        let is_tagged = claim.was_tagged_for(self.facts.uid);
        let begins_adoption =
            claim.basis == OwnershipBasis::Adopting && self.status.claim.as_ref() != Some(&claim);
        if self.status.stack_id != found.id {
            self.forget_stack();
            let is_our_create = |it: &Attempt| is_tagged && it.is_open_create();
            self.status.attempt.take_if(|it| !is_our_create(it));
        }
        if begins_adoption {
            self.notice = Some(Notice::Adopting);
            self.status.attempt = None;
        }
        self.status.claim = Some(claim);
        self.copy(found);
        if let Some(attempt) = &mut self.status.attempt {
            attempt.follow(found, self.facts.now);
        }
    }

    fn copy(&mut self, found: &AwsStack) {
        let status = &mut self.status;
        status.stack_id.clone_from(&found.id);
        status.stack_status.clone_from(&found.status);
        status.role_arn.clone_from(&found.role);
        (status.created_time, status.updated_time) =
            (seconds(found.created), seconds(found.updated));
        if let Some(arn) = Arn::parse(&found.id) {
            (status.region, status.account) = (arn.region.to_owned(), arn.account.to_owned());
        }
        // Those of an operation that may yet be rolled back must not reach an app.
        if !found.phase().is_busy() {
            status.outputs.clone_from(&found.outputs);
        }
        if let Some(resources) = &found.resources {
            status.resources.clone_from(resources);
        }
    }

    /// Records that there is no stack.
    pub(super) fn record_absent(&mut self) {
        let facts = self.facts;
        let deleted = facts.found.filter(|it| it.phase() == Phase::Deleted);
        let deletes_on_failure = facts.spec.on_failure == Some(OnFailure::Delete);
        let has_failed =
            deletes_on_failure && deleted.is_none_or(|it| it.diagnosis != Diagnosis::Clean);
        if let Some(attempt) = &mut self.status.attempt
            && (attempt.action, attempt.outcome) == (Action::Create, Outcome::Accepted)
            && has_failed
        {
            let unknown = || "the create failed, and AWS deleted the stack".to_owned();
            let failure = deleted.map_or_else(unknown, AwsStack::failure);
            attempt.end(Outcome::Failed, failure);
        } else if !self.status.stack_id.is_empty() {
            let was_asked = facts.deleted.is_some()
                || (self.status.cleanup.as_ref()).is_some_and(|it| it.action == Action::Replace);
            self.notice = (!was_asked).then_some(Notice::Vanished);
            self.status.attempt = None;
        }
        self.forget_stack();
    }

    /// Records that the stack is someone else's. What it was while it was ours stays.
    pub(super) fn record_foreign(&mut self) {
        let (facts, status) = (self.facts, &self.status);
        let is_same = facts.found.is_some_and(|it| it.id == status.stack_id);
        let was_ours = matches!(&status.claim, Some(it) if it.was_tagged_for(facts.uid));
        if !is_same || !was_ours {
            self.forget_stack();
            self.status.attempt = None;
            self.unpin();
        }
    }

    fn forget_stack(&mut self) {
        let old = std::mem::take(&mut self.status);
        self.status = StackStatus {
            format: old.format,
            observed_generation: old.observed_generation,
            conditions: old.conditions,
            region: old.region,
            account: old.account,
            attempt: old.attempt,
            ..StackStatus::default()
        };
    }

    /// Lets the configuration choose the region and the account again.
    pub(super) fn unpin(&mut self) {
        self.status.region.clear();
        self.status.account.clear();
    }

    /// Takes back an attempt that this decision made.
    pub(super) fn forget_unsent(&mut self) {
        let before = self.facts.status;
        let pairs = [
            (&mut self.status.attempt, &before.attempt),
            (&mut self.status.cleanup, &before.cleanup),
        ];
        for (now, before) in pairs {
            if now.as_ref().is_some_and(|it| it.token == self.facts.token) {
                now.clone_from(before);
            }
        }
    }
}
