//! What `init` writes works as it is.

use std::fs;

use crate::harness::*;

#[test]
fn the_starter_goes_up_rolls_and_goes_down_and_is_never_overwritten() {
    let scene = Scene::new();
    let (ns, dir) = (scene.new_namespace(), format!("{} New", scene.name));
    scene.run(&["init", &dir, "--name", "No Label"]).exits(2);
    assert!(!scene.path(&dir).exists());
    scene.run(&["init", &dir]).succeeds();

    scene.run(&["up", &dir]).succeeds();
    scene
        .run(&["up", &dir, "--set", "GREETING=Ahoy"])
        .succeeds();
    assert_eq!(scene.cluster.rollouts(&ns.deployment("starter-web")), 1);
    scene.run(&["down", &dir, "--yes"]).succeeds();
    scene.cluster.assert_gone(&[&ns.manifest()]);

    let blueprint = scene.path(&dir).join("blueprint.yaml");
    fs::write(&blueprint, "mine").unwrap();
    scene
        .run(&["init", &dir, "-o", "json"])
        .exits(2)
        .blames(&["blueprint.yaml exists"]);
    assert_eq!(fs::read_to_string(blueprint).unwrap(), "mine");
}
