//! Turns what happens into logs, metrics and Kubernetes Events.

use std::{collections::HashMap, sync::Arc};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use parking_lot::Mutex;
use windlass_api::ComponentStatus;
use windlass_engine::controller::{Harness, Regarding, Severity};

use crate::{
    event::{Action, Event, Reporter},
    store::components,
};

/// The receiver of the reconcilers' events, which writes logs, metrics and Kubernetes Events.
#[derive(Clone)]
pub(super) struct EventRecorder {
    harness: Harness,
    uids: Arc<Mutex<HashMap<String, String>>>,
}

impl EventRecorder {
    pub fn new(harness: &Harness) -> Self {
        Self {
            harness: harness.clone(),
            uids: Arc::default(),
        }
    }

    /// Notes which object Events about a Component are about, or that it is gone.
    pub fn follow(&self, name: &str, uid: Option<&str>) {
        let mut uids = self.uids.lock();
        uids.remove(name);
        uids.extend(uid.map(|uid| (name.to_owned(), uid.to_owned())));
    }

    fn record(&self, component: &str, severity: Severity, reason: &str, note: &str) {
        match severity {
            Severity::Normal => tracing::info!(component, reason, "{note}"),
            Severity::Warning => tracing::warn!(component, reason, "{note}"),
        }
        let (resource, uid) = (components(), self.uids.lock().get(component).cloned());
        let regarding = Regarding {
            api_version: resource.kind.api_version(&resource.version),
            kind: resource.kind.kind.into_owned(),
            namespace: String::new(),
            name: component.to_owned(),
            uid: uid.unwrap_or_default(),
        };
        let recorder = &self.harness.recorder;
        recorder.record(regarding, severity, reason, note);
    }

    /// A reporter for the events of one Component.
    pub fn reporter(&self, component: &str) -> Reporter {
        let (recorder, component) = (self.clone(), component.to_owned());
        Reporter::new(move |event| recorder.handle(&component, event))
    }

    fn handle(&self, component: &str, event: Event) {
        match event {
            Event::Object {
                action: action @ (Action::Repaired | Action::Rolled),
                object,
                cause,
                ..
            } => {
                let note = format!("{}: {}", object.0, cause.unwrap_or_default());
                let mut reason = "RolledOut";
                if action == Action::Repaired {
                    self.harness.meter.repaired();
                    reason = "Repaired";
                }
                self.record(component, Severity::Normal, reason, &note);
            }
            Event::Object { action, object, .. } => {
                tracing::info!(component, ?action, object = %object.0, "wrote an object")
            }
            Event::Kept(remark) => {
                let note = format!("{}: {}", remark.object.0, remark.reason);
                self.record(component, Severity::Normal, "Kept", &note);
            }
            Event::Warning { message } => tracing::warn!(component, "{message}"),
            _ => {}
        }
    }

    /// Records that a Component has become ready, or has a new reason to be degraded.
    pub fn status_changed(
        &self,
        component: &str,
        before: &ComponentStatus,
        after: &ComponentStatus,
    ) {
        for (kind, severity) in [("Ready", Severity::Normal), ("Degraded", Severity::Warning)] {
            let is_news =
                |new: &&Condition| before.holds(kind).is_none_or(|it| it.reason != new.reason);
            if let Some(new) = after.holds(kind).filter(is_news) {
                self.record(component, severity, &new.reason, &new.message);
            }
        }
    }
}
