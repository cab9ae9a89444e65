//! An Event on the Plan, and a line in the log, for each change of its status.

use windlass_engine::{
    Object,
    controller::{
        Recorder, Regarding,
        Severity::{Normal, Warning},
    },
};

use crate::api::{PlanStatus, State, TargetState};

/// `before` is `None` at the start of a run.
pub(super) fn emit_changes(
    recorder: &Recorder,
    plan: &Object,
    before: Option<&PlanStatus>,
    now: &PlanStatus,
) {
    let emit = |severity, reason: &str, note: &str| {
        tracing::info!(plan = plan.text("/spec/id"), reason, "{note}");
        recorder.record(Regarding::object(plan), severity, reason, note);
    };
    let earlier = before.into_iter().flat_map(PlanStatus::targets);
    for ((_, _, old), (command, _, new)) in earlier.zip(now.targets()) {
        let (severity, reason, verb) = match new.state {
            state if state == old.state => continue,
            TargetState::Pending => continue,
            TargetState::Sent => (Normal, "NodeStarted", "has been signalled"),
            TargetState::Completed => (Normal, "NodeCompleted", "is done"),
            _ => (Warning, "NodeFailed", "has failed"),
        };
        let note = format!("{} {verb}, for command {}", new.name, command.id);
        emit(severity, reason, &note);
    }
    match now.state {
        state if before.is_some_and(|it| it.state == state) => {}
        State::Completed => emit(Normal, "Completed", "every node is done"),
        state if state.is_final() => {
            let description = now.active().map_or("", |it| &it.description);
            emit(Warning, &format!("{state:?}"), description);
        }
        _ if before.is_none() => {
            let targets = now.targets().count();
            emit(Normal, "Started", &format!("{targets} targets"));
        }
        _ => {}
    }
}
