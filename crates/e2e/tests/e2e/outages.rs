//! A cluster that is away, flaky or unwilling.

use std::{collections::HashSet, net::Ipv4Addr};

use http::Method;
use parking_lot::Mutex;
use serde_json::json;
use tokio::net::TcpSocket;

use crate::harness::*;

#[test]
fn up_and_down_outlast_a_restart_of_the_api_server() {
    let scene = Scene::on(Cluster::private());
    let (kind, late) = (scene.new_kind(), scene.ns.config_map("late"));
    let resource = kind.resource(&scene.ns, "queue");
    scene.declare(&[
        component("a", &[&kind.crd_with_status(), &resource]),
        component("b", &[&late]).after("a"),
    ]);
    let restart = || {
        scene.cluster.plane.stop_api_server();
        scene.cluster.start_api_server();
    };

    let mut up = scene.up(&[]);
    up.until_waiting_for(&["queue", "controller"]);
    restart();
    let ready = json!({"conditions": [{"type": "Ready", "status": "True"}]});
    scene.cluster.until_present(&resource);
    scene.cluster.set_status(&resource, ready);
    up.succeeds();

    scene.cluster.hold(&late);
    let order = scene.witness(deleting(&resource), [&late]);
    let mut down = scene.down(&[]);
    down.until_waiting_for(&["late", HOLD]);
    restart();
    scene.cluster.release(&late);
    down.succeeds();
    order.assert_all_were_gone();
    scene.assert_forgotten();
}

#[test]
fn a_write_whose_answer_is_lost_does_no_harm() {
    let scene = Scene::new();
    let (secret, web) = (
        scene.ns.secret("login", "user", "shop"),
        scene.ns.deployment("web"),
    );
    scene.declare(&[
        component("a", &[&secret]),
        component("b", &[&web]).after("a"),
    ]);
    let seen = Mutex::new(HashSet::new());
    scene.proxy.intercept(move |request| {
        if request.is_write() && seen.lock().insert(request.to_string()) {
            return Verdict::LoseReply(Box::new(|| ()));
        }
        Verdict::Forward
    });
    let order = scene.witness(deleting(&secret), [(&web).into(), web.pods()]);

    scene.up(&[]).succeeds();
    scene.cluster.assert_present(&[&secret, &web]);
    scene.down(&[]).succeeds();
    order.assert_all_were_gone();
    scene.cluster.assert_gone(&[&secret]);
    scene.assert_forgotten();
}

#[test]
fn an_object_that_cannot_be_read_does_not_count_as_gone() {
    let scene = Scene::new();
    let (base, hidden) = (scene.ns.config_map("base"), scene.ns.service("hidden"));
    scene.declare(&[
        component("a", &[&base]),
        component("b", &[&hidden]).after("a"),
    ]);
    scene.up(&[]).succeeds();
    let readable = Gate::default();
    let outage = readable.clone();
    scene.proxy.intercept(move |request| {
        if outage.is_shut() && request.path.contains("/services") {
            return Verdict::Refuse(503, "the storage is away".into());
        }
        Verdict::Forward
    });
    let order = scene.witness(deleting(&base), [&hidden]);

    let mut down = scene.down(&[]);
    for _ in 0..3 {
        down.until_next(|request: &Request| request.path.contains("/services"));
    }
    readable.open();
    down.succeeds();
    order.assert_all_were_gone();
}

/// Both `up` and `down` fail with one line that has all of `words`.
#[track_caller]
fn assert_one_line(scene: &Scene, words: &[&str]) {
    scene.declare(&[component("app", &[&scene.ns.config_map("settings")])]);
    for command in [&["up", "files"][..], &["down", "files", "--yes"]] {
        let said = scene.run(command).fails().all_output();
        // A cluster that answers is named first.
        let lines = said.trim().lines();
        let lines = lines.filter(|it| !it.starts_with("Using the cluster"));
        assert_eq!(lines.count(), 1, "{said}");
        assert!(words.iter().all(|word| said.contains(word)), "{said}");
    }
}

#[test]
fn a_cluster_that_cannot_be_reached_is_said_in_one_line() {
    let scene = Scene::new();
    // Bound, so that the port is nobody else's, but not listening.
    let closed = TcpSocket::new_v4().unwrap();
    closed.bind((Ipv4Addr::LOCALHOST, 0).into()).unwrap();
    let address = closed.local_addr().unwrap().to_string();
    let mut cluster = scene.proxy.address();
    cluster["server"] = format!("https://{address}").into();
    scene.log_in(cluster, "unused");
    assert_one_line(&scene, &["cannot reach", &address]);
}

#[test]
fn credentials_that_are_not_accepted_are_said_in_one_line() {
    let scene = Scene::new();
    scene.log_in(scene.proxy.address(), "expired");
    assert_one_line(&scene, &["credentials"]);
}

#[test]
fn a_refused_permission_is_said_in_one_line() {
    let scene = Scene::new();
    let account = scene
        .cluster
        .create(&scene.ns.object("v1", "ServiceAccount", "intern"));
    let request = json!({"apiVersion": "authentication.k8s.io/v1", "kind": "TokenRequest"});
    let url = format!("{}/token", account.path());
    let answer = scene.cluster.send(Method::POST, &url, &request).unwrap();
    scene.log_in(scene.proxy.address(), answer.text("/status/token"));
    assert_one_line(&scene, &["intern", "forbidden"]);
}
