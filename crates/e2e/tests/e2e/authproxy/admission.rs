//! What pods and AuthProxyWorkloads meet on their way through the API server.

use std::{
    net::TcpStream,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
};

use http::Method;
use rustix::process::{Resource, getrlimit, setrlimit};
use serde_json::{Value, json};

use crate::harness::{
    Object, ProxyScene, Request, Scene, SoleProxyScene, Verdict, eventually, review, watching,
};

#[track_caller]
fn proxies_for(scene: &Scene, pod: &Object) -> Vec<String> {
    let prefix = format!("csql-{}-", scene.name);
    let proxies = scene.dry_run(pod).unwrap().proxies();
    Vec::from_iter(
        proxies
            .iter()
            .map(|it| it.text("/name").replace(&prefix, "")),
    )
}

fn idle_replica_set(scene: &Scene, name: &str) -> Object {
    let idle = json!({"kind": "ReplicaSet", "spec": {"replicas": 0}});
    scene.cluster.create(&scene.ns.deployment(name).with(idle))
}

fn on_port(proxy: Object, port: u16) -> Object {
    let instance = json!({"connectionString": format!("p:r:{}", proxy.name()), "port": port});
    proxy.with(json!({"spec": {"instances": [instance]}}))
}

#[test]
fn a_deployments_pod_gets_the_proxy_first_and_its_variables_everywhere() {
    let scene = ProxyScene::new();
    let migrate = json!({"name": "migrate", "image": "app.example/migrate:1"});
    let web = scene.ns.deployment("web");
    let web = web.with_pods(json!({"spec": {"initContainers": [migrate]}}));
    scene.create_proxy(&scene.ns.proxy("db", &web));
    scene.cluster.create(&web);

    let pod = scene.cluster.until_present(web.pods());
    let [proxy, migrate] = pod.list("/spec/initContainers") else {
        panic!("{pod:?}")
    };
    let image = "gcr.io/cloud-sql-connectors/cloud-sql-proxy:2.24.1";
    assert_eq!(proxy["name"], format!("csql-{}-db", scene.name));
    assert_eq!(proxy["image"], image);
    assert_eq!(proxy["restartPolicy"], "Always");
    assert_eq!(proxy["args"], json!(["project:region:db?port=5000"]));
    let variables = json!([
        {"name": "DB_PORT", "value": "5000"},
        {"name": "CSQL_PROXY_QUIT_URLS", "value": "http://localhost:9091/quitquitquit"},
    ]);
    assert_eq!(migrate["env"], variables);
    assert_eq!(pod["spec"]["containers"][0]["env"], variables);
    let stamp = &pod["metadata"]["annotations"]["cloudsql.cloud.google.com/db"];
    assert_eq!(*stamp, format!("1,{image}"));
}

#[test]
fn only_a_selected_pod_is_patched_and_only_by_additions() {
    let scene = ProxyScene::new();
    let (selected, other) = (scene.ns.pod("selected"), scene.ns.pod("other"));
    scene.create_proxy(&scene.ns.proxy("db", &selected));

    assert_eq!(proxies_for(&scene, &selected), ["db"]);
    assert!(proxies_for(&scene, &other).is_empty());
    assert_eq!(scene.operator.call().patch_for(&other), []);
    let elsewhere = selected.with(json!({"metadata": {"namespace": "default"}}));
    assert_eq!(scene.operator.call().patch_for(&elsewhere), []);

    let novel = json!({"name": "first", "image": "a", "novelty": 1});
    let novel = selected.with(json!({"spec": {"initContainers": [novel], "novelty": 2}}));
    let patch = scene.operator.call().patch_for(&novel);
    let mut steps = Vec::from_iter(patch.iter().map(|it| (it.text("/op"), it.text("/path"))));
    steps.sort();
    let expected = [
        "/metadata/annotations",
        "/spec/containers/0/env",
        "/spec/initContainers/0",
        "/spec/initContainers/1/env",
    ];
    assert_eq!(steps, expected.map(|path| ("add", path)));
}

