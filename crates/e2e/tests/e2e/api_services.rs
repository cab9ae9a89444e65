//! An APIService without a backend breaks discovery, and with it the deletion of every Namespace.

use serde_json::json;

use crate::harness::*;

fn api_service(group: &str, backend: &Object) -> Object {
    cluster_scoped(
        "apiregistration.k8s.io/v1",
        "APIService",
        &format!("v1.{group}"),
    )
    .with(json!({
        "spec": {
            "group": group,
            "version": "v1",
            "groupPriorityMinimum": 100,
            "versionPriority": 100,
            "insecureSkipTLSVerify": true,
            "service": {"namespace": backend["metadata"]["namespace"], "name": backend.name()},
        },
    }))
}

#[test]
fn an_api_service_goes_before_its_backend() {
    let scene = Scene::on(Cluster::private());
    let ns = scene.new_namespace();
    let (backend, service) = (ns.deployment("metrics"), ns.service("metrics"));
    let api = api_service("metrics.example", &service);
    let objects = [&ns.manifest(), &backend, &service, &api];
    // Nothing answers behind a Service here, so it never becomes available.
    scene.declare(&[component("metrics", &objects)]);
    let mut up = scene.up(&[]);
    up.until_waiting_for(&["APIService", "not available"]);
    up.interrupt();
    scene.declare(&[component("metrics", &objects).set("wait", false)]);
    scene.up(&[]).succeeds();
    let orders = [&backend, &service].map(|part| scene.witness(deleting(part), [&api]));

    scene.down(&[]).succeeds();
    orders.iter().for_each(|order| order.assert_all_were_gone());
    scene.cluster.assert_gone(&objects);
}

#[test]
fn a_dead_api_service_of_others_is_named_as_the_blocker_and_left_alone() {
    let scene = Scene::on(Cluster::private());
    let namespace = scene.new_namespace().manifest();
    let dead = api_service("dead.example", &scene.ns.service("missing"));
    scene.declare(&[component("space", &[&namespace])]);
    scene.up(&[]).succeeds();
    scene.cluster.create(&dead);
    scene
        .cluster
        .until(&dead, |it| it.condition("Available")["status"] == "False");

    // What that group holds may be marked to stay.
    let mut down = scene.down(&[]);
    down.until_waiting_for(&[namespace.name(), "APIService v1.dead.example"]);
    down.sent_no(deleting(&namespace));

    scene.cluster.delete(&namespace);
    down.until_waiting_for(&[
        namespace.name(),
        "NamespaceDeletionDiscoveryFailure",
        "dead.example",
    ]);
    let words = ["v1.dead.example", "kubectl delete apiservice"];
    scene.assert_why(
        &format!("ns/{}", namespace.name()),
        "Service/missing",
        &words,
    );
    scene.cluster.delete(&dead);
    down.succeeds().sent_no(writing(&dead));
    down.sent_no(|request| request.path.ends_with("/finalize"));
    scene.cluster.assert_gone(&[&namespace]);

    let kind = scene.new_kind();
    scene.declare(&[component("kinds", &[&kind.crd()])]);
    scene.up(&[]).succeeds();
    scene.cluster.create(&kind.resource(&scene.ns, "theirs"));
    scene.cluster.create(&dead);
    scene
        .cluster
        .until(&dead, |it| it.condition("Available")["status"] == "False");
    let mut down = scene.down(&[]);
    down.until_waiting_for(&[kind.crd().name(), "APIService v1.dead.example"]);
    down.sent_no(Request::is_delete);
    scene.cluster.delete(&dead);
    down.succeeds();
    scene.cluster.assert_gone(&[&kind.crd()]);
}
