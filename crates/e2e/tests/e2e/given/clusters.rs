//! A run says which cluster it works on.

use serde_json::json;

use crate::harness::*;

#[test]
fn the_first_line_names_the_cluster_and_the_context() {
    let scene = Scene::new();
    // A component with no objects is a warning, which must not come first.
    scene.declare(&[
        component("app", &[&scene.ns.config_map("app")]),
        component("none", &[]),
    ]);
    let lines: [&[&str]; 5] = [
        &["up", "files"],
        &["plan", "files"],
        &["plan", "--down", "files"],
        &["down", "files", "--yes"],
        &["down", "--name", &scene.name, "--yes"],
    ];
    for line in lines {
        let said = scene.run(line).succeeds().stderr();
        let first = said.lines().next().unwrap();
        assert!(
            first.starts_with("Using the cluster test at ") && first.ends_with("(context test)")
        );
        assert_eq!(said.matches("Using the").count(), 1);
    }
    let names = [r#""cluster":"test""#, r#""context":"test""#];
    scene.up(&[]).succeeds().reports("started", &names);
    scene
        .run(&["plan", "files", "-o=json"])
        .succeeds()
        .reports("preview", &names);
    scene.down(&[]).succeeds().reports("plan", &names);
}

#[test]
fn a_project_that_is_up_in_another_cluster_is_mentioned() {
    let (scene, other) = (ProjectScene::new(), Scene::on(Cluster::private()));
    scene.manifest("app", &scene.ns.config_map("app"));
    scene.blueprint(json!({"kustomize": [{"name": "app"}]}));
    assert!(scene.windlass("up").succeeds().events("warning").is_empty());
    let elsewhere = |line| {
        scene.launch(
            scene
                .prepare(line)
                .env("KUBECONFIG", other.path("kubeconfig")),
        )
    };

    for line in ["plan", "down --yes"] {
        elsewhere(line)
            .succeeds()
            .reports("warning", &["another cluster"]);
    }
    assert!(
        scene
            .windlass("down --yes")
            .succeeds()
            .events("warning")
            .is_empty()
    );
    assert!(
        elsewhere("down --yes")
            .succeeds()
            .events("warning")
            .is_empty()
    );
}
