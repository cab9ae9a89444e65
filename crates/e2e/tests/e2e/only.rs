//! `--only`: some components, with what they need or what needs them, and nothing else.

use serde_json::json;

use crate::{harness::*, plan::changes};

#[test]
fn up_takes_what_is_needed_and_down_what_needs_it() {
    let scene = Scene::new();
    let [base, api, web] = ["base", "api", "web"].map(|it| scene.ns.config_map(it));
    let aside = scene.ns.secret("aside", "k", "v");
    let all = [
        component("base", &[&base]),
        component("api", &[&api]).after("base"),
        component("web", &[&web]).after("api"),
        component("aside", &[&aside]),
    ];
    scene.declare(&all);
    scene
        .up(&["--only", "nonsense"])
        .exits(2)
        .sent_no(Request::is_write);
    assert_eq!(changes(&scene.plan(&["--only", "api"], 3)).len(), 2);
    scene.up(&["--only", "api"]).succeeds();
    scene.cluster.assert_present(&[&base, &api]);
    scene
        .cluster
        .assert_gone(&[&web, &aside, &scene.record("web")]);

    scene.up(&[]).succeeds();
    let payloads = scene.payloads();
    scene.declare(&all[..3]);
    scene
        .up(&["--only", "base", "--prune"])
        .succeeds()
        .sent_no(scene.any_change());

    assert_eq!(
        changes(&scene.plan(&["--down", "--only", "api"], 3)).len(),
        2
    );
    let order = scene.witness(deleting(&api), [&web]);
    scene.down(&["--only", "api"]).succeeds();
    order.assert_all_were_gone();
    scene.cluster.assert_gone(&[&api, &scene.record("api")]);
    scene.cluster.assert_present(&[&base, &aside]);
    assert_eq!(scene.payloads(), payloads);
    assert!(
        scene.cluster.get(&scene.lease())["metadata"]["annotations"]["windlass.dev/down"].is_null()
    );
    scene
        .down(&["--only", "nonsense"])
        .succeeds()
        .reports("warning", &["nonsense"])
        .sent_no(scene.any_change());
}

#[test]
fn an_object_that_moves_to_or_from_the_chosen_is_never_deleted() {
    let scene = Scene::new();
    let [first, second, a, b] = ["first", "second", "a", "b"].map(|it| scene.ns.config_map(it));
    scene.declare(&[
        component("a", &[&a, &first, &second]),
        component("b", &[&b]),
    ]);
    scene.up(&[]).succeeds();
    let uids = || [&first, &second].map(|it| scene.cluster.get(it).uid().to_owned());
    let before = uids();

    scene.declare(&[
        component("a", &[&a, &second]),
        component("b", &[&b, &first]),
    ]);
    scene
        .up(&["--only", "a"])
        .succeeds()
        .sent_no(Request::is_delete);
    scene.up(&["--only", "b"]).succeeds();
    assert_eq!(scene.cluster.get(&first).owner(), scene.record("b").name());

    scene.declare(&[
        component("a", &[&a]),
        component("b", &[&b, &first, &second]),
    ]);
    scene
        .down(&["--only", "a"])
        .fails()
        .blames(&["second", "up --only"])
        .sent_no(scene.any_change());
    scene.up(&["--only", "b"]).succeeds();
    scene.down(&["--only", "a"]).succeeds();
    scene.cluster.assert_gone(&[&a]);
    assert_eq!(uids(), before);
}

#[test]
fn what_one_that_is_left_out_still_uses_is_not_deleted() {
    let scene = Scene::new();
    let [old, new] = ["old", "new"].map(|it| scene.ns.config_map(it));
    let claim = scene.ns.claim("data");
    let volume = json!({"name": "data", "persistentVolumeClaim": {"claimName": "data"}});
    let app = scene.ns.deployment("app");
    let app = app.with_pods(json!({"spec": {"volumes": [volume]}}));
    let app = app.with(json!({"spec": {"replicas": 0}}));
    let declare = |settings: &Object| {
        scene.declare(&[
            component("settings", &[settings]),
            component("disk", &[&claim]).set("wait", false),
            component("app", &[&app.reading(settings)]),
        ]);
    };
    declare(&old);
    scene.up(&[]).succeeds();

    declare(&new);
    for (command, only, used) in [
        ("up", "settings", &old),
        ("plan", "settings", &old),
        ("down --yes", "settings", &old),
        ("down --yes", "disk", &claim),
    ] {
        let line = format!("{command} files -o json --only {only}");
        scene
            .run(&Vec::from_iter(line.split(' ')))
            .fails()
            .blames(&[used.name(), ".app still uses it"])
            .sent_no(scene.any_change());
    }
    scene
        .up(&["--only", "settings", "--only", "app"])
        .succeeds();
    scene.cluster.assert_gone(&[&old]);
}
