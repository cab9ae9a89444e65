//! Keeps Windlass from repairing, in a tight loop, what another controller keeps rewriting.

use std::{collections::HashMap, time::Duration};

use tokio::time::Instant;
use windlass_engine::ObjectId;

const FREE_REPAIRS: u32 = 5;
const QUIET: Duration = Duration::from_secs(60);
const LONGEST: Duration = Duration::from_secs(300);

/// The recent repairs of each object of a set that has had any.
pub(crate) struct FieldConflicts(pub(super) HashMap<ObjectId, FieldConflict>);

/// The recent repairs of one object. Many in a row mean that another controller wants other values.
#[derive(Clone, Default)]
pub(crate) struct FieldConflict {
    repairs: u32,
    first: Option<Instant>,
    next: Option<Instant>,
}

impl FieldConflict {
    pub fn has_begun(&self) -> bool {
        self.repairs > 0
    }

    pub fn repaired(&mut self, now: Instant) {
        // Five repairs must fall within a minute to start a conflict. Only a quiet minute ends it.
        let since = self.next.or(self.first);
        if since.is_none_or(|since| now > since + QUIET) {
            *self = Self {
                first: Some(now),
                ..Self::default()
            };
        }
        self.repairs += 1;
        if let Some(doublings) = self.repairs.checked_sub(FREE_REPAIRS) {
            self.next = Some(now + Duration::from_secs(1 << doublings.min(9)).min(LONGEST));
        }
    }

    /// When the conflict is over if the other controller does nothing more. `None` if there is no conflict.
    pub fn ends_at(&self, now: Instant) -> Option<Instant> {
        self.next.map(|next| next + QUIET).filter(|end| *end > now)
    }

    /// When the next repair may be made, if that is not now.
    pub fn paused_until(&self, now: Instant) -> Option<Instant> {
        self.next.filter(|next| *next > now)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The pause after each repair, when the rival strikes `delay` seconds after each pause.
    fn pauses(delay: u64, count: usize) -> Vec<u64> {
        let (mut conflict, mut now) = (FieldConflict::default(), Instant::now());
        let repair = |_| {
            conflict.repaired(now);
            let pause = conflict
                .paused_until(now)
                .map_or(Duration::ZERO, |until| until - now);
            now += pause + Duration::from_secs(delay);
            pause.as_secs()
        };
        (0..count).map(repair).collect()
    }

    #[test]
    fn a_conflict_backs_off_to_five_minutes() {
        assert_eq!(
            pauses(0, 15),
            [0, 0, 0, 0, 1, 2, 4, 8, 16, 32, 64, 128, 256, 300, 300]
        );
    }

    #[test]
    fn rare_edits_are_no_conflict() {
        assert_eq!(pauses(20, 12), [0; 12]);
    }
}
