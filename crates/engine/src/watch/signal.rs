//! Waking a task when something that it read has changed.

use std::{
    collections::HashMap,
    sync::{Arc, Weak},
};

use tokio::sync::Notify;

/// A wake-up for one task. Raising it while the task is busy wakes it the next time it waits.
#[derive(Clone, Default)]
pub struct Signal(Arc<Notify>);

impl Signal {
    /// Wakes the task.
    pub fn raise(&self) {
        self.0.notify_one();
    }

    /// Waits until it is raised.
    pub async fn raised(&self) {
        self.0.notified().await;
    }
}

/// The tasks to wake at the next change of one thing. They subscribe again when they read again.
#[derive(Default)]
pub struct Subscribers(HashMap<usize, Weak<Notify>>);

impl Subscribers {
    /// Adds a task, once.
    pub fn add(&mut self, signal: &Signal) {
        self.0
            .entry(Arc::as_ptr(&signal.0).addr())
            .or_insert_with(|| Arc::downgrade(&signal.0));
    }

    /// Wakes and forgets them all.
    pub fn wake(&mut self) {
        for task in self.0.drain().filter_map(|(_, task)| task.upgrade()) {
            task.notify_one();
        }
    }

    /// Forgets the tasks that have ended, and says whether any is left.
    pub fn tidy(&mut self) -> bool {
        self.0.retain(|_, task| task.strong_count() > 0);
        !self.0.is_empty()
    }
}
