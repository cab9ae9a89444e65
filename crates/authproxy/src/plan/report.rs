//! The status of an AuthProxyWorkload.

use std::sync::Arc;

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use windlass_engine::{Object, conditions::condition};

use super::{
    Declared, Scene, State,
    groups::{Group, Member},
    judge::{Remedy, Verdict},
};
use crate::api::{ProxyStatus, WorkloadStatus};

/// A status must fit in one object, and a selector can match every pod.
const LISTED: usize = 500;

pub(super) struct Entry {
    status: WorkloadStatus,
    pub state: State,
    pub stalls_at: Option<Timestamp>,
    /// It is on its way to being up to date, with nobody's help.
    is_moving: bool,
}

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

/// One entry for each object that is selected or, if none is, for the workload.
pub(super) fn entries(
    scene: &Scene<'_>,
    group: &Group<'_>,
    at: usize,
    verdict: &Verdict<'_>,
) -> Vec<Entry> {
    let mut subjects = group.selected.get(&at).cloned().unwrap_or_default();
    let is_covered = |member: &&Member<'_>| member.wanted.contains(&at) && !subjects.is_empty();
    if !verdict.flawed.iter().all(is_covered)
        && subjects
            .iter()
            .all(|it| it.uid() != group.root.object.uid())
    {
        subjects.push(group.root.object);
    }
    let entry =
        |subject| Subject::new(&scene.declared[at], group, subject).entry(verdict, scene.now);
    subjects.into_iter().map(entry).collect()
}

struct Subject<'a> {
    declared: &'a Declared,
    group: &'a Group<'a>,
    object: &'a Arc<Object>,
    before: Option<&'a WorkloadStatus>,
}

impl<'a> Subject<'a> {
    fn new(declared: &'a Declared, group: &'a Group<'a>, object: &'a Arc<Object>) -> Self {
        let is_it =
            |it: &&WorkloadStatus| it.name == object.name() && it.kind == object.kind_parts().1;
        Self {
            declared,
            group,
            object,
            before: declared.status.workloads.iter().find(is_it),
        }
    }

    fn has(&self, member: &Member<'_>) -> bool {
        member.lineage.iter().any(|it| Arc::ptr_eq(it, self.object))
    }

    /// A rollout is over when the new pods serve. A pod that fails later is not its business.
    fn is_finishing(&self, pods: usize) -> bool {
        let was_rolling = match self.before {
            Some(before) => before.since.is_some(),
            None => {
                pods > 0
                    && self
                        .declared
                        .status
                        .workloads
                        .iter()
                        .any(|it| it.since.is_some())
            }
        };
        was_rolling && !self.group.is_available()
    }

