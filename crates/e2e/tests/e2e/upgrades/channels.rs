//! UpdateConfigs: when a channel is asked, and when its answer becomes a Plan.

use std::thread;

use jiff::{Timestamp, ToSpan, tz::TimeZone};
use serde_json::{Value, json};

use crate::harness::{fleet::*, *};

const INDEX: &str = "/edge/index.yaml";

fn config(fleet: &Fleet, name: &str, strategy: Value) -> Object {
    let spec =
        json!({"channel": "edge", "updateServer": fleet.web.url, "upgradeStrategy": strategy});
    cluster_scoped("autopilot.k0sproject.io/v1beta2", "UpdateConfig", name)
        .with(json!({"spec": spec}))
}

fn periodic(days: &[&str], start: &str, length: &str) -> Value {
    json!({"type": "periodic", "periodic": {"days": days, "startTime": start, "length": length}})
}

fn for_controllers(config: Object) -> Object {
    let targets = json!({"controllers": {"discovery": {"selector": {}}}});
    config.with(json!({"spec": {"planSpec": {"commands": [{"k0supdate": {"targets": targets}}]}}}))
}

/// The keys are in the cases that k0s's server and its documentation use.
fn index_of(release: &Release) -> Reply {
    let (version, url, hash) = (&release.version, &release.url, &release.sha256);
    let entry = format!("{{os: linux, arch: amd64, k0s: '{url}', k0sSha256: '{hash}'}}");
    Reply::ok(&format!("Version: {version}\ndownloadurls:\n- {entry}\n"))
}

fn announce(fleet: &Fleet, release: &Release) {
    fleet.web.serve(INDEX, [index_of(release)]);
}

/// Waits until the answer that the server gives now has been dealt with.
fn until_checked(fleet: &Fleet, path: &str) {
    fleet
        .web
        .until_visit(path, fleet.web.visits(path).len() + 2);
}

fn until_completed(fleet: &Turn, controller: &Machine, restarts: usize) -> Object {
    controller.until_restart(restarts);
    fleet.completes()
}

#[test]
fn the_leader_alone_follows_a_channel_to_each_newer_version() {
    let fleet = Turn::take();
    let (cluster, controller) = (&fleet.cluster, fleet.running("c", Role::Controller));
    cluster.create(&update_server_token("opensesame"));
    // Only a window that spans midnight is open.
    let yesterday = Timestamp::now().to_zoned(TimeZone::UTC) - 1.day();
    let window = periodic(&[&yesterday.strftime("%A").to_string()], "23:00", "2h");
    let config = cluster.create(&for_controllers(config(&fleet, "nightly", window)));
    announce(&fleet, &fleet.release(OLD));
    fleet.stock_takes_the_lease(true);
    let operator = fleet.operator_on(fleet.host(), |command| {
        command
            .env("TZ", clock_at(0, 30, 0))
            .env("K0S_UPDATE_PERIOD", "200ms")
    });
    operator.until_logged("standing by");
    operator.until_renewal();
    assert!(fleet.web.visits(INDEX).is_empty());

    fleet.stock_releases_the_lease();
    until_checked(&fleet, INDEX);
    cluster.assert_gone(&[&autopilot()]);
    let headers = fleet.web.until_visit(INDEX, 1).headers;
    assert_eq!(headers["authorization"], "Bearer opensesame");
    assert_eq!(
        Vec::from_iter(headers.keys().filter(|it| it.starts_with("k0s_"))),
        ["k0s_version"]
    );

    let (new, rebuilt) = (fleet.release(NEW), fleet.release("v1.34.2+k0s.1"));
    announce(&fleet, &new);
    let first = until_completed(&fleet, &controller, 1);
    let source = &first["spec"]["commands"][0]["k0supdate"]["platforms"]["linux-amd64"];
    assert_eq!(*source, json!({"url": new.url, "sha256": new.sha256}));
    cluster.until_event(&config, "PlanWritten", &[NEW]);
    announce(&fleet, &rebuilt);
    let second = until_completed(&fleet, &controller, 2);
    controller.assert_runs(&rebuilt);

    announce(&fleet, &new);
    until_checked(&fleet, INDEX);
    assert_eq!(cluster.get(&second)["spec"], second["spec"]);
    fleet.web.serve(INDEX, [Reply::status(500)]);
    cluster.until_event(&config, "CheckFailed", &["500"]);
    cluster.delete(&config);
    cluster.until_gone(&config);
}

