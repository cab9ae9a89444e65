use serde_json::{Value, json};

use super::*;

/// Judges an object of generation 2 that was made `age` seconds ago.
fn verdict(kind: &str, body: &Value, traits: KindTraits, age: i64) -> &'static str {
    let (api_version, kind) = kind.rsplit_once('/').unwrap();
    let mut object = Object(body.clone());
    object.set(&["apiVersion"], api_version);
    object.set(&["kind"], kind);
    object.set(&["metadata", "generation"], 2);
    object.set(
        &["metadata", "creationTimestamp"],
        Timestamp::UNIX_EPOCH.to_string(),
    );
    let criteria = Criteria {
        checks: &[],
        traits,
        to_completion: false,
        now: Timestamp::from_second(age).unwrap(),
    };
    match assess(&object, criteria) {
        Health::Current => "current",
        Health::InProgress(_) => "waiting",
        Health::Undecided(..) => "undecided",
        Health::Failed(_) => "failed",
    }
}

fn with(kind: &str, status: &str, reason: &str) -> Value {
    json!({"status": {"conditions": [{"type": kind, "status": status, "reason": reason}]}})
}

fn deployment(changed: Value) -> Value {
    let mut status = json!({
        "observedGeneration": 2, "replicas": 2, "updatedReplicas": 2, "readyReplicas": 2, "availableReplicas": 2,
        "conditions": [{"type": "Available", "status": "True"}, {"type": "Progressing", "status": "True", "reason": "NewReplicaSetAvailable"}],
    });
    status
        .as_object_mut()
        .unwrap()
        .extend(changed.as_object().unwrap().clone());
    json!({"spec": {"replicas": 2, "progressDeadlineSeconds": 600}, "status": status})
}

fn stateful_set(strategy: Value, updated: i64, revision: &str) -> Value {
    json!({
        "spec": {"replicas": 3, "updateStrategy": strategy},
        "status": {"replicas": 3, "readyReplicas": 3, "currentReplicas": 3, "updatedReplicas": updated, "currentRevision": "a", "updateRevision": revision},
    })
}

#[test]
fn built_in_kinds() {
    let crashing = json!({"status": {"phase": "Running", "containerStatuses": [{"name": "a", "state": {"waiting": {"reason": "CrashLoopBackOff"}}}]}});
    let crd = "apiextensions.k8s.io/v1/CustomResourceDefinition";
    for (kind, body, expected) in [
        ("apps/v1/Deployment", json!({}), "waiting"),
        (
            "apps/v1/Deployment",
            json!({"spec": {"replicas": 0}}),
            "waiting",
        ),
        ("apps/v1/Deployment", deployment(json!({})), "current"),
        (
            "apps/v1/Deployment",
            deployment(json!({"observedGeneration": 1})),
            "waiting",
        ),
        (
            "apps/v1/Deployment",
            deployment(json!({"replicas": 3})),
            "waiting",
        ),
        (
            "apps/v1/Deployment",
            deployment(json!({"updatedReplicas": 1})),
            "waiting",
        ),
        (
            "apps/v1/Deployment",
            deployment(json!({"availableReplicas": 1})),
            "waiting",
        ),
        (
            "apps/v1/Deployment",
            deployment(with("Available", "True", "")["status"].clone()),
            "waiting",
        ),
        (
            "apps/v1/Deployment",
            with("Progressing", "False", "ProgressDeadlineExceeded"),
            "failed",
        ),
        (
            "apps/v1/StatefulSet",
            stateful_set(json!({}), 3, "a"),
            "current",
        ),
        (
            "apps/v1/StatefulSet",
            stateful_set(json!({}), 1, "b"),
            "waiting",
        ),
        (
            "apps/v1/StatefulSet",
            stateful_set(json!({"rollingUpdate": {"partition": 2}}), 1, "b"),
            "current",
        ),
        (
            "apps/v1/StatefulSet",
            stateful_set(json!({"rollingUpdate": {"partition": 1}}), 1, "b"),
            "waiting",
        ),
        (
            "apps/v1/StatefulSet",
            stateful_set(json!({"type": "OnDelete"}), 0, "b"),
            "current",
        ),
        (
            "apps/v1/DaemonSet",
            json!({"status": {"desiredNumberScheduled": 0}}),
            "waiting",
        ),
        (
            "apps/v1/DaemonSet",
            json!({"status": {"observedGeneration": 2, "desiredNumberScheduled": 0}}),
            "current",
        ),
        (
            "apps/v1/DaemonSet",
            json!({"status": {"observedGeneration": 2, "desiredNumberScheduled": 1}}),
            "waiting",
        ),
        (
            "apps/v1/ReplicaSet",
            json!({"status": {"replicas": 1, "fullyLabeledReplicas": 1, "readyReplicas": 1, "availableReplicas": 1}}),
            "current",
        ),
        (
            "apps/v1/ReplicaSet",
            with("ReplicaFailure", "True", ""),
            "waiting",
        ),
        ("batch/v1/Job", json!({"status": {"active": 1}}), "waiting"),
        ("batch/v1/Job", with("Complete", "True", ""), "current"),
        ("batch/v1/Job", with("Failed", "True", ""), "failed"),
        (
            "v1/Pod",
            json!({"status": {"phase": "Succeeded"}}),
            "current",
        ),
        ("v1/Pod", json!({"status": {"phase": "Running"}}), "waiting"),
        ("v1/Pod", json!({"status": {"phase": "Failed"}}), "failed"),
        ("v1/Pod", crashing, "failed"),
        (
            "v1/PersistentVolumeClaim",
            json!({"status": {"phase": "Pending"}}),
            "waiting",
        ),
        (
            "v1/PersistentVolumeClaim",
            json!({"status": {"phase": "Bound"}}),
            "current",
        ),
        (
            "v1/Service",
            json!({"spec": {"type": "LoadBalancer"}}),
            "waiting",
        ),
        (
            "v1/Service",
            json!({"spec": {"type": "LoadBalancer", "clusterIP": "10.96.0.9"}}),
            "current",
        ),
        ("v1/ConfigMap", json!({}), "current"),
        (
            "v1/ConfigMap",
            json!({"metadata": {"deletionTimestamp": "2020-01-01T00:00:00Z"}}),
            "waiting",
        ),
        (crd, json!({}), "waiting"),
        (crd, with("Established", "False", "Installing"), "waiting"),
        (crd, with("Established", "False", "NotAccepted"), "failed"),
        (crd, with("NamesAccepted", "False", ""), "failed"),
        (crd, with("Established", "True", ""), "current"),
    ] {
        assert_eq!(
            verdict(kind, &body, KindTraits::default(), 0),
            expected,
            "{kind} {body}"
        );
    }
}

