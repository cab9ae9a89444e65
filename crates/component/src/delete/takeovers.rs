//! Whether another tool has taken an object, or had it first.

use std::collections::{HashMap, HashSet};

use jiff::Timestamp;
use windlass_api::names::COMPONENT_LABEL;
use windlass_engine::{
    Object, ObjectId,
    apply::{FLUX_MANAGER, marks_beside_flux, owner_after_flux},
    kinds,
};

use super::facts::Targets;
use crate::{flux, store::OwnerIndex};

/// Who else has an object that still carries the labels of its Kustomization.
pub(super) fn taker_from_flux(live: &Object, owners: &OwnerIndex) -> Option<String> {
    let named = live.label(COMPONENT_LABEL);
    let named = named.and_then(|it| owners.components.get(it));
    // One that only awaits pruning has been given up.
    let tracker = named.filter(|it| it.tracked.get(&live.id()) == Some(&false));
    let tracker = tracker.map(|it| format!("the Component {}", it.owner.name));
    tracker.or_else(|| owner_after_flux(live))
}

/// Whether an object that Flux applied is older than the blueprint, or is a Namespace that somebody else created.
///
/// Flux leaves no mark of an adoption. Only a plain create owns the label that the server adds to a Namespace.
pub(super) fn was_there_before_flux(live: &Object, blueprint: Option<Timestamp>) -> bool {
    let is_creator = |entry: &serde_json::Value| {
        let labels = &entry["fieldsV1"]["f:metadata"]["f:labels"];
        entry["manager"] != FLUX_MANAGER && !labels["f:kubernetes.io/metadata.name"].is_null()
    };
    live.created().is_some_and(|it| Some(it) < blueprint)
        || (live.is(&kinds::NAMESPACE) && live.managed_fields().iter().any(is_creator))
}

/// The marks of other tools that our objects had at the plan. It goes by marks alone, for a survey has no managed fields.
pub(super) struct Takeovers {
    /// By UID: the marks that each of our objects had at the plan.
    planned: HashMap<String, Vec<String>>,
    /// Those that go. An object may pass from one of them to another.
    kustomizations: HashSet<ObjectId>,
}

impl Takeovers {
    pub fn since(going: &[Targets]) -> Self {
        let entries = going.iter().flat_map(|it| it.entries.values());
        let mut takeovers = Self {
            planned: HashMap::new(),
            kustomizations: entries.filter_map(|it| it.via.clone()).collect(),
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
        let applier = flux::applier(live).filter(|it| !self.kustomizations.contains(it));
        let applier = applier.map(|it| format!("the Flux Kustomization {}", it.name));
        applier.into_iter().chain(marks_beside_flux(live))
    }
}
