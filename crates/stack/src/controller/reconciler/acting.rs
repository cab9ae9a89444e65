//! One pass: the finalizer, then the attempt, then the write to AWS.

use std::time::Duration;

use jiff::Timestamp;
use tokio::time::Instant;
use windlass_engine::{Error, controller::Severity, digest::random_hex};

use super::{Pass, RESYNC, StackReconciler};
use crate::{
    api::DeletionPolicy,
    aws::Session,
    controller::{
        environment, outputs, predecessor, secret_outputs, sending,
        sources::{self, Wanted},
        subject::Subject,
        trouble::Trouble,
    },
    decide::{Call, Decision, Reply, Step, note_inherited_tags, take_reply},
    inputs::is_stack_name,
    standing::Reason,
};

/// How long IAM may take to make a new role known to CloudFormation.
const ROLE_SPREADS: Duration = Duration::from_secs(120);

impl StackReconciler {
    /// Gives when to look again at the latest.
    pub(super) async fn pass(&mut self, stack: &mut Subject) -> Result<Instant, Trouble> {
        if let Some((token, reply)) = &self.reply {
            take_reply(&mut stack.record, token, reply, Timestamp::now());
            stack.save().await?;
            self.reply = None;
        }
        if stack.object.is_terminating() && self.leaves_aws_alone(stack).await? {
            return self.release(stack).await;
        }
        let wanted = self.resolve(stack).await?;
        let session = environment::session(&self.shared, &self.observer, stack).await?;
        let random = random_hex()
            .ok_or_else(|| Error::Malformed("the system has no random numbers".into()))?;
        let pass = Pass {
            session,
            wanted,
            token: format!("windlass-{random:.32}"),
        };
        self.drift.follow(&stack.record);
        let decision = self.consult(stack, &pass).await?;
        self.carry_out(decision, stack, &pass).await
    }

    async fn leaves_aws_alone(&self, stack: &Subject) -> Result<bool, Trouble> {
        let cause = if stack.spec.deletion_policy == Some(DeletionPolicy::Retain) {
            "its deletionPolicy is Retain"
        } else if stack.goes_with_crd().await? {
            "only the Stack's CRD was deleted"
        } else {
            return Ok(stack.record.stack_id.is_empty() && !is_stack_name(&stack.stack_name()));
        };
        predecessor::record(stack, &self.shared.settings).await?;
        let note = format!("{} is left in AWS, as {cause}", stack.id_or_name());
        self.announce(stack, Severity::Normal, "Retained", &note);
        Ok(true)
    }

    async fn resolve(&mut self, stack: &mut Subject) -> Result<Wanted, Trouble> {
        let (settings, documents) = (&self.shared.settings, &mut self.documents);
        let wanted = match sources::resolve(stack, settings, &self.observer, documents).await {
            // A delete needs no inputs.
            Err(error) if stack.object.is_terminating() => Wanted {
                inputs: Err(Reason::RequestFailed.because(error.to_string())),
                observed: Default::default(),
                secret_values: Default::default(),
            },
            wanted => wanted?,
        };
        self.lookout.learn(stack, wanted.inputs());
        Ok(wanted)
    }

