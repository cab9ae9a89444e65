//! The end of a failed container's log. Simulated nodes serve none, so the proxy answers for them.

use std::sync::mpsc;

use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::harness::*;

fn is_for_a_log(request: &Request) -> bool {
    request.path.ends_with("/log")
}

fn serve_log(scene: &Scene, log: &str) {
    let log = log.to_owned();
    scene
        .proxy
        .intercept(move |request| match is_for_a_log(request) {
            true => Verdict::Text(log.clone()),
            false => Verdict::Forward,
        });
}

/// The `log` at the end of the first chain of causes.
#[track_caller]
fn log_of(run: &Run) -> Object {
    let mut finding = run.events("why").remove(0).0;
    while let Some(cause) = finding["causes"].get(0).cloned() {
        finding = cause;
    }
    Object(finding["log"].clone())
}

fn why(scene: &Scene, object: &str) -> Object {
    log_of(scene.run(&["why", object, "-o", "json"]).succeeds())
}

/// The status of a container that is not ready.
fn container(name: &str, status: Value) -> Object {
    let image = "app.example/main:1";
    Object(json!({"name": name, "image": image, "imageID": "", "ready": false, "restartCount": 0}))
        .with(status)
}

#[test]
fn up_and_why_show_a_failed_jobs_log_without_any_secret_value() {
    let scene = Scene::new();
    for name in ["one", "all", "mounted", "projected", "variables"] {
        let value = format!("{name}:42");
        scene.cluster.create(&scene.ns.secret(name, "KEY", &value));
    }
    let variable =
        json!({"name": "A", "valueFrom": {"secretKeyRef": {"name": "one", "key": "KEY"}}});
    // A record names its sources only if one of its objects uses them.
    let filled = json!({"name": "B", "value": "${KEY}"});
    let volumes = json!([
        {"name": "a", "secret": {"secretName": "mounted"}},
        {"name": "b", "projected": {"sources": [{"secret": {"name": "projected"}}]}},
        {"name": "c", "secret": {"secretName": "absent", "optional": true}},
    ]);
    let job = scene
        .ns
        .job("migrate")
        .failing()
        .reading(&scene.ns.object("v1", "Secret", "all"))
        .with_container(json!({"env": [variable, filled]}))
        .with_pods(json!({"spec": {"volumes": volumes}}));
    let variables = scene.ns.object("v1", "Secret", "variables");
    scene.declare(&[
        component(
            "keys",
            &[&scene.ns.secret("unread", "KEY", "declared-${P}")],
        ),
        component("app", &[&job])
            .after("keys")
            .variables_from(&variables),
    ]);
    serve_log(
        &scene,
        "one:42, all:42, mounted:42, projected:42\nvariables:42, declared-z!q, z!q\n\u{1b}[31mno such table\u{1b}[0m\n",
    );
    let lines = json!([
        "<hidden>, <hidden>, <hidden>, <hidden>",
        "<hidden>, <hidden>, <hidden>",
        "no such table",
    ]);

    let log = log_of(scene.up(&["--set=P=z!q"]).fails());
    assert_eq!(log["lines"], lines);
    assert!(log["container"] == "main" && log["previous"] == false);
    assert_eq!(why(&scene, "job/migrate")["lines"], lines);
    let said = scene.run(&["up", "files", "--set=P=z!q"]).fails().stderr();
    assert!(
        said.contains("| no such table") && !said.contains("mounted:42"),
        "{said}"
    );

    let events = scene.cluster.list(scene.ns.all("v1", "Event"));
    let stored = json!([scene.records(), events]).to_string();
    assert!(!stored.contains("no such table"), "{stored}");
}

#[test]
fn down_shows_a_failed_hooks_log_and_leaves_its_job() {
    let scene = Scene::new();
    let job = scene.ns.job("backup").failing();
    let login = scene.ns.secret("login", "KEY", "of-a-dependent");
    scene.declare(&[
        component("data", &[&scene.ns.config_map("data")]).cleanup(&[&job]),
        component("app", &[&login]).after("data"),
    ]);
    scene.up(&[]).succeeds();
    serve_log(&scene, "the bucket refused of-a-dependent\n");

    let log = log_of(scene.down(&[]).fails().sent_no(deleting(&job)));
    assert_eq!(log["lines"], json!(["the bucket refused <hidden>"]));
    scene.cluster.assert_gone(&[&login]);
}

