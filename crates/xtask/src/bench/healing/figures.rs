//! What the operator achieved, beside what it must.

use std::{fmt, time::Duration};

use crate::bench::row::{self, Row};

const REPAIR_LIMIT: Duration = Duration::from_millis(100);
const REBUILD_LIMIT: Duration = Duration::from_secs(1);

pub struct Figures {
    pub edited: Vec<Duration>,
    pub deleted: Vec<Duration>,
    pub rebuilt: Vec<Duration>,
    pub settled_writes: u64,
}

impl Figures {
    pub fn meet_targets(&self) -> bool {
        self.rows().iter().all(|row| row.is_met)
    }

    fn rows(&self) -> [Row; 4] {
        let rebuilt = "A namespace's objects are back after it has gone";
        [
            Row::timed("An edited object is restored", &self.edited, REPAIR_LIMIT),
            Row::timed("A deleted object is restored", &self.deleted, REPAIR_LIMIT),
            Row::timed(rebuilt, &self.rebuilt, REBUILD_LIMIT),
            Row {
                what: "Writes in a settled minute, other than the Lease's",
                measured: self.settled_writes.to_string(),
                target: "0".into(),
                is_met: self.settled_writes == 0,
            },
        ]
    }
}

/// A Markdown table.
impl fmt::Display for Figures {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        row::write_table(f, "Healing", &self.rows())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_target_can_be_missed_alone() {
        let are_met = |[edited, deleted, rebuilt, settled_writes]: [u64; 4]| {
            let times = |median| [1, median, 9000].map(Duration::from_millis).to_vec();
            let figures = Figures {
                edited: times(edited),
                deleted: times(deleted),
                rebuilt: times(rebuilt),
                settled_writes,
            };
            assert_eq!(
                figures.to_string().contains("missed"),
                !figures.meet_targets()
            );
            figures.meet_targets()
        };
        assert!(are_met([99, 99, 999, 0]));
        assert!(!are_met([100, 99, 999, 0]));
        assert!(!are_met([99, 100, 999, 0]));
        assert!(!are_met([99, 99, 1000, 0]));
        assert!(!are_met([99, 99, 999, 1]));
    }
}
