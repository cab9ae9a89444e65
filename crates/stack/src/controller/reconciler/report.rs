//! Reports the result of a pass in conditions, outputs, Events and metrics.

use std::time::Duration;

use tokio::time::Instant;
use windlass_engine::{
    Result,
    backoff::SHORT,
    controller::{Gauge, Regarding, Severity},
};

use super::StackReconciler;
use crate::{
    api::OwnershipBasis,
    aws_stack::has_outputs,
    controller::{error::ReconcileError, outputs, secret_outputs, stack_object::StackObject},
    decide::{Call, Notice},
    readiness::{Readiness, Reason},
};

/// An operation in AWS that is being polled. It counts in the gauge until it is dropped.
pub(super) struct FollowedOperation {
    since: Instant,
    gauge: Gauge,
}

impl Drop for FollowedOperation {
    fn drop(&mut self) {
        self.gauge.dec();
    }
}

impl StackReconciler {
    /// When a stack that AWS is busy with is read next.
    pub(super) fn poll(&mut self) -> Instant {
        let shared = &self.shared;
        let following = self.following.get_or_insert_with(|| {
            shared.following.inc();
            shared.followed.inc();
            FollowedOperation {
                since: Instant::now(),
                gauge: shared.following.clone(),
            }
        });
        let pause = shared.settings.intervals.busy(following.since.elapsed());
        self.read_within(pause)
    }

    /// What was published stays while a stack is made again, so that apps roll once and never start without it.
    pub(super) async fn publish(&mut self, stack: &mut StackObject) -> Result<Option<Readiness>> {
        let status = &stack.status;
        let is_verified = (status.claim.as_ref())
            .is_some_and(|it| it.basis != OwnershipBasis::Inherited || it.owner.is_some());
        let is_unseen = status.outputs.is_empty()
            && status.output_secrets.is_empty()
            && status.stack_status.ends_with("_IN_PROGRESS");
        if stack.object.is_terminating()
            || !is_verified
            || !has_outputs(&status.stack_status)
            || is_unseen
        {
            return Ok(None);
        }
        let secret = match stack.secret_outputs.clone() {
            None => secret_outputs::read(&stack.object, &mut self.cache).await?,
            known => known,
        };
        match secret {
            Some(secret) => outputs::publish(stack, &secret, &mut self.cache).await,
            // Without them, a write would take keys from the apps. The next read of AWS brings them back.
            None => Ok(None),
        }
    }

    /// Stores the status with these conditions, and says whether that took a write.
    pub(super) async fn save_status(
        &mut self,
        stack: &mut StackObject,
        readiness: &Readiness,
    ) -> Result<bool> {
        let generation = stack.object.generation();
        let before = stack.stored_ready().cloned();
        let drifted = self.drift.condition(stack);
        let new_drift = drifted.clone().filter(|it| {
            it.status == "True"
                && !(stack.status.conditions.iter()).any(|old| old.message == it.message)
        });
        let mut conditions = readiness.conditions(&stack.status.conditions, generation);
        let both = before.as_ref().zip(conditions.first());
        let is_same = both.is_some_and(|(a, b)| a.reason == b.reason && a.message == b.message);
        conditions.extend(drifted);
        (stack.status.conditions, stack.status.observed_generation) = (conditions, generation);
        let has_written = stack.save().await?;
        if let Some(drift) = new_drift {
            self.emit_event(stack, Severity::Warning, &drift.reason, &drift.message);
        }
        if !is_same {
            self.emit_readiness_event(stack, readiness);
        }
        Ok(has_written)
    }

