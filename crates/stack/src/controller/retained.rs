//! Finds the stack that an earlier Stack of the same name retained in AWS.
//!
//! In the cuppett group a stack's default name depends on the object's UID. An object that is made
//! again would not find its stack by that name, and would get a second, empty one.

use base64::{Engine, engine::general_purpose::STANDARD};
use serde_json::json;
use windlass_engine::{
    Object, Resource, Result, cluster::Precondition, digest::sha256_hex, kinds,
    system::FORMAT_ANNOTATION,
};

use super::{object_cache::entries, stack_object::StackObject};
use crate::{
    Settings,
    api::FORMAT,
    api_group::OWNED_BY,
    aws_stack::{AwsStack, Phase, name_in},
};

const STACK_NAME: &str = "stackName";

/// Notes the stack that `stack` leaves in AWS. The note is in the operator's namespace, as the Stack's own may be deleted too.
pub(super) async fn save(stack: &StackObject, settings: &Settings) -> Result<()> {
    if !stack.is_named_by_uid() {
        return Ok(());
    }
    let own_name = stack.stack_name();
    let name = name_in(&stack.status.stack_id).unwrap_or(&own_name);
    let note = Object(json!({
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {
            "namespace": settings.own_namespace,
            "name": note_name(stack),
            "annotations": {FORMAT_ANNOTATION: FORMAT.to_string(), "windlass.dev/stack": key(stack)},
        },
        "type": "windlass.dev/retained-stack",
        "data": {STACK_NAME: STANDARD.encode(name)},
    }));
    let earlier = read_note(stack, settings).await?;
    let precondition = (earlier.as_ref()).map_or(Precondition::Absent, Precondition::Same);
    stack.cluster.apply(&secrets(), note, precondition).await?;
    Ok(())
}

/// Removes the note, once the stack is gone.
pub(super) async fn forget(stack: &StackObject, settings: &Settings) -> Result<()> {
    if let Some(note) = read_note(stack, settings).await? {
        stack.cluster.delete(&secrets(), &note).await?;
    }
    Ok(())
}

/// The name of the stack that was noted for an earlier Stack in this cluster.
pub(super) async fn recorded(stack: &StackObject, settings: &Settings) -> Result<Option<String>> {
    let note = read_note(stack, settings).await?;
    Ok(note.and_then(|note| entries(&note).find(|(key, _)| *key == STACK_NAME)?.1))
}

/// Whether the name and the tags of a stack show that it was made for a namesake of `stack` that is not in this cluster.
pub(super) fn is_retained_for(found: &AwsStack, stack: &StackObject) -> bool {
    found.tags.get(OWNED_BY).is_some_and(|owner| {
        let name = stack.api_group.stack_name_for(&stack.object, owner);
        found.phase() != Phase::Deleted
            && name_in(&found.id) == Some(&name)
            && stack.peers.by_uid(owner).is_none()
    })
}

/// It is read from the server, as a watch could be behind the write of a moment ago.
async fn read_note(stack: &StackObject, settings: &Settings) -> Result<Option<Object>> {
    if !stack.is_named_by_uid() {
        return Ok(None);
    }
    let (namespace, name) = (&settings.own_namespace, note_name(stack));
    stack.cluster.get(&secrets(), namespace, &name).await
}

fn secrets() -> Resource {
    Resource::built_in(kinds::SECRET)
}

fn key(stack: &StackObject) -> String {
    format!("{}/{}", stack.object.namespace(), stack.object.name())
}

fn note_name(stack: &StackObject) -> String {
    format!("retained-stack-{:.24}", sha256_hex(key(stack).as_bytes()))
}
