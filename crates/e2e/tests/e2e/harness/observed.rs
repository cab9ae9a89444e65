//! State that one thread changes and another waits for.

use std::{sync::Arc, time::Instant};

use parking_lot::{Condvar, Mutex};

use super::DEADLINE;

#[derive(Default)]
pub struct Observed<T> {
    value: Mutex<T>,
    changed: Condvar,
}

impl<T> Observed<T> {
    pub fn read<R>(&self, read: impl FnOnce(&T) -> R) -> R {
        read(&self.value.lock())
    }

    pub fn change<R>(&self, change: impl FnOnce(&mut T) -> R) -> R {
        let result = change(&mut self.value.lock());
        self.changed.notify_all();
        result
    }

    /// Waits until `find` finds something.
    #[track_caller]
    pub fn until<R>(&self, what: &str, find: impl Fn(&T) -> Option<R>) -> R {
        let deadline = Instant::now() + DEADLINE;
        let mut value = self.value.lock();
        loop {
            if let Some(found) = find(&value) {
                return found;
            }
            let wait = self.changed.wait_until(&mut value, deadline);
            assert!(!wait.timed_out(), "waited in vain for {what}");
        }
    }
}

/// A fault that lasts until the test ends it.
#[derive(Clone, Default)]
pub struct Gate(Arc<Observed<bool>>);

impl Gate {
    pub fn open(&self) {
        self.0.change(|open| *open = true);
    }

    pub fn is_shut(&self) -> bool {
        !self.0.read(|open| *open)
    }

    pub fn pass(&self) {
        self.0.until("a gate to open", |open| open.then_some(()));
    }
}
