//! Brings the record up to date with what AWS said.

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;

use super::{Deciding, Notice, Reply, attempts::micros};
use crate::{
    api::{Action, Attempt, Basis, Claim, FORMAT, OnFailure, Outcome, StackStatus},
    family::{CONTROLLED_BY, OWNED_BY},
    found::{Arn, Diagnosis, Found, Phase},
    inputs::Inputs,
};

/// Makes ours a status that an original wrote, or none did.
pub(crate) fn inherit(record: &mut StackStatus) {
    if record.format.replace(FORMAT).is_none() && !record.stack_id.is_empty() {
        record.claim = Some(Claim {
            basis: Basis::Inherited,
            owner: None,
        });
    }
}

/// An original's default tags may be missing from this operator's settings, and an update would then remove them.
///
/// A tag stops being inherited once the inputs have it, and then goes when they no longer do.
pub(crate) fn note_inherited_tags(
    record: &mut StackStatus,
    former: &StackStatus,
    found: &Found,
    inputs: Option<&Inputs>,
) {
    let is_first_sight = (former.claim.as_ref())
        .is_some_and(|it| it.basis == Basis::Inherited && it.owner.is_none());
    if is_first_sight {
        let is_settable = |key: &&String| {
            ![CONTROLLED_BY, OWNED_BY].contains(&key.as_str()) && !key.starts_with("aws:")
        };
        record.inherited_tags = found.tags.keys().filter(is_settable).cloned().collect();
    }
    if let Some(inputs) = inputs {
        record
            .inherited_tags
            .retain(|key| !inputs.tags.contains_key(key));
    }
}

/// Notes AWS's answer to the attempt with this token, if that is still pending.
pub(crate) fn take_reply(record: &mut StackStatus, token: &str, reply: &Reply, now: Timestamp) {
    let mut both = record.attempt.iter_mut().chain(&mut record.cleanup);
    let Some(attempt) = both.find(|it| it.token == token && it.outcome == Outcome::Pending) else {
        return;
    };
    match reply {
        Reply::Accepted { stack_id } => {
            (attempt.outcome, attempt.time) = (Outcome::Accepted, micros(now));
            if let (Some(id), Action::Create) = (stack_id, attempt.action) {
                record.stack_id.clone_from(id);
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

impl Deciding<'_> {
    /// Records a stack that is this object's.
    pub(super) fn hold(&mut self, found: &Found, claim: Claim) {
        let is_tagged = claim.was_tagged_for(self.at.uid);
        let begins_adoption =
            claim.basis == Basis::Adopting && self.record.claim.as_ref() != Some(&claim);
        if self.record.stack_id != found.id {
            self.forget_stack();
            let is_our_create = |it: &Attempt| is_tagged && it.is_open_create();
            self.record.attempt.take_if(|it| !is_our_create(it));
        }
        if begins_adoption {
            self.notice = Some(Notice::Adopting);
            self.record.attempt = None;
        }
        self.record.claim = Some(claim);
        self.copy(found);
        if let Some(attempt) = &mut self.record.attempt {
            attempt.follow(found, self.at.now);
        }
    }

    fn copy(&mut self, found: &Found) {
        let record = &mut self.record;
        record.stack_id.clone_from(&found.id);
        record.stack_status.clone_from(&found.status);
        record.role_arn.clone_from(&found.role);
        (record.created_time, record.updated_time) =
            (seconds(found.created), seconds(found.updated));
        if let Some(arn) = Arn::parse(&found.id) {
            (record.region, record.account) = (arn.region.to_owned(), arn.account.to_owned());
        }
        // Those of an operation that may yet be rolled back must not reach an app.
        if !found.phase().is_busy() {
            record.outputs.clone_from(&found.outputs);
        }
        if let Some(resources) = &found.resources {
            record.resources.clone_from(resources);
        }
    }

    /// Records that there is no stack.
    pub(super) fn let_go(&mut self) {
        let at = self.at;
        let deleted = at.found.filter(|it| it.phase() == Phase::Deleted);
        let deletes_on_failure = at.spec.on_failure == Some(OnFailure::Delete);
        let has_failed =
            deletes_on_failure && deleted.is_none_or(|it| it.diagnosis != Diagnosis::Clean);
        if let Some(attempt) = &mut self.record.attempt
            && (attempt.action, attempt.outcome) == (Action::Create, Outcome::Accepted)
            && has_failed
        {
            let unknown = || "the create failed, and AWS deleted the stack".to_owned();
            let failure = deleted.map_or_else(unknown, Found::failure);
            attempt.end(Outcome::Failed, failure);
        } else if !self.record.stack_id.is_empty() {
            let was_asked = at.deleted.is_some()
                || (self.record.cleanup.as_ref()).is_some_and(|it| it.action == Action::Replace);
            self.notice = (!was_asked).then_some(Notice::Vanished);
            self.record.attempt = None;
        }
        self.forget_stack();
    }

    /// Records that the stack is someone else's. What it was while it was ours stays.
    pub(super) fn disown(&mut self) {
        let (at, record) = (self.at, &self.record);
        let is_same = at.found.is_some_and(|it| it.id == record.stack_id);
        let was_ours = matches!(&record.claim, Some(it) if it.was_tagged_for(at.uid));
        if !is_same || !was_ours {
            self.forget_stack();
            self.record.attempt = None;
            self.unpin();
        }
    }

    fn forget_stack(&mut self) {
        let old = std::mem::take(&mut self.record);
        self.record = StackStatus {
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
        self.record.region.clear();
        self.record.account.clear();
    }

    /// Takes back an attempt that this decision made.
    pub(super) fn forget_unsent(&mut self) {
        let before = self.at.record;
        let pairs = [
            (&mut self.record.attempt, &before.attempt),
            (&mut self.record.cleanup, &before.cleanup),
        ];
        for (now, before) in pairs {
            if now.as_ref().is_some_and(|it| it.token == self.at.token) {
                now.clone_from(before);
            }
        }
    }
}
