//! Remembers the last write of a webhook configuration, so that it is not repeated in vain.

use std::time::Duration;

use serde_json::Value;
use tokio::time::Instant;

/// So many repairs in a row are made at once. More mean that another writer keeps undoing them.
const PROMPT_REPAIRS: u32 = 3;
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

/// The last write of one configuration's entries.
pub(super) struct LastWrite {
    wanted: Vec<Value>,
    /// What the server made of them: some drop fields, or add their own.
    kept: Vec<Value>,
    time: Instant,
    /// How many writes of the same entries came shortly before it.
    repairs: u32,
}

impl LastWrite {
    pub fn new(before: Option<&Self>, wanted: Vec<Value>, kept: Vec<Value>, now: Instant) -> Self {
        let repeated = before.filter(|it| it.wanted == wanted && now < it.time + LONGEST_PAUSE * 2);
        Self {
            repairs: repeated.map_or(0, |it| it.repairs.saturating_add(1)),
            wanted,
            kept,
            time: now,
        }
    }

    /// Whether writing `wanted` is known to give `stored`.
    pub fn gave(&self, wanted: &[Value], stored: &[Value]) -> bool {
        self.wanted == wanted && self.kept == stored
    }

    /// Only a repeat has to wait, so a new CA or a new requirement is registered at once.
    pub fn delays(&self, wanted: &[Value], now: Instant) -> bool {
        let Some(excess) = self.repairs.checked_sub(PROMPT_REPAIRS) else {
            return false;
        };
        let pause = Duration::from_secs(1 << excess.min(6)).min(LONGEST_PAUSE);
        self.wanted == wanted && now < self.time + pause
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn repairs_that_are_undone_slow_down_and_delay_nothing_new() {
        let (wanted, start) = (vec![json!("a")], Instant::now());
        let at = |seconds: u64| start + Duration::from_secs(seconds);
        let mut last = LastWrite::new(None, wanted.clone(), Vec::new(), start);
        let mut writes = Vec::new();
        for second in 1..200 {
            assert!(!last.delays(&[json!("b")], at(second)));
            if !last.delays(&wanted, at(second)) {
                last = LastWrite::new(Some(&last), wanted.clone(), Vec::new(), at(second));
                writes.push(second);
            }
        }
        assert_eq!(writes, [1, 2, 3, 4, 6, 10, 18, 34, 66, 126, 186]);
        let much_later = LastWrite::new(Some(&last), wanted.clone(), Vec::new(), at(400));
        assert!(!much_later.delays(&wanted, at(400)));
    }
}
