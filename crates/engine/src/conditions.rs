//! Status conditions that change only when they have something new to say.

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};

/// The most that the API allows is 32 KiB; a person reads far less.
const MESSAGE_LIMIT: usize = 2048;

/// A condition for `generation`. It keeps the transition time that it has in `previous` if its status is the same.
pub fn condition(
    previous: &[Condition],
    generation: Option<i64>,
    kind: &str,
    holds: Option<bool>,
    reason: &str,
    message: &str,
) -> Condition {
    let status = holds.map_or("Unknown", |holds| if holds { "True" } else { "False" });
    let now = || Time(whole_seconds(Timestamp::now()));
    let unchanged = previous
        .iter()
        .find(|old| old.type_ == kind && old.status == status);
    Condition {
        type_: kind.to_owned(),
        status: status.to_owned(),
        reason: reason.to_owned(),
        message: message[..message.floor_char_boundary(MESSAGE_LIMIT)].to_owned(),
        observed_generation: generation,
        last_transition_time: unchanged.map_or_else(now, |old| old.last_transition_time.clone()),
    }
}

/// The server keeps whole seconds, and a status must compare equal to what it reads back.
pub fn whole_seconds(time: Timestamp) -> Timestamp {
    Timestamp::from_second(time.as_second()).unwrap_or(time)
}
