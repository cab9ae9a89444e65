//! The writes. Each can be sent again with the same token.

use std::collections::BTreeMap;

use aws_sdk_cloudformation::types::{self, DeletionMode, Parameter, Tag};

use super::{Fault, Session, limiter::Lane};
use crate::{
    api::OnFailure,
    decide::Reply,
    inputs::{Inputs, Template},
};

/// A create, update or change set.
pub(crate) struct Order<'a> {
    /// The name for a create, else the ID.
    pub stack: &'a str,
    pub token: &'a str,
    pub inputs: &'a Inputs,
    /// The tags beside those of the inputs: the two of ownership, and those that the stack has inherited.
    pub other_tags: BTreeMap<&'a str, &'a str>,
}

/// A delete, or a rollback to continue.
pub(crate) struct Errand<'a> {
    pub id: &'a str,
    pub token: &'a str,
    /// The stack's own role may be the very thing that is broken.
    pub role: Option<String>,
}

/// The three requests have these setters in common, and no trait.
macro_rules! with_order {
    ($request:expr, $order:expr) => {{
        let (request, inputs) = ($request.stack_name($order.stack), $order.inputs);
        let request = match &inputs.template {
            Template::Body(body) => request.template_body(body),
            Template::Url(url) => request.template_url(url),
        };
        let capabilities = inputs.capabilities.iter().map(|it| it.as_str().into());
        request
            .set_parameters($order.parameters())
            .set_tags(Some($order.tags()))
            .set_capabilities(Some(Vec::from_iter(capabilities)).filter(|it| !it.is_empty()))
            .set_role_arn(inputs.role.clone())
            .set_notification_arns(inputs.topics.clone())
    }};
}
pub(super) use with_order;

impl Order<'_> {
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
pub(super) fn reply(answer: Result<Option<String>, Fault>) -> Result<Reply, Fault> {
    const NOT_NOW: [&str; 3] = [
        "state and can not be updated",
        "cannot be deleted while in status",
        "cannot be called from current stack status",
    ];
    let fault = match answer {
        Ok(stack_id) => return Ok(Reply::Accepted { stack_id }),
        Err(fault) => fault,
    };
    Ok(match fault.code.as_str() {
        "TokenAlreadyExistsException" => Reply::Accepted { stack_id: None },
        "AlreadyExistsException" => Reply::NotNow,
        _ if fault.says("No updates are to be performed") => Reply::Unchanged,
        _ if fault.is_no_stack() || NOT_NOW.iter().any(|it| fault.says(it)) => Reply::NotNow,
        _ if fault.is_invalid() => Reply::Refused(fault.message),
        _ => return Err(fault),
    })
}

/// An empty list is left out of a request.
fn some<T>(items: impl IntoIterator<Item = T>) -> Option<Vec<T>> {
    Some(Vec::from_iter(items)).filter(|it| !it.is_empty())
}

impl Session {
    pub async fn create(
        &self,
        order: &Order<'_>,
        on_failure: Option<OnFailure>,
    ) -> Result<Reply, Fault> {
        let on_failure = on_failure.map(|it| match it {
            OnFailure::Rollback => types::OnFailure::Rollback,
            OnFailure::Delete => types::OnFailure::Delete,
            OnFailure::DoNothing => types::OnFailure::DoNothing,
        });
        let request = with_order!(self.client.create_stack(), order)
            .client_request_token(order.token)
            .set_on_failure(on_failure);
        let answer = self.call(Lane::Write, || request.clone().send()).await;
        reply(answer.map(|it| it.stack_id))
    }

    pub async fn update(&self, order: &Order<'_>, disable_rollback: bool) -> Result<Reply, Fault> {
        let request =
            with_order!(self.client.update_stack(), order).client_request_token(order.token);
        let request = request.set_disable_rollback(disable_rollback.then_some(true));
        let answer = self.call(Lane::Write, || request.clone().send()).await;
        reply(answer.map(|_| None))
    }

    pub async fn delete(
        &self,
        errand: Errand<'_>,
        retain: &[String],
        force: bool,
    ) -> Result<Reply, Fault> {
        let request = (self.client.delete_stack().stack_name(errand.id))
            .client_request_token(errand.token)
            .set_role_arn(errand.role)
            .set_retain_resources(some(retain.to_vec()))
            .set_deletion_mode(force.then_some(DeletionMode::ForceDeleteStack));
        let answer = self.call(Lane::Write, || request.clone().send()).await;
        reply(answer.map(|_| None))
    }

    pub async fn continue_rollback(
        &self,
        errand: Errand<'_>,
        skip: &[String],
    ) -> Result<Reply, Fault> {
        let request = (self.client.continue_update_rollback().stack_name(errand.id))
            .client_request_token(errand.token)
            .set_role_arn(errand.role)
            .set_resources_to_skip(some(skip.to_vec()));
        let answer = self.call(Lane::Write, || request.clone().send()).await;
        reply(answer.map(|_| None))
    }
}
