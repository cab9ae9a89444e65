//! Detects that another tool or Component has taken an object over.

use std::collections::{HashMap, HashSet};

use windlass_api::names::COMPONENT_LABEL;
use windlass_engine::{Object, ObjectId, apply::marks_beside_flux};

use super::facts::Targets;
use crate::{
    delegate::{self, Delegate},
    store::OwnerIndex,
};

/// Who else has an object that still carries the labels of its applier.
pub(super) fn taker_from(
    delegate: &dyn Delegate,
    live: &Object,
    owners: &OwnerIndex,
) -> Option<String> {
    let named = live.label(COMPONENT_LABEL);
    let named = named.and_then(|it| owners.components.get(it));
    // One that only awaits pruning has been given up.
    let tracker = named.filter(|it| it.tracked.get(&live.id()) == Some(&false));
    let tracker = tracker.map(|it| format!("the Component {}", it.owner.name));
    tracker.or_else(|| delegate.later_owner(live))
}

/// The marks of other tools that our objects had at the plan. It goes by marks alone, for a listing has no managed fields.
pub(super) struct Takeovers {
    /// By UID: the marks that each of our objects had at the plan.
    planned: HashMap<String, Vec<String>>,
    /// The appliers that go. An object may pass from one of them to another.
    appliers: HashSet<ObjectId>,
}

impl Takeovers {
    pub fn since(going: &[Targets]) -> Self {
        let entries = going.iter().flat_map(|it| it.entries.values());
        let mut takeovers = Self {
            planned: HashMap::new(),
            appliers: entries.filter_map(|it| it.via.clone()).collect(),
        };
        let own = going.iter().flat_map(|it| &it.live);
        takeovers.planned = own
            .map(|it| (it.uid().to_owned(), takeovers.marks(it).collect()))
            .collect();
        takeovers
    }

    /// The tool that has an object which was ours.
    pub fn taker(&self, live: &Object) -> Option<String> {
        let planned = self.planned.get(live.uid())?;
        self.marks(live).find(|mark| !planned.contains(mark))
    }

    fn marks(&self, live: &Object) -> impl Iterator<Item = String> {
        let applier = delegate::applier_of(live).filter(|it| !self.appliers.contains(it));
        let applier = applier.and_then(|it| {
            let delegate = delegate::of_applier(&it.kind)?.name();
            Some(format!("the {delegate} {} {}", it.kind.kind, it.name))
        });
        applier.into_iter().chain(marks_beside_flux(live))
    }
}
