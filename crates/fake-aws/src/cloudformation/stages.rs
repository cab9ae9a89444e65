//! The statuses and events that each operation passes through.

use crate::{Inputs, moto::Provisioned, script::ResourceFailure, stack::Stage};

fn started(status: &str) -> Stage {
    Stage::new(status).because("User Initiated")
}

/// The culprit's event, and then the cancellations of the others, which are newer.
fn failing(next: &str, status: &'static str, inputs: &Inputs, failure: &ResourceFailure) -> Stage {
    let ResourceFailure { resource, reason } = failure;
    let (verb, cancelled) = match status {
        "CREATE_FAILED" => ("create", Some("Resource creation cancelled")),
        "UPDATE_FAILED" => ("update", Some("Resource update cancelled")),
        _ => ("delete", None),
    };
    let summary = format!("The following resource(s) failed to {verb}: [{resource}]. ");
    let stage = Stage::new(next).because(summary);
    let stage = stage.after(resource, status, Some(reason));
    let others = inputs.parsed.resources.keys();
    let others = others.filter(|other| *other != resource && cancelled.is_some());
    others.fold(stage, |stage, other| stage.after(other, status, cancelled))
}

pub fn create(inputs: &Inputs, provisioned: Provisioned) -> Vec<Stage> {
    let complete = Stage::new("CREATE_COMPLETE").after_all(inputs, "CREATE_COMPLETE");
    vec![
        started("CREATE_IN_PROGRESS").with_inputs(inputs.clone()),
        complete.with_provisioned(provisioned),
    ]
}

pub fn failed_create(
    inputs: &Inputs,
    failure: &ResourceFailure,
    on_failure: &str,
    cleanup_failure: Option<&ResourceFailure>,
) -> Vec<Stage> {
    let failed = |next| failing(next, "CREATE_FAILED", inputs, failure);
    let mut stages = vec![started("CREATE_IN_PROGRESS").with_inputs(inputs.clone())];
    stages.extend(match on_failure {
        "DO_NOTHING" => vec![failed("CREATE_FAILED")],
        "DELETE" => vec![
            failed("DELETE_IN_PROGRESS"),
            removal("DELETE", inputs, cleanup_failure),
        ],
        _ => vec![
            failed("ROLLBACK_IN_PROGRESS"),
            removal("ROLLBACK", inputs, cleanup_failure),
        ],
    });
    stages
}

/// The end of a `DELETE` or a `ROLLBACK`.
fn removal(operation: &str, inputs: &Inputs, cleanup_failure: Option<&ResourceFailure>) -> Stage {
    match cleanup_failure {
        Some(failure) => failing(
            &format!("{operation}_FAILED"),
            "DELETE_FAILED",
            inputs,
            failure,
        ),
        None => Stage::new(&format!("{operation}_COMPLETE")).after_all(inputs, "DELETE_COMPLETE"),
    }
}

pub fn update(inputs: &Inputs, provisioned: Provisioned) -> Vec<Stage> {
    let cleanup = Stage::new("UPDATE_COMPLETE_CLEANUP_IN_PROGRESS").with_provisioned(provisioned);
    vec![
        started("UPDATE_IN_PROGRESS").with_inputs(inputs.clone()),
        cleanup.after_all(inputs, "UPDATE_COMPLETE"),
        Stage::new("UPDATE_COMPLETE"),
    ]
}

/// With no inputs to go back to, it does not roll back.
pub fn failed_update(
    inputs: &Inputs,
    failure: &ResourceFailure,
    back_to: Option<&Inputs>,
    cleanup_failure: Option<&ResourceFailure>,
) -> Vec<Stage> {
    let failed = |next| failing(next, "UPDATE_FAILED", inputs, failure);
    let mut stages = vec![started("UPDATE_IN_PROGRESS").with_inputs(inputs.clone())];
    match back_to {
        None => stages.push(failed("UPDATE_FAILED")),
        Some(previous) => {
            stages.push(failed("UPDATE_ROLLBACK_IN_PROGRESS").with_inputs(previous.clone()));
            stages.extend(end_of_rollback(previous, cleanup_failure));
        }
    }
    stages
}

pub fn continue_rollback(inputs: &Inputs, cleanup_failure: Option<&ResourceFailure>) -> Vec<Stage> {
    let start = vec![started("UPDATE_ROLLBACK_IN_PROGRESS")];
    [start, end_of_rollback(inputs, cleanup_failure)].concat()
}

fn end_of_rollback(inputs: &Inputs, cleanup_failure: Option<&ResourceFailure>) -> Vec<Stage> {
    if let Some(failure) = cleanup_failure {
        let failed = failing("UPDATE_ROLLBACK_FAILED", "UPDATE_FAILED", inputs, failure);
        return vec![failed];
    }
    let cleanup = Stage::new("UPDATE_ROLLBACK_COMPLETE_CLEANUP_IN_PROGRESS");
    vec![
        cleanup.after_all(inputs, "UPDATE_COMPLETE"),
        Stage::new("UPDATE_ROLLBACK_COMPLETE"),
    ]
}

pub fn delete(inputs: &Inputs, cleanup_failure: Option<&ResourceFailure>) -> Vec<Stage> {
    vec![
        started("DELETE_IN_PROGRESS"),
        removal("DELETE", inputs, cleanup_failure),
    ]
}

/// A delete that gives up, and falls back to the status before it.
pub fn cancelled_delete(status: &str, reason: String) -> Vec<Stage> {
    vec![
        started("DELETE_IN_PROGRESS"),
        Stage::new(status).because(reason),
    ]
}
