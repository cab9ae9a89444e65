//! Terraform runs before the first object is applied, and destroys after the last is gone.

use std::{fs, process::Command};

use serde_json::json;

use crate::harness::*;

/// A script that ends once the file exists, or after a minute.
fn awaiting(file: &str) -> String {
    format!("for _ in $(seq 600); do [ -e {file} ] && exit; sleep 0.1; done; exit 1")
}

/// `app` holds the output of `db`, which reads that of `net`.
fn chain(made: &str) -> (ProjectScene, Object) {
    let scene = ProjectScene::new();
    let app = scene.ns.config_map("app");
    scene.manifest("app", &app.holding("${URL}"));
    scene.blueprint(json!({
        "terraform": [
            thing("db", json!({"text": "db.${terraform_output('net', 'text')}", "gone": "echo db >>order"})),
            thing("net", json!({"text": "net", "made": made, "gone": "echo net >>order"})),
        ],
        "kustomize": [{"name": "app", "substitutions": {"URL": "${terraform_output('db', 'text')}"}}],
        "messages": [{"text": "See ${terraform_output('db', 'text')}"}],
    }));
    (scene, app)
}

/// A script that says when it has begun, and ends once the file `go` exists.
fn slow(begin: &str) -> String {
    format!("{begin}; touch begun; {}", awaiting("go"))
}

fn until_begun(scene: &ProjectScene) {
    eventually("a provisioner ran", || {
        scene.file("begun").exists().then_some(())
    });
}

