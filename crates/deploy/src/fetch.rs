//! Fetches a blueprint's sources into the user's cache, and says how that goes.

use std::{
    collections::HashMap,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::{Duration, Instant},
};

use windlass_blueprint::{Diagnostics, remote::Fetch};
use windlass_sandbox::tools::cache_dir;
use windlass_sources::{Cache, Error, Fetched, Source, Step};

use crate::{Event, Failure, Result, Workflow};

/// The least time between two lines about one download.
const PAUSE: Duration = Duration::from_secs(2);

/// Runs `work`, which reads files and may fetch, until it is done or the command is stopped.
pub async fn reading<T: Send + 'static>(
    workflow: &Workflow,
    doing: &str,
    work: impl FnOnce(&Fetch<'_>) -> Result<T, Diagnostics> + Send + 'static,
) -> Result<T> {
    let fetcher = Arc::new(Fetcher {
        workflow: workflow.clone(),
        is_cancelled: AtomicBool::new(false),
        has_failed: AtomicBool::new(false),
    });
    let shared = fetcher.clone();
    let work = move || work(&|sources| shared.fetch(sources));
    let outcome = workflow.stopper.blocking(doing, work).await;
    fetcher.is_cancelled.store(true, Ordering::Relaxed);
    outcome.map_err(|failure| match failure {
        Failure::Files(mistakes) if fetcher.has_failed.load(Ordering::Relaxed) => {
            Failure::Lines(mistakes.to_string())
        }
        other => other,
    })
}

/// Fetches sources for a load, which runs on a blocking thread.
struct Fetcher {
    workflow: Workflow,
    is_cancelled: AtomicBool,
    /// A fetch has failed for a reason that is no mistake in the files.
    has_failed: AtomicBool,
}

impl Fetcher {
    fn fetch(&self, named: &[(String, Source)]) -> Vec<Result<Fetched, Error>> {
        let sources = Vec::from_iter(named.iter().map(|it| it.1.clone()));
        let mut last_line = HashMap::new();
        let report = |event: windlass_sources::Event| {
            let (index, step) = (event.source, event.step);
            let is_count = matches!(step, Step::Bytes { .. } | Step::Objects { .. });
            let is_recent = |it: &Instant| it.elapsed() < PAUSE;
            if is_count && last_line.get(&index).is_some_and(is_recent) {
                return;
            }
            if let Some(event) = named.get(index).and_then(|it| progress(it, &step)) {
                last_line.insert(index, Instant::now());
                self.workflow.emit(event);
            }
        };
        let results = match cache_dir() {
            Ok(folder) => {
                Cache::new(folder.join("sources")).fetch(&sources, &self.is_cancelled, report)
            }
            Err(error) => vec![Err(Error::Local(error.to_string())); sources.len()],
        };
        let is_outage = |it: &Result<_, _>| {
            matches!(
                it,
                Err(Error::Unavailable { .. } | Error::Denied(_) | Error::Local(_))
            )
        };
        self.has_failed
            .fetch_or(results.iter().any(is_outage), Ordering::Relaxed);
        results
    }
}

fn progress((name, source): &(String, Source), step: &Step) -> Option<Event> {
    let (state, message) = match step {
        Step::Downloading(_) => ("fetching", source.to_string()),
        Step::Bytes { done, total } => {
            ("fetching", format!("{} of {} KiB", done >> 10, total >> 10))
        }
        Step::Objects { done, total } => ("fetching", format!("{done} of {total} objects")),
        Step::Finished(Ok(it)) if it.was_cached => ("cached", it.revision.to_string()),
        Step::Finished(Ok(it)) => ("fetched", it.revision.to_string()),
        Step::Resolving | Step::Unpacking | Step::Finished(Err(_)) => return None,
    };
    Some(Event::Source {
        name: name.clone(),
        state,
        message,
    })
}
