//! Records that do not say what `up` was given, as Windlass wrote them under revision 4 of the CRD.

use serde_json::json;

use super::{declare_backup, up::assert_refused};
use crate::harness::*;

fn forget_what_was_given(scene: &Scene) {
    for record in scene.records() {
        scene
            .cluster
            .patch(&record, json!({"spec": {"origin": {"given": null}}}));
    }
    let values = scene
        .payloads()
        .into_iter()
        .filter(|it| it["type"] == "windlass.dev/set");
    values.for_each(|it| scene.cluster.delete(&it));
}

#[test]
fn up_keeps_their_values_and_records_its_own() {
    let scene = Scene::new();
    let login = scene.ns.secret("login", "password", "${DB_PASSWORD}");
    scene.declare(&[component("db", &[&login])]);
    scene.up(&["--set=DB_PASSWORD=hush"]).succeeds();
    forget_what_was_given(&scene);

    assert_refused(&scene, &[], &["DB_PASSWORD", "login"]);
    scene
        .up(&["--set=DB_PASSWORD=hush"])
        .succeeds()
        .sent_no(writing(&login));
    scene.down(&[]).succeeds();
    scene.assert_forgotten();
}

#[test]
fn down_takes_the_flags_that_give_what_they_hold() {
    let scene = Scene::new();
    let (data, hook) = declare_backup(&scene);
    scene.up(&["--set=DATABASE=orders"]).succeeds();
    forget_what_was_given(&scene);

    for flags in [&[][..], &["--set=DATABASE=other"]] {
        let mut down = scene.down(flags);
        down.fails()
            .blames(&["backup", "--set", "--name"])
            .sent_no(scene.any_change());
    }
    let ran = scene.witness(deleting(&hook), [&hook]);
    scene.down(&["--set=DATABASE=orders"]).succeeds();
    ran.assert_at_first(|hook| hook.value() == "orders");
    scene.cluster.assert_gone(&[&data]);
}

#[test]
fn without_variables_they_need_nothing() {
    let scene = Scene::new();
    let (data, hook) = (scene.ns.config_map("data"), scene.ns.config_map("hook"));
    scene.declare(&[component("db", &[&data]).cleanup(&[&hook])]);
    scene.up(&[]).succeeds();
    forget_what_was_given(&scene);
    scene.up(&[]).succeeds().sent_no(writing(&data));
    forget_what_was_given(&scene);
    scene.down(&[]).succeeds();
    scene.assert_forgotten();
}

#[test]
fn what_they_adopted_without_a_mark_is_known_by_its_age() {
    let scene = Scene::new();
    let (cluster, [found, made]) = (
        &scene.cluster,
        ["found", "made"].map(|it| scene.ns.claim(it)),
    );
    let created = |it: &Object| it.text("/metadata/creationTimestamp").to_owned();
    let then = created(&cluster.create(&found));
    // The server's times have whole seconds.
    let clock = scene.ns.config_map("clock");
    while created(&cluster.create(&clock)) == then {
        cluster.delete(&clock);
    }
    scene.declare(&[component("db", &[&found, &made])]);
    scene.up(&[]).succeeds();
    forget_what_was_given(&scene);
    cluster.patch(
        &found,
        json!({"metadata": {"annotations": {"windlass.dev/adopted": null}}}),
    );
    let mut plan = scene.run(&["plan", "files", "--down", "-o=json"]);
    plan.succeeds()
        .reports("preview", &["found", "there before"]);

    scene.declare(&[component("renamed", &[&found, &made])]);
    scene.up(&["--prune"]).succeeds();
    scene.down(&[]).succeeds().keeps(&found);
    cluster.assert_gone(&[&made]);
    scene.down(&["--delete-adopted"]).succeeds();
    cluster.assert_gone(&[&found]);
}