    fn emit_readiness_event(
        &mut self,
        stack: &StackObject,
        Readiness { reason, message }: &Readiness,
    ) {
        if *reason == Reason::Ready {
            self.emit_event(stack, Severity::Normal, &reason.name(), message);
            if let Some(since) = self.unready_since.take() {
                self.shared.harness.meter.became_ready(since.elapsed());
            }
            return;
        }
        self.unready_since.get_or_insert_with(Instant::now);
        let needs_attention = [Reason::AwsUnavailable, Reason::NoRegion, Reason::InUse];
        if reason.is_stalled() || needs_attention.contains(reason) {
            self.emit_event(stack, Severity::Warning, &reason.name(), message);
        }
    }

    /// Reports a pass that came to no decision, once that has lasted, and says when to try again.
    pub(super) async fn report_failure(
        &mut self,
        stack: &mut StackObject,
        error: &ReconcileError,
    ) -> Result<Instant> {
        let (intervals, mut readiness) = (self.shared.settings.intervals, error.readiness());
        if error.is_refusal() && stack.object.is_terminating() {
            readiness.message += "; to leave the stack in AWS, set deletionPolicy: Retain";
        }
        let since = self.failing_since.get_or_insert_with(Instant::now);
        let age = since.elapsed();
        self.shared.harness.meter.reconciled(false);
        tracing::debug!(stack = %stack.object.id(), cause = readiness.message, "a pass failed");
        let wake_at = match error {
            ReconcileError::Cluster(error) if error.is_transient() => {
                Instant::now() + (age / 4).clamp(SHORT / 80, SHORT)
            }
            ReconcileError::Cluster(_) => Instant::now() + intervals.busy(age),
            ReconcileError::Blocked(_) if readiness.reason == Reason::InvalidName => {
                self.read_within(super::RESYNC)
            }
            _ => self.read_within(intervals.busy(age)),
        };
        if !matches!(error, ReconcileError::Cluster(_)) {
            self.publish(stack).await?;
        }
        if age >= self.grace_period(stack, error) {
            stack.status.observed_sources.clear();
            self.save_status(stack, &readiness).await?;
        }
        Ok(wake_at)
    }

    /// A hiccup is not worth a write, and a stack that cannot be read for a while has not changed for that.
    fn grace_period(&self, stack: &StackObject, error: &ReconcileError) -> Duration {
        let intervals = self.shared.settings.intervals;
        let is_settled = stack.stored_ready().is_some_and(|it| {
            it.reason == Reason::Ready.name() && it.observed_generation == stack.object.generation()
        });
        match (error.is_transient(), is_settled) {
            (false, _) => Duration::ZERO,
            (true, true) => intervals.settled.max(SHORT),
            (true, false) => (intervals.longest_busy() / 3).max(SHORT),
        }
    }

    pub(super) fn emit_event(
        &self,
        stack: &StackObject,
        severity: Severity,
        reason: &str,
        note: &str,
    ) {
        tracing::info!(stack = %stack.object.id(), reason, "{note}");
        let regarding = Regarding::object(&stack.object);
        (self.shared.harness.recorder).record(regarding, severity, reason, note);
    }

    pub(super) fn emit_call_event(&self, stack: &StackObject, call: &Call) {
        let (reason, doing) = match call {
            Call::Create => (Reason::Creating, "creating"),
            Call::Update { .. } => (Reason::Updating, "updating"),
            Call::Revert => (Reason::Updating, "reverting the drift of"),
            Call::ContinueRollback { .. } => (Reason::Updating, "continuing the rollback of"),
            Call::Delete { .. } => (Reason::Deleting, "deleting"),
        };
        let note = format!("{doing} {}", stack.id_or_name());
        self.emit_event(stack, Severity::Normal, &reason.name(), &note);
    }

    pub(super) fn notify(&self, stack: &StackObject, notice: Notice, former_id: &str) {
        match notice {
            Notice::Vanished => {
                let note = format!("{former_id} was deleted in AWS");
                self.emit_event(stack, Severity::Warning, "Vanished", &note);
            }
            Notice::Adopting => {
                let note = format!("adopting {}", stack.status.stack_id);
                self.emit_event(stack, Severity::Normal, "Adopting", &note);
            }
        }
    }
}