#[test]
fn a_short_window_is_not_missed_and_options_are_passed_on() {
    let fleet = Turn::take();
    let (cluster, controller) = (&fleet.cluster, fleet.running("c", Role::Controller));
    announce(&fleet, &fleet.release(NEW));
    // The pause keeps the Plan, which is for every node, from the sandbox's own.
    let config = config(&fleet, "noon", periodic(&[], "12:00", "1m")).option("pause", "true");
    cluster.create(&config);
    let opens = Timestamp::now().as_second() + 3;
    let _operator = fleet.operator_with(|it| it.env("TZ", clock_at(11, 59, 57)));

    let plan = fleet.waits_for(&["pause"]);
    let written: i64 = plan.text("/spec/id").parse().unwrap();
    assert!(written >= opens, "{written} is before {opens}");
    assert_eq!(plan.states_of("controllers"), ["SignalPending"]);
    assert!(plan.states_of("workers").len() >= 3);
    assert_eq!(controller.step(), "");
}

/// Starts an operator whose clock shows `start`, and answers its first check five seconds later.
/// The window is the minute after noon.
fn check_slowly(fleet: &Turn, start: [i64; 3]) -> (Operator, Object) {
    let (index, gate) = (index_of(&fleet.release(NEW)), Gate::default());
    fleet.web.serve(INDEX, [index.held(&gate)]);
    let config = config(fleet, "slow", periodic(&[], "12:00", "1m")).option("pause", "true");
    let config = fleet.cluster.create(&config);
    let zone = clock_at(start[0], start[1], start[2]);
    let due = Timestamp::now() + 5.seconds();
    let operator = fleet.operator_with(|it| it.env("TZ", &zone));

    fleet.web.until_visit(INDEX, 1);
    // Nothing tells of a window's edge but the clock.
    let left = due.duration_since(Timestamp::now());
    thread::sleep(left.try_into().unwrap_or_default());
    gate.open();
    (operator, config)
}

#[test]
fn a_window_that_shuts_during_a_check_gets_no_plan() {
    let fleet = Turn::take();
    let _controller = fleet.running("c", Role::Controller);
    let (_operator, config) = check_slowly(&fleet, [12, 0, 55]);
    (fleet.cluster).until_event(&config, "UpdateWaiting", &["the window opens"]);
    fleet.cluster.assert_gone(&[&autopilot()]);
}

#[test]
fn a_window_that_opens_during_a_check_is_not_missed() {
    let fleet = Turn::take();
    let _controller = fleet.running("c", Role::Controller);
    let _running = check_slowly(&fleet, [11, 59, 55]);
    let plan = fleet.waits_for(&["pause"]);
    assert_eq!(plan.text("/spec/commands/0/k0supdate/version"), NEW);
}

