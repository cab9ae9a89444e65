//! Finds the other Stacks that own a stack, or read its outputs.

use std::{collections::HashSet, sync::Arc};

use windlass_engine::{Object, ObjectId, Result, cluster::Query, watch::Observer};

use super::stack_object::StackObject;
use crate::{
    ApiGroup, api_group::OWNED_BY, aws_stack::AwsStack, decide::RelatedStacks, references,
};

pub(super) async fn of(
    observer: &Observer,
    stack: &StackObject,
    found: Option<&AwsStack>,
) -> Result<RelatedStacks> {
    let Some(found) = found else {
        return Ok(RelatedStacks::default());
    };
    let owner = owner(observer, stack, found).await?;
    let consumers = stack.object.is_terminating().then(|| consumers(stack));
    Ok(RelatedStacks {
        owner: owner.map(|it| it.id().to_string()),
        consumers: consumers.unwrap_or_default(),
    })
}

async fn owner(
    observer: &Observer,
    stack: &StackObject,
    found: &AwsStack,
) -> Result<Option<Arc<Object>>> {
    let own = &stack.object;
    let tag = found.tags.get(OWNED_BY).map_or("", String::as_str);
    if tag == own.uid() {
        return Ok(None);
    }
    // The owner may be in a namespace that another operator serves.
    let mut others = Vec::new();
    for api_group in ApiGroup::ALL {
        others.extend(
            observer
                .view(&Query::all(&api_group.resource()))
                .await?
                .all(),
        );
    }
    others.retain(|it| it.uid() != own.uid());
    // Namesakes in two namespaces could share one stack under the original. The older keeps it, and neither deletes it.
    let yields = own.is_terminating() || stack.status.stack_id != found.id;
    let is_rival = |it: &&Arc<Object>| {
        it.text("/status/stackID") == found.id
            && (yields || (it.created(), it.uid()) < (own.created(), own.uid()))
    };
    let named = others.iter().find(|it| it.uid() == tag);
    Ok(named.or_else(|| others.iter().find(is_rival)).cloned())
}

fn consumers(stack: &StackObject) -> Vec<String> {
    let (id, upstream) = (stack.object.id(), upstream(stack));
    let consumes = |it: &Arc<Object>| {
        let has_stack = stack.api_group.has_finalizer(it)
            && (!it.text("/status/stackID").is_empty()
                || it.text("/status/attempt/outcome") == "Pending");
        // Stacks that read each other would each wait for the other.
        let is_cycle = it.is_terminating() && upstream.contains(&it.id());
        has_stack && !is_cycle && references::reads(it).contains(&id)
    };
    let consumers = stack.peers.all().into_iter().filter(consumes);
    consumers.map(|it| it.id().to_string()).collect()
}

/// The Stacks that this one reads, however indirectly.
fn upstream(stack: &StackObject) -> HashSet<ObjectId> {
    let (mut seen, mut open) = (HashSet::new(), references::reads(&stack.object));
    while let Some(id) = open.pop() {
        if id.kind == stack.api_group.kind() && seen.insert(id.clone()) {
            let source = stack.peers.get(&id);
            open.extend(source.iter().flat_map(|it| references::reads(it)));
        }
    }
    seen
}
