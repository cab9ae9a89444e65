//! A value that goes into a Secret is secret in every other object too, however short it is.

use serde_json::json;

use crate::harness::*;

fn app(scene: &Scene, value: &str) -> Object {
    let env =
        json!({"env": [{"name": "PASSWORD", "value": value}, {"name": "MODE", "value": "open"}]});
    scene.ns.deployment("web").with_container(env)
}

/// Runs `plan`, `render`, `up` and `status`. Neither their output, nor the records and Events, have any of `values`.
#[track_caller]
fn assert_hidden(scene: &Scene, flags: &[&str], values: &[&str]) {
    let commands: [&[&str]; 6] = [
        &["plan"],
        &["plan", "-o=json"],
        &["render"],
        &["render", "--blueprint"],
        &["up", "-o=json"],
        &["status"],
    ];
    let said = commands.map(|it| {
        scene
            .run(&[it, &["files"], flags].concat())
            .ended()
            .all_output()
    });
    let stored = json!([
        scene.records(),
        scene.cluster.list(scene.ns.all("v1", "Event"))
    ]);
    for text in said.into_iter().chain([stored.to_string()]) {
        let text = text.to_lowercase();
        assert!(
            !values.iter().any(|it| text.contains(it)),
            "a value is in {text}"
        );
    }
}

#[test]
fn a_variable_of_a_secret_is_hidden_in_every_component() {
    let scene = Scene::new();
    let (login, web) = (
        scene.ns.secret("login", "url", "pg://u:${P}@db"),
        app(&scene, "${P}"),
    );
    let map = scene.ns.config_map("map").holding("x${P}x ${P^^}");
    scene.declare(&[
        component("a", &[&login]),
        component("b", &[&web, &map]).after("a"),
    ]);
    assert_hidden(&scene, &["--set=P=z!q"], &["z!q"]);
    assert_hidden(&scene, &["--set=P=summer2026zq"], &["z!q", "summer"]);
    assert_hidden(&scene, &["--set=P=summer2026"], &[">zq", "summer"]);
    assert_hidden(&scene, &["--set=P=w!v"], &["summer", "w!v"]);
    assert_eq!(scene.cluster.get(&map).value(), "xw!vx W!V");
    scene
        .up(&["--set=P=w!v"])
        .succeeds()
        .sent_no(scene.any_change());

    let render = |flags: &[&str]| {
        scene
            .run(&[&["render", "files", "--set=P=w!v"], flags].concat())
            .succeeds()
            .stdout()
    };
    assert!(render(&[]).contains("open") && render(&["--show-secrets"]).contains("w!v"));
    scene.down_by_name().succeeds();
    scene.cluster.assert_gone(&[&web, &map]);
    scene.assert_forgotten();
}

#[test]
fn a_short_value_that_is_written_twice_is_hidden() {
    let scene = Scene::new();
    for value in ["z!q", "w!v"] {
        let login = scene.ns.secret("login", "password", value);
        scene.declare(&[component("app", &[&login, &app(&scene, value)])]);
        assert_hidden(&scene, &[], &["z!q", "w!v"]);
    }
}

#[test]
fn a_refusal_that_quotes_another_object_shows_no_value() {
    let scene = Scene::new();
    let invalid = scene.ns.config_map("invalid").labelled("password", "${P}");
    scene.declare(&[
        component("a", &[&scene.ns.secret("login", "password", "${P}")]),
        component("b", &[&invalid]),
    ]);
    assert_hidden(&scene, &["--set=P=z!q"], &["z!q"]);
    scene
        .up(&["--set=P=z!q"])
        .fails()
        .blames(&["invalid", "labels"]);
}

#[test]
fn the_operator_restores_an_object_that_holds_one() {
    let scene = Operated::new();
    let map = scene.ns.config_map("map");
    let login = scene.ns.secret("login", "password", "${P}");
    scene.declare(&[component("app", &[&login, &map.holding("${P}")])]);
    scene.up(&["--set=P=z!q"]).succeeds();
    scene.cluster.assert_is_repaired(&map.holding("z!q"));
}
