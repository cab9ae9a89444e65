//! A Plan as `up` and `status` see it.

use super::hold_download;
use crate::harness::{fleet::*, *};

#[test]
fn up_waits_for_the_present_spec_of_a_plan_and_status_shows_each_node() {
    let fleet = Turn::take();
    let (scene, _operator) = (&fleet.scene, fleet.operator());
    let [first, second] = ["w1", "w2"].map(|name| fleet.worker(name));
    let declare = |release: &Release| {
        let plan = plan(&[release.on_workers(&[&first, &second])]);
        scene.declare(&[component("upgrade", &[&plan])]);
    };

    let missing = fleet.release(NEW);
    fleet.web.serve(&missing.path, [Reply::status(404)]);
    declare(&missing);
    scene.up(&[]).fails().blames(&[&first.name, "404"]);

    // The Plan's status is at first that of the failed run.
    let release = fleet.release(NEW);
    let download = hold_download(&fleet, &release);
    declare(&release);
    let mut up = scene.up(&[]);
    fleet.web.until_visit(&release.path, 1);
    up.until_waiting_for(&["Plan", &first.name]);
    (fleet.cluster).until(&autopilot(), |it| {
        it.states_of("workers").contains(&"SignalSent")
    });
    // With a proxy of its own, which does not see the writes of `up`.
    let onlooker = Scene::on(fleet.cluster.clone());
    let mut status = onlooker.run(&["status", "-o", "json"]);
    let nodes = status
        .succeeds()
        .sent_no(Request::is_write)
        .events("upgrade");
    let rows = nodes
        .iter()
        .map(|it| ["/node", "/role", "/state", "/step"].map(|key| it.text(key)));
    let expected = [
        [&first.name, "worker", "SignalSent", "Downloading"],
        [&second.name, "worker", "SignalPending", ""],
    ];
    assert_eq!(Vec::from_iter(rows), expected);
    let table = scene.run(&["status"]).succeeds().all_output();
    assert!(
        table.contains(&second.name) && table.contains("Downloading"),
        "{table}"
    );

    download.open();
    up.succeeds();
    second.assert_upgraded(&release);
}
