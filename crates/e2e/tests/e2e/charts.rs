//! Helm charts, through kustomize and the real `helm`.

use std::{env, fs, path::PathBuf, sync::LazyLock};

use serde_json::json;

use crate::harness::*;

static HELM: LazyLock<PathBuf> =
    LazyLock::new(|| windlass_sandbox::tools::install(&["kubernetes-helm=4.2.0"]).unwrap());

fn write(scene: &Scene, path: &str, text: &str) {
    let file = scene.path(&format!("files/{path}"));
    fs::create_dir_all(file.parent().unwrap()).unwrap();
    fs::write(file, text).unwrap();
}

fn chart(scene: &Scene, folder: &str, objects: &[&Object]) {
    write(
        scene,
        &format!("{folder}/Chart.yaml"),
        "{apiVersion: v2, name: web, version: 1.0.0}",
    );
    write(scene, &format!("{folder}/values.yaml"), "greeting: default");
    for object in objects {
        write(
            scene,
            &format!("{folder}/templates/{}.yaml", object.name()),
            &serde_saphyr::to_string(&object.0).unwrap(),
        );
    }
}

/// With the sandbox's kubectl for kustomize.
fn run(scene: &Scene, line: &str) -> Run {
    let folders = [
        HELM.clone(),
        scene.cluster.plane.tools().bin_dir().to_owned(),
    ];
    let mut command = scene.command();
    command
        .env("PATH", env::join_paths(folders).unwrap())
        .args(line.split(' '))
        .args(["-o", "json"]);
    scene.launch(&mut command)
}

#[test]
fn hooks_are_left_out_until_they_are_chosen_and_then_run_in_their_turn() {
    let scene = Scene::new();
    let hook = |name: &str, events: &str| scene.ns.job(name).annotated("helm.sh/hook", events);
    let [before, after, last, test] = [
        ("before", "pre-install,pre-upgrade"),
        ("after", "post-install,pre-delete"),
        ("last", "pre-delete"),
        ("test", "test"),
    ]
    .map(|it| hook(it.0, it.1));
    let (map, app) = (
        scene.ns.config_map("map").holding("{{ .Values.greeting }}"),
        scene.ns.deployment("app"),
    );
    let kept = scene
        .ns
        .config_map("kept")
        .annotated("helm.sh/resource-policy", "Keep");
    chart(
        &scene,
        "charts/web",
        &[&map, &app, &kept, &before, &after, &last, &test],
    );
    write(&scene, "mine.yaml", "greeting: hello");
    let kustomization = Object(
        json!({"helmCharts": [{"name": "web", "releaseName": "web", "valuesFile": "mine.yaml"}]}),
    );
    write(&scene, "kustomization.yaml", &kustomization.0.to_string());
    let mut plan = run(&scene, &format!("plan files --name {}", scene.name));
    plan.succeeds()
        .reports("warning", &["before is a Helm hook"]);
    assert!(!plan.events("preview")[0].0.to_string().contains("Job"));

    let chosen =
        kustomization.with(json!({"commonAnnotations": {"windlass.dev/helm-hook": "run"}}));
    write(&scene, "kustomization.yaml", &chosen.0.to_string());
    let turns = [
        scene.witness(writing(&map), [&before]),
        scene.witness(writing(&after), [&app]),
    ];
    run(&scene, &format!("up files --name {}", scene.name))
        .succeeds()
        .sent_no(writing(&test))
        .sent_no(writing(&last));
    turns[0].assert_at_first(|it| it.is("Complete"));
    turns[1].assert_at_first(|it| it.is("Available"));
    assert_eq!(scene.cluster.get(&map).value(), "hello");

    let mut down = scene.down_by_name();
    assert!(!down.succeeds().keeps(&kept).sent(writing(&last)).is_empty());
    assert!(
        !down
            .sent(writing(&scene.ns.job("after-pre-delete")))
            .is_empty()
    );
    scene.cluster.assert_gone(&[&map, &before, &after, &last]);
}

#[test]
fn a_component_can_be_a_chart() {
    let scene = Scene::new();
    let map = scene.ns.config_map("map");
    let declare = |entry: Component| {
        scene.declare(&[entry]);
        fs::remove_dir_all(scene.path("files/kustomize/site")).unwrap();
        chart(
            &scene,
            "kustomize/site",
            &[&map.holding("{{ .Release.Name }} in {{ .Release.Namespace }}")],
        );
    };
    declare(component("site", &[&map]));
    run(&scene, "up files")
        .exits(2)
        .blames(&["needs a targetNamespace"]);
    declare(component("site", &[&map]).set("targetNamespace", scene.ns.0.clone()));
    run(&scene, "up files").succeeds();
    assert_eq!(
        scene.cluster.get(&map).value(),
        format!("site in {}", scene.ns.0)
    );
}
