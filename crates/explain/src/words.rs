//! The words that all printers share.

use windlass_component::event::State;

/// A state as users see it.
pub fn state_name(state: State) -> &'static str {
    match state {
        State::Waiting => "waiting",
        State::Working => "working",
        State::Ready => "ready",
        State::Gone => "gone",
        State::Kept => "kept",
        State::Failed => "failed",
        State::Blocked => "blocked",
    }
}

/// Such as `1 object` or `2 objects`.
pub fn plural(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
