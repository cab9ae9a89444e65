//! Conditions, outputs, Events and metrics.

use std::time::Duration;

use tokio::time::Instant;
use windlass_engine::{
    Result,
    backoff::SHORT,
    controller::{Gauge, Regarding, Severity},
};

use super::StackReconciler;
use crate::{
    api::Basis,
    controller::{outputs, secret_outputs, subject::Subject, trouble::Trouble},
    decide::{Call, Notice},
    found::has_outputs,
    standing::{Reason, Standing},
};

/// An operation of AWS's that is being waited for.
pub(super) struct Following {
    since: Instant,
    gauge: Gauge,
}

impl Drop for Following {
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
            Following {
                since: Instant::now(),
                gauge: shared.following.clone(),
            }
        });
        let pause = shared.settings.pace.busy(following.since.elapsed());
        self.read_within(pause)
    }

    /// What was published stays while a stack is made again, so that apps roll once and never start without it.
    pub(super) async fn publish(&mut self, stack: &mut Subject) -> Result<Option<Standing>> {
        let record = &stack.record;
        let is_verified = (record.claim.as_ref())
            .is_some_and(|it| it.basis != Basis::Inherited || it.owner.is_some());
        let is_unseen = record.outputs.is_empty()
            && record.output_secrets.is_empty()
            && record.stack_status.ends_with("_IN_PROGRESS");
        if stack.object.is_terminating()
            || !is_verified
            || !has_outputs(&record.stack_status)
            || is_unseen
        {
            return Ok(None);
        }
        let secret = match stack.secret_outputs.clone() {
            None => secret_outputs::read(&stack.object, &mut self.documents).await?,
            known => known,
        };
        match secret {
            Some(secret) => outputs::publish(stack, &secret, &mut self.documents).await,
            // Without them, a write would take keys from the apps. The next read of AWS brings them back.
            None => Ok(None),
        }
    }

    /// Stores the record with these conditions, and says whether that took a write.
    pub(super) async fn save_status(
        &mut self,
        stack: &mut Subject,
        standing: &Standing,
    ) -> Result<bool> {
        let generation = stack.object.generation();
        let before = stack.stored_ready().cloned();
        let drifted = self.drift.condition(stack);
        let new_drift = drifted.clone().filter(|it| {
            it.status == "True"
                && !(stack.record.conditions.iter()).any(|old| old.message == it.message)
        });
        let mut conditions = standing.conditions(&stack.record.conditions, generation);
        let both = before.as_ref().zip(conditions.first());
        let is_same = both.is_some_and(|(a, b)| a.reason == b.reason && a.message == b.message);
        conditions.extend(drifted);
        (stack.record.conditions, stack.record.observed_generation) = (conditions, generation);
        let has_written = stack.save().await?;
        if let Some(drift) = new_drift {
            self.announce(stack, Severity::Warning, &drift.reason, &drift.message);
        }
        if !is_same {
            self.announce_standing(stack, standing);
        }
        Ok(has_written)
    }

    fn announce_standing(&mut self, stack: &Subject, Standing { reason, message }: &Standing) {
        if *reason == Reason::Ready {
            self.announce(stack, Severity::Normal, &reason.name(), message);
            if let Some(since) = self.unready_since.take() {
                self.shared.harness.meter.became_ready(since.elapsed());
            }
            return;
        }
        self.unready_since.get_or_insert_with(Instant::now);
        let needs_attention = [Reason::AwsUnavailable, Reason::NoRegion, Reason::InUse];
        if reason.is_stalled() || needs_attention.contains(reason) {
            self.announce(stack, Severity::Warning, &reason.name(), message);
        }
    }

    /// Reports a pass that came to no decision, once that has lasted, and says when to try again.
    pub(super) async fn bear(&mut self, stack: &mut Subject, trouble: &Trouble) -> Result<Instant> {
        let (pace, standing) = (self.shared.settings.pace, trouble.standing());
        let since = self.troubled_since.get_or_insert_with(Instant::now);
        let age = since.elapsed();
        self.shared.harness.meter.reconciled(false);
        tracing::debug!(stack = %stack.object.id(), cause = standing.message, "a pass failed");
        let wake_at = match trouble {
            Trouble::Cluster(error) if error.is_transient() => {
                Instant::now() + (age / 4).clamp(SHORT / 80, SHORT)
            }
            Trouble::Cluster(_) => Instant::now() + pace.busy(age),
            Trouble::Stuck(_) if standing.reason == Reason::InvalidName => {
                self.read_within(super::RESYNC)
            }
            _ => self.read_within(pace.busy(age)),
        };
        if !matches!(trouble, Trouble::Cluster(_)) {
            self.publish(stack).await?;
        }
        if age >= self.patience(stack, trouble) {
            stack.record.observed_sources.clear();
            self.save_status(stack, &standing).await?;
        }
        Ok(wake_at)
    }

    /// A hiccup is not worth a write, and a stack that cannot be read for a while has not changed for that.
    fn patience(&self, stack: &Subject, trouble: &Trouble) -> Duration {
        let pace = self.shared.settings.pace;
        let is_settled = stack.stored_ready().is_some_and(|it| {
            it.reason == Reason::Ready.name() && it.observed_generation == stack.object.generation()
        });
        match (trouble.is_passing(), is_settled) {
            (false, _) => Duration::ZERO,
            (true, true) => pace.settled.max(SHORT),
            (true, false) => (pace.longest_busy() / 3).max(SHORT),
        }
    }

    pub(super) fn announce(&self, stack: &Subject, severity: Severity, reason: &str, note: &str) {
        tracing::info!(stack = %stack.object.id(), reason, "{note}");
        let regarding = Regarding::object(&stack.object);
        (self.shared.harness.recorder).record(regarding, severity, reason, note);
    }

    pub(super) fn announce_call(&self, stack: &Subject, call: &Call) {
        let (reason, doing) = match call {
            Call::Create => (Reason::Creating, "creating"),
            Call::Update { .. } => (Reason::Updating, "updating"),
            Call::Revert => (Reason::Updating, "reverting the drift of"),
            Call::ContinueRollback { .. } => (Reason::Updating, "continuing the rollback of"),
            Call::Delete { .. } => (Reason::Deleting, "deleting"),
        };
        let note = format!("{doing} {}", stack.id_or_name());
        self.announce(stack, Severity::Normal, &reason.name(), &note);
    }

    pub(super) fn notify(&self, stack: &Subject, notice: Notice, former_id: &str) {
        match notice {
            Notice::Vanished => {
                let note = format!("{former_id} was deleted in AWS");
                self.announce(stack, Severity::Warning, "Vanished", &note);
            }
            Notice::Adopting => {
                let note = format!("adopting {}", stack.record.stack_id);
                self.announce(stack, Severity::Normal, "Adopting", &note);
            }
        }
    }
}
