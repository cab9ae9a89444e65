//! The kind `ControlNode`: a machine of the control plane, which need not have a Node.

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Annotation on a ControlNode: `controller`, or [`WITH_KUBELET`].
pub const MODE_ANNOTATION: &str = "autopilot.k0sproject.io/mode";
/// The mode of a controller that has a Node to drain.
pub const WITH_KUBELET: &str = "controller+worker";
/// Annotation on a ControlNode: the port of its API server.
pub const API_PORT_ANNOTATION: &str = "windlass.dev/api-port";

/// It has no spec, and the CRD leaves this out.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema, CustomResource)]
#[kube(
    group = "autopilot.k0sproject.io",
    version = "v1beta2",
    kind = "ControlNode",
    status = "ControlNodeStatus",
    doc = "A controller, as its agent has registered it."
)]
pub struct NoSpec {}

/// What a controller runs, and where.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ControlNodeStatus {
    /// Its API server's InternalIP, and its Node's name as Hostname.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub addresses: Vec<Address>,
    /// The version that is running.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub k0s_version: String,
}

/// One address of a controller.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Address {
    /// InternalIP or Hostname.
    #[serde(rename = "type")]
    pub kind: String,
    /// The address or name.
    pub address: String,
}
