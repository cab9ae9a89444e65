//! Diagnoses Nodes that are not ready or cannot be drained, and the upgrade Plan that waits for them.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::core::{Selector, SelectorExt};
use serde::Deserialize;
use windlass_autopilot::{api::TargetState, machine::Role, progress};
use windlass_engine::{GroupKind, Object, ObjectId, kinds};

use super::{
    Finding,
    walk::{MOST_CAUSES, Walk, for_kubectl, with_detail},
};

const CONTROL_NODE: GroupKind = GroupKind::known("autopilot.k0sproject.io", "ControlNode");
const BUDGET: GroupKind = GroupKind::known("policy", "PodDisruptionBudget");

fn covers(budget: &Object, pod: &Object) -> bool {
    let selector = LabelSelector::deserialize(&budget.0["spec"]["selector"]).ok();
    let labels = Deserialize::deserialize(&pod.0["metadata"]["labels"]).unwrap_or_default();
    selector
        .and_then(|it| Selector::try_from(it).ok())
        .is_some_and(|it| it.matches(&labels))
}

fn not_ready(node: &Object) -> Option<Finding> {
    let ready = node.condition("Ready").filter(|it| !it.is_true())?;
    let finding = Finding::of(node, format!("it is not ready: {}", ready.explanation()));
    Some(finding.helped_by("bring its kubelet back, or delete the Node if its machine is gone"))
}

impl Walk<'_> {
    /// The node of a pod, if it is not ready.
    pub(super) async fn unready_node(&self, pod: &Object) -> Option<Finding> {
        let name = Some(pod.text("/spec/nodeName")).filter(|it| !it.is_empty())?;
        not_ready(&self.get(&ObjectId::new(kinds::NODE, "", name)).await??)
    }

    pub(super) async fn node(&self, node: &Object) -> Option<Finding> {
        if node.0["spec"]["unschedulable"] != true || not_ready(node).is_some() {
            return not_ready(node);
        }
        let name = node.name();
        let pods = self.list_where(&kinds::POD, |it| it.on_node(name)).await;
        let is_daemon = |pod: &Object| pod.controller().is_some_and(|it| it["kind"] == "DaemonSet");
        let mut causes = Vec::new();
        for pod in pods
            .iter()
            .filter(|it| !is_daemon(it) && !kinds::has_finished(it))
        {
            causes.extend(match pod.is_terminating() {
                _ if causes.len() >= MOST_CAUSES => break,
                true => self.diagnose(pod).await,
                false => self.unevictable(pod).await,
            });
        }
        let says = if causes.is_empty() {
            "it is cordoned, and nothing holds up a drain"
        } else {
            "it is cordoned, and its drain is held up"
        };
        let help = format!("to use it again: kubectl uncordon {name}");
        Some(Finding::of(node, says).because(causes).helped_by(help))
    }

    async fn unevictable(&self, pod: &Object) -> Option<Finding> {
        let budgets = self.list(&BUDGET, pod.namespace()).await;
        let covering = budgets.iter().filter(|it| covers(it, pod));
        let causes = self.diagnose_first(covering, MOST_CAUSES).await;
        (!causes.is_empty()).then(|| Finding::of(pod, "it cannot be evicted").because(causes))
    }

    pub(super) async fn budget(&self, budget: &Object) -> Option<Finding> {
        let count = |field: &str| budget.0["status"][field].as_i64().unwrap_or(0);
        (count("disruptionsAllowed") == 0 && count("expectedPods") > 0).then_some(())?;
        let says = format!(
            "it allows no disruption: {} of {} pods are healthy, and it wants {}",
            count("currentHealthy"),
            count("expectedPods"),
            count("desiredHealthy")
        );
        let pods = self.list(&kinds::POD, budget.namespace()).await;
        let covered = pods.iter().filter(|it| covers(budget, it));
        let causes = self.diagnose_first(covered, 1).await;
        let name = for_kubectl(budget);
        let help = format!("add a replica, or loosen it: kubectl edit {name}");
        Some(Finding::of(budget, says).because(causes).helped_by(help))
    }

    pub(super) async fn plan(&self, plan: &Object) -> Option<Finding> {
        let why = self.unready(plan).await?;
        let report = progress::report(self.cluster).await;
        let report = self.read("the Plan's nodes", report).flatten();
        let report = report.filter(|it| it.plan.uid() == plan.uid());
        let mut targets = report.map(|it| it.targets).unwrap_or_default();
        targets.retain(|it| !matches!(it.state, TargetState::Pending | TargetState::Completed));
        let mut causes = Vec::new();
        for target in targets.iter().take(MOST_CAUSES) {
            let name = &target.node;
            let node = ObjectId::new(kinds::NODE, "", name);
            let id = match target.role {
                Role::Worker => node.clone(),
                Role::Controller => ObjectId::new(CONTROL_NODE, "", name),
            };
            let step = match target.step {
                Some(step) => format!("its upgrade is at {step:?}"),
                None => "its agent has not answered the signal".to_owned(),
            };
            let held = match self.get(&node).await.flatten() {
                Some(node) => self.diagnose(&node).await,
                None => None,
            };
            let finding = Finding::new(id, with_detail(step, &target.message))
                .because(held.into_iter().flat_map(|it| it.causes));
            let help = format!("see that `windlass agent` runs on {name}, and read its log");
            causes.push(finding.helped_by(help));
        }
        if causes.is_empty() {
            causes = self.mentioned(&why, "").await;
        }
        let help = "`windlass status` shows it node by node; a corrected Plan runs again";
        Some(Finding::of(plan, why).because(causes).helped_by(help))
    }
}
