//! Polls sources in the background: at an interval, and at once after a webhook.

use std::{
    convert::Infallible,
    future::pending,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use jiff::Timestamp;
use parking_lot::Mutex;
use tokio::{
    sync::watch,
    task::{JoinSet, spawn_blocking},
    time::{Instant, sleep, timeout},
};
use windlass_engine::{conditions::whole_seconds, controller::Gauge, watch::Signal};
use windlass_sources::{Cache, Error, Fetched, Request};

/// Webhooks that come closer together than this are one burst, which gets one more poll at its end.
const QUIET: Duration = Duration::from_millis(250);
/// The same after a webhook that found nothing new.
const QUIET_AFTER_NOTHING: Duration = Duration::from_secs(1);
/// A burst that never ends still gets a poll this often.
const LONGEST_BURST: Duration = Duration::from_secs(5);
const FIRST_RETRY: Duration = Duration::from_secs(1);
/// The share by which a pause may be longer or shorter, so that sources do not fall into step.
const JITTER: f64 = 0.1;

/// Has all sources of one Sync polled now. It numbers the requests.
#[derive(Clone, Default)]
pub struct Trigger(watch::Sender<u64>);

impl Trigger {
    pub fn fire(&self) {
        self.0.send_modify(|count| *count += 1);
    }

    pub fn count(&self) -> u64 {
        *self.0.borrow()
    }

    pub fn subscribe(&self) -> watch::Receiver<u64> {
        self.0.subscribe()
    }
}

/// What is known of one source.
#[derive(Clone)]
pub struct Polled {
    pub request: Request,
    /// Its files as of the last fetch that succeeded, with the cache that keeps them from being removed.
    pub fetched: Option<(Fetched, Cache)>,
    /// Since when its fetches fail, and why.
    pub failure: Option<(Timestamp, String)>,
    /// That failure, if its server was not to be reached.
    pub outage: Option<Error>,
    /// The number of the last request that a poll has answered. `None` before the first poll.
    pub answered: Option<u64>,
}

impl Polled {
    pub fn unknown(request: Request) -> Self {
        Self {
            request,
            fetched: None,
            failure: None,
            outage: None,
            answered: None,
        }
    }

    /// Empty until it has been fetched.
    pub fn revision(&self) -> String {
        let fetched = self.fetched.as_ref();
        fetched.map_or_else(String::new, |it| it.0.revision.to_string())
    }

    /// Takes the result of a fetch, and says whether it is news.
    pub fn update(&mut self, result: Result<Fetched, Error>, cache: &Cache) -> bool {
        let before = (self.revision(), self.failure.clone());
        let is_outage = |it: &&Error| matches!(it.reason(), Error::Unavailable { .. });
        self.outage = result.as_ref().err().filter(is_outage).cloned();
        match result {
            Ok(fetched) => (self.fetched, self.failure) = (Some((fetched, cache.clone())), None),
            Err(error) => {
                let now = whole_seconds(Timestamp::now());
                let cause = cause(error);
                let failure = self.failure.get_or_insert_with(|| (now, cause.clone()));
                // A message may name a port or a time, and the status must not change with each poll.
                if !letters(&failure.1).eq(letters(&cause)) {
                    failure.1 = cause;
                }
            }
        }
        before != (self.revision(), self.failure.clone())
    }
}

fn letters(text: &str) -> impl Iterator<Item = char> {
    text.chars().filter(|it| it.is_alphabetic())
}

/// It leaves out the advice to work offline, which is for the command line.
fn cause(error: Error) -> String {
    match error {
        Error::Unavailable { why, .. } => why,
        other => other.to_string(),
    }
}

/// How the sources of one Sync are polled.
#[derive(Clone)]
pub struct Polling {
    /// Each poll has a cache of its own, since a cache holds on to every revision that it has fetched.
    pub new_cache: Arc<dyn Fn() -> Cache + Send + Sync>,
    pub interval: Duration,
    /// It is raised when a poll has news, or has answered a request.
    pub changed: Signal,
    pub polls: Gauge,
}

/// Polls some sources together, until it is dropped.
pub struct Poller {
    sources: Arc<Mutex<Vec<Polled>>>,
    _task: JoinSet<Infallible>,
}

impl Poller {
    /// Sources of which nothing is known are polled at once.
    pub fn start(sources: Vec<Polled>, polling: Polling, requested: watch::Receiver<u64>) -> Self {
        let (sources, mut task) = (Arc::new(Mutex::new(sources)), JoinSet::new());
        task.spawn(follow(sources.clone(), polling, requested));
        Self {
            sources,
            _task: task,
        }
    }

    pub fn sources(&self) -> Vec<Polled> {
        self.sources.lock().clone()
    }
}

async fn follow(
    sources: Arc<Mutex<Vec<Polled>>>,
    polling: Polling,
    mut requested: watch::Receiver<u64>,
) -> Infallible {
    let is_unknown = |it: &Polled| it.fetched.is_none() && it.failure.is_none();
    let (mut is_due, mut quiet) = (sources.lock().iter().any(is_unknown), QUIET);
    loop {
        let mut is_requested = false;
        if !std::mem::take(&mut is_due) {
            let failures = Vec::from_iter(sources.lock().iter().flat_map(|it| it.failure.clone()));
            let since = failures.into_iter().map(|it| it.0).max();
            let failing_for = since.map(|it| Timestamp::now().duration_since(it).unsigned_abs());
            tokio::select! {
                () = sleep(jittered(pause(polling.interval, failing_for))) => {}
                () = end_of_burst(&mut requested, quiet) => is_requested = true,
            }
        }
        let request = *requested.borrow_and_update();
        let has_news = poll(&sources, &polling, request).await;
        quiet = match is_requested && !has_news {
            true => QUIET_AFTER_NOTHING,
            false => QUIET,
        };
    }
}

async fn poll(sources: &Mutex<Vec<Polled>>, polling: &Polling, request: u64) -> bool {
    let requests = Vec::from_iter(sources.lock().iter().map(|it| it.request.clone()));
    let (cache, cancel) = ((polling.new_cache)(), CancelOnDrop::default());
    let (fetching, is_cancelled) = (cache.clone(), cancel.0.clone());
    let results = spawn_blocking(move || fetching.fetch_all(&requests, &is_cancelled, drop)).await;
    let mut results = results.unwrap_or_default().into_iter();
    polling.polls.inc();
    let (mut has_news, mut is_answer) = (false, false);
    for source in sources.lock().iter_mut() {
        let lost = || Err(Error::Local("internal error in the fetch".to_owned()));
        has_news |= source.update(results.next().unwrap_or_else(lost), &cache);
        is_answer |= source.answered.replace(request) != Some(request);
    }
    if has_news || is_answer {
        polling.changed.raise();
    }
    has_news
}

/// Ends a fetch whose poller has gone, and its `git` with it.
#[derive(Default)]
struct CancelOnDrop(Arc<AtomicBool>);

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

/// A source that fails is tried again sooner, after a quarter of the time for which it has failed.
fn pause(interval: Duration, failing_for: Option<Duration>) -> Duration {
    failing_for.map_or(interval, |it| (it / 4).max(FIRST_RETRY).min(interval))
}

fn jittered(pause: Duration) -> Duration {
    pause.mul_f64(1.0 + JITTER * (2.0 * fastrand::f64() - 1.0))
}

/// Ends at once for a webhook that follows a quiet time, and otherwise when it is quiet again.
async fn end_of_burst(requested: &mut watch::Receiver<u64>, quiet: Duration) {
    let began = Instant::now();
    if requested.changed().await.is_err() {
        pending::<()>().await;
    }
    let (is_burst, latest) = (began.elapsed() < quiet, Instant::now() + LONGEST_BURST);
    while is_burst
        && Instant::now() < latest
        && let Ok(Ok(())) = timeout(quiet, requested.changed()).await
    {}
}

#[cfg(test)]
mod tests {
    use super::*;

    const MINUTE: Duration = Duration::from_secs(60);

    #[test]
    fn a_failing_source_is_tried_sooner_and_then_less_often() {
        for (failing_for, expected) in [(None, 60), (Some(0), 1), (Some(40), 10), (Some(900), 60)] {
            let found = pause(MINUTE, failing_for.map(Duration::from_secs));
            assert_eq!(found.as_secs(), expected);
        }
    }

    #[test]
    fn jitter_stays_within_a_tenth() {
        assert!((0..100).all(|_| (53..=66).contains(&jittered(MINUTE).as_secs())));
    }

    /// The time until a poll, if `count` webhooks come `apart` from each other.
    async fn time_to_poll(count: u32, apart: Duration) -> Duration {
        let (trigger, began) = (Trigger::default(), Instant::now());
        let mut requested = trigger.subscribe();
        let send = async {
            for _ in 0..count {
                sleep(apart).await;
                trigger.fire();
            }
            pending::<()>().await;
        };
        tokio::select! {
            () = end_of_burst(&mut requested, QUIET) => {}
            () = send => {}
        }
        began.elapsed()
    }

    #[tokio::test(start_paused = true)]
    async fn one_webhook_polls_at_once_and_a_flood_at_its_end() {
        let step = Duration::from_millis(10);
        assert_eq!(time_to_poll(1, MINUTE).await, MINUTE);
        assert_eq!(time_to_poll(100, step).await, step * 100 + QUIET);
        assert!(time_to_poll(10_000, step).await < LONGEST_BURST + QUIET);
    }
}
