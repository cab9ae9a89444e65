//! Windsor's placed Secrets, and the pods that use them without being any Component's.

use serde_json::json;

use crate::harness::*;

fn placed(scene: &Scene, value: &str) -> Object {
    let secret = scene.ns.secret("token", "key", value);
    secret.labelled("windsorcli.dev/secret-owner", "a")
}

fn checksum(live: &Object) -> &str {
    live.text("/spec/template/metadata/annotations/checksum.windsorcli.dev~1token")
}

#[test]
fn a_change_rolls_each_user_once_even_across_a_kill() {
    let scene = Scene::new();
    let (cluster, ns) = (&scene.cluster, &scene.ns);
    let secret = placed(&scene, "first");
    let [own, chart, later] =
        ["own", "chart", "later"].map(|it| ns.deployment(it).reading(&secret));
    let idle = |it: &Object| cluster.create(&it.with(json!({"spec": {"replicas": 0}})));
    let (chart, later, bystander) = (
        idle(&chart),
        idle(&later),
        idle(&ns.deployment("bystander")),
    );
    let up = |value| {
        scene.declare(&[component("a", &[&placed(&scene, value), &own])]);
        scene.up(&[])
    };
    up("first").succeeds().sent_no(writing(&chart));
    up("first").succeeds().sent_no(scene.any_change());

    let outage = scene.refuse_for_now(writing(&later));
    let mut killed = up("second");
    killed.until_waiting_for(&["not now"]);
    killed.kill();
    outage.open();
    let mut mended = up("second");
    mended
        .succeeds()
        .reports("object", &["rolled", "later", "token"]);

    for user in [&chart, &later, &own] {
        let live = cluster.get(user);
        assert_eq!(checksum(&live).is_empty(), user == &own);
        let sets = cluster.list(ns.all("apps/v1", "ReplicaSet").labelled("app", user.name()));
        assert!(sets.len() <= 2, "{user} rolled twice");
    }
    mended.sent_no(writing(&chart)).sent_no(writing(&bystander));
    up("second").succeeds().sent_no(scene.any_change());
}

#[test]
fn a_secret_that_existed_rolls_only_if_its_data_differs() {
    for (value, rolls) in [("first", false), ("second", true)] {
        let scene = Scene::new();
        let secret = scene
            .cluster
            .create_as("windsor-cli", &placed(&scene, "first"));
        let chart = scene
            .cluster
            .create(&scene.ns.deployment("chart").reading(&secret));
        scene.declare(&[component("a", &[&placed(&scene, value)])]);
        assert_eq!(
            scene.up(&[]).succeeds().sent(writing(&chart)).len(),
            usize::from(rolls)
        );
    }
}

#[test]
fn via_flux_it_comes_before_the_health_wait_and_goes_after_the_pods() {
    let scene = FluxScene::new().with_namespace();
    let (cluster, made) = (&scene.cluster, scene.new_namespace());
    let secret = made.secret("token", "key", "");
    let namespace = made.manifest();
    let web = made.deployment("web").reading(&secret);
    let declare = |value: &str| {
        let secrets = json!({"token": {"data": {"key": "${word}"}, "namespaces": [made.0]}});
        let system = json!({"name": "app", "secrets": secrets, "resources": [{}]});
        let files = [component("app/resources", &[&namespace, &web])];
        scene.declare_with(
            &files,
            json!({"kustomize": null, "flux": [system]}),
            json!({"word": value}),
        );
    };
    declare("first");
    scene.pace("app-resources", Pace::Frozen);
    let mut up = scene.up_via_flux(&[]);
    up.until_waiting_for(&["Secret", "Namespace", "does not exist"]);
    up.sent_no(writing(&secret));
    scene.pace("app-resources", Pace::Unhealthy);
    cluster.until_present(&secret);
    scene.pace("app-resources", Pace::Prompt);
    up.succeeds().sent_no(writing(&web));

    declare("second");
    assert_eq!(
        scene.up_via_flux(&[]).succeeds().sent(writing(&web)).len(),
        1
    );
    assert!(!checksum(&cluster.get(&web)).is_empty());
    scene
        .up_via_flux(&[])
        .succeeds()
        .sent_no(scene.any_change());

    // Flux would delete the Namespace, and the Secret with it, while the pods are stopping.
    let kustomization = scene.kustomization("app-resources");
    let order = scene.witness(deleting(&kustomization), [(&web).into(), web.pods()]);
    let kept = scene.witness(deleting(&kustomization), [&secret]);
    scene.down_by_name().succeeds();
    order.assert_all_were_gone();
    kept.assert_at_first(|live| !live.is_terminating());
    cluster.assert_gone(&[&secret, &namespace]);
}
