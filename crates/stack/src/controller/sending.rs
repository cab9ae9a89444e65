//! Turns the call that was decided on into a request to AWS.

use std::collections::BTreeMap;

use super::stack_object::StackObject;
use crate::{
    api_group::{CONTROLLED_BY, OWNED_BY},
    aws::{AwsError, CleanupRequest, DeployRequest, Session},
    aws_stack::AwsStack,
    decide::{Call, Reply},
    inputs::Inputs,
};

/// Everything but a create goes by ID: a name may be another stack's by now.
pub(super) async fn send(
    session: &Session,
    call: &Call,
    stack: &StackObject,
    found: Option<&AwsStack>,
    inputs: Option<&Inputs>,
    token: &str,
) -> Result<Reply, AwsError> {
    let (id, name) = (&stack.status.stack_id, stack.stack_name());
    let deploy = inputs.map(|inputs| DeployRequest {
        stack: if *call == Call::Create { &name } else { id },
        token,
        inputs,
        other_tags: other_tags(stack, found),
    });
    let role = Some(stack.spec.role_arn.clone()).filter(|it| !it.is_empty());
    let cleanup = CleanupRequest { id, token, role };
    match (call, deploy) {
        (Call::Delete { retain, force }, _) => session.delete(cleanup, retain, *force).await,
        (Call::ContinueRollback { skip }, _) => session.continue_rollback(cleanup, skip).await,
        (Call::Create, Some(deploy)) => session.create(&deploy, stack.spec.on_failure).await,
        (Call::Update { disable_rollback }, Some(deploy)) => {
            session.update(&deploy, *disable_rollback).await
        }
        (Call::Revert, Some(deploy)) => session.revert(&deploy).await,
        (_, None) => Ok(Reply::NotNow),
    }
}

fn other_tags<'a>(
    stack: &'a StackObject,
    found: Option<&'a AwsStack>,
) -> BTreeMap<&'a str, &'a str> {
    // IAM policies match on the value that a stack has.
    let has_stack = !stack.status.stack_id.is_empty();
    let present = found.filter(|_| has_stack).and_then(AwsStack::controller);
    let controller = present.unwrap_or(stack.api_group).controller_tag();
    let ownership = [(CONTROLLED_BY, controller), (OWNED_BY, stack.object.uid())];
    let inherited = (stack.status.inherited_tags.iter())
        .filter_map(|key| Some((key.as_str(), found?.tags.get(key)?.as_str())));
    inherited.chain(ownership).collect()
}
