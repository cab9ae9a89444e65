//! What one workload needs for all its AuthProxyWorkloads together.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::json;
use windlass_engine::{Object, kinds};

use super::{
    Action, Declared, Refusal, Scene, Stamp,
    case::Case,
    groups::{Group, Member},
    root::Kind,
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

/// How one workload stands with one AuthProxyWorkload.
pub(super) struct Verdict<'a> {
    pub state: State,
    pub detail: String,
    /// Its pods that differ, terminating or not.
    pub flawed: Vec<&'a Member<'a>>,
    /// Windlass mends that by itself.
    pub is_automatic: bool,
    pub remedy: Remedy<'a>,
}

pub(super) enum Remedy<'a> {
    None,
    Stamp(BTreeMap<String, String>),
    Evict(Vec<&'a Member<'a>>),
}

/// One verdict for each AuthProxyWorkload that has to do with the workload, with its position.
pub(super) fn verdicts<'a>(scene: &Scene<'_>, group: &'a Group<'a>) -> Vec<(usize, Verdict<'a>)> {
    let one = |(at, declared): (usize, &Declared)| {
        let case = Case {
            scene,
            group,
            at,
            proxy: &declared.proxy,
        };
        Some((at, case.verdict()?))
    };
    scene.declared.iter().enumerate().filter_map(one).collect()
}

/// Chooses the workload's action, and notes in each verdict what keeps its remedy from working.
pub(super) fn decide(
    scene: &Scene<'_>,
    group: &Group<'_>,
    verdicts: &mut [(usize, Verdict<'_>)],
) -> Option<Action> {
    let coming = coming_proxies(scene, group);
    let conflict = conflict(scene, group, &coming);
    let is_held = conflict.is_some() || (!scene.is_serving && !coming.is_empty());
    let refusal = scene.refusals.get(group.root.object.uid());
    for (at, verdict) in verdicts.iter_mut() {
        let has_remedy = !matches!(verdict.remedy, Remedy::None);
        (verdict.state, verdict.detail) = match (&conflict, refusal, &verdict.remedy) {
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
        None => return action(group, verdicts),
    }))
}

/// The AuthProxyWorkloads that the workload's next pod would get.
fn coming_proxies(scene: &Scene<'_>, group: &Group<'_>) -> BTreeSet<usize> {
    let root = group.root;
    let of_template = group.pods.iter().filter(|it| it.is_of_template);
    let of_pods = of_template.flat_map(|it| &it.wanted);
    let offspring = match root.kind {
        Kind::Other => vec![],
        Kind::Deployment => vec![kinds::POD, kinds::REPLICA_SET],
        _ => vec![kinds::POD],
    };
    let offspring = Vec::from_iter(offspring.iter().map(|kind| root.offspring(kind, "")));
    let applies = |proxy: &Proxy| {
        let mut candidates = offspring.iter().chain([&**root.object]);
        !proxy.object.is_terminating() && candidates.any(|it| proxy.selects(it))
    };
    let selecting = (0..scene.declared.len()).filter(|at| applies(&scene.declared[*at].proxy));
    selecting.chain(of_pods.copied()).collect()
}

/// Why the workload's next pod would be denied. A template that is not watched counts as empty.
fn conflict(scene: &Scene<'_>, group: &Group<'_>, coming: &BTreeSet<usize>) -> Option<Conflict> {
    let proxies = Vec::from_iter(coming.iter().map(|at| &*scene.declared[*at].proxy));
    let template = Some(group.root.template().clone()).filter(|it| it.is_object());
    let mut pod = Object(template.unwrap_or_else(|| json!({"spec": {"containers": []}})));
    inject(&mut pod, &proxies, scene.defaults).err()
}

/// One patch for all causes. Failing that, one eviction if the workload can spare the pod.
fn action(group: &Group<'_>, verdicts: &[(usize, Verdict<'_>)]) -> Option<Action> {
    let (mut stamp, mut victims) = (Stamp::default(), Vec::new());
    for (at, verdict) in verdicts {
        match &verdict.remedy {
            Remedy::Stamp(own) => {
                stamp.annotations.extend(own.clone());
                stamp.causes.push(*at);
            }
            Remedy::Evict(pods) => victims.extend(pods.iter().map(|it| (*it, *at))),
            Remedy::None => {}
        }
    }
    if !stamp.causes.is_empty() {
        return Some(Action::Stamp(stamp));
    }
    let (victim, cause) = victims.into_iter().min_by_key(|(it, _)| it.is_ready())?;
    let is_calm = group.root.is_observed() && group.pods.iter().all(|it| !it.pod.is_terminating());
    let is_flawed = |it: &Member<'_>| {
        let mut flawed = verdicts.iter().flat_map(|(_, it)| &it.flawed);
        flawed.any(|other| other.pod.uid() == it.pod.uid())
    };
    // A StatefulSet makes no further pod while one is not ready, so only its replacements are waited for.
    let is_whole = match group.root.kind {
        Kind::StatefulSet => group.pods.iter().all(|it| it.is_ready() || is_flawed(it)),
        _ => group.pods.len() >= group.root.desired(),
    };
    let can_spare = match victim.is_ready() {
        true => group.is_available(),
        false => is_whole,
    };
    let pod = victim.pod.clone();
    (is_calm && can_spare).then_some(Action::Evict { pod, cause })
}