#[test]
fn a_pod_is_selected_through_each_of_its_owners() {
    let scene = ProxyScene::new();
    let (ns, cluster) = (&scene.ns, &scene.cluster);
    let job = ns.job("batch").with(json!({"spec": {"suspend": true}}));
    let schedule =
        json!({"schedule": "0 0 1 1 *", "suspend": true, "jobTemplate": {"spec": job["spec"]}});
    let cron = ns.object("batch/v1", "CronJob", "nightly");
    let cron = cluster.create(&cron.with(json!({"spec": schedule})).labelled("db", "yes"));
    let job = cluster.create(&job.owned_by(&cron));
    let by_label = json!({"name": null, "selector": {"matchLabels": {"db": "yes"}}});
    cluster
        .create(&(ns.proxy("cron", &cron)).with(json!({"spec": {"workloadSelector": by_label}})));
    let qualified = json!({"spec": {"workloadSelector": {"kind": "Job.v1.batch"}}});
    cluster.create(&ns.proxy("job", &job).with(qualified));
    let sets = ["StatefulSet", "DaemonSet", "ReplicaSet"].map(|kind| {
        let name = kind.to_lowercase();
        let set = ns.deployment(&name).with(json!({"kind": kind}));
        cluster.create(&ns.proxy(&name, &set));
        set
    });
    scene.until_webhook_is_current();

    let mut both = proxies_for(&scene, &ns.pod("one").owned_by(&job));
    both.sort();
    assert_eq!(both, ["cron", "job"]);
    assert!(proxies_for(&scene, &ns.pod("one").labelled("db", "yes")).is_empty());
    for set in sets {
        let pod = ns.pod("one").owned_by(&cluster.create(&set));
        assert_eq!(proxies_for(&scene, &pod), [set.name()]);
    }
}

#[test]
fn an_owner_counts_by_its_group_and_uid_and_a_cycle_ends() {
    let scene = ProxyScene::new();
    let [a, b] = ["a", "b"].map(|name| idle_replica_set(&scene, name));
    scene.create_proxy(&scene.ns.proxy("db", &b));
    let of = |owner: &Object| proxies_for(&scene, &scene.ns.pod("one").owned_by(owner));

    assert_eq!(of(&b), ["db"]);
    assert!(of(&a).is_empty());
    assert!(of(&b.with(json!({"metadata": {"uid": a.uid()}}))).is_empty());
    assert!(of(&b.with(json!({"apiVersion": "other.example/v1"}))).is_empty());

    for (owned, owner) in [(&a, &b), (&b, &a)] {
        let owners = &scene.ns.pod("any").owned_by(owner)["metadata"]["ownerReferences"];
        (scene.cluster).patch(owned, json!({"metadata": {"ownerReferences": owners}}));
    }
    eventually("the cycle is seen", || of(&a).pop());
    assert_eq!(of(&a), ["db"]);
    let pod = scene.ns.pod("one").owned_by(&a);
    assert_eq!(scene.warnings(&pod), [""; 0]);
}

#[test]
fn a_proxy_that_is_being_deleted_is_not_injected() {
    let scene = ProxyScene::new();
    let pod = scene.ns.pod("one");
    let proxy = scene.create_proxy(&scene.ns.proxy("db", &pod));
    scene.cluster.hold(&proxy);
    scene.cluster.delete(&proxy);
    scene.until_webhook_is_current();
    assert!(proxies_for(&scene, &pod).is_empty());
    scene.cluster.release(&proxy);
}

#[test]
fn a_clash_is_a_warning_that_names_both_and_then_denies_pods() {
    let scene = ProxyScene::new();
    let pod = scene.ns.pod("one");
    scene.create_proxy(&on_port(scene.ns.proxy("orders", &pod), 6000));
    let users = scene.ns.proxy("users", &pod);
    assert_eq!(scene.warnings(&on_port(users.clone(), 6001)), [""; 0]);

    let users = on_port(users, 6000);
    let warning = scene.warnings(&users).concat();
    scene.create_proxy(&users);
    let denial = scene.dry_run(&pod).unwrap_err().to_string();
    for word in ["PortConflict", "orders", "users", "6000"] {
        assert!(warning.contains(word), "{warning}");
        assert!(denial.contains(word), "{denial}");
    }
}

