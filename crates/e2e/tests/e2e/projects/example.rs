//! `examples/platform`.

use std::{fs, process::Command};

use crate::harness::*;

const EXAMPLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/platform");

#[test]
fn the_platform_passes_its_tests_goes_up_and_leaves_nothing() {
    let scene = ProjectScene::new();
    fs::remove_dir_all(scene.file("")).unwrap();
    // Its bundle must hold what its folder does.
    let script = r#"cp -R "$0" project; rm -rf project/.windsor; git clone -q project/library.bundle library; diff -r -x .git library project/library"#;
    Run::start(
        Command::new("sh")
            .args(["-ec", script, EXAMPLE])
            .current_dir(scene.path("")),
    )
    .succeeds();
    scene
        .windlass("test")
        .succeeds()
        .reports("tested", &[r#""passed":3"#]);

    let run = |line: &str| {
        scene.windlass(&format!(
            "{line} . --name {} --set monitoring.enabled=true",
            scene.name
        ))
    };
    run("up")
        .succeeds()
        .reports("message", &["portal.platform.test", "10.5.0.10"]);
    let namespaces = ["gateway", "portal", "monitoring"].map(|it| Namespace(it.into()));
    let [gateway, portal, monitoring] = &namespaces;
    let settings = scene.cluster.get(&portal.config_map("portal"));
    assert!(
        settings
            .text("/data/QUEUE_URL")
            .starts_with("amqp://queue.net-")
    );
    assert_eq!(settings["data"]["LOG_LEVEL"], "debug");
    scene.cluster.assert_present(&[
        &gateway.object("v1", "Secret", "gateway-admin"),
        &monitoring.deployment("prober"),
    ]);

    run("down --yes")
        .succeeds()
        .reports("terraform", &["destroyed"]);
    scene
        .cluster
        .assert_gone(&namespaces.map(|it| it.manifest()).each_ref());
    scene.assert_forgotten();
}
