//! Compares the pods of one workload with one AuthProxyWorkload, and finds what would bring them up to date.

use std::collections::BTreeMap;

use windlass_engine::{Object, kinds};

use super::{
    Inputs, ROLL,
    decide::{Assessment, Remedy, State},
    groups::{Group, Member},
    pods::{Drift, drift, is_inherited},
    root::{RootKind, is_rolled_kind},
};
use crate::Proxy;

/// In place of a digest, on the template of a workload that is to lose a proxy.
const NO_PROXY: &str = "none";
const ON_DELETE: &str =
    "its strategy is OnDelete; delete the others, or annotate it windlass.dev/evict=true";

type Stale<'a> = (&'a Member<'a>, Drift);
type Finding<'a> = (State, String, Remedy<'a>);

fn only<'a>(state: State, detail: impl Into<String>) -> Finding<'a> {
    (state, detail.into(), Remedy::None)
}

fn evict<'a>(state: State, pods: Vec<Stale<'a>>) -> Finding<'a> {
    let pods = pods.into_iter().map(|(it, _)| it).collect();
    let detail = "they are evicted one at a time".to_owned();
    (state, detail, Remedy::Evict(pods))
}

/// Makes the [`Assessment`] of one workload against the AuthProxyWorkload at position `at`.
pub(super) struct Assessor<'a, 's> {
    pub inputs: &'s Inputs<'s>,
    pub group: &'a Group<'a>,
    pub at: usize,
    pub proxy: &'s Proxy,
}

