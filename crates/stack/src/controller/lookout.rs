//! Reads one stack from AWS, as seldom and as little as will do, and keeps parameters out of what it read.

use jiff::Timestamp;
use tokio::time::Instant;
use windlass_engine::secret::Redactor;

use super::{predecessor::is_predecessor, subject::Subject, trouble::Trouble};
use crate::{
    api::{Attempt, DeletionPolicy, OnFailure, Outcome, SourceKind, StackStatus},
    aws::{Fault, Session},
    decide::Decision,
    found::{Arn, Diagnosis, Found, Phase},
    inputs::{Inputs, is_stack_name},
    standing::Reason,
};

const WITHHELD: &str = "AWS's reason is withheld, as it could quote a Secret that cannot be read";

/// Tells one ended operation from the next.
type Ending = (String, String, Option<Timestamp>, [Option<String>; 2]);

#[derive(Default)]
pub(super) struct Lookout {
    values: Redactor,
    has_read_secrets: bool,
    is_blind: bool,
    diagnosed: Option<(Ending, Diagnosis)>,
}

impl Lookout {
    /// Learns the values that AWS may quote. Earlier ones are kept, for a rollback may quote those.
    pub fn learn(&mut self, stack: &Subject, inputs: Option<&Inputs>) {
        let known = inputs.map_or(&stack.spec.parameters, |it| &it.parameters);
        for value in known.values() {
            self.values.learn(value.as_bytes());
        }
        self.has_read_secrets |= inputs.is_some();
        let mut sources = stack.spec.parameters_from.iter();
        let has_secrets = sources.any(|it| it.kind == SourceKind::Secret);
        self.is_blind = has_secrets && !self.has_read_secrets;
    }

    pub fn redact(&self, text: &str) -> String {
        match self.is_blind && !text.is_empty() {
            true => WITHHELD.to_owned(),
            false => self.values.redact(text),
        }
    }

    pub fn trouble(&self, mut fault: Fault) -> Trouble {
        fault.message = self.values.redact(&fault.message);
        Trouble::Aws(fault)
    }

    /// The stack by its recorded ID, else by name. A deleted one is given only if there is no other.
    pub async fn find(
        &mut self,
        session: &Session,
        stack: &Subject,
    ) -> Result<Option<Found>, Trouble> {
        let (id, name) = (&stack.record.stack_id, stack.stack_name());
        let mut deleted = None;
        if id.is_empty() {
            self.check_account(session, stack, None).await?;
        } else {
            let asked = Instant::now();
            match self.describe(session, id).await? {
                Some(found) if found.phase() != Phase::Deleted => return Ok(Some(found)),
                Some(found) => deleted = Some(found),
                None => self.check_account(session, stack, Some(asked)).await?,
            }
        }
        match is_stack_name(&name) {
            true => Ok(self.describe(session, &name).await?.or(deleted)),
            false if stack.object.is_terminating() => Ok(deleted),
            false => Err(refuse_name(session, &name).await),
        }
    }

    /// The stack of an earlier Stack of this name: the one `recorded`, else one that AWS lists.
    pub async fn find_predecessor(
        &mut self,
        session: &Session,
        stack: &Subject,
        recorded: Option<String>,
    ) -> Result<Option<Found>, Trouble> {
        if let Some(name) = recorded
            && let Some(found) = self.describe(session, &name).await?
        {
            return Ok(Some(found));
        }
        // A namesake in another cluster looks the same as one in a cluster that was rebuilt, and must get its own stack.
        if stack.spec.deletion_policy != Some(DeletionPolicy::Retain) {
            return Ok(None);
        }
        let all = self.optional(session.list().await)?.into_iter().flatten();
        let earlier = all.filter(|it| is_predecessor(it, stack));
        Ok(earlier.min_by_key(|it| it.created))
    }

    async fn describe(&mut self, session: &Session, stack: &str) -> Result<Option<Found>, Trouble> {
        let answer = session.describe(stack, &mut self.values).await;
        let found = answer.map_err(|it| self.trouble(it))?;
        Ok(found.map(|found| Found {
            reason: self.redact(&found.reason),
            ..found
        }))
    }

