//! Resolves a Stack's template and parameters from the ConfigMaps, Secrets and Stacks that it names.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use windlass_engine::{
    Object, ObjectId, Result, kinds, object::text, system::watched_key, watch::Observer,
};

use super::{
    environment,
    object_cache::{ObjectCache, entries},
    secret_outputs,
    stack_object::StackObject,
};
use crate::{
    ApiGroup, Settings,
    inputs::{Inputs, Referenced},
    readiness::{Readiness, Reason},
    references, relations,
    secrecy::{Outputs, SecretValues},
};

/// The desired state of a stack, with the Stack's references resolved.
pub(super) struct Desired {
    /// The inputs and their digest, or why there are none.
    pub inputs: Result<(Inputs, String), Readiness>,
    /// The version of each source that they are from.
    pub observed: BTreeMap<String, String>,
    pub secret_values: SecretValues,
}

impl Desired {
    pub fn inputs(&self) -> Option<&Inputs> {
        self.inputs.as_ref().ok().map(|(inputs, _)| inputs)
    }

    pub fn digest(&self) -> Result<&str, &Readiness> {
        self.inputs.as_ref().map(|(_, digest)| digest.as_str())
    }
}

/// The objects that one Stack refers to, as they were read.
struct Sources<'a> {
    stack: &'a StackObject,
    read: HashMap<ObjectId, Option<Arc<Object>>>,
    /// Those of each Stack in `read`, unless they are not written yet.
    secret_outputs: HashMap<ObjectId, Outputs>,
}

pub(super) async fn resolve(
    stack: &StackObject,
    settings: &Settings,
    observer: &Observer,
    cache: &mut ObjectCache,
) -> Result<Desired> {
    let (mut read, mut secret_outputs) = (HashMap::new(), HashMap::new());
    for id in references::reads(&stack.object) {
        let source = match id.kind == stack.api_group.kind() {
            true => stack.peers.get(&id),
            false => cache.read(&id).await?,
        };
        if let Some(other) = source.as_ref().filter(|it| ApiGroup::of(it).is_some()) {
            let outputs = secret_outputs::read(other, cache).await?;
            secret_outputs.extend(outputs.map(|it| (id.clone(), it)));
        }
        read.insert(id, source);
    }
    let reads_secrets = read.keys().any(|it| it.kind == kinds::SECRET)
        || secret_outputs.values().any(|it| !it.is_empty());
    let key = match reads_secrets {
        true => Some(watched_key(observer).await?),
        false => None,
    };
    let mut tags = environment::config(observer, settings).await?.tags;
    tags.extend(settings.tags.clone());
    let versions = read.iter().map(|(id, it)| (id.clone(), it.as_deref()));
    let observed = relations::observed(&stack.object, versions);
    let sources = Sources {
        stack,
        read,
        secret_outputs,
    };
    let inputs = sources.referenced().and_then(|referenced| {
        let inputs = Inputs::merge(&stack.spec, referenced, &tags, &settings.capabilities);
        let inputs = inputs.map_err(|violation| Reason::InvalidSpec.because(violation))?;
        let digest = inputs.digest(key.as_ref());
        Ok((inputs, digest))
    });
    Ok(Desired {
        inputs,
        observed,
        secret_values: sources.secret_values(),
    })
}

fn not_ready(message: String) -> Readiness {
    Reason::SourceNotReady.because(message)
}

impl Sources<'_> {
    fn referenced(&self) -> Result<Referenced, Readiness> {
        let (spec, namespace) = (&self.stack.spec, self.stack.object.namespace());
        let mut referenced = Referenced::default();
        if let Some(source) = &spec.template_from {
            let id = ObjectId::new(source.kind.kind(), namespace, &source.name);
            referenced.template = value(&id, &self.values(&id, false)?, &source.key, false)?;
        }
        for source in &spec.parameters_from {
            let id = ObjectId::new(
                source.kind.kind(self.stack.api_group),
                namespace,
                &source.name,
            );
            let values = self.values(&id, source.optional)?;
            let all = values.keys().filter(|_| source.keys.is_empty());
            for (parameter, key) in source.keys.iter().chain(all.map(|it| (it, it))) {
                if let Some(value) = value(&id, &values, key, source.optional)? {
                    referenced.parameters.insert(parameter.clone(), value);
                }
            }
        }
        Ok(referenced)
    }

    /// Those that can be read, even if another source is not ready.
    fn secret_values(&self) -> SecretValues {
        let (mut secrets, stack) = (SecretValues::default(), self.stack);
        let namespace = stack.object.namespace();
        for source in &stack.spec.parameters_from {
            let id = ObjectId::new(source.kind.kind(stack.api_group), namespace, &source.name);
            let withheld = self.secret_outputs.get(&id);
            for (key, value) in self.values(&id, true).unwrap_or_default() {
                let is_passed = source.keys.is_empty() || source.keys.values().any(|it| *it == key);
                let is_secret =
                    id.kind == kinds::SECRET || withheld.is_some_and(|it| it.contains_key(&key));
                if let Some(value) = value.filter(|_| is_passed && is_secret) {
                    secrets.add(&value);
                }
            }
        }
        secrets
    }

    fn values(&self, id: &ObjectId, is_optional: bool) -> Result<Values, Readiness> {
        match self.read.get(id).and_then(Option::as_deref) {
            None if is_optional => Ok(Values::new()),
            None => Err(not_ready(format!("{id} does not exist"))),
            Some(source) if source.uid() == self.stack.object.uid() => {
                Err(Reason::InvalidSpec.because("a Stack cannot read its own outputs"))
            }
            Some(source) if ApiGroup::of(source).is_some() => {
                outputs_of(source, self.secret_outputs.get(id))
            }
            Some(source) => Ok(entries(source)
                .map(|(key, value)| (key.clone(), value))
                .collect()),
        }
    }
}

/// The keys of a source, each with its value, which is `None` if it is not text.
type Values = BTreeMap<String, Option<String>>;

fn value(
    id: &ObjectId,
    values: &Values,
    key: &str,
    is_optional: bool,
) -> Result<Option<String>, Readiness> {
    match values.get(key) {
        Some(Some(value)) => Ok(Some(value.clone())),
        Some(None) => {
            Err(Reason::InvalidSpec.because(format!("{key:?} in {id} is not UTF-8 text")))
        }
        None if is_optional => Ok(None),
        None => Err(not_ready(format!("{id} has no {key:?}"))),
    }
}

fn outputs_of(source: &Object, secret: Option<&Outputs>) -> Result<Values, Readiness> {
    let ready = source.condition("Ready");
    let is_ready =
        ready.is_some_and(|it| it.is_true() && it.observed_generation() == source.generation());
    let id = source.id();
    if source.is_terminating() {
        return Err(not_ready(format!("{id} is being deleted")));
    }
    let Some(secret) = secret.filter(|_| is_ready) else {
        return Err(not_ready(format!("{id} is not ready")));
    };
    let public = source.0["status"]["outputs"].as_object().into_iter();
    let public = (public.flatten()).map(|(key, value)| (key.clone(), text(value).to_owned()));
    let all = public.chain(secret.clone());
    Ok(all.map(|(key, value)| (key, Some(value))).collect())
}
