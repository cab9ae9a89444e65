use serde_json::{Value, from_value, json, to_value};

use super::{inputs::required_inputs, stage::*, status::status, *};

const READY: Stage = Stage::Running { ready: true };
const UNREADY: Stage = Stage::Running { ready: false };

fn ended(exit_code: i32) -> Stage {
    Stage::Ended { exit_code }
}

fn pod(policy: &str, phase: &str, annotations: &Value) -> Pod {
    from_value(json!({
        "metadata": {"annotations": annotations},
        "spec": {"restartPolicy": policy, "containers": [{"name": "app"}]},
        "status": {"phase": phase},
    }))
    .unwrap()
}

fn with_spec(spec: Value) -> Pod {
    from_value(json!({"metadata": {}, "spec": spec})).unwrap()
}

fn at(second: i64) -> Time {
    Time(Timestamp::from_second(second).unwrap())
}

#[test]
fn a_live_pod_follows_its_annotations() {
    let (none, fail) = (json!({}), json!({"sim/fail": "true"}));
    let slow = json!({"sim/ready-after": "2.5"});
    let slow_fail = json!({"sim/ready-after": "2.5", "sim/fail": "true"});
    // Restart policy, phase, annotations, ms run; then the stage and the ms to the next step.
    for (policy, phase, annotations, run, stage, again) in [
        ("Always", "Pending", &none, 0, Some(READY), None),
        ("Always", "Pending", &slow, 0, Some(UNREADY), Some(2500)),
        ("Always", "Running", &slow, 2000, Some(UNREADY), Some(500)),
        ("Always", "Running", &slow, 2500, Some(READY), None),
        ("Always", "Running", &fail, 9000, Some(UNREADY), None),
        ("Never", "Pending", &none, 0, Some(ended(0)), None),
        ("OnFailure", "Pending", &fail, 0, Some(ended(1)), None),
        ("Never", "Pending", &slow, 0, Some(READY), Some(2500)),
        (
            "Never",
            "Running",
            &slow_fail,
            500,
            Some(UNREADY),
            Some(2000),
        ),
        ("Never", "Running", &slow_fail, 3000, Some(ended(1)), None),
        ("Never", "Succeeded", &fail, 0, None, None),
    ] {
        let observed = Observed {
            running_for: Duration::from_millis(run),
            ..Observed::default()
        };
        let expected = Decision {
            stage,
            remove: false,
            again_in: again.map(Duration::from_millis),
        };
        assert_eq!(
            decide(&pod(policy, phase, annotations), &observed),
            expected,
            "{policy} {phase} {annotations} {run}"
        );
    }
}

#[test]
fn a_deleted_pod_stops_after_its_delay_and_is_removed() {
    let (none, slow) = (json!({}), json!({"sim/stop-after": "3"}));
    // Restart policy, phase, annotations, grace period, seconds deleted; then the decision.
    for (policy, phase, annotations, grace, deleted, stage, remove, again) in [
        (
            "Always",
            "Running",
            &none,
            30,
            0,
            Some(ended(0)),
            true,
            None,
        ),
        ("Always", "Running", &slow, 30, 1, None, false, Some(2)),
        (
            "Always",
            "Running",
            &slow,
            30,
            3,
            Some(ended(0)),
            true,
            None,
        ),
        (
            "Always",
            "Pending",
            &none,
            30,
            0,
            Some(ended(143)),
            true,
            None,
        ),
        (
            "Never",
            "Running",
            &none,
            30,
            0,
            Some(ended(143)),
            true,
            None,
        ),
        ("Always", "Succeeded", &none, 30, 0, None, true, None),
        ("Always", "Succeeded", &none, 0, 0, None, false, None),
    ] {
        let mut pod = pod(policy, phase, annotations);
        pod.metadata.deletion_timestamp = Some(at(0));
        pod.metadata.deletion_grace_period_seconds = Some(grace);
        let observed = Observed {
            deleted_for: Duration::from_secs(deleted),
            ..Observed::default()
        };
        let expected = Decision {
            stage,
            remove,
            again_in: again.map(Duration::from_secs),
        };
        assert_eq!(
            decide(&pod, &observed),
            expected,
            "{policy} {phase} {annotations} {grace}"
        );
    }
}

