//! Nothing is deleted while something that needs it still exists.

use serde_json::json;

use crate::harness::*;

#[test]
fn a_controller_outlives_its_resource_and_the_load_balancer() {
    let scene = Scene::new();
    let (cluster, kind) = (&scene.cluster, scene.new_kind());
    let controller = scene.ns.deployment("controller");
    let resource = kind.resource(&scene.ns, "gateway");
    scene.declare(&[
        component("operator", &[&kind.crd(), &controller]),
        component("app", &[&resource]).after("operator"),
    ]);
    scene.up(&[]).succeeds();
    let balancer = scene.ns.load_balancer("balancer");
    cluster.create(&balancer.owned_by(&cluster.get(&resource)));
    cluster.hold(&resource);
    cluster.hold(&balancer);
    let order = scene.witness(deleting(&controller), [&resource, &balancer]);

    let mut down = scene.down(&[]);
    down.until_waiting_for(&["gateway", HOLD]);
    cluster.delete(&balancer);
    cluster.release(&resource);
    down.until_event("a wait for the load balancer alone", |event| {
        let message = event.text("/message");
        message.contains("balancer") && !message.contains("gateway")
    });
    cluster.release(&balancer);
    down.succeeds();

    order.assert_all_were_gone();
    cluster.assert_gone(&[&controller, &kind.crd()]);
    assert_eq!(cluster.list(controller.pods()), []);
    scene.assert_forgotten();
}

#[test]
fn a_timeout_names_what_is_left_and_keeps_the_records_for_the_next_run() {
    let scene = Scene::new();
    let (controller, balancer) = (
        scene.ns.deployment("controller"),
        scene.ns.service("balancer"),
    );
    scene.declare(&[
        component("a", &[&controller]),
        component("b", &[&balancer]).after("a"),
    ]);
    scene.up(&[]).succeeds();
    scene.cluster.hold(&balancer);

    // On a busy machine, a short timeout can run out before the first delete has been answered.
    let gets_to_wait = |timeout| {
        let mut down = scene.down(&["--timeout", timeout]);
        down.fails().stdout().contains(HOLD).then_some(down)
    };
    let down = ["3s", "9s", "27s", "81s"]
        .into_iter()
        .find_map(gets_to_wait);
    down.unwrap().blames(&["Service", "balancer", HOLD]);
    scene.cluster.assert_present(&[&controller]);
    assert_eq!(
        scene.cluster.get(&balancer)["metadata"]["finalizers"],
        json!([HOLD])
    );
    assert_eq!(scene.records().len(), 2);

    scene.cluster.release(&balancer);
    scene.down_by_name().succeeds();
    scene.cluster.assert_gone(&[&controller, &balancer]);
    scene.assert_forgotten();
}

#[test]
fn a_stuck_component_fails_alone_and_keeps_its_dependencies() {
    let scene = Scene::new();
    let [base, stuck, other] = ["base", "stuck", "other"].map(|name| scene.ns.config_map(name));
    scene.declare(&[
        component("a", &[&base]),
        component("b", &[&stuck])
            .after("a")
            .set("deleteTimeout", "2s"),
        component("c", &[&other]),
    ]);
    scene.up(&[]).succeeds();
    scene.cluster.hold(&stuck);

    scene.down(&[]).fails().blames(&["stuck", HOLD]);
    scene.cluster.assert_present(&[&base]);
    scene.cluster.assert_gone(&[&other]);
    scene.cluster.get(&scene.record("a"));
    scene.cluster.get(&scene.record("b"));
}

#[test]
fn a_dependency_stays_until_the_last_pod_of_its_dependent_is_gone() {
    let scene = Scene::new();
    let database = scene.ns.config_map("database");
    let web = scene.ns.deployment("web").lingering();
    scene.declare(&[
        component("a", &[&database]),
        component("b", &[&web]).after("a"),
    ]);
    scene.up(&[]).succeeds();
    let order = scene.witness(deleting(&database), [web.pods()]);

    let mut down = scene.down(&[]);
    let pod = scene.cluster.until(web.pods(), Object::is_terminating);
    down.until_waiting_for(&[pod.name(), HOLD]);
    scene.cluster.release(&pod);
    down.succeeds();

    order.assert_all_were_gone();
    let unguarded = |request: &Request| request.body["preconditions"]["uid"].is_null();
    down.sent_no(|request| request.is_delete() && unguarded(request));
}

