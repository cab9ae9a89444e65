//! The status of the `Sync` resource.

use std::fmt;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use windlass_engine::{Object, ObjectId};

/// The format of the status that this version writes.
pub const FORMAT: u32 = 1;
/// How many digits of a revision are shown to people.
const SHOWN_DIGITS: usize = 12;

/// How far a Sync has come. A revision is the full id of a commit, or the digest of an artifact.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SyncStatus {
    /// The version of this status's format.
    #[serde(default)]
    pub format: u32,
    /// The generation that the conditions describe.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,
    /// `Ready`, and `Reconciling` or `Stalled` while they hold.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub conditions: Vec<Condition>,
    /// The revision that the source had when it last answered.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub fetched_revision: String,
    /// The last revision whose Components were stored.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub stored_revision: String,
    /// The last revision at which every Component was ready.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub ready_revision: String,
    /// The first thing that keeps the fetched revision from being ready.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub blocker: Option<Blocker>,
    /// The Components whose files cannot be built. They keep what an earlier revision gave them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unbuilt: Vec<Blocker>,
    /// The deletions that wait for `windlass approve`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub held: Option<Held>,
    /// The sources that are polled. The first is the Sync's own, and the others are named by its files.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub sources: Vec<SourceStatus>,
    /// The last ten revisions, the newest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub history: Vec<HistoryEntry>,
    /// The path of the webhook that the spec asks for.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub webhook_path: String,
    /// The value of the annotation `windlass.dev/requested-at` that was last answered with a poll.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub last_handled_request: String,
}

/// What keeps a revision from being ready.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Blocker {
    /// The Component, if it is about one.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub component: String,
    /// The cause in one word.
    pub reason: String,
    /// The cause in a sentence.
    pub message: String,
}

/// The deletions of one revision that need consent.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Held {
    /// The revision to name in `windlass approve`.
    pub revision: String,
    /// What would be deleted.
    pub deletions: Vec<HeldDeletion>,
}

/// An object or a Component that the files have dropped, and that stays until somebody consents.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct HeldDeletion {
    /// The Component that has it.
    pub component: String,
    /// The object, as `<namespace>_<name>_<group>_<Kind>`. Without one, the Component itself would be deleted.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub object: String,
    /// Why it needs consent.
    pub reason: String,
}

/// The last poll of one source.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SourceStatus {
    /// Its URL and ref, without credentials.
    pub source: String,
    /// The revision that it had when it last answered.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub revision: String,
    /// Since when its polls fail, if they do.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failing_since: Option<Time>,
}

/// One revision that was fetched.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct HistoryEntry {
    /// The revision.
    pub revision: String,
    /// When it was first seen.
    pub time: Time,
    /// How far it came: `Progressing`, `Ready`, or the reason of its failure.
    pub outcome: String,
}

impl SyncStatus {
    /// The status of a live Sync. It is empty if no sync has written one.
    pub fn of(sync: &Object) -> Self {
        Self::deserialize(&sync.0["status"]).unwrap_or_default()
    }

    /// The condition `Ready`, whatever its status.
    pub fn ready(&self) -> Option<&Condition> {
        self.conditions.iter().find(|it| it.type_ == "Ready")
    }
}

impl fmt::Display for HeldDeletion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.object.parse::<ObjectId>() {
            Ok(id) => write!(f, "{id} of {}: {}", self.component, self.reason),
            Err(_) => write!(f, "Component {}: {}", self.component, self.reason),
        }
    }
}

/// A revision without the algorithm before it.
pub(crate) fn digits(revision: &str) -> &str {
    revision.rsplit(':').next().unwrap_or(revision)
}

/// The first digits of a revision.
pub fn short(revision: &str) -> &str {
    let digits = digits(revision);
    &digits[..digits.floor_char_boundary(SHOWN_DIGITS)]
}
