//! Builds the status of an AuthProxyWorkload.

use std::sync::Arc;

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use windlass_engine::{Object, conditions::condition};

use super::{
    DeclaredProxy, Inputs, State,
    decide::{Assessment, Remedy},
    groups::{Group, Member},
};
use crate::api::{ProxyStatus, WorkloadStatus};

/// A status must fit in one object, and a selector can match every pod.
const LISTED: usize = 500;
const CONDITION: &str = "WorkloadUpToDate";

/// One workload's entry in the status, with what the planner needs to know of it.
pub(super) struct Entry {
    status: WorkloadStatus,
    pub state: State,
    pub stalls_at: Option<Timestamp>,
    /// It is on its way to being up to date, with nobody's help.
    is_moving: bool,
}

/// The new status of an AuthProxyWorkload, and whether its rollouts are over.
pub(crate) struct Report {
    pub status: ProxyStatus,
    /// Some workload is on its way to being up to date.
    pub is_moving: bool,
    /// Each workload that is not up to date, and why.
    pub remaining: Vec<String>,
}

impl State {
    fn name(self) -> String {
        format!("{self:?}")
    }

    fn is_conflict(self) -> bool {
        matches!(self, Self::PortConflict | Self::EnvVarConflict)
    }
}

impl WorkloadStatus {
    pub(super) fn is_about(&self, object: &Object) -> bool {
        self.name == object.name() && self.kind == object.kind_parts().1
    }
}

/// One entry for each object that is selected or, if none is, for the workload.
pub(super) fn entries(
    inputs: &Inputs<'_>,
    group: &Group<'_>,
    at: usize,
    assessment: &Assessment<'_>,
) -> Vec<Entry> {
    let mut objects = group.selected.get(&at).cloned().unwrap_or_default();
    let is_covered = |member: &&Member<'_>| member.wanted.contains(&at) && !objects.is_empty();
    let has_root = (objects.iter()).any(|it| it.uid() == group.root.object.uid());
    if !assessment.drifted.iter().all(is_covered) && !has_root {
        objects.push(group.root.object);
    }
    let declared = &inputs.declared[at];
    let entry = |object: &Arc<Object>| {
        let builder = EntryBuilder {
            declared,
            group,
            object,
            before: (declared.status.workloads.iter()).find(|it| it.is_about(object)),
        };
        builder.entry(assessment, inputs.now)
    };
    objects.into_iter().map(entry).collect()
}

/// Builds the [`Entry`] of one object of a group.
struct EntryBuilder<'a> {
    declared: &'a DeclaredProxy,
    group: &'a Group<'a>,
    object: &'a Arc<Object>,
    before: Option<&'a WorkloadStatus>,
}

impl EntryBuilder<'_> {
    fn has(&self, member: &Member<'_>) -> bool {
        member.lineage.iter().any(|it| Arc::ptr_eq(it, self.object))
    }

    /// A rollout is over when the new pods serve. A pod that fails later is not its business.
    fn is_finishing(&self, pods: usize) -> bool {
        let is_rolling = |it: &WorkloadStatus| it.since.is_some();
        let was_rolling = match self.before {
            Some(before) => is_rolling(before),
            None => pods > 0 && self.declared.status.workloads.iter().any(is_rolling),
        };
        was_rolling && !self.group.is_available()
    }

    fn entry(&self, assessment: &Assessment<'_>, now: Timestamp) -> Entry {
        let pods = self.group.pods.iter().filter(|it| self.has(it)).count();
        let current = pods - assessment.drifted.iter().filter(|it| self.has(it)).count();
        let (mut state, mut detail) = match () {
            () if current < pods || assessment.state.is_conflict() => {
                (assessment.state, assessment.detail.clone())
            }
            () if assessment.is_automatic && self.is_finishing(pods) => {
                (State::RollingOut, "not all are available yet".into())
            }
            () => (State::UpToDate, String::new()),
        };
        let is_evicting =
            state == State::ProxyMissing && matches!(assessment.remedy, Remedy::Evict(_));
        let is_rolling = matches!(state, State::RollingOut | State::EvictionBlocked);
        let is_beginning = matches!(assessment.remedy, Remedy::Stamp(_));
        let since = (is_rolling || is_evicting).then(|| self.since(is_beginning, now));
        let stalls_at = since
            .filter(|_| is_rolling && !is_beginning)
            .and_then(|since| self.stalls_at(since));
        if stalls_at.is_some_and(|at| at <= now || self.group.root.has_given_up()) {
            state = State::RolloutStalled;
            detail = format!("there has been no progress within its deadline: {detail}");
        }
        let message = match state {
            State::UpToDate => "No update needed for this workload".to_owned(),
            _ if state.is_conflict() => detail,
            _ => format!("{current} of {pods} pods are as declared; {detail}"),
        };
        let (object, generation) = (self.object, self.declared.proxy.object.generation());
        let before = self.before.map_or(&[][..], |it| &it.conditions);
        let (holds, reason) = (Some(state == State::UpToDate), state.name());
        let condition = condition(before, generation, CONDITION, holds, &reason, &message);
        Entry {
            status: WorkloadStatus {
                kind: object.kind_parts().1.to_owned(),
                version: object.api_version().to_owned(),
                namespace: object.namespace().to_owned(),
                name: object.name().to_owned(),
                conditions: vec![condition],
                pods: pods.try_into().ok(),
                current_pods: current.try_into().ok(),
                since: since.map(Time),
            },
            state,
            stalls_at: stalls_at.filter(|_| state != State::RolloutStalled),
            is_moving: state != State::RolloutStalled
                && (since.is_some()
                    || matches!(state, State::WebhookNotServing | State::AwaitingUpgrade)),
        }
    }

    fn since(&self, is_beginning: bool, now: Timestamp) -> Timestamp {
        let is_same_spec =
            self.declared.status.observed_generation == self.declared.proxy.object.generation();
        match self.before.and_then(|it| it.since.as_ref()) {
            Some(since) if is_same_spec && !is_beginning => since.0,
            _ => windlass_engine::conditions::whole_seconds(now),
        }
    }

    /// Each new pod is progress.
    fn stalls_at(&self, since: Timestamp) -> Option<Timestamp> {
        let made = self.group.pods.iter().filter_map(|it| it.pod.created());
        let last = made.fold(since, Timestamp::max);
        last.checked_add(self.group.root.progress_deadline()).ok()
    }
}