#[test]
fn a_crash_loop_shows_the_previous_attempt_of_the_container_that_crashes() {
    let scene = Scene::new();
    let app = scene.ns.deployment("app");
    let setup = json!({"name": "setup", "image": app.image()});
    // No simulated kubelet gets its pod, so the test can play that part.
    let spec = json!({"schedulerName": "none", "initContainers": [setup]});
    scene.cluster.create(&app.with_pods(json!({"spec": spec})));
    let looping = json!({
        "restartCount": 2,
        "state": {"waiting": {"reason": "CrashLoopBackOff"}},
        "lastState": {"terminated": {"exitCode": 1}},
    });
    let waiting = json!({"state": {"waiting": {"reason": "PodInitializing"}}});
    let status = json!({
        "initContainerStatuses": [container("setup", looping)],
        "containerStatuses": [container("main", waiting)],
    });
    let pod = scene.cluster.until_present(app.pods());
    scene.cluster.set_status(&pod, status);
    serve_log(&scene, "no such host\n");

    let mut run = scene.run(&["why", "deploy/app", "-o", "json"]);
    assert_eq!(log_of(run.succeeds())["lines"], json!(["no such host"]));
    let request = run.requests().into_iter().find(is_for_a_log).unwrap();
    for parameter in ["container=setup", "previous=true", "tailLines=20"] {
        assert!(request.query.contains(parameter), "{}", request.query);
    }
}

#[test]
fn of_a_jobs_pods_the_one_that_failed_last_is_shown() {
    let scene = Scene::new();
    let job = scene
        .ns
        .job("work")
        .with(json!({"spec": {"parallelism": 3}}))
        .with_pods(json!({"spec": {"schedulerName": "none"}}));
    scene.cluster.create(&job);
    let pods = eventually("the Job had its pods", || {
        Some(scene.cluster.list(job.pods())).filter(|it| it.len() == 3)
    });
    for (hour, pod) in pods.iter().skip(1).enumerate() {
        let end = json!({"exitCode": 1, "finishedAt": format!("2020-01-01T0{hour}:00:00Z")});
        let failed = container("main", json!({"state": {"terminated": end}}));
        scene
            .cluster
            .set_status(pod, json!({"containerStatuses": [failed]}));
        why(&scene, "job/work").assert_holds(&[pod.name()]);
    }
}

#[test]
fn a_log_is_withheld_while_a_secret_of_its_pod_is_unknown() {
    let scene = Scene::new();
    let login = scene.ns.secret("login", "KEY", "correct-horse");
    let job = scene.ns.job("migrate").failing().reading(&login);
    scene.cluster.create(&login);
    scene
        .cluster
        .until(&scene.cluster.create(&job), |it| it.is("Failed"));
    serve_log(&scene, "got correct-horse\n");
    let assert_withheld = |reason: &str| {
        let said = scene.run(&["why", "job/migrate"]).succeeds().all_output();
        let words = [
            "its log is not shown",
            "/login",
            reason,
            "kubectl logs migrate-",
        ];
        assert!(words.iter().all(|it| said.contains(it)), "{said}");
        assert!(!said.contains("correct-horse"), "{said}");
    };

    scene.cluster.delete(&login);
    assert_withheld("does not exist");
    scene
        .proxy
        .intercept(move |request| match request.is_about(&login) {
            true => Verdict::Refuse(403, "it is forbidden".into()),
            false => Verdict::Forward,
        });
    assert_withheld("it is forbidden");
}

#[test]
fn a_log_that_is_refused_or_never_arrives_changes_nothing_else() {
    let scene = Scene::new();
    scene.declare(&[component("app", &[&scene.ns.job("migrate").failing()])]);
    let mut up = scene.up(&[]);
    let log = log_of(up.fails().blames(&["Job", "migrate"]));
    assert!(log["unavailable"].is_string() && log.list("/lines").is_empty());
    assert_eq!(up.sent(is_for_a_log).len(), 1);

    let (release, held) = mpsc::channel::<()>();
    let held = Mutex::new(held);
    scene.proxy.intercept(move |request| {
        if is_for_a_log(request) {
            held.lock().recv().unwrap_or_default();
        }
        Verdict::Forward
    });
    let log = log_of(scene.up(&[]).fails().blames(&["Job", "migrate"]));
    log.assert_holds(&["no answer came", "kubectl logs migrate-"]);
    drop(release);
}
