//! Reads from the statuses that the operator writes how far a stored revision has come.

use std::{
    collections::{HashMap, HashSet},
    time::Duration,
};

use tokio::time::Instant;
use windlass_engine::{
    Object,
    watch::{Extracts, View},
};

use super::{Blocker, SyncPhase, SyncProgress, plan::SyncPlan};
use crate::{
    controller::current_condition,
    store::{Record, RevisionOutcome},
};

/// A record that the watch has not shown after this long may have been deleted unseen.
const CATCHES_UP_WITHIN: Duration = Duration::from_secs(2);

/// The facts about one live Component.
struct Summary {
    uid: String,
    generation: Option<i64>,
    is_terminating: bool,
    is_suspended: bool,
    is_available: bool,
    /// `None` if it is ready.
    blocker: Option<Blocker>,
}

impl Summary {
    fn of(component: &Object) -> Self {
        let holds = |kind| current_condition(component, kind).is_some_and(|it| it.is_true());
        let ready = current_condition(component, "Ready");
        let is_ready = ready.is_some_and(|it| it.is_true() || it.reason() == "Unmanaged");
        let mut conditions = component.list("/status/conditions").iter();
        let message = conditions
            .find(|it| it["type"] == "Ready")
            .filter(|_| ready.is_some());
        let message = message.and_then(|it| it["message"].as_str());
        Self {
            uid: component.uid().to_owned(),
            generation: component.generation(),
            is_terminating: component.is_terminating(),
            is_suspended: component.0["spec"]["suspend"] == true,
            is_available: is_ready || holds("Available"),
            blocker: (!is_ready).then(|| Blocker {
                component: component.name().to_owned(),
                reason: ready.map_or("Progressing", |it| it.reason()).to_owned(),
                message: message.unwrap_or("waiting for the operator").to_owned(),
                is_failure: holds("Stalled"),
            }),
        }
    }
}

/// How the watch of the Components compares with a plan that is stored.
pub(super) enum Freshness {
    Current,
    /// It has yet to show a record as it was written, and has until then.
    Behind(Instant),
    /// Somebody has written a spec since, as the operator does when it has pruned.
    Edited,
    /// A record has been deleted, suspended or resumed.
    Stale,
}

/// The state of a revision at one moment.
pub(super) struct Assessment {
    pub progress: SyncProgress,
    /// The teams of the declared components that are not available. One that only has something to prune is.
    pub unavailable: HashSet<Option<String>>,
    /// `None` while it is open.
    pub outcome: Option<RevisionOutcome>,
}

/// The live Components of a blueprint.
#[derive(Default)]
pub(super) struct Observed {
    summaries: Extracts<Summary>,
    /// The latest generation that is known of each record of the plan.
    generations: HashMap<String, Option<i64>>,
    /// Until when the watch may be behind. `None` once it has caught up.
    patience: Option<Instant>,
}

impl Observed {
    pub fn begin_round(&mut self, plan: &SyncPlan) {
        let generation = |it: &Record| (it.name().to_owned(), it.stored.metadata.generation);
        self.generations = plan.composed.records().map(generation).collect();
        self.patience = Some(Instant::now() + CATCHES_UP_WITHIN);
    }

    /// Catches up with the watch, and has its reader woken by the next change.
    pub fn refresh(&mut self, view: &View, plan: &SyncPlan) -> Freshness {
        view.revision();
        let summaries = self.summaries.refresh(view, Summary::of);
        let live = |record: &Record| {
            let uid = record.stored.metadata.uid.as_ref();
            summaries
                .get("", record.name())
                .filter(|it| Some(&it.uid) == uid)
        };
        if plan.ending.iter().any(|it| live(it).is_none()) {
            return Freshness::Stale;
        }
        let mut edited = Vec::new();
        for record in plan.composed.records() {
            let known = self.generations.get(record.name()).copied().flatten();
            let Some(live) = live(record).filter(|it| it.generation >= known) else {
                let patience = self.patience.filter(|it| *it > Instant::now());
                return patience.map_or(Freshness::Stale, Freshness::Behind);
            };
            if live.is_terminating || live.is_suspended != record.spec.is_suspended() {
                return Freshness::Stale;
            }
            edited.extend(
                (live.generation > known).then(|| (record.name().to_owned(), live.generation)),
            );
        }
        self.patience = None;
        if edited.is_empty() {
            return Freshness::Current;
        }
        self.generations.extend(edited);
        Freshness::Edited
    }

