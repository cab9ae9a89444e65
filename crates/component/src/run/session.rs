//! Holds the Lease for as long as a run lasts.

use std::{
    collections::HashSet,
    sync::{
        Arc, OnceLock,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use parking_lot::Mutex;
use tokio::{
    task::JoinSet,
    time::{Instant, sleep_until, timeout},
};
use windlass_api::names::{self, DOWN_ANNOTATION};
use windlass_engine::{
    backoff::{Backoff, SHORT},
    lease::{Lock, Vacancy},
    watch::Signal,
};

use super::{Run, Stop, board::Board};
use crate::{
    Error, Result,
    event::Event,
    flux,
    store::{Record, Store},
};

const LEASE_DURATION: Duration = Duration::from_secs(15);
/// Ctrl-C must not hang on a server that does not answer.
const RELEASE_WITHIN: Duration = Duration::from_secs(3);
const RESUME_WITHIN: Duration = Duration::from_secs(10);
const PATIENCE: Duration = Duration::from_secs(120);

/// The Lease and the clean-up duties of one run, which are released and done however it ends.
pub(super) struct Session<'a> {
    run: &'a Run,
    pub board: Arc<Board>,
    lock: OnceLock<(String, Arc<Lock>)>,
    renewal: Mutex<JoinSet<()>>,
    lost: Signal,
    deletes_lease: AtomicBool,
    has_ended: AtomicBool,
    /// The Components whose Flux Kustomizations must not be left suspended.
    to_resume: Mutex<HashSet<String>>,
    /// Why the step that is being repeated failed last.
    last_error: Mutex<Option<String>>,
}

impl Run {
    /// Does `work` until it is done, the caller stops it or the Lease is lost, and then releases the Lease.
    pub(super) async fn in_session(
        &self,
        stop: impl Future<Output = Stop>,
        work: impl AsyncFnOnce(&Session<'_>) -> Result<()>,
    ) -> Result<()> {
        let session = Session {
            run: self,
            board: Arc::new(Board::new(&self.reporter)),
            lock: OnceLock::new(),
            renewal: Mutex::default(),
            lost: Signal::default(),
            deletes_lease: AtomicBool::new(false),
            has_ended: AtomicBool::new(false),
            to_resume: Mutex::default(),
            last_error: Mutex::default(),
        };
        let result = tokio::select! {
            result = work(&session) => result,
            stop = stop => Err(Error::Stopped(stop)),
            () = session.lost.raised() => Err(Error::LeaseLost(session.lock.get().map(|it| it.0.clone()).unwrap_or_default())),
        };
        if matches!(result, Err(Error::LeaseLost(_))) {
            session.to_resume.lock().clear();
        }
        session.end().await;
        if matches!(result, Err(Error::Stopped(Stop::TimedOut))) {
            session.board.time_out();
            if let Some(last_error) = session.last_error.lock().take() {
                (self.reporter).warn(format!("a request kept failing: {last_error}"));
            }
        }
        result
    }
}

impl Session<'_> {
    /// Takes a Lease, waiting for its holder if it has one, and keeps it.
    pub async fn acquire(&self, store: &Store, name: &str) -> Result<&Lock> {
        Ok(self.acquire_reading(store, name, async |_| Ok(())).await?.0)
    }

    /// The same, and has `read` done meanwhile if the Lease is free. Its result is given only if no other run can have
    /// written since it began.
    pub async fn acquire_reading<T>(
        &self,
        store: &Store,
        name: &str,
        read: impl AsyncFnOnce(&Vacancy) -> Result<T>,
    ) -> Result<(&Lock, Option<T>)> {
        let (run, identity) = (self.run, self.run.identity.clone());
        let new = || {
            Lock::new(
                &run.cluster,
                run.cluster.system_namespace(),
                name,
                identity,
                LEASE_DURATION,
            )
        };
        let (_, lock) = self.lock.get_or_init(|| (name.to_owned(), Arc::new(new())));
        let Some(vacancy) = lock.peek().await else {
            return Ok((self.wait_and_keep(store, name, lock, false).await?, None));
        };
        // The Lease is renewed from the moment that it is taken, however long the reading takes.
        let take = async {
            let is_taken = lock.take_vacant(&vacancy).await;
            self.wait_and_keep(store, name, lock, is_taken)
                .await
                .map(|it| (it, is_taken))
        };
        let read = async { Ok(read(&vacancy).await.ok()) };
        // The reading starts first, since the write voids what was read ahead.
        let (found, (lock, was_vacant)) = futures::try_join!(read, take)?;
        Ok((lock, found.filter(|_| was_vacant)))
    }

    async fn wait_and_keep<'l>(
        &self,
        store: &Store,
        name: &str,
        lock: &'l Arc<Lock>,
        is_taken: bool,
    ) -> Result<&'l Lock> {
        let (run, mut named) = (self.run, String::new());
        let mut wait_for = |holder: &str| {
            let is_alive = !(run.is_dead)(holder);
            if is_alive && named != holder {
                holder.clone_into(&mut named);
                let holder = named.clone();
                run.reporter.emit(Event::LeaseHeld { holder });
            }
            is_alive
        };
        if !is_taken {
            match lock.acquire(&mut wait_for).await {
                Err(error) if error.is_not_found() => {
                    store.make_namespace().await?;
                    lock.acquire(wait_for).await?;
                }
                acquired => acquired?,
            }
        }
        let (kept, lost) = (lock.clone(), self.lost.clone());
        self.renewal.lock().spawn(async move {
            kept.keep().await;
            lost.raise();
        });
        if let Some(blueprint) = blueprint_of(name) {
            store.write_marker(blueprint).await?;
        }
        Ok(lock)
    }

    /// [`persistently`], for a step that is no component's, so that a timeout can name what stopped it.
    pub async fn persist<T>(&self, mut step: impl AsyncFnMut() -> Result<T>) -> Result<T> {
        persistently(async || {
            let result = step().await;
            *self.last_error.lock() = result.as_ref().err().map(Error::to_string);
            result
        })
        .await
    }

    /// Nothing is left for the Lease to guard, so it goes too.
    pub fn delete_lease_at_end(&self) {
        self.deletes_lease.store(true, Ordering::Relaxed);
    }

    /// However the run ends, what it or an earlier one suspended of these records is resumed.
    pub fn resume_at_end<'r>(&self, records: impl Iterator<Item = &'r Record>) {
        let names = records.filter(|it| it.is_flux()).map(Record::name);
        self.to_resume.lock().extend(names.map(str::to_owned));
    }

    /// Undoes what only a run that goes on may leave, and releases the Lease. The cluster takes no write after it.
    pub async fn end(&self) {
        if !self.has_ended.load(Ordering::Relaxed) {
            self.resume().await;
            self.release().await;
            self.has_ended.store(true, Ordering::Relaxed);
        }
    }

    async fn resume(&self) {
        let names = std::mem::take(&mut *self.to_resume.lock());
        let resume = persistently(async || flux::resume_all(&self.run.cluster, &names).await);
        let cause = match timeout(RESUME_WITHIN, resume).await {
            Ok(Ok(())) => return,
            Ok(Err(error)) => error.to_string(),
            Err(_) => "the server did not take it in time".to_owned(),
        };
        self.run.reporter.warn(format!(
            "Flux Kustomizations may be left suspended ({cause}); the next `up` or `down` resumes them"
        ));
    }

    async fn release(&self) {
        let Some((name, lock)) = self.lock.get() else {
            return;
        };
        let mut is_spent = self.deletes_lease.load(Ordering::Relaxed);
        // While a marker stays, its Lease is what has the next `down` look again.
        if let Some(blueprint) = blueprint_of(name).filter(|_| is_spent) {
            let store = Store::new(&self.run.cluster);
            let released = timeout(RESUME_WITHIN, store.release_marker(blueprint)).await;
            is_spent = matches!(released, Ok(Ok(true)));
        }
        self.renewal.lock().abort_all();
        let released = timeout(RELEASE_WITHIN, lock.release(is_spent)).await;
        if !matches!(released, Ok(Ok(()))) {
            tracing::debug!(name, ?released, "the Lease is left to expire");
        }
    }
}

/// The blueprint that a Lease guards, unless it guards a lone Component.
fn blueprint_of(lease: &str) -> Option<&str> {
    lease.strip_prefix(names::lease(Some(""), "").as_str())
}

/// Marks a Lease that has taken the place of a lost one, if the records say that `down` had begun.
pub(super) async fn restore_mark<'r>(
    lock: &Lock,
    mut records: impl Iterator<Item = &'r Record>,
) -> Result<()> {
    if records.any(Record::is_marked_down) {
        lock.annotate(DOWN_ANNOTATION, Some("true")).await?;
    }
    Ok(())
}

/// Repeats a step that looks before it writes, for as long as what stops it can pass by itself.
pub(super) async fn persistently<T>(mut step: impl AsyncFnMut() -> Result<T>) -> Result<T> {
    let (mut backoff, deadline) = (Backoff::default(), Instant::now() + PATIENCE);
    loop {
        match step().await {
            Err(error) if error.is_transient() && Instant::now() < deadline => {
                tracing::debug!(%error, "trying again");
                sleep_until(backoff.failed(SHORT)).await;
            }
            result => return result,
        }
    }
}
