//! A Plan's options, which are annotations because k0s's spec has no fields for them.

use std::{fmt, str::FromStr, time::Duration};

use jiff::Timestamp;
use windlass_api::known_keys::mistakes;
use windlass_engine::{GoDuration, Object};

use crate::{
    signal::{Signal, Step},
    window::Window,
};

const PREFIX: &str = "windlass.dev/";
const NAMES: [&str; 11] = [
    "pause",
    "window",
    "soak",
    "health-gates",
    "drain",
    "drain-selector",
    "drain-unmanaged",
    "drain-timeout",
    "download-timeout",
    "node-timeout",
    "deadline",
];

/// A Plan's options. A malformed one has its default, and is among the faults.
#[derive(Clone, Debug)]
pub struct Options {
    pub(crate) is_paused: bool,
    pub(crate) window: Option<Window>,
    pub(crate) soak: Duration,
    pub(crate) health_gates: Vec<HealthGate>,
    pub(crate) drains: bool,
    pub(crate) drain_selector: String,
    /// Pods that no controller would make again are evicted too.
    pub(crate) drains_unmanaged: bool,
    drain_timeout: GoDuration,
    download_timeout: GoDuration,
    node_timeout: GoDuration,
    pub(crate) deadline: Option<GoDuration>,
    pub(crate) faults: Vec<String>,
}

/// A parser of a Plan's annotations, which collects the faults.
struct OptionReader<'a> {
    plan: &'a Object,
    faults: Vec<String>,
}

impl OptionReader<'_> {
    fn get<T: FromStr<Err: fmt::Display>>(&mut self, name: &str) -> Option<T> {
        let text = self.plan.annotation(&format!("{PREFIX}{name}"))?.trim();
        let fault = |why| format!("{PREFIX}{name} is malformed: {why}");
        text.parse()
            .map_err(|why| self.faults.push(fault(why)))
            .ok()
    }

    fn minutes(&mut self, name: &str, default: u64) -> GoDuration {
        (self.get(name)).unwrap_or(GoDuration(Duration::from_secs(default * 60)))
    }
}

impl Options {
    /// With no Plan, the defaults.
    pub fn of(plan: Option<&Object>) -> Self {
        let mut read = OptionReader {
            plan: plan.unwrap_or(&Object(serde_json::Value::Null)),
            faults: plan.map(Self::misspelt).unwrap_or_default(),
        };
        Self {
            is_paused: read.get("pause").unwrap_or(false),
            window: read.get("window"),
            soak: read.minutes("soak", 0).0,
            health_gates: read
                .get::<HealthGates>("health-gates")
                .unwrap_or_default()
                .0,
            drains: read.get("drain").unwrap_or(true),
            drain_selector: read.get("drain-selector").unwrap_or_default(),
            drains_unmanaged: read.get("drain-unmanaged").unwrap_or(false),
            drain_timeout: read.minutes("drain-timeout", 30),
            download_timeout: read.minutes("download-timeout", 390),
            node_timeout: read.minutes("node-timeout", 30),
            deadline: read.get("deadline"),
            faults: read.faults,
        }
    }

    /// Says which keys only look like options. A misspelt `window` would let nodes restart at any hour.
    pub(crate) fn misspelt(object: &Object) -> Vec<String> {
        // The value of a real option is judged when it is read.
        let is_option = |path: &[String]| matches!(path, [_, section, key] if section == "annotations" && Self::keys().any(|it| it == *key));
        let found = mistakes(object).into_iter();
        let found = found.filter(|it| !it.is_harmless && !is_option(&it.path));
        found.map(|it| it.message).collect()
    }

    /// The annotations that are options.
    pub(crate) fn keys() -> impl Iterator<Item = String> {
        NAMES.iter().map(|name| format!("{PREFIX}{name}"))
    }

    /// How long a node may stay at a step.
    pub(crate) fn limit(&self, step: Option<Step>) -> GoDuration {
        match step {
            Some(Step::Downloading) => self.download_timeout,
            Some(Step::Cordoning) => self.drain_timeout,
            _ => self.node_timeout,
        }
    }