    fn entry(&self, verdict: &Verdict<'_>, now: Timestamp) -> Entry {
        let pods = self.group.pods.iter().filter(|it| self.has(it)).count();
        let current = pods - verdict.flawed.iter().filter(|it| self.has(it)).count();
        let (mut state, mut detail) = match () {
            () if current < pods || verdict.state.is_conflict() => {
                (verdict.state, verdict.detail.clone())
            }
            () if verdict.is_automatic && self.is_finishing(pods) => {
                (State::RollingOut, "not all are available yet".into())
            }
            () => (State::UpToDate, String::new()),
        };
        let is_mending = state == State::ProxyMissing && matches!(verdict.remedy, Remedy::Evict(_));
        let is_rolling = matches!(state, State::RollingOut | State::EvictionBlocked);
        let is_beginning = matches!(verdict.remedy, Remedy::Stamp(_));
        let since = (is_rolling || is_mending).then(|| self.since(is_beginning, now));
        let stalls_at = since
            .filter(|_| is_rolling && !is_beginning)
            .and_then(|since| self.stalls_at(since));
        if stalls_at.is_some_and(|at| at <= now || self.group.root.has_given_up()) {
            (state, detail) = (
                State::RolloutStalled,
                format!("there has been no progress within its deadline: {detail}"),
            );
        }
        let message = match state {
            State::UpToDate => "No update needed for this workload".to_owned(),
            _ if state.is_conflict() => detail,
            _ => format!("{current} of {pods} pods are as declared; {detail}"),
        };
        Entry {
            status: self.status(state, &message, [pods, current], since),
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
        let before = self
            .before
            .and_then(|it| it.since.as_ref())
            .filter(|_| is_same_spec && !is_beginning);
        before.map_or(windlass_engine::conditions::whole_seconds(now), |it| it.0)
    }

    /// Each new pod is progress.
    fn stalls_at(&self, since: Timestamp) -> Option<Timestamp> {
        let made = self.group.pods.iter().filter_map(|it| it.pod.created());
        made.chain([since])
            .max()?
            .checked_add(self.group.root.progress_deadline())
            .ok()
    }

    fn status(
        &self,
        state: State,
        message: &str,
        counts: [usize; 2],
        since: Option<Timestamp>,
    ) -> WorkloadStatus {
        let (object, generation) = (self.object, self.declared.proxy.object.generation());
        let before = self.before.map_or(&[][..], |it| &it.conditions);
        let holds = Some(state == State::UpToDate);
        let [pods, current_pods] = counts.map(|it| it.try_into().ok());
        WorkloadStatus {
            kind: object.kind_parts().1.to_owned(),
            version: object.api_version().to_owned(),
            namespace: object.namespace().to_owned(),
            name: object.name().to_owned(),
            conditions: vec![condition(
                before,
                generation,
                "WorkloadUpToDate",
                holds,
                &state.name(),
                message,
            )],
            pods,
            current_pods,
            since: since.map(Time),
        }
    }
}

impl Entry {
    fn message(&self) -> &str {
        self.status.conditions.first().map_or("", |it| &it.message)
    }

    fn describe(&self) -> String {
        format!(
            "{} {} ({}): {}",
            self.status.kind,
            self.status.name,
            self.state.name(),
            self.message()
        )
    }
}

impl Report {
    pub(super) fn of(declared: &Declared, mut entries: Vec<Entry>) -> Self {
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
fn conditions(declared: &Declared, entries: &[Entry]) -> Vec<Condition> {
    let generation = declared.proxy.object.generation();
    let new = |kind, holds, reason: &str, message: &str| {
        condition(
            &declared.status.conditions,
            generation,
            kind,
            Some(holds),
            reason,
            message,
        )
    };
    let behind = entries
        .iter()
        .filter(|it| !matches!(it.state, State::UpToDate | State::ManualRollout));
    let conflict = entries.iter().find(|it| it.state.is_conflict());
    let (holds, reason, message) = match (conflict, entries.len(), behind.count()) {
        (Some(it), ..) => (
            false,
            it.state.name(),
            format!("{} {}: {}", it.status.kind, it.status.name, it.message()),
        ),
        (_, 0, _) => (
            true,
            "NoWorkloadsFound".into(),
            "No workload updates needed".into(),
        ),
        (_, all, 0) => (
            true,
            "FinishedReconcile".into(),
            format!("Reconciled {all} matching workloads complete"),
        ),
        (_, all, behind) => (
            false,
            "WorkloadNeedsUpdate".into(),
            format!("Reconciled {all} matching workloads. {behind} workloads need updates"),
        ),
    };
    let stalled = conflict.or_else(|| entries.iter().find(|it| it.state == State::RolloutStalled));
    let moving = || {
        entries
            .iter()
            .find(|it| it.is_moving)
            .map(|it| ("Reconciling", it))
    };
    let other = stalled.map(|it| ("Stalled", it)).or_else(moving);
    let other = other.map(|(kind, it)| new(kind, true, &it.state.name(), &it.describe()));
    [new("UpToDate", holds, &reason, &message)]
        .into_iter()
        .chain(other)
        .collect()
}
