//! Kubernetes Events, written in the background.

use std::collections::VecDeque;

use jiff::Timestamp;
use serde_json::json;
use tokio::sync::mpsc;

use crate::{
    Cluster, GroupKind, Object, Resource, Result,
    cluster::{FIELD_MANAGER, Patch, Precondition},
};

const EVENT: GroupKind = GroupKind::known("", "Event");
/// Events that may wait to be written. More are dropped.
const QUEUE: usize = 1024;
/// Events that are remembered, so that a repeat raises a count.
const REMEMBERED: usize = 256;
const NOTE_BYTES: usize = 1024;
/// Leaves room for a suffix within the 253 bytes of a name.
const NAME_BYTES: usize = 230;

/// The object that an Event is about.
#[derive(Clone, Debug, PartialEq)]
pub struct Regarding {
    /// Its group and version.
    pub api_version: String,
    /// Its kind.
    pub kind: String,
    /// Its namespace. If it has none, the Event goes in `default`.
    pub namespace: String,
    /// Its name.
    pub name: String,
    /// Its UID.
    pub uid: String,
}

impl Regarding {
    /// A live object.
    pub fn object(object: &Object) -> Self {
        Self {
            api_version: object.api_version().to_owned(),
            kind: object.kind_parts().1.to_owned(),
            namespace: object.namespace().to_owned(),
            name: object.name().to_owned(),
            uid: object.uid().to_owned(),
        }
    }
}

/// The `type` of an Event, which says whether it needs attention.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize)]
pub enum Severity {
    /// Routine information.
    Normal,
    /// Something that may need attention.
    Warning,
}

/// Records Events, as far as it can: one that cannot be written is logged and dropped.
#[derive(Clone)]
pub struct Recorder(mpsc::Sender<Occurrence>);

impl Recorder {
    /// Starts the task that writes them, which ends with the last clone.
    pub fn start(cluster: &Cluster) -> Self {
        let (sender, mut queue) = mpsc::channel::<Occurrence>(QUEUE);
        let mut writer = Writer {
            cluster: cluster.clone(),
            recent: VecDeque::new(),
        };
        tokio::spawn(async move {
            while let Some(occurrence) = queue.recv().await {
                if let Err(error) = writer.write(&occurrence).await {
                    tracing::warn!(%error, reason = occurrence.reason, "cannot record an Event");
                }
            }
        });
        Self(sender)
    }

    /// Queues an Event, and never blocks. The note is cut to 1 kB.
    pub fn record(&self, regarding: Regarding, severity: Severity, reason: &str, note: &str) {
        let occurrence = Occurrence {
            regarding,
            severity,
            reason: reason.to_owned(),
            note: cut(note, NOTE_BYTES).to_owned(),
        };
        if self.0.try_send(occurrence).is_err() {
            tracing::debug!(reason, "dropped an Event, as too many are waiting");
        }
    }
}

fn cut(text: &str, bytes: usize) -> &str {
    &text[..text.floor_char_boundary(bytes)]
}

/// An Event keeps whole seconds.
fn stamp(time: Timestamp) -> String {
    format!("{time:.0}")
}

/// An Event that waits to be written. Equal ones are counted in one Event object.
#[derive(Clone, PartialEq)]
struct Occurrence {
    regarding: Regarding,
    severity: Severity,
    reason: String,
    note: String,
}

impl Occurrence {
    fn event(&self, now: Timestamp) -> Object {
        let about = &self.regarding;
        let stem = cut(&about.name, NAME_BYTES).trim_end_matches(['.', '-']);
        let namespace = match about.namespace.as_str() {
            "" => "default",
            namespace => namespace,
        };
        Object(json!({
            "apiVersion": "v1",
            "kind": "Event",
            "metadata": {"namespace": namespace, "name": format!("{stem}.{:x}", now.as_nanosecond())},
            "involvedObject": {
                "apiVersion": about.api_version,
                "kind": about.kind,
                "namespace": about.namespace,
                "name": about.name,
                "uid": about.uid,
            },
            "type": self.severity,
            "reason": self.reason,
            "message": self.note,
            "source": {"component": FIELD_MANAGER},
            "reportingComponent": FIELD_MANAGER,
            "firstTimestamp": stamp(now),
            "lastTimestamp": stamp(now),
            "count": 1,
        }))
    }
}

/// The background task that creates Events, and raises the count of a repeated one.
struct Writer {
    cluster: Cluster,
    /// Each with the Event as last written, the latest first.
    recent: VecDeque<(Occurrence, Object)>,
}

impl Writer {
    async fn write(&mut self, occurrence: &Occurrence) -> Result<()> {
        let earlier = self.recent.iter().position(|(seen, _)| seen == occurrence);
        let written = match earlier.and_then(|index| self.recent.remove(index)) {
            Some((_, event)) => match self.repeat(&event).await {
                // The server keeps an Event for an hour.
                Err(error) if error.is_not_found() => self.create(occurrence).await,
                repeated => repeated,
            },
            None => self.create(occurrence).await,
        };
        self.recent.push_front((occurrence.clone(), written?));
        self.recent.truncate(REMEMBERED);
        Ok(())
    }

    async fn create(&self, occurrence: &Occurrence) -> Result<Object> {
        let event = occurrence.event(Timestamp::now());
        self.cluster
            .apply(&Resource::built_in(EVENT), event, Precondition::Absent)
            .await
    }

    async fn repeat(&self, event: &Object) -> Result<Object> {
        let count = event.number("/count").unwrap_or(1).saturating_add(1);
        let patch = json!({"count": count, "lastTimestamp": stamp(Timestamp::now())});
        self.cluster
            .patch(&Resource::built_in(EVENT), event, Patch::Merge(patch))
            .await
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn about(namespace: &str, name: &str) -> Regarding {
        Regarding {
            api_version: "example.com/v1".into(),
            kind: "Thing".into(),
            namespace: namespace.into(),
            name: name.into(),
            uid: "u".into(),
        }
    }

    fn event(regarding: Regarding, note: &str) -> Object {
        let (sender, mut queue) = mpsc::channel(1);
        Recorder(sender).record(regarding, Severity::Warning, "Why", note);
        let now = "2026-01-05T09:30:00.5Z".parse().unwrap();
        queue.try_recv().unwrap().event(now)
    }

    #[test]
    fn an_event_goes_beside_its_object_or_in_default() {
        assert_eq!(event(about("shop", "a"), "").namespace(), "shop");
        let event = event(about("", "a"), "");
        assert_eq!(event.namespace(), "default");
        assert_eq!(event.text("/involvedObject/namespace"), "");
        assert_eq!(event.text("/type"), "Warning");
        assert_eq!(event.text("/lastTimestamp"), "2026-01-05T09:30:00Z");
    }

    #[test]
    fn a_long_name_or_note_is_cut_to_fit() {
        let event = event(about("", &"a.".repeat(126)), &"€".repeat(1000));
        assert!(event.name().len() <= 253 && !event.name().contains(".."));
        assert_eq!(event.text("/message"), "€".repeat(341));
    }

    #[test]
    fn a_full_queue_drops_the_newest() {
        let (sender, mut queue) = mpsc::channel(1);
        let recorder = Recorder(sender);
        recorder.record(about("", "a"), Severity::Normal, "First", "");
        recorder.record(about("", "a"), Severity::Normal, "Second", "");
        assert_eq!(queue.try_recv().unwrap().reason, "First");
        assert!(queue.try_recv().is_err());
    }
}
