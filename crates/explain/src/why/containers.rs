//! Finds the container that has made a pod fail, and says how it ended.

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;
use windlass_component::components;
use windlass_engine::{Object, object::text};

use super::{
    Finding,
    walk::{Walk, with_detail},
};
use crate::words::plural;

/// The kubelet takes a container for recovered once it has run this long.
const RECOVERY: SignedDuration = SignedDuration::from_mins(10);

/// The last failed attempt of one container.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct FailedContainer {
    pub pod: Object,
    pub name: String,
    /// The container waits for its next attempt, or has begun it.
    pub is_previous: bool,
    /// The Component that the pod belongs to.
    pub component: Option<String>,
    restarts: u64,
    /// The attempt's `terminated` state.
    end: Value,
}

impl FailedContainer {
    /// The first container of a pod that has failed, beginning with the init containers.
    pub fn of(pod: &Object, now: Timestamp) -> Option<Self> {
        let statuses = pod.list("/status/initContainerStatuses").iter();
        let statuses = statuses.chain(pod.list("/status/containerStatuses"));
        let failed = statuses.filter_map(|it| Self::of_status(pod, it, now));
        let first = failed.min_by_key(Self::is_stopped_sidecar);
        first.filter(|_| pod.text("/status/phase") != "Succeeded")
    }

    fn of_status(pod: &Object, status: &Value, now: Timestamp) -> Option<Self> {
        let (state, last) = (&status["state"], &status["lastState"]["terminated"]);
        let has_failed = |end: &Value| end["exitCode"].as_i64().is_some_and(|it| it != 0);
        // A Job's container is ready as soon as it runs, which says nothing of its success.
        let is_unproven = status["ready"] != true || pod.text("/spec/restartPolicy") == "OnFailure";
        let is_recent =
            time(&last["finishedAt"]).is_some_and(|it| now.duration_since(it) < RECOVERY);
        let is_previous = state["waiting"]["reason"] == "CrashLoopBackOff"
            || (state["running"].is_object() && is_unproven && is_recent && has_failed(last));
        let end = if is_previous {
            last
        } else {
            &state["terminated"]
        };
        (is_previous || has_failed(end)).then(|| Self {
            pod: pod.clone(),
            name: text(&status["name"]).to_owned(),
            is_previous,
            component: None,
            restarts: status["restartCount"].as_u64().unwrap_or(0),
            end: end.clone(),
        })
    }

    /// The kubelet kills a sidecar when the other containers have ended, so its exit code is seldom the cause.
    fn is_stopped_sidecar(&self) -> bool {
        !self.is_previous
            && self
                .spec()
                .is_some_and(|it| it["restartPolicy"] == "Always")
    }

    fn spec(&self) -> Option<&Value> {
        let containers = self.pod.list("/spec/initContainers").iter();
        let mut containers = containers.chain(self.pod.list("/spec/containers"));
        containers.find(|it| text(&it["name"]) == self.name)
    }

    /// When the attempt began. A node's clock can be behind, so it is never before the pod was made.
    pub fn started(&self) -> Option<Timestamp> {
        time(&self.end["startedAt"]).max(self.pod.created())
    }

    /// When the attempt ended.
    pub fn finished(&self) -> Option<Timestamp> {
        time(&self.end["finishedAt"])
    }

    /// The command that prints the attempt's log.
    pub fn log_command(&self) -> String {
        let (pod, namespace) = (self.pod.name(), self.pod.namespace());
        let previous = if self.is_previous { " --previous" } else { "" };
        format!(
            "kubectl logs {pod} -n {namespace} -c {}{previous}",
            self.name
        )
    }

    /// The termination message is left out, as it may hold a secret.
    fn says(&self) -> String {
        let (name, reason) = (&self.name, text(&self.end["reason"]));
        let says = match self.restarts {
            0 => format!("its container {name} has failed"),
            count => {
                let restarts = plural(count as usize, "restart");
                format!("its container {name} keeps crashing ({restarts})")
            }
        };
        let code = self.end["exitCode"].as_i64();
        let how = code.map_or(String::new(), |it| format!("exit code {it}, {reason}"));
        with_detail(says, how.trim_end_matches([',', ' ']))
    }

    fn help(&self) -> String {
        if self.end["reason"] != "OOMKilled" {
            return format!("read its log: {}", self.log_command());
        }
        let spec = self.spec();
        match spec.and_then(|it| it["resources"]["limits"]["memory"].as_str()) {
            Some(limit) => format!("raise its memory limit, which is {limit}"),
            None => "raise its memory limit".to_owned(),
        }
    }
}

fn time(value: &Value) -> Option<Timestamp> {
    text(value).parse().ok()
}

impl Walk<'_> {
    /// The finding for the pod of a failed container. Its log is read after the walk, so that it cannot hold that up.
    pub(super) async fn crashed(&self, mut failed: FailedContainer) -> Finding {
        let owner = self.owners(&failed.pod).await.pop().map(|it| it.0);
        let component = owner.filter(|it| it.kind == components().kind);
        failed.component = component.map(|it| it.name);
        let finding = Finding::of(&failed.pod, failed.says()).helped_by(failed.help());
        Finding {
            failed: Some(failed),
            ..finding
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_failed_attempt_is_found_in_each_state_of_a_pod() {
        let now: Timestamp = "2030-01-01T12:00:00Z".parse().unwrap();
        let ended = |code: i32, at: &str| {
            let at = format!("2030-01-01T{at}:00Z");
            json!({"terminated": {"exitCode": code, "finishedAt": at}})
        };
        let exited = |code: i32| json!({"state": ended(code, "11:59")});
        let waiting = |reason: &str| json!({"state": {"waiting": {"reason": reason}}, "lastState": ended(1, "11:59")});
        let restarted = |at: &str, ready: bool| json!({"state": {"running": {}}, "lastState": ended(1, at), "ready": ready});
        let (none, looping) = (json!({}), waiting("CrashLoopBackOff"));
        for (phase, sidecar, init, main, expected) in [
            ("Failed", &none, exited(0), exited(1), "main"),
            ("Failed", &none, exited(1), exited(137), "init"),
            ("Failed", &exited(143), exited(0), exited(1), "main"),
            ("Succeeded", &exited(143), exited(0), exited(0), ""),
            ("Running", &looping, exited(0), exited(1), "side --previous"),
            (
                "Pending",
                &none,
                looping.clone(),
                json!({}),
                "init --previous",
            ),
            (
                "Running",
                &none,
                exited(0),
                restarted("11:59", false),
                "main --previous",
            ),
            ("Running", &none, exited(0), restarted("11:59", true), ""),
            ("Running", &none, exited(0), restarted("11:00", false), ""),
            (
                "Running",
                &none,
                exited(0),
                waiting("CreateContainerConfigError"),
                "",
            ),
        ] {
            let named = |mut status: Value, name: &str| {
                status["name"] = name.into();
                status
            };
            let pod = Object(json!({
                "spec": {"initContainers": [{"name": "side", "restartPolicy": "Always"}, {"name": "init"}]},
                "status": {
                    "phase": phase,
                    "initContainerStatuses": [named(sidecar.clone(), "side"), named(init, "init")],
                    "containerStatuses": [named(main, "main")],
                },
            }));
            let command = FailedContainer::of(&pod, now).map(|it| it.log_command());
            let command = command.unwrap_or_default();
            assert_eq!(command.rsplit("-c ").next(), Some(expected), "{}", pod.0);
        }
    }
}
