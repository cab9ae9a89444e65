//! An Event on the Plan, and a line in the log, for each change of its status.

use windlass_engine::{
    Object,
    controller::{Harness, Regarding, Severity},
};

use crate::api::{PlanStatus, State, TargetState};

/// `before` is `None` at the start of a run.
pub(super) fn announce(
    harness: &Harness,
    plan: &Object,
    before: Option<&PlanStatus>,
    now: &PlanStatus,
) {
    let say = |is_bad: bool, reason: &str, note: &str| {
        tracing::info!(plan = plan.text("/spec/id"), reason, "{note}");
        let severity = if is_bad {
            Severity::Warning
        } else {
            Severity::Normal
        };
        harness
            .recorder
            .record(Regarding::object(plan), severity, reason, note);
    };
    let earlier = before.into_iter().flat_map(PlanStatus::targets);
    for ((_, _, old), (command, _, new)) in earlier.zip(now.targets()) {
        let (reason, verb) = match new.state {
            state if state == old.state => continue,
            TargetState::Pending => continue,
            TargetState::Sent => ("NodeStarted", "has been signalled"),
            TargetState::Completed => ("NodeCompleted", "is done"),
            _ => ("NodeFailed", "has failed"),
        };
        let note = format!("{} {verb}, for command {}", new.name, command.id);
        say(reason == "NodeFailed", reason, &note);
    }
    match now.state {
        state if before.is_some_and(|it| it.state == state) => {}
        State::Completed => say(false, "Completed", "every node is done"),
        state if state.is_final() => {
            say(
                true,
                &format!("{state:?}"),
                now.active().map_or("", |it| &it.description),
            );
        }
        _ if before.is_none() => say(
            false,
            "Started",
            &format!("{} targets", now.targets().count()),
        ),
        _ => {}
    }
}