impl Entry {
    fn message(&self) -> &str {
        self.status.conditions.first().map_or("", |it| &it.message)
    }

    fn describe(&self) -> String {
        let WorkloadStatus { kind, name, .. } = &self.status;
        format!("{kind} {name} ({}): {}", self.state.name(), self.message())
    }
}

impl Report {
    pub(super) fn of(declared: &DeclaredProxy, mut entries: Vec<Entry>) -> Self {
        entries.sort_by(|a, b| {
            (&a.status.kind, &a.status.name).cmp(&(&b.status.kind, &b.status.name))
        });
        let conditions = conditions(declared, &entries);
        let remaining = entries.iter().filter(|it| it.state != State::UpToDate);
        let remaining = remaining.map(Entry::describe).collect();
        let is_moving = entries.iter().any(|it| it.is_moving);
        if entries.len() > LISTED {
            entries.sort_by_key(|it| it.state == State::UpToDate);
            entries.truncate(LISTED);
        }
        let status = ProxyStatus {
            conditions,
            workloads: entries.into_iter().map(|it| it.status).collect(),
            observed_generation: declared.proxy.object.generation(),
            ..declared.status.clone()
        };
        Self {
            status,
            is_moving,
            remaining,
        }
    }
}

/// `UpToDate` has the original's reasons and words. The others are for tools that follow kstatus.
fn conditions(declared: &DeclaredProxy, entries: &[Entry]) -> Vec<Condition> {
    let (before, generation) = (
        &declared.status.conditions,
        declared.proxy.object.generation(),
    );
    let new = |kind, holds, reason: &str, message: &str| {
        condition(before, generation, kind, Some(holds), reason, message)
    };
    let up_to_date = |holds, reason: &str, message: &str| new("UpToDate", holds, reason, message);
    let is_behind = |it: &&Entry| !matches!(it.state, State::UpToDate | State::ManualRollout);
    let behind = entries.iter().filter(is_behind).count();
    let conflict = entries.iter().find(|it| it.state.is_conflict());
    let first = match (conflict, entries.len(), behind) {
        (Some(it), ..) => {
            let message = format!("{} {}: {}", it.status.kind, it.status.name, it.message());
            up_to_date(false, &it.state.name(), &message)
        }
        (_, 0, _) => up_to_date(true, "NoWorkloadsFound", "No workload updates needed"),
        (_, all, 0) => {
            let message = format!("Reconciled {all} matching workloads complete");
            up_to_date(true, "FinishedReconcile", &message)
        }
        (_, all, _) => {
            let message =
                format!("Reconciled {all} matching workloads. {behind} workloads need updates");
            up_to_date(false, "WorkloadNeedsUpdate", &message)
        }
    };
    let stalled = conflict.or_else(|| entries.iter().find(|it| it.state == State::RolloutStalled));
    let (kind, cause) = match (stalled, entries.iter().find(|it| it.is_moving)) {
        (Some(it), _) => ("Stalled", it),
        (None, Some(it)) => ("Reconciling", it),
        (None, None) => return vec![first],
    };
    let second = new(kind, true, &cause.state.name(), &cause.describe());
    vec![first, second]
}
