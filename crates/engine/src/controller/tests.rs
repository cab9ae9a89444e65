use std::{collections::VecDeque, convert::Infallible, time::Duration};

use serde_json::json;
use tokio::{
    sync::mpsc,
    time::{Instant, sleep, timeout},
};

use super::{reconcile::run_to_end, *};
use crate::{
    Error, Object, Resource, Result,
    cluster::Query,
    kinds,
    watch::{FakeWatch, Observer},
};

const DEADLINE: Duration = Duration::from_secs(10);
const CONFLICT: u16 = 409;
const INVALID: u16 = 422;
const UNAVAILABLE: u16 = 503;

/// Nothing is sent to it, as each watch that a test reads is a fake.
fn cluster() -> Cluster {
    Cluster::new(kube::Config::new("http://cluster.invalid".parse().unwrap()))
}

fn pods() -> Query {
    Query::all(&Resource::built_in(kinds::POD))
}

fn pod(namespace: &str, name: &str) -> Object {
    Object(json!({"metadata": {"namespace": namespace, "name": name, "uid": name}}))
}

fn refused(code: u16) -> Result<Next> {
    let status = json!({"code": code, "message": code.to_string()});
    Err(Error::Refused(serde_json::from_value(status).unwrap()))
}

fn at_once() -> Result<Next> {
    Ok(Next::Wait(Some(Instant::now())))
}

/// Gives each outcome in turn, and panics when there is none left.
struct Script<const KEEPS_WATCHES: bool = false> {
    observer: Observer,
    outcomes: VecDeque<Result<Next>>,
    passes: Vec<Instant>,
    reported: Vec<String>,
    meter: Option<Meter>,
}

impl<const KEEPS: bool> Script<KEEPS> {
    fn new(cluster: &Cluster, outcomes: impl IntoIterator<Item = Result<Next>>) -> Self {
        Self {
            observer: Observer::new(cluster),
            outcomes: outcomes.into_iter().collect(),
            passes: Vec::new(),
            reported: Vec::new(),
            meter: None,
        }
    }
}

impl<const KEEPS: bool> Reconcile for Script<KEEPS> {
    type Error = Error;
    const LONGEST_PAUSE: Duration = Duration::from_secs(30);
    const KEEPS_WATCHES: bool = KEEPS;

    fn observer(&self) -> &Observer {
        &self.observer
    }

    async fn reconcile(&mut self) -> Result<Next> {
        self.passes.push(Instant::now());
        self.outcomes.pop_front().expect("the script has run out")
    }

    fn report(&mut self, error: &Error) {
        self.reported.push(error.to_string());
    }

    fn meter(&self) -> Option<&Meter> {
        self.meter.as_ref()
    }
}

/// The pause after each outcome, in milliseconds. A change has already come when the first begins, if `is_woken`.
async fn pauses(outcomes: impl IntoIterator<Item = Result<Next>>, is_woken: bool) -> Vec<u128> {
    let mut script = <Script>::new(&cluster(), outcomes.into_iter().chain([Ok(Next::Finished)]));
    if is_woken {
        script.observer.signal().raise();
    }
    timeout(DEADLINE * 1000, run_to_end(&mut script))
        .await
        .unwrap();
    Vec::from_iter(
        script
            .passes
            .windows(2)
            .map(|it| (it[1] - it[0]).as_millis()),
    )
}

