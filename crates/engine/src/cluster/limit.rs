//! The limit on requests in flight, which follows the server's distance and its refusals.

use std::time::Duration;

use parking_lot::Mutex;
use tokio::{
    sync::{Semaphore, SemaphorePermit},
    time::Instant,
};

/// This many keep a server busy that is near.
const NEAR: usize = 16;
const MOST: usize = 128;
const FEWEST: usize = 4;
/// The requests a second that a longer link is kept filled for.
const RATE: f64 = 1250.0;
/// Each body is in memory until its answer has come, which may be as large.
const MOST_KIB: u32 = 4 << 10;
/// The refusals of one burst count as one.
const BETWEEN_CUTS: Duration = Duration::from_secs(1);

/// A semaphore whose size changes.
pub(super) struct Limit {
    permits: Semaphore,
    kib: Semaphore,
    state: Mutex<State>,
}

struct State {
    window: Window,
    /// The permits that exist, free or taken. It is above the window's size until enough have come back.
    issued: usize,
}

/// The size that the limit is to have.
#[derive(Debug)]
struct Window {
    wanted: usize,
    /// After a refusal: the size that the server is thought to bear, and when that was last cut.
    ceiling: Option<(f64, Instant)>,
}

impl Window {
    fn size(&self) -> usize {
        (self.ceiling).map_or(self.wanted, |it| self.wanted.min(it.0 as usize))
    }

    fn answered(&mut self, round_trip: Duration) {
        self.wanted = ((round_trip.as_secs_f64() * RATE) as usize).clamp(NEAR, MOST);
        if let Some((ceiling, _)) = &mut self.ceiling {
            *ceiling += 1.0 / *ceiling;
        }
    }

    fn throttled(&mut self, now: Instant) {
        if self.ceiling.is_none_or(|it| it.1 + BETWEEN_CUTS <= now) {
            self.ceiling = Some(((self.size() / 2).max(FEWEST) as f64, now));
        }
    }
}

impl Default for Limit {
    fn default() -> Self {
        let window = Window {
            wanted: NEAR,
            ceiling: None,
        };
        Self {
            permits: Semaphore::new(NEAR),
            kib: Semaphore::new(MOST_KIB as usize),
            state: Mutex::new(State {
                window,
                issued: NEAR,
            }),
        }
    }
}

impl Limit {
    /// The turn of a request whose body has this size.
    pub async fn acquire(&self, bytes: usize) -> Option<[SemaphorePermit<'_>; 2]> {
        let kib = u32::try_from(bytes >> 10).map_or(MOST_KIB, |it| it.min(MOST_KIB));
        let room = self.kib.acquire_many(kib).await.ok()?;
        loop {
            let permit = self.permits.acquire().await.ok()?;
            let mut state = self.state.lock();
            if state.issued <= state.window.size() {
                return Some([room, permit]);
            }
            state.issued -= 1;
            permit.forget();
        }
    }

    pub fn is_reached(&self) -> bool {
        self.permits.available_permits() == 0
    }

    /// `round_trip` is the shortest that any answer has taken. A longer wait is the server's, and more requests would add to it.
    pub fn answered(&self, round_trip: Duration) {
        let mut state = self.state.lock();
        state.window.answered(round_trip);
        let more = state.window.size().saturating_sub(state.issued);
        state.issued += more;
        self.permits.add_permits(more);
    }

    /// The server has asked for a pause.
    pub fn throttled(&self) {
        self.state.lock().window.throttled(Instant::now());
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    fn size(limit: &Limit) -> usize {
        Vec::from_iter(std::iter::from_fn(|| limit.acquire(0).now_or_never()?)).len()
    }

    #[test]
    fn it_follows_the_round_trip() {
        let limit = Limit::default();
        for (milliseconds, expected) in [(300, 128), (40, 50), (10, 16), (0, 16)] {
            limit.answered(Duration::from_millis(milliseconds));
            assert_eq!(size(&limit), expected, "{milliseconds} ms");
        }
    }

    #[test]
    fn a_burst_of_refusals_halves_it_once_and_answers_bring_it_back() {
        let limit = Limit::default();
        (0..5).for_each(|_| limit.throttled());
        assert_eq!(size(&limit), 8);
        (0..100).for_each(|_| limit.answered(Duration::ZERO));
        assert_eq!(size(&limit), 16);
    }

    #[test]
    fn lasting_refusals_leave_a_few() {
        let mut window = Window {
            wanted: MOST,
            ceiling: None,
        };
        (0..10).for_each(|at| window.throttled(Instant::now() + BETWEEN_CUTS * at));
        assert_eq!(window.size(), FEWEST);
    }
}
