//! The webhook's registration, and the takeover from the Cloud SQL Proxy Operator.

use serde_json::json;

use super::{OPERATOR, system, uninstall};
use crate::harness::*;

const ORIGINAL: &str = "cloud-sql-proxy-operator";
const REPOINTED: &str = "/metadata/annotations/windlass.dev~1repointed";

fn originals_pod_webhook() -> Object {
    let service = json!({"namespace": format!("{ORIGINAL}-system"), "name": format!("{ORIGINAL}-webhook-service"), "path": "/mutate-pods"});
    let name = format!("{ORIGINAL}-mutating-core-webhook-configuration");
    cluster_scoped("admissionregistration.k8s.io/v1", MUTATING, &name).with(json!({"webhooks": [{
        "name": "pods.proxy.cloudsql.google.com",
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "failurePolicy": "Ignore",
        "timeoutSeconds": 2,
        "clientConfig": {"service": service},
        "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods"], "operations": ["CREATE"]}],
    }]}))
}

fn install(scene: &Scene, flags: &[&str]) -> Run {
    scene.run(&[&["install", "-o", "json"], flags].concat())
}

#[test]
fn the_original_is_stopped_only_on_request_and_once_windlass_has_its_webhook() {
    let scene = Scene::on(Cluster::private());
    let (cluster, home) = (&scene.cluster, Namespace(format!("{ORIGINAL}-system")));
    let original = home.deployment(&format!("{ORIGINAL}-controller-manager"));
    let reloader = scene
        .ns
        .deployment("watcher")
        .running("r.example/stakater/reloader:v1");
    let (hook, app) = (originals_pod_webhook(), scene.ns.deployment("app"));
    let spec = json!({"holderIdentity": "original", "leaseDurationSeconds": 3600, "renewTime": "2999-01-01T00:00:00.000000Z"});
    let lease = home.object(
        "coordination.k8s.io/v1",
        "Lease",
        "76941ffa.cloud.google.com",
    );
    for object in [
        &home.manifest(),
        &original,
        &reloader,
        &app,
        &lease.with(json!({"spec": spec})),
    ] {
        cluster.create(object);
    }
    let pod = cluster.until_present(app.pods());
    let mut unknown_hook = install(&scene, &["--adopt"]);
    unknown_hook
        .fails()
        .blames(&[original.name(), hook.name()])
        .sent_no(Request::is_write);
    cluster.create(&hook);
    let mut unasked = install(&scene, &[]);
    unasked
        .fails()
        .blames(&[original.name(), "--adopt"])
        .sent_no(Request::is_write);

    let ready = scene.witness(writing(&hook), [&system().deployment(OPERATOR)]);
    let repointed = scene.witness(writing(&original), [&hook]);
    let mut adopting = install(&scene, &["--adopt"]);
    cluster.until(&hook, |live| {
        live["metadata"]["annotations"]["windlass.dev/adopt"] == "true"
    });
    // The installed pod runs nothing, so a process does its work.
    let mut operator = Operator::start_with(Scene::on(cluster.clone()), |command| {
        command.args([
            "--controllers=authproxy",
            "--webhook-bind-address=127.0.0.1:0",
            "--webhook-url=https://127.0.0.1:0",
        ])
    });
    adopting
        .succeeds()
        .reports("warning", &["Reloader", "watcher"]);
    ready.assert_at_first(|live| live.is("Available"));
    repointed.assert_at_first(|live| live.text(REPOINTED) == "true");
    let replicas = [&original, &reloader].map(|it| cluster.get(it)["spec"]["replicas"].clone());
    assert_eq!(replicas, [0, 1]);
    cluster.assert_present(&[&pod]);
    install(&scene, &[]).succeeds().sent_no(writing(&hook));

    let own = [MUTATING, VALIDATING].map(registration);
    own.iter().for_each(|it| drop(cluster.until_present(it)));
    operator.run.terminate();
    let stopped = scene.witness(deleting(&own[0]), [system().all("v1", "Pod")]);
    uninstall(&scene, &["--purge"]).succeeds();
    stopped.assert_all_were_gone();
    cluster.assert_gone(&[&hook, &own[0], &own[1], &system().manifest()]);
}

#[test]
fn without_authproxy_its_services_and_registrations_go_and_the_originals_stay() {
    let scene = Scene::on(Cluster::private());
    let (cluster, service) = (&scene.cluster, system().service("windlass-webhook"));
    install(&scene, &[]).succeeds();
    let slices = system().all("discovery.k8s.io/v1", "EndpointSlice");
    let slices = slices.labelled("kubernetes.io/service-name", service.name());
    cluster.until(slices, |live| live["ports"][0]["port"] == 9443);
    let own = [MUTATING, VALIDATING].map(|kind| cluster.create(&registration(kind)));
    let hook = cluster.create(&originals_pod_webhook());

    let pods = scene.witness(deleting(&own[0]), [system().all("v1", "Pod")]);
    install(&scene, &["--controllers=component,rollout"]).succeeds();
    pods.assert_at_first(|pod| !pod["spec"].to_string().contains("authproxy"));
    cluster.assert_gone(&[&own[0], &own[1], &service]);
    uninstall(&scene, &[]).succeeds().sent_no(writing(&hook));
}
