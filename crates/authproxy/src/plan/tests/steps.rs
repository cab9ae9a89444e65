//! What is done to each kind of workload, and what is said of it.

use super::*;

const DEPLOYMENT: &str = "apps/v1/Deployment";
const STATEFUL_SET: &str = "apps/v1/StatefulSet";
const STAMP: &str = "RollingOut stamp False";
const ROLLING: &str = "RollingOut False";
const DONE: &str = "UpToDate True";

#[test]
fn each_workload_has_its_first_and_second_step() {
    let deployment = |pods| Case::new(DEPLOYMENT, pods);
    let on_delete =
        |kind| Case::new(kind, "pp").with("spec updateStrategy type", json!("OnDelete"));
    let manual = |pods| {
        let mut case = deployment("").with(
            "proxy spec authProxyContainer rolloutStrategy",
            json!("None"),
        );
        case.make_pods(pods);
        case
    };
    let twice = |step| [step; 2];
    let rows = [
        (deployment("cc"), twice(DONE)),
        (deployment(""), twice(DONE)),
        (deployment("gg"), twice(DONE)),
        (
            deployment("cc").with("proxy metadata generation", json!(2)),
            twice(DONE),
        ),
        (
            deployment("gg").with("proxy metadata generation", json!(2)),
            [STAMP, ROLLING],
        ),
        (deployment("pp"), [STAMP, ROLLING]),
        (deployment("co"), [STAMP, ROLLING]),
        (deployment("mm"), [STAMP, ROLLING]),
        (deployment("cm"), twice("ProxyMissing evict w-1 False")),
        (deployment("Cm"), twice("ProxyMissing False")),
        (deployment("cmM"), twice("ProxyMissing evict w-2 False")),
        (deployment("ii"), twice("AwaitingUpgrade False")),
        (
            Case {
                upgrading: ["w".into()].into(),
                ..deployment("ii")
            },
            [STAMP, ROLLING],
        ),
        (
            Case {
                is_serving: false,
                ..deployment("pp")
            },
            twice("WebhookNotServing hold False"),
        ),
        (
            Case {
                is_serving: false,
                ..deployment("cc")
            },
            twice("UpToDate hold True"),
        ),
        (
            deployment("oo").with("spec template spec hostname", json!("changed")),
            twice(ROLLING),
        ),
        (
            deployment("oo").with("metadata generation", json!(2)),
            twice(ROLLING),
        ),
        (
            deployment("pp").with("spec paused", json!(true)),
            [STAMP, "Paused False"],
        ),
        (
            deployment("cc").with("metadata labels", json!({})),
            [STAMP, ROLLING],
        ),
        (
            deployment("cc").with("proxy metadata deletionTimestamp", json!(AFTER)),
            [STAMP, ROLLING],
        ),
        (
            deployment("pp").with("proxy metadata deletionTimestamp", json!(AFTER)),
            twice("- True"),
        ),
        (
            deployment("pp").with(
                "spec template spec containers",
                json!([{"name": "app", "ports": [{"containerPort": 5432}]}]),
            ),
            twice("PortConflict hold False"),
        ),
        (
            deployment("pp").with("proxy spec workloadSelector kind", json!("ReplicaSet")),
            [STAMP, ROLLING],
        ),
        (
            deployment("pp").with("proxy spec workloadSelector kind", json!("Pod")),
            twice("ManualRollout True"),
        ),
        (
            deployment("mc").with("proxy spec workloadSelector kind", json!("Pod")),
            twice("ProxyMissing evict w-0 False"),
        ),
        (manual("po"), twice("ManualRollout True")),
        (manual("pm"), twice("ManualRollout True")),
        (manual("M"), twice("ManualRollout True")),
        (Case::new(STATEFUL_SET, "pp"), [STAMP, ROLLING]),
        (
            Case::new(STATEFUL_SET, "P"),
            [STAMP, "RollingOut evict w-0 False"],
        ),
        (
            Case::new(STATEFUL_SET, "Pp")
                .with("spec updateStrategy rollingUpdate partition", json!(2)),
            [STAMP, "AwaitingPodDeletion False"],
        ),
        (
            on_delete(STATEFUL_SET),
            [STAMP, "AwaitingPodDeletion False"],
        ),
        (
            on_delete("apps/v1/DaemonSet"),
            [STAMP, "AwaitingPodDeletion False"],
        ),
        (
            on_delete(STATEFUL_SET).with("metadata annotations windlass.dev/evict", json!("true")),
            [STAMP, "RollingOut evict w-0 False"],
        ),
        (Case::new("apps/v1/DaemonSet", "pp"), [STAMP, ROLLING]),
        (
            Case::new(STATEFUL_SET, "cm").with("spec updateStrategy type", json!("OnDelete")),
            [STAMP, "AwaitingPodDeletion False"],
        ),
        (Case::new(STATEFUL_SET, "CM"), twice("ProxyMissing False")),
        (
            Case::new("apps/v1/ReplicaSet", "pp"),
            [STAMP, "RollingOut evict w-0 False"],
        ),
        (Case::new("apps/v1/ReplicaSet", "p"), [STAMP, ROLLING]),
        (
            Case::new("apps/v1/ReplicaSet", "pp").with(
                "metadata ownerReferences",
                json!([{"kind": "Rollout", "controller": true}]),
            ),
            twice("AwaitingPodDeletion False"),
        ),
        (Case::new("batch/v1/Job", "po"), twice("ManualRollout True")),
        (Case::new("batch/v1/Job", "M"), twice("ProxyMissing False")),
    ];
    for (row, (mut case, expected)) in rows.into_iter().enumerate() {
        assert_eq!([case.step(), case.step()], expected, "row {row}");
    }
}

