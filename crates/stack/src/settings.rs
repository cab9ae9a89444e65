//! The settings of the Stack controller, which come from the operator's flags.

use std::{collections::BTreeMap, time::Duration};

use windlass_engine::system::SYSTEM_NAMESPACE;

/// The configuration of the Stack controller.
#[derive(Clone, Debug)]
pub struct Settings {
    /// The namespaces whose Stacks are served. None stands for all.
    pub namespaces: Vec<String>,
    /// Where the `Config` and the Secret with credentials are.
    pub own_namespace: String,
    /// Nothing is written to AWS.
    pub dry_run: bool,
    /// The region of new stacks.
    pub region: Option<String>,
    /// A role to assume for every call.
    pub assume_role: Option<String>,
    /// Tags for every stack.
    pub tags: BTreeMap<String, String>,
    /// Capabilities for every stack.
    pub capabilities: Vec<String>,
    /// The namespaces in which a Stack may adopt.
    pub allow_adopt: Vec<String>,
    /// The most calls to AWS in a second.
    pub rate_limit: u32,
    /// How often AWS is asked.
    pub intervals: Intervals,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            namespaces: Vec::new(),
            own_namespace: SYSTEM_NAMESPACE.to_owned(),
            dry_run: false,
            region: None,
            assume_role: None,
            tags: BTreeMap::new(),
            capabilities: Vec::new(),
            allow_adopt: Vec::new(),
            rate_limit: 10,
            intervals: Intervals {
                settled: Duration::from_secs(300),
                template_url: Duration::from_secs(10 * 3600),
            },
        }
    }
}

/// The intervals at which AWS is polled, as it has no watch.
#[derive(Clone, Copy, Debug)]
pub struct Intervals {
    /// The time between two reads of a settled stack.
    pub settled: Duration,
    /// The time after which a `templateUrl` is sent again, as its content can change unseen.
    pub template_url: Duration,
}

impl Intervals {
    /// The longest pause while AWS is busy or away.
    pub(crate) fn longest_busy(self) -> Duration {
        self.settled.min(Duration::from_secs(30))
    }

    fn shortest(self) -> Duration {
        self.longest_busy() / 15
    }

    /// The pause when AWS has been busy or away for `age`: an end is noticed in proportion.
    pub(crate) fn busy(self, age: Duration) -> Duration {
        (age / 4).clamp(self.shortest(), self.longest_busy())
    }

    /// The pause before a request is made anew, after `repeats` others came to nothing.
    pub(crate) fn backoff(self, repeats: u32) -> Duration {
        (self.shortest().saturating_mul(2 << repeats.min(16))).min(self.settled)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pauses_grow_to_their_limits() {
        let intervals = Settings::default().intervals;
        let busy = [0, 40, 9999].map(|age| intervals.busy(Duration::from_secs(age)).as_secs());
        assert_eq!(busy, [2, 10, 30]);
        assert_eq!(
            [0, 1, u32::MAX].map(|it| intervals.backoff(it).as_secs()),
            [4, 8, 300]
        );
    }
}
