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

/// It is to have two pods, and none of them is updated.
fn daemon_set(strategy: &str, ready: i64) -> Value {
    json!({
        "spec": {"updateStrategy": {"type": strategy}},
        "status": {"observedGeneration": 2, "desiredNumberScheduled": 2, "currentNumberScheduled": 2, "numberReady": ready, "numberAvailable": ready},
    })
}

#[test]
fn built_in_kinds() {
    let crashing = json!({"status": {"phase": "Running", "containerStatuses": [{"name": "a", "state": {"waiting": {"reason": "CrashLoopBackOff"}}}]}});
    let crd = "apiextensions.k8s.io/v1/CustomResourceDefinition";
    let api_service = "apiregistration.k8s.io/v1/APIService";
    let mut unready = stateful_set(json!({"type": "OnDelete"}), 0, "b");
    unready["status"]["readyReplicas"] = json!(2);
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
        ("apps/v1/StatefulSet", unready, "waiting"),
        ("apps/v1/DaemonSet", daemon_set("OnDelete", 2), "current"),
        ("apps/v1/DaemonSet", daemon_set("OnDelete", 1), "waiting"),
        (
            "apps/v1/DaemonSet",
            daemon_set("RollingUpdate", 2),
            "waiting",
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
        (api_service, json!({}), "waiting"),
        (api_service, with("Available", "False", ""), "waiting"),
        (api_service, with("Available", "True", ""), "current"),
        ("v1/ReplicationController", json!({}), "waiting"),
        (
            "v1/PersistentVolume",
            json!({"status": {"phase": "Failed"}}),
            "failed",
        ),
        (
            "v1/PersistentVolume",
            json!({"status": {"phase": "Available"}}),
            "current",
        ),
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
fn a_missed_deadline_counts_only_for_the_present_template() {
    let at = |second: i64| Timestamp::from_second(second).unwrap().to_string();
    for (field, written, now, expected) in [
        ("f:template", 400, 1001, "failed"),
        ("f:template", 1000, 1001, "undecided"),
        ("f:template", 2000, 2599, "undecided"),
        ("f:template", 2000, 2601, "failed"),
        ("f:replicas", 2000, 2001, "failed"),
    ] {
        let missed = json!({"type": "Progressing", "status": "False", "reason": "ProgressDeadlineExceeded", "lastUpdateTime": at(1000)});
        let mut body = deployment(json!({"conditions": [missed]}));
        let write = json!({"time": at(written), "fieldsV1": {"f:spec": {field: {}}}});
        body["metadata"] = json!({"managedFields": [write]});
        let verdict = verdict("apps/v1/Deployment", &body, KindTraits::default(), now);
        assert_eq!(verdict, expected, "{field} {written} {now}");
    }
}

#[test]
fn only_what_says_so_is_suspended() {
    for (spec, expected) in [
        (json!({}), false),
        (json!({"suspend": false}), false),
        (json!({"suspend": true}), true),
        (json!({"paused": true}), true),
    ] {
        let job = Object(json!({"apiVersion": "batch/v1", "kind": "Job", "spec": spec}));
        assert_eq!(suspension(&job).is_some(), expected, "{spec}");
    }
    let mut backing = crate::order::backing::tests::queue("q", &[]);
    backing.set(&["spec", "suspend"], true);
    assert_eq!(suspension(&backing), None);
}

#[test]
fn a_claim_awaits_its_consumer_until_a_node_or_a_volume_is_chosen() {
    let placed = json!({"metadata": {"annotations": {"volume.kubernetes.io/selected-node": "a"}}});
    for (mode, claim, expected) in [
        ("WaitForFirstConsumer", json!({}), true),
        ("WaitForFirstConsumer", placed, false),
        (
            "WaitForFirstConsumer",
            json!({"spec": {"volumeName": "a"}}),
            false,
        ),
        ("Immediate", json!({}), false),
    ] {
        let (claim, class) = (Object(claim), Object(json!({"volumeBindingMode": mode})));
        assert_eq!(
            awaits_consumer(&claim, &class),
            expected,
            "{mode} {claim:?}"
        );
    }
}

#[test]
fn pods_are_held_back_only_by_on_delete() {
    let on_delete = || json!({"type": "OnDelete"});
    for (kind, body, expected) in [
        ("DaemonSet", daemon_set("OnDelete", 2), true),
        ("DaemonSet", daemon_set("RollingUpdate", 2), false),
        ("StatefulSet", stateful_set(on_delete(), 2, "b"), true),
        ("StatefulSet", stateful_set(on_delete(), 3, "b"), false),
    ] {
        let mut object = Object(body);
        object.set(&["apiVersion"], "apps/v1");
        object.set(&["kind"], kind);
        assert_eq!(held_back(&object).is_some(), expected, "{object:?}");
    }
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
