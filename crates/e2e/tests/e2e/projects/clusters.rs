//! Which cluster a context means, and what `down` does when it cannot reach that.

use std::fs;

use serde_json::json;

use crate::harness::*;

/// Nothing listens on the first port.
const DEAD: &str = "{current-context: a, contexts: [{name: a, context: {cluster: a}}], clusters: [{name: a, cluster: {server: 'http://127.0.0.1:1'}}]}";

/// Terraform's `cluster` writes the context's kubeconfig. Its destroy fails while the file `stuck` exists.
fn with_cluster() -> (ProjectScene, Object) {
    let scene = ProjectScene::new();
    let (app, folder) = (
        scene.ns.config_map("app"),
        format!("contexts/{}/.kube", scene.name),
    );
    scene.manifest("app", &app);
    let scripts = json!({"made": format!("mkdir {folder}; cp ../kubeconfig {folder}/config"), "gone": "[ ! -e stuck ]"});
    scene.blueprint(json!({"terraform": [thing("net", json!({})), Object(thing("cluster", scripts)).with(json!({"dependsOn": ["net"]}))], "kustomize": [{"name": "app"}]}));
    scene.write("dead", DEAD);
    scene
        .launch(scene.prepare("up").env("KUBECONFIG", "dead"))
        .succeeds();
    scene.cluster.assert_present(&[&app]);
    (scene, app)
}

#[test]
fn a_cluster_that_cannot_be_reached_keeps_terraform_from_destroying() {
    let (scene, app) = with_cluster();
    scene
        .launch(scene.prepare("status .").env("KUBECONFIG", "dead"))
        .succeeds()
        .reports("status", &["ready"]);
    scene.write("@/.kube/config", DEAD);
    scene
        .windlass("down --yes")
        .fails()
        .blames(&["127.0.0.1:1", "--skip-cluster"]);
    fs::remove_file(scene.file("@/.kube/config")).unwrap();
    scene
        .launch(scene.prepare("down --yes").env_remove("KUBECONFIG"))
        .fails()
        .blames(&["--kubeconfig"]);
    assert!(scene.has_resources("cluster") && scene.has_resources("net"));
    scene
        .launch(
            scene
                .prepare("down --yes --skip-cluster")
                .env("KUBECONFIG", "dead"),
        )
        .succeeds();
    assert!(!scene.has_resources("cluster") && !scene.has_resources("net"));
    scene.cluster.assert_present(&[&app]);
}

#[test]
fn a_down_that_failed_after_the_objects_is_finished_without_the_cluster() {
    let (scene, app) = with_cluster();
    scene.write("stuck", "");
    scene
        .windlass("down --yes")
        .fails()
        .blames(&["cluster", "destroy"]);
    scene.cluster.assert_gone(&[&app]);
    assert!(scene.has_resources("net"));
    scene.write("@/.kube/config", DEAD);
    fs::remove_file(scene.file("stuck")).unwrap();
    scene.windlass("down --yes").succeeds();
    assert!(!scene.has_resources("cluster") && !scene.has_resources("net"));
    scene.windlass("down --yes").succeeds();
}

#[test]
fn a_cluster_that_knows_nothing_of_the_context_does_not_count_as_emptied() {
    let (scene, _) = with_cluster();
    scene.down_by_name().succeeds();
    for file in ["@/.kube/config", ".windsor/@/windlass.json"] {
        fs::remove_file(scene.file(file)).unwrap();
    }
    scene
        .windlass("down --yes")
        .fails()
        .blames(&["may not be the right one"]);
    assert!(scene.has_resources("cluster"));
}

#[test]
fn terraform_outlives_the_objects_under_every_name_and_in_every_cluster() {
    let scene = ProjectScene::new();
    let app = scene.ns.config_map("app");
    scene.manifest("app", &app);
    scene.blueprint(json!({"terraform": [thing("db", json!({}))], "kustomize": [{"name": "app"}]}));
    let blue = format!(". --name {}-blue", scene.name);
    scene.windlass(&format!("up {blue}")).succeeds();
    let elsewhere = Operated::new();
    for line in [
        "down --yes".to_owned(),
        format!(
            "down --yes {blue} --kubeconfig {}",
            elsewhere.path("kubeconfig").display()
        ),
    ] {
        scene
            .windlass(&line)
            .fails()
            .blames(&["-blue at", "take that down first"]);
    }
    assert!(scene.has_resources("db"));
    scene.windlass(&format!("down --yes {blue}")).succeeds();
    assert!(!scene.has_resources("db"));
}

#[test]
fn files_of_another_origin_are_refused_before_terraform_runs() {
    let scene = ProjectScene::new();
    let app = scene.ns.config_map("app");
    scene.declare(&[component("app", &[&app])]);
    scene.up(&[]).succeeds();
    scene.manifest("app", &app);
    scene.blueprint(json!({"terraform": [thing("db", json!({}))], "kustomize": [{"name": "app"}]}));
    scene.windlass("up").fails().blames(&["--adopt"]);
    assert!(!scene.has_resources("db"));
}

#[test]
fn neither_another_contexts_cluster_nor_the_sandbox_stands_in_for_a_contexts_own() {
    let scene = ProjectScene::new();
    scene.manifest("app", &scene.ns.config_map("app"));
    scene.blueprint(json!({"kustomize": [{"name": "app"}]}));
    scene.write(
        "contexts/prod/.kube/config",
        &fs::read_to_string(scene.path("kubeconfig")).unwrap(),
    );
    let mut up = scene.launch(
        scene
            .prepare("up")
            .env("KUBECONFIG", scene.file("contexts/prod/.kube/config")),
    );
    up.fails().blames(&["another context"]).sent_no(|_| true);

    scene.blueprint(json!({"terraform": [thing("net", json!({}))]}));
    scene.write("@/.kube/config", DEAD);
    for line in ["up --sandbox", "down --sandbox --yes"] {
        scene
            .windlass(line)
            .exits(2)
            .blames(&["its real Terraform"]);
    }
    assert!(!scene.has_resources("net"));
}
