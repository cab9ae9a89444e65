//! Placeholders, exported owner references and aggregated APIs.

use http::Method;
use serde_json::json;

use super::custom;
use crate::harness::*;

const FILLED: &str = "Y2VydGlmaWNhdGU=";

#[test]
fn a_placeholder_stays_filled_under_up_and_under_the_operator() {
    let scene = Operated::new();
    let secret = scene
        .ns
        .object("v1", "Secret", "tls")
        .with(json!({"data": {"tls.crt": "", "a": "YQ=="}}));
    let hook = Webhook::new().registration(&scene.ns, "none.example", "things");
    let bundled = |bundle: &str| {
        let mut hook = hook.clone();
        hook.0["webhooks"][0]["clientConfig"]["caBundle"] = bundle.into();
        hook
    };
    let witness = scene.ns.config_map("witness");
    let declare = |label: &str| {
        let objects = [&secret, &bundled("Cg=="), &witness].map(|it| it.labelled("round", label));
        scene.declare(&[component("app", &objects.each_ref())]);
    };
    let assert_filled = || {
        assert_eq!(scene.cluster.get(&secret)["data"]["tls.crt"], FILLED);
        assert_eq!(
            scene
                .cluster
                .get(&hook)
                .text("/webhooks/0/clientConfig/caBundle"),
            FILLED
        );
    };
    declare("1");
    scene.up(&[]).succeeds();
    scene
        .cluster
        .patch(&secret, json!({"data": {"tls.crt": FILLED}}));
    scene
        .cluster
        .patch(&hook, json!({"webhooks": bundled(FILLED)["webhooks"]}));
    scene.cluster.assert_is_repaired(&witness);
    scene.up(&[]).succeeds().sent_no(scene.any_change());
    assert_filled();

    scene.cluster.patch(&secret, json!({"data": {"a": "Yg=="}}));
    scene.cluster.until(&secret, |it| it["data"]["a"] == "YQ==");
    declare("2");
    scene.up(&[]).succeeds();
    assert_filled();
}

#[test]
fn a_placeholder_that_was_filled_before_an_adoption_stays_but_our_own_value_can_be_emptied() {
    let scene = Scene::new();
    let secret = |data| {
        scene
            .ns
            .object("v1", "Secret", "login")
            .with(json!({"data": data}))
    };
    scene
        .cluster
        .create_as("kubectl-create", &secret(json!({"theirs": FILLED})));
    scene.deploy(&secret(json!({"theirs": "", "ours": FILLED})));
    let live = scene.deploy(&secret(json!({"theirs": "", "ours": ""})));
    assert_eq!(live["data"], json!({"theirs": FILLED, "ours": ""}));
}

#[test]
fn a_stale_owner_reference_is_left_out_and_a_true_one_is_kept() {
    let scene = Scene::new();
    let owner = scene.cluster.create(&scene.ns.config_map("owner"));
    let earlier = owner.with(json!({"metadata": {"uid": "00000000-0000-0000-0000-000000000000"}}));
    let [exported, owned] = [("exported", &earlier), ("owned", &owner)]
        .map(|(name, it)| scene.ns.config_map(name).owned_by(it));
    scene.declare(&[component("app", &[&exported, &owned])]);
    scene.plan(&[], 3).assert_holds(&["owner reference"]);
    scene
        .up(&[])
        .succeeds()
        .reports("warning", &["exported", "owner reference"]);
    let owners = |it| {
        scene
            .cluster
            .get(it)
            .list("/metadata/ownerReferences")
            .len()
    };
    assert_eq!([owners(&exported), owners(&owned)], [0, 1]);
    scene.up(&[]).succeeds().sent_no(scene.any_change());
}

#[test]
fn an_aggregated_api_gets_no_version_on_a_create_and_nothing_is_taken_unseen() {
    let scene = Scene::new();
    let ours = custom(
        &scene,
        json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true}),
    );
    let theirs = ours.with(json!({"metadata": {"name": "theirs"}}));
    scene
        .cluster
        .create(&theirs.annotated("meta.helm.sh/release-name", "other"));
    // Without a CRD, the kind looks like that of an aggregated server.
    let crd = scene.new_kind().crd();
    scene.proxy.intercept(move |request| {
        match request.body["metadata"]["resourceVersion"].as_str() {
            _ if request.method == Method::GET && request.is_about(&crd) => {
                Verdict::Refuse(404, "not found".into())
            }
            Some("1") if request.path.contains("/widgets") => {
                Verdict::Refuse(500, "a create must have no version".into())
            }
            _ => Verdict::Forward,
        }
    });
    scene.deploy(&ours.with(json!({"spec": {"a": 1, "b": 1}})));
    let (live, _) = scene.change_to(&ours.with(json!({"spec": {"a": 1}})), &["spec.b"]);
    assert_eq!(live["spec"], json!({"a": 1}));

    scene.declare(&[component("app", &[&ours, &theirs])]);
    scene.up(&[]).fails().blames(&["theirs", "Helm release"]);
    assert_eq!(scene.cluster.get(&theirs).owner(), "");
}
