//! Rate limits for the evictions from one workload, and for repeated writes to it.

use std::{sync::Arc, time::Duration};

use jiff::Timestamp;
use tokio::time::Instant;
use windlass_engine::{Object, backoff::Backoff};

pub(super) const LONGEST_PAUSE: Duration = Duration::from_secs(60);

/// The pause before a write that has had to be repeated this often.
pub(super) fn pause_after(repeats: u32) -> Duration {
    Duration::from_secs(1 << repeats.min(6)).min(LONGEST_PAUSE)
}

pub(super) fn retry_after_refusal(backoff: &mut Backoff) -> Instant {
    let at = backoff.failed(LONGEST_PAUSE);
    at.max(Instant::now() + Duration::from_secs(1))
}

/// The recent evictions from one workload, which decide when the next may happen.
#[derive(Default)]
pub(super) struct Evictions {
    /// The UID of the last pod that was evicted, and when.
    last: Option<(String, Instant)>,
    /// When the present run of evictions began. A pod that was made since is a replacement.
    began: Option<Timestamp>,
    /// How many replacements were evicted in it.
    streak: u32,
    /// The UID and generation of the AuthProxyWorkload that the next eviction is for.
    cause: (String, Option<i64>),
    refused: Backoff,
    /// When to try again after a refusal, unless the disruption budgets are no longer at this revision.
    retry: Option<(Instant, u64)>,
}

impl Evictions {
    /// Pods that are stale because of a new change have not missed injection, so they need no pause.
    pub fn continue_for(&mut self, cause: &Object) {
        let cause = (cause.uid().to_owned(), cause.generation());
        let is_long_ago = matches!(self.last, Some((_, at)) if at.elapsed() > LONGEST_PAUSE * 10);
        if self.cause != cause || is_long_ago {
            (self.began, self.streak) = (None, 0);
        }
        self.cause = cause;
    }

    fn is_replacement(&self, pod: &Object) -> bool {
        let made = pod.created().map(|it| it.as_second());
        self.began
            .is_some_and(|began| made >= Some(began.as_second()))
    }

    /// While the watch still shows the last one, until when it may only be behind.
    pub fn awaits(&self, objects: &[Arc<Object>]) -> Option<Instant> {
        let (last, at) = self.last.as_ref()?;
        let is_shown = objects.iter().any(|it| it.uid() == last);
        is_shown.then(|| *at + LONGEST_PAUSE)
    }

    /// The earliest time for this pod. Replacements that miss injection too must not be evicted in a tight loop.
    pub fn due(&self, pod: &Object, budgets: u64) -> Option<Instant> {
        let last = self.last.as_ref().filter(|_| self.is_replacement(pod));
        let again = last.map(|(_, at)| *at + pause_after(self.streak));
        let retry = self.retry.filter(|(_, known)| *known == budgets);
        again.max(retry.map(|(at, _)| at))
    }

    pub fn succeeded(&mut self, pod: &Object) {
        self.streak += u32::from(self.is_replacement(pod));
        self.began.get_or_insert_with(Timestamp::now);
        self.last = Some((pod.uid().to_owned(), Instant::now()));
        (self.refused, self.retry) = (Backoff::default(), None);
    }

    pub fn was_refused(&mut self, budgets: u64) -> Instant {
        let at = retry_after_refusal(&mut self.refused);
        self.retry.insert((at, budgets)).0
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_pods_that_replaced_an_evicted_one_wait_and_ever_longer() {
        let made =
            |time: Timestamp| Object(json!({"metadata": {"creationTimestamp": time.to_string()}}));
        let (old, new) = (
            made(Timestamp::UNIX_EPOCH),
            made(Timestamp::now() + LONGEST_PAUSE * 60),
        );
        let mut evictions = Evictions::default();
        evictions.succeeded(&old);
        assert_eq!(evictions.due(&old, 0), None);
        let pauses = [(); 8].map(|()| {
            let pause = evictions.due(&new, 0).unwrap() - evictions.last.as_ref().unwrap().1;
            evictions.succeeded(&new);
            pause.as_secs()
        });
        assert_eq!(pauses, [1, 2, 4, 8, 16, 32, 60, 60]);
        evictions.continue_for(&Object(json!({"metadata": {"generation": 2}})));
        assert_eq!(evictions.due(&new, 0), None);
        evictions.was_refused(7);
        assert!(evictions.due(&old, 7).is_some() && evictions.due(&old, 8).is_none());
    }

    #[test]
    fn the_replacement_of_an_earlier_eviction_counts_too() {
        let mut evictions = Evictions {
            began: Some(Timestamp::UNIX_EPOCH),
            ..Evictions::default()
        };
        let pod = Object(json!({"metadata": {"creationTimestamp": "2001-01-01T00:00:00Z"}}));
        (0..3).for_each(|_| evictions.succeeded(&pod));
        assert!(evictions.streak == 3 && evictions.due(&pod, 0).is_some());
    }
}
