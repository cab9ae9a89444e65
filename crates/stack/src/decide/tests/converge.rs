use windlass_engine::GoDuration;

use super::{Reason::*, Step::*, *};
use crate::api::{DriftDetection, OnFailure};

#[test]
fn each_status_as_it_is_then_edited_then_retried() {
    let without_rollback = Send(Call::Update {
        disable_rollback: true,
    });
    let rollback = Send(Call::ContinueRollback { skip: Vec::new() });
    let always = |step: Step, reason| [(); 3].map(|()| (step.clone(), reason));
    let update = |same| [same, (UPDATE, Updating), (UPDATE, Updating)];
    let stalled = (Idle, CreateFailed);
    let replace = (DELETE, Deleting);
    let rows = [
        (
            &["CREATE_IN_PROGRESS"][..],
            Action::Create,
            always(Poll, Creating),
        ),
        (
            &["REVIEW_IN_PROGRESS"],
            Action::Create,
            always(Idle, ReviewInProgress),
        ),
        (
            &["DELETE_IN_PROGRESS"],
            Action::Create,
            always(Poll, InProgress),
        ),
        (&BUSY[..1], Action::Update, always(Poll, Updating)),
        (&BUSY[1..], Action::Update, always(Poll, InProgress)),
        (
            &["CREATE_COMPLETE", "UPDATE_COMPLETE", "IMPORT_COMPLETE"],
            Action::Create,
            update((Idle, Ready)),
        ),
        (
            &["UPDATE_ROLLBACK_COMPLETE", "IMPORT_ROLLBACK_COMPLETE"],
            Action::Update,
            update((Idle, UpdateFailed)),
        ),
        (
            &["ROLLBACK_COMPLETE"],
            Action::Create,
            [stalled.clone(), replace.clone(), replace.clone()],
        ),
        (
            &["CREATE_FAILED", "ROLLBACK_FAILED"],
            Action::Create,
            [stalled.clone(), stalled, replace],
        ),
        (
            &["UPDATE_FAILED"],
            Action::Update,
            [
                (Idle, UpdateFailed),
                (without_rollback.clone(), Updating),
                (without_rollback, Updating),
            ],
        ),
        (
            &["UPDATE_ROLLBACK_FAILED"],
            Action::Update,
            always(rollback, RollbackFailed),
        ),
        (
            &["DELETE_FAILED"],
            Action::Create,
            always(Idle, DeleteFailed),
        ),
        (
            &["IMPORT_ROLLBACK_FAILED", "NOT_INVENTED_YET"],
            Action::Update,
            always(Idle, UnknownStatus),
        ),
        (
            &["DELETE_COMPLETE"],
            Action::Create,
            always(CREATE, Creating),
        ),
    ];
    for (statuses, action, expected) in rows {
        for status in statuses {
            let case = Case::after(action, status);
            let decided =
                [case.clone(), case.clone().edited(), case.retried()].map(|mut it| it.decide());
            assert_eq!(decided, expected, "{status}");
        }
    }
}

#[test]
fn a_stack_that_vanished_is_created_again_and_its_new_id_is_stored() {
    for found in [None, Some(stack("DELETE_COMPLETE"))] {
        let mut case = Case {
            found,
            ..Case::settled("")
        };
        assert_eq!(case.decide(), (CREATE, Creating));
        assert_eq!(case.notice(), Some(Notice::Vanished));
        assert!(case.status.stack_id.is_empty() && case.status.outputs.is_empty());
        assert_eq!(case.status.region, "eu-west-1");
        case.answer(Reply::Accepted {
            stack_id: Some(OTHER_ID.into()),
        });
        assert_eq!(case.status.stack_id, OTHER_ID);
    }
}

#[test]
fn a_resend_keeps_its_token_and_new_inputs_get_another() {
    for (mut case, step) in [
        (Case::new(), CREATE),
        (Case::settled("CREATE_COMPLETE").retried(), UPDATE),
    ] {
        let tokens = [Ok("a"), Ok("a"), Ok("b")].map(|inputs| {
            case.inputs = inputs;
            assert_eq!(case.decide().0, step);
            case.token()
        });
        assert!(
            tokens[0] == tokens[1] && tokens[1] != tokens[2],
            "{tokens:?}"
        );
    }
}

#[test]
fn a_create_without_an_answer_is_recognised_and_loses_no_later_edit() {
    let mut case = Case::new();
    case.decide();
    assert_eq!(
        case.clone().finding("CREATE_COMPLETE").decide(),
        (Idle, Ready)
    );
    let mut case = case.edited();
    assert_eq!(case.decide().0, CREATE);
    assert_eq!(case.finding("CREATE_COMPLETE").decide().0, UPDATE);
}

#[test]
fn what_aws_refused_is_not_sent_again_until_it_changes() {
    for (mut case, step) in [
        (Case::new(), CREATE),
        (Case::settled("CREATE_COMPLETE").retried(), UPDATE),
    ] {
        case.decide();
        case.answer(Reply::Refused("Template format error".into()));
        case.wait(1_000_000);
        assert_eq!(
            (case.decide(), case.message()),
            ((Idle, Rejected), "Template format error")
        );
        assert_eq!(case.clone().edited().decide().0, step);
        assert_eq!(case.clone().retried().decide().0, step);
        case.annotations.retry.clear();
        assert_eq!(case.decide().0, Idle);
    }
}

