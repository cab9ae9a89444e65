//! One AuthProxyWorkload, parsed once.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::{Value, json};
use windlass_engine::{GroupKind, Object, digest::sha256_hex, object::list};

use crate::{
    api::{ContainerSpec, ProxySpec, RolloutStrategy},
    inject::Sidecar,
    names,
};

/// An AuthProxyWorkload, with all that does not depend on a pod worked out.
#[derive(Clone, Debug)]
pub struct Proxy {
    /// The object as it is stored.
    pub object: Arc<Object>,
    pub spec: ProxySpec,
    pub sidecar: Sidecar,
    /// The kind that it selects, if that is supported.
    pub kind: Option<GroupKind>,
    pub container_name: String,
    /// A digest of the settings that reach a pod, without the default image and allocated ports.
    pub digest: String,
}

impl Proxy {
    /// Parses the spec. One that parses may still have [`errors`](crate::validation::errors).
    pub fn read(object: Arc<Object>) -> Result<Self, String> {
        let spec = read_spec(&object)?;
        let sidecar = Sidecar::of(&spec);
        Ok(Self {
            kind: spec.workload_selector.group_kind(),
            container_name: names::container(object.namespace(), object.name()),
            digest: sha256_hex(json!(sidecar).to_string().as_bytes())[..16].to_owned(),
            sidecar,
            spec,
            object,
        })
    }

    /// The AuthProxyWorkload's name.
    pub fn name(&self) -> &str {
        self.object.name()
    }

    /// Whether it selects that very object, whatever its owners and even while being deleted.
    pub fn selects(&self, candidate: &Object) -> bool {
        self.kind.as_ref().is_some_and(|kind| candidate.is(kind))
            && self.spec.workload_selector.matches(candidate)
            && candidate.namespace() == self.object.namespace()
    }

    /// Whether only new pods change.
    pub fn is_manual(&self) -> bool {
        self.spec.rollout_strategy() == RolloutStrategy::None
    }

    /// Whether its container runs the operator's default image.
    pub fn has_default_image(&self) -> bool {
        (self.settings()).is_none_or(|it| it.image.is_empty() && it.container.is_none())
    }

    /// Whether the pod has its container, current or not.
    pub fn is_carried_by(&self, pod: &Object) -> bool {
        let spec = &pod.0["spec"];
        (list(&spec["initContainers"]).iter())
            .chain(list(&spec["containers"]))
            .any(|it| it["name"] == self.container_name)
    }

    /// The original's annotation on pods and templates.
    pub fn stamp_key(&self) -> String {
        format!("cloudsql.cloud.google.com/{}", self.name())
    }

    /// The value of that annotation.
    pub fn stamp(&self, default_image: &str) -> String {
        let generation = self.object.generation().unwrap_or_default();
        let has_image = self.settings().is_some_and(|it| !it.image.is_empty());
        let image = if has_image { "" } else { default_image };
        match self.object.text("/metadata/deletionTimestamp") {
            "" => format!("{generation},{image}"),
            time => format!("{generation}-deleted-{time},{image}"),
        }
    }

    /// The annotation that holds the [`digest`](Self::digest) that a pod was made with.
    pub fn digest_key(&self) -> String {
        format!("authproxy.windlass.dev/{}", self.name())
    }

    fn settings(&self) -> Option<&ContainerSpec> {
        self.spec.auth_proxy_container.as_ref()
    }
}

pub(crate) fn read_spec(object: &Object) -> Result<ProxySpec, String> {
    match &object.0["spec"] {
        Value::Null => Ok(ProxySpec::default()),
        spec => ProxySpec::deserialize(spec).map_err(|error| error.to_string()),
    }
}

impl ProxySpec {
    pub(crate) fn rollout_strategy(&self) -> RolloutStrategy {
        let settings = self.auth_proxy_container.as_ref();
        settings.map(|it| it.rollout_strategy).unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;
    use crate::samples::*;

    #[test]
    fn the_stamp_is_the_originals() {
        let (own_image, time) = (settings(json!({"image": "own:1"})), "2031-04-05T06:07:08Z");
        for (patch, deleted, expected) in [
            (json!({}), None, "1,default:2"),
            (settings(json!({"container": {}})), None, "1,default:2"),
            (own_image.clone(), None, "1,"),
            (
                json!({}),
                Some(time),
                "1-deleted-2031-04-05T06:07:08Z,default:2",
            ),
            (own_image, Some(time), "1-deleted-2031-04-05T06:07:08Z,"),
        ] {
            let mut object = declared("db", patch);
            object.set(&["metadata", "deletionTimestamp"], deleted);
            let proxy = read(object);
            assert_eq!(proxy.stamp_key(), "cloudsql.cloud.google.com/db");
            assert_eq!(proxy.stamp("default:2"), expected);
        }
    }

    #[test]
    fn digests_stay_as_they_are_or_an_upgrade_restarts_every_pod() {
        let digests = [
            json!({}),
            settings(json!({"container": {"image": "own:1"}})),
        ];
        let digests = digests.map(|patch| proxy("db", patch).digest);
        assert_eq!(digests, ["4988c26d543d110e", "2dbcc5c4e21a0b54"]);
        let hashed = json!(proxy("db", json!({})).sidecar).to_string();
        assert!(!hashed.contains("USER_AGENT"), "{hashed}");
    }

    #[test]
    fn whatever_reaches_a_pod_changes_the_digest() {
        let patches = [
            json!({}),
            instances(json!([{"port": 7000}])),
            instances(json!([{"port": 7000, "psc": false}])),
            instances(json!([{"port": 7000, "hostEnvName": "H"}])),
            instances(json!([{"unixSocketPath": "/run/sql"}])),
            settings(json!({"image": "own:1"})),
            settings(json!({"container": {"image": "own:1"}})),
            settings(json!({"resources": {}})),
            settings(json!({"securityContext": {}})),
            settings(json!({"telemetry": {"httpPort": 8100}})),
            settings(json!({"adminServer": {"port": 8100}})),
            settings(json!({"maxSigtermDelay": 40})),
        ];
        let digests = BTreeSet::from_iter(patches.iter().map(|it| proxy("db", it.clone()).digest));
        assert_eq!(digests.len(), patches.len());
    }
}
