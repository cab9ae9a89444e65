//! Keeps a stack's outputs in the ConfigMaps and Secrets that are to hold them.

use base64::{Engine, engine::general_purpose::STANDARD};
use serde_json::{Value, json};
use windlass_engine::{
    Object, ObjectId, Resource, Result, cluster::Precondition, kinds, secret::Redactor,
};

use super::{object_cache::ObjectCache, stack_object::StackObject};
use crate::{
    api::{OutputsTarget, StoreKind},
    readiness::{Readiness, Reason},
    references,
    secrecy::{Outputs, store_of},
};

/// Tells what was made for outputs from whatever else a user made the Stack own.
const MARK: &str = "windlass.dev/outputs-of";

/// Writes the status's outputs and the `secret` ones, and gives the first obstacle if there is one.
pub(super) async fn publish(
    stack: &mut StackObject,
    secret: &Outputs,
    cache: &mut ObjectCache,
) -> Result<Option<Readiness>> {
    let (mut obstacle, mut kept) = (None, Vec::new());
    for (id, data) in contents(stack, secret) {
        let written = match data {
            Ok(data) => write(stack, &id, data, cache).await?,
            Err(missing) => Err(missing),
        };
        match written {
            Ok(version) if id.kind == kinds::SECRET && !secret.is_empty() => {
                stack.status.output_secrets.insert(id.name.clone(), version);
            }
            Ok(_) => {}
            Err(why) => obstacle = obstacle.or(Some(why)),
        }
        kept.push(id);
    }
    if obstacle.is_none() {
        remove_all_but(&kept, stack, cache).await?;
    }
    Ok(obstacle)
}

/// Each object to write, with its data or why it cannot have that.
fn contents(stack: &StackObject, secret: &Outputs) -> Vec<(ObjectId, Result<Outputs, Readiness>)> {
    let (own, public) = (&stack.object, &stack.status.outputs);
    let store = (!secret.is_empty()).then(|| (store_of(own), Ok(secret.clone())));
    let targets = references::targets(stack.api_group, own.name(), &stack.spec);
    let targets = targets.iter().map(|it| {
        let id = ObjectId::new(it.kind.kind(), own.namespace(), &it.name);
        (id, data(it, public, secret))
    });
    store.into_iter().chain(targets).collect()
}

pub(super) async fn remove_all_but(
    kept: &[ObjectId],
    stack: &StackObject,
    cache: &ObjectCache,
) -> Result<()> {
    let owner = &stack.object;
    for kind in [kinds::CONFIG_MAP, kinds::SECRET] {
        let metadata = cache.metadata(&kind, owner.namespace()).await?;
        let resource = Resource::built_in(kind);
        for live in metadata.owned_by(owner.uid()) {
            let is_ours = live.annotation(MARK).is_some()
                && live.controller().is_some_and(|it| it["uid"] == owner.uid());
            if is_ours && !live.is_terminating() && !kept.contains(&live.id()) {
                stack.cluster.delete(&resource, &live).await?;
            }
        }
    }
    Ok(())
}

/// Gives the resource version at which the object holds `data`.
async fn write(
    stack: &StackObject,
    id: &ObjectId,
    data: Outputs,
    cache: &mut ObjectCache,
) -> Result<Result<String, Readiness>> {
    let live = cache.read(id).await?;
    if let Some(obstacle) = live.as_ref().and_then(|live| conflict(stack, live)) {
        return Ok(Err(obstacle));
    }
    let mut desired = live.as_deref().cloned().unwrap_or_else(|| blank(stack, id));
    desired.set_annotation(MARK, stack.object.name());
    desired.remove(&["data"]);
    for (key, value) in data {
        match id.kind == kinds::SECRET {
            true => desired.set(&["data", &key], STANDARD.encode(value)),
            false => desired.set(&["data", &key], value),
        }
    }
    if live.as_deref() == Some(&desired) {
        return Ok(Ok(desired.resource_version().to_owned()));
    }
    let (cluster, resource) = (&stack.cluster, Resource::built_in(id.kind.clone()));
    let redactor = Redactor::of_secret(&desired);
    let written = match live {
        Some(_) => cluster.replace(&resource, &desired).await,
        None => {
            cluster
                .apply(&resource, desired, Precondition::Absent)
                .await
        }
    };
    let written = written.map_err(|error| redactor.redact_error(error))?;
    let version = written.resource_version().to_owned();
    cache.wrote(written).await?;
    Ok(Ok(version))
}

fn data(target: &OutputsTarget, public: &Outputs, secret: &Outputs) -> Result<Outputs, Readiness> {
    let mut allowed = public.clone();
    if target.kind == StoreKind::Secret {
        allowed.extend(secret.clone());
    }
    if target.keys.is_empty() {
        return Ok(allowed);
    }
    let entry = |(key, output): (&String, &String)| {
        match allowed.get(output) {
        Some(value) => Ok((key.clone(), value.clone())),
        None if secret.contains_key(output) => Err(Reason::OutputSecret.because(format!(
            "the output {output:?} may hold a parameter from a Secret, so no ConfigMap gets it; make outputsTo a Secret"
        ))),
        None => {
            let present = Vec::from_iter(public.keys().chain(secret.keys()));
            Err(Reason::OutputMissing.because(format!(
                "outputsTo names the output {output:?}, and the stack has {present:?}"
            )))
        }
    }
    };
    target.keys.iter().map(entry).collect()
}

fn conflict(stack: &StackObject, live: &Object) -> Option<Readiness> {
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

fn blank(stack: &StackObject, id: &ObjectId) -> Object {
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
