//! What the signals say of a command's targets.

use super::{Scene, discover::lack};
use crate::{
    api::{Phase, Platforms, State, TargetState, TargetStatus},
    machine::Machine,
    options::after,
    signal::{Signal, Step},
};

/// How one target stands.
pub(super) enum Finding {
    /// It has no signal of this run.
    Unsignalled,
    /// With what to say of it, and when it is overdue.
    InFlight(String, jiff::Timestamp),
    Done,
    /// With the state that this gives the Plan, and why.
    Lost(TargetState, State, String),
}

pub(super) fn find(
    scene: &Scene<'_>,
    command: i64,
    phase: Phase,
    platforms: &Platforms,
    target: &TargetStatus,
) -> Finding {
    let machine = scene.fleet.get(phase.role(), &target.name);
    match machine.map(|it| (it, &it.signal)) {
        Some((machine, Ok(Some(signal)))) if scene.run.has_sent(signal, command, phase) => {
            follow(scene, machine, signal)
        }
        // It may be anywhere in its upgrade.
        Some((_, Err(fault))) if target.state == TargetState::Sent => {
            let due = after(target.last_updated_timestamp.0, scene.options.limit(None).0);
            let said = format!("{}: {fault}", target.name);
            match scene.now < due {
                true => Finding::InFlight(said, due),
                false => failed(said),
            }
        }
        _ => match lack(scene.fleet, phase.role(), &target.name, platforms) {
            Some((state, why)) => Finding::Lost(state, State::IncompleteTargets, why),
            None => Finding::Unsignalled,
        },
    }
}

fn failed(why: String) -> Finding {
    Finding::Lost(TargetState::ApplyFailed, State::ApplyFailed, why)
}

fn follow(scene: &Scene<'_>, machine: &Machine, signal: &Signal) -> Finding {
    let (name, reason, due) = (machine.name(), machine.reason(), scene.options.due(signal));
    match (signal.step(), reason.as_str()) {
        (Some(Step::Completed), _) => Finding::Done,
        (Some(step), "") if !signal.is_in_flight() => {
            failed(format!("{name} reports {step}; its log says why"))
        }
        _ if !signal.is_in_flight() => failed(format!("{name} failed: {reason}")),
        _ if due <= scene.now => failed(format!(
            "{name} failed: {}",
            scene.options.overdue(signal, &reason)
        )),
        (None, _) => Finding::InFlight(format!("{name} has not answered yet"), due),
        (Some(step), "") => Finding::InFlight(format!("{name} is at {step}"), due),
        (Some(step), _) => Finding::InFlight(format!("{name} is at {step}: {reason}"), due),
    }
}