    /// In another account every stack looks as if it were gone.
    async fn check_account(
        &self,
        session: &Session,
        Subject { record, .. }: &Subject,
        since: Option<Instant>,
    ) -> Result<(), Trouble> {
        let pinned = Arn::parse(&record.stack_id).map_or(record.account.as_str(), |it| it.account);
        if pinned.is_empty() {
            return Ok(());
        }
        match session.account(since).await.map_err(|it| self.trouble(it))? {
            account if account == pinned => Ok(()),
            account => Err(Trouble::Stuck(Reason::OtherAccount.because(format!(
                "the stack is in the account {pinned}, and the operator's credentials are for {account}; restore those, or delete this Stack with deletionPolicy: Retain"
            )))),
        }
    }

    /// Adds the resources and the first failure where `draft` shows that they are needed.
    pub async fn detail(
        &mut self,
        session: &Session,
        stack: &Subject,
        found: &mut Found,
        draft: &Decision,
    ) -> Result<(), Trouble> {
        let (before, phase) = (&stack.record, found.phase());
        let is_open = is_accepted(&before.attempt);
        let wants_diagnosis = match phase {
            Phase::Deleted => is_open && stack.spec.on_failure == Some(OnFailure::Delete),
            Phase::UpdateRolledBack => {
                draft.is_held && (is_open || before.is_continuing_rollback())
            }
            _ => draft.is_held && phase.is_failure(),
        };
        if wants_diagnosis {
            found.diagnosis = self.diagnose(session, before, found).await?;
        }
        if draft.is_held && !phase.is_busy() && has_moved(before, &draft.record) {
            let mut resources = self.optional(session.resources(&found.id).await)?;
            for resource in resources.iter_mut().flatten() {
                resource.status_reason = self.redact(&resource.status_reason);
            }
            found.resources = resources;
        }
        Ok(())
    }

    async fn diagnose(
        &mut self,
        session: &Session,
        record: &StackStatus,
        found: &Found,
    ) -> Result<Diagnosis, Trouble> {
        let tokens = [&record.attempt, &record.cleanup].map(|it| {
            let sent = it.as_ref().filter(|it| it.outcome != Outcome::Pending);
            sent.map(|it| it.token.clone())
        });
        let (id, status) = (found.id.clone(), found.status.clone());
        let ending = (id, status, found.updated, tokens);
        if let Some((known, diagnosis)) = &self.diagnosed
            && *known == ending
        {
            return Ok(diagnosis.clone());
        }
        let answer = session.diagnose(found, |text| self.redact(text)).await;
        let diagnosis = self.optional(answer)?.unwrap_or_default();
        self.diagnosed = Some((ending, diagnosis.clone()));
        Ok(diagnosis)
    }

    /// The fork's IAM policy does not allow every read, and a refusal must cost only detail.
    fn optional<T>(&self, answer: Result<T, Fault>) -> Result<Option<T>, Trouble> {
        match answer {
            Err(fault) if !fault.is_denied() && !fault.is_invalid() => Err(self.trouble(fault)),
            answer => Ok(answer.ok()),
        }
    }
}

/// AWS is asked only for its wording.
async fn refuse_name(session: &Session, name: &str) -> Trouble {
    let cause = match session.describe(name, &mut Redactor::default()).await {
        Err(fault) if fault.is_invalid() => fault.message,
        _ => format!("{name:?} is not a letter followed by up to 127 letters, digits and dashes"),
    };
    Trouble::Stuck(Reason::InvalidName.because(format!("{cause}; give the Stack a stackName")))
}

fn is_accepted(attempt: &Option<Attempt>) -> bool {
    matches!(attempt, Some(it) if it.outcome == Outcome::Accepted)
}

/// Whether an operation has ended since the resources were last listed.
fn has_moved(before: &StackStatus, after: &StackStatus) -> bool {
    before.stack_id != after.stack_id
        || before.stack_status != after.stack_status
        || before.updated_time != after.updated_time
        || before.claim != after.claim
        || (is_accepted(&before.attempt) && before.attempt != after.attempt)
        || (is_accepted(&before.cleanup) && before.cleanup != after.cleanup)
}
