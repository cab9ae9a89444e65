//! The kind `Plan`, and its spec.

use std::collections::BTreeMap;

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use windlass_engine::{Object, ObjectId};

use super::{Phase, PlanStatus, plans};

/// The name of the one Plan that runs.
pub const PLAN_NAME: &str = "autopilot";
/// Holds a Plan while nodes are in flight.
pub const FINALIZER: &str = "windlass.dev/upgrade";

/// The one Plan that runs.
pub fn plan_id() -> ObjectId {
    ObjectId::new(plans().kind, "", PLAN_NAME)
}

/// What to install on which nodes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema, CustomResource)]
#[kube(
    group = "autopilot.k0sproject.io",
    version = "v1beta2",
    kind = "Plan",
    status = "PlanStatus",
    doc = "Upgrades nodes one after another. Only the Plan named autopilot runs.",
    printcolumn = r#"{"name":"State","type":"string","jsonPath":".status.state"}"#,
    printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#
)]
pub struct PlanSpec {
    /// Names the run in its signals.
    pub id: String,
    /// Free text. Change it to run a finished Plan again.
    pub timestamp: String,
    /// They run in order.
    pub commands: Vec<Command>,
}

impl PlanSpec {
    /// The spec of a live Plan.
    pub fn of(plan: &Object) -> Result<Self, String> {
        Self::deserialize(&plan.0["spec"]).map_err(|error| format!("spec is malformed: {error}"))
    }
}

/// One step of a Plan. With both fields, the bundle goes first.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Command {
    /// Replaces the nodes' binary, and restarts them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub k0supdate: Option<K0sUpdate>,
    /// Puts a bundle of images on the nodes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub airgapupdate: Option<AirgapUpdate>,
}

impl Command {
    /// The nodes of one phase, and the files for them.
    pub fn part(&self, phase: Phase) -> Option<(Option<&Target>, &Platforms)> {
        let (binary, bundle) = (self.k0supdate.as_ref(), self.airgapupdate.as_ref());
        match phase {
            Phase::Bundles => bundle.map(|it| (Some(&it.workers), &it.platforms)),
            Phase::Controllers => binary.map(|it| (it.targets.controllers.as_ref(), &it.platforms)),
            Phase::Workers => binary.map(|it| (it.targets.workers.as_ref(), &it.platforms)),
        }
    }
}

/// The file for each OS-ARCH.
pub type Platforms = BTreeMap<String, Download>;

/// A new binary.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct K0sUpdate {
    /// The version, exactly as the binary reports it.
    pub version: String,
    /// Skips the version checks, and restarts nodes that already have the version.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub forceupdate: Option<bool>,
    /// The file for each OS-ARCH, such as linux-amd64.
    pub platforms: Platforms,
    /// The nodes.
    pub targets: Targets,
}

impl K0sUpdate {
    /// Whether `forceupdate` is set.
    pub fn is_forced(&self) -> bool {
        self.forceupdate == Some(true)
    }
}

/// A bundle of images.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct AirgapUpdate {
    /// The bundle's version.
    pub version: String,
    /// The file for each OS-ARCH, such as linux-amd64.
    pub platforms: Platforms,
    /// The Nodes, which may be controllers too.
    pub workers: Target,
}

/// A file on a server.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Download {
    /// An http or https URL.
    pub url: String,
    /// The file's SHA-256, in hex.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sha256: Option<String>,
}

/// The nodes of each role.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Targets {
    /// ControlNodes. They go first, one at a time.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub controllers: Option<Target>,
    /// Nodes. Those of machines that have a ControlNode are left out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub workers: Option<Target>,
}

/// Some nodes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Target {
    /// Which.
    pub discovery: Discovery,
    /// How many at once.
    #[serde(default)]
    pub limits: Limits,
}

/// Which nodes. With neither field, none.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Discovery {
    /// By name. It wins over the selector.
    #[serde(rename = "static", skip_serializing_if = "Option::is_none")]
    pub named: Option<Static>,
    /// By labels and fields. An empty one selects all.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub selector: Option<Selector>,
}

/// Nodes by name.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Static {
    /// The names.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub nodes: Option<Vec<String>>,
}

/// Nodes that match both selectors.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Selector {
    /// A label selector, as kubectl takes it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub labels: Option<String>,
    /// A field selector on metadata.name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fields: Option<String>,
}

/// How many nodes at once.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Limits {
    /// For workers. Controllers always go one at a time.
    pub concurrent: i64,
}

impl Default for Limits {
    fn default() -> Self {
        Self { concurrent: 1 }
    }
}
