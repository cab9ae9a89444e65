//! Fetches several sources at once.

use std::{
    path::PathBuf,
    sync::{
        atomic::{AtomicBool, AtomicUsize, Ordering},
        mpsc::{Sender, channel},
    },
    thread,
};

use crate::{Error, Event, Revision, Source, Step, git, job::Job, oci, store::Store};

const CONCURRENCY: usize = 8;

/// A folder of fetched sources, which several threads and processes may share.
#[derive(Clone, Debug)]
pub struct Cache {
    store: Store,
    docker_config: Option<PathBuf>,
}

/// A source that has been fetched into the cache.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fetched {
    /// The folder with its files. Other callers share it, so nothing may write there.
    pub folder: PathBuf,
    /// Its commit or digest.
    pub revision: Revision,
    /// The full Git ref or the OCI tag that resolved to the revision. `None` if the source is pinned.
    pub reference: Option<String>,
    /// No content was downloaded.
    pub was_cached: bool,
}

impl Cache {
    /// A cache at `folder`, which is made when it is first needed.
    pub fn new(folder: impl Into<PathBuf>) -> Self {
        let folder = folder.into();
        Self {
            store: Store(std::path::absolute(&folder).unwrap_or(folder)),
            docker_config: oci::docker_config(),
        }
    }

    /// Looks for Docker's `config.json` in this folder, whatever the environment says.
    #[must_use]
    pub fn with_docker_config(mut self, folder: impl Into<PathBuf>) -> Self {
        self.docker_config = Some(folder.into());
        self
    }

    /// Fetches in parallel, and gives a result for each source, in order. One failure stops no other.
    ///
    /// It blocks, so async code calls it in `spawn_blocking`. It calls `report` on this thread. Once
    /// `cancel` is set, whatever is unfinished ends with [`Error::Cancelled`].
    pub fn fetch(
        &self,
        sources: &[Source],
        cancel: &AtomicBool,
        mut report: impl FnMut(Event),
    ) -> Vec<Result<Fetched, Error>> {
        let mut results =
            vec![Err(Error::Local("cannot start a thread".to_owned())); sources.len()];
        let (next, (sender, events)) = (&AtomicUsize::new(0), channel());
        thread::scope(|scope| {
            for sender in std::iter::repeat_n(sender, sources.len().min(CONCURRENCY)) {
                let work = move || self.work(sources, next, cancel, &sender);
                let _others_take_its_share = thread::Builder::new().spawn_scoped(scope, work);
            }
            for event in events {
                if let (Step::Finished(result), Some(slot)) =
                    (&event.step, results.get_mut(event.source))
                {
                    slot.clone_from(result);
                }
                report(event);
            }
        });
        results
    }

    fn work(
        &self,
        sources: &[Source],
        next: &AtomicUsize,
        cancel: &AtomicBool,
        events: &Sender<Event>,
    ) {
        loop {
            let index = next.fetch_add(1, Ordering::Relaxed);
            let Some(source) = sources.get(index) else {
                return;
            };
            // Equal sources are fetched once, so that they cannot see two tips of one branch.
            let equals = sources.iter().enumerate().filter(|(_, it)| *it == source);
            let equals: Vec<_> = equals.map(|(index, _)| index).collect();
            if equals.first() != Some(&index) {
                continue;
            }
            let report = |step: Step| {
                for &source in &equals {
                    let step = step.clone();
                    let _caller_is_gone = events.send(Event { source, step });
                }
            };
            let job = Job::new(cancel, &report);
            // Ctrl-C also kills `git`. That is a cancellation, and not a failure of the server.
            let result = self.fetch_one(source, &job);
            let result = result.or_else(|error| job.check().and(Err(error)));
            report(Step::Finished(result));
        }
    }

    fn fetch_one(&self, source: &Source, job: &Job) -> Result<Fetched, Error> {
        job.check()?;
        if let Some(cached) = source.pin().and_then(|it| self.store.find(it, None)) {
            return Ok(cached);
        }
        let mut result = match source {
            Source::Git(url, reference) => git::fetch(url, reference, &self.store, job),
            Source::Oci(repository, reference) => {
                let docker_config = self.docker_config.as_deref();
                oci::fetch(repository, reference, docker_config, &self.store, job)
            }
        };
        match &mut result {
            Ok(fetched) if source.pin().is_none() => self.store.remember(source, &fetched.revision),
            Err(Error::Unavailable { last_known, .. }) => {
                *last_known = self.store.last_known(source)
            }
            _ => {}
        }
        result
    }
}
