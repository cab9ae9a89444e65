use serde_json::{Value, json};

use super::*;
use crate::api::{ClusterOperatorStatus, ConditionStatus, Version};

fn at(second: i64) -> Timestamp {
    Timestamp::from_second(second).unwrap()
}

/// Three pods of version 2, but for `change` to the status.
fn live(change: Value) -> ManagerState {
    let mut status = json!({"observedGeneration": 5, "replicas": 3, "updatedReplicas": 3, "availableReplicas": 3});
    status
        .as_object_mut()
        .unwrap()
        .extend(change.as_object().unwrap().clone());
    let metadata = json!({"generation": 5, "annotations": {VERSION_ANNOTATION: "2"}});
    ManagerState {
        operand: OperandStatus {
            is_applied: true,
            ..OperandStatus::default()
        },
        deployment: Some(Arc::new(Object(
            json!({"metadata": metadata, "spec": {"replicas": 3}, "status": status}),
        ))),
        ..ManagerState::default()
    }
}

/// The reported version, and the conditions that are not good.
fn decide(reported: &str, managers: [ManagerState; 2]) -> (String, String) {
    let before = OperatorStatus {
        version: Some(reported.to_owned()),
        ..OperatorStatus::default()
    };
    let facts = StatusInputs {
        generation: None,
        version: Some("2"),
        managers,
        errors: Errors::default(),
    };
    let status = operator(before, &facts, at(0));
    let bad = status.conditions.iter().filter(|it| !it.reason.is_empty());
    (
        status.version.unwrap(),
        Vec::from_iter(bad.map(|it| &*it.kind)).join(" "),
    )
}

#[test]
fn the_version_moves_only_when_both_have_finished() {
    let done = || live(json!({}));
    assert_eq!(decide("1", [done(), done()]), ("2".into(), "".into()));
    for change in [
        json!({"observedGeneration": 4}),
        json!({"updatedReplicas": 2}),
        json!({"availableReplicas": 2}),
        json!({"replicas": 4}),
    ] {
        assert_eq!(
            decide("1", [live(change.clone()), done()]),
            ("1".into(), "Progressing".into())
        );
        assert_eq!(
            decide("1", [done(), live(change)]),
            ("1".into(), "RouteControllerManagerProgressing".into())
        );
    }
}

#[test]
fn each_trouble_shows_in_its_own_conditions() {
    let stuck =
        json!({"conditions": [{"type": "Progressing", "reason": "ProgressDeadlineExceeded"}]});
    let refused = |id: String| {
        let mut live = live(json!({}));
        live.operand.fault = Some(format!("{id}: denied"));
        live
    };
    for (main, wanted) in [
        // A node that reboots.
        (live(json!({"availableReplicas": 2})), ""),
        (
            live(json!({"availableReplicas": 0})),
            "Available Progressing",
        ),
        (
            ManagerState {
                lacks_namespace: true,
                ..live(json!({}))
            },
            "Available Progressing",
        ),
        (ManagerState::default(), "Available Progressing"),
        (live(stuck), "WorkloadDegraded"),
        (
            refused(Manager::Main.deployment().to_string()),
            "WorkloadDegraded",
        ),
        (
            refused(Manager::Main.config_map(USER_CA).to_string()),
            "ResourceSyncControllerDegraded",
        ),
        (refused("ClusterRole x".into()), STATIC_DEGRADED),
    ] {
        assert_eq!(decide("2", [main, live(json!({}))]).1, wanted);
    }
}

fn united(
    members: &[(&str, ConditionStatus, &str, &str)],
    now: i64,
) -> (ClusterOperatorStatus, Option<Timestamp>) {
    let mut operator = OperatorStatus {
        version: Some("2".into()),
        ..OperatorStatus::default()
    };
    for (kind, status, reason, message) in members {
        Condition::new(kind, *status, reason, message).set_in(&mut operator.conditions, at(0));
    }
    let other = Version {
        name: "other".into(),
        version: "9".into(),
    };
    let before = ClusterOperatorStatus {
        versions: vec![other],
        ..Default::default()
    };
    cluster_operator(before, &operator, at(now))
}

#[test]
fn members_are_united_by_the_end_of_their_type() {
    use ConditionStatus::*;
    let table: [(&[_], _); 5] = [
        (&[("AvailableSoon", False, "", "")], (Unknown, "NoData", "")),
        (
            &[("Available", True, "", "")],
            (True, "AsExpected", "All is well"),
        ),
        (
            &[("BAvailable", True, "", "fine")],
            (True, "AsExpected", "BAvailable: fine"),
        ),
        (
            &[
                ("BAvailable", Unknown, "", ""),
                ("Available", True, "", "x"),
            ],
            (Unknown, "B", ""),
        ),
        (
            &[
                ("BAvailable", False, "Gone", "x\ny\nx"),
                ("Available", Unknown, "Lost", "z"),
            ],
            (
                False,
                "B_Gone::_Lost",
                "Available: z\nBAvailable: x\nBAvailable: y",
            ),
        ),
    ];
    for (members, wanted) in table {
        let (status, _) = united(members, 0);
        let found = status
            .conditions
            .iter()
            .find(|it| it.kind == "Available")
            .unwrap();
        assert_eq!((found.status, &*found.reason, &*found.message), wanted);
        assert_eq!(
            Vec::from_iter(status.versions.iter().map(|it| &*it.version)),
            ["9", "2"]
        );
    }
}

#[test]
fn degraded_waits_two_minutes_and_says_until_when() {
    let members = [("WorkloadDegraded", ConditionStatus::True, "SyncError", "")];
    let degraded = |now| {
        let (status, changes_at) = united(&members, now);
        (status.conditions[0].status, changes_at)
    };
    assert_eq!(degraded(119), (ConditionStatus::False, Some(at(120))));
    assert_eq!(degraded(120), (ConditionStatus::True, None));
}

#[test]
fn the_time_moves_only_with_the_status() {
    let mut all = Vec::new();
    for (second, holds, reason, wanted) in
        [(1, true, "A", 1), (2, true, "B", 1), (3, false, "B", 3)]
    {
        Condition::new("X", holds, reason, "").set_in(&mut all, at(second));
        assert_eq!(
            (all.len(), all[0].last_transition_time),
            (1, Some(at(wanted)))
        );
    }
}

#[test]
fn with_no_pod_the_cause_is_named() {
    let idle = ManagerState {
        deployment: Some(Arc::new(Object(json!({"spec": {"replicas": 0}})))),
        lacks_certificate: true,
        ..ManagerState::default()
    };
    let said = json!(idle.available(Manager::Route)).to_string();
    assert!(
        said.contains(MASTER_LABEL) && said.contains("manager/serving-cert is missing"),
        "{said}"
    );
}
