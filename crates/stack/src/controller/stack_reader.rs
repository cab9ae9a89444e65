//! Reads one stack from AWS with as few calls as will do.

use jiff::Timestamp;
use tokio::time::Instant;
use windlass_engine::secret::Redactor;

use super::{error::ReconcileError, retained::is_retained_for, stack_object::StackObject};
use crate::{
    api::{Attempt, DeletionPolicy, OnFailure, Outcome, SourceKind, StackStatus},
    aws::{AwsError, Session},
    aws_stack::{Arn, AwsStack, Diagnosis, Phase},
    decide::Decision,
    inputs::{Inputs, is_stack_name},
    readiness::Reason,
};

const WITHHELD: &str = "AWS's reason is withheld, as it could quote a Secret that cannot be read";

/// A key that tells one finished operation from the next: stack ID, status, update time and tokens.
type OperationKey = (String, String, Option<Timestamp>, [Option<String>; 2]);

/// The reader of one stack. It redacts the values of parameters from all that AWS says.
#[derive(Default)]
pub(super) struct StackReader {
    values: Redactor,
    has_read_secrets: bool,
    lacks_secrets: bool,
    diagnosed: Option<(OperationKey, Diagnosis)>,
}

impl StackReader {
    /// Learns the values that AWS may quote. Earlier ones are kept, for a rollback may quote those.
    pub fn learn(&mut self, stack: &StackObject, inputs: Option<&Inputs>) {
        let known = inputs.map_or(&stack.spec.parameters, |it| &it.parameters);
        for value in known.values() {
            self.values.learn(value.as_bytes());
        }
        self.has_read_secrets |= inputs.is_some();
        let mut sources = stack.spec.parameters_from.iter();
        let has_secrets = sources.any(|it| it.kind == SourceKind::Secret);
        self.lacks_secrets = has_secrets && !self.has_read_secrets;
    }

    pub fn redact(&self, text: &str) -> String {
        match self.lacks_secrets && !text.is_empty() {
            true => WITHHELD.to_owned(),
            false => self.values.redact(text),
        }
    }

    pub fn redact_error(&self, mut error: AwsError) -> ReconcileError {
        error.message = self.values.redact(&error.message);
        ReconcileError::Aws(error)
    }

    /// The stack by its recorded ID, else by name. A deleted one is given only if there is no other.
    pub async fn find(
        &mut self,
        session: &Session,
        stack: &StackObject,
    ) -> Result<Option<AwsStack>, ReconcileError> {
        let (id, name) = (&stack.status.stack_id, stack.stack_name());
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
    pub async fn find_retained(
        &mut self,
        session: &Session,
        stack: &StackObject,
        recorded: Option<String>,
    ) -> Result<Option<AwsStack>, ReconcileError> {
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
        let earlier = all.filter(|it| is_retained_for(it, stack));
        Ok(earlier.min_by_key(|it| it.created))
    }

    async fn describe(
        &mut self,
        session: &Session,
        stack: &str,
    ) -> Result<Option<AwsStack>, ReconcileError> {
        let answer = session.describe(stack, &mut self.values).await;
        let found = answer.map_err(|it| self.redact_error(it))?;
        Ok(found.map(|found| AwsStack {
            reason: self.redact(&found.reason),
            ..found
        }))
    }

    /// In another account every stack looks as if it were gone.
    async fn check_account(
        &self,
        session: &Session,
        StackObject { status, .. }: &StackObject,
        since: Option<Instant>,
    ) -> Result<(), ReconcileError> {
        let pinned = Arn::parse(&status.stack_id).map_or(status.account.as_str(), |it| it.account);
        if pinned.is_empty() {
            return Ok(());
        }
        match session.account(since).await.map_err(|it| self.redact_error(it))? {
            account if account == pinned => Ok(()),
            account => Err(ReconcileError::Blocked(Reason::OtherAccount.because(format!(
                "the stack is in the account {pinned}, and the operator's credentials are for {account}; restore those, or delete this Stack with deletionPolicy: Retain"
            )))),
        }
    }

    /// Adds the resources and the first failure where `draft` shows that they are needed.
    pub async fn detail(
        &mut self,
        session: &Session,
        stack: &StackObject,
        found: &mut AwsStack,
        draft: &Decision,
    ) -> Result<(), ReconcileError> {
        let (before, phase) = (&stack.status, found.phase());
        let is_open = is_accepted(&before.attempt);
        let wants_diagnosis = match phase {
            Phase::Deleted => is_open && stack.spec.on_failure == Some(OnFailure::Delete),
            Phase::UpdateRolledBack => {
                draft.is_owned && (is_open || before.is_continuing_rollback())
            }
            _ => draft.is_owned && phase.is_failure(),
        };
        if wants_diagnosis {
            found.diagnosis = self.diagnose(session, before, found).await?;
        }
        if draft.is_owned && !phase.is_busy() && has_operation_ended(before, &draft.status) {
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
        status: &StackStatus,
        found: &AwsStack,
    ) -> Result<Diagnosis, ReconcileError> {
        let tokens = [&status.attempt, &status.cleanup].map(|it| {
            let sent = it.as_ref().filter(|it| it.outcome != Outcome::Pending);
            sent.map(|it| it.token.clone())
        });
        let (id, status) = (found.id.clone(), found.status.clone());
        let operation = (id, status, found.updated, tokens);
        if let Some((known, diagnosis)) = &self.diagnosed
            && *known == operation
        {
            return Ok(diagnosis.clone());
        }
        let answer = session.diagnose(found, |text| self.redact(text)).await;
        let diagnosis = self.optional(answer)?.unwrap_or_default();
        self.diagnosed = Some((operation, diagnosis.clone()));
        Ok(diagnosis)
    }

    /// The fork's IAM policy does not allow every read, and a refusal must cost only detail.
    fn optional<T>(&self, answer: Result<T, AwsError>) -> Result<Option<T>, ReconcileError> {
        match answer {
            Err(error) if !error.is_denied() && !error.is_invalid() => {
                Err(self.redact_error(error))
            }
            answer => Ok(answer.ok()),
        }
    }
}

/// AWS is asked only for its wording.
async fn refuse_name(session: &Session, name: &str) -> ReconcileError {
    let cause = match session.describe(name, &mut Redactor::default()).await {
        Err(error) if error.is_invalid() => error.message,
        _ => format!("{name:?} is not a letter followed by up to 127 letters, digits and dashes"),
    };
    ReconcileError::Blocked(
        Reason::InvalidName.because(format!("{cause}; give the Stack a stackName")),
    )
}

fn is_accepted(attempt: &Option<Attempt>) -> bool {
    matches!(attempt, Some(it) if it.outcome == Outcome::Accepted)
}

/// Whether an operation has ended since the resources were last listed.
fn has_operation_ended(before: &StackStatus, after: &StackStatus) -> bool {
    before.stack_id != after.stack_id
        || before.stack_status != after.stack_status
        || before.updated_time != after.updated_time
        || before.claim != after.claim
        || (is_accepted(&before.attempt) && before.attempt != after.attempt)
        || (is_accepted(&before.cleanup) && before.cleanup != after.cleanup)
}
