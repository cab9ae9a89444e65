//! `down` goes by what `up` was given, and refuses a flag that says something else.

use std::fs;

use serde_json::json;

use super::declare_backup;
use crate::harness::*;

#[test]
fn the_hook_runs_with_the_stored_values() {
    let scene = Scene::new();
    let (data, hook) = declare_backup(&scene);
    scene.up(&["--set", "DATABASE=orders"]).succeeds();
    let ran = scene.witness(deleting(&hook), [&hook]);

    scene.down(&[]).succeeds();
    ran.assert_at_first(|hook| hook.value() == "orders");
    scene.cluster.assert_gone(&[&data]);
    scene.assert_forgotten();
}

#[test]
fn a_hook_keeps_its_own_values_after_only() {
    let scene = Scene::new();
    let hooks = ["a", "b"].map(|it| scene.ns.config_map(&format!("{it}-hook")).holding("${DB}"));
    scene.declare(&[
        component("a", &[&scene.ns.config_map("a")]).cleanup(&[&hooks[0]]),
        component("b", &[&scene.ns.config_map("b")]).cleanup(&[&hooks[1]]),
    ]);
    scene.up(&["--set=DB=old"]).succeeds();
    scene.up(&["--set=DB=new", "--only=a"]).succeeds();
    let [a, b] = hooks.each_ref().map(|it| scene.witness(deleting(it), [it]));

    scene.down(&[]).succeeds();
    a.assert_at_first(|hook| hook.value() == "new");
    b.assert_at_first(|hook| hook.value() == "old");
}

#[test]
fn files_that_need_the_flags_of_up_get_them() {
    let (scene, other) = (Scene::new(), Scene::new());
    let file = format!("{}.yaml", scene.name);
    let text =
        "{apiVersion: v1, kind: ConfigMap, metadata: {name: 'app-${ENV}'}, data: {a: 'x${NONE}'}}";
    fs::write(scene.path(&file), text).unwrap();
    let flags = ["--set=ENV=prod", "--allow-unset", "-n", &other.ns.0];
    scene.run(&[&["up", &file], &flags[..]].concat()).succeeds();

    let mut plan = scene.run(&["plan", "--down", &file]);
    assert!(plan.succeeds().stdout().contains("app-prod"));
    scene.run(&["down", &file, "--yes"]).succeeds();
    scene
        .cluster
        .assert_gone(&[&other.ns.config_map("app-prod")]);
}

#[test]
fn a_flag_that_contradicts_the_record_is_refused() {
    let scene = Scene::new();
    let data = scene.ns.config_map("data-${ENV}");
    scene.declare(&[component("app", &[&data])]);
    scene.up(&["--set=ENV=production"]).succeeds();

    let record = scene.record("app");
    let targets = [
        &["files"][..],
        &["--name", &scene.name],
        &["--component", record.name()],
    ];
    for (flag, blamed) in [
        ("--set=ENV=staging", "--set ENV"),
        ("--set=REGION=eu", "--set REGION"),
        ("--unset=ENV", "--unset ENV"),
        ("-n=staging", "-n staging"),
    ] {
        for (command, target) in [["down", "--yes"], ["plan", "--down"]]
            .iter()
            .flat_map(|it| targets.map(|to| (it, to)))
        {
            let mut run = scene.run(&[command, target, &[flag, "-o=json"]].concat());
            run.fails().blames(&[blamed]).sent_no(scene.any_change());
            assert!(!run.all_output().contains("production"));
        }
    }
    scene
        .down(&["--set=ENV=production", "-n", &scene.ns.0])
        .succeeds();
    scene.assert_forgotten();
}

#[test]
fn lost_values_are_not_guessed() {
    let scene = Scene::new();
    let (data, _) = declare_backup(&scene);
    scene.up(&["--set=DATABASE=orders"]).succeeds();
    scene
        .payloads()
        .iter()
        .for_each(|it| scene.cluster.delete(it));

    scene.down(&[]).fails().blames(&["lost", "--name"]);
    scene.up(&[]).fails().blames(&["DATABASE"]);
    scene.cluster.assert_present(&[&data]);
    scene.up(&["--set=DATABASE=orders"]).succeeds();
    scene.down(&[]).succeeds();
}

#[test]
fn another_context_of_the_project_is_refused() {
    let scene = ProjectScene::new();
    scene.manifest("app", &scene.ns.config_map("app"));
    scene.blueprint(json!({"kustomize": [{"name": "app"}]}));
    let same = fs::read_to_string(scene.file("@/blueprint.yaml")).unwrap();
    scene.write("contexts/staging/blueprint.yaml", &same);
    scene.windlass("up").succeeds();

    let mut down = scene.windlass(&format!("down --yes --name {} --env staging", scene.name));
    down.fails()
        .blames(&["context", "staging"])
        .sent_no(Request::is_write);
}

#[test]
fn terraform_destroys_with_the_stored_values_or_not_at_all() {
    let scene = ProjectScene::new();
    scene.manifest("app", &scene.ns.config_map("app"));
    let extra = Object(thing("extra", json!({"gone": "[ ! -e stuck ]"})));
    let extra = extra.with(json!({"enabled": "${extra ?? false}"}));
    scene.blueprint(json!({"terraform": [extra], "kustomize": [{"name": "app"}]}));
    scene.windlass("up --set extra=true").succeeds();

    scene.write("stuck", "");
    scene
        .windlass("down --yes")
        .fails()
        .blames(&["extra", "destroy"]);
    scene.assert_forgotten();
    fs::remove_file(scene.file("stuck")).unwrap();
    scene
        .windlass("down --yes")
        .fails()
        .blames(&["--set extra"]);
    scene.windlass("down --yes --set extra=true").succeeds();
    assert!(!scene.has_resources("extra"));
    scene.windlass("down --yes").succeeds();
}
