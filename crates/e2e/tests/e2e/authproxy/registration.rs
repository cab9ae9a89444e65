//! How the API server comes to call Windlass, and what happens while it cannot.

use http::Method;
use rustix::process::{Signal, kill_process};
use serde_json::json;

use crate::harness::{
    MUTATING, Namespace, Object, Operator, Relay, SoleProxyScene, VALIDATING, default_image_record,
    eventually, registration,
};

#[test]
fn it_is_ready_only_once_admission_reaches_it_and_a_standby_serves() {
    let (scene, relay) = (SoleProxyScene::new(), Relay::new());
    let pod = scene.ns.pod("one");
    scene.cluster.create(&scene.ns.proxy("db", &pod));
    let start = || scene.start(scene.installation.host(), &["--webhook-url", &relay.url]);
    let leader = start();
    leader.until_logged("leading");
    scene.cluster.until_present(&registration(MUTATING));
    scene.cluster.until_present(&default_image_record());
    let standby = start();
    for replica in [&leader, &standby] {
        replica
            .run
            .until_answer("health", "/readyz", |status, why| {
                status == 503 && why.contains("does not reach") && why.contains(&relay.url)
            });
    }

    relay.add(&standby);
    standby.until_ready();
    assert_eq!(scene.dry_run(&pod).unwrap().proxies().len(), 1);
    assert_eq!(standby.times_logged("leading"), 0);
    assert_eq!(standby.changes(), [""; 0]);
}

#[test]
fn a_standby_registers_what_is_absent_when_the_leader_has_no_webhook() {
    let scene = SoleProxyScene::new();
    let holder = json!({"holderIdentity": "an earlier version", "leaseDurationSeconds": 3600});
    let lease = Operator::lease().with(json!({"spec": holder}));
    scene
        .cluster
        .create(&lease.with(json!({"spec": {"renewTime": "2999-01-01T00:00:00.000000Z"}})));

    let (standby, pod) = (scene.operator(&[]), scene.ns.pod("one"));
    scene.create_proxy(&scene.ns.proxy("db", &pod));
    assert_eq!(scene.dry_run(&pod).unwrap().proxies().len(), 1);
    assert_eq!(standby.times_logged("leading"), 0);
}

#[test]
fn the_registration_is_healed_and_otherwise_left_alone() {
    let (scene, relay) = (SoleProxyScene::new(), Relay::new());
    let start = || scene.start(scene.installation.host(), &["--webhook-url", &relay.url]);
    let (mut operator, cluster) = (start(), &scene.cluster);
    relay.add(&operator);
    operator.until_ready();
    for wanted in [MUTATING, VALIDATING].map(|kind| cluster.get(&registration(kind))) {
        let is_healed = |live: &Object| live["webhooks"] == wanted["webhooks"];
        let mut damaged = wanted["webhooks"].clone();
        damaged[0]["clientConfig"]["caBundle"] = "".into();
        damaged[0]["timeoutSeconds"] = 29.into();
        cluster.patch(&wanted, json!({"webhooks": damaged}));
        cluster.until(&wanted, is_healed);
        cluster.delete(&wanted);
        cluster.until(&wanted, |live| {
            live.uid() != wanted.uid() && is_healed(live)
        });
    }

    operator.run.terminate();
    relay.clear();
    let restarted = start();
    relay.add(&restarted);
    restarted.until_logged("admitting pods");
    assert_eq!(restarted.changes(), [""; 0]);
}

#[test]
fn with_no_replica_running_only_other_pods_start_and_finalizers_go_but_specs_stay() {
    let (scene, relay) = (SoleProxyScene::new(), Relay::new());
    let (cluster, pod) = (&scene.cluster, scene.ns.pod("one"));
    let mut operator = scene.start(scene.installation.host(), &["--webhook-url", &relay.url]);
    relay.add(&operator);
    operator.until_ready();
    let proxy = scene.create_proxy(&scene.ns.proxy("db", &pod));
    for namespace in ["kube-system", "windlass-system"].map(|it| Namespace(it.into())) {
        let pod = namespace.pod("own");
        scene.create_proxy(&namespace.proxy("db", &pod));
        assert_eq!(scene.dry_run(&pod).unwrap().proxies(), []);
    }
    cluster.hold(&proxy);
    relay.clear();
    operator.run.kill();

    scene.dry_run(&pod).unwrap_err();
    let system = ["kube-system", "windlass-system"].map(|it| Namespace(it.into()).pod("own"));
    for pod in system.iter().chain([&scene.ns.pod("other")]) {
        assert_eq!(scene.dry_run(pod).unwrap().proxies(), []);
    }
    let change = json!({"spec": {"authProxyContainer": {"quiet": true}}});
    let refusal = cluster.send(
        Method::PUT,
        &proxy.path(),
        &cluster.get(&proxy).with(change),
    );
    let refusal = refusal.unwrap_err().to_string();
    assert!(refusal.contains("failed calling webhook"), "{refusal}");
    cluster.delete(&proxy);
    cluster.patch(&proxy, json!({"metadata": {"finalizers": null}}));
    cluster.assert_gone(&[&proxy]);
}

#[test]
fn without_a_url_the_services_are_registered_and_a_stopped_replica_still_answers() {
    let scene = SoleProxyScene::new();
    let pod = scene.ns.pod("one");
    scene.cluster.create(&scene.ns.proxy("db", &pod));
    let mut operator = Operator::start_with(scene.installation.host(), |command| {
        command.args([
            "--controllers=authproxy",
            "--webhook-bind-address=127.0.0.1:0",
        ])
    });
    // Neither Service exists here.
    operator
        .run
        .until_answer("health", "/readyz", |status, why| {
            status == 503 && why.contains("windlass-webhook-probe")
        });
    operator.until_logged("leading");
    let registered = scene.cluster.get(&registration(MUTATING));
    let mut entries = registered.list("/webhooks").iter();
    let pods = entries.find(|it| it["name"] == "pods.proxy.cloudsql.google.com");
    let service = json!({"namespace": "windlass-system", "name": "windlass-webhook", "port": 443, "path": "/mutate-pods"});
    assert_eq!(pods.unwrap()["clientConfig"]["service"], service);

    let call = operator.call();
    kill_process(operator.run.pid(), Signal::TERM).unwrap();
    operator.until_logged("no longer leading");
    assert!(!call.patch_for(&pod).is_empty());
    operator.run.succeeds();
}

#[test]
fn the_default_image_changes_only_by_an_edit_or_the_flag() {
    let scene = SoleProxyScene::new();
    let (cluster, record, pod) = (&scene.cluster, default_image_record(), scene.ns.pod("one"));
    let until_injected = |image: &str| {
        eventually("pods get the image", || {
            (scene.dry_run(&pod).ok()?.proxies().pop()).filter(|it| it["image"] == image)
        });
    };
    let mut operator = scene.operator(&[]);
    scene.create_proxy(&scene.ns.proxy("db", &pod));
    cluster.patch(
        &record,
        json!({"data": {"image": "proxy.example/edited:1"}}),
    );
    until_injected("proxy.example/edited:1");
    cluster.until(&record, |it| {
        it["metadata"]["annotations"]["windlass.dev/first-image"].is_null()
    });
    cluster.delete(&record);
    assert_eq!(
        cluster.until_present(&record)["data"]["image"],
        "proxy.example/edited:1"
    );

    operator.run.terminate();
    let _operator = scene.operator(&["--proxy-image", "proxy.example/flag:1"]);
    until_injected("proxy.example/flag:1");
}
