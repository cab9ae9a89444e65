//! Fetches a blueprint's sources and charts into the user's cache, and says how that goes.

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
use windlass_sources::{Cache, Error, Fetched, Request, Step};

use crate::{Event, Failure, Result, Workflow};

/// The least time between two lines about one download.
const PAUSE: Duration = Duration::from_secs(2);

/// Runs `work`, which reads files and may fetch, until it is done or the command is stopped.
pub async fn reading<T: Send + 'static>(
    workflow: &Workflow,
    doing: &str,
    work: impl FnOnce(&Fetch<'_>) -> Result<T, Diagnostics> + Send + 'static,
) -> Result<T> {
    let work = move |fetcher: &Fetcher| {
        let has_outage = AtomicBool::new(false);
        let outcome = work(&|sources| {
            let results = fetcher.sources(sources);
            let is_outage = |it: &Result<Fetched, Error>| it.as_ref().is_err_and(Error::is_outage);
            has_outage.fetch_or(results.iter().any(is_outage), Ordering::Relaxed);
            results
        });
        outcome.map_err(|mistakes| match has_outage.load(Ordering::Relaxed) {
            true => Failure::Lines(mistakes.to_string()),
            false => Failure::Files(mistakes),
        })
    };
    fetching(workflow, doing, work).await
}

/// Runs `work` on a blocking thread, and cancels its fetches if the command is stopped.
pub async fn fetching<T: Send + 'static>(
    workflow: &Workflow,
    doing: &str,
    work: impl FnOnce(&Fetcher) -> Result<T> + Send + 'static,
) -> Result<T> {
    let cache = match &workflow.sync {
        Some(sync) => Ok(sync.cache.clone()),
        None => cache_dir()
            .map(|it| Cache::new(it.join("sources")).with_mirrors(workflow.mirrors.clone()))
            .map_err(|error| Error::Local(error.to_string())),
    };
    let fetcher = Arc::new(Fetcher {
        workflow: workflow.clone(),
        cache,
        is_cancelled: AtomicBool::new(false),
    });
    let shared = fetcher.clone();
    let outcome = workflow
        .stopper
        .blocking(doing, move || work(&shared))
        .await;
    fetcher.is_cancelled.store(true, Ordering::Relaxed);
    outcome
}

/// Fetches for work that runs on a blocking thread. Each thing to fetch comes with the name that events give it.
pub struct Fetcher {
    workflow: Workflow,
    cache: Result<Cache, Error>,
    is_cancelled: AtomicBool,
}

impl Fetcher {
    fn sources(&self, named: &[(String, Request)]) -> Vec<Result<Fetched, Error>> {
        self.fetch(named, true)
    }

    /// It says nothing of a chart that is cached, for that would be a line for each release of an unchanged `up`.
    pub fn charts(&self, named: &[(String, Request)]) -> Vec<Result<Fetched, Error>> {
        self.fetch(named, false)
    }

    fn fetch(
        &self,
        named: &[(String, Request)],
        shows_cached: bool,
    ) -> Vec<Result<Fetched, Error>> {
        let Some(sync) = &self.workflow.sync else {
            return self.download(named, shows_cached);
        };
        let outages = Vec::from_iter(named.iter().map(|it| sync.begin_fetch(&it.1)));
        let open = named.iter().zip(&outages).filter(|it| it.1.is_none());
        let open = Vec::from_iter(open.map(|it| it.0.clone()));
        let mut answers = self.download(&open, shows_cached).into_iter();
        let results = (outages.into_iter()).filter_map(|it| it.map(Err).or_else(|| answers.next()));
        let results = Vec::from_iter(results);
        sync.note_fetches(
            named
                .iter()
                .map(|it| it.1.clone())
                .zip(results.iter().cloned()),
        );
        results
    }

    fn download(
        &self,
        named: &[(String, Request)],
        shows_cached: bool,
    ) -> Vec<Result<Fetched, Error>> {
        let requests = Vec::from_iter(named.iter().map(|it| it.1.clone()));
        let mut last_line = HashMap::new();
        let report = |event: windlass_sources::Event| {
            let (index, step) = (event.source, event.step);
            if let (Some(sync), Step::Finished(_), Some(request)) =
                (&self.workflow.sync, &step, requests.get(index))
            {
                sync.end_fetch(request);
            }
            let is_count = matches!(step, Step::Bytes { .. } | Step::Objects { .. });
            let is_cached = matches!(&step, Step::Finished(Ok(it)) if it.was_cached);
            let is_recent = |it: &Instant| it.elapsed() < PAUSE;
            if (is_count && last_line.get(&index).is_some_and(is_recent))
                || (is_cached && !shows_cached)
            {
                return;
            }
            if let Some(event) = named.get(index).and_then(|it| progress(it, &step)) {
                last_line.insert(index, Instant::now());
                self.workflow.emit(event);
            }
        };
        match &self.cache {
            Ok(cache) => cache.fetch_all(&requests, &self.is_cancelled, report),
            Err(error) => vec![Err(error.clone()); requests.len()],
        }
    }
}

fn progress((name, request): &(String, Request), step: &Step) -> Option<Event> {
    let (state, message) = match step {
        Step::Downloading(_) => ("fetching", request.to_string()),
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
