//! Turns the call that was decided on into a request to AWS.

use std::collections::BTreeMap;

use super::subject::Subject;
use crate::{
    aws::{Errand, Fault, Order, Session},
    decide::{Call, Reply},
    family::{CONTROLLED_BY, OWNED_BY},
    found::Found,
    inputs::Inputs,
};

/// Everything but a create goes by ID: a name may be another stack's by now.
pub(super) async fn send(
    session: &Session,
    call: &Call,
    stack: &Subject,
    found: Option<&Found>,
    inputs: Option<&Inputs>,
    token: &str,
) -> Result<Reply, Fault> {
    let (id, name) = (&stack.record.stack_id, stack.stack_name());
    let order = inputs.map(|inputs| Order {
        stack: if *call == Call::Create { &name } else { id },
        token,
        inputs,
        other_tags: other_tags(stack, found),
    });
    let role = Some(stack.spec.role_arn.clone()).filter(|it| !it.is_empty());
    let errand = Errand { id, token, role };
    match (call, order) {
        (Call::Delete { retain, force }, _) => session.delete(errand, retain, *force).await,
        (Call::ContinueRollback { skip }, _) => session.continue_rollback(errand, skip).await,
        (Call::Create, Some(order)) => session.create(&order, stack.spec.on_failure).await,
        (Call::Update { disable_rollback }, Some(order)) => {
            session.update(&order, *disable_rollback).await
        }
        (Call::Revert, Some(order)) => session.revert(&order).await,
        (_, None) => Ok(Reply::NotNow),
    }
}

fn other_tags<'a>(stack: &'a Subject, found: Option<&'a Found>) -> BTreeMap<&'a str, &'a str> {
    // IAM policies match on the value that a stack has.
    let has_stack = !stack.record.stack_id.is_empty();
    let present = found.filter(|_| has_stack).and_then(Found::controller);
    let controller = present.unwrap_or(stack.family).controller_tag();
    let ownership = [(CONTROLLED_BY, controller), (OWNED_BY, stack.object.uid())];
    let inherited = (stack.record.inherited_tags.iter())
        .filter_map(|key| Some((key.as_str(), found?.tags.get(key)?.as_str())));
    inherited.chain(ownership).collect()
}
