//! What a plan says of single objects.

use serde_json::json;

use super::{actions, changes};
use crate::harness::*;

#[test]
fn on_an_empty_cluster_what_has_no_namespace_or_crd_yet_is_marked() {
    let scene = Scene::on(Cluster::private());
    let (ns, kind) = (scene.new_namespace(), scene.new_kind());
    let (thing, app) = (kind.resource(&ns, "thing"), ns.deployment("app"));
    scene.declare(&[
        component("app", &[&thing, &app]),
        component("base", &[&ns.manifest(), &kind.crd()]),
    ]);
    let plan = scene.plan(&[], 3);
    assert_eq!(actions(&plan)[2..], ["create app", "create thing"]);
    changes(&plan)[2].assert_holds(&["its namespace comes first"]);
    changes(&plan)[3].assert_holds(&["its CRD comes first"]);
    scene
        .cluster
        .assert_gone(&[&Namespace("windlass-system".into()).manifest()]);
    scene.plan(&["--down"], 0);
}

#[test]
fn the_servers_spelling_is_no_change_and_its_refusals_are_foretold() {
    let scene = Scene::new();
    let app = |cpu: &str| {
        scene
            .ns
            .deployment("app")
            .with_container(json!({"resources": {"requests": {"cpu": cpu}}}))
    };
    let (claim, theirs) = (scene.ns.claim("data"), scene.ns.config_map("theirs"));
    scene.declare(&[component("app", &[&app("0.5"), &claim])]);
    scene.up(&[]).succeeds();
    scene.declare(&[component("app", &[&app("500m"), &claim])]);
    scene.plan(&[], 0);

    scene
        .cluster
        .create(&theirs.annotated("meta.helm.sh/release-name", "chart"));
    let (misspelt, other) = (
        app("1").with(json!({"spec": {"replcas": 2}})),
        claim.with(json!({"spec": {"storageClassName": "other"}})),
    );
    scene.declare(&[component("app", &[&other, &theirs, &misspelt])]);
    let plan = scene.plan(&[], 1);
    assert_eq!(
        actions(&plan),
        ["refuse data", "refuse theirs", "refuse app"]
    );
    plan.assert_holds(&["lose its data", "the Helm release chart", "replcas"]);

    scene.declare(&[component(
        "app",
        &[
            &other.annotated("windlass.dev/force", "enabled"),
            &theirs,
            &app("0.5"),
        ],
    )]);
    let plan = scene.plan(&["--adopt"], 3);
    assert_eq!(actions(&plan), ["replace data", "adopt theirs"]);
    assert_eq!(super::listed(&plan, "/volumes"), ["data"]);
}

#[test]
fn no_format_shows_a_secrets_value_and_each_shows_its_key() {
    let scene = Scene::new();
    let declare = |password: &str| {
        let secret = scene
            .ns
            .secret("login", "password", password)
            .with(json!({"stringData": {"same": "stays-the-same"}}));
        let (copy, filled) = (
            scene
                .ns
                .config_map("copy")
                .holding(&format!("db://{password}@host")),
            scene.ns.config_map("filled"),
        );
        scene.declare(&[
            component("a", &[&secret, &copy]),
            component("b", &[&filled.holding("is ${password}")]).variables_from(&secret),
        ]);
    };
    declare("the-old-password");
    scene.up(&[]).succeeds();
    declare("the-new-password");
    assert_eq!(
        actions(&scene.plan(&[], 3)),
        ["change login", "change copy", "change filled"]
    );
    for format in ["text", "json", "markdown"] {
        let said = scene
            .run(&["plan", "files", "-o", format])
            .succeeds()
            .all_output();
        assert!(
            said.contains("data.password") && said.contains("db://<hidden>@host"),
            "{said}"
        );
        assert!(
            ["old-pass", "new-pass", "dGhlL", "data.same"]
                .iter()
                .all(|it| !said.contains(it)),
            "{said}"
        );
    }
}

#[test]
fn a_setting_or_a_hook_that_changes_is_a_change() {
    let scene = Scene::new();
    let (map, hook) = (scene.ns.config_map("map"), scene.ns.job("hook"));
    scene.declare(&[component("app", &[&map])
        .set("destroy", false)
        .cleanup(&[&hook])]);
    scene.up(&[]).succeeds();
    scene.plan(&[], 0);
    scene.declare(&[component("app", &[&map]).cleanup(&[&hook.running("other")])]);
    let plan = scene.plan(&[], 3);
    assert_eq!(
        plan["components"][0]["settings"][0],
        json!({"path": "destroy", "before": false, "after": null})
    );
    assert_eq!(plan["components"][0]["settings"][1]["after"], "other");
}

#[test]
fn a_refusal_that_the_same_run_lifts_is_not_final() {
    let scene = Scene::new();
    let class = cluster_scoped(
        "scheduling.k8s.io/v1",
        "PriorityClass",
        &format!("{}-class", scene.name),
    );
    let class = class.with(json!({"value": 1}));
    let pod = scene.ns.object("v1", "Pod", "pod").with(json!({"spec": {
        "priorityClassName": class.name(),
        "containers": [{"name": "main", "image": "app.example/main:1"}],
    }}));
    scene
        .cluster
        .until_present(&scene.ns.object("v1", "ServiceAccount", "default"));
    scene.declare(&[component("a", &[&pod])]);
    scene.plan(&[], 1);

    scene.declare(&[component("a", &[&class, &pod])]);
    scene.plan(&[], 3).assert_holds(&["comes first"]);
    scene.up(&[]).succeeds();
}
