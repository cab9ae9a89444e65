use super::{Reason::*, Step::*, *};
use crate::api::StackResource;

#[test]
fn each_status_is_deleted_now_or_once_aws_is_done() {
    let rows = [
        (&["DELETE_COMPLETE"][..], Release),
        (&["CREATE_IN_PROGRESS"], DELETE),
        (&["DELETE_IN_PROGRESS"], Poll),
        (&BUSY, Poll),
        (&ENDED, DELETE),
    ];
    for (statuses, step) in rows {
        for status in statuses {
            let mut case = Case::settled(status).deleting();
            case.inputs = Err(SourceNotReady.because(""));
            assert_eq!(case.decide(), (step.clone(), Deleting), "{status}");
        }
    }
}

#[test]
fn what_aws_shows_decides_and_not_the_status() {
    assert_eq!(Case::new().deleting().decide().0, Release);
    assert_eq!(
        Case::new().finding("CREATE_COMPLETE").deleting().decide().0,
        DELETE
    );
    assert_eq!(
        Case {
            found: None,
            ..Case::settled("")
        }
        .deleting()
        .decide()
        .0,
        Release
    );
}

#[test]
fn a_delete_that_is_refused_during_the_create_is_not_dropped() {
    for reply in [Reply::NotNow, Reply::Refused("busy".into())] {
        let mut case = Case::after(Action::Create, "CREATE_IN_PROGRESS").deleting();
        case.decide();
        case.answer(reply);
        case.wait(4);
        assert_eq!(case.finding("CREATE_COMPLETE").decide().0, DELETE);
    }
}

#[test]
fn a_create_that_got_no_answer_is_waited_for() {
    let mut case = Case::new();
    case.decide();
    let mut case = case.deleting();
    assert_eq!(case.decide(), (Poll, Deleting));
    assert_eq!(
        case.clone().finding("CREATE_IN_PROGRESS").decide().0,
        DELETE
    );
    case.wait(30);
    assert_eq!(case.decide().0, Release);
}

#[test]
fn only_a_refusal_of_every_create_shows_that_there_is_no_stack() {
    let refused = |mut case: Case| {
        case.decide();
        assert!(!case.status.is_create_refused());
        case.answer(Reply::Refused("bad template".into()));
        case.status.is_create_refused()
    };
    assert!(refused(Case::new()));
    let mut unanswered = Case::new();
    unanswered.decide();
    assert!(!refused(unanswered.edited()));
    assert!(!refused(Case::settled("CREATE_COMPLETE").edited()));
}

#[test]
fn a_delete_that_fell_back_is_reported_and_repeated_ever_more_slowly() {
    let mut case = Case::settled("CREATE_COMPLETE").deleting();
    case.found = Some(AwsStack {
        reason: "Export a is in use by b".into(),
        diagnosis: Diagnosis::Unread,
        ..stack("CREATE_COMPLETE")
    });
    let mut tokens = Vec::new();
    for pause in [4, 8, 16] {
        assert_eq!(case.decide().0, DELETE);
        tokens.push(case.token());
        case.accept();
        assert_eq!(
            case.decide(),
            (Wait(Duration::from_secs(pause)), DeleteFailed)
        );
        assert!(case.message().contains("Export a is in use by b"));
        case.wait(pause);
    }
    tokens.dedup();
    assert_eq!(tokens.len(), 3);
}

#[test]
fn resources_are_retained_or_forced_only_on_request_and_only_after_a_failure() {
    let retain = Send(Call::Delete {
        retain: vec!["Bucket".into()],
        force: false,
    });
    let force = Send(Call::Delete {
        retain: Vec::new(),
        force: true,
    });
    for (is_forced, step) in [(false, retain), (true, force)] {
        let mut case = Case::settled("CREATE_COMPLETE").deleting();
        let annotations = Annotations {
            retain: vec!["Bucket".into()],
            force: is_forced,
            ..Annotations::default()
        };
        assert_eq!(
            Case {
                annotations: annotations.clone(),
                ..case.clone()
            }
            .decide()
            .0,
            DELETE
        );
        case.decide();
        case.accept();
        let bucket =
            r#"{"logicalID": "Bucket", "physicalID": "", "type": "T", "status": "DELETE_FAILED"}"#;
        let resources = Some(vec![serde_json::from_str::<StackResource>(bucket).unwrap()]);
        case.found = Some(AwsStack {
            resources,
            ..stack("DELETE_FAILED")
        });
        assert_eq!(case.decide().1, DeleteFailed);
        assert!(
            case.message().contains("retain-resources=Bucket"),
            "{}",
            case.message()
        );
        assert_eq!(
            Case {
                annotations,
                ..case
            }
            .decide()
            .0,
            step
        );
    }
}

#[test]
fn protection_and_consumers_keep_the_finalizer() {
    let mut case = Case::settled("CREATE_COMPLETE").deleting();
    case.found.as_mut().unwrap().is_protected = true;
    assert_eq!(case.decide(), (Poll, TerminationProtected));
    let mut case = case.finding("CREATE_COMPLETE");
    case.related.consumers = vec!["Stack shop/app".into()];
    assert_eq!(case.decide(), (Idle, InUse));
    case.related.consumers.clear();
    assert_eq!(case.decide().0, DELETE);
}