#[test]
fn an_operator_in_one_component_goes_down_in_order_with_no_help() {
    let scene = Scene::new();
    let (ns, kind) = (scene.new_namespace(), scene.new_kind());
    let (backend, service) = (ns.deployment("operator"), ns.service("operator"));
    let (resource, child) = (kind.resource(&ns, "widget"), ns.config_map("child"));
    let (_webhook, registration) = webhook_of(&scene, &backend, &service);
    let _operator = operator(&scene.cluster, &backend, &resource, &child);
    let (namespace, crd) = (ns.manifest(), kind.crd());
    let objects = [
        &resource,
        &registration,
        &backend,
        &service,
        &crd,
        &namespace,
    ];
    scene.declare(&[component("all", &objects)]);
    scene.up(&[]).succeeds();
    scene.cluster.until_present(&child);
    let orders = [
        scene.witness(deleting(&backend), [&resource, &child, &registration]),
        scene.witness(deleting(&service), [&registration]),
        scene.witness(deleting(&namespace), objects[..5].iter().copied()),
    ];

    let mut down = scene.down(&[]);
    down.succeeds();
    orders.iter().for_each(|order| order.assert_all_were_gone());
    scene.cluster.assert_gone(&objects);
    let is_held = |request: &Request| request.is_about(&resource) || request.is_about(&child);
    down.sent_no(|request| is_held(request) && request.is_write() && !request.is_delete());
}

/// A webhook that answers only while `backend` exists.
///
/// The sandbox cannot call a Service, so a second entry with no rules is the one that names it.
fn webhook_of(scene: &Scene, backend: &Object, service: &Object) -> (Webhook, Object) {
    let (mut webhook, ns) = (Webhook::new(), scene.new_namespace());
    let (cluster, backend) = (scene.cluster.clone(), backend.clone());
    webhook.serve(move |_| {
        cluster
            .find(&backend)
            .map_or(Answer::Unavailable, |_| Answer::Allow)
    });
    let registration = webhook.registration(&ns, &scene.new_kind().group, "widgets");
    let by_url = Object(registration["webhooks"][0].clone());
    let by_service = by_url.with(json!({
        "name": "service.e2e.example",
        "rules": null,
        "clientConfig": {"url": null, "service": {"namespace": ns.0, "name": service.name()}},
    }));
    (
        webhook,
        registration.with(json!({"webhooks": [by_url, by_service]})),
    )
}

#[test]
fn what_others_put_in_a_namespace_is_announced_and_goes_while_its_controller_runs() {
    let scene = Scene::new();
    let (ns, kind) = (scene.new_namespace(), scene.new_kind());
    let controller = ns.deployment("controller");
    let (foreign, child) = (kind.resource(&ns, "by-hand"), ns.config_map("child"));
    let _operator = operator(&scene.cluster, &controller, &foreign, &child);
    scene.declare(&[
        component("space", &[&ns.manifest()]),
        component("operator", &[&kind.crd(), &controller]),
    ]);
    scene.up(&[]).succeeds();
    scene.cluster.create(&foreign);
    scene.cluster.until_present(&child);
    let order = scene.witness(deleting(&controller), [&foreign, &child]);

    scene.down(&[]).succeeds().reports("plan", &["by-hand"]);
    order.assert_all_were_gone();
    scene.cluster.assert_gone(&[&ns.manifest(), &kind.crd()]);
}

#[test]
fn load_balancers_go_first_while_every_controller_runs() {
    let scene = Scene::new();
    let balancer = scene.ns.load_balancer("balancer");
    let controller = scene.ns.deployment("controller");
    scene.declare(&[
        component("ingress", &[&balancer]),
        component("cloud", &[&controller]),
    ]);
    scene.up(&[]).succeeds();
    scene.cluster.hold(&balancer);
    let order = scene.witness(deleting(&controller), [&balancer]);

    let mut down = scene.down(&[]);
    down.until_waiting_for(&["balancer", HOLD]);
    scene.cluster.release(&balancer);
    down.succeeds();
    order.assert_all_were_gone();
}
