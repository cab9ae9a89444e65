//! The two annotations through which the controller and a node talk, exactly as k0s reads them.

use std::fmt;

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use windlass_engine::{Object, conditions::whole_seconds, digest::sha256_hex};

use crate::FORMAT;

const VERSION_ANNOTATION: &str = "k0sproject.io/autopilot-signal-version";
/// Annotation on a Node or ControlNode: a [`Signal`].
pub const DATA_ANNOTATION: &str = "k0sproject.io/autopilot-signal-data";
const NOTE_ANNOTATION: &str = "windlass.dev/signal-note";
const VERSION: &str = "v2";
const REASON_BYTES: usize = 700;

/// The annotation that tells a node what to install, and in which the node reports its progress.
#[derive(Clone, Debug, PartialEq)]
pub struct Signal {
    /// The Plan's `id`.
    pub plan_id: String,
    /// When it was sent. k0s takes any text.
    pub created: String,
    /// The position of the Plan's command.
    pub command: i64,
    /// What to install.
    pub order: Order,
    /// The step, and since when.
    pub status: Option<(Step, String)>,
}

/// The file that a signal tells a node to install.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Order {
    /// It holds images, and is no binary.
    #[serde(skip)]
    pub is_bundle: bool,
    /// Where it is.
    pub url: String,
    /// Its version.
    pub version: String,
    /// Its hash in hex, or nothing.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub sha256: String,
    /// Install it whatever version runs, and whatever version it reports.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub forceupdate: bool,
}

impl Order {
    /// Whether a file with this hash may be the one that is named. With no hash given, any may.
    pub fn matches_hash(&self, sha256: &str) -> bool {
        self.sha256.is_empty() || self.sha256.eq_ignore_ascii_case(sha256)
    }
}

/// The step that a node's upgrade is at. A k0s controller waits for ever on any word but these.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Step {
    /// The node fetches and verifies the file.
    Downloading,
    /// The node is being drained.
    Cordoning,
    /// The node swaps its binary. From here on it cannot be called off.
    ApplyingUpdate,
    /// The node restarts.
    Restart,
    /// The node waits to be given pods again.
    UnCordoning,
    /// Done.
    Completed,
    /// The file could not be had.
    FailedDownload,
    /// Anything else went wrong.
    Failed,
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

/// A [`Signal`] in the layout of k0s's JSON.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Wire {
    plan_id: String,
    created: String,
    command: WireCommand,
    #[serde(skip_serializing_if = "Option::is_none")]
    status: Option<WireStatus>,
}

/// A signal's `command`, which has one of the two updates.
#[derive(Serialize, Deserialize)]
struct WireCommand {
    id: i64,
    #[serde(skip_serializing_if = "Option::is_none")]
    k0supdate: Option<Order>,
    #[serde(skip_serializing_if = "Option::is_none")]
    airgapupdate: Option<Order>,
}

/// A signal's `status`.
#[derive(Serialize, Deserialize)]
struct WireStatus {
    status: Step,
    timestamp: String,
}

impl Signal {
    /// The signal on a Node or ControlNode, or what is wrong with it.
    pub fn of(object: &Object) -> Result<Option<Self>, String> {
        let Some(data) = object.annotation(DATA_ANNOTATION) else {
            return Ok(None);
        };
        let signal = match object.annotation(VERSION_ANNOTATION) {
            Some(VERSION) => Self::parse(data),
            _ => Err(format!("{VERSION_ANNOTATION} is not {VERSION}")),
        };
        let malformed = |why| format!("its signal is malformed: {why}");
        signal.map(Some).map_err(malformed)
    }

    fn parse(data: &str) -> Result<Self, String> {
        let wire: Wire = serde_json::from_str(data).map_err(|error| error.to_string())?;
        let order = match (wire.command.k0supdate, wire.command.airgapupdate) {
            (Some(order), None) => order,
            (None, Some(order)) => Order {
                is_bundle: true,
                ..order
            },
            _ => return Err("it needs one of k0supdate and airgapupdate".to_owned()),
        };
        let timestamp = wire.status.as_ref().map(|it| ("timestamp", &it.timestamp));
        let required = [
            ("planId", &wire.plan_id),
            ("created", &wire.created),
            ("url", &order.url),
            ("version", &order.version),
        ];
        if let Some((key, _)) = (required.into_iter().chain(timestamp)).find(|it| it.1.is_empty()) {
            return Err(format!("{key} is empty"));
        }
        Ok(Self {
            plan_id: wire.plan_id,
            created: wire.created,
            command: wire.command.id,
            order,
            status: wire.status.map(|it| (it.status, it.timestamp)),
        })
    }

    fn data(&self) -> String {
        let order = |is_bundle| (self.order.is_bundle == is_bundle).then(|| self.order.clone());
        let status = self.status.clone();
        let wire = Wire {
            plan_id: self.plan_id.clone(),
            created: self.created.clone(),
            command: WireCommand {
                id: self.command,
                k0supdate: order(false),
                airgapupdate: order(true),
            },
            status: status.map(|(status, timestamp)| WireStatus { status, timestamp }),
        };
        serde_json::to_string(&wire).unwrap_or_default()
    }

    /// The merge patch that stores it, with a note or without.
    pub fn patch(&self, note: Option<&Note>) -> Value {
        let note = note.map(|it| json!(it).to_string());
        json!({"metadata": {"annotations": {
            VERSION_ANNOTATION: VERSION,
            DATA_ANNOTATION: self.data(),
            NOTE_ANNOTATION: note,
        }}})
    }

