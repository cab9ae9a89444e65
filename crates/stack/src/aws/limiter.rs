//! The rate limit that all Stacks share. It slows down while AWS throttles.

use std::time::Duration;

use tokio::{
    sync::Mutex,
    time::{Instant, sleep_until},
};

const SLOWEST: f64 = 0.5;

/// The place that a call takes in the queue of the rate limiter.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Priority {
    Read,
    /// A read that many wait for.
    Urgent,
    /// Goes ahead of the reads that wait, so that what it was decided on is still fresh.
    Write,
}

/// An adaptive rate limiter for calls to AWS.
pub(super) struct Limiter {
    limit: f64,
    /// Calls a second, now.
    rate: parking_lot::Mutex<f64>,
    reads: Mutex<()>,
    /// When the next call would go if there had been no burst.
    next: Mutex<Instant>,
}

impl Limiter {
    pub fn new(limit: u32) -> Self {
        let limit = f64::from(limit.max(1));
        Self {
            limit,
            rate: limit.into(),
            reads: Mutex::default(),
            next: Mutex::new(Instant::now()),
        }
    }

    /// Waits until a call may be made. Half a second's worth of calls may go at once.
    pub async fn acquire(&self, priority: Priority) {
        let _in_line = match priority {
            Priority::Read => Some(self.reads.lock().await),
            Priority::Urgent | Priority::Write => None,
        };
        let mut next = self.next.lock().await;
        let with_burst = next.checked_sub(Duration::from_millis(500));
        sleep_until(with_burst.unwrap_or(*next)).await;
        *next = Instant::now().max(*next) + self.gap();
    }

    fn gap(&self) -> Duration {
        Duration::from_secs_f64(1.0 / *self.rate.lock())
    }

    /// Settles where about one call in twenty is throttled.
    pub fn answered(&self, was_throttled: bool) {
        let mut rate = self.rate.lock();
        *rate = (*rate * if was_throttled { 0.8 } else { 1.012 }).clamp(SLOWEST, self.limit);
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use futures::future::join_all;

    use super::*;

    #[test]
    fn calls_keep_to_the_limit_and_slow_down_while_aws_throttles() {
        let limiter = Limiter::new(10);
        let per_minute = || (60.0 / limiter.gap().as_secs_f64()).round();
        assert_eq!(per_minute(), 600.0);
        (0..4).for_each(|_| limiter.answered(true));
        assert_eq!(per_minute(), 246.0);
        (0..100).for_each(|_| limiter.answered(true));
        assert_eq!(per_minute(), 30.0);
        (0..300).for_each(|_| limiter.answered(false));
        assert_eq!(per_minute(), 600.0);
    }

    #[tokio::test]
    async fn a_write_does_not_wait_behind_the_reads() {
        let (limiter, reads) = (Limiter::new(1000), Cell::new(0));
        let busy = limiter.next.lock().await;
        let read = |_| async {
            limiter.acquire(Priority::Read).await;
            reads.set(reads.get() + 1);
        };
        let write = async {
            limiter.acquire(Priority::Write).await;
            reads.get()
        };
        let (_, reads_before, ()) =
            tokio::join!(biased; join_all((0..10).map(read)), write, async { drop(busy) });
        assert_eq!(reads_before, 1);
    }
}
