//! The kind `UpdateConfig`, which says where to look for new versions, and when.

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Target, Targets};

/// k0s's finalizer of an UpdateConfig.
pub const UPDATE_FINALIZER: &str = "updateconfig.autopilot.k0sproject.io";
/// The server of an UpdateConfig that names none.
pub const DEFAULT_SERVER: &str = "https://updates.k0sproject.io";

/// Where to look for new versions, and when.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema, CustomResource)]
#[kube(
    group = "autopilot.k0sproject.io",
    version = "v1beta2",
    kind = "UpdateConfig",
    doc = "Writes the Plan whenever a channel has a newer version."
)]
#[serde(rename_all = "camelCase")]
pub struct UpdateSpec {
    /// The channel.
    #[serde(default = "stable")]
    pub channel: String,
    /// The server's URL.
    #[serde(default = "k0s_server")]
    pub update_server: String,
    /// When to look.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub upgrade_strategy: Option<Strategy>,
    /// What the Plan is to do. Without it, every node gets the binary.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub plan_spec: Option<PlanTemplate>,
}

fn stable() -> String {
    "stable".to_owned()
}

fn k0s_server() -> String {
    DEFAULT_SERVER.to_owned()
}

/// When to look.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Strategy {
    /// periodic or cron.
    #[serde(rename = "type", skip_serializing_if = "Option::is_none")]
    pub kind: Option<StrategyType>,
    /// The schedule of the type cron, with seconds first; @hourly by default.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cron: Option<String>,
    /// The window of the type periodic.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub periodic: Option<Periodic>,
}

/// The two protocols of an update server.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum StrategyType {
    /// Reads the channel's index every few minutes.
    Periodic,
    /// Asks on a schedule.
    Cron,
}

/// When a Plan may be written.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Periodic {
    /// The days on which it opens, such as Monday. None stands for all.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub days: Option<Vec<String>>,
    /// HH:MM, in the operator's time zone.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub start_time: Option<String>,
    /// A duration, such as 2h.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub length: Option<String>,
}

/// A Plan without its version and files.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PlanTemplate {
    /// They run in order.
    pub commands: Vec<CommandTemplate>,
}

/// One step of the Plan.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct CommandTemplate {
    /// Replaces the nodes' binary.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub k0supdate: Option<K0sTemplate>,
    /// Puts the bundle of images on the nodes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub airgapupdate: Option<AirgapTemplate>,
}

/// Who gets the binary.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct K0sTemplate {
    /// Skips the version checks.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub forceupdate: Option<bool>,
    /// The nodes.
    pub targets: Targets,
}

/// Who gets the bundle.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct AirgapTemplate {
    /// The Nodes.
    pub workers: Target,
}
