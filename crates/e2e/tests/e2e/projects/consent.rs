//! `up` destroys or replaces no Terraform resource without an answer or `--yes`.

use std::{fs, os::unix::fs::PermissionsExt};

use serde_json::json;

use crate::harness::*;

const MODULE: &str = r#"
variable "zone" {}
resource "terraform_data" "disk" { triggers_replace = var.zone }
output "id" { value = terraform_data.disk.id }
"#;
const ADDRESS: &str = "module.main.terraform_data.disk";

/// It is up, and `app` holds the id of a disk that another `zone` replaces.
fn with_disk() -> (ProjectScene, Object) {
    let scene = ProjectScene::new();
    let app = scene.ns.config_map("app");
    scene.manifest("app", &app.holding("${ID}"));
    scene.write("terraform/disk/main.tf", MODULE);
    scene.blueprint(json!({
        "terraform": [{"name": "db", "path": "disk", "inputs": {"zone": "${zone ?? 'first'}"}}],
        "kustomize": [{"name": "app", "substitutions": {"ID": "${terraform_output('db', 'id')}"}}],
    }));
    scene.windlass("up").succeeds();
    let app = scene.cluster.get(&app);
    (scene, app)
}

fn is_replaced(scene: &ProjectScene, app: &Object) -> bool {
    let state = fs::read_to_string(scene.file(".windsor/@/.tfstate/db/terraform.tfstate"));
    !state.unwrap().contains(app.value())
}

#[test]
fn with_no_terminal_it_stops_before_the_apply_and_gives_the_command() {
    let (scene, app) = with_disk();
    let mut plan = scene.command();
    plan.env("PATH", scene.path("bin"))
        .current_dir(scene.file(""));
    let shown = scene
        .launch(plan.args(["plan", "--set", "zone=second"]))
        .succeeds()
        .stdout();
    assert!(
        shown.contains("with up --yes") && shown.contains(ADDRESS),
        "{shown}"
    );

    let mut up = scene.windlass("up --set zone=second");
    up.fails()
        .blames(&[
            "db",
            &format!("replace {ADDRESS}"),
            "up --set zone=… -o json --yes",
        ])
        .sent_no(Request::is_write);
    assert!(!up.all_output().contains("=second") && !is_replaced(&scene, &app));

    scene
        .windlass("up --set zone=second -y")
        .succeeds()
        .reports("terraformDestroys", &["replace", ADDRESS]);
    assert!(is_replaced(&scene, &app));
    assert_ne!(scene.cluster.get(&app).value(), app.value());
    scene.windlass("up --set zone=second").succeeds();
}

#[test]
fn on_a_terminal_it_lists_the_resources_and_only_a_yes_applies_them() {
    let (scene, app) = with_disk();
    for (answer, status) in [("", 1), ("no", 1), ("y", 0)] {
        let mut up = scene.answering(&scene.prepare("up --set zone=second"), answer, |screen| {
            assert!(
                screen.contains(ADDRESS) && !is_replaced(&scene, &app),
                "{screen}"
            );
        });
        up.exits(status);
        assert_eq!(is_replaced(&scene, &app), status == 0);
        assert!(!scene.file(".windsor/@/.plans").exists());
    }
}

#[test]
fn no_other_user_can_enter_the_folders_of_the_state() {
    let (scene, _) = with_disk();
    for folder in [
        ".windsor/@",
        ".windsor/@/.tfstate",
        ".windsor/@/.tfstate/db",
    ] {
        let mode = fs::metadata(scene.file(folder))
            .unwrap()
            .permissions()
            .mode();
        assert_eq!(mode & 0o777, 0o700, "{folder}");
    }
}
