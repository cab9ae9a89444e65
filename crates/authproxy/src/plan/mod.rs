//! The planner: a pure function from the pods of one namespace to patches, evictions and statuses.
//!
//! Pods are compared, not templates: a template is written only when pods that are made from it are stale.

mod assess;
mod decide;
mod groups;
mod pods;
mod report;
mod root;
#[cfg(test)]
mod tests;

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    sync::Arc,
};

use jiff::Timestamp;
use windlass_engine::Object;

pub(crate) use self::{decide::State, report::Report};
use crate::{Defaults, Proxy, api::ProxyStatus};

/// On an AuthProxyWorkload: a new value rolls what was left as it was at the takeover.
pub(crate) const ROLL: &str = "windlass.dev/roll";

/// An AuthProxyWorkload, and its status as last stored.
pub(crate) struct DeclaredProxy {
    pub proxy: Arc<Proxy>,
    pub status: ProxyStatus,
}

/// The inputs of the planner. A plan depends on nothing else.
pub(crate) struct Inputs<'a> {
    /// By name.
    pub declared: &'a [DeclaredProxy],
    /// The pods, and all that can own one.
    pub objects: &'a [Arc<Object>],
    pub defaults: &'a Defaults,
    /// A user has changed the default image.
    pub is_image_chosen: bool,
    /// New pods get their proxies.
    pub is_serving: bool,
    /// The UIDs of the workloads whose turn it is to get a new default image.
    pub upgrading: &'a HashSet<String>,
    /// A workload whose stall keeps the others from their turn.
    pub halted_by: Option<&'a str>,
    /// Why the last write for a workload was refused, by its UID.
    pub refusals: &'a HashMap<String, Refusal>,
    pub now: Timestamp,
}

/// A write to a workload that was refused, with the reason.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Refusal {
    Patch(String),
    Eviction(String),
}

/// The action to take on one workload.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Action {
    Stamp(Stamp),
    /// Evict a pod, for the AuthProxyWorkload at this position.
    Evict {
        pod: Arc<Object>,
        cause: usize,
    },
    /// Let nothing roll it: new pods would be denied, or have no proxy, for this reason.
    Hold(String),
}

/// Annotations for a workload's pod template, which make its controller replace the pods.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Stamp {
    pub annotations: BTreeMap<String, String>,
    /// The positions of the AuthProxyWorkloads that it is for.
    pub causes: Vec<usize>,
}

/// The actions and statuses for one namespace.
#[derive(Default)]
pub(crate) struct NamespacePlan {
    pub actions: Vec<(Arc<Object>, Action)>,
    /// The workloads that an AuthProxyWorkload has to do with, whether or not anything is to be done.
    pub concerned: Vec<Arc<Object>>,
    /// One for each AuthProxyWorkload.
    pub reports: Vec<Report>,
    pub upgrade: Upgrade,
    /// When a rollout would next count as stalled.
    pub wake_at: Option<Timestamp>,
}

/// The progress of a change of the default image in one namespace.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Upgrade {
    /// The UIDs of the workloads with that image that are rolling.
    pub rolling: HashSet<String>,
    /// One of them that has stalled.
    pub stalled: Option<String>,
    /// The UIDs of those that wait for their turn.
    pub waiting: Vec<String>,
}

pub(crate) fn plan(inputs: &Inputs<'_>) -> NamespacePlan {
    let mut plan = NamespacePlan::default();
    let mut entries = Vec::from_iter(inputs.declared.iter().map(|_| Vec::new()));
    for group in groups::of(inputs) {
        let (workload, mut assessments) = (group.root.object, decide::assessments(inputs, &group));
        if assessments.is_empty() {
            continue;
        }
        let action = decide::action_for(inputs, &group, &mut assessments);
        plan.actions.extend(action.map(|it| (workload.clone(), it)));
        plan.concerned.push(workload.clone());
        for (at, assessment) in &assessments {
            for entry in report::entries(inputs, &group, *at, assessment) {
                if inputs.declared[*at].proxy.has_default_image() {
                    plan.upgrade.note(workload, entry.state);
                }
                plan.wake_at = plan.wake_at.into_iter().chain(entry.stalls_at).min();
                entries[*at].push(entry);
            }
        }
    }
    plan.upgrade.waiting.dedup();
    let both = inputs.declared.iter().zip(entries);
    plan.reports = both.map(|(it, entries)| Report::of(it, entries)).collect();
    plan
}

impl Upgrade {
    fn note(&mut self, workload: &Object, state: State) {
        let uid = workload.uid().to_owned();
        match state {
            State::AwaitingUpgrade => self.waiting.push(uid),
            State::RolloutStalled => self.stalled = Some(workload.id().to_string()),
            State::RollingOut | State::EvictionBlocked => drop(self.rolling.insert(uid)),
            _ => {}
        }
    }
}