#[test]
fn a_workloads_own_port_and_psc_with_private_ip_are_warnings() {
    let scene = ProxyScene::new();
    let web = scene.ns.deployment("web");
    let web = web.with_container(json!({"ports": [{"containerPort": 6000}]}));
    (scene.cluster).create(&web.with(json!({"spec": {"replicas": 0}})));
    let proxy = scene.ns.proxy("orders", &web);

    let warning = scene.warnings(&on_port(proxy.clone(), 6000)).concat();
    for word in ["PortConflict", "orders", "Deployment web", "6000"] {
        assert!(warning.contains(word), "{warning}");
    }
    let both = json!({"connectionString": "p:r:n", "port": 1, "psc": true, "privateIP": true});
    let warning = scene.warnings(&proxy.with(json!({"spec": {"instances": [both]}})));
    assert!(warning.concat().contains("privateIP"), "{warning:?}");
}

#[test]
fn every_fault_is_in_one_invalid_error() {
    let scene = ProxyScene::new();
    let faulty = scene
        .ns
        .proxy("db", &scene.ns.pod("one"))
        .with(json!({"spec": {
            "workloadSelector": {"kind": "Service"},
            "instances": [{"connectionString": "nonsense", "unixSocketPath": "relative"}],
        }}));
    let Err(kube::Error::Api(status)) = scene.dry_run(&faulty) else {
        panic!("it was not refused")
    };
    assert_eq!((status.code, status.reason.as_str()), (422, "Invalid"));
    let causes = status.details.unwrap().causes;
    let expected = [
        "spec.workloadSelector.kind",
        "spec.instances[0].connectionString",
        "spec.instances[0].unixSocketPath",
    ];
    assert_eq!(Vec::from_iter(causes.iter().map(|it| &it.field)), expected);
    assert!(expected.iter().all(|it| status.message.contains(it)));
}

#[test]
fn the_strategy_has_a_default_and_it_and_the_selector_cannot_change() {
    let scene = ProxyScene::new();
    let proxy = scene.ns.proxy("db", &scene.ns.pod("one"));
    let proxy = proxy.with(json!({"spec": {"authProxyContainer": {"quiet": true}}}));
    let created = scene.cluster.create(&proxy);
    assert_eq!(
        created.text("/spec/authProxyContainer/rolloutStrategy"),
        "Workload"
    );

    let refusal = eventually("no other write comes between", || {
        let changed = scene.cluster.get(&proxy).with(json!({"spec": {
            "workloadSelector": {"name": "two"},
            "authProxyContainer": {"rolloutStrategy": "None"},
        }}));
        match scene.cluster.send(Method::PUT, &proxy.path(), &changed) {
            Err(kube::Error::Api(status)) if status.code == 409 => None,
            answer => Some(answer.unwrap_err().to_string()),
        }
    });
    for field in ["workloadSelector.name", "rolloutStrategy"] {
        assert!(refusal.contains(field), "{refusal}");
    }
}

#[test]
fn a_malformed_or_oversized_review_is_refused_and_the_next_is_answered() {
    let scene = ProxyScene::new();
    let pod = scene.ns.pod("one");
    scene.create_proxy(&scene.ns.proxy("db", &pod));
    let post = |body: &[u8]| scene.operator.call().post("/mutate-pods", body);
    let mut whole = review(&pod);

    let (nested, no_object) = ("[".repeat(10_000), review(&Object(json!("secret words"))));
    let cut = &whole[..whole.len() / 2];
    for body in [&b""[..], b"\xff", b"{}", cut, nested.as_bytes(), &no_object] {
        let (status, why) = post(body);
        assert_eq!(status, 400, "{why}");
        assert!(why.contains("AdmissionReview") && !why.contains("secret"));
    }
    assert_eq!(scene.operator.call().post("/other", &whole).0, 404);
    let misshapen = pod.with(json!({"spec": {"containers": [7], "initContainers": "none"}}));
    assert_eq!(post(&review(&misshapen)).0, 200);

    whole.resize(8 << 20, b' ');
    assert_eq!(post(&whole).0, 200);
    whole.push(b' ');
    let (status, why) = post(&whole);
    assert_eq!((status, why.contains("8 MiB")), (413, true), "{why}");
    assert_eq!(proxies_for(&scene, &pod), ["db"]);
}

