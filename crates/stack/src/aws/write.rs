//! The calls that change a stack. Each can be sent again with the same token.

use std::collections::BTreeMap;

use aws_sdk_cloudformation::types::{self, DeletionMode, Parameter, Tag};

use super::{AwsError, Session, limiter::Priority};
use crate::{
    api::OnFailure,
    decide::Reply,
    inputs::{Inputs, Template},
};

/// The arguments of a create, an update or a change set.
pub(crate) struct DeployRequest<'a> {
    /// The name for a create, else the ID.
    pub stack: &'a str,
    pub token: &'a str,
    pub inputs: &'a Inputs,
    /// The tags beside those of the inputs: the two of ownership, and those that the stack has inherited.
    pub other_tags: BTreeMap<&'a str, &'a str>,
}

/// The arguments of a delete, or of continuing a rollback.
pub(crate) struct CleanupRequest<'a> {
    pub id: &'a str,
    pub token: &'a str,
    /// The stack's own role may be the very thing that is broken.
    pub role: Option<String>,
}

/// The three requests have these setters in common, and no trait.
macro_rules! with_inputs {
    ($request:expr, $deploy:expr) => {{
        let (request, inputs) = ($request.stack_name($deploy.stack), $deploy.inputs);
        let request = match &inputs.template {
            Template::Body(body) => request.template_body(body),
            Template::Url(url) => request.template_url(url),
        };
        let capabilities = inputs.capabilities.iter().map(|it| it.as_str().into());
        request
            .set_parameters($deploy.parameters())
            .set_tags(Some($deploy.tags()))
            .set_capabilities(Some(Vec::from_iter(capabilities)).filter(|it| !it.is_empty()))
            .set_role_arn(inputs.role.clone())
            .set_notification_arns(inputs.topics.clone())
    }};
}
pub(super) use with_inputs;

impl DeployRequest<'_> {
    pub(super) fn parameters(&self) -> Option<Vec<Parameter>> {
        let parameters = self.inputs.parameters.iter().map(|(key, value)| {
            let named = Parameter::builder().parameter_key(key);
            named.parameter_value(value).build()
        });
        some(parameters)
    }

    pub(super) fn tags(&self) -> Vec<Tag> {
        let tag = |key: &str, value: &str| Tag::builder().key(key).value(value).build();
        let others = self.other_tags.iter().map(|(key, value)| tag(key, value));
        let declared = self.inputs.tags.iter().map(|(key, value)| tag(key, value));
        others.chain(declared).collect()
    }
}

/// A refusal is not redacted yet.
pub(super) fn reply(answer: Result<Option<String>, AwsError>) -> Result<Reply, AwsError> {
    const NOT_NOW: [&str; 3] = [
        "state and can not be updated",
        "cannot be deleted while in status",
        "cannot be called from current stack status",
    ];
    let error = match answer {
        Ok(stack_id) => return Ok(Reply::Accepted { stack_id }),
        Err(error) => error,
    };
    Ok(match error.code.as_str() {
        "TokenAlreadyExistsException" => Reply::Accepted { stack_id: None },
        "AlreadyExistsException" => Reply::NotNow,
        _ if error.says("No updates are to be performed") => Reply::Unchanged,
        _ if error.is_no_stack() || NOT_NOW.iter().any(|it| error.says(it)) => Reply::NotNow,
        _ if error.is_invalid() => Reply::Refused(error.message),
        _ => return Err(error),
    })
}

/// An empty list is left out of a request.
fn some<T>(items: impl IntoIterator<Item = T>) -> Option<Vec<T>> {
    Some(Vec::from_iter(items)).filter(|it| !it.is_empty())
}

impl Session {
    pub async fn create(
        &self,
        deploy: &DeployRequest<'_>,
        on_failure: Option<OnFailure>,
    ) -> Result<Reply, AwsError> {
        let on_failure = on_failure.map(|it| match it {
            OnFailure::Rollback => types::OnFailure::Rollback,
            OnFailure::Delete => types::OnFailure::Delete,
            OnFailure::DoNothing => types::OnFailure::DoNothing,
        });
        let request = with_inputs!(self.client.create_stack(), deploy)
            .client_request_token(deploy.token)
            .set_on_failure(on_failure);
        let answer = self.call(Priority::Write, || request.clone().send()).await;
        match answer {
            // There is no stack yet whose state this could be about, whatever the words.
            Err(error) if error.is_invalid() => Ok(Reply::Refused(error.message)),
            answer => reply(answer.map(|it| it.stack_id)),
        }
    }

    pub async fn update(
        &self,
        deploy: &DeployRequest<'_>,
        disable_rollback: bool,
    ) -> Result<Reply, AwsError> {
        let request =
            with_inputs!(self.client.update_stack(), deploy).client_request_token(deploy.token);
        let request = request.set_disable_rollback(disable_rollback.then_some(true));
        let answer = self.call(Priority::Write, || request.clone().send()).await;
        reply(answer.map(|_| None))
    }

    pub async fn delete(
        &self,
        cleanup: CleanupRequest<'_>,
        retain: &[String],
        force: bool,
    ) -> Result<Reply, AwsError> {
        let request = (self.client.delete_stack().stack_name(cleanup.id))
            .client_request_token(cleanup.token)
            .set_role_arn(cleanup.role)
            .set_retain_resources(some(retain.to_vec()))
            .set_deletion_mode(force.then_some(DeletionMode::ForceDeleteStack));
        let answer = self.call(Priority::Write, || request.clone().send()).await;
        reply(answer.map(|_| None))
    }

    pub async fn continue_rollback(
        &self,
        cleanup: CleanupRequest<'_>,
        skip: &[String],
    ) -> Result<Reply, AwsError> {
        let request = (self
            .client
            .continue_update_rollback()
            .stack_name(cleanup.id))
        .client_request_token(cleanup.token)
        .set_role_arn(cleanup.role)
        .set_resources_to_skip(some(skip.to_vec()));
        let answer = self.call(Priority::Write, || request.clone().send()).await;
        reply(answer.map(|_| None))
    }
}
