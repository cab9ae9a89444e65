//! A node and a module from a Git source.

use std::{fs, process::Command};

use serde_json::json;

use crate::harness::*;

#[test]
fn a_pinned_source_works_once_its_server_is_gone_and_a_branch_does_not() {
    let scene = ProjectScene::new();
    let (app, repository) = (scene.ns.config_map("app"), scene.path("library"));
    scene.manifest("app", &app.holding("${TEXT}"));
    fs::create_dir(&repository).unwrap();
    fs::rename(scene.file("kustomize"), repository.join("kustomize")).unwrap();
    fs::rename(scene.file("terraform"), repository.join("modules")).unwrap();
    let script = "git init -qb main; git add .; git -c user.name=a -c user.email=a@example.test commit -qm a; git rev-parse HEAD";
    let commit = Run::start(
        Command::new("sh")
            .args(["-ec", script])
            .current_dir(&repository),
    )
    .succeeds()
    .stdout();
    let declare = |reference| {
        scene.blueprint(json!({
            "sources": [{"name": "library", "url": "../library", "pathPrefix": "modules", "ref": reference}],
            "terraform": [{"path": "thing", "source": "library", "values": {"text": "old era"}}],
            "kustomize": [{"name": "app", "source": "library", "substitutions": {"TEXT": "${terraform_output('thing', 'text')}"}}],
        }));
    };
    declare(json!({"branch": "main"}));
    scene
        .windlass("up")
        .succeeds()
        .reports("source", &["library", "fetched", &commit]);
    assert_eq!(scene.cluster.get(&app).value(), "old era");

    fs::remove_dir_all(&repository).unwrap();
    scene
        .windlass("up")
        .fails()
        .blames(&["blueprint.yaml:1", "library", &commit])
        .sent_no(Request::is_write);
    declare(json!({"commit": commit}));
    scene
        .windlass("down --yes")
        .succeeds()
        .reports("source", &["cached"]);
    scene.cluster.assert_gone(&[&app]);
    assert!(!scene.has_resources("thing"));
}
