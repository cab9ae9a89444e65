//! An `install` that repeats neither `--controllers` nor `--image`.

use super::{OPERATOR, system};
use crate::harness::*;

const VERSION: &str = env!("CARGO_PKG_VERSION");

fn install(scene: &Scene, flags: &[&str]) -> Run {
    scene.run(&[&["install", "-o", "json"], flags].concat())
}

fn of_container(scene: &Scene, field: &str) -> String {
    let live = scene.cluster.get(&system().deployment(OPERATOR));
    let pointer = format!("/spec/template/spec/containers/0/{field}");
    live.text(&pointer).to_owned()
}

#[test]
fn the_controllers_stay_until_others_are_named_or_the_options_are_reset() {
    let scene = Scene::on(Cluster::private());
    let name = format!("{OPERATOR}-component");
    let every_verb = cluster_scoped("rbac.authorization.k8s.io/v1", "ClusterRole", &name);
    install(&scene, &["--controllers=stack"]).succeeds();

    install(&scene, &[])
        .succeeds()
        .reports("warning", &["keeps", "--controllers=stack"])
        .sent_no(writing(&system().deployment(OPERATOR)));
    assert_eq!(of_container(&scene, "args/1"), "--controllers=stack");
    scene.cluster.assert_gone(&[&every_verb]);

    install(&scene, &["--controllers=rollout"]).succeeds();
    assert_eq!(of_container(&scene, "args/1"), "--controllers=rollout");

    install(&scene, &["--reset-options"])
        .succeeds()
        .reports("warning", &["loses", "--controllers=rollout"]);
    scene.cluster.assert_present(&[&every_verb]);
    assert!(install(&scene, &[]).succeeds().events("warning").is_empty());
    let defaults = "--controllers=component,stack,rollout,authproxy,autopilot";
    assert_eq!(of_container(&scene, "args/1"), defaults);
}

#[test]
fn the_image_is_followed_or_kept_only_if_it_is_a_default_or_of_this_version() {
    let scene = Scene::on(Cluster::private());
    install(&scene, &["--image=localhost/windlass:0.0.1"]).succeeds();
    install(&scene, &[]).succeeds();
    let default = format!("localhost/windlass:{VERSION}");
    assert_eq!(of_container(&scene, "image"), default);

    let old = "example.test/windlass:0.0.1";
    install(&scene, &["--image", old]).succeeds();
    for flags in [&[][..], &["--reset-options"]] {
        install(&scene, flags)
            .fails()
            .blames(&[old, "--image"])
            .sent_no(Request::is_write);
    }

    let current = format!("example.test/windlass:{VERSION}");
    install(&scene, &["--image", &current]).succeeds();
    for flags in [&[][..], &["--reset-options"]] {
        install(&scene, flags)
            .succeeds()
            .reports("warning", &["keeps", &current]);
        assert_eq!(of_container(&scene, "image"), current);
    }
}
