//! Decides which stage of its lifecycle a simulated pod is in.

use std::time::Duration;

use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;

use super::inputs::RequiredInput;

const READY_AFTER: &str = "sim/ready-after";
const STOP_AFTER: &str = "sim/stop-after";
const FAIL: &str = "sim/fail";
const CONFIG_ERROR: &str = "CreateContainerConfigError";
/// Longer delays are cut to this, which a timer can still hold.
const LONGEST_DELAY: Duration = Duration::from_secs(365 * 24 * 3600);
/// What a process exits with when SIGTERM ends it.
const TERMINATED: i32 = 143;

/// The state of a simulated pod's containers.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Stage {
    Waiting {
        reason: &'static str,
        message: String,
    },
    Running {
        ready: bool,
    },
    Ended {
        exit_code: i32,
    },
}

/// The facts about a pod that are not in the object itself.
#[derive(Default)]
pub struct Observed {
    pub missing: Option<RequiredInput>,
    /// How long its containers have run.
    pub running_for: Duration,
    pub deleted_for: Duration,
}

/// What the kubelet does with a pod in one step.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Decision {
    /// The stage to report. With `None`, the status stays as it is.
    pub stage: Option<Stage>,
    /// Whether to complete the pod's deletion.
    pub remove: bool,
    pub again_in: Option<Duration>,
}

pub fn phase(pod: &Pod) -> &str {
    pod.status
        .as_ref()
        .and_then(|status| status.phase.as_deref())
        .unwrap_or("Pending")
}

pub fn decide(pod: &Pod, observed: &Observed) -> Decision {
    if pod.metadata.deletion_timestamp.is_some() {
        return stop(pod, observed.deleted_for);
    }
    if has_ended(pod) {
        return Decision::default();
    }
    if phase(pod) == "Pending"
        && let Some(stage) = waiting_stage(pod, observed.missing.as_ref())
    {
        return Decision {
            stage: Some(stage),
            ..Decision::default()
        };
    }
    let fails = fails(pod).unwrap_or_default();
    let again_in = time_left(pod, READY_AFTER, observed.running_for);
    let stage = match (runs_once(pod), again_in) {
        (true, None) => Stage::Ended {
            exit_code: fails.into(),
        },
        (true, Some(_)) => Stage::Running { ready: !fails },
        (false, _) => Stage::Running {
            ready: !fails && again_in.is_none(),
        },
    };
    Decision {
        stage: Some(stage),
        remove: false,
        again_in,
    }
}

fn stop(pod: &Pod, deleted_for: Duration) -> Decision {
    let again_in = time_left(pod, STOP_AFTER, deleted_for);
    if again_in.is_some() {
        return Decision {
            again_in,
            ..Decision::default()
        };
    }
    let clean = phase(pod) == "Running" && !runs_once(pod);
    Decision {
        stage: (!has_ended(pod)).then_some(Stage::Ended {
            exit_code: if clean { 0 } else { TERMINATED },
        }),
        // With no grace period left, only finalizers hold the pod.
        remove: pod.metadata.deletion_grace_period_seconds != Some(0),
        again_in: None,
    }
}

/// The stage that says why the pod cannot start, or `None` if it can.
fn waiting_stage(pod: &Pod, missing: Option<&RequiredInput>) -> Option<Stage> {
    let annotations = delay(pod, READY_AFTER)
        .and(delay(pod, STOP_AFTER))
        .and(fails(pod));
    let (reason, message) = match (annotations, missing) {
        (Err(mistake), _) => (CONFIG_ERROR, mistake),
        (Ok(_), None) => return None,
        (
            Ok(_),
            Some(RequiredInput {
                input,
                volume: None,
            }),
        ) => (CONFIG_ERROR, format!("{input} not found")),
        (
            Ok(_),
            Some(RequiredInput {
                input,
                volume: Some(volume),
            }),
        ) => (
            "ContainerCreating",
            format!("cannot mount volume {volume:?}: {input} not found"),
        ),
    };
    Some(Stage::Waiting { reason, message })
}

fn has_ended(pod: &Pod) -> bool {
    matches!(phase(pod), "Succeeded" | "Failed")
}

fn runs_once(pod: &Pod) -> bool {
    let policy = pod
        .spec
        .as_ref()
        .and_then(|spec| spec.restart_policy.as_deref());
    matches!(policy, Some("Never" | "OnFailure"))
}

fn time_left(pod: &Pod, annotation: &str, elapsed: Duration) -> Option<Duration> {
    let left = delay(pod, annotation)
        .unwrap_or_default()
        .saturating_sub(elapsed);
    (!left.is_zero()).then_some(left)
}

fn delay(pod: &Pod, annotation: &str) -> Result<Duration, String> {
    let Some(text) = pod.annotations().get(annotation) else {
        return Ok(Duration::ZERO);
    };
    let delay = text
        .parse()
        .ok()
        .and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    delay
        .map(|delay| delay.min(LONGEST_DELAY))
        .ok_or_else(|| format!("annotation {annotation} is {text:?}, not a number of seconds"))
}

fn fails(pod: &Pod) -> Result<bool, String> {
    let Some(text) = pod.annotations().get(FAIL) else {
        return Ok(false);
    };
    text.parse()
        .map_err(|_| format!(r#"annotation {FAIL} is {text:?}, not "true" or "false""#))
}