#[test]
fn outputs_reach_the_objects_and_nothing_is_destroyed_while_one_is_left() {
    let (scene, app) = chain("true");
    scene
        .windlass("up")
        .succeeds()
        .reports("message", &["See db.net"]);
    assert_eq!(scene.cluster.get(&app).value(), "db.net");
    scene.windlass("up").succeeds().sent_no(scene.any_change());

    scene.cluster.hold(&app);
    scene
        .windlass("down --confirm=other")
        .exits(2)
        .sent_no(Request::is_write);
    let mut down = scene.windlass("down --yes");
    down.reports("terraformPlan", &[r#"["db","net"]"#])
        .until_waiting_for(&["ConfigMap", "app"]);
    down.interrupt();
    assert!(scene.has_resources("db") && scene.has_resources("net"));

    scene.cluster.release(&app);
    scene
        .windlass(&format!("down --confirm={}", scene.name))
        .succeeds();
    assert_eq!(
        std::fs::read_to_string(scene.file("order")).unwrap(),
        "db\nnet\n"
    );
    assert!(!scene.has_resources("db") && !scene.has_resources("net"));
    scene.assert_forgotten();
}

#[test]
fn components_that_need_nothing_of_each_other_run_at_once_and_need_no_cluster() {
    let scene = ProjectScene::new();
    let meeting = |own, other| {
        thing(
            own,
            json!({"made": format!("touch {own}; {}", awaiting(other))}),
        )
    };
    scene.blueprint(json!({"terraform": [meeting("a", "b"), meeting("b", "a")]}));
    scene.windlass("up").succeeds().sent_no(|_| true);
    scene
        .launch(scene.prepare("down --yes").env_remove("KUBECONFIG"))
        .succeeds();
    assert!(!scene.has_resources("a") && !scene.has_resources("b"));
}

#[test]
fn a_mistake_anywhere_stops_terraform_and_the_cluster_alike() {
    let (scene, _) = chain("true");
    for (file, text, cause) in [
        ("kustomize/app/more.yaml", "kind: [", "broken YAML"),
        ("terraform/thing/more.tf", "variable {", "more.tf"),
    ] {
        scene.write(file, text);
        scene
            .windlass("up")
            .exits(2)
            .blames(&[cause])
            .sent_no(Request::is_write);
        assert!(!scene.file(".windsor/contexts").exists());
        std::fs::remove_file(scene.file(file)).unwrap();
    }
}

#[test]
fn a_failed_component_keeps_its_dependents_and_the_objects_from_starting() {
    let (scene, _) = chain("exit 3");
    let mut up = scene.windlass("up");
    up.fails()
        .blames(&["net", "exit status 3"])
        .sent_no(Request::is_write);
    up.reports("terraform", &["blocked", "net has failed"]);
}

#[test]
fn ctrl_c_lets_it_save_its_state_and_the_next_run_goes_on() {
    let (scene, app) = chain(&slow("true"));
    let mut up = scene.windlass("up");
    until_begun(&scene);
    up.interrupt().sent_no(Request::is_write);
    assert!(scene.has_resources("net") && !scene.has_resources("db"));
    scene.write("go", "");
    // What the stop left half made is tainted, and so is replaced.
    scene.windlass("up").fails().blames(&["replace", "--yes"]);
    scene.windlass("up --yes").succeeds();
    assert_eq!(scene.cluster.get(&app).value(), "db.net");
}

#[test]
fn it_outlives_a_kill_and_what_it_made_is_not_made_twice() {
    let (scene, _) = chain(&slow("echo net >>made"));
    let mut up = scene.windlass("up");
    until_begun(&scene);
    up.kill();
    scene.write("go", "");
    scene.windlass("up").succeeds();
    assert_eq!(
        std::fs::read_to_string(scene.file("made")).unwrap(),
        "net\n"
    );
}

#[test]
fn an_up_waits_for_a_destroy_that_is_under_way() {
    let scene = ProjectScene::new();
    scene.blueprint(json!({"terraform": [thing("db", json!({"gone": slow("true")}))]}));
    scene.windlass("up").succeeds();
    let mut down = scene.windlass("down --yes");
    until_begun(&scene);
    scene
        .windlass("up --timeout 1s")
        .fails()
        .blames(&["another run"]);
    scene.write("go", "");
    down.succeeds();
}

#[test]
fn its_environment_has_the_context_and_what_is_sensitive_there_is_not_shown() {
    let scene = ProjectScene::new();
    scene.write(
        "contexts/_template/schema.yaml",
        "properties: {token: {sensitive: true}}",
    );
    scene.write(
        "@/values.yaml",
        "{token: hunter2, environment: {PW: '${token}'}}",
    );
    scene.blueprint(
        json!({"terraform": [thing("db", json!({"made": "echo $KUBE_CTX-$PW; exit 1"}))]}),
    );
    let mut up = scene.windlass("up --context test");
    assert!(
        !up.fails()
            .blames(&["test-"])
            .all_output()
            .contains("hunter2")
    );
}

#[test]
fn down_without_the_files_says_what_remains_and_down_with_others_refuses() {
    let scene = ProjectScene::new();
    scene.manifest("app", &scene.ns.config_map("app"));
    let extra = Object(thing("extra", json!({})))
        .with(json!({"enabled": "${extra ?? false}", "dependsOn": ["net"]}));
    scene.blueprint(
        json!({"terraform": [thing("net", json!({})), extra], "kustomize": [{"name": "app"}]}),
    );
    scene.windlass("up --set extra=true").succeeds();
    scene
        .windlass("down --yes --set extra=false")
        .fails()
        .blames(&["extra", "--set"])
        .sent_no(scene.any_change());
    scene
        .down_by_name()
        .succeeds()
        .reports("warning", &["Terraform", "remain", "net, extra"]);
    assert!(scene.has_resources("net") && scene.has_resources("extra"));
    scene.assert_forgotten();
}

#[test]
fn terraform_checks_for_updates_only_if_the_user_says_so() {
    let seen = |name: &str, given: Option<&str>| {
        let scene = ProjectScene::new();
        let inputs = json!({"made": format!("printenv CHECKPOINT_DISABLE > {name}")});
        scene.blueprint(json!({"terraform": [thing(name, inputs)]}));
        let mut up = scene.prepare("up");
        scene
            .launch(up.envs(given.map(|it| ("CHECKPOINT_DISABLE", it))))
            .succeeds();
        fs::read_to_string(scene.file(name)).unwrap()
    };
    assert_eq!(seen("unset", None), "1\n");
    assert_eq!(seen("set", Some("")), "\n");
}

#[test]
fn a_component_that_stays_keeps_what_it_needs_unless_it_is_in_the_cluster() {
    let scene = ProjectScene::new();
    let staying = |name, needs| {
        Object(thing(name, json!({}))).with(json!({"destroy": false, "dependsOn": [needs]}))
    };
    let [net, cluster] = ["net", "cluster"].map(|it| thing(it, json!({})));
    scene.blueprint(
        json!({"terraform": [net, cluster, staying("db", "net"), staying("flux", "cluster")]}),
    );
    scene.windlass("up").succeeds();
    scene.windlass("down --yes").succeeds();
    assert!(
        scene.has_resources("db") && scene.has_resources("net") && !scene.has_resources("cluster")
    );
}

/// OpenTofu, but it refuses the suffixes that Terraform 1.10 refuses.
const STRICT_TERRAFORM: &str = r#"#!/bin/sh
if printf %s "$TF_CLI_ARGS_init" | grep -Eq "secret_suffix=[^']*-[0-9]+'"; then
  echo "Error: secret_suffix must not end with '-<number>'" >&2
  exit 1
fi
exec tofu "$@"
"#;

#[test]
fn an_id_that_ends_in_a_number_gets_a_new_state_only_if_the_cluster_has_no_old_one() {
    let scene = ProjectScene::new();
    let (script, program) = (scene.path("script"), scene.path("bin/terraform"));
    fs::write(&script, STRICT_TERRAFORM).unwrap();
    fs::remove_file(&program).unwrap();
    // Another test's child may still hold what we wrote open, which would keep it from running.
    let installed = Command::new("install").args([script, program]).status();
    assert!(installed.unwrap().success());
    let backend = json!({"type": "kubernetes", "kubernetes": {"namespace": scene.ns.0}});
    let values = json!({"terraform": {"backend": backend}});
    scene.write("@/values.yaml", &values.to_string());
    let kubeconfig = fs::read_to_string(scene.cluster.plane.kubeconfig_path()).unwrap();
    scene.write("@/.kube/config", &kubeconfig);
    scene.manifest("app", &scene.ns.config_map("app"));
    let nodes = thing("nodes-2", json!({"made": "touch made"}));
    scene.blueprint(json!({"terraform": [nodes], "kustomize": [{"name": "app"}]}));

    let old = scene.ns.secret("tfstate-default-nodes-2", "tfstate", "any");
    scene.cluster.create(&old);
    let refusal = ["secret_suffix nodes-2", "secret_suffix nodes.2"];
    let output = scene.windlass("up").fails().all_output();
    assert!(refusal.iter().all(|it| output.contains(it)), "{output}");
    assert!(!scene.file("made").exists());

    scene.cluster.delete(&old);
    scene.windlass("up").succeeds();
    assert!(scene.file("made").exists());
}
