//! What one workload needs for all its AuthProxyWorkloads together.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::json;
use windlass_engine::{Object, kinds};

use super::{
    Action, Refusal, Scene,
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

pub(super) struct Judged<'a> {
    pub verdicts: Vec<(usize, Verdict<'a>)>,
    pub action: Option<Action>,
}

pub(super) fn group<'a>(scene: &Scene<'_>, group: &'a Group<'a>) -> Judged<'a> {
    let one = |at| {
        Case {
            scene,
            group,
            at,
            proxy: &scene.declared[at].proxy,
        }
        .verdict()
        .map(|it| (at, it))
    };
    let mut verdicts = Vec::from_iter((0..scene.declared.len()).filter_map(one));
    if verdicts.is_empty() {
        return Judged {
            verdicts,
            action: None,
        };
    }
    let coming = coming_proxies(scene, group);
    let conflict = conflict(scene, group, &coming);
    let is_held = conflict.is_some() || (!scene.is_serving && !coming.is_empty());
    for (at, verdict) in &mut verdicts {
        let has_remedy = !matches!(verdict.remedy, Remedy::None);
        let obstacle = match (
            &conflict,
            scene.refusals.get(group.root.object.uid()),
            &verdict.remedy,
        ) {
            (Some(it), ..) if has_remedy || coming.contains(at) => {
                (State::of(it), it.message.as_str())
            }
            _ if is_held && has_remedy => (
                State::WebhookNotServing,
                "they are replaced once the API server reaches the webhook",
            ),
            (_, Some(Refusal::Patch(why)), Remedy::Stamp(_)) => {
                (State::RolloutStalled, why.as_str())
            }
            (_, Some(Refusal::Eviction(why)), Remedy::Evict(_)) => {
                (State::EvictionBlocked, why.as_str())
            }
            _ => continue,
        };
        (verdict.state, verdict.detail) = (obstacle.0, obstacle.1.to_owned());
    }
    let action = match conflict {
        Some(it) => Some(Action::Hold(format!(
            "new pods would be denied: {}",
            it.message
        ))),
        None if is_held => Some(Action::Hold(
            "new pods would be refused until the API server reaches the webhook".to_owned(),
        )),
        None => action(group, &verdicts),
    };
    Judged { verdicts, action }
}

impl State {
    fn of(conflict: &Conflict) -> Self {
        if conflict.reason == "PortConflict" {
            Self::PortConflict
        } else {
            Self::EnvVarConflict
        }
    }
}

/// The AuthProxyWorkloads that the workload's next pod would get.
fn coming_proxies(scene: &Scene<'_>, group: &Group<'_>) -> BTreeSet<usize> {
    let root = group.root;
    let of_pods = group
        .pods
        .iter()
        .filter(|it| it.is_of_template)
        .flat_map(|it| &it.wanted);
    let offspring = match root.kind {
        Kind::Other => Vec::new(),
        Kind::Deployment => vec![
            root.offspring(&kinds::POD, ""),
            root.offspring(&kinds::REPLICA_SET, ""),
        ],
        _ => vec![root.offspring(&kinds::POD, "")],
    };
    let applies = |proxy: &Proxy| {
        !proxy.object.is_terminating()
            && offspring
                .iter()
                .chain([&**root.object])
                .any(|it| proxy.selects(it))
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
    let (mut annotations, mut causes, mut victims) = (BTreeMap::new(), Vec::new(), Vec::new());
    for (at, verdict) in verdicts {
        match &verdict.remedy {
            Remedy::Stamp(own) => {
                annotations.extend(own.clone());
                causes.push(*at);
            }
            Remedy::Evict(pods) => victims.extend(pods.iter().map(|it| (*it, *at))),
            Remedy::None => {}
        }
    }
    if !causes.is_empty() {
        return Some(Action::Stamp {
            annotations,
            causes,
        });
    }
    let (victim, cause) = victims.into_iter().min_by_key(|(it, _)| it.is_ready())?;
    let is_calm = group.root.is_observed() && group.pods.iter().all(|it| !it.pod.is_terminating());
    let is_flawed = |it: &Member<'_>| {
        verdicts
            .iter()
            .flat_map(|(_, it)| &it.flawed)
            .any(|other| other.pod.uid() == it.pod.uid())
    };
    // A StatefulSet makes no further pod while one is not ready, so only its replacements are waited for.
    let is_whole = match group.root.kind {
        Kind::StatefulSet => group.pods.iter().all(|it| it.is_ready() || is_flawed(it)),
        _ => group.pods.len() >= group.root.desired(),
    };
    let can_spare = if victim.is_ready() {
        group.is_available()
    } else {
        is_whole
    };
    (is_calm && can_spare).then(|| Action::Evict {
        pod: victim.pod.clone(),
        cause,
    })
}