#[test]
fn a_rollout_ends_when_the_old_pods_are_gone_and_the_new_ones_serve() {
    let mut case = Case::new(DEPLOYMENT, "pp");
    assert_eq!(case.step(), STAMP);
    case.make_pods("ccp");
    case.pods[2].set(&["metadata", "deletionTimestamp"], AFTER);
    assert_eq!(case.step(), ROLLING);
    for (pods, expected) in [("cC", ROLLING), ("cc", DONE), ("cC", DONE)] {
        case.make_pods(pods);
        assert_eq!(case.step(), expected, "{pods}");
    }
}

#[test]
fn a_deletion_waits_for_a_rollout_but_not_for_one_that_has_stalled() {
    let mut case =
        Case::new(STATEFUL_SET, "cc").with("proxy metadata deletionTimestamp", json!(AFTER));
    case.step();
    assert_eq!(
        case.root
            .text("/spec/template/metadata/annotations/cloudsql.cloud.google.com~1db"),
        format!("1-deleted-{AFTER},new")
    );
    let plan = case.plan();
    assert!(plan.reports[0].is_moving);
    case.now = plan.wake_at.unwrap();
    assert_eq!(case.now.to_string(), "2026-01-03T00:10:00Z");
    let plan = case.plan();
    assert!(
        !plan.reports[0].is_moving
            && plan.reports[0].remaining[0].contains("StatefulSet w (RolloutStalled)")
    );
    assert_eq!(plan.upgrade.stalled.unwrap(), "StatefulSet n/w");
}

#[test]
fn drift_from_before_the_takeover_is_reported_and_left() {
    let inherited = |pods, time: &str| {
        let mut case = Case::new(DEPLOYMENT, pods);
        case.status.takeover = Some(Takeover {
            generation: 1,
            time: Time(time.parse().unwrap()),
            roll: String::new(),
        });
        case
    };
    for pods in ["pp", "gm", "oo", "ii"] {
        let mut case = inherited(pods, AFTER);
        assert_eq!(
            [case.step(), case.step()],
            ["InheritedDrift False"; 2],
            "{pods}"
        );
    }
    let mut unselected = inherited("pp", AFTER).with("metadata labels", json!({}));
    unselected.step();
    let mut labelled = unselected.with("metadata labels app", json!("a"));
    assert_eq!([labelled.step(), labelled.step()], [STAMP, ROLLING]);
    assert_eq!(
        inherited("gm", DECLARED).step(),
        "ProxyMissing evict w-1 False"
    );
    assert_eq!(
        Case {
            is_image_chosen: true,
            ..inherited("ii", AFTER)
        }
        .step(),
        "AwaitingUpgrade False"
    );
}

#[test]
fn planning_again_changes_no_status() {
    for pods in ["cc", "cm", "ii", "Cm"] {
        let mut case = Case::new(DEPLOYMENT, pods);
        let first = case.plan().reports.remove(0).status;
        case.now += std::time::Duration::from_secs(30);
        assert_eq!(case.plan().reports[0].status, first, "{pods}");
    }
}

#[test]
fn a_workload_that_stops_matching_a_second_time_is_rolled_and_not_evicted() {
    let mut case = Case::new(DEPLOYMENT, "cc").with("metadata labels", json!({}));
    for _ in 0..2 {
        assert_eq!([case.step(), case.step()], [STAMP, ROLLING]);
        case.make_pods("cc");
    }
}