#[test]
fn a_bad_annotation_holds_the_pod_and_is_named() {
    for (key, value) in [
        ("sim/ready-after", "5s"),
        ("sim/ready-after", "NaN"),
        ("sim/stop-after", "-1"),
        ("sim/fail", "yes"),
    ] {
        let stage = decide(
            &pod("Always", "Pending", &json!({key: value})),
            &Observed::default(),
        )
        .stage;
        assert!(
            matches!(&stage, Some(Stage::Waiting { message, .. }) if message.contains(key)),
            "{stage:?}"
        );
    }
}

#[test]
fn required_inputs_hold_the_pod_and_are_named() {
    let pod = with_spec(json!({
        "volumes": [
            {"name": "a", "configMap": {"name": "files"}},
            {"name": "b", "secret": {"secretName": "extra", "optional": true}},
            {"name": "c", "projected": {"sources": [{"secret": {"name": "tls"}}]}},
        ],
        "initContainers": [{"name": "init", "envFrom": [{"configMapRef": {"name": "env"}}]}],
        "containers": [{"name": "app", "env": [{"name": "A", "valueFrom": {"secretKeyRef": {"name": "db", "key": "url"}}}]}],
    }));
    let stage_without = |need| {
        decide(
            &pod,
            &Observed {
                missing: Some(need),
                ..Observed::default()
            },
        )
        .stage
    };
    let stages: Vec<_> = required_inputs(&pod)
        .into_iter()
        .filter_map(stage_without)
        .collect();
    let expected = [
        (
            "ContainerCreating",
            r#"cannot mount volume "a": configmap "files" not found"#,
        ),
        (
            "ContainerCreating",
            r#"cannot mount volume "c": secret "tls" not found"#,
        ),
        ("CreateContainerConfigError", r#"configmap "env" not found"#),
        ("CreateContainerConfigError", r#"secret "db" not found"#),
    ];
    assert_eq!(
        stages,
        expected.map(|(reason, message)| Stage::Waiting {
            reason,
            message: message.into()
        })
    );
}

#[test]
fn each_stage_has_its_status_and_settles() {
    let waiting = Stage::Waiting {
        reason: "ContainerCreating",
        message: "why".into(),
    };
    // The stage; then the phase, the three conditions, and the states of init, sidecar and app.
    for (stage, phase, conditions, states) in [
        (
            waiting,
            "Pending",
            "False False False",
            ["waiting", "waiting", "waiting"],
        ),
        (
            UNREADY,
            "Running",
            "True False False",
            ["terminated", "running", "running"],
        ),
        (
            READY,
            "Running",
            "True True True",
            ["terminated", "running", "running"],
        ),
        (ended(1), "Failed", "True False False", ["terminated"; 3]),
    ] {
        let mut pod = with_spec(json!({
            "initContainers": [{"name": "init"}, {"name": "sidecar", "restartPolicy": "Always"}],
            "containers": [{"name": "app"}],
        }));
        let first = status(&pod, &stage, Ipv4Addr::new(10, 244, 0, 1), &at(0));
        assert_eq!(first.phase.as_deref(), Some(phase));
        let found: Vec<_> = first
            .conditions
            .iter()
            .flatten()
            .map(|found| found.status.as_str())
            .collect();
        assert_eq!(found.join(" "), conditions);
        let containers = first
            .init_container_statuses
            .iter()
            .chain(&first.container_statuses)
            .flatten();
        for (container, state) in containers.zip(states) {
            assert!(
                to_value(&container.state).unwrap()[state].is_object(),
                "{container:?}"
            );
        }
        if phase != "Failed" {
            pod.status = Some(first.clone());
            assert_eq!(
                status(&pod, &stage, Ipv4Addr::new(10, 244, 0, 2), &at(60)),
                first
            );
        }
    }
}

#[test]
fn a_readiness_gate_holds_back_ready() {
    for gate in ["False", "True"] {
        let mut pod = with_spec(
            json!({"containers": [{"name": "app"}], "readinessGates": [{"conditionType": "lb"}]}),
        );
        pod.status = from_value(json!({"conditions": [{"type": "lb", "status": gate}]})).unwrap();
        let conditions = status(&pod, &READY, Ipv4Addr::LOCALHOST, &at(0))
            .conditions
            .unwrap();
        assert_eq!(
            conditions
                .iter()
                .find(|found| found.type_ == "Ready")
                .unwrap()
                .status,
            gate
        );
    }
}
