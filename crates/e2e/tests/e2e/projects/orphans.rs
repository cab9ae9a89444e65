//! No run goes on while a Terraform state has resources and no component.

use std::{fs, process::Command};

use serde_json::{Value, json};

use crate::harness::*;

fn declare(scene: &ProjectScene, terraform: Value) {
    scene.blueprint(json!({"terraform": terraform, "kustomize": [{"name": "app"}]}));
}

fn unnamed() -> Value {
    json!([{"path": "thing"}])
}

fn brought_up() -> ProjectScene {
    let scene = ProjectScene::new();
    scene.manifest("app", &scene.ns.config_map("app"));
    declare(&scene, unnamed());
    scene.windlass("up").succeeds();
    scene
}

#[track_caller]
fn assert_all_refuse(scene: &ProjectScene) {
    for line in [
        "up",
        "up --yes --prune --adopt",
        "plan",
        "plan --down",
        "down --yes",
    ] {
        scene
            .windlass(line)
            .fails()
            .blames(&[
                "thing: terraform_data.it",
                "declare each component again",
                "mv ",
            ])
            .sent_no(Request::is_write);
    }
}

#[test]
fn a_component_that_is_renamed_disabled_or_dropped_is_refused_until_it_is_back() {
    let scene = brought_up();
    for changed in [
        json!([thing("named", json!({}))]),
        json!([{"path": "thing", "enabled": false}]),
        json!([]),
    ] {
        declare(&scene, changed);
        assert_all_refuse(&scene);
    }
    assert!(scene.has_resources("thing") && !scene.has_resources("named"));

    declare(&scene, unnamed());
    scene.windlass("down --yes").succeeds();
    declare(&scene, json!([thing("named", json!({}))]));
    scene.windlass("up").succeeds();
}

#[test]
fn the_command_in_the_refusal_abandons_the_state() {
    let scene = brought_up();
    declare(&scene, json!([]));
    let error = scene.windlass("up").fails().events("error").remove(0);
    let command = error.text("/message").lines().last().unwrap();
    assert!(
        Command::new("sh")
            .args(["-c", command])
            .status()
            .unwrap()
            .success()
    );
    scene.windlass("up").succeeds();
    assert!(
        scene
            .file(".windsor/@/.tfstate/thing/terraform.tfstate.abandoned")
            .exists()
    );
}

#[test]
fn down_with_adopt_leaves_the_resources_and_says_so() {
    let scene = brought_up();
    declare(&scene, json!([]));
    scene
        .windlass("down --yes --adopt")
        .succeeds()
        .reports("warning", &["thing", "remain"]);
    assert!(scene.has_resources("thing"));
}

#[test]
fn a_blueprint_outside_a_project_is_refused_when_its_last_component_goes() {
    let scene = ProjectScene::new();
    fs::remove_file(scene.file("windsor.yaml")).unwrap();
    scene.manifest("app", &scene.ns.config_map("app"));
    let declare = |terraform| {
        declare(&scene, terraform);
        let text = fs::read_to_string(scene.file("@/blueprint.yaml")).unwrap();
        let blueprint: Object = serde_json::from_str(&text).unwrap();
        let named = blueprint.with(json!({"metadata": {"name": scene.name}}));
        scene.write("blueprint.yaml", &named.0.to_string());
    };
    declare(unnamed());
    scene.windlass("up").succeeds();
    declare(Value::Null);
    assert_all_refuse(&scene);
}

#[test]
fn a_fresh_clone_learns_of_a_state_in_the_backend_from_the_records() {
    let scene = ProjectScene::new();
    scene.manifest("app", &scene.ns.config_map("app"));
    let backend = json!({"type": "kubernetes", "kubernetes": {"namespace": scene.ns.0}});
    scene.write(
        "@/values.yaml",
        &json!({"terraform": {"backend": backend}}).to_string(),
    );
    scene.write(
        "@/.kube/config",
        &fs::read_to_string(scene.cluster.plane.kubeconfig_path()).unwrap(),
    );
    declare(&scene, unnamed());
    scene.windlass("up").succeeds();

    fs::remove_dir_all(scene.file(".windsor/contexts")).unwrap();
    declare(&scene, json!([]));
    scene
        .windlass("up")
        .fails()
        .blames(&["thing", "--adopt"])
        .sent_no(scene.any_change());
    declare(&scene, json!([thing("named", json!({}))]));
    scene
        .windlass("up")
        .fails()
        .blames(&["thing: terraform_data.it"]);
}