    /// `renders` says why charts are not rendered. The watch has caught up.
    pub fn assess(&self, plan: &SyncPlan, renders: &HashMap<String, Blocker>) -> Assessment {
        let (mut progress, mut unavailable) = (SyncProgress::default(), HashSet::new());
        for record in &plan.composed.declared {
            let name = record.name();
            let live = self.summaries.get("", name);
            let mut own = live.and_then(|it| it.blocker.clone());
            // A fix of the values leaves the spec as it is, and with it the status of the last commit.
            if let Some(stale) = own.as_mut().filter(|it| it.reason == "RenderFailed") {
                "RenderPending".clone_into(&mut stale.reason);
                "its chart is yet to be rendered".clone_into(&mut stale.message);
                stale.is_failure = false;
            }
            let blocker = match (plan.frozen.get(name), renders.get(name)) {
                (Some(frozen), _) => frozen.is_failure.then(|| Blocker {
                    component: name.to_owned(),
                    reason: "Suspended".to_owned(),
                    message: frozen.message.replace(", and then `up` again", ""),
                    is_failure: true,
                }),
                (None, Some(render)) if render.is_failure => Some(render.clone()),
                (None, Some(render)) => own
                    .filter(|it| it.is_failure)
                    .or_else(|| Some(render.clone())),
                (None, None) => own,
            };
            let is_available = blocker.is_none()
                || (live.is_some_and(|it| it.is_available) && !plan.frozen.contains_key(name));
            unavailable.extend((!is_available).then(|| record.spec.team().map(str::to_owned)));
            progress.components.insert(name.to_owned(), blocker);
        }
        let own = Vec::from_iter(progress.components.values().flatten().cloned());
        let outcome = match own.iter().any(|it| it.is_failure) {
            true => Some(RevisionOutcome::Failed),
            false => own.is_empty().then_some(RevisionOutcome::Ready),
        };
        let ending = plan.ending.iter().map(|record| {
            let live = self.summaries.get("", record.name());
            live.and_then(|it| it.blocker.clone())
                .unwrap_or_else(|| Blocker {
                    component: record.name().to_owned(),
                    reason: "Deleting".to_owned(),
                    message: "it is being deleted".to_owned(),
                    is_failure: false,
                })
        });
        let all = plan.failed.values().cloned().chain(own).chain(ending);
        (progress.phase, progress.blocker) = first_blocker(all);
        for (name, blocker) in &plan.failed {
            progress
                .components
                .insert(name.clone(), Some(blocker.clone()));
        }
        Assessment {
            progress,
            unavailable,
            outcome,
        }
    }
}

/// The blocker to look at first, and the phase that it means. One that only waits for another comes last.
pub(super) fn first_blocker(all: impl Iterator<Item = Blocker>) -> (SyncPhase, Option<Blocker>) {
    let first = all.min_by_key(|it| match it.reason.as_str() {
        "BuildFailed" => 0,
        _ if it.is_failure => 1,
        "DependencyNotReady" | "RenderPending" | "Pruning" => 3,
        _ => 2,
    });
    let phase = match &first {
        None => SyncPhase::Ready,
        Some(it) if it.reason == "BuildFailed" => SyncPhase::BuildFailed,
        Some(it) if it.is_failure => SyncPhase::ComponentFailed,
        Some(_) => SyncPhase::Progressing,
    };
    (phase, first)
}
