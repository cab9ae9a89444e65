//! Keeps a stack's secret outputs out of its status, and reads them back from the Secret that has them.

use windlass_engine::{Object, Result, secret::HIDDEN};

use super::{
    object_cache::{ObjectCache, entries},
    sources::Desired,
    stack_object::StackObject,
};
use crate::{
    api::{Outcome, SourceKind},
    secrecy::{OutputFilter, Outputs, recorded_version, store_of},
};

/// Moves them out of a status that has just got all outputs from AWS. `public` are those that it had before.
pub(super) fn withhold(stack: &mut StackObject, desired: &Desired, public: &Outputs) {
    let may_be_stale = has_had_secrets(stack, desired) && !is_applied(stack, desired);
    let secrecy = OutputFilter {
        target: stack.spec.outputs_to.as_ref(),
        values: &desired.secret_values,
        only_public: may_be_stale.then_some(public),
    };
    let status = &mut stack.status;
    let secret = secrecy.withhold(&mut status.outputs);
    status.output_secrets.clear();
    if !secret.is_empty() {
        // Until it is written, this says that the outputs are incomplete and that no Secret has the rest.
        (status.output_secrets).insert(store_of(&stack.object).name, String::new());
    }
    for resource in &mut status.resources {
        if desired.secret_values.appear_in(&resource.physical_id) {
            HIDDEN.clone_into(&mut resource.physical_id);
        }
    }
    stack.secret_outputs = Some(secret);
}

fn has_had_secrets(stack: &StackObject, desired: &Desired) -> bool {
    let mut sources = stack.spec.parameters_from.iter();
    !desired.secret_values.is_empty()
        || !stack.status.output_secrets.is_empty()
        || sources.any(|it| {
            it.kind == SourceKind::Secret
                || (it.kind == SourceKind::Stack && desired.inputs.is_err())
        })
}

/// Whether AWS made the outputs from the inputs as they are now.
fn is_applied(stack: &StackObject, desired: &Desired) -> bool {
    let last = stack.status.attempt.as_ref();
    last.is_some_and(|it| it.outcome == Outcome::Succeeded && desired.digest() == Ok(&it.inputs))
}

/// The secret outputs that go with a Stack's status. `None` if its Secret is not as that status says.
pub(super) async fn read(stack: &Object, cache: &mut ObjectCache) -> Result<Option<Outputs>> {
    let id = store_of(stack);
    let store = cache.read(&id).await?;
    if store.as_deref().map(Object::resource_version) != recorded_version(stack, &id.name) {
        return Ok(None);
    }
    let all = store.iter().flat_map(|it| entries(it));
    let all = all.map(|(name, value)| Some((name.clone(), value?)));
    Ok(all.collect())
}
