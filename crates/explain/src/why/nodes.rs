//! Nodes that are silent or cannot be drained, and the Plan that waits for them.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::core::{Selector, SelectorExt};
use serde::Deserialize;
use windlass_autopilot::{api::TargetState, machine::Role, standing};
use windlass_engine::{GroupKind, Object, ObjectId, kinds, object::text};

use super::{
    Finding,
    inquiry::{FEW, Inquiry, and, for_kubectl},
};

const BUDGET: GroupKind = GroupKind::known("policy", "PodDisruptionBudget");

fn covers(budget: &Object, pod: &Object) -> bool {
    let selector = LabelSelector::deserialize(&budget.0["spec"]["selector"]).ok();
    let labels = Deserialize::deserialize(&pod.0["metadata"]["labels"]).unwrap_or_default();
    selector
        .and_then(|it| Selector::try_from(it).ok())
        .is_some_and(|it| it.matches(&labels))
}

fn silence(node: &Object) -> Option<Finding> {
    let ready = node.condition("Ready").filter(|it| !it.is_true())?;
    let finding = Finding::of(node, format!("it is not ready: {}", ready.explanation()));
    Some(finding.helped_by("bring its kubelet back, or delete the Node if its machine is gone"))
}

impl Inquiry<'_> {
    pub(super) async fn silent_node(&self, id: &ObjectId) -> Option<Finding> {
        (!id.name.is_empty()).then_some(())?;
        silence(&self.get(id).await??)
    }

    pub(super) async fn node(&self, node: &Object) -> Option<Finding> {
        if node.0["spec"]["unschedulable"] != true || silence(node).is_some() {
            return silence(node);
        }
        let pods = self
            .list_where(&kinds::POD, |it| it.on_node(node.name()))
            .await;
        let is_daemon = |it: &Object| {
            it.controller()
                .is_some_and(|it| text(&it["kind"]) == "DaemonSet")
        };
        let mut causes = Vec::new();
        for pod in pods.iter().filter(|it| {
            !is_daemon(it) && !matches!(it.text("/status/phase"), "Succeeded" | "Failed")
        }) {
            causes.extend(match pod.is_terminating() {
                _ if causes.len() >= FEW => break,
                true => self.trouble(pod).await,
                false => self.unevictable(pod).await,
            });
        }
        let says = if causes.is_empty() {
            "it is cordoned, and nothing holds up a drain"
        } else {
            "it is cordoned, and its drain is held up"
        };
        Some(
            Finding::of(node, says)
                .because(causes)
                .helped_by(format!("to use it again: kubectl uncordon {}", node.name())),
        )
    }

    async fn unevictable(&self, pod: &Object) -> Option<Finding> {
        let budgets = self.list(&BUDGET, pod.namespace()).await;
        let causes = self
            .troubles(budgets.iter().filter(|it| covers(it, pod)), FEW)
            .await;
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
        let causes = self
            .troubles(pods.iter().filter(|it| covers(budget, it)), 1)
            .await;
        Some(Finding::of(budget, says).because(causes).helped_by(format!(
            "add a replica, or loosen it: kubectl edit {}",
            for_kubectl(budget)
        )))
    }

    pub(super) async fn plan(&self, plan: &Object) -> Option<Finding> {
        let why = self.unready(plan).await?;
        let report = self
            .read("the Plan's nodes", standing::report(self.cluster).await)
            .flatten();
        let targets = report
            .iter()
            .filter(|it| it.plan.uid() == plan.uid())
            .flat_map(|it| &it.targets);
        let mut causes = Vec::new();
        for target in targets
            .filter(|it| !matches!(it.state, TargetState::Pending | TargetState::Completed))
            .take(FEW)
        {
            let node = ObjectId::new(kinds::NODE, "", &target.node);
            let id = match target.role {
                Role::Worker => node.clone(),
                Role::Controller => ObjectId::new(
                    GroupKind::known("autopilot.k0sproject.io", "ControlNode"),
                    "",
                    &target.node,
                ),
            };
            let step = target
                .step
                .map_or("its agent has not answered the signal".to_owned(), |it| {
                    format!("its upgrade is at {it:?}")
                });
            let held = match self.get(&node).await.flatten() {
                Some(node) => self.trouble(&node).await,
                None => None,
            };
            let finding = Finding::new(id, and(step, Some(&target.message)))
                .because(held.into_iter().flat_map(|it| it.causes));
            causes.push(finding.helped_by(format!(
                "see that `windlass agent` runs on {}, and read its log",
                target.node
            )));
        }
        if causes.is_empty() {
            causes = self.mentioned(&why, "").await;
        }
        Some(
            Finding::of(plan, why)
                .because(causes)
                .helped_by("`windlass status` shows it node by node; a corrected Plan runs again"),
        )
    }
}
