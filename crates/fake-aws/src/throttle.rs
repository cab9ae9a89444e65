//! Imitates the rate limit that AWS puts on an account's calls.

use std::time::Instant;

/// A token bucket.
pub struct Throttle {
    per_second: f64,
    burst: f64,
    tokens: f64,
    filled: Instant,
}

impl Throttle {
    pub fn new(per_second: f64, burst: u32, now: Instant) -> Self {
        Self {
            per_second,
            burst: burst.into(),
            tokens: burst.into(),
            filled: now,
        }
    }

    pub fn admits(&mut self, now: Instant) -> bool {
        let earned = now.duration_since(self.filled).as_secs_f64() * self.per_second;
        self.tokens = self.burst.min(self.tokens + earned);
        self.filled = now;
        let admitted = self.tokens >= 1.0;
        self.tokens -= f64::from(admitted);
        admitted
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn it_admits_a_burst_and_then_its_rate() {
        let start = Instant::now();
        let mut throttle = Throttle::new(2.0, 5, start);
        let mut admitted_at = |second| {
            let now = start + Duration::from_secs(second);
            (0..20).filter(|_| throttle.admits(now)).count()
        };
        assert_eq!([0, 1, 60].map(&mut admitted_at), [5, 2, 5]);
    }
}
