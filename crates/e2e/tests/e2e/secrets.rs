//! A Secret's values reach the Secret and nothing else.

use base64::{Engine, engine::general_purpose::STANDARD};
use serde_json::json;

use crate::harness::*;

const MARKER: &str = "correct-horse-battery-staple";

/// Looks in what the runs printed, and in the records and Events.
#[track_caller]
fn assert_hidden(scene: &Scene, runs: &[Run]) {
    let stored = [
        scene.records(),
        scene.cluster.list(scene.ns.all("v1", "Event")),
    ]
    .concat();
    let stored = stored.iter().map(|object| object.0.to_string());
    for text in stored.chain(runs.iter().map(Run::all_output)) {
        let leaks = text.contains(MARKER) || text.contains(&STANDARD.encode(MARKER));
        assert!(!leaks, "the value is in {text}");
    }
}

/// Runs each command that could show the Secret, the first of them `up`.
fn every_command(scene: &Scene) -> Vec<Run> {
    let commands: [&[&str]; 5] = [
        &["up", "files", "-o", "json"],
        &["up", "files"],
        &["render", "files"],
        &["render", "files", "--blueprint"],
        &["status", "files"],
    ];
    let finished = |arguments| {
        let mut run = scene.run(arguments);
        run.ended();
        run
    };
    commands.into_iter().map(finished).collect()
}

#[test]
fn a_secret_is_applied_but_never_shown_or_recorded() {
    let scene = Scene::new();
    let secret = scene.ns.secret("login", "password", MARKER);
    let hook = scene.ns.secret("hook", "password", MARKER);
    scene.declare(&[component("app", &[&secret]).cleanup(&[&hook])]);

    let mut runs = every_command(&scene);
    runs[0].succeeds();
    assert_hidden(&scene, &runs);
    assert_eq!(scene.records().len(), 1);
    assert_eq!(
        scene.cluster.get(&secret)["data"]["password"],
        STANDARD.encode(MARKER)
    );
    let mut shown = scene.run(&["render", "files", "--show-secrets"]);
    assert!(shown.succeeds().stdout().contains(&STANDARD.encode(MARKER)));
}

#[test]
fn an_invalid_secret_is_named_with_its_key_and_without_its_values() {
    let scene = Scene::new();
    let secret = scene
        .ns
        .secret("login", "password", MARKER)
        .with(json!({"stringData": {"port": 5432}}));
    scene.declare(&[component("app", &[&secret])]);

    let mut runs = every_command(&scene);
    assert_ne!(runs[0].exit_code(), Some(0));
    runs[0].blames(&["login", "port"]);
    assert_hidden(&scene, &runs);
}

#[test]
fn a_refusal_that_echoes_the_request_shows_no_value() {
    let scene = Scene::new();
    let secret = scene.ns.secret("login", "password", MARKER);
    scene.declare(&[component("app", &[&secret])]);
    let is_apply = writing(&secret);
    scene.proxy.intercept(move |request| {
        if is_apply(request) {
            return Verdict::Refuse(400, format!("cannot make sense of {}", request.body));
        }
        Verdict::Forward
    });

    let mut runs = every_command(&scene);
    runs[0].fails().blames(&["Secret", "login"]);
    assert_hidden(&scene, &runs);
}

#[test]
fn a_denial_that_quotes_the_stored_form_shows_no_value() {
    let scene = Scene::new();
    let secret = scene.ns.secret("login", "password", MARKER);
    let mut webhook = Webhook::new();
    webhook.serve(|request| Answer::Deny(format!("too weak: {}", request["object"]["data"])));
    webhook.register(&scene.cluster, &secret);
    scene.declare(&[component("app", &[&secret])]);

    let mut runs = every_command(&scene);
    runs[0].fails().blames(&["login", "too weak"]);
    assert_hidden(&scene, &runs);
}

#[test]
fn a_variable_from_a_secret_stays_as_secret_as_its_source() {
    let scene = Scene::new();
    let source = scene
        .cluster
        .create(&scene.ns.secret("source", "PASSWORD", MARKER));
    let copy = scene.ns.secret("copy", "password", "${PASSWORD}");
    let invalid = scene
        .ns
        .config_map("invalid")
        .labelled("password", "${PASSWORD}!");
    scene.declare(&[
        component("a", &[&copy]).variables_from(&source),
        component("b", &[&invalid]).variables_from(&source),
    ]);

    let mut runs = every_command(&scene);
    runs[0].fails().blames(&["invalid", "labels"]);
    assert_hidden(&scene, &runs);
    assert_eq!(
        scene.cluster.get(&copy)["data"]["password"],
        STANDARD.encode(MARKER)
    );
}