#[test]
fn idle_and_slow_connections_keep_nobody_out() {
    let mut files = getrlimit(Resource::Nofile);
    files.current = files.maximum;
    setrlimit(Resource::Nofile, files).unwrap();
    let scene = SoleProxyScene::new();
    let (operator, pod) = (scene.operator(&[]), scene.ns.pod("one"));
    scene.create_proxy(&scene.ns.proxy("db", &pod));

    let mut oldest = operator.call();
    let address = operator.webhook_address();
    let _idle = Vec::from_iter((0..600).map(|_| TcpStream::connect(address).unwrap()));
    let mut slow = Vec::from_iter((0..8).map(|_| operator.call()));
    for call in &mut slow {
        call.begin("/mutate-pods", 8 << 20).unwrap();
    }
    assert!(!operator.call().patch_for(&pod).is_empty());
    assert_eq!(proxies_for(&scene, &pod), ["db"]);
    assert!(oldest.is_closed(), "it made no room");
}

#[test]
fn the_first_pod_of_a_replica_set_that_no_watch_has_shown_gets_its_proxy() {
    let scene = SoleProxyScene::new();
    let (host, web) = (scene.installation.host(), scene.ns.deployment("web"));
    let replica_sets = web.with(json!({"kind": "ReplicaSet"}));
    let hide = |event: &mut Value| event["type"] = "BOOKMARK".into();
    host.proxy.edit_replies(watching(&replica_sets), hide);
    let operator = scene.start(host, &[]);
    operator.until_ready();
    scene.create_proxy(&scene.ns.proxy("db", &web));
    let is_watch = watching(&replica_sets);
    let is_ours = |it: &Request| is_watch(it) && it.path.contains(&scene.name);
    eventually("ReplicaSets are watched", || {
        operator.run.sent(is_ours).pop()
    });

    scene.cluster.create(&web);
    let pod = scene.cluster.until_present(web.pods());
    assert_eq!(pod.proxies().len(), 1);
    let owner = pod.text("/metadata/ownerReferences/0/name");
    let reads = (operator.run).sent(|it| it.method == Method::GET && it.path.ends_with(owner));
    assert_ne!(reads, [""; 0]);
}

#[test]
fn it_is_unready_before_the_first_list_and_remembers_through_a_broken_watch() {
    let scene = SoleProxyScene::new();
    let (host, pod) = (scene.installation.host(), scene.ns.pod("one"));
    let proxy = scene.cluster.create(&scene.ns.proxy("db", &pod));
    let is_broken = Arc::new(AtomicBool::new(true));
    let (refuses, breaks) = (is_broken.clone(), is_broken.clone());
    host.proxy.intercept(move |request| {
        match request.path.ends_with("/authproxyworkloads") && refuses.load(SeqCst) {
            true => Verdict::Refuse(403, "not now".into()),
            false => Verdict::Forward,
        }
    });
    host.proxy.edit_replies(watching(&proxy), move |event| {
        if breaks.load(SeqCst) {
            *event = json!({"type": "ERROR", "object": {"code": 500, "message": "broken"}});
        }
    });
    let operator = scene.start(host, &["--proxy-image", "proxy.example/proxy:1"]);
    operator
        .run
        .until_answer("health", "/readyz", |status, why| {
            status == 503 && why.contains("AuthProxyWorkloads: not now")
        });
    assert_eq!(operator.call().post("/mutate-pods", &review(&pod)).0, 503);
    is_broken.store(false, SeqCst);
    operator.until_ready();

    is_broken.store(true, SeqCst);
    let lists = || {
        (operator.run)
            .sent(|it| it.path.ends_with("/authproxyworkloads"))
            .len()
    };
    let before = lists();
    (scene.cluster).patch(&proxy, json!({"metadata": {"labels": {"any": "change"}}}));
    eventually("it lists in vain", || (lists() > before + 1).then_some(()));
    assert_eq!(
        scene.dry_run(&pod).unwrap().proxies()[0]["image"],
        "proxy.example/proxy:1"
    );
    assert_eq!(operator.run.get("health", "/readyz").0, 200);
}
