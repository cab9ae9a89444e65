//! Works out the status of a Sync from its sources and from the progress of its revision.

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use windlass_component::run::{SyncPhase, SyncProgress};
use windlass_engine::conditions::{condition, whole_seconds};

use super::{
    approval,
    verdict::{Reason, Verdict},
};
use crate::{
    api::{Blocker, FORMAT, HistoryEntry, SourceStatus, SyncStatus, short},
    poll::Polled,
};

const HISTORY_LENGTH: usize = 10;
const MOST_UNBUILT: usize = 50;
const MOST_SOURCES: usize = 200;

/// What one pass has found.
#[derive(Default)]
pub struct Observed {
    /// Why its source is not followed, if it is not.
    pub halt: Option<Verdict>,
    /// Its own, and then those that its files name.
    pub sources: Vec<Polled>,
    /// The revision that is being worked on, and how far it has come.
    pub progress: Option<(String, SyncProgress)>,
}

/// The status that follows `stored`, with the verdict that its conditions give.
pub fn next(
    name: &str,
    generation: Option<i64>,
    stored: &SyncStatus,
    observed: &Observed,
    now: Timestamp,
) -> (SyncStatus, Verdict) {
    let mut status = SyncStatus {
        format: FORMAT,
        observed_generation: generation,
        ..stored.clone()
    };
    if observed.halt.is_none() {
        status.sources = sources(&observed.sources, stored);
    }
    if let Some((revision, progress)) = &observed.progress {
        status.fetched_revision.clone_from(revision);
        status.held = approval::held(revision, progress, stored);
        if progress.is_stored {
            status.unbuilt = unbuilt(progress);
            status.stored_revision.clone_from(revision);
        }
        if progress.phase == SyncPhase::Ready {
            status.ready_revision.clone_from(revision);
        }
        let outcome = reason_of(progress.phase).name();
        add_to_history(&mut status.history, revision, outcome, now);
    }
    let problems = problems(observed, &status);
    let verdict = Verdict::of(
        name,
        &status.fetched_revision,
        problems,
        status.held.as_ref(),
    );
    let (reason, message) = (verdict.reason, verdict.message.as_str());
    let make = |kind: &str, holds: bool| {
        condition(
            &stored.conditions,
            generation,
            kind,
            Some(holds),
            &reason.name(),
            message,
        )
    };
    status.conditions = vec![make("Ready", reason.is_ready())];
    (status.conditions).extend((reason == Reason::Progressing).then(|| make("Reconciling", true)));
    (status.conditions).extend(reason.is_failure().then(|| make("Stalled", true)));
    status.blocker = verdict.blocker();
    (status, verdict)
}

/// Whether all that differs is which Component is awaited, and for what.
pub fn differs_only_in_words(a: &SyncStatus, b: &SyncStatus) -> bool {
    let wordless = |status: &SyncStatus| {
        let mut status = status.clone();
        status.blocker = None;
        for condition in &mut status.conditions {
            condition.message.clear();
        }
        status
    };
    wordless(a) == wordless(b)
}

fn problems(observed: &Observed, status: &SyncStatus) -> Vec<Verdict> {
    if let Some(halt) = &observed.halt {
        return vec![halt.clone()];
    }
    let failure = |source: &Polled| {
        let (name, (_, cause)) = (source.request.to_string(), source.failure.as_ref()?);
        let listed = status.sources.iter().find(|it| it.source == name);
        let since = listed.and_then(|it| it.failing_since.as_ref());
        let since = since.map_or_else(String::new, |it| format!(" since {}", it.0));
        let message = format!("cannot fetch {name}{since}: {cause}");
        Some(Verdict::new(Reason::FetchFailed, message))
    };
    let work = match &observed.progress {
        Some((revision, progress)) => blocker(revision, progress),
        None => Some(Verdict::new(Reason::Progressing, "fetching the source")),
    };
    let own = observed.sources.first().and_then(failure);
    let named = observed.sources.iter().skip(1).find_map(failure);
    [own, work, named].into_iter().flatten().collect()
}

fn blocker(revision: &str, progress: &SyncProgress) -> Option<Verdict> {
    let reason = reason_of(progress.phase);
    match &progress.blocker {
        _ if reason.is_ready() => None,
        Some(it) if it.component.is_empty() => Some(Verdict::new(reason, &it.message)),
        Some(it) => Some(Verdict::about(&it.component, reason, &it.message)),
        None => Some(Verdict::new(
            reason,
            format!("working on {}", short(revision)),
        )),
    }
}

