//! What was there before Windlass, or has become another's, is not Windlass's to delete.

use crate::harness::*;

#[test]
fn an_adopted_claim_or_secret_goes_only_with_delete_adopted() {
    let scene = Scene::new();
    let (cluster, ns) = (&scene.cluster, &scene.ns);
    let (claim, secret, map) = (
        ns.claim("data"),
        ns.secret("key", "k", "v"),
        ns.config_map("map"),
    );
    let (dropped, owner) = (
        ns.secret("dropped", "k", "v"),
        scene.served_kind().resource(ns, "owner"),
    );
    let all = [&claim, &secret, &owner, &map, &dropped];
    (all.iter()).for_each(|it| drop(cluster.create_as("kubectl-create", it)));
    cluster.create(&ns.secret("made", "k", "v").owned_by(&cluster.get(&owner)));
    scene.declare(&[component("a", &all)]);
    scene.up(&[]).succeeds();

    scene.declare(&[component("a", &all[..4])]);
    drop(scene.assert_up_keeps(&["--prune"], &[&dropped]));
    scene.up(&["--delete-adopted"]).succeeds();
    cluster.assert_gone(&[&dropped]);

    let mut down = scene.down(&[]);
    down.succeeds().keeps(&claim).keeps(&secret).keeps(&owner);
    down.until_state(&scene.record("a"), "kept");
    cluster.assert_gone(&[&map]);
    scene.down_by_name().succeeds().sent_no(Request::is_delete);
    cluster.assert_present(&all[..3]);
    (scene.run(&["down", "--name", &scene.name, "--yes", "--delete-adopted"])).succeeds();
    cluster.assert_gone(&all);
    scene.assert_forgotten();
}

#[test]
fn what_was_taken_with_adopt_or_only_lost_its_label_goes_like_any_other() {
    let scene = Scene::new();
    let [taken, stripped] = ["taken", "stripped"].map(|it| scene.ns.secret(it, "k", "v"));
    scene.cluster.create(&taken);
    scene.declare(&[component("a", &[&taken, &stripped])]);
    scene.up(&["--adopt"]).succeeds();
    (scene.cluster).patch(&stripped, serde_json::json!({"metadata": {"labels": null}}));
    scene.up(&[]).succeeds();

    scene.down(&[]).succeeds();
    scene.cluster.assert_gone(&[&taken, &stripped]);
}

#[test]
fn what_has_got_a_controller_that_stays_is_let_go() {
    let scene = Scene::new();
    let (secret, owner) = (
        scene.ns.secret("key", "k", "v"),
        scene.served_kind().resource(&scene.ns, "owner"),
    );
    scene.declare(&[component("a", &[&secret, &owner])]);
    scene.up(&[]).succeeds();
    let owned = scene
        .cluster
        .get(&secret)
        .owned_by(&scene.cluster.get(&owner));
    scene.cluster.patch(&secret, owned.0);

    scene.declare(&[component("a", &[&owner])]);
    scene
        .assert_up_keeps(&["--prune"], &[&secret])
        .reports("kept", &["Widget owner", "controller"]);
    assert!(
        !scene
            .cluster
            .get(&scene.record("a"))
            .0
            .to_string()
            .contains("_key_")
    );
}

#[test]
fn helms_mark_keeps_a_plain_manifest() {
    let scene = Scene::new();
    let marked = |name| {
        scene
            .ns
            .config_map(name)
            .annotated("helm.sh/resource-policy", "keep")
    };
    let (dropped, declared) = (marked("dropped"), marked("declared"));
    scene.declare(&[component("a", &[&dropped, &declared])]);
    scene.up(&[]).succeeds();

    scene.declare(&[component("a", &[&declared])]);
    drop(scene.assert_up_keeps(&["--prune"], &[&dropped]));
    scene.down(&[]).succeeds().keeps(&declared);
    scene.cluster.assert_present(&[&dropped, &declared]);
}

#[test]
fn a_mark_on_what_an_object_owns_keeps_that_object() {
    let scene = Scene::new();
    let owner = scene.served_kind().resource(&scene.ns, "owner");
    scene.declare(&[component("a", &[&owner])]);
    scene.up(&[]).succeeds();
    let key = scene
        .ns
        .secret("key", "k", "v")
        .annotated("windlass.dev/prune", "disabled");
    scene
        .cluster
        .create(&key.owned_by(&scene.cluster.get(&owner)));

    scene
        .down(&[])
        .succeeds()
        .keeps(&owner)
        .sent_no(deleting(&owner));
}

#[test]
fn a_move_that_never_happened_leaves_nothing_behind() {
    for prunes in [true, false] {
        let scene = Scene::new();
        let [x, rest] = ["x", "rest"].map(|it| scene.ns.config_map(it));
        let broken = scene.ns.job("broken").failing();
        scene.declare(&[component("a", &[&x, &rest])]);
        scene.up(&[]).succeeds();
        scene.declare(&[
            component("gate", &[&broken]),
            component("a", &[&rest]).after("gate"),
            component("z", &[&x]).after("gate"),
        ]);
        scene.up(&[]).fails();
        assert_eq!(scene.cluster.get(&x).owner(), scene.record("a").name());

        scene.declare(&[component("a", &[&rest])]);
        if prunes {
            scene.up(&["--prune"]).succeeds();
            scene.cluster.assert_gone(&[&x, &scene.record("z")]);
        }
        scene.down(&[]).succeeds();
        scene.cluster.assert_gone(&[&x, &rest, &broken]);
        scene.assert_forgotten();
    }
}

#[test]
fn two_blueprints_that_each_declare_an_object_of_the_other_can_both_go() {
    let (first, second) = (Scene::new(), Scene::new());
    let [x, y] = ["x", "y"].map(|it| first.ns.config_map(it));
    for (scene, own) in [(&first, &x), (&second, &y)] {
        scene.declare(&[component("a", &[own])]);
        scene.up(&[]).succeeds();
    }
    for scene in [&first, &second] {
        scene.declare(&[component("a", &[&x, &y])]);
        scene.up(&[]).fails();
    }

    first.down_by_name().succeeds().keeps(&x);
    first.cluster.assert_present(&[&x, &y]);
    second.down_by_name().succeeds();
    first.cluster.assert_gone(&[&x, &y]);
}

#[test]
fn an_adopted_secret_stays_adopted_when_kubectl_replaces_it() {
    let scene = Scene::new();
    let secret = scene.ns.secret("key", "k", "v");
    scene.cluster.create(&secret);
    scene.declare(&[component("a", &[&secret])]);
    scene.up(&[]).succeeds();
    (scene
        .cluster
        .send(http::Method::PUT, &secret.path(), &secret.0))
    .unwrap();
    scene.up(&[]).succeeds();
    scene.down(&[]).succeeds().keeps(&secret);
}
