//! One reconcile pass. It stores the finalizer, then the attempt, and only then writes to AWS.

use std::time::Duration;

use jiff::Timestamp;
use tokio::time::Instant;
use windlass_engine::{Error, controller::Severity, digest::random_hex};

use super::{Pass, RESYNC, StackReconciler};
use crate::{
    api::DeletionPolicy,
    aws::Session,
    controller::{
        environment,
        error::ReconcileError,
        outputs, retained, secret_outputs, sending,
        sources::{self, Desired},
        stack_object::StackObject,
    },
    decide::{Call, Decision, Reply, Step, note_inherited_tags, take_reply},
    inputs::is_stack_name,
    readiness::Reason,
};

/// How long IAM may take to make a new role known to CloudFormation.
const ROLE_PROPAGATION: Duration = Duration::from_secs(120);

impl StackReconciler {
    /// Gives when to look again at the latest.
    pub(super) async fn pass(
        &mut self,
        stack: &mut StackObject,
    ) -> Result<Instant, ReconcileError> {
        if let Some((token, reply)) = &self.reply {
            take_reply(&mut stack.status, token, reply, Timestamp::now());
            stack.save().await?;
            self.reply = None;
        }
        if stack.object.is_terminating() && self.leaves_aws_alone(stack).await? {
            return self.release(stack).await;
        }
        let desired = self.resolve(stack).await?;
        let session = environment::session(&self.shared, &self.observer, stack).await?;
        let random = random_hex()
            .ok_or_else(|| Error::Malformed("the system has no random numbers".into()))?;
        let pass = Pass {
            session,
            desired,
            token: format!("windlass-{random:.32}"),
        };
        self.drift.follow(&stack.status);
        let decision = self.observe_and_decide(stack, &pass).await?;
        self.carry_out(decision, stack, &pass).await
    }

    async fn leaves_aws_alone(&self, stack: &StackObject) -> Result<bool, ReconcileError> {
        let cause = if stack.spec.deletion_policy == Some(DeletionPolicy::Retain) {
            "its deletionPolicy is Retain"
        } else if stack.is_crd_deleted().await? {
            "only the Stack's CRD was deleted"
        } else {
            return Ok(stack.status.stack_id.is_empty() && !is_stack_name(&stack.stack_name()));
        };
        retained::save(stack, &self.shared.settings).await?;
        let note = format!("{} is left in AWS, as {cause}", stack.id_or_name());
        self.emit_event(stack, Severity::Normal, "Retained", &note);
        Ok(true)
    }

    async fn resolve(&mut self, stack: &mut StackObject) -> Result<Desired, ReconcileError> {
        let (settings, cache) = (&self.shared.settings, &mut self.cache);
        let desired = match sources::resolve(stack, settings, &self.observer, cache).await {
            // A delete needs no inputs.
            Err(error) if stack.object.is_terminating() => Desired {
                inputs: Err(Reason::RequestFailed.because(error.to_string())),
                observed: Default::default(),
                secret_values: Default::default(),
            },
            desired => desired?,
        };
        self.reader.learn(stack, desired.inputs());
        Ok(desired)
    }

