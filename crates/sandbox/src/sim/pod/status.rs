//! The status that a kubelet would report for a pod at some stage.

use std::net::Ipv4Addr;

use k8s_openapi::{
    api::core::v1::{
        Container, ContainerState, ContainerStateRunning, ContainerStateTerminated,
        ContainerStateWaiting, ContainerStatus, Pod, PodCondition, PodIP, PodSpec, PodStatus,
    },
    apimachinery::pkg::apis::meta::v1::Time,
};

use super::stage::Stage;

/// The pod's status at `stage`. It keeps what others wrote and the times already set, so an unchanged stage gives
/// an equal status.
pub fn status(pod: &Pod, stage: &Stage, address: Ipv4Addr, now: &Time) -> PodStatus {
    let mut status = pod.status.clone().unwrap_or_default();
    status.phase = Some(phase(stage).into());
    status.observed_generation = pod.metadata.generation;
    let ip = status
        .pod_ip
        .get_or_insert_with(|| address.to_string())
        .clone();
    status.pod_ips = Some(vec![PodIP { ip }]);
    let started = status.start_time.get_or_insert_with(|| now.clone()).clone();
    let Some(spec) = &pod.spec else { return status };

    let times = Times {
        started: &started,
        now,
    };
    let init = spec.init_containers.as_deref().unwrap_or_default();
    let initialized = init.is_empty() || !matches!(stage, Stage::Waiting { .. });
    let main = |container| container_status(container, stage, times);
    status.container_statuses = Some(spec.containers.iter().map(main).collect());
    status.init_container_statuses = (!init.is_empty()).then(|| {
        init.iter()
            .map(|container| init_status(container, stage, times))
            .collect()
    });

    let conditions = status.conditions.get_or_insert_default();
    let containers = containers_problem(spec, stage);
    let pod_problem = containers
        .clone()
        .or_else(|| gates_problem(spec, conditions));
    let init_problem = (!initialized).then_some(("ContainersNotInitialized", None));
    set_condition(conditions, "Initialized", init_problem, now);
    set_condition(conditions, "ContainersReady", containers, now);
    set_condition(conditions, "Ready", pod_problem, now);
    status
}

fn phase(stage: &Stage) -> &'static str {
    match stage {
        Stage::Waiting { .. } => "Pending",
        Stage::Running { .. } => "Running",
        Stage::Ended { exit_code: 0 } => "Succeeded",
        Stage::Ended { .. } => "Failed",
    }
}

/// The pod's start time and the current time.
#[derive(Clone, Copy)]
struct Times<'a> {
    started: &'a Time,
    now: &'a Time,
}

/// An init container is done as soon as the pod starts, unless it is a sidecar.
fn init_status(container: &Container, stage: &Stage, times: Times) -> ContainerStatus {
    let is_sidecar = container.restart_policy.as_deref() == Some("Always");
    match stage {
        Stage::Waiting { .. } => container_status(container, stage, times),
        Stage::Running { .. } if is_sidecar => {
            container_status(container, &Stage::Running { ready: true }, times)
        }
        Stage::Running { .. } | Stage::Ended { .. } => {
            let times = Times {
                now: times.started,
                ..times
            };
            ContainerStatus {
                ready: !is_sidecar,
                ..container_status(container, &Stage::Ended { exit_code: 0 }, times)
            }
        }
    }
}

fn container_status(container: &Container, stage: &Stage, times: Times) -> ContainerStatus {
    ContainerStatus {
        name: container.name.clone(),
        image: container.image.clone().unwrap_or_default(),
        ready: *stage == Stage::Running { ready: true },
        started: Some(matches!(stage, Stage::Running { .. })),
        state: Some(container_state(stage, times)),
        last_state: Some(ContainerState::default()),
        ..ContainerStatus::default()
    }
}

fn container_state(stage: &Stage, times: Times) -> ContainerState {
    let started_at = Some(times.started.clone());
    let mut state = ContainerState::default();
    match stage {
        Stage::Waiting { reason, message } => {
            state.waiting = Some(ContainerStateWaiting {
                reason: Some((*reason).into()),
                message: Some(message.clone()),
            });
        }
        Stage::Running { .. } => state.running = Some(ContainerStateRunning { started_at }),
        Stage::Ended { exit_code } => {
            state.terminated = Some(ContainerStateTerminated {
                exit_code: *exit_code,
                reason: Some(
                    if *exit_code == 0 {
                        "Completed"
                    } else {
                        "Error"
                    }
                    .into(),
                ),
                started_at,
                finished_at: Some(times.now.clone()),
                ..ContainerStateTerminated::default()
            });
        }
    }
    state
}

/// The reason and message of a condition that is false.
type Problem = (&'static str, Option<String>);

fn containers_problem(spec: &PodSpec, stage: &Stage) -> Option<Problem> {
    match stage {
        Stage::Running { ready: true } => None,
        Stage::Ended { exit_code: 0 } => Some(("PodCompleted", None)),
        Stage::Ended { .. } => Some(("PodFailed", None)),
        Stage::Waiting { .. } | Stage::Running { ready: false } => {
            let names: Vec<_> = spec
                .containers
                .iter()
                .map(|container| container.name.as_str())
                .collect();
            Some((
                "ContainersNotReady",
                Some(format!("containers not ready: {}", names.join(", "))),
            ))
        }
    }
}

fn gates_problem(spec: &PodSpec, conditions: &[PodCondition]) -> Option<Problem> {
    let is_open = |gate: &str| {
        conditions
            .iter()
            .any(|condition| condition.type_ == gate && condition.status == "True")
    };
    let closed = spec
        .readiness_gates
        .iter()
        .flatten()
        .find(|gate| !is_open(&gate.condition_type))?;
    Some((
        "ReadinessGatesNotReady",
        Some(format!(
            "readiness gate {:?} is not True",
            closed.condition_type
        )),
    ))
}

fn set_condition(
    conditions: &mut Vec<PodCondition>,
    type_: &str,
    problem: Option<Problem>,
    now: &Time,
) {
    let new = PodCondition {
        type_: type_.into(),
        status: if problem.is_none() { "True" } else { "False" }.into(),
        reason: problem.as_ref().map(|(reason, _)| (*reason).into()),
        message: problem.and_then(|(_, message)| message),
        last_transition_time: Some(now.clone()),
        ..PodCondition::default()
    };
    match conditions.iter_mut().find(|old| old.type_ == type_) {
        Some(old) if old.status == new.status => {
            (old.reason, old.message) = (new.reason, new.message)
        }
        Some(old) => *old = new,
        None => conditions.push(new),
    }
}
