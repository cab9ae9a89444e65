//! The newest resource version that this process has seen of each kind, by which a stale list is known.

use std::collections::HashMap;

use parking_lot::Mutex;

use crate::GroupKind;

/// The newest resource version seen of each kind.
/// Versions of different kinds cannot be compared: they may come from different stores.
#[derive(Default)]
pub(crate) struct Versions(Mutex<HashMap<GroupKind, u64>>);

impl Versions {
    pub fn saw(&self, kind: &GroupKind, version: &str) {
        let mut all = self.0.lock();
        let newest = all.entry(kind.clone()).or_default();
        *newest = version.parse().unwrap_or(0).max(*newest);
    }

    pub fn newest(&self, kind: &GroupKind) -> u64 {
        self.0.lock().get(kind).copied().unwrap_or(0)
    }

    pub fn forget(&self, kind: &GroupKind) {
        self.0.lock().remove(kind);
    }
}
