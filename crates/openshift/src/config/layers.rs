//! The layers of a manager's `config.yaml`.

use serde_json::{Value, json};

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
    merge(&mut config, observed);
    if !overrides.is_null() {
        check(&config, overrides)?;
        merge(&mut config, overrides);
    }
    Ok(config.to_string())
}

fn check(config: &Value, overrides: &Value) -> Result<(), String> {
    const FIELD: &str = "spec.unsupportedConfigOverrides";
    let map = overrides
        .as_object()
        .ok_or(format!("{FIELD} must be a map"))?;
    for key in ["apiVersion", "kind"] {
        if let Some(other) = map.get(key).filter(|it| **it != config[key]) {
            return Err(format!(
                "{FIELD} has the {key} {other}, and not {}",
                config[key]
            ));
        }
    }
    Ok(())
}

/// Unlike in a merge patch, a null replaces.
fn merge(below: &mut Value, above: &Value) {
    match (below, above) {
        (Value::Object(below), Value::Object(above)) => {
            for (key, value) in above {
                merge(below.entry(key).or_insert(Value::Null), value);
            }
        }
        (below, above) => below.clone_from(above),
    }
}
