//! Reads the progress of a command's targets from their signals.

use super::{Inputs, discover::missing_target};
use crate::{
    api::{Phase, Platforms, State, TargetState, TargetStatus},
    machine::Machine,
    options::after,
    signal::{Signal, Step},
};

/// The progress of one target, as its signal shows it.
pub(super) enum Progress {
    /// It has no signal of this run.
    Unsignalled,
    /// It is being upgraded: a description, and when it is overdue.
    InFlight(String, jiff::Timestamp),
    Done,
    /// It has failed: its own state, the Plan's, and the reason.
    Failed(TargetState, State, String),
}

pub(super) fn progress(
    inputs: &Inputs<'_>,
    command: i64,
    phase: Phase,
    platforms: &Platforms,
    target: &TargetStatus,
) -> Progress {
    let machine = inputs.fleet.get(phase.role(), &target.name);
    match machine.map(|it| (it, &it.signal)) {
        Some((machine, Ok(Some(signal)))) if inputs.run.has_sent(signal, command, phase) => {
            follow(inputs, machine, signal)
        }
        // It may be anywhere in its upgrade.
        Some((_, Err(fault))) if target.state == TargetState::Sent => {
            let due = after(
                target.last_updated_timestamp.0,
                inputs.options.limit(None).0,
            );
            let description = format!("{}: {fault}", target.name);
            match inputs.now < due {
                true => Progress::InFlight(description, due),
                false => apply_failed(description),
            }
        }
        _ => match missing_target(inputs.fleet, phase.role(), &target.name, platforms) {
            Some((state, why)) => Progress::Failed(state, State::IncompleteTargets, why),
            None => Progress::Unsignalled,
        },
    }
}

fn apply_failed(why: String) -> Progress {
    Progress::Failed(TargetState::ApplyFailed, State::ApplyFailed, why)
}

fn follow(inputs: &Inputs<'_>, machine: &Machine, signal: &Signal) -> Progress {
    let (name, reason, due) = (machine.name(), machine.reason(), inputs.options.due(signal));
    match (signal.step(), reason.as_str()) {
        (Some(Step::Completed), _) => Progress::Done,
        (Some(step), "") if !signal.is_in_flight() => {
            apply_failed(format!("{name} reports {step}; its log says why"))
        }
        _ if !signal.is_in_flight() => apply_failed(format!("{name} failed: {reason}")),
        _ if due <= inputs.now => apply_failed(format!(
            "{name} failed: {}",
            inputs.options.overdue(signal, &reason)
        )),
        (None, _) => Progress::InFlight(format!("{name} has not answered yet"), due),
        (Some(step), "") => Progress::InFlight(format!("{name} is at {step}"), due),
        (Some(step), _) => Progress::InFlight(format!("{name} is at {step}: {reason}"), due),
    }
}