    async fn carry_out(
        &mut self,
        decision: Decision,
        stack: &mut Subject,
        pass: &Pass,
    ) -> Result<Instant, Trouble> {
        let (session, wanted) = (&pass.session, &pass.wanted);
        let (step, mut standing, is_held) = (decision.step, decision.standing, decision.is_held);
        let former = std::mem::replace(&mut stack.record, decision.record);
        if let Some(found) = self.found().filter(|_| is_held) {
            if !found.phase().is_busy() {
                secret_outputs::withhold(stack, wanted, &former.outputs);
            }
            note_inherited_tags(&mut stack.record, &former, found, wanted.inputs());
        }
        let former_id = former.stack_id;
        if step == Step::Release {
            if standing.reason == Reason::NotOwned {
                let note = format!("the stack is left in AWS: {}", standing.message);
                self.announce(stack, Severity::Warning, "Retained", &note);
            } else if !former_id.is_empty() {
                predecessor::forget(stack, &self.shared.settings).await?;
            }
            return self.release(stack).await;
        }
        if (is_held || matches!(step, Step::Send(_))) && !self.shared.settings.dry_run {
            stack.hold().await?;
        }
        if step == Step::Send(Call::Create) && stack.record.region.is_empty() {
            stack.record.region.clone_from(&session.region);
            stack.record.account = session.account_if_known().await;
        }
        if let Some(obstacle) = self.publish(stack).await?
            && standing.reason == Reason::Ready
        {
            standing = obstacle;
        }
        stack.record.observed_sources.clone_from(&wanted.observed);
        let has_written = self.save_status(stack, &standing).await?;
        if let Some(notice) = decision.notice {
            self.notify(stack, notice, &former_id);
        }
        let Step::Send(call) = &step else {
            return Ok(self.pause(&step, is_held, stack, session).await);
        };
        if !has_written {
            stack.confirm().await?;
        }
        self.send(call, stack, pass).await
    }

    async fn send(
        &mut self,
        call: &Call,
        stack: &Subject,
        pass: &Pass,
    ) -> Result<Instant, Trouble> {
        let attempt = match call.is_cleanup() {
            true => stack.record.cleanup.as_ref(),
            false => stack.record.attempt.as_ref(),
        };
        let token = attempt.map_or(&pass.token, |it| &it.token);
        let is_young = attempt.is_some_and(|it| it.age(Timestamp::now()) < ROLE_SPREADS);
        if *token == pass.token {
            self.announce_call(stack, call);
        }
        let (found, inputs) = (self.found(), pass.wanted.inputs());
        let sent = sending::send(&pass.session, call, stack, found, inputs, token).await;
        let reply = match sent.map_err(|fault| self.lookout.trouble(fault)) {
            Ok(Reply::NotNow) => return Ok(self.poll()),
            Ok(Reply::Refused(cause)) if is_young && cause.contains("cannot be assumed") => {
                return Ok(self.poll());
            }
            Ok(Reply::Refused(cause)) => Reply::Refused(self.lookout.redact(&cause)),
            Ok(reply) => reply,
            Err(trouble) => {
                // The failure stands in for the read before it.
                if let Some(sight) = &mut self.sight {
                    (sight.found, sight.due) = (Err(trouble.clone()), None);
                }
                return Err(trouble);
            }
        };
        (self.reply, self.sight) = (Some((token.to_owned(), reply)), None);
        Ok(Instant::now())
    }

    async fn pause(
        &mut self,
        step: &Step,
        is_held: bool,
        stack: &Subject,
        session: &Session,
    ) -> Instant {
        let settings = &self.shared.settings;
        let may_detect = is_held && !settings.dry_run && !stack.object.is_terminating();
        let pace = settings.pace;
        if *step == Step::Poll {
            return self.poll();
        }
        self.following = None;
        if let Step::Wait(pause) = step {
            return self.read_within(*pause);
        }
        let next_read = self.read_within(pace.settled);
        let found = self
            .found()
            .filter(|it| may_detect && it.phase().is_stable());
        let Some(found) = found.cloned() else {
            return next_read;
        };
        let (drift, lookout) = (&mut self.drift, &self.lookout);
        let next_check = drift.advance(session, stack, &found, lookout, pace).await;
        next_check.map_or(next_read, |it| it.min(next_read))
    }

    async fn release(&mut self, stack: &mut Subject) -> Result<Instant, Trouble> {
        // The garbage collector can take half a minute to learn of a new kind.
        outputs::remove_all_but(&[], stack, &self.documents).await?;
        stack.release().await?;
        tracing::info!(stack = %stack.object.id(), "released");
        Ok(Instant::now() + RESYNC)
    }
}
