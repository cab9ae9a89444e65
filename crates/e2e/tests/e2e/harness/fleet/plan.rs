//! Plans, and what their status says.

use serde_json::{Value, json};

use super::{GROUP_VERSION, Machine, Release};
use crate::harness::{Object, cluster_scoped};

/// The one Plan that runs.
pub fn autopilot() -> Object {
    cluster_scoped(GROUP_VERSION, "Plan", "autopilot")
}

/// All have the same `id`, which must not confuse their runs.
pub fn plan(commands: &[Object]) -> Object {
    autopilot().with(json!({"spec": {"id": "upgrade", "timestamp": "now", "commands": commands}}))
}

/// A target that lists these machines.
pub fn named(machines: &[&Machine]) -> Value {
    let names = Vec::from_iter(machines.iter().map(|machine| &machine.name));
    json!({"discovery": {"static": {"nodes": names}}})
}

impl Release {
    fn source(&self) -> Object {
        let file = json!({"url": self.url, "sha256": self.sha256});
        let platforms = json!({"linux-amd64": file, "linux-arm64": file});
        Object(json!({"version": self.version, "platforms": platforms}))
    }

    /// The command that installs it.
    pub fn on(&self, targets: Value) -> Object {
        Object(json!({"k0supdate": self.source().with(json!({"targets": targets}))}))
    }

    pub fn on_workers(&self, workers: &[&Machine]) -> Object {
        self.on(json!({"workers": named(workers)}))
    }

    /// The command that delivers it as a bundle of images.
    pub fn as_bundle_for(&self, workers: &[&Machine]) -> Object {
        Object(json!({"airgapupdate": self.source().with(json!({"workers": named(workers)}))}))
    }
}

impl Object {
    /// A command whose workers go this many at once.
    pub fn at_once(&self, concurrent: usize) -> Self {
        let workers = json!({"limits": {"concurrent": concurrent}});
        self.with(json!({"k0supdate": {"targets": {"workers": workers}}}))
    }

    /// A Plan's command, or a signal's, that skips the version checks.
    pub fn forced(&self) -> Self {
        self.with(json!({"k0supdate": {"forceupdate": true}}))
    }

    pub fn option(&self, name: &str, value: &str) -> Self {
        self.annotated(&format!("windlass.dev/{name}"), value)
    }

    pub fn state(&self) -> &str {
        self.text("/status/state")
    }

    pub(super) fn is_final(&self) -> bool {
        !["", "Schedulable", "SchedulableWait"].contains(&self.state())
    }

    /// Those of all its commands.
    pub fn description(&self) -> String {
        let commands = self.list("/status/commands").iter();
        Vec::from_iter(commands.filter_map(|command| command["description"].as_str())).join("\n")
    }

    /// The states of the first command's `controllers` or `workers`.
    pub fn states_of(&self, role: &str) -> Vec<&str> {
        let targets = self.list(&format!("/status/commands/0/k0supdate/{role}"));
        (targets.iter().filter_map(|it| it["state"].as_str())).collect()
    }
}