impl<'a> Assessor<'a, '_> {
    /// `None` if the two have nothing to do with each other.
    pub fn assess(&self) -> Option<Assessment<'a>> {
        let (inputs, at) = (self.inputs, self.at);
        let pods = self.group.pods.iter();
        let drifted = Vec::from_iter(pods.filter_map(|it| Some((it, drift(inputs, at, it)?))));
        if drifted.is_empty() && !self.group.selected.contains_key(&at) {
            return None;
        }
        let is_automatic = !self.proxy.is_manual()
            && self.group.root.kind != RootKind::Other
            && self.proxy.kind.as_ref().is_some_and(is_rolled_kind);
        let (inherited, stale): (Vec<Stale<'a>>, Vec<_>) = (drifted.iter().copied())
            .filter(|(it, _)| !it.pod.is_terminating())
            .partition(|(it, drift)| is_inherited(inputs, at, it, *drift));
        let (state, detail, remedy) = match () {
            () if drifted.is_empty() => only(State::UpToDate, ""),
            () if !is_automatic => self.without_rollout(stale),
            () if !stale.is_empty() => self.rolling(stale),
            () if inherited.is_empty() => only(State::RollingOut, "the others are stopping"),
            () => only(
                State::InheritedDrift,
                format!(
                    "the others were so before the takeover; change this AuthProxyWorkload, or its annotation {ROLL}, to replace them"
                ),
            ),
        };
        let root = self.group.root;
        let (state, detail, remedy) = match remedy {
            Remedy::Evict(_) if root.is_on_delete() && !root.allows_eviction() => {
                only(State::AwaitingPodDeletion, ON_DELETE)
            }
            remedy => (state, detail, remedy),
        };
        let drifted = drifted.into_iter().map(|(it, _)| it).collect();
        Some(Assessment {
            state,
            detail,
            drifted,
            is_automatic,
            remedy,
        })
    }

    /// Only a pod that missed injection is replaced, and only where its successor is sure to get the proxy.
    fn without_rollout(&self, mut stale: Vec<Stale<'a>>) -> Finding<'a> {
        let root = self.group.root;
        // Such a pod looks the same if its workload was labelled to match later, and `None` spares those.
        stale.retain(|(_, drift)| *drift == Drift::Missed && !self.proxy.is_manual());
        let is_anothers = root.object.is(&kinds::REPLICA_SET)
            && !root.object.is_terminating()
            && root.kind == RootKind::Other;
        if stale.is_empty()
            && is_anothers
            && !self.proxy.is_manual()
            && self.proxy.kind == Some(kinds::REPLICA_SET)
        {
            let detail = "only the controller that owns it can replace the others";
            return only(State::AwaitingPodDeletion, detail);
        }
        if stale.is_empty() {
            let detail = "only new pods get the present settings";
            return only(State::ManualRollout, detail);
        }
        let selects_pods = self.proxy.kind == Some(kinds::POD);
        let would_get_it = |pod: &Object| {
            !selects_pods
                || self
                    .proxy
                    .selects(&root.child_stub(&kinds::POD, pod.name()))
        };
        stale.retain(|(it, _)| {
            root.kind != RootKind::Other && it.is_of_template && would_get_it(it.pod)
        });
        match stale.is_empty() {
            true => only(
                State::ProxyMissing,
                "a pod missed injection, and only a person can replace it",
            ),
            false => evict(State::ProxyMissing, stale),
        }
    }

    fn rolling(&self, stale: Vec<Stale<'a>>) -> Finding<'a> {
        let root = self.group.root;
        if !root.is_observed() {
            let detail = "its controller has yet to see the latest change";
            return only(State::RollingOut, detail);
        }
        let mut staying = Vec::from_iter(stale.iter().copied().filter(|(it, _)| it.is_of_template));
        let first_drift = staying.first().or(stale.first()).map(|(_, drift)| *drift);
        let stamps = self.stamps(first_drift, !staying.is_empty());
        let present = &root.template()["metadata"]["annotations"];
        let is_stamped = stamps.iter().all(|(key, value)| present[key] == *value);
        if !is_stamped && root.keeps_all_pods() {
            staying.clone_from(&stale);
        }
        let all_are = |drift| staying.iter().all(|(_, it)| *it == drift);
        match () {
            () if staying.is_empty() => self.under_way(stale),
            () if all_are(Drift::Missed) && self.has_missed_injection(is_stamped) => {
                evict(State::ProxyMissing, staying)
            }
            () if is_stamped => evict(State::RollingOut, staying),
            () if all_are(Drift::OldImage)
                && !self.inputs.upgrading.contains(root.object.uid()) =>
            {
                let mut detail = "a new default image reaches a few workloads at a time".to_owned();
                detail.extend((self.inputs.halted_by).map(|it| format!(", and {it} has stalled")));
                only(State::AwaitingUpgrade, detail)
            }
            () => {
                let detail = "its template is being stamped".to_owned();
                (State::RollingOut, detail, Remedy::Stamp(stamps))
            }
        }
    }

    /// Whether pods without the proxy are exceptions. If they are not, the workload has only just come to match.
    fn has_missed_injection(&self, is_stamped: bool) -> bool {
        let root = self.group.root;
        let has_it = |it: &Member<'_>| {
            it.wanted.contains(&self.at) && drift(self.inputs, self.at, it).is_none()
        };
        is_stamped
            || (!root.is_on_delete() && !root.is_paused() && self.group.pods.iter().any(has_it))
    }

    fn stamps(&self, drift: Option<Drift>, has_staying: bool) -> BTreeMap<String, String> {
        let (proxy, root) = (self.proxy, self.group.root);
        let present = root.template()["metadata"]["annotations"][proxy.digest_key()].as_str();
        let digest = match present.filter(|it| it.starts_with(NO_PROXY)) {
            _ if drift != Some(Drift::Unwanted) => proxy.digest.clone(),
            // It matched again in between, so the mark that it has rolls nothing.
            Some(_) if has_staying && root.kind != RootKind::ReplicaSet => {
                format!("{NO_PROXY}-{}", root.object.generation().unwrap_or(0))
            }
            present => present.unwrap_or(NO_PROXY).to_owned(),
        };
        let stamp = (proxy.stamp_key(), proxy.stamp(&self.inputs.defaults.image));
        [stamp, (proxy.digest_key(), digest)].into()
    }

    /// Every stale pod is of an earlier template.
    fn under_way(&self, mut stale: Vec<Stale<'a>>) -> Finding<'a> {
        let root = self.group.root;
        stale.retain(|(it, _)| !root.is_below_partition(it.pod));
        match () {
            () if root.is_paused() => only(
                State::Paused,
                "the others are replaced once the Deployment is resumed",
            ),
            () if stale.is_empty() => only(
                State::AwaitingPodDeletion,
                "the others are below the partition",
            ),
            () if root.is_on_delete() => evict(State::RollingOut, stale),
            // Its update would wait for ever for a pod that lacks the right proxy to become ready.
            () if root.kind == RootKind::StatefulSet
                && stale.iter().any(|(it, _)| !it.is_ready()) =>
            {
                stale.retain(|(it, _)| !it.is_ready());
                evict(State::RollingOut, stale)
            }
            () => only(State::RollingOut, "its controller is replacing the others"),
        }
    }
}
