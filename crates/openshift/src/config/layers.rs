//! Builds a manager's `config.yaml` from the defaults, the observed config and the user's overrides.

use serde_json::{Value, json};
use windlass_engine::object::deep_merge;

use super::Capabilities;
use crate::manager::Manager;

/// The file's text, or what is wrong with the overrides.
pub fn layered(
    manager: Manager,
    capabilities: &Capabilities,
    observed: &Value,
    overrides: &Value,
) -> Result<String, String> {
    let mut config = json!({
        "apiVersion": "openshiftcontrolplane.config.openshift.io/v1",
        "kind": "OpenShiftControllerManagerConfig",
        "leaderElection": {"name": manager.pick("openshift-master-controllers", "openshift-route-controllers")},
    });
    if manager == Manager::Main {
        config["controllers"] = json!(capabilities.exceptions());
    }
    deep_merge(&mut config, observed);
    if !overrides.is_null() {
        check(&config, overrides)?;
        deep_merge(&mut config, overrides);
    }
    Ok(config.to_string())
}

fn check(config: &Value, overrides: &Value) -> Result<(), String> {
    const FIELD: &str = "spec.unsupportedConfigOverrides";
    if !overrides.is_object() {
        return Err(format!("{FIELD} must be a map"));
    }
    for key in ["apiVersion", "kind"] {
        let expected = &config[key];
        if let Some(other) = overrides.get(key).filter(|it| *it != expected) {
            return Err(format!("{FIELD} has the {key} {other}, and not {expected}"));
        }
    }
    Ok(())
}
