//! Lets a new default image reach a few workloads at a time, across all namespaces.

use std::collections::{BTreeMap, HashSet};

use parking_lot::Mutex;
use windlass_engine::watch::{Signal, Subscribers};

use crate::plan::Upgrade;

/// A limit, shared by all namespaces, on how many workloads roll at once for a new default image.
pub(super) struct Upgrades {
    limit: usize,
    slots: Mutex<Slots>,
}

/// The load of each namespace, and the tasks that wait for a free slot.
#[derive(Default)]
struct Slots {
    /// `None` for a namespace that has yet to be looked at.
    loads: BTreeMap<String, Option<Load>>,
    waiting: Subscribers,
}

/// The number of a namespace's workloads that are rolling, and one that has stalled.
#[derive(PartialEq)]
struct Load {
    rolling: usize,
    stalled: Option<String>,
}

/// The answer to a namespace that asks for slots.
#[derive(Debug, Default, PartialEq)]
pub(super) struct Grants {
    /// The UIDs of the workloads that may begin.
    pub granted: HashSet<String>,
    pub halted_by: Option<String>,
}

impl Upgrades {
    pub fn new(limit: usize) -> Self {
        Self {
            limit,
            slots: Mutex::default(),
        }
    }

    pub fn expect(&self, namespace: &str) {
        self.slots.lock().loads.insert(namespace.to_owned(), None);
    }

    pub fn forget(&self, namespace: &str) {
        let mut slots = self.slots.lock();
        slots.loads.remove(namespace);
        slots.waiting.wake();
    }

    /// Notes a namespace's load, and grants free slots to its waiting workloads. `signal` is raised when there may be more.
    pub fn ask(&self, namespace: &str, upgrade: &Upgrade, signal: &Signal) -> Grants {
        let mut slots = self.slots.lock();
        let before = slots.loads.remove(namespace).flatten();
        let mut load = Load {
            rolling: upgrade.rolling.len(),
            stalled: upgrade.stalled.clone(),
        };
        let known = || slots.loads.values().flatten().chain([&load]);
        let halted_by = known().find_map(|it| it.stalled.clone());
        let is_open = halted_by.is_none() && slots.loads.values().all(Option::is_some);
        let rolling = known().map(|it| it.rolling).sum();
        let free = self.limit.saturating_sub(rolling);
        let granted = upgrade.waiting.iter().take(if is_open { free } else { 0 });
        let granted = HashSet::from_iter(granted.cloned());
        load.rolling += granted.len();
        if before.as_ref() != Some(&load) {
            slots.waiting.wake();
        }
        slots.loads.insert(namespace.to_owned(), Some(load));
        if !upgrade.waiting.is_empty() {
            slots.waiting.add(signal);
        }
        Grants { granted, halted_by }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn turns_are_shared_and_none_is_given_while_any_namespace_is_unknown_or_stalled() {
        let upgrades = Upgrades::new(3);
        let ask = |namespace, rolling: usize, stalled: Option<&str>| {
            let uids = |count| (0..count).map(|it: usize| it.to_string());
            let upgrade = Upgrade {
                rolling: uids(rolling).collect(),
                stalled: stalled.map(Into::into),
                waiting: uids(2).collect(),
            };
            upgrades
                .ask(namespace, &upgrade, &Signal::default())
                .granted
                .len()
        };
        upgrades.expect("b");
        assert_eq!(
            [
                ask("a", 0, None),
                ask("b", 0, None),
                ask("a", 0, None),
                ask("b", 2, None)
            ],
            [0, 2, 1, 0]
        );
        assert_eq!([ask("a", 0, Some("x")), ask("b", 0, None)], [0, 0]);
        upgrades.forget("a");
        assert_eq!(ask("b", 0, None), 2);
    }
}