    /// The same at every step, and different for any other signal.
    pub fn key(&self) -> String {
        let sent = Self {
            status: None,
            ..self.clone()
        };
        sha256_hex(sent.data().as_bytes())[..16].to_owned()
    }

    /// `None` until the node has answered.
    pub fn step(&self) -> Option<Step> {
        self.status.as_ref().map(|(step, _)| *step)
    }

    /// The same signal at another step.
    pub fn at(&self, step: Step, now: Timestamp) -> Self {
        Self {
            status: Some((step, whole_seconds(now).to_string())),
            ..self.clone()
        }
    }

    /// When it was sent, if that is a time.
    pub fn created(&self) -> Option<Timestamp> {
        self.created.parse().ok()
    }

    /// When the step began, by the clock of whoever wrote it.
    pub fn step_started(&self) -> Option<Timestamp> {
        self.status.as_ref()?.1.parse().ok()
    }

    /// Whether it has yet to end.
    pub fn is_in_flight(&self) -> bool {
        use Step::{Completed, Failed, FailedDownload};
        !matches!(self.step(), Some(Completed | Failed | FailedDownload))
    }

    /// Whether the node is still as it was, apart from a cordon.
    pub fn is_cancellable(&self) -> bool {
        use Step::{Cordoning, Downloading};
        matches!(self.step(), None | Some(Downloading | Cordoning))
    }
}

/// An annotation with the details that Windlass adds to a signal. k0s would drop them from the signal itself.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Note {
    format: u32,
    signal: String,
    /// A note of an earlier step gives no reason for this one.
    step: Option<Step>,
    /// Why the step takes time, or why it failed.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub reason: String,
    /// When the node's last restart ended, by its own clock.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub restarted: Option<MicroTime>,
}

impl Note {
    /// A note about a signal at its present step.
    pub fn new(signal: &Signal, reason: &str, restarted: Option<Timestamp>) -> Self {
        Self {
            format: FORMAT,
            signal: signal.key(),
            step: signal.step(),
            reason: reason[..reason.floor_char_boundary(REASON_BYTES)].to_owned(),
            restarted: restarted.map(MicroTime),
        }
    }

    /// The note about `signal`, if `object` has one.
    pub fn of(object: &Object, signal: &Signal) -> Option<Self> {
        let mut note: Self = serde_json::from_str(object.annotation(NOTE_ANNOTATION)?).ok()?;
        if note.step != signal.step() {
            note.reason.clear();
        }
        (note.format == FORMAT && note.signal == signal.key()).then_some(note)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const SENT: &str = r#"{"planId":"a","created":"2026-01-02T03:04:05Z","command":{"id":0,"k0supdate":{"url":"http://x/y","version":"v1"}}}"#;

    fn read(version: &str, data: &str) -> Result<Option<Signal>, String> {
        let annotations = json!({VERSION_ANNOTATION: version, DATA_ANNOTATION: data});
        Signal::of(&Object(json!({"metadata": {"annotations": annotations}})))
    }

    #[test]
    fn what_k0s_writes_is_written_back_byte_for_byte() {
        let full = r#"{"planId":"a","created":"now","command":{"id":2,"k0supdate":{"url":"http://x/y","version":"v1","sha256":"ab","forceupdate":true}},"status":{"status":"UnCordoning","timestamp":"2026-01-02T03:04:05+01:00"}}"#;
        for data in [SENT, full, &SENT.replace("k0supdate", "airgapupdate")] {
            assert_eq!(read("v2", data).unwrap().unwrap().data(), data);
        }
    }

    #[test]
    fn what_k0s_would_ignore_is_malformed() {
        assert!(read("v1", SENT).is_err());
        for (from, to) in [
            (r#""id":0,"#, ""),
            (r#""a""#, r#""""#),
            (r#""v1""#, r#""""#),
            ("k0supdate", "other"),
            (
                r#""id":0"#,
                r#""id":0,"airgapupdate":{"url":"u","version":"v"}"#,
            ),
            (
                "}}}",
                r#"}},"status":{"status":"Dancing","timestamp":"t"}}"#,
            ),
            ("}}}", r#"}},"status":{"status":"Restart","timestamp":""}}"#),
            ("}}}", ""),
        ] {
            assert!(read("v2", &SENT.replace(from, to)).is_err(), "{from} {to}");
        }
    }

    #[test]
    fn a_note_counts_only_for_its_signal_and_its_reason_only_for_its_step() {
        let now = Timestamp::UNIX_EPOCH;
        let signal = read("v2", SENT).unwrap().unwrap().at(Step::Restart, now);
        let object = Object(signal.patch(Some(&Note::new(&signal, "slow", Some(now)))));
        assert_eq!(Note::of(&object, &signal).unwrap().reason, "slow");
        let later = Note::of(&object, &signal.at(Step::Completed, now)).unwrap();
        assert_eq!(
            (&*later.reason, later.restarted),
            ("", Some(MicroTime(now)))
        );
        let other = Signal {
            command: 1,
            ..signal
        };
        assert_eq!(Note::of(&object, &other), None);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(6), failure_persistence: None, ..Default::default() })]

        #[test]
        fn any_text_survives_being_sent(id in ".+", version in ".+", is_bundle: bool) {
            let mut signal = read("v2", SENT).unwrap().unwrap();
            (signal.plan_id, signal.order.version, signal.order.is_bundle) = (id, version, is_bundle);
            prop_assert_eq!(Signal::of(&Object(signal.patch(None))), Ok(Some(signal)));
        }
    }
}
