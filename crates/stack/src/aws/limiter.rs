//! The rate limit that all Stacks share. It slows down while AWS throttles.

use std::time::Duration;

use tokio::{
    sync::Mutex,
    time::{Instant, sleep_until},
};

const SLOWEST: f64 = 0.5;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Lane {
    Read,
    /// A read that many wait for.
    Urgent,
    /// Goes ahead of the reads that wait, so that what it was decided on is still fresh.
    Write,
}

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

    /// Waits for a turn. Half a second's worth of calls may go at once.
    pub async fn turn(&self, lane: Lane) {
        let _in_line = match lane {
            Lane::Read => Some(self.reads.lock().await),
            Lane::Urgent | Lane::Write => None,
        };
        let mut next = self.next.lock().await;
        sleep_until(
            next.checked_sub(Duration::from_millis(500))
                .unwrap_or(*next),
        )
        .await;
        *next = Instant::now().max(*next) + Duration::from_secs_f64(1.0 / *self.rate.lock());
    }

    /// Settles where about one call in twenty is throttled.
    pub fn answered(&self, was_throttled: bool) {
        let mut rate = self.rate.lock();
        *rate = (*rate * if was_throttled { 0.8 } else { 1.012 }).clamp(SLOWEST, self.limit);
    }
}

#[cfg(test)]
mod tests {
    use futures::future::join_all;

    use super::*;

    async fn seconds_for(limiter: &Limiter, calls: usize) -> u64 {
        let began = Instant::now();
        join_all((0..calls).map(|_| limiter.turn(Lane::Read))).await;
        began.elapsed().as_secs()
    }

    #[tokio::test(start_paused = true)]
    async fn calls_keep_to_the_limit_and_slow_down_while_aws_throttles() {
        let limiter = Limiter::new(10);
        assert_eq!(seconds_for(&limiter, 100).await, 9);
        (0..4).for_each(|_| limiter.answered(true));
        assert_eq!(seconds_for(&limiter, 100).await, 24);
        (0..100).for_each(|_| limiter.answered(false));
        assert_eq!(seconds_for(&limiter, 100).await, 10);
    }

    #[tokio::test(start_paused = true)]
    async fn a_write_does_not_wait_behind_the_reads() {
        let (limiter, began) = (Limiter::new(10), Instant::now());
        let write = async {
            limiter.turn(Lane::Write).await;
            began.elapsed().as_secs()
        };
        assert_eq!(
            tokio::join!(biased; seconds_for(&limiter, 100), write),
            (9, 0)
        );
    }
}
