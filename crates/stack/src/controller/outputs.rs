//! Keeps a stack's outputs in the ConfigMaps and Secrets that are to hold them.

use std::collections::BTreeMap;

use base64::{Engine, engine::general_purpose::STANDARD};
use serde_json::{Value, json};
use windlass_engine::{
    Object, ObjectId, Resource, Result, cluster::Precondition, kinds, secret::Redactor,
    watch::Observer,
};

use super::{
    documents::{Documents, heads},
    subject::Subject,
};
use crate::{
    api::{OutputsTarget, StoreKind},
    references,
    standing::{Reason, Standing},
};

/// Tells what was made for outputs from whatever else a user made the Stack own.
const MARK: &str = "windlass.dev/outputs-of";

/// Writes the recorded outputs, and gives the first obstacle if there is one.
pub(super) async fn publish(
    stack: &Subject,
    observer: &Observer,
    documents: &mut Documents,
) -> Result<Option<Standing>> {
    let mut obstacle = None;
    for target in references::targets(stack.family, stack.object.name(), &stack.spec) {
        obstacle = obstacle.or(write(stack, &target, observer, documents).await?);
    }
    if obstacle.is_none() {
        remove_all_but(&references::writes(&stack.object), stack, observer).await?;
    }
    Ok(obstacle)
}

pub(super) async fn remove_all_but(
    kept: &[ObjectId],
    stack: &Subject,
    observer: &Observer,
) -> Result<()> {
    let owner = &stack.object;
    for kind in [kinds::CONFIG_MAP, kinds::SECRET] {
        for head in heads(observer, &kind, owner.namespace())
            .await?
            .owned_by(owner.uid())
        {
            let is_ours = head.annotation(MARK).is_some()
                && head.controller().is_some_and(|it| it["uid"] == owner.uid());
            if is_ours && !head.is_terminating() && !kept.contains(&head.id()) {
                observer
                    .cluster()
                    .delete(&Resource::built_in(kind.clone()), &head)
                    .await?;
            }
        }
    }
    Ok(())
}

async fn write(
    stack: &Subject,
    target: &OutputsTarget,
    observer: &Observer,
    documents: &mut Documents,
) -> Result<Option<Standing>> {
    let id = ObjectId::new(target.kind.kind(), stack.object.namespace(), &target.name);
    let data = match data(target, &stack.record.outputs) {
        Ok(data) => data,
        Err(obstacle) => return Ok(Some(obstacle)),
    };
    let live = documents.read(observer, &id).await?;
    if let Some(obstacle) = live.as_ref().and_then(|live| clash(stack, live)) {
        return Ok(Some(obstacle));
    }
    let mut wanted = live
        .as_deref()
        .cloned()
        .unwrap_or_else(|| blank(stack, &id));
    wanted.set_annotation(MARK, stack.object.name());
    wanted.remove(&["data"]);
    data.into_iter()
        .for_each(|(key, value)| wanted.set(&["data", key], value));
    if live.as_deref() == Some(&wanted) {
        return Ok(None);
    }
    let (cluster, resource, redactor) = (
        observer.cluster(),
        Resource::built_in(id.kind),
        Redactor::of_secret(&wanted),
    );
    let written = match live {
        Some(_) => cluster.replace(&resource, &wanted).await,
        None => cluster.apply(&resource, wanted, Precondition::Absent).await,
    };
    documents
        .wrote(
            observer,
            written.map_err(|error| redactor.redact_error(error))?,
        )
        .await?;
    Ok(None)
}

fn data<'a>(
    target: &'a OutputsTarget,
    outputs: &'a BTreeMap<String, String>,
) -> Result<Vec<(&'a String, String)>, Standing> {
    let all = outputs
        .keys()
        .map(|it| (it, it))
        .filter(|_| target.keys.is_empty());
    let entry = |(key, output): (&'a String, &String)| match (outputs.get(output), target.kind) {
        (Some(value), StoreKind::ConfigMap) => Ok((key, value.clone())),
        (Some(value), StoreKind::Secret) => Ok((key, STANDARD.encode(value))),
        (None, _) => {
            let present = Vec::from_iter(outputs.keys());
            Err(Reason::OutputMissing.because(format!(
                "outputsTo names the output {output:?}, and the stack has {present:?}"
            )))
        }
    };
    target.keys.iter().chain(all).map(entry).collect()
}

fn clash(stack: &Subject, live: &Object) -> Option<Standing> {
    let (own, id) = (&stack.object, live.id());
    let is_namesake = |owner: &Value| {
        owner["kind"] == "Stack"
            && owner["apiVersion"] == own.api_version()
            && owner["name"] == own.name()
    };
    match live.controller() {
        Some(owner) if owner["uid"] == own.uid() => None,
        Some(owner) if is_namesake(owner) => Some(
            Reason::InProgress.because(format!("{id} is an earlier Stack's, and has yet to go")),
        ),
        _ => Some(Reason::OutputsClash.because(format!(
            "{id} exists, and is not this Stack's; delete it, and it is made anew"
        ))),
    }
}

fn blank(stack: &Subject, id: &ObjectId) -> Object {
    let own = &stack.object;
    let owner = json!({
        "apiVersion": own.api_version(),
        "kind": "Stack",
        "name": own.name(),
        "uid": own.uid(),
        "controller": true,
        "blockOwnerDeletion": true,
    });
    let metadata = json!({"namespace": id.namespace, "name": id.name, "ownerReferences": [owner]});
    Object(json!({"apiVersion": "v1", "kind": id.kind.kind, "metadata": metadata}))
}
