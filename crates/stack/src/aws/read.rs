//! Reads a stack and its resources.

use aws_sdk_cloudformation::{primitives::DateTime, types};
use jiff::Timestamp;
use windlass_engine::secret::Redactor;

use super::{AwsError, Session, error::ErrorKind, limiter::Priority};
use crate::{api::StackResource, aws_stack::AwsStack};

/// What AWS shows in place of a `NoEcho` value.
const MASK: &str = "****";
/// Far more than the 500 resources of a stack, or the stacks of a region, need. A server that pages for ever is not followed.
const PAGES: usize = 100;

impl Session {
    /// The stack of that name or ID. `values` learns its parameters; its reason is not redacted yet.
    pub async fn describe(
        &self,
        stack: &str,
        values: &mut Redactor,
    ) -> Result<Option<AwsStack>, AwsError> {
        let send = || self.client.describe_stacks().stack_name(stack).send();
        let stacks = match self.call(Priority::Read, send).await {
            Err(error) if error.is_no_stack() => return Ok(None),
            answer => answer?.stacks.unwrap_or_default(),
        };
        let is_it = |it: &types::Stack| [it.stack_id(), it.stack_name()].contains(&Some(stack));
        let described = stacks.into_iter().find(is_it);
        let Some(described) = described.filter(|it| it.stack_id.is_some()) else {
            return Err(AwsError::new(
                ErrorKind::Outage,
                "AWS's answer lacks the stack",
            ));
        };
        let parameters = described.parameters().iter();
        let given = parameters.flat_map(|it| [it.parameter_value(), it.resolved_value()]);
        for value in given.flatten().filter(|it| *it != MASK) {
            values.learn(value.as_bytes());
        }
        Ok(Some(found(described)))
    }

    /// Every stack of the region, with its reason left out.
    pub async fn list(&self) -> Result<Vec<AwsStack>, AwsError> {
        let page = |next| async move {
            let request = self.client.describe_stacks().set_next_token(next);
            let page = self.call(Priority::Read, || request.clone().send()).await?;
            Ok((page.stacks, page.next_token))
        };
        let mut all = all_pages("stacks", page, found).await?;
        all.iter_mut().for_each(|it| it.reason.clear());
        Ok(all)
    }

    /// Its resources. Their reasons are not redacted yet.
    pub async fn resources(&self, id: &str) -> Result<Vec<StackResource>, AwsError> {
        let page = |next| async move {
            let request = self.client.list_stack_resources();
            let request = request.stack_name(id).set_next_token(next);
            let page = self.call(Priority::Read, || request.clone().send()).await?;
            Ok((page.stack_resource_summaries, page.next_token))
        };
        all_pages("resources", page, resource).await
    }
}

/// Reads a list to its end. `page` takes a token, and gives the items and the next token.
async fn all_pages<T, U, F: Future<Output = Result<(Option<Vec<T>>, Option<String>), AwsError>>>(
    what: &str,
    page: impl Fn(Option<String>) -> F,
    convert: fn(T) -> U,
) -> Result<Vec<U>, AwsError> {
    let (mut all, mut next) = (Vec::new(), None);
    for _ in 0..PAGES {
        let (items, token) = page(next).await?;
        all.extend(items.into_iter().flatten().map(convert));
        next = token.filter(|it| !it.is_empty());
        if next.is_none() {
            return Ok(all);
        }
    }
    let message = format!("AWS's list of {what} does not end");
    Err(AwsError::new(ErrorKind::Outage, message))
}

fn text(status: Option<impl ToString>) -> String {
    status.map(|it| it.to_string()).unwrap_or_default()
}

fn time(time: Option<DateTime>) -> Option<Timestamp> {
    Timestamp::from_nanosecond(time?.as_nanos()).ok()
}

fn found(stack: types::Stack) -> AwsStack {
    let outputs = stack.outputs.into_iter().flatten();
    let tags = stack.tags.into_iter().flatten();
    let drift = stack.drift_information;
    AwsStack {
        id: stack.stack_id.unwrap_or_default(),
        status: text(stack.stack_status),
        reason: stack.stack_status_reason.unwrap_or_default(),
        created: time(stack.creation_time),
        updated: time(stack.last_updated_time),
        drift_checked: time(drift.and_then(|it| it.last_check_timestamp)),
        outputs: outputs
            .filter_map(|it| Some((it.output_key?, it.output_value.unwrap_or_default())))
            .collect(),
        tags: tags
            .filter_map(|it| Some((it.key?, it.value.unwrap_or_default())))
            .collect(),
        role: stack.role_arn.unwrap_or_default(),
        is_protected: stack.enable_termination_protection.unwrap_or(false),
        ..AwsStack::default()
    }
}

fn resource(summary: types::StackResourceSummary) -> StackResource {
    StackResource {
        logical_id: summary.logical_resource_id.unwrap_or_default(),
        physical_id: summary.physical_resource_id.unwrap_or_default(),
        kind: summary.resource_type.unwrap_or_default(),
        status: text(summary.resource_status),
        status_reason: summary.resource_status_reason.unwrap_or_default(),
    }
}
