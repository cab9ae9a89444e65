//! Reads the stack from AWS when a read is due, and calls `decide` with the result.

use std::{sync::Arc, time::Duration};

use jiff::Timestamp;
use tokio::time::Instant;

use super::{Pass, StackReconciler};
use crate::{
    annotations::Annotations,
    aws::Session,
    aws_stack::AwsStack,
    controller::{error::ReconcileError, related, retained, stack_object::StackObject},
    decide::{Decision, Facts, Step, decide},
};

/// The cached result of the last read of AWS. Passes reuse it until it is due, or its key changes.
pub(super) struct Snapshot {
    pub found: Result<Option<AwsStack>, ReconcileError>,
    /// `None` until a pass has said how long it may serve.
    pub due: Option<Instant>,
    key: SnapshotKey,
    session: Arc<Session>,
}

/// The key of a snapshot: the generation, the annotations, whether the object is being deleted, and the digest of the inputs.
type SnapshotKey = (Option<i64>, Annotations, bool, Option<String>);

impl StackReconciler {
    /// A decision to write to AWS, or to let go, is never made on an earlier pass's read.
    pub(super) async fn observe_and_decide(
        &mut self,
        stack: &StackObject,
        pass: &Pass,
    ) -> Result<Decision, ReconcileError> {
        let object = &stack.object;
        let key = (
            object.generation(),
            stack.annotations.clone(),
            object.is_terminating(),
            pass.desired.digest().ok().map(str::to_owned),
        );
        let serves = |it: &Snapshot| {
            it.key == key
                && Arc::ptr_eq(&it.session, &pass.session)
                && it.due.is_some_and(|due| Instant::now() < due)
        };
        if let Some(snapshot) = self.snapshot.as_ref().filter(|it| serves(it)) {
            let found = snapshot.found.clone()?;
            let decision = self.decide_on(found.as_ref(), stack, pass).await?;
            if !matches!(decision.step, Step::Send(_) | Step::Release)
                && decision.status.claim == stack.status.claim
            {
                return Ok(decision);
            }
        }
        self.snapshot = None;
        let found = match self.read(stack, pass).await {
            Err(error @ ReconcileError::Cluster(_)) => return Err(error),
            found => found,
        };
        self.snapshot = Some(Snapshot {
            found: found.clone(),
            due: None,
            key,
            session: pass.session.clone(),
        });
        self.decide_on(found?.as_ref(), stack, pass).await
    }

    async fn read(
        &mut self,
        stack: &StackObject,
        pass: &Pass,
    ) -> Result<Option<AwsStack>, ReconcileError> {
        let session = &pass.session;
        let found = match self.find(session, stack).await {
            // A Stack whose create was refused has no stack, whatever is wrong with its name now.
            // That is enough to stall it or let it go, but not to create again.
            Err(error) if error.is_refusal() && stack.status.is_create_refused() => {
                let draft = self.decide_on(None, stack, pass).await?;
                return match draft.step {
                    Step::Send(_) => Err(error),
                    _ => Ok(None),
                };
            }
            found => found?,
        };
        let Some(mut found) = found else {
            return Ok(None);
        };
        let draft = self.decide_on(Some(&found), stack, pass).await?;
        self.reader
            .detail(session, stack, &mut found, &draft)
            .await?;
        Ok(Some(found))
    }

    async fn find(
        &mut self,
        session: &Session,
        stack: &StackObject,
    ) -> Result<Option<AwsStack>, ReconcileError> {
        let found = self.reader.find(session, stack).await?;
        let is_new = stack.status.stack_id.is_empty() && stack.status.attempt.is_none();
        if found.is_some() || !is_new || !stack.is_named_by_uid() || stack.object.is_terminating() {
            return Ok(found);
        }
        let recorded = retained::recorded(stack, &self.shared.settings).await?;
        self.reader.find_retained(session, stack, recorded).await
    }

    async fn decide_on(
        &self,
        found: Option<&AwsStack>,
        stack: &StackObject,
        pass: &Pass,
    ) -> Result<Decision, ReconcileError> {
        let related = related::of(&self.observer, stack, found).await?;
        Ok(decide(&Facts {
            settings: &self.shared.settings,
            uid: &self.uid,
            namespace: stack.object.namespace(),
            spec: &stack.spec,
            annotations: &stack.annotations,
            status: &stack.status,
            deleted: stack.deleted(),
            inputs: pass.desired.digest(),
            found,
            related: &related,
            is_drifted: self.drift.is_drifted(),
            token: &pass.token,
            now: Timestamp::now(),
        }))
    }

    pub(super) fn found(&self) -> Option<&AwsStack> {
        self.snapshot.as_ref()?.found.as_ref().ok()?.as_ref()
    }

    /// Has AWS read again after `pause` at most, and a little more so that stacks fall out of step.
    pub(super) fn read_within(&mut self, pause: Duration) -> Instant {
        let Some(snapshot) = &mut self.snapshot else {
            return Instant::now() + pause;
        };
        let due = Instant::now() + pause.mul_f64(1.0 + fastrand::f64() / 10.0);
        let due = snapshot.due.map_or(due, |earlier| earlier.min(due));
        *snapshot.due.insert(due)
    }
}