#[tokio::test(start_paused = true)]
async fn pauses_grow_to_the_longest_for_that_error_and_start_over_after_a_success() {
    for (code, longest) in [(UNAVAILABLE, 2000), (INVALID, 30_000)] {
        let failures = vec![refused(code); 50].into_iter();
        let pauses = pauses(failures.chain([at_once(), refused(code)]), false).await;
        assert!(pauses[..50].is_sorted(), "{pauses:?}");
        assert_eq!([pauses[0], pauses[49], pauses[51]], [25, longest, 25]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_change_ends_a_wait_or_a_backoff_but_not_a_throttle() {
    let later = || Instant::now() + Duration::from_secs(5);
    assert_eq!(pauses([Ok(Next::Wait(Some(later())))], false).await, [5000]);
    assert_eq!(pauses([Ok(Next::Wait(Some(later())))], true).await, [0]);
    assert_eq!(pauses([refused(INVALID)], true).await, [0]);
    assert_eq!(pauses([Ok(Next::Throttle(later()))], true).await, [5000]);
}

#[tokio::test(start_paused = true)]
async fn a_repeated_error_is_reported_once_and_counted_each_time() {
    let errors = [INVALID, INVALID, CONFLICT, INVALID, UNAVAILABLE].map(refused);
    let rest = [at_once(), refused(UNAVAILABLE), Ok(Next::Finished)];
    let mut script = <Script>::new(&cluster(), errors.into_iter().chain(rest));
    let metrics = Metrics::new(Leadership::always());
    script.meter = Some(metrics.meter("a"));
    timeout(DEADLINE, run_to_end(&mut script)).await.unwrap();
    assert_eq!(script.reported, ["422", "503", "503"]);
    let text = metrics.render().unwrap();
    for (name, value) in [
        ("reconciles_total", 7),
        ("reconcile_errors_total", 6),
        ("queue_depth", 0),
    ] {
        let expected = format!(r#"windlass_{name}{{controller="a"}} {value}"#);
        assert!(text.lines().any(|it| it == expected), "{expected}\n{text}");
    }
}

#[tokio::test]
async fn a_watch_that_a_pass_did_not_read_is_released_unless_it_is_to_be_kept() {
    async fn readers_left<const KEEPS: bool>() -> usize {
        let cluster = cluster();
        let watch = FakeWatch::new(&cluster, &pods());
        let mut script = Script::<KEEPS>::new(&cluster, [at_once(), Ok(Next::Finished)]);
        script.observer.prefetch(&pods());
        timeout(DEADLINE, run_to_end(&mut script)).await.unwrap();
        watch.readers()
    }
    assert_eq!(readers_left::<false>().await, 0);
    assert_eq!(readers_left::<true>().await, 1);
}

#[tokio::test]
async fn new_keys_start_as_one_batch_and_a_key_starts_again_only_once_its_task_has_ended() {
    let cluster = cluster();
    let watch = FakeWatch::new(&cluster, &pods());
    watch.set([pod("a", "1"), pod("a", "2"), pod("b", "3"), pod("", "4")]);
    let (sender, mut batches) = mpsc::unbounded_channel();
    let mut first_outcomes = VecDeque::from([Next::Wait(None), Next::Finished]);
    let start = |keys: Vec<String>| {
        let script = |_| {
            let outcome = first_outcomes.pop_front().unwrap_or(Next::Wait(None));
            <Script>::new(&cluster, [Ok(outcome)])
        };
        let scripts = Vec::from_iter(keys.iter().map(script));
        sender.send(keys).unwrap();
        scripts
    };
    let namespace = |it: &Object| Some(it.namespace().to_owned()).filter(|it| !it.is_empty());
    let checks = async {
        assert_eq!(batches.recv().await.unwrap(), ["a", "b"]);
        assert_eq!(batches.recv().await.unwrap(), ["b"]);
        watch.set([pod("a", "1"), pod("b", "3"), pod("c", "5")]);
        assert_eq!(batches.recv().await.unwrap(), ["c"]);
    };
    let pods = pods();
    tokio::select! {
        never = run_each(&cluster, &pods, namespace, start) => match never {},
        checked = timeout(DEADLINE, checks) => checked.unwrap(),
    }
}

#[tokio::test]
async fn a_panic_in_one_task_ends_the_operator() {
    async fn serve(harness: Harness) -> Infallible {
        let (cluster, pods) = (&harness.cluster, pods());
        let name = |it: &Object| Some(it.name().to_owned());
        let start = |names: Vec<String>| names.into_iter().map(|_| <Script>::new(cluster, []));
        let work = || run_each(cluster, &pods, name, start);
        harness.leadership.while_leading(work).await
    }
    let cluster = cluster();
    let _crds = FakeWatch::new(&cluster, &Query::crd_conditions());
    let watch = FakeWatch::new(&cluster, &pods());
    watch.set([pod("a", "1")]);
    let operator = Operator::new(cluster, vec![Controller::new("a", &[], serve)], None);
    let crashed: Crashed = operator.run(sleep(DEADLINE)).await.unwrap_err();
    assert!(
        crashed.to_string().contains("the script has run out"),
        "{crashed}"
    );
}
