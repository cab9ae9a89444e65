//! The annotations through which a leader and a node talk.

use std::sync::atomic::{AtomicUsize, Ordering};

use jiff::Timestamp;
use serde_json::{Value, json};

use super::{Machine, Release};
use crate::harness::Object;

pub const VERSION: &str = "k0sproject.io/autopilot-signal-version";
pub const DATA: &str = "k0sproject.io/autopilot-signal-data";
const NOTE: &str = "windlass.dev/signal-note";

/// Whole seconds, which is all that k0s writes.
pub(super) fn time() -> String {
    format!("{:.0}", Timestamp::now())
}

pub(super) fn micro_time() -> String {
    format!("{:.6}", Timestamp::now())
}

impl Object {
    fn annotation(&self, key: &str) -> &str {
        self["metadata"]["annotations"][key].as_str().unwrap_or("")
    }

    /// Null if it has none.
    pub fn signal(&self) -> Self {
        Self(serde_json::from_str(self.annotation(DATA)).unwrap_or_default())
    }

    /// The status of its signal: `Sent` while that has none, and empty with no signal.
    pub fn step(&self) -> String {
        let signal = self.signal();
        match signal.text("/status/status") {
            "" if !signal.is_null() => "Sent".into(),
            step => step.into(),
        }
    }

    pub fn is_in_flight(&self) -> bool {
        !["", "Completed", "Failed", "FailedDownload"].contains(&&*self.step())
    }

    pub fn is_cordoned(&self) -> bool {
        self["spec"]["unschedulable"] == true
    }
}

impl Release {
    /// The command of a signal that installs it.
    pub fn order(&self) -> Object {
        let update = json!({"url": self.url, "version": self.version, "sha256": self.sha256});
        Object(json!({"id": 0, "k0supdate": update}))
    }

    pub fn bundle_order(&self) -> Object {
        Object(json!({"id": 0, "airgapupdate": self.order()["k0supdate"]}))
    }
}

impl Machine {
    pub fn step(&self) -> String {
        self.cluster.get(&self.target()).step()
    }

    /// Waits until its signal is at this step, and fails at once if the signal has failed instead.
    #[track_caller]
    pub fn until_step(&self, step: &str) -> Object {
        let has_come = |it: &Object| it.step() == step || it.step().starts_with("Failed");
        let target = self.cluster.until(&self.target(), has_come);
        assert_eq!(target.step(), step, "{}", target.annotation(NOTE));
        target
    }

    /// Sends a command as part of a Plan of its own.
    pub fn send(&self, command: &Object) {
        static PLANS: AtomicUsize = AtomicUsize::new(0);
        let plan = format!("plan{}", PLANS.fetch_add(1, Ordering::Relaxed));
        self.send_for(&plan, command);
    }

    pub fn send_for(&self, plan: &str, command: &Object) {
        self.write_signal(&json!({"planId": plan, "created": time(), "command": command}));
    }

    /// Moves its signal on.
    pub fn advance(&self, step: &str) {
        let status = json!({"status": {"status": step, "timestamp": time()}});
        self.write_signal(&self.cluster.get(&self.target()).signal().with(status));
    }

    fn write_signal(&self, signal: &Value) {
        self.annotate(json!({VERSION: "v2", DATA: signal.to_string()}));
    }

    pub fn annotate(&self, annotations: Value) {
        let patch = json!({"metadata": {"annotations": annotations}});
        self.cluster.patch(&self.target(), patch);
    }

    /// The reason that is given beside its signal has all of `words`, in any case.
    #[track_caller]
    pub fn assert_explains(&self, words: &[&str]) {
        let target = self.cluster.get(&self.target());
        let note = target.annotation(NOTE);
        assert!(mentions(note, words), "{note:?} lacks some of {words:?}");
    }
}

pub(super) fn mentions(text: &str, words: &[&str]) -> bool {
    let text = text.to_lowercase();
    words.iter().all(|word| text.contains(&word.to_lowercase()))
}
