//! The operator waits for the API server and its CRD, and outlasts the loss of either.

use serde_json::json;

use crate::harness::*;

/// Turns the first event of this type about the object into a 410, and then opens the gate.
fn expire_at(host: &Scene, change: &'static str, object: &Object) -> Gate {
    let (expired, name) = (Gate::default(), object.name().to_owned());
    let fault = expired.clone();
    host.proxy.edit_replies(watching(object), move |event| {
        let is_due = event["type"] == change && event["object"]["metadata"]["name"] == name;
        if is_due && fault.is_shut() {
            let status =
                json!({"kind": "Status", "status": "Failure", "reason": "Expired", "code": 410});
            *event = json!({"type": "ERROR", "object": status});
            fault.open();
        }
    });
    expired
}

#[test]
fn it_waits_for_a_late_api_server_and_crd_and_names_what_is_missing() {
    let installation = Installation::without_crd();
    let (cluster, host) = (&installation.cluster, installation.host());
    let expired = expire_at(&host, "ADDED", &installation.crd);
    cluster.plane.stop_api_server();

    let operator = Operator::start(host);
    let until_missing = |what: &str| {
        operator
            .run
            .until_answer("health", "/readyz", |status, body| {
                assert_eq!(status, 503);
                body.contains(what)
            });
        assert_eq!(operator.run.get("health", "/healthz").0, 200);
    };
    until_missing("API server");
    cluster.start_api_server();
    until_missing(installation.crd.name());
    assert_eq!(operator.times_logged("controller started"), 0);
    assert_eq!(operator.writes_of(&installation.crd), 0);

    installation.create_crd();
    operator.until_ready();
    operator.catch_up();
    assert!(!expired.is_shut());
    assert_eq!(operator.times_logged("controller started"), 1);
}

#[test]
fn it_outlasts_an_expired_watch_a_restart_and_the_loss_of_its_crd() {
    let installation = Installation::new();
    let (cluster, scene, host) = (
        &installation.cluster,
        installation.scene(),
        installation.host(),
    );
    let (settings, login) = (
        scene.ns.config_map("settings"),
        scene.ns.secret("login", "user", "shop"),
    );
    let expired = expire_at(&host, "DELETED", &settings);
    let operator = Operator::start(host);
    scene.declare(&[component("app", &[&settings, &login])]);
    scene.up(&[]).succeeds();
    cluster.assert_is_repaired(&settings);

    cluster.assert_comes_back(&settings);
    assert!(!expired.is_shut());

    cluster.plane.stop_api_server();
    cluster.start_api_server();
    cluster.assert_comes_back(&login);

    let before = [&settings, &login].map(|object| cluster.get(object).uid().to_owned());
    cluster.delete(&installation.crd);
    cluster.until_gone(&installation.crd);
    installation.create_crd();
    operator.until_ready();
    operator.catch_up();
    let after = [&settings, &login].map(|object| cluster.get(object).uid().to_owned());
    assert_eq!(after, before);

    scene.up(&[]).succeeds();
    cluster.assert_is_repaired(&settings);
    assert_eq!(operator.times_logged("controller started"), 1);
}
