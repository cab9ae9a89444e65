//! The state machine, row by row.

mod converge;
mod deletion;
mod generated;
mod ownership;

use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;

use super::*;
use crate::{
    ApiGroup,
    api::{Action, Attempt, FORMAT, Outcome, Ownership, OwnershipBasis},
    api_group::{CONTROLLED_BY, OWNED_BY},
    aws_stack::Diagnosis,
};

const ID: &str = "arn:aws:cloudformation:eu-west-1:111122223333:stack/a/1";
const OTHER_ID: &str = "arn:aws:cloudformation:eu-west-1:111122223333:stack/a/2";
const UPDATE: Step = Step::Send(Call::Update {
    disable_rollback: false,
});
const CREATE: Step = Step::Send(Call::Create);
const DELETE: Step = Step::Send(Call::Delete {
    retain: Vec::new(),
    force: false,
});
const BUSY: [&str; 7] = [
    "UPDATE_IN_PROGRESS",
    "ROLLBACK_IN_PROGRESS",
    "UPDATE_ROLLBACK_IN_PROGRESS",
    "IMPORT_IN_PROGRESS",
    "IMPORT_ROLLBACK_IN_PROGRESS",
    "UPDATE_COMPLETE_CLEANUP_IN_PROGRESS",
    "UPDATE_ROLLBACK_COMPLETE_CLEANUP_IN_PROGRESS",
];
const ENDED: [&str; 14] = [
    "REVIEW_IN_PROGRESS",
    "CREATE_COMPLETE",
    "UPDATE_COMPLETE",
    "IMPORT_COMPLETE",
    "UPDATE_ROLLBACK_COMPLETE",
    "IMPORT_ROLLBACK_COMPLETE",
    "ROLLBACK_COMPLETE",
    "CREATE_FAILED",
    "ROLLBACK_FAILED",
    "UPDATE_FAILED",
    "UPDATE_ROLLBACK_FAILED",
    "DELETE_FAILED",
    "IMPORT_ROLLBACK_FAILED",
    "NOT_INVENTED_YET",
];

fn every_status() -> Vec<&'static str> {
    [
        &BUSY[..],
        &ENDED,
        &["CREATE_IN_PROGRESS", "DELETE_IN_PROGRESS"],
    ]
    .concat()
}

/// A Stack whose UID is `me` and whose inputs are `a`. Each decision's status is the next one's.
#[derive(Clone)]
struct Case {
    settings: Settings,
    spec: StackSpec,
    annotations: Annotations,
    status: StackStatus,
    deleted: Option<Timestamp>,
    inputs: Result<&'static str, Readiness>,
    found: Option<AwsStack>,
    related: RelatedStacks,
    is_drifted: bool,
    now: Timestamp,
    decisions: usize,
    last: Option<(Readiness, Option<Notice>)>,
}

fn stack(status: &str) -> AwsStack {
    let tags = [
        (CONTROLLED_BY, ApiGroup::Linki.controller_tag()),
        (OWNED_BY, "me"),
    ];
    AwsStack {
        id: ID.into(),
        status: status.into(),
        tags: tags.map(|(key, value)| (key.into(), value.into())).into(),
        outputs: [("Url".into(), "u".into())].into(),
        diagnosis: Diagnosis::Failure("Bucket is taken".into()),
        ..AwsStack::default()
    }
}

impl Case {
    fn new() -> Self {
        Self {
            settings: Settings::default(),
            spec: StackSpec::default(),
            annotations: Annotations::default(),
            status: StackStatus {
                format: Some(FORMAT),
                ..StackStatus::default()
            },
            deleted: None,
            inputs: Ok("a"),
            found: None,
            related: RelatedStacks::default(),
            is_drifted: false,
            now: Timestamp::UNIX_EPOCH,
            decisions: 0,
            last: None,
        }
    }

    /// AWS has accepted an attempt with the present inputs, and now shows `status`.
    fn after(action: Action, status: &str) -> Self {
        let mut case = Self::new().finding(status);
        case.status.stack_id = ID.into();
        case.status.claim = Some(Ownership {
            basis: OwnershipBasis::Tagged,
            owner: Some("me".into()),
        });
        case.status.attempt = Some(Attempt {
            action,
            inputs: "a".into(),
            retry: String::new(),
            token: "first".into(),
            outcome: Outcome::Accepted,
            message: String::new(),
            time: MicroTime(case.now),
            repeats: 0,
            follows: None,
        });
        case
    }

    /// It was created, and now shows `status`.
    fn settled(status: &str) -> Self {
        let mut case = Self::after(Action::Create, "CREATE_COMPLETE");
        assert_eq!(case.decide(), (Step::Idle, Reason::Ready));
        case.finding(status)
    }

    fn finding(self, status: &str) -> Self {
        Self {
            found: Some(stack(status)),
            ..self
        }
    }

    fn edited(self) -> Self {
        Self {
            inputs: Ok("b"),
            ..self
        }
    }

    fn retried(mut self) -> Self {
        self.annotations.retry.push('+');
        self
    }

    fn deleting(self) -> Self {
        Self {
            deleted: Some(self.now),
            ..self
        }
    }

    fn wait(&mut self, seconds: u64) {
        self.now += Duration::from_secs(seconds);
    }

    fn decide(&mut self) -> (Step, Reason) {
        self.decisions += 1;
        let decision = decide(&Facts {
            settings: &self.settings,
            uid: "me",
            namespace: "shop",
            spec: &self.spec,
            annotations: &self.annotations,
            status: &self.status,
            deleted: self.deleted,
            inputs: self.inputs.as_ref().copied(),
            found: self.found.as_ref(),
            related: &self.related,
            is_drifted: self.is_drifted,
            token: &format!("token-{}", self.decisions),
            now: self.now,
        });
        let reason = decision.readiness.reason;
        (self.status, self.last) = (decision.status, Some((decision.readiness, decision.notice)));
        (decision.step, reason)
    }

    /// The token of what is pending.
    fn token(&self) -> String {
        let mut both = self.status.cleanup.iter().chain(&self.status.attempt);
        both.find(|it| it.outcome == Outcome::Pending)
            .unwrap()
            .token
            .clone()
    }

    fn answer(&mut self, reply: Reply) {
        let token = self.token();
        take_reply(&mut self.status, &token, &reply, self.now);
    }

    fn accept(&mut self) {
        self.answer(Reply::Accepted { stack_id: None });
    }

    fn message(&self) -> &str {
        &self.last.as_ref().unwrap().0.message
    }

    fn notice(&self) -> Option<Notice> {
        self.last.as_ref().unwrap().1
    }
}
