//! Diagnoses a pod that has no node, lacks what it reads, or has a container that does not run.

use jiff::Timestamp;
use serde_json::Value;
use windlass_engine::{
    Object, kinds,
    object::{entries, text},
};

use super::{
    Finding,
    containers::FailedContainer,
    storage::claims_of,
    walk::{MOST_CAUSES, Walk, with_detail},
};

impl Walk<'_> {
    pub(super) async fn pod(&self, pod: &Object) -> Option<Finding> {
        let why = self.unready(pod).await?;
        let statuses = pod.list("/status/initContainerStatuses").iter();
        let statuses = Vec::from_iter(statuses.chain(pod.list("/status/containerStatuses")));
        if statuses.is_empty() && pod.text("/spec/nodeName").is_empty() {
            return Some(self.unscheduled(pod).await);
        }
        if let Some(status) = statuses.iter().find(|it| cannot_pull(it)) {
            return Some(self.unpulled(pod, status).await);
        }
        if let Some(failed) = FailedContainer::of(pod, Timestamp::now()) {
            return Some(self.crashed(failed).await);
        }
        let mut causes = Vec::from_iter(self.unready_node(pod).await);
        if pod.text("/status/phase") != "Running"
            || statuses.iter().any(|it| it["state"]["waiting"].is_object())
        {
            causes.extend(self.missing_inputs(pod).await);
        }
        let waiting = statuses
            .iter()
            .find_map(|it| it["state"]["waiting"]["message"].as_str());
        let detail = match waiting.or(pod.0["status"]["message"].as_str()) {
            _ if !causes.is_empty() => String::new(),
            Some(message) => message.to_owned(),
            None => self.last_warning(pod).await,
        };
        let help = format!(
            "see `kubectl describe pod {0} -n {1}` and `kubectl logs {0} -n {1}`",
            pod.name(),
            pod.namespace()
        );
        let says = with_detail(why, &detail);
        Some(Finding::of(pod, says).because(causes).helped_by(help))
    }

    async fn unscheduled(&self, pod: &Object) -> Finding {
        if let Some(gate) = pod.list("/spec/schedulingGates").first() {
            let says = format!("the scheduling gate {} holds it", text(&gate["name"]));
            return Finding::of(pod, says).helped_by("whatever set the gate must remove it");
        }
        let Some(refusal) = pod.condition("PodScheduled").map(|it| it.explanation()) else {
            let scheduler = pod.text("/spec/schedulerName");
            let help = format!("see that the scheduler {scheduler} runs");
            return Finding::of(pod, "no scheduler has looked at it").helped_by(help);
        };
        let mut causes = Vec::new();
        if refusal.to_lowercase().contains("volume") {
            for claim in claims_of(pod).iter().take(MOST_CAUSES) {
                causes.extend(self.diagnose_id(claim).await);
            }
        }
        // What follows is about other pods, and the same each time.
        let refusal = refusal.split(" preemption:").next().unwrap_or_default();
        let refusal = refusal
            .trim_end_matches("no new claims to deallocate,")
            .trim();
        let help = match () {
            () if refusal.contains("Insufficient") || refusal.contains("Too many pods") => {
                "lower its requests, or add a node that has room"
            }
            () if refusal.contains("taint") && refusal.contains("affinity") => {
                "change its nodeSelector or affinity, or add a toleration if it is meant for a tainted node"
            }
            () if refusal.contains("taint") => "add a toleration, or a node without that taint",
            () if refusal.contains("unschedulable") => "uncordon a node, or add one",
            _ => "change its nodeSelector or affinity, or add a node that fits",
        };
        Finding::of(pod, format!("it cannot be scheduled: {refusal}"))
            .because(causes)
            .helped_by(help)
    }

    async fn unpulled(&self, pod: &Object, status: &Value) -> Finding {
        let mut causes = Vec::new();
        for secret in pod.list("/spec/imagePullSecrets") {
            let name = text(&secret["name"]);
            causes.extend(
                self.diagnose_named(kinds::SECRET, pod.namespace(), name)
                    .await,
            );
        }
        let (name, image) = (text(&status["name"]), text(&status["image"]));
        let says = format!("its container {name} cannot pull the image {image}");
        let finding = Finding::of(
            pod,
            with_detail(says, text(&status["state"]["waiting"]["message"])),
        );
        finding.because(causes).helped_by(
            "correct the image's name or tag, or give the pod an imagePullSecret that may pull it",
        )
    }

    /// The ConfigMaps, Secrets and keys that it cannot start without, and that do not exist.
    async fn missing_inputs(&self, pod: &Object) -> Vec<Finding> {
        let mut found = Vec::new();
        let inputs = windlass_rollout::inputs_of_pod(pod);
        for input in inputs.into_iter().filter(|it| !it.is_optional) {
            let Some(source) = self.get(&input.id).await.flatten() else {
                found.extend(self.diagnose_id(&input.id).await);
                continue;
            };
            let data = entries(&source.0["data"]).chain(entries(&source.0["binaryData"]));
            let keys = Vec::from_iter(data.map(|(key, _)| key.as_str()));
            let required = input.required_keys.iter().map(String::as_str);
            let absent = Vec::from_iter(required.filter(|it| !keys.contains(it)));
            if !absent.is_empty() {
                let has = if keys.is_empty() {
                    "none".to_owned()
                } else {
                    keys.join(", ")
                };
                let says = format!("it lacks the key {}; it has {has}", absent.join(", "));
                let help = "add the key, or correct its name in the pod template";
                found.push(Finding::of(&source, says).helped_by(help));
            }
        }
        found
    }
}

fn cannot_pull(status: &Value) -> bool {
    let reason = text(&status["state"]["waiting"]["reason"]);
    matches!(
        reason,
        "ErrImagePull" | "ImagePullBackOff" | "InvalidImageName" | "ErrImageNeverPull"
    )
}
