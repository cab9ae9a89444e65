//! Keeps a loop from repeating a log line.

use std::fmt::Display;

/// The text that a loop logged last.
#[derive(Default)]
pub struct LastLogged(String);

impl LastLogged {
    /// Remembers `text`, and says whether it differs from the one before.
    pub fn is_new(&mut self, text: impl Display) -> bool {
        std::mem::replace(&mut self.0, text.to_string()) != self.0
    }
}