fn unbuilt(progress: &SyncProgress) -> Vec<Blocker> {
    let failed = progress.components.values().flatten();
    let failed = failed.filter(|it| it.reason == Reason::BuildFailed.name());
    let blockers = failed
        .filter_map(|it| Verdict::about(&it.component, Reason::BuildFailed, &it.message).blocker());
    blockers.take(MOST_UNBUILT).collect()
}

fn reason_of(phase: SyncPhase) -> Reason {
    match phase {
        SyncPhase::Progressing => Reason::Progressing,
        SyncPhase::Ready => Reason::Ready,
        SyncPhase::BuildFailed => Reason::BuildFailed,
        SyncPhase::StoreFailed => Reason::StoreFailed,
        SyncPhase::ComponentFailed => Reason::ComponentFailed,
        SyncPhase::RolledBack => Reason::RolledBack,
        SyncPhase::Down => Reason::Down,
    }
}

/// A chart is listed only while it fails. The start of a failure, and the last revision, outlast a restart.
fn sources(polled: &[Polled], stored: &SyncStatus) -> Vec<SourceStatus> {
    let shown = (polled.iter()).filter(|it| it.request.source().is_some() || it.failure.is_some());
    let describe = |polled: &Polled| {
        let source = polled.request.to_string();
        let before = stored.sources.iter().find(|it| it.source == source);
        let since = before.and_then(|it| it.failing_since.clone());
        SourceStatus {
            revision: match (&polled.fetched, before) {
                (None, Some(before)) => before.revision.clone(),
                _ => polled.revision(),
            },
            failing_since: (polled.failure.as_ref()).map(|it| since.unwrap_or(Time(it.0))),
            source,
        }
    };
    shown.take(MOST_SOURCES).map(describe).collect()
}

fn add_to_history(
    history: &mut Vec<HistoryEntry>,
    revision: &str,
    outcome: String,
    now: Timestamp,
) {
    if let Some(latest) = history.first_mut().filter(|it| it.revision == revision) {
        latest.outcome = outcome;
        return;
    }
    let entry = HistoryEntry {
        revision: revision.to_owned(),
        time: Time(whole_seconds(now)),
        outcome,
    };
    history.insert(0, entry);
    history.truncate(HISTORY_LENGTH);
}

#[cfg(test)]
mod tests {
    use windlass_sources::{Ref, Request};

    use super::*;

    fn at(revision: &str, phase: SyncPhase, is_stored: bool) -> Observed {
        let progress = SyncProgress {
            phase,
            is_stored,
            ..SyncProgress::default()
        };
        Observed {
            progress: Some((revision.to_owned(), progress)),
            ..Observed::default()
        }
    }

    fn after(stored: &SyncStatus, observed: &Observed) -> (SyncStatus, Verdict) {
        next("shop", Some(1), stored, observed, Timestamp::now())
    }

    #[test]
    fn a_broken_commit_is_fetched_and_neither_stored_nor_ready() {
        let (first, _) = after(&SyncStatus::default(), &at("r1", SyncPhase::Ready, true));
        assert_eq!(after(&first, &at("r1", SyncPhase::Ready, true)).0, first);
        let (it, verdict) = after(&first, &at("r2", SyncPhase::BuildFailed, false));
        let revisions = [
            &it.fetched_revision,
            &it.stored_revision,
            &it.ready_revision,
        ];
        assert_eq!(revisions, ["r2", "r1", "r1"]);
        assert_eq!(verdict.reason, Reason::BuildFailed);
        let outcomes = Vec::from_iter(it.history.iter().map(|it| it.outcome.as_str()));
        assert_eq!(outcomes, ["BuildFailed", "Ready"]);
    }

    #[test]
    fn a_failing_fetch_says_since_when_even_after_a_restart() {
        let failing = |second: i64| {
            let request = Request::git("https://git.example/fleet", &Ref::default()).unwrap();
            let mut source = Polled::unknown(request);
            source.failure = Some((
                Timestamp::from_second(second).unwrap(),
                "refused".to_owned(),
            ));
            Observed {
                sources: vec![source],
                ..Observed::default()
            }
        };
        let (first, verdict) = after(&SyncStatus::default(), &failing(0));
        assert!(
            verdict
                .message
                .ends_with("since 1970-01-01T00:00:00Z: refused")
        );
        assert_eq!(after(&first, &failing(60)).0, first);
    }
}
