//! Notices that another tool has taken an object since the plan. It goes by marks alone, for a survey has no managed fields.

use std::collections::{HashMap, HashSet};

use windlass_engine::{Object, ObjectId, apply::marks_beside_flux};

use super::Going;
use crate::flux;

pub(super) struct Takeovers {
    /// By UID: the marks that each of our objects had at the plan.
    planned: HashMap<String, Vec<String>>,
    /// Those that go. An object may pass from one of them to another.
    kustomizations: HashSet<ObjectId>,
}

impl Takeovers {
    pub fn since(going: &[Going<'_>]) -> Self {
        let entries = going.iter().flat_map(|it| &it.entries);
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