#[test]
fn a_cron_schedule_takes_only_a_newer_version_and_a_bad_schedule_is_reported() {
    let fleet = Turn::take();
    let (cluster, controller) = (&fleet.cluster, fleet.running("c", Role::Controller));
    let _operator = fleet.operator_with(|it| it.env("TZ", clock_at(12, 30, 0)));
    let cron = |line: &str| json!({"type": "cron", "cron": line});
    for (name, strategy, reason, word) in [
        ("prose", cron("every day"), "InvalidSchedule", "every day"),
        (
            "plural",
            periodic(&["Tuesdays"], "01:00", "1h"),
            "InvalidSchedule",
            "Tuesdays",
        ),
        ("five-fields", cron("0 2 * * *"), "Scheduled", ""),
    ] {
        let config = cluster.create(&config(&fleet, name, strategy));
        cluster.until_event(&config, reason, &[word]);
    }
    assert!(fleet.web.visits(INDEX).is_empty() && fleet.web.visits("/edge").is_empty());

    // This protocol has no hashes, so its files must come over TLS.
    controller.start_agent(&["--ca-file", controller.ca_file().to_str().unwrap()]);
    let (older, new) = (fleet.release("v1.34.0+k0s.0"), fleet.release(NEW));
    let files = serving_over_tls(&new.content);
    let answer = |release: &Release| {
        let urls = json!({"k0s": {"linux-amd64": files.url}});
        Reply::ok(&json!({"version": release.version, "downloadURLs": urls}).to_string())
    };
    fleet.web.serve("/edge", [answer(&older), answer(&new)]);
    cluster.create(&for_controllers(config(
        &fleet,
        "often",
        cron("* * * * * *"),
    )));

    until_completed(&fleet, &controller, 1);
    controller.assert_upgraded(&new);
    let system = cluster.get(&Namespace("kube-system".into()).manifest());
    let visit = fleet.web.until_visit("/edge", 1);
    assert!(
        visit.query.contains(&format!("clusterID={}", system.uid())),
        "{visit:?}"
    );
    assert!(!visit.headers.contains_key("authorization"));
}

fn open_now(fleet: &Fleet, name: &str) -> Object {
    config(fleet, name, periodic(&[], "12:00", "1h")).option("pause", "true")
}

fn checking_often(fleet: &Turn) -> Operator {
    fleet.operator_with(|it| {
        it.env("TZ", clock_at(12, 30, 0))
            .env("K0S_UPDATE_PERIOD", "200ms")
    })
}

#[test]
fn a_file_over_plain_http_with_no_hash_makes_no_plan() {
    let fleet = Turn::take();
    let (_controller, release) = (fleet.running("c", Role::Controller), fleet.release(NEW));
    let unverified = Release {
        sha256: String::new(),
        ..release.clone()
    };
    announce(&fleet, &unverified);
    let config = fleet.cluster.create(&open_now(&fleet, "careless"));
    let _operator = checking_often(&fleet);
    (fleet.cluster).until_event(&config, "CheckFailed", &["plain HTTP", "sha256"]);
    fleet.cluster.assert_gone(&[&autopilot()]);

    announce(&fleet, &release);
    fleet.waits_for(&["pause"]);
}

#[test]
fn the_token_goes_to_no_server_but_its_own() {
    let fleet = Turn::take();
    let (cluster, _controller) = (&fleet.cluster, fleet.running("c", Role::Controller));
    let (token, other) = (
        cluster.create(&update_server_token("opensesame")),
        Web::start(),
    );
    let sent = |web: &Web, path| {
        let next = web.until_visit(path, web.visits(path).len() + 2);
        next.headers.get("authorization").cloned()
    };
    let redirect = |to: &str| [Reply::status(302).header("Location", to)];
    fleet
        .web
        .serve(INDEX, redirect(&format!("{}/first", other.url)));
    other.serve("/first", redirect("/second"));
    cluster.create(&open_now(&fleet, "own"));
    let _operator = checking_often(&fleet);
    assert_eq!(sent(&fleet.web, INDEX).unwrap(), "Bearer opensesame");

    let elsewhere = json!({"spec": {"updateServer": other.url}});
    let stranger = cluster.create(&open_now(&fleet, "stranger").with(elsewhere));
    cluster.until_event(&stranger, "TokenWithheld", &[&fleet.web.url]);
    for path in ["/first", "/second", INDEX] {
        assert_eq!(sent(&other, path), None, "{path}");
    }

    // With two servers and no word on the Secret, neither is assumed.
    let name = |server: Option<&str>| {
        let annotations = json!({"windlass.dev/update-server": server});
        cluster.patch(&token, json!({"metadata": {"annotations": annotations}}));
    };
    name(None);
    assert_eq!([&fleet.web, &other].map(|it| sent(it, INDEX)), [None, None]);
    name(Some(&other.url));
    assert_eq!(sent(&other, INDEX).unwrap(), "Bearer opensesame");
    assert_eq!(sent(&fleet.web, INDEX), None);
}
