//! The sandbox's pods run no containers, so its operator is a local process.

use std::{env, path::Path, process::Command};

use windlass_component::names::SYSTEM_NAMESPACE;
use windlass_sandbox::{ControlPlane, Result};

use super::{Controllers, OPERATOR, access, namespace};

pub const NOTE: &str =
    "The sandbox's own operator is a local process, and runs until `sandbox down`";

/// Runs `program` as the operator, with no rights but those that `install` grants.
pub async fn start_operator(plane: &ControlPlane, program: &Path) -> Result<()> {
    plane.create(&namespace().0).await?;
    for mut object in access::objects(&Controllers::all()) {
        // `install` adopts it, and `uninstall` must not take it from under the process.
        object.set_annotation("windlass.dev/prune", "disabled");
        plane.create(&object.0).await?;
    }
    let kubeconfig = plane.kubeconfig_of(SYSTEM_NAMESPACE, OPERATOR).await?;
    let mut operator = Command::new(program);
    // The user's proxy settings and credentials are not meant for it.
    let kept = env::vars_os().filter(|(name, _)| name == "WINDLASS_LOG");
    operator.env_clear().envs(kept);
    operator
        .args(["operator", "--kubeconfig"])
        .arg(kubeconfig)
        .arg("--metrics-bind-address=127.0.0.1:0")
        .arg("--health-probe-bind-address=127.0.0.1:0");
    plane.supervise("operator", operator)
}
