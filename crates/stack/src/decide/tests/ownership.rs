use super::{Reason::*, Step::*, *};

fn tagged(controller: Option<&str>, owner: Option<&str>) -> Case {
    let tags = [(CONTROLLED_BY, controller), (OWNED_BY, owner)].into_iter();
    let tags = tags
        .filter_map(|(key, value)| Some((key.into(), value?.into())))
        .collect();
    Case {
        found: Some(AwsStack {
            tags,
            ..stack("CREATE_COMPLETE")
        }),
        ..Case::new()
    }
}

fn of_stranger() -> Case {
    tagged(Some(ApiGroup::Cuppett.controller_tag()), Some("stranger"))
}

impl Case {
    fn inherited(mut self) -> Self {
        self.status = StackStatus {
            stack_id: ID.into(),
            outputs: stack("").outputs,
            ..StackStatus::default()
        };
        inherit(&mut self.status);
        self
    }

    fn adopting(mut self) -> Self {
        self.annotations.adopt = true;
        self.settings.allow_adopt = vec!["shop".into()];
        self
    }

    fn of_neighbour(mut self) -> Self {
        self.related.owner = Some("Stack other/a".into());
        self
    }

    fn steps(self) -> [Step; 2] {
        [self.clone(), self.deleting()].map(|mut it| it.decide().0)
    }
}

#[test]
fn each_set_of_tags_has_its_verdict() {
    let (ours, adopted, foreign) = ([UPDATE, DELETE], [UPDATE, Release], [Idle, Release]);
    let [linki, cuppett] = ApiGroup::ALL.map(|it| Some(it.controller_tag()));
    let mut unlisted = of_stranger().adopting();
    unlisted.settings.allow_adopt = vec!["other".into()];
    let rows = [
        (tagged(linki, Some("me")), &ours),
        (tagged(cuppett, Some("me")), &ours),
        (tagged(linki, None), &ours),
        (tagged(linki, None).of_neighbour(), &foreign),
        (
            of_stranger().of_neighbour().inherited().adopting(),
            &foreign,
        ),
        (of_stranger().inherited(), &ours),
        (of_stranger(), &foreign),
        (of_stranger().adopting(), &adopted),
        (unlisted, &foreign),
        (tagged(None, None), &foreign),
        (tagged(None, Some("me")), &foreign),
        (tagged(Some("terraform"), None).inherited(), &foreign),
        (tagged(None, None).adopting(), &adopted),
    ];
    for (row, (case, expected)) in rows.into_iter().enumerate() {
        assert_eq!(&case.steps(), expected, "row {row}");
    }
}

#[test]
fn nothing_of_a_foreign_stack_is_copied_or_kept() {
    for status in every_status() {
        let mut case = tagged(None, None).inherited();
        case.found.as_mut().unwrap().status = status.into();
        assert_eq!(case.decide(), (Idle, NotOwned), "{status}");
        assert_eq!(case.status, Case::new().status, "{status}");
    }
}

#[test]
fn an_inheritance_lasts_until_the_tags_name_someone_new() {
    let mut case = of_stranger().inherited();
    case.decide();
    inherit(&mut case.status);
    assert_eq!(case.clone().steps(), [UPDATE, DELETE]);
    case.found
        .as_mut()
        .unwrap()
        .tags
        .insert(OWNED_BY.into(), "another".into());
    assert_eq!(case.steps(), [Idle, Release]);
}

#[test]
fn a_stack_that_another_cluster_adopted_is_neither_deleted_nor_taken_back_unasked() {
    let mut case = Case {
        found: of_stranger().found,
        ..Case::settled("").adopting()
    };
    assert_eq!(case.decide(), (Idle, NotOwned));
    assert_eq!(case.clone().steps(), [Idle, Release]);
    let mut case = case.retried();
    assert_eq!(
        (case.decide().0, case.notice()),
        (UPDATE, Some(Notice::Adopting))
    );
    assert_eq!((case.decide().0, case.notice()), (UPDATE, None));
}

#[test]
fn a_namesake_is_not_taken_for_the_result_of_our_create() {
    let mut case = Case::new().adopting();
    case.decide();
    case.found = of_stranger().found;
    assert_eq!(case.decide().0, UPDATE);
}

#[test]
fn taking_over_replaces_no_stack() {
    for status in every_status() {
        let mut case = Case::new().finding(status).inherited().retried();
        for _ in 0..2 {
            assert!(![CREATE, DELETE].contains(&case.decide().0), "{status}");
        }
    }
    let mut case = Case::new().finding("ROLLBACK_COMPLETE").inherited();
    case.decide();
    assert_eq!(case.edited().decide().0, DELETE);
}

#[test]
fn a_status_of_the_first_format_reads_back_whole() {
    let attempt = serde_json::json!({
        "action": "Update", "inputs": "a", "retry": "1", "token": "t", "outcome": "Failed", "message": "m",
        "time": "2026-01-05T09:30:00.000001Z", "repeats": 1, "follows": "2026-01-04T09:30:00.000001Z",
    });
    let stored = serde_json::json!({
        "format": 1, "stackID": ID, "stackStatus": "UPDATE_ROLLBACK_COMPLETE", "roleArn": "r",
        "createdTime": "2026-01-03T09:30:00Z", "updatedTime": "2026-01-05T09:30:00Z",
        "outputs": {"Url": "u"}, "observedGeneration": 2, "observedSources": {"Secret/a": "7"},
        "resources": [{"logicalID": "B", "physicalID": "", "type": "T", "status": "S", "statusReason": "R"}],
        "region": "eu-west-1", "account": "111122223333", "claim": {"basis": "Tagged", "owner": "me"},
        "attempt": attempt, "cleanup": attempt,
    });
    let mut status: StackStatus = serde_json::from_value(stored.clone()).unwrap();
    inherit(&mut status);
    assert_eq!(serde_json::to_value(status).unwrap(), stored);
}

#[test]
fn tags_that_were_rolled_back_leave_the_claim_as_it_was() {
    for (mut case, on_delete) in [
        (of_stranger().inherited(), DELETE),
        (of_stranger().adopting(), Release),
    ] {
        case.decide();
        case.accept();
        case = case.finding("UPDATE_IN_PROGRESS");
        case.decide();
        case.found = Some(AwsStack {
            tags: of_stranger().found.unwrap().tags,
            ..stack("UPDATE_ROLLBACK_COMPLETE")
        });
        assert_eq!(case.decide(), (Idle, UpdateFailed));
        assert_eq!(case.deleting().decide().0, on_delete);
    }
}

#[test]
fn a_stack_that_never_got_our_tags_is_not_replaced() {
    for status in every_status() {
        let mut case = tagged(None, None).adopting();
        case.found.as_mut().unwrap().status = status.into();
        case.decide();
        assert_ne!(case.edited().retried().decide().0, DELETE, "{status}");
    }
}
