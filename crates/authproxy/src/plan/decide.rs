//! Chooses one action for a workload, for all its AuthProxyWorkloads together.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::json;
use windlass_engine::{Object, kinds};

use super::{
    Action, DeclaredProxy, Inputs, Refusal, Stamp,
    assess::Assessor,
    groups::{Group, Member},
    root::RootKind,
};
use crate::{Conflict, Proxy, inject};

/// The reason of `WorkloadUpToDate`. Its name is what users see.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum State {
    UpToDate,
    RollingOut,
    RolloutStalled,
    Paused,
    AwaitingPodDeletion,
    EvictionBlocked,
    ManualRollout,
    ProxyMissing,
    PortConflict,
    EnvVarConflict,
    WebhookNotServing,
    InheritedDrift,
    AwaitingUpgrade,
}

/// The state of one workload with regard to one AuthProxyWorkload, and its remedy.
pub(super) struct Assessment<'a> {
    pub state: State,
    pub detail: String,
    /// Its pods that differ, terminating or not.
    pub drifted: Vec<&'a Member<'a>>,
    /// Windlass replaces them by itself.
    pub is_automatic: bool,
    pub remedy: Remedy<'a>,
}

/// The way to replace a workload's stale pods: annotate its template, or evict them.
pub(super) enum Remedy<'a> {
    None,
    Stamp(BTreeMap<String, String>),
    Evict(Vec<&'a Member<'a>>),
}

/// One assessment for each AuthProxyWorkload that has to do with the workload, with its position.
pub(super) fn assessments<'a>(
    inputs: &Inputs<'_>,
    group: &'a Group<'a>,
) -> Vec<(usize, Assessment<'a>)> {
    let one = |(at, declared): (usize, &DeclaredProxy)| {
        let assessor = Assessor {
            inputs,
            group,
            at,
            proxy: &declared.proxy,
        };
        Some((at, assessor.assess()?))
    };
    inputs.declared.iter().enumerate().filter_map(one).collect()
}

/// Chooses the workload's action, and notes in each assessment what keeps its remedy from working.
pub(super) fn action_for(
    inputs: &Inputs<'_>,
    group: &Group<'_>,
    assessments: &mut [(usize, Assessment<'_>)],
) -> Option<Action> {
    let coming = coming_proxies(inputs, group);
    let conflict = conflict(inputs, group, &coming);
    let is_held = conflict.is_some() || (!inputs.is_serving && !coming.is_empty());
    let refusal = inputs.refusals.get(group.root.object.uid());
    for (at, assessment) in assessments.iter_mut() {
        let has_remedy = !matches!(assessment.remedy, Remedy::None);
        (assessment.state, assessment.detail) = match (&conflict, refusal, &assessment.remedy) {
            (Some(it), ..) if has_remedy || coming.contains(at) => match it.reason {
                "PortConflict" => (State::PortConflict, it.message.clone()),
                _ => (State::EnvVarConflict, it.message.clone()),
            },
            _ if is_held && has_remedy => (
                State::WebhookNotServing,
                "they are replaced once the API server reaches the webhook".to_owned(),
            ),
            (_, Some(Refusal::Patch(why)), Remedy::Stamp(_)) => {
                (State::RolloutStalled, why.clone())
            }
            (_, Some(Refusal::Eviction(why)), Remedy::Evict(_)) => {
                (State::EvictionBlocked, why.clone())
            }
            _ => continue,
        };
    }
    Some(Action::Hold(match conflict {
        Some(it) => format!("new pods would be denied: {}", it.message),
        None if is_held => {
            "new pods would be refused until the API server reaches the webhook".to_owned()
        }
        None => return next_write(group, assessments),
    }))
}

/// The AuthProxyWorkloads that the workload's next pod would get.
fn coming_proxies(inputs: &Inputs<'_>, group: &Group<'_>) -> BTreeSet<usize> {
    let root = group.root;
    let of_template = group.pods.iter().filter(|it| it.is_of_template);
    let of_pods = of_template.flat_map(|it| &it.wanted);
    let children = match root.kind {
        RootKind::Other => vec![],
        RootKind::Deployment => vec![kinds::POD, kinds::REPLICA_SET],
        _ => vec![kinds::POD],
    };
    let children = Vec::from_iter(children.iter().map(|kind| root.child_stub(kind, "")));
    let applies = |proxy: &Proxy| {
        let mut candidates = children.iter().chain([&**root.object]);
        !proxy.object.is_terminating() && candidates.any(|it| proxy.selects(it))
    };
    let selecting = (0..inputs.declared.len()).filter(|at| applies(&inputs.declared[*at].proxy));
    selecting.chain(of_pods.copied()).collect()
}

/// Why the workload's next pod would be denied. A template that is not watched counts as empty.
fn conflict(inputs: &Inputs<'_>, group: &Group<'_>, coming: &BTreeSet<usize>) -> Option<Conflict> {
    let proxies = Vec::from_iter(coming.iter().map(|at| &*inputs.declared[*at].proxy));
    let template = Some(group.root.template().clone()).filter(|it| it.is_object());
    let mut pod = Object(template.unwrap_or_else(|| json!({"spec": {"containers": []}})));
    inject(&mut pod, &proxies, inputs.defaults).err()
}

/// One patch for all causes. Failing that, one eviction if the workload can spare the pod.
fn next_write(group: &Group<'_>, assessments: &[(usize, Assessment<'_>)]) -> Option<Action> {
    let (mut stamp, mut candidates) = (Stamp::default(), Vec::new());
    for (at, assessment) in assessments {
        match &assessment.remedy {
            Remedy::Stamp(own) => {
                stamp.annotations.extend(own.clone());
                stamp.causes.push(*at);
            }
            Remedy::Evict(pods) => candidates.extend(pods.iter().map(|it| (*it, *at))),
            Remedy::None => {}
        }
    }
    if !stamp.causes.is_empty() {
        return Some(Action::Stamp(stamp));
    }
    let (candidate, cause) = candidates.into_iter().min_by_key(|(it, _)| it.is_ready())?;
    let is_settled =
        group.root.is_observed() && group.pods.iter().all(|it| !it.pod.is_terminating());
    let is_drifted = |it: &Member<'_>| {
        let mut drifted = assessments.iter().flat_map(|(_, it)| &it.drifted);
        drifted.any(|other| other.pod.uid() == it.pod.uid())
    };
    // A StatefulSet makes no further pod while one is not ready, so only its replacements are waited for.
    let has_all_pods = match group.root.kind {
        RootKind::StatefulSet => group.pods.iter().all(|it| it.is_ready() || is_drifted(it)),
        _ => group.pods.len() >= group.root.desired(),
    };
    let can_spare = match candidate.is_ready() {
        true => group.is_available(),
        false => has_all_pods,
    };
    let pod = candidate.pod.clone();
    (is_settled && can_spare).then_some(Action::Evict { pod, cause })
}