    /// When a signal has stayed too long at its step. Times are cut to seconds, so one is added.
    pub(crate) fn due(&self, signal: &Signal) -> Timestamp {
        let since = signal.created().max(signal.step_started());
        let limit = self.limit(signal.step()).0 + Duration::from_secs(1);
        after(since.unwrap_or(Timestamp::UNIX_EPOCH), limit)
    }

    /// When an overdue signal is no longer waited for. By then the leader has ended it, if it can be.
    pub(crate) fn abandoned(&self, signal: &Signal) -> Timestamp {
        after(self.due(signal), Duration::from_secs(30))
    }

    /// Says that a signal is overdue, and why if that is known.
    pub(crate) fn overdue(&self, signal: &Signal, reason: &str) -> String {
        let limit = self.limit(signal.step());
        match (signal.step(), reason) {
            (None, _) => format!("no answer within {limit}; is its agent running?"),
            (Some(step), "") => format!("still at {step} after {limit}"),
            (Some(step), _) => format!("still at {step} after {limit}: {reason}"),
        }
    }
}

pub(crate) fn after(time: Timestamp, duration: Duration) -> Timestamp {
    time.checked_add(duration).unwrap_or(Timestamp::MAX)
}

/// An object that must be ready before a node starts.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct HealthGate {
    /// `KIND` or `KIND.GROUP`.
    pub kind: String,
    pub namespace: String,
    pub name: String,
}

impl fmt::Display for HealthGate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.namespace.as_str() {
            "" => write!(f, "{}/{}", self.kind, self.name),
            namespace => write!(f, "{}/{namespace}/{}", self.kind, self.name),
        }
    }
}

/// The value of the option `health-gates`: a list with commas.
#[derive(Default)]
struct HealthGates(Vec<HealthGate>);

impl FromStr for HealthGates {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let gate = |text: &str| {
            let parts = Vec::from_iter(text.split('/'));
            let (kind, namespace, name) = match parts[..] {
                [kind, name] if !parts.contains(&"") => (kind, "", name),
                [kind, namespace, name] if !parts.contains(&"") => (kind, namespace, name),
                _ => return Err(format!("{text:?} is not KIND/NAME or KIND/NAMESPACE/NAME")),
            };
            Ok(HealthGate {
                kind: kind.to_owned(),
                namespace: namespace.to_owned(),
                name: name.to_owned(),
            })
        };
        let listed = text.split(',').map(str::trim).filter(|it| !it.is_empty());
        listed.map(gate).collect::<Result<_, _>>().map(Self)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn with(name: &str, value: &str) -> Options {
        let annotations = json!({format!("{PREFIX}{name}"): value});
        Options::of(Some(&Object(
            json!({"metadata": {"annotations": annotations}}),
        )))
    }

    #[test]
    fn every_malformed_option_is_named() {
        // Only the API server knows what a selector is.
        for name in NAMES.iter().filter(|it| **it != "drain-selector") {
            let faults = with(name, "a//b").faults;
            assert!(
                matches!(&faults[..], [only] if only.contains(name)),
                "{name}"
            );
        }
    }

    #[test]
    fn a_misspelt_option_is_a_fault_and_a_real_one_is_known_to_blueprints() {
        let faults = with("windw", "22:00 6h").faults;
        assert!(
            faults
                .concat()
                .contains("did you mean windlass.dev/window?")
        );
        for key in Options::keys() {
            let plan = Object(json!({"metadata": {"annotations": {&key: "true"}}}));
            assert_eq!(mistakes(&plan), [], "{key}");
        }
    }

    #[test]
    fn health_gates_have_a_namespace_or_none() {
        let gates = with("health-gates", "Deployment.apps/a/b, Node/c,").health_gates;
        let printed = Vec::from_iter(gates.iter().map(HealthGate::to_string));
        assert_eq!(printed, ["Deployment.apps/a/b", "Node/c"]);
    }
}
