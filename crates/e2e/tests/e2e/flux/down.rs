//! A node is gone when its objects are, whatever Flux says.

use serde_json::json;

use super::*;

#[test]
fn a_node_goes_only_when_the_pods_of_its_dependents_have() {
    let scene = FluxScene::new();
    let (cluster, ns) = (&scene.cluster, &scene.ns);
    let (data, web) = (ns.claim("data"), ns.deployment("web").lingering());
    scene.declare(&[component("a", &[&data]), component("b", &[&web]).after("a")]);
    scene.up_via_flux(&[]).succeeds();
    let pod = cluster.until_present(web.pods());
    let (a, b) = (scene.kustomization("a"), scene.kustomization("b"));
    let suspended = scene.witness(deleting(&b), [&a]);
    let saved = scene.witness(deleting(&b), [&scene.record("b")]);
    let order = scene.witness(deleting(&a), [&b, &web, &pod]);
    scene.deeds();

    let mut down = scene.down_by_name();
    cluster.until_gone(&b);
    down.until_waiting_for(&[pod.name(), HOLD]);
    cluster.release(&pod);
    down.succeeds().sent_no(deleting(&data));

    let plan = down.events("plan").remove(0);
    assert_eq!(
        plan["components"][0],
        json!({"component": scene.record("b").name(), "objects": 2, "hook": false})
    );
    assert_eq!(plan["volumes"][0]["object"]["name"], "data");
    suspended.assert_at_first(is_suspended);
    saved.assert_at_first(|live| {
        live["status"]["deletion"]
            .to_string()
            .contains("_web_apps_Deployment")
    });
    order.assert_all_were_gone();
    assert_eq!(scene.deeds(), ["deleted b", "deleted a"]);
    cluster.assert_gone(&[&data, &a, &scene.source(), &scene.gitops.manifest()]);
    scene.assert_forgotten();
}

#[test]
fn an_interrupted_down_resumes_and_a_killed_one_is_mended() {
    let scene = FluxScene::new().with_namespace();
    let cluster = &scene.cluster;
    let [first, second] = pair(&scene);
    let (a, b) = (scene.kustomization("a"), scene.kustomization("b"));
    let specs = || [&a, &b].map(|it| cluster.get(it)["spec"].clone());
    let before = specs();

    let outage = scene.refuse_for_now(deleting(&b));
    let stuck = || {
        let down = scene.down(&["--via", "flux"]);
        down.until_waiting_for(&["not now"]);
        assert!(is_suspended(&cluster.get(&a)));
        down
    };
    stuck().interrupt();
    assert_eq!(specs(), before);
    stuck().kill();
    scene.up_via_flux(&[]).succeeds();
    assert_eq!(specs(), before);
    outage.open();

    // Once the Kustomization is gone, only the record knows of its objects.
    cluster.hold(&second);
    let order = scene.witness(deleting(&a), [&second]);
    let mut killed = scene.down_by_name();
    cluster.until_gone(&b);
    killed.kill();
    let mut down = scene.down_by_name();
    down.until_waiting_for(&["ConfigMap", HOLD]);
    cluster.release(&second);
    down.succeeds();
    order.assert_all_were_gone();
    cluster.assert_gone(&[&first, &a]);
    scene.assert_forgotten();
}

#[test]
fn a_stuck_node_fails_alone_and_keeps_what_it_depends_on() {
    let scene = FluxScene::new().with_namespace();
    let (cluster, ns) = (&scene.cluster, &scene.ns);
    let [base, stuck, free] = ["base", "stuck", "free"].map(|it| ns.config_map(it));
    scene.declare(&[
        component("base", &[&base]),
        component("stuck", &[&stuck])
            .after("base")
            .set("deleteTimeout", "1s"),
        component("free", &[&free]).after("base"),
    ]);
    scene.up_via_flux(&[]).succeeds();
    cluster.hold(&stuck);
    scene.pace("free", Pace::Forgetful);

    // The files are rendered for the other driver.
    scene
        .down(&[])
        .fails()
        .blames(&["no progress", "stuck", HOLD]);

    cluster.assert_gone(&[&free]);
    cluster.assert_present(&[&base, &scene.source()]);
    assert!(!is_suspended(&cluster.get(&scene.kustomization("base"))));
    assert_eq!(cluster.get(&stuck)["metadata"]["finalizers"], json!([HOLD]));
    cluster.release(&stuck);
}

#[test]
fn load_balancers_go_first_and_for_good_and_hooks_run_to_their_end() {
    let scene = FluxScene::new().with_namespace();
    let (cluster, ns) = (&scene.cluster, &scene.ns);
    let (balancer, data, gate) = (
        ns.load_balancer("edge"),
        ns.config_map("data"),
        ns.config_map("gate"),
    );
    let backup = ns
        .job("backup")
        .starting_after(&gate)
        .annotated("to", "${BUCKET}");
    let database = component("database", &[&data]).cleanup(&[&backup]);
    scene.declare(&[
        component("edge", &[&balancer]),
        database.set("substitutions", json!({"BUCKET": "cold"})),
    ]);
    scene.up_via_flux(&[]).succeeds();
    scene.pace("database", Pace::Unhealthy);
    let stalled = json!({"conditions": [{"type": "Stalled", "status": "True"}]});
    cluster.set_status(&cluster.create(&scene.kustomization("unrelated")), stalled);
    let first = scene.witness(writing(&backup), [&balancer]);
    let suspended = scene.witness(deleting(&balancer), [&scene.kustomization("edge")]);
    let finished = scene.witness(deleting(&scene.kustomization("database")), [&backup]);
    scene.deeds();

    let mut down = scene.down(&["--via", "flux"]);
    assert_eq!(
        cluster.until_present(&backup)["metadata"]["annotations"]["to"],
        "cold"
    );
    cluster.until_gone(&scene.kustomization("edge"));
    cluster.assert_present(&[&data]);
    cluster.create(&gate);
    down.succeeds();

    first.assert_all_were_gone();
    suspended.assert_at_first(is_suspended);
    finished.assert_all_were_gone();
    assert_eq!(scene.deeds(), ["deleted edge", "deleted database"]);
    cluster.assert_gone(&[&balancer, &data]);
}

#[test]
fn the_objects_imply_an_order_and_a_controller_outlives_its_resources() {
    let scene = FluxScene::new().with_namespace();
    let (cluster, kind) = (&scene.cluster, scene.new_kind());
    cluster.until(&cluster.create(&kind.crd()), |live| live.is("Established"));
    let (controller, widget) = (
        scene.ns.deployment("controller"),
        kind.resource(&scene.ns, "w"),
    );
    scene.declare(&[
        component("crds", &[&kind.crd()]),
        component("app", &[&controller, &widget]),
    ]);
    scene.up_via_flux(&[]).succeeds();
    cluster.hold(&widget);
    let orders =
        ["crds", "app"].map(|it| scene.witness(deleting(&scene.kustomization(it)), [&widget]));

    // The CRD was there before Flux applied it.
    let mut down = scene.down(&["--delete-adopted"]);
    down.until_waiting_for(&["Widget", HOLD]);
    cluster.release(&widget);
    down.succeeds();

    orders.iter().for_each(|it| it.assert_all_were_gone());
    cluster.assert_gone(&[&controller, &kind.crd()]);
}
