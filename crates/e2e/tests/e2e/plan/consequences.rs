//! What restarts, what is lost, and what is known only afterwards.

use serde_json::json;

use super::{actions, listed};
use crate::harness::*;

#[test]
fn a_namespace_that_others_empty_first_is_said_to_go_and_one_with_a_guest_to_stay() {
    let scene = Scene::new();
    let ([emptied, lived_in], stays) = (
        ["emptied", "lived-in"].map(|it| Namespace(format!("{}-{it}", scene.name))),
        scene.ns.config_map("stays"),
    );
    let base = |more: &[&Object]| component("base", &[&[&stays], more].concat());
    let other = scene.ns.config_map("other");
    scene.declare(&[
        base(&[&emptied.manifest(), &lived_in.manifest()]),
        component("app", &[&emptied.config_map("map"), &other]),
    ]);
    scene.up(&[]).succeeds();
    scene.cluster.create(&lived_in.claim("guest"));

    scene.declare(&[base(&[]), component("app", &[&other])]);
    let plan = scene.plan(&[], 3);
    assert_eq!(
        actions(&plan)
            .into_iter()
            .filter(|it| it != "prune map")
            .collect::<Vec<_>>(),
        [format!("prune {}", emptied.0)]
    );
    assert_eq!(listed(&plan, "/kept"), [lived_in.0.as_str()]);
    assert_eq!(listed(&scene.plan(&["--prune"], 3), "/volumes"), ["guest"]);
    scene.up(&[]).succeeds();
    scene.cluster.assert_gone(&[&emptied.manifest()]);
    scene.cluster.assert_present(&[&lived_in.manifest()]);
}

#[test]
fn down_is_shown_in_order_with_what_goes_along_and_what_stays() {
    let scene = Scene::new();
    let (ns, archive) = (scene.new_namespace(), scene.ns.config_map("archive"));
    scene.declare(&[
        component("base", &[&ns.manifest()]),
        component("db", &[&ns.stateful_set("db", "standard")]).cleanup(&[&ns.job("backup")]),
        component("archive", &[&archive]).set("destroy", false),
    ]);
    scene.up(&[]).succeeds();
    scene.cluster.create(&ns.config_map("guest"));
    let plan = scene.plan(&["--down"], 3);
    assert_eq!(
        actions(&plan),
        ["delete db".to_owned(), format!("delete {}", ns.0)]
    );
    assert_eq!(
        [listed(&plan, "/foreign"), listed(&plan, "/volumes")],
        [["guest"], ["data-db-0"]]
    );
    assert_eq!(
        [
            &plan["components"][0]["note"],
            &plan["components"][2]["fate"]
        ],
        ["its hook runs first", "kept"]
    );
}

#[test]
fn a_changed_stack_names_its_inputs_and_what_may_restart() {
    let scene = StackScene::new();
    let _operator = scene.operator(&[]);
    let (outputs, input) = (
        scene.ns.object("v1", "Secret", "outputs"),
        scene.ns.config_map("input"),
    );
    let from = json!({"kind": "ConfigMap", "name": "input", "keys": {"Label": "value"}});
    let stack = scene.ns.stack("queue").with(json!({"spec": {"outputsTo": {"kind": "Secret", "name": "outputs"}, "parametersFrom": [from]}}));
    let (app, filled) = (
        scene.ns.deployment("app").reading(&outputs),
        scene.ns.config_map("filled").holding("${Label}"),
    );
    let declare = |first: &[&Object]| {
        scene.declare(&[
            component("queue", first),
            component("app", &[&app, &filled]).variables_from(&outputs),
        ])
    };
    declare(&[&stack, &input]);
    scene.plan(&[], 3).assert_holds(&["known only after apply"]);
    scene.up(&[]).succeeds();
    scene.plan(&[], 0);

    declare(&[
        &stack.with(json!({"spec": {"tags": {"team": "a"}}})),
        &input.holding("second"),
    ]);
    let plan = scene.plan(&[], 3);
    assert_eq!(
        actions(&plan),
        ["change input", "change queue", "change filled"]
    );
    Object(plan["updates"][0].clone()).assert_holds(&["tags.team", "input changes in value"]);
    assert_eq!(
        (listed(&plan, "/restarts"), &plan["restarts"][0]["certain"]),
        (vec!["app".to_owned()], &json!(false))
    );
    assert_eq!(listed(&scene.plan(&["--down"], 3), "/external"), ["queue"]);
}

#[test]
fn workloads_outside_the_blueprint_restart_for_a_proxy_or_for_reloaders_annotation() {
    let scene = ProxyScene::new();
    let (map, idle) = (scene.ns.config_map("map"), json!({"spec": {"replicas": 0}}));
    let [proxied, reloaded, plain] = ["proxied", "reloaded", "plain"]
        .map(|it| scene.ns.deployment(it).reading(&map).with(idle.clone()));
    for workload in [
        &proxied,
        &reloaded.annotated("reloader.stakater.com/auto", "true"),
        &plain,
    ] {
        scene.cluster.create(workload);
    }
    scene.cluster.create(&map);
    scene.declare(&[component(
        "app",
        &[&map.holding("second"), &scene.ns.proxy("db", &proxied)],
    )]);
    assert_eq!(
        listed(&scene.plan(&[], 3), "/restarts"),
        ["proxied", "reloaded"]
    );
}

#[test]
fn terraforms_plan_comes_first_and_what_reads_its_new_outputs_is_marked() {
    let scene = ProjectScene::new();
    scene.manifest("app", &scene.ns.config_map("app").holding("${URL}"));
    let declare = |text: &str| {
        scene.blueprint(json!({
            "terraform": [thing("net", json!({"text": text})), thing("db", json!({"text": "${terraform_output('net', 'text')}"}))],
            "kustomize": [{"name": "app", "substitutions": {"URL": "${terraform_output('db', 'text')}"}}],
        }))
    };
    let plan = |line: &str, status| {
        scene
            .windlass(line)
            .exits(status)
            .sent_no(Request::is_write)
            .events("preview")
            .remove(0)
    };
    declare("first");
    assert_eq!(
        plan("plan --exit-code", 3)["terraform"][0]["resources"][0]["action"],
        "create"
    );
    scene
        .windlass("up --only app")
        .fails()
        .blames(&["--only runs no Terraform"]);
    assert!(!scene.has_resources("net"));
    scene.windlass("up").succeeds();
    plan("plan --exit-code", 0);

    declare("second");
    let changed = plan("plan", 0);
    assert_eq!(changed["terraform"][0]["resources"][0]["action"], "update");
    changed.assert_holds(&["only once net is applied", "known after Terraform"]);
    assert_eq!(plan("plan --down", 0)["terraform"][0]["component"], "db");
    scene.windlass("down --yes --only app").succeeds();
    scene.windlass("up --only app").succeeds();
    assert_eq!(
        scene.cluster.get(&scene.ns.config_map("app")).value(),
        "first"
    );
}
