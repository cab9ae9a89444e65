//! Bounds how many Components are in memory at once. The others are read again when they next wake.

use std::{collections::VecDeque, time::Duration};

use parking_lot::Mutex;
use tokio::{sync::Semaphore, time::timeout};

use super::activity::Activity;

const PASSES: usize = 16;
/// A pass that takes longer is waiting for something, and must not hold up the others.
const TURN: Duration = Duration::from_secs(1);
const IDLE: usize = 32;

/// A limit on the passes that run at once, and a small cache of the activities that are idle.
pub(super) struct ReconcilerCache {
    turns: Semaphore,
    /// By name, the most recent last.
    idle: Mutex<VecDeque<(String, Activity)>>,
}

impl Default for ReconcilerCache {
    fn default() -> Self {
        Self {
            turns: Semaphore::new(PASSES),
            idle: Mutex::default(),
        }
    }
}

impl ReconcilerCache {
    /// The pass is made only in its turn, so that a task that waits is small.
    pub async fn in_turn<F: Future>(&self, pass: impl FnOnce() -> F) -> F::Output {
        let turn = self.turns.acquire().await;
        let mut pass = Box::pin(pass());
        if let Ok(done) = timeout(TURN, &mut pass).await {
            return done;
        }
        drop(turn);
        pass.await
    }

    pub fn insert(&self, name: &str, activity: Activity) {
        let mut idle = self.idle.lock();
        idle.push_back((name.to_owned(), activity));
        if idle.len() > IDLE {
            idle.pop_front();
        }
    }

    /// `None` if it has had to make room.
    pub fn take(&self, name: &str) -> Option<Activity> {
        let mut idle = self.idle.lock();
        let at = idle.iter().position(|it| it.0 == name)?;
        Some(idle.remove(at)?.1)
    }
}
