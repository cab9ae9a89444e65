//! A sensitive value reaches its Secret and Terraform, and no output or record.

use std::{fs, os::unix::fs::PermissionsExt};

use serde_json::json;

use crate::harness::*;

#[test]
fn a_value_from_a_vault_is_read_once_placed_and_never_shown() {
    let scene = ProjectScene::new();
    let op = scene.path("bin/op");
    fs::write(
        &op,
        "#!/bin/sh\necho \"$@\" >>\"$HOME/asked\"; echo hunter2000",
    )
    .unwrap();
    fs::set_permissions(&op, fs::Permissions::from_mode(0o755)).unwrap();
    let values = json!({
        "secrets": {"onepassword": {"vaults": {"team": {"name": "Team", "url": "team.example"}}}},
        "token": "${secret('team', '-db', 'password')}",
    });
    scene.write("@/values.yaml", &values.to_string());
    scene.manifest("db/resources", &scene.ns.config_map("db"));
    let blueprint = |destroy: bool| {
        json!({
            "terraform": [thing("net", json!({"text": "${token}", "made": "echo $TF_VAR_text | tee seen"}))],
            "flux": [{"name": "db", "destroy": destroy, "resources": [{}], "secrets": {"login": {"data": {"key": "${trim(token)}"}}}}],
            "messages": [{"text": "Use ${token}"}],
        })
    };
    scene.blueprint(blueprint(true));

    let mut runs = ["render", "render --blueprint"].map(|it| scene.windlass(it));
    for run in &mut runs {
        run.succeeds();
    }
    assert!(!scene.path("asked").exists());
    let mut up = scene.windlass("up");
    up.succeeds().reports("message", &["Use <hidden>"]);
    let asked = "item get --reveal --vault=Team --fields=password --account=team.example -- -db\n";
    assert_eq!(fs::read_to_string(scene.path("asked")).unwrap(), asked);
    assert_eq!(
        fs::read_to_string(scene.file("seen")).unwrap(),
        "hunter2000\n"
    );
    let secret = scene.ns.object("v1", "Secret", "login");
    assert_eq!(
        scene.cluster.get(&secret)["data"]["key"],
        "aHVudGVyMjAwMA=="
    );

    let records = json!(scene.records()).to_string();
    // A teardown reads no vault for its objects, and must still heed the files.
    scene.blueprint(blueprint(false));
    scene.windlass("down --yes").succeeds();
    scene.cluster.assert_present(&[&secret]);
    scene
        .run(&["status", "--name", &scene.name, "-o", "json"])
        .succeeds()
        .reports("status", &["2 objects ready"]);
    scene.blueprint(blueprint(true));
    let mut down = scene.windlass("down --yes");
    down.succeeds();
    scene.cluster.assert_gone(&[&secret]);
    for text in [&runs[0], &runs[1], &up, &down]
        .map(Run::all_output)
        .iter()
        .chain([&records])
    {
        assert!(
            !text.contains("hunter2000") && !text.contains("aHVudGVy"),
            "{text}"
        );
    }
}
