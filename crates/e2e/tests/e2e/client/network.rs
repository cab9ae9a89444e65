//! Load balancers, gateways, proxies and busy servers.

use std::{
    collections::HashSet,
    io::{self, BufRead, BufReader, Write},
    net::{Ipv4Addr, TcpListener, TcpStream},
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    thread,
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use serde_json::json;

use super::{declare_one, waiting_up};
use crate::harness::*;

fn lists_deployments(request: &Request) -> bool {
    request.path.ends_with("/deployments") && request.query.contains("limit=")
}

#[test]
fn a_connection_that_goes_silent_is_given_up_within_20_seconds() {
    let scene = Scene::new();
    let tap = scene.proxy.tap();
    let (mut up, gate) = waiting_up(&scene, "2m");
    up.until_next(writing(&scene.lease()));
    tap.silence_connections();
    let silenced = Instant::now();
    scene.cluster.create(&gate);
    up.until_next(watching(&scene.ns.deployment("slow")));
    let noticed = silenced.elapsed();
    println!("noticed after {noticed:?}");
    assert!(noticed < Duration::from_secs(20), "{noticed:?}");
    up.succeeds();
}

#[test]
fn a_timeout_is_reported_only_after_a_live_read() {
    let scene = Scene::new();
    let web = scene.ns.deployment("web");
    let bookmark = json!({"type": "BOOKMARK", "object": {"metadata": {"resourceVersion": "1"}}});
    (scene.proxy).edit_replies(watching(&web), move |event| *event = bookmark.clone());
    // The second list is the live read. It must not come before the pod is ready, however slow the machine is.
    let (cluster, lists, awaited) = (scene.cluster.clone(), AtomicUsize::new(0), web.clone());
    scene.proxy.intercept(move |request| {
        if lists_deployments(request) && lists.fetch_add(1, Ordering::SeqCst) > 0 {
            cluster.until(&awaited, |it| {
                it.condition("Progressing")["reason"] == "NewReplicaSetAvailable"
            });
        }
        Verdict::Forward
    });
    scene.declare(&[component("app", &[&web]).set("timeout", "3s")]);
    assert_eq!(scene.up(&[]).succeeds().sent(lists_deployments).len(), 2);
}

#[test]
fn a_watch_that_is_cut_resumes_without_a_list_or_a_word() {
    let scene = Scene::new();
    let tap = scene.proxy.tap();
    let (mut up, gate) = waiting_up(&scene, "2m");
    let is_watch = watching(&scene.ns.deployment("slow"));
    while up.sent(&is_watch).len() < 4 {
        tap.cut_watches();
        up.until_next(writing(&scene.lease()));
    }
    scene.cluster.create(&gate);
    assert_eq!(up.succeeds().sent(lists_deployments).len(), 1);
    assert!(!up.all_output().contains("cannot reach"));
}

#[test]
fn more_watches_than_a_connection_has_streams_are_all_served() {
    let scene = Scene::new();
    let once =
        |at| (scene.ns.config_map(&format!("m{at}"))).annotated("windlass.dev/ssa", "IfNotPresent");
    let objects = Vec::from_iter((0..110).map(once));
    scene.declare(&[component("app", &Vec::from_iter(&objects))]);
    let mut up = scene.up(&[]);
    assert!(up.succeeds().sent(watching(&objects[0])).len() > 100);
}

#[test]
fn retry_after_is_obeyed_from_the_first_request_on() {
    let scene = Scene::new();
    let times = Arc::new(Mutex::new(Vec::new()));
    let seen = times.clone();
    scene.proxy.intercept(move |request| {
        let mut seen = seen.lock();
        seen.extend((request.path == "/api").then(Instant::now));
        match seen.len() {
            1 if request.path == "/api" => Verdict::Gateway(429, Some(16), "Too many requests"),
            2..=7 if request.path == "/api" => Verdict::Gateway(429, Some(1), "Too many requests"),
            _ => Verdict::Forward,
        }
    });
    declare_one(&scene);
    scene.up(&[]).succeeds();
    let times = times.lock();
    assert!(times[1] - times[0] >= Duration::from_secs(16));
}

#[test]
fn a_gateways_error_at_the_first_try_of_every_request_fails_nothing() {
    let scene = Scene::new();
    let seen = Mutex::new(HashSet::new());
    scene.proxy.intercept(
        move |request| match seen.lock().insert(request.to_string()) {
            true => Verdict::Gateway(503, None, r#"{"message":"no healthy upstream"}"#),
            false => Verdict::Forward,
        },
    );
    declare_one(&scene);
    scene.up(&[]).succeeds();
    scene.down(&[]).succeeds();
    scene
        .cluster
        .assert_gone(&[&scene.ns.config_map("settings")]);
}

#[test]
fn a_gateways_404_does_not_pass_for_a_delete() {
    let scene = Scene::new();
    let settings = scene.ns.config_map("settings");
    declare_one(&scene);
    scene.up(&[]).succeeds();
    let (is_delete, tries) = (deleting(&settings), AtomicUsize::new(0));
    scene.proxy.intercept(move |request| {
        match is_delete(request) && tries.fetch_add(1, Ordering::SeqCst) == 0 {
            true => Verdict::Gateway(404, None, r#"{"message":"no route"}"#),
            false => Verdict::Forward,
        }
    });
    scene.down(&[]).succeeds();
    scene.cluster.assert_gone(&[&settings]);
}

/// An HTTP proxy that takes every tunnel to one local port. Gives its address, and the heads of the requests.
fn tunnel_to(port: String) -> (String, Arc<Mutex<String>>) {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
    let (address, heads) = (
        listener.local_addr().unwrap(),
        Arc::<Mutex<String>>::default(),
    );
    let seen = heads.clone();
    thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            let lines = BufReader::new(&client).lines().map_while(Result::ok);
            seen.lock().extend(lines.take_while(|it| !it.is_empty()));
            let server = TcpStream::connect(format!("127.0.0.1:{port}")).unwrap();
            client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").unwrap();
            for (from, to) in [(&client, &server), (&server, &client)] {
                let (mut from, mut to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
                thread::spawn(move || io::copy(&mut from, &mut to));
            }
        }
    });
    (address.to_string(), heads)
}

#[test]
fn proxies_are_chosen_as_kubectl_chooses_them() {
    let scene = Scene::new();
    let (proxy, heads) = tunnel_to(scene.proxy.port());
    declare_one(&scene);
    let up = |cluster, variables: [(&str, &str); 2]| {
        let cluster = Object(scene.proxy.address()).with(cluster);
        scene.log_in(cluster.0, scene.cluster.plane.admin_token());
        scene
            .launch(scene.command().args(["up", "files"]).envs(variables))
            .succeeds();
        std::mem::take(&mut *heads.lock())
    };

    assert_eq!(
        up(json!({}), [("HTTPS_PROXY", &proxy), ("NO_PROXY", "")]),
        ""
    );
    let configured = json!({"proxy-url": format!("http://{proxy}")});
    assert!(
        up(configured, [("HTTPS_PROXY", ""), ("NO_PROXY", "*")]).starts_with("CONNECT 127.0.0.1:")
    );
    // Only the proxy is given this name, and it looks nothing up.
    let distant = json!({"server": "https://cluster.invalid", "tls-server-name": "127.0.0.1"});
    let head = up(
        distant,
        [
            ("HTTPS_PROXY", &format!("u:p%40@{proxy}")),
            ("NO_PROXY", ","),
        ],
    );
    assert!(
        head.starts_with("CONNECT cluster.invalid:443") && head.contains("Basic dTpwQA=="),
        "{head}"
    );
}
