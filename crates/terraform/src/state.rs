//! Reads the parts of a state file that Windlass's decisions depend on.

use std::{collections::BTreeMap, path::Path};

use serde::Deserialize;
use serde_json::{Value, json};

use crate::{Cause, Output, files};

/// A Terraform state. It has no `Debug`, as it holds secrets.
#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct State {
    version: u64,
    pub lineage: String,
    pub serial: u64,
    pub outputs: BTreeMap<String, Output>,
    resources: Vec<Value>,
    encrypted_data: Option<serde::de::IgnoredAny>,
    /// The document as it was read.
    #[serde(skip)]
    pub text: Vec<u8>,
}

impl State {
    /// Parses a state. Empty text is how Terraform says that there is none.
    pub fn parse(text: Vec<u8>) -> Result<Option<Self>, String> {
        if text.trim_ascii().is_empty() {
            return Ok(None);
        }
        // The parser's own message may quote a value.
        let state: Self = serde_json::from_slice(&text)
            .map_err(|error| format!("it is damaged at line {}", error.line()))?;
        if state.version != 4 && !state.is_encrypted() {
            return Err("it is not a state of version 4".to_owned());
        }
        Ok(Some(Self { text, ..state }))
    }

    pub fn read(path: &Path) -> Result<Option<Self>, Cause> {
        let unreadable = |why| Cause::UnreadableState(format!("{}: {why}", path.display()));
        let Some(text) = files::read(path)? else {
            return Ok(None);
        };
        let state = Self::parse(text).map_err(unreadable)?;
        // A killed first run leaves an empty file too, but no backup beside it.
        if state.is_none() && files::exists(&files::with_suffix(path, ".backup"))? {
            let why = "it is empty but has a backup; restore that, or remove both";
            return Err(unreadable(why.to_owned()));
        }
        Ok(state)
    }

    /// Whether OpenTofu has encrypted the state. Only OpenTofu can then read it.
    pub fn is_encrypted(&self) -> bool {
        self.encrypted_data.is_some()
    }

    pub fn has_resources(&self) -> bool {
        let has_none = |it: &Value| it["instances"].as_array().is_some_and(Vec::is_empty);
        self.is_encrypted() || !self.resources.iter().all(has_none)
    }

    pub fn is_blank(&self) -> bool {
        !self.has_resources() && self.outputs.is_empty()
    }

    /// Whether it is more than the empty state that `init` stores in the `kubernetes` backend.
    pub fn has_been_used(&self) -> bool {
        !self.is_blank() || self.serial > 1
    }

    /// Whether two states have the same resources and outputs. Lineage and serial are ignored, because a backend
    /// assigns new ones to the first state that it stores.
    pub fn has_content_of(&self, other: &Self) -> bool {
        let is_known = !self.is_encrypted() && !other.is_encrypted();
        is_known && self.instances() == other.instances() && self.outputs == other.outputs
    }

    /// Each instance's values by its address, without the fields that differ between versions of Terraform.
    fn instances(&self) -> BTreeMap<String, [&Value; 3]> {
        let mut found = BTreeMap::new();
        for resource in &self.resources {
            let name = ["module", "mode", "type", "name"].map(|key| &resource[key]);
            for it in resource["instances"].as_array().into_iter().flatten() {
                let address = json!([name, it["index_key"], it["deposed"]]).to_string();
                let values = ["status", "attributes", "attributes_flat"].map(|key| &it[key]);
                found.insert(address, values);
            }
        }
        found
    }

    /// The addresses of the managed resources, without the keys of their instances, which may be secret.
    pub fn addresses(&self) -> Vec<String> {
        let is_managed = |it: &&Value| it["mode"] == "managed" && it["instances"][0].is_object();
        let address = |it: &Value| {
            let parts = ["module", "type", "name"].map(|key| it[key].as_str());
            Vec::from_iter(parts.into_iter().flatten()).join(".")
        };
        let managed = self.resources.iter().filter(is_managed);
        managed.map(address).collect()
    }

    /// The lineage and serial, which together identify this revision.
    pub fn revision(&self) -> String {
        format!("{} {}", self.lineage, self.serial)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn content_is_addresses_and_values() {
        let state = |instance: Value| {
            let state =
                json!({"version": 4, "resources": [{"name": "a", "instances": [instance]}]});
            State::parse(state.to_string().into()).unwrap().unwrap()
        };
        for (instance, is_same) in [
            (
                json!({"attributes": {"id": 1}, "sensitive_attributes": []}),
                true,
            ),
            (json!({"attributes": {"id": 2}}), false),
            (json!({"attributes": {"id": 1}, "index_key": 0}), false),
            (json!({"attributes": {"id": 1}, "status": "tainted"}), false),
        ] {
            let original = state(json!({"attributes": {"id": 1}}));
            assert_eq!(original.has_content_of(&state(instance)), is_same);
        }
    }

    #[test]
    fn unreadable_is_never_empty() {
        for (text, has_resources) in [
            ("\n", Some(false)),
            (r#"{"version":4,"resources":[]}"#, Some(false)),
            (
                r#"{"version":4,"resources":[{"instances":[]}]}"#,
                Some(false),
            ),
            (
                r#"{"version":4,"resources":[{"instances":[{}]}]}"#,
                Some(true),
            ),
            (r#"{"encrypted_data":"x"}"#, Some(true)),
            (r#"{"version":4,"resources":[{"inst"#, None),
            (r#"{"version":4,"resources":"hunter2"}"#, None),
            (r#"{"version":3,"modules":[]}"#, None),
            ("{}", None),
        ] {
            let state = State::parse(text.into());
            let state = state.inspect_err(|why| assert!(!why.contains("hunter2")));
            let found = state.map(|it| it.is_some_and(|it| it.has_resources()));
            assert_eq!(found.ok(), has_resources, "{text}");
        }
    }
}