    async fn carry_out(
        &mut self,
        decision: Decision,
        stack: &mut StackObject,
        pass: &Pass,
    ) -> Result<Instant, ReconcileError> {
        let (session, desired) = (&pass.session, &pass.desired);
        let (step, mut readiness, is_owned) =
            (decision.step, decision.readiness, decision.is_owned);
        let former = std::mem::replace(&mut stack.status, decision.status);
        if let Some(found) = self.found().filter(|_| is_owned) {
            if !found.phase().is_busy() {
                secret_outputs::withhold(stack, desired, &former.outputs);
            }
            note_inherited_tags(&mut stack.status, &former, found, desired.inputs());
        }
        let former_id = former.stack_id;
        if step == Step::Release {
            if readiness.reason == Reason::NotOwned {
                let note = format!("the stack is left in AWS: {}", readiness.message);
                self.emit_event(stack, Severity::Warning, "Retained", &note);
            } else if !former_id.is_empty() {
                retained::forget(stack, &self.shared.settings).await?;
            }
            return self.release(stack).await;
        }
        if (is_owned || matches!(step, Step::Send(_))) && !self.shared.settings.dry_run {
            stack.add_finalizer().await?;
        }
        if step == Step::Send(Call::Create) && stack.status.region.is_empty() {
            stack.status.region.clone_from(&session.region);
            stack.status.account = session.account_if_known().await;
        }
        if let Some(obstacle) = self.publish(stack).await?
            && readiness.reason == Reason::Ready
        {
            readiness = obstacle;
        }
        stack.status.observed_sources.clone_from(&desired.observed);
        let has_written = self.save_status(stack, &readiness).await?;
        if let Some(notice) = decision.notice {
            self.notify(stack, notice, &former_id);
        }
        let Step::Send(call) = &step else {
            return Ok(self.pause(&step, is_owned, stack, session).await);
        };
        if !has_written {
            stack.confirm().await?;
        }
        self.send(call, stack, pass).await
    }

    async fn send(
        &mut self,
        call: &Call,
        stack: &StackObject,
        pass: &Pass,
    ) -> Result<Instant, ReconcileError> {
        let attempt = match call.is_cleanup() {
            true => stack.status.cleanup.as_ref(),
            false => stack.status.attempt.as_ref(),
        };
        let token = attempt.map_or(&pass.token, |it| &it.token);
        let is_young = attempt.is_some_and(|it| it.age(Timestamp::now()) < ROLE_PROPAGATION);
        if *token == pass.token {
            self.emit_call_event(stack, call);
        }
        let (found, inputs) = (self.found(), pass.desired.inputs());
        let sent = sending::send(&pass.session, call, stack, found, inputs, token).await;
        let reply = match sent.map_err(|error| self.reader.redact_error(error)) {
            Ok(Reply::NotNow) => return Ok(self.poll()),
            Ok(Reply::Refused(cause)) if is_young && cause.contains("cannot be assumed") => {
                return Ok(self.poll());
            }
            Ok(Reply::Refused(cause)) => Reply::Refused(self.reader.redact(&cause)),
            Ok(reply) => reply,
            Err(error) => {
                // The failure stands in for the read before it.
                if let Some(snapshot) = &mut self.snapshot {
                    (snapshot.found, snapshot.due) = (Err(error.clone()), None);
                }
                return Err(error);
            }
        };
        (self.reply, self.snapshot) = (Some((token.to_owned(), reply)), None);
        Ok(Instant::now())
    }

    async fn pause(
        &mut self,
        step: &Step,
        is_owned: bool,
        stack: &StackObject,
        session: &Session,
    ) -> Instant {
        let settings = &self.shared.settings;
        let may_detect = is_owned && !settings.dry_run && !stack.object.is_terminating();
        let intervals = settings.intervals;
        if *step == Step::Poll {
            return self.poll();
        }
        self.following = None;
        if let Step::Wait(pause) = step {
            return self.read_within(*pause);
        }
        let next_read = self.read_within(intervals.settled);
        let found = self
            .found()
            .filter(|it| may_detect && it.phase().is_stable());
        let Some(found) = found.cloned() else {
            return next_read;
        };
        let (drift, reader) = (&mut self.drift, &self.reader);
        let next_check = drift
            .advance(session, stack, &found, reader, intervals)
            .await;
        next_check.map_or(next_read, |it| it.min(next_read))
    }

    async fn release(&mut self, stack: &mut StackObject) -> Result<Instant, ReconcileError> {
        // The garbage collector can take half a minute to learn of a new kind.
        outputs::remove_all_but(&[], stack, &self.cache).await?;
        stack.remove_finalizer().await?;
        tracing::info!(stack = %stack.object.id(), "released");
        Ok(Instant::now() + RESYNC)
    }
}