#[test]
fn a_failed_update_is_over_once_there_is_nothing_to_update() {
    let mut case = Case::after(Action::Update, "UPDATE_ROLLBACK_COMPLETE");
    assert_eq!(
        (case.decide(), case.message()),
        ((Idle, UpdateFailed), "Bucket is taken")
    );
    let mut case = case.edited();
    case.decide();
    case.answer(Reply::Unchanged);
    assert_eq!(case.decide(), (Idle, Ready));
}

#[test]
fn a_create_that_failed_and_deleted_itself_stalls_but_one_deleted_by_hand_does_not() {
    let mut case = Case::after(Action::Create, "DELETE_COMPLETE");
    case.spec.on_failure = Some(OnFailure::Delete);
    let mut by_hand = case.clone();
    assert_eq!(
        (case.decide(), case.message()),
        ((Idle, CreateFailed), "Bucket is taken")
    );
    case.found = None;
    assert_eq!((case.decide(), case.notice()), ((Idle, CreateFailed), None));
    assert_eq!(case.edited().decide().0, CREATE);
    by_hand.found.as_mut().unwrap().diagnosis = Diagnosis::Clean;
    assert_eq!(by_hand.decide().0, CREATE);
}

#[test]
fn a_rolled_back_create_is_replaced_once() {
    let mut case = Case::after(Action::Create, "ROLLBACK_COMPLETE").edited();
    assert_eq!(case.decide().0, DELETE);
    case.accept();
    let mut case = case.finding("DELETE_COMPLETE");
    assert_eq!((case.decide().0, case.notice()), (CREATE, None));
    case.accept();
    assert_eq!(
        case.finding("ROLLBACK_COMPLETE").decide(),
        (Idle, CreateFailed)
    );
}

#[test]
fn without_inputs_nothing_is_created_updated_or_replaced() {
    let statuses = [
        "CREATE_COMPLETE",
        "ROLLBACK_COMPLETE",
        "CREATE_FAILED",
        "DELETE_COMPLETE",
    ];
    for mut case in statuses.map(|it| Case::settled(it).retried()) {
        case.inputs = Err(SourceNotReady.because(""));
        assert_eq!(case.decide(), (Idle, SourceNotReady));
    }
}

#[test]
fn outputs_are_mirrored_exactly_but_only_once_an_operation_is_over() {
    for (status, kept) in [("UPDATE_IN_PROGRESS", 1), ("UPDATE_COMPLETE", 0)] {
        let mut case = Case::settled(status);
        case.found.as_mut().unwrap().outputs.clear();
        case.decide();
        assert_eq!(case.status.outputs.len(), kept, "{status}");
    }
}

#[test]
fn a_read_from_before_an_update_is_not_its_result() {
    let mut case = Case::settled("UPDATE_COMPLETE").edited();
    case.found.as_mut().unwrap().updated = Some(case.now);
    case.decide();
    case.accept();
    assert_eq!(case.decide(), (Poll, Updating));
    case.wait(1);
    case.found.as_mut().unwrap().updated = Some(case.now);
    assert_eq!(case.decide(), (Idle, Ready));
}

#[test]
fn a_read_from_before_the_first_update_is_not_its_result_however_late_that_was_accepted() {
    let mut case = Case::settled("CREATE_COMPLETE").edited();
    case.decide();
    case.wait(600);
    case.accept();
    assert_eq!(case.decide(), (Poll, Updating));
    assert_eq!(
        case.finding("UPDATE_ROLLBACK_COMPLETE").decide(),
        (Idle, UpdateFailed)
    );
}

#[test]
fn a_rollback_is_continued_with_backoff_and_skips_only_what_is_named() {
    let mut case = Case::after(Action::Update, "UPDATE_ROLLBACK_FAILED");
    case.decide();
    case.accept();
    assert_eq!(
        case.decide(),
        (Wait(Duration::from_secs(4)), RollbackFailed)
    );
    case.annotations.skip = vec!["Bucket".into()];
    assert_eq!(
        case.decide().0,
        Send(Call::ContinueRollback {
            skip: vec!["Bucket".into()]
        })
    );
    case.accept();
    assert_eq!(
        case.finding("UPDATE_ROLLBACK_COMPLETE").decide(),
        (Idle, UpdateFailed)
    );
}

#[test]
fn only_a_template_url_is_sent_again_with_time() {
    let mut case = Case::settled("CREATE_COMPLETE");
    case.wait(10 * 3600);
    assert_eq!(case.decide().0, Idle);
    case.spec.template_url = "https://bucket.example/t".into();
    assert_eq!(case.decide(), (UPDATE, Ready));
    case.answer(Reply::Unchanged);
    assert_eq!(case.decide(), (Idle, Ready));
}

#[test]
fn drift_is_reverted_only_on_request_and_once_an_interval() {
    let mut case = Case {
        is_drifted: true,
        ..Case::settled("CREATE_COMPLETE")
    };
    let policy = |revert| {
        Some(DriftDetection {
            interval: Some(GoDuration(Duration::from_secs(60))),
            revert,
        })
    };
    case.spec.drift_detection = policy(false);
    assert_eq!(case.decide(), (Idle, Ready));
    case.spec.drift_detection = policy(true);
    assert_eq!(case.decide().0, Send(Call::Revert));
    case.answer(Reply::Refused("no".into()));
    assert_eq!(case.decide(), (Idle, Ready));
    case.wait(60);
    assert_eq!(case.decide().0, Send(Call::Revert));
    case.spec.drift_detection = None;
    assert_eq!(case.decide(), (Idle, Ready));
}
