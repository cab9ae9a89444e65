//! The cluster's capabilities, which decide which controllers of the controller manager run.

use serde::Deserialize;
use windlass_engine::Object;

use crate::api::field;

const BUILD: &str = "Build";
const DEPLOY: &str = "DeploymentConfig";
const REGISTRY: &str = "ImageRegistry";
const RETIRED: &str = "default-rolebindings";

/// Each controller, by name, and the capability that it serves.
const CONTROLLERS: [(&str, Option<&str>); 21] = [
    ("build", Some(BUILD)),
    ("build-config-change", Some(BUILD)),
    ("builder-rolebindings", Some(BUILD)),
    ("builder-serviceaccount", Some(BUILD)),
    (RETIRED, None),
    ("deployer", Some(DEPLOY)),
    ("deployer-rolebindings", Some(DEPLOY)),
    ("deployer-serviceaccount", Some(DEPLOY)),
    ("deploymentconfig", Some(DEPLOY)),
    ("image-import", None),
    ("image-puller-rolebindings", Some(REGISTRY)),
    ("image-signature-import", None),
    ("image-trigger", None),
    ("ingress-ip", None),
    ("ingress-to-route", None),
    ("origin-namespace", None),
    ("serviceaccount", None),
    ("serviceaccount-pull-secrets", Some(REGISTRY)),
    ("templateinstance", None),
    ("templateinstancefinalizer", None),
    ("unidling", None),
];

/// The optional features that the ClusterVersion knows and enables, and whether the image registry was removed.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Capabilities {
    #[serde(rename = "enabledCapabilities")]
    enabled: Vec<String>,
    #[serde(rename = "knownCapabilities")]
    known: Vec<String>,
    #[serde(skip)]
    is_registry_removed: bool,
}

impl Capabilities {
    /// From the ClusterVersion, and the image registry's ClusterOperator.
    pub fn of(version: &Object, registry: Option<&Object>) -> Result<Self, String> {
        let mut conditions = registry.into_iter().flat_map(Object::conditions);
        Ok(Self {
            is_registry_removed: conditions.next().is_some_and(|it| it.reason() == "Removed"),
            ..field(version, "/status/capabilities")?
        })
    }

    pub fn has(&self, capability: &str) -> bool {
        self.enabled.iter().any(|it| it == capability)
    }

    fn lacks(&self, capability: &str) -> bool {
        self.known.iter().any(|it| it == capability) && !self.has(capability)
    }

    /// A status that does not know the capability says nothing of it.
    pub fn is_registry_surely_off(&self) -> bool {
        self.is_registry_removed || self.lacks(REGISTRY)
    }

    /// Every controller, with `-` before those that are off.
    pub fn controllers(&self) -> Vec<String> {
        let runs = |it: &str| self.has(it) && !(it == REGISTRY && self.is_registry_removed);
        let spell = |(name, needs): (&str, Option<&str>)| {
            let is_on = name != RETIRED && needs.is_none_or(runs);
            format!("{}openshift.io/{name}", if is_on { "" } else { "-" })
        };
        CONTROLLERS.map(spell).into()
    }

    /// `*`, and those whose capability is known and not enabled.
    pub fn exceptions(&self) -> Vec<String> {
        let off = CONTROLLERS
            .iter()
            .filter(|it| it.0 == RETIRED || it.1.is_some_and(|it| self.lacks(it)));
        let off = off.map(|it| format!("-openshift.io/{}", it.0));
        ["*".to_owned()].into_iter().chain(off).collect()
    }
}
