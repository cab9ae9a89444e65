//! Turns the call that was decided on into a request to AWS.

use super::subject::Subject;
use crate::{
    aws::{Errand, Fault, Order, Session},
    decide::{Call, Reply},
    family::{CONTROLLED_BY, OWNED_BY},
    found::Found,
    inputs::Inputs,
};

pub(super) struct Sending<'a> {
    pub stack: &'a Subject,
    pub found: Option<&'a Found>,
    pub inputs: Option<&'a Inputs>,
    pub token: &'a str,
}

impl Sending<'_> {
    /// Everything but a create goes by ID: a name may be another stack's by now.
    pub async fn send(&self, session: &Session, call: &Call) -> Result<Reply, Fault> {
        let (id, name) = (&self.stack.record.stack_id, self.stack.stack_name());
        let order = self.order(if *call == Call::Create { &name } else { id });
        let role = Some(self.stack.spec.role_arn.clone()).filter(|it| !it.is_empty());
        let errand = Errand {
            id,
            token: self.token,
            role,
        };
        match (call, order) {
            (Call::Delete { retain, force }, _) => session.delete(errand, retain, *force).await,
            (Call::ContinueRollback { skip }, _) => session.continue_rollback(errand, skip).await,
            (Call::Create, Some(order)) => session.create(&order, self.stack.spec.on_failure).await,
            (Call::Update { disable_rollback }, Some(order)) => {
                session.update(&order, *disable_rollback).await
            }
            (Call::Revert, Some(order)) => session.revert(&order).await,
            (_, None) => Ok(Reply::NotNow),
        }
    }

    fn order<'a>(&'a self, stack: &'a str) -> Option<Order<'a>> {
        // IAM policies match on the value that a stack has.
        let has_stack = !self.stack.record.stack_id.is_empty();
        let present = self.found.filter(|_| has_stack).and_then(Found::controller);
        let controller = present.unwrap_or(self.stack.family).controller_tag();
        let ownership = [
            (CONTROLLED_BY, controller),
            (OWNED_BY, self.stack.object.uid()),
        ];
        let inherited = (self.stack.record.inherited_tags.iter())
            .filter_map(|key| Some((key.as_str(), self.found?.tags.get(key)?.as_str())));
        Some(Order {
            stack,
            token: self.token,
            inputs: self.inputs?,
            other_tags: inherited.chain(ownership).collect(),
        })
    }
}
