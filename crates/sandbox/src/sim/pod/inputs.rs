//! The ConfigMaps and Secrets that a pod cannot start without.

use std::{collections::HashSet, fmt, pin::pin};

use futures::{FutureExt, StreamExt};
use k8s_openapi::{
    NamespaceResourceScope,
    api::core::v1::{ConfigMap, Container, Pod, Secret, Volume},
};
use kube::{
    Api, Client, Resource, ResourceExt,
    core::PartialObjectMeta,
    runtime::watcher::{self, Event},
};
use tokio::sync::watch;

use crate::sim::driver::{self, Object, Wake};

/// The kind of an [`Input`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    ConfigMap,
    Secret,
}

/// A ConfigMap or a Secret, by name.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Input {
    pub kind: Kind,
    pub namespace: String,
    pub name: String,
}

impl fmt::Display for Input {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kind = match self.kind {
            Kind::ConfigMap => "configmap",
            Kind::Secret => "secret",
        };
        write!(f, "{kind} {:?}", self.name)
    }
}

/// A ConfigMap or a Secret that a pod needs, and how the pod uses it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RequiredInput {
    pub input: Input,
    /// The volume that mounts it. With none, it fills environment variables.
    pub volume: Option<String>,
}

/// The inputs that `pod` needs, in the order in which a kubelet would report them missing.
pub fn required_inputs(pod: &Pod) -> Vec<RequiredInput> {
    let Some(spec) = &pod.spec else {
        return Vec::new();
    };
    let mounted = spec.volumes.iter().flatten().flat_map(|volume| {
        in_volume(volume)
            .into_iter()
            .map(|reference| (reference, Some(&volume.name)))
    });
    let containers = spec
        .init_containers
        .iter()
        .flatten()
        .chain(&spec.containers);
    let in_env = containers
        .flat_map(in_environment)
        .map(|reference| (reference, None));
    mounted
        .chain(in_env)
        .filter(|((_, _, optional), _)| *optional != Some(true))
        .map(|((kind, name, _), volume)| RequiredInput {
            input: Input {
                kind,
                namespace: pod.namespace().unwrap_or_default(),
                name: name.clone(),
            },
            volume: volume.cloned(),
        })
        .collect()
}

/// A kind, a name, and whether it is optional.
type Reference<'a> = (Kind, &'a String, Option<bool>);

fn in_volume(volume: &Volume) -> Vec<Reference<'_>> {
    let mut found = Vec::new();
    found.extend(
        volume
            .config_map
            .iter()
            .map(|map| (Kind::ConfigMap, &map.name, map.optional)),
    );
    found.extend(
        volume.secret.iter().filter_map(|secret| {
            Some((Kind::Secret, secret.secret_name.as_ref()?, secret.optional))
        }),
    );
    for source in volume
        .projected
        .iter()
        .flat_map(|projected| projected.sources.iter().flatten())
    {
        found.extend(
            source
                .config_map
                .iter()
                .map(|map| (Kind::ConfigMap, &map.name, map.optional)),
        );
        found.extend(
            source
                .secret
                .iter()
                .map(|secret| (Kind::Secret, &secret.name, secret.optional)),
        );
    }
    found
}

fn in_environment(container: &Container) -> Vec<Reference<'_>> {
    let mut found = Vec::new();
    for source in container.env_from.iter().flatten() {
        found.extend(
            source
                .config_map_ref
                .iter()
                .map(|map| (Kind::ConfigMap, &map.name, map.optional)),
        );
        found.extend(
            source
                .secret_ref
                .iter()
                .map(|secret| (Kind::Secret, &secret.name, secret.optional)),
        );
    }
    for source in container
        .env
        .iter()
        .flatten()
        .filter_map(|variable| variable.value_from.as_ref())
    {
        found.extend(
            source
                .config_map_key_ref
                .iter()
                .map(|key| (Kind::ConfigMap, &key.name, key.optional)),
        );
        found.extend(
            source
                .secret_key_ref
                .iter()
                .map(|key| (Kind::Secret, &key.name, key.optional)),
        );
    }
    found
}

/// The names of all ConfigMaps and Secrets, kept by watch.
pub struct Inputs {
    client: Client,
    present: watch::Sender<HashSet<Input>>,
}

impl Inputs {
    pub fn watch(client: &Client) -> Self {
        let present = watch::Sender::default();
        tokio::spawn(mirror::<ConfigMap>(
            client.clone(),
            Kind::ConfigMap,
            present.clone(),
        ));
        tokio::spawn(mirror::<Secret>(
            client.clone(),
            Kind::Secret,
            present.clone(),
        ));
        Self {
            client: client.clone(),
            present,
        }
    }

    pub async fn first_missing(&self, pod: &Pod) -> kube::Result<Option<RequiredInput>> {
        for need in required_inputs(pod) {
            let seen = self.present.borrow().contains(&need.input);
            // The watch may lag, and a pod must not report an input missing that came before it.
            if !seen && !self.exists_now(&need.input).await? {
                return Ok(Some(need));
            }
        }
        Ok(None)
    }

    pub fn on_arrival(&self, input: Input) -> Wake {
        let mut present = self.present.subscribe();
        async move { drop(present.wait_for(|present| present.contains(&input)).await) }.boxed()
    }

    async fn exists_now(&self, input: &Input) -> kube::Result<bool> {
        match input.kind {
            Kind::ConfigMap => exists::<ConfigMap>(&self.client, input).await,
            Kind::Secret => exists::<Secret>(&self.client, input).await,
        }
    }
}

async fn exists<K>(client: &Client, input: &Input) -> kube::Result<bool>
where
    K: Object + Resource<Scope = NamespaceResourceScope>,
{
    // A volume may give any text as the name, but no object has such a name and no URL may.
    let is_name = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-' || c == '.';
    if !input.name.starts_with(char::is_alphanumeric) || !input.name.chars().all(is_name) {
        return Ok(false);
    }
    let api = Api::<K>::namespaced(client.clone(), &input.namespace);
    Ok(api.get_metadata_opt(&input.name).await?.is_some())
}

async fn mirror<K: Object>(client: Client, kind: Kind, present: watch::Sender<HashSet<Input>>) {
    let input = |object: PartialObjectMeta<K>| Input {
        kind,
        namespace: object.namespace().unwrap_or_default(),
        name: object.name_any(),
    };
    let mut events = pin!(driver::events(client, watcher::Config::default()));
    while let Some(event) = events.next().await {
        present.send_if_modified(|present| match event {
            Event::Apply(object) | Event::InitApply(object) => present.insert(input(object)),
            Event::Delete(object) => present.remove(&input(object)),
            Event::Init => {
                present.retain(|input| input.kind != kind);
                false
            }
            Event::InitDone => false,
        });
    }
}
