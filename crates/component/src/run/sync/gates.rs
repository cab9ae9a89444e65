//! Says whose deletions have to wait for components that are not rendered or not available.

use std::collections::{HashMap, HashSet};

use super::plan::SyncPlan;
use crate::team::may_delay;

/// The teams that are behind, and the team of each record.
pub(super) struct Gates<'a> {
    teams: HashMap<&'a str, Option<&'a str>>,
    /// Any of their objects may be moving into a chart.
    rendering: HashSet<Option<&'a str>>,
    unavailable: HashSet<Option<&'a str>>,
}

impl<'a> Gates<'a> {
    pub fn new(plan: &'a SyncPlan, unavailable: &'a HashSet<Option<String>>) -> Self {
        let pending = (plan.composed.declared.iter()).filter(|it| it.spec.awaits_render());
        Self {
            teams: HashMap::from_iter(
                plan.composed
                    .records()
                    .map(|it| (it.name(), it.spec.team())),
            ),
            rendering: pending.map(|it| it.spec.team()).collect(),
            unavailable: unavailable.iter().map(Option::as_deref).collect(),
        }
    }

    /// Whether the deletions of any record can be known yet.
    pub fn may_list(&self) -> bool {
        !self.rendering.contains(&None)
    }

    /// Whether those of this record are.
    pub fn is_rendered(&self, record: &str) -> bool {
        self.is_clear_of(&self.rendering, record)
    }

    /// Whether all that may replace the record's objects is available.
    pub fn is_open(&self, record: &str) -> bool {
        self.is_clear_of(&self.unavailable, record)
    }

    fn is_clear_of(&self, behind: &HashSet<Option<&str>>, record: &str) -> bool {
        let own = self.teams.get(record).copied().flatten();
        !behind.iter().any(|it| may_delay(*it, own))
    }
}