#[test]
fn an_unschedulable_pod_fails_only_after_a_while() {
    let pod = with("PodScheduled", "False", "Unschedulable");
    assert_eq!(
        verdict("v1/Pod", &pod, KindTraits::default(), 14),
        "undecided"
    );
    assert_eq!(verdict("v1/Pod", &pod, KindTraits::default(), 15), "failed");
}

#[test]
fn custom_kinds() {
    let plain = KindTraits::default();
    let with_status = KindTraits {
        has_status: true,
        ..plain
    };
    let with_column = KindTraits {
        reports_ready: true,
        ..with_status
    };
    let stale = json!({"status": {"conditions": [{"type": "Ready", "status": "True", "observedGeneration": 1}]}});
    for (body, traits, age, expected) in [
        (json!({}), plain, 0, "current"),
        (json!({}), with_status, 5, "undecided"),
        (json!({}), with_status, 20, "current"),
        (json!({}), with_status, -3600, "current"),
        (json!({"status": {"url": "x"}}), with_status, 0, "current"),
        (
            json!({"status": {"url": "x"}}),
            with_column,
            3600,
            "waiting",
        ),
        (stale, with_column, 0, "waiting"),
        (with("Ready", "True", ""), with_column, 0, "current"),
        (with("Ready", "False", ""), plain, 0, "waiting"),
        (with("Reconciling", "True", ""), plain, 0, "waiting"),
        (with("Stalled", "True", ""), plain, 0, "failed"),
    ] {
        assert_eq!(
            verdict("example.com/v1/Widget", &body, traits, age),
            expected,
            "{body} {traits:?} {age}"
        );
    }
}

#[test]
fn a_backing_object_is_ready_only_once_its_controller_says_so() {
    let kind = crate::order::backing::tests::queue("q", &[]).kind();
    let kind = format!("{}/{}", kind.api_version("v1"), kind.kind);
    let mut retried = with("Ready", "True", "");
    retried["metadata"] = json!({"annotations": {"retry": "1"}});
    for (body, expected) in [
        (json!({}), "waiting"),
        (
            json!({"status": {"id": "from another operator"}}),
            "waiting",
        ),
        (with("Ready", "True", ""), "current"),
        (retried, "waiting"),
    ] {
        let verdict = verdict(&kind, &body, KindTraits::default(), 3600);
        assert_eq!(verdict, expected, "{body}");
    }
}
