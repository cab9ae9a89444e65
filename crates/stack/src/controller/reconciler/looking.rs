//! When AWS is read, and the decision that follows from it.

use std::{sync::Arc, time::Duration};

use jiff::Timestamp;
use tokio::time::Instant;

use super::{Pass, StackReconciler};
use crate::{
    aws::Session,
    controller::{neighbours, predecessor, subject::Subject, trouble::Trouble},
    decide::{Decision, Situation, Step, decide},
    found::Found,
    requests::Requests,
};

/// The last read of AWS. It serves every pass until it is due, or what it was read for changes.
pub(super) struct Sight {
    pub found: Result<Option<Found>, Trouble>,
    /// `None` until a pass has said how long it may serve.
    pub due: Option<Instant>,
    occasion: Occasion,
    session: Arc<Session>,
}

/// The generation, the annotations, whether the object is being deleted, and the digest of the inputs.
type Occasion = (Option<i64>, Requests, bool, Option<String>);

impl StackReconciler {
    /// A decision to write to AWS, or to let go, is never made on an earlier pass's read.
    pub(super) async fn consult(
        &mut self,
        stack: &Subject,
        pass: &Pass,
    ) -> Result<Decision, Trouble> {
        let object = &stack.object;
        let occasion = (
            object.generation(),
            stack.requests.clone(),
            object.is_terminating(),
            pass.wanted.digest().ok().map(str::to_owned),
        );
        let serves = |it: &Sight| {
            it.occasion == occasion
                && Arc::ptr_eq(&it.session, &pass.session)
                && it.due.is_some_and(|due| Instant::now() < due)
        };
        if let Some(sight) = self.sight.as_ref().filter(|it| serves(it)) {
            let found = sight.found.clone()?;
            let decision = self.decide_on(found.as_ref(), stack, pass).await?;
            if !matches!(decision.step, Step::Send(_) | Step::Release)
                && decision.record.claim == stack.record.claim
            {
                return Ok(decision);
            }
        }
        self.sight = None;
        let found = match self.read(stack, pass).await {
            Err(trouble @ Trouble::Cluster(_)) => return Err(trouble),
            found => found,
        };
        self.sight = Some(Sight {
            found: found.clone(),
            due: None,
            occasion,
            session: pass.session.clone(),
        });
        self.decide_on(found?.as_ref(), stack, pass).await
    }

    async fn read(&mut self, stack: &Subject, pass: &Pass) -> Result<Option<Found>, Trouble> {
        let session = &pass.session;
        let Some(mut found) = self.find(session, stack).await? else {
            return Ok(None);
        };
        let draft = self.decide_on(Some(&found), stack, pass).await?;
        self.lookout
            .detail(session, stack, &mut found, &draft)
            .await?;
        Ok(Some(found))
    }

    async fn find(&mut self, session: &Session, stack: &Subject) -> Result<Option<Found>, Trouble> {
        let found = self.lookout.find(session, stack).await?;
        let is_new = stack.record.stack_id.is_empty() && stack.record.attempt.is_none();
        if found.is_some() || !is_new || !stack.is_named_by_uid() || stack.object.is_terminating() {
            return Ok(found);
        }
        let recorded = predecessor::recorded(stack, &self.shared.settings).await?;
        self.lookout
            .find_predecessor(session, stack, recorded)
            .await
    }

    async fn decide_on(
        &self,
        found: Option<&Found>,
        stack: &Subject,
        pass: &Pass,
    ) -> Result<Decision, Trouble> {
        let neighbours = neighbours::of(&self.observer, stack, found).await?;
        Ok(decide(&Situation {
            settings: &self.shared.settings,
            uid: &self.uid,
            namespace: stack.object.namespace(),
            spec: &stack.spec,
            requests: &stack.requests,
            record: &stack.record,
            deleted: stack.deleted(),
            inputs: pass.wanted.digest(),
            found,
            neighbours: &neighbours,
            is_drifted: self.drift.is_drifted(),
            token: &pass.token,
            now: Timestamp::now(),
        }))
    }

    pub(super) fn found(&self) -> Option<&Found> {
        self.sight.as_ref()?.found.as_ref().ok()?.as_ref()
    }

    /// Has AWS read again after `pause` at most, and a little more so that stacks fall out of step.
    pub(super) fn read_within(&mut self, pause: Duration) -> Instant {
        let Some(sight) = &mut self.sight else {
            return Instant::now() + pause;
        };
        let due = Instant::now() + pause.mul_f64(1.0 + fastrand::f64() / 10.0);
        let due = sight.due.map_or(due, |earlier| earlier.min(due));
        *sight.due.insert(due)
    }
}
