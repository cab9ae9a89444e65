//! The arguments of a sync, and what it reports.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use tokio::sync::watch;
use windlass_engine::ObjectId;

/// The facts about a Sync that [`crate::run::Run::sync`] needs beside the blueprint.
#[derive(Clone)]
pub struct SyncOptions {
    /// The name of the Sync.
    pub name: String,
    /// The commit or the digest that the files are from.
    pub revision: String,
    /// The branch whose head that is, if any.
    pub branch: Option<String>,
    /// The last revision that this Sync has stored, or empty. A rollback holds while that is still `revision`.
    pub last_stored: String,
    /// Take over what another tool, another blueprint or other files have made.
    pub adopt: bool,
    /// Whether the deletions of `revision` are approved.
    pub approved: watch::Receiver<bool>,
}

/// How far one revision has come.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct SyncProgress {
    /// The state as a whole.
    pub phase: SyncPhase,
    /// The records of the revision are stored, but for those whose build has failed.
    pub is_stored: bool,
    /// The first thing that keeps it from being ready.
    pub blocker: Option<Blocker>,
    /// The deletions that wait for consent.
    pub held: Vec<HeldDeletion>,
    /// Each component that the files declare, by the name of its record, with its blocker unless it is ready.
    pub components: BTreeMap<String, Option<Blocker>>,
}

/// The state of a revision. Each can still turn into any other.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum SyncPhase {
    /// It is being loaded, stored, rendered or applied.
    #[default]
    Progressing,
    /// Every component is ready. Deletions may be held.
    Ready,
    /// The files, or those of some components, have a mistake.
    BuildFailed,
    /// The records cannot be stored.
    StoreFailed,
    /// A component has failed.
    ComponentFailed,
    /// The blueprint was rolled back from this revision.
    RolledBack,
    /// `down` has begun on the blueprint.
    Down,
}

/// The reason why a component, or a whole revision, is not ready.
#[derive(Clone, Debug, PartialEq)]
pub struct Blocker {
    /// The name of the record. It is empty if the cause is no component's.
    pub component: String,
    /// The cause in one word.
    pub reason: String,
    /// The cause in a sentence.
    pub message: String,
    /// Going on takes a change.
    pub is_failure: bool,
}

/// An object or a Component that the files have dropped, and that stays until somebody consents.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct HeldDeletion {
    /// The name of the record that has it.
    pub component: String,
    /// `None` stands for the Component, with all its objects.
    pub object: Option<ObjectId>,
    /// Why it needs consent.
    pub reason: String,
}

impl SyncProgress {
    /// A revision that is stopped as a whole. The phase is the reason.
    pub fn stopped(phase: SyncPhase, message: String) -> Self {
        Self {
            phase,
            blocker: Some(Blocker {
                component: String::new(),
                reason: format!("{phase:?}"),
                message,
                is_failure: phase != SyncPhase::Progressing,
            }),
            ..Self::default()
        }
    }
}
