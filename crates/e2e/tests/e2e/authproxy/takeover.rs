//! A cluster as the Cloud SQL Proxy Operator left it.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering::SeqCst},
};

use serde_json::{Value, json};

use crate::harness::{
    Answer, MUTATING, Namespace, Object, Operator, Relay, Scene, SoleProxyScene, VALIDATING,
    Webhook, default_image_record, eventually, registration, writing,
};

const OLD_IMAGE: &str = "gcr.io/cloud-sql-connectors/cloud-sql-proxy:2.11.0";
const POD_ENTRY: &str = "pods.proxy.cloudsql.google.com";
const INJECT_CA: &str = "cert-manager.io/inject-ca-from";

/// Stands in for the original, for a scene whose AuthProxyWorkloads are named as their workloads are.
struct Original {
    pods: Object,
    failing: [Object; 2],
    lease: Object,
    is_running: Arc<AtomicBool>,
    _webhook: Webhook,
}

fn stamp(name: &str) -> Value {
    json!({format!("cloudsql.cloud.google.com/{name}"): format!("1,{OLD_IMAGE}")})
}

fn inject(request: &Value) -> Answer {
    let Some(app) = request["object"]["metadata"]["labels"]["app"].as_str() else {
        return Answer::Allow;
    };
    let name = format!("csql-{}-{app}", request["namespace"].as_str().unwrap());
    let container = json!({"name": name, "image": OLD_IMAGE, "restartPolicy": "Always"});
    Answer::Patch(json!([
        {"op": "add", "path": "/spec/initContainers", "value": [container]},
        {"op": "add", "path": "/metadata/annotations", "value": stamp(app)},
    ]))
}

impl Original {
    fn start(scene: &Scene) -> Self {
        let (mut webhook, is_running) = (Webhook::new(), Arc::new(AtomicBool::new(true)));
        let answers = is_running.clone();
        webhook.serve(move |request| match answers.load(SeqCst) {
            true => inject(request),
            false => Answer::Unavailable,
        });
        let register = |kind: &str, name: &str, mut made: Object| {
            made.0["webhooks"][0]["rules"][0]["operations"] = json!(["CREATE", "UPDATE"]);
            if name == "mutating-core" {
                let entry = &mut made.0["webhooks"][0];
                entry["rules"][0]["operations"] = json!(["CREATE"]);
                (entry["name"], entry["failurePolicy"]) = (POD_ENTRY.into(), "Ignore".into());
            }
            let name = format!("cloud-sql-proxy-operator-{name}-webhook-configuration");
            let made = made.with(json!({"kind": kind, "metadata": {"name": name}}));
            (scene.cluster).create(&made.annotated(INJECT_CA, "original/serving-cert"))
        };
        let group = "cloudsql.cloud.google.com";
        let proxies = || webhook.registration(&scene.ns, group, "authproxyworkloads");
        let failing = [(MUTATING, "mutating"), (VALIDATING, "validating")];
        let failing = failing.map(|(kind, name)| register(kind, name, proxies()));
        let pods = register(
            MUTATING,
            "mutating-core",
            webhook.registration(&scene.ns, "", "pods"),
        );
        eventually("the original injects", || {
            scene.dry_run(&scene.ns.pod("any")).ok()?.proxies().pop()
        });
        Self {
            pods,
            failing,
            lease: scene.cluster.create(&held_lease(&scene.ns)),
            is_running,
            _webhook: webhook,
        }
    }

    /// Leaves its Lease to run out, and everything else behind.
    fn stop(&self, scene: &Scene) {
        self.is_running.store(false, SeqCst);
        let long_ago = json!({"spec": {"renewTime": "2020-01-01T00:00:00.000000Z"}});
        scene.cluster.patch(&self.lease, long_ago);
    }

    /// Its configurations are as it made them.
    #[track_caller]
    fn assert_untouched(&self, scene: &Scene) {
        for made in self.failing.iter().chain([&self.pods]) {
            assert_eq!(scene.cluster.get(made), *made);
        }
        assert!(!takes_pods(&scene.cluster.get(&registration(MUTATING))));
    }

    /// It was repointed in one write, and only then did Windlass add an entry of its own.
    #[track_caller]
    fn until_taken_over(&self, scene: &Scene, operator: &Operator) {
        let own = scene.cluster.until(&registration(MUTATING), takes_pods);
        let repointed = scene.cluster.get(&self.pods);
        assert!(own.list("/webhooks").contains(&repointed["webhooks"][0]));
        assert_eq!(repointed["metadata"]["annotations"][INJECT_CA], Value::Null);
        assert_eq!(operator.writes_of(&self.pods), 1);
        let order = [&self.pods, &self.failing[0], &self.failing[1], &own].map(|object| {
            let requests = operator.run.requests();
            requests.iter().rposition(writing(object)).unwrap()
        });
        assert!(order.is_sorted(), "{order:?}");
        scene.cluster.assert_gone(&self.failing.each_ref());
    }
}

fn held_lease(namespace: &Namespace) -> Object {
    let lease = namespace.object(
        "coordination.k8s.io/v1",
        "Lease",
        "76941ffa.cloud.google.com",
    );
    lease.with(json!({"spec": {
        "holderIdentity": "original",
        "leaseDurationSeconds": 15,
        "renewTime": "2999-01-01T00:00:00.000000Z",
    }}))
}

fn takes_pods(configuration: &Object) -> bool {
    (configuration.list("/webhooks").iter()).any(|it| it["name"] == POD_ENTRY)
}

/// An AuthProxyWorkload that the original has served, and its Deployment with two running pods.
fn served(scene: &Scene, name: &str, is_stamped: bool) -> (Object, Object) {
    let mut workload = scene
        .ns
        .deployment(name)
        .with(json!({"spec": {"replicas": 2}}));
    if is_stamped {
        workload = workload.with_pods(json!({"metadata": {"annotations": stamp(name)}}));
    }
    let finalizers = ["cloudsql.cloud.google.com/AuthProxyWorkload-finalizer"];
    let proxy = scene.ns.proxy(name, &workload);
    let proxy =
        (scene.cluster).create(&proxy.with(json!({"metadata": {"finalizers": finalizers}})));
    let condition = json!({
        "type": "UpToDate",
        "status": "True",
        "reason": "FinishedReconcile",
        "message": "Reconciled 1 matching workloads complete",
        "observedGeneration": 1,
        "lastTransitionTime": "2024-01-01T00:00:00Z",
    });
    (scene.cluster).set_status(&proxy, json!({"conditions": [condition]}));
    scene.cluster.create(&workload);
    (scene.cluster).until(&workload, |it| it["status"]["availableReplicas"] == 2);
    (proxy, workload)
}

#[test]
fn a_working_original_keeps_the_pods_until_it_is_adopted_and_none_gets_two_proxies() {
    let scene = SoleProxyScene::new();
    let (original, pod) = (Original::start(&scene), scene.ns.pod("web"));
    let proxy = scene.cluster.create(&scene.ns.proxy("web", &pod));
    let operator = scene.operator(&[]);
    operator.until_logged("leading");
    operator.until_renewal();
    original.assert_untouched(&scene);

    let adopt = json!({"metadata": {"annotations": {"windlass.dev/adopt": "true"}}});
    scene.cluster.patch(&original.pods, adopt);
    eventually("Windlass admits pods", || {
        let is_done = operator.times_logged("admitting pods") > 0;
        let proxies = scene.dry_run(&pod).unwrap().proxies();
        assert_eq!(proxies.len(), 1);
        (is_done && proxies[0]["args"].is_array()).then_some(())
    });
    original.until_taken_over(&scene, &operator);
    assert_eq!(operator.writes_of(&proxy), 0);

    let repointed = scene.cluster.get(&original.pods);
    (scene.cluster).patch(&repointed, json!({"webhooks": original.pods["webhooks"]}));
    (scene.cluster).until(&repointed, |it| it["webhooks"] == repointed["webhooks"]);
}

#[test]
fn a_takeover_waits_to_be_reachable_restarts_no_pod_and_raises_no_generation() {
    let (scene, relay) = (SoleProxyScene::new(), Relay::new());
    let (cluster, original) = (&scene.cluster, Original::start(&scene));
    let (web, _) = served(&scene, "web", true);
    let (later, _) = served(&scene, "later", false);
    let (drifted, _) = served(&scene, "drifted", true);
    cluster.patch(
        &drifted,
        json!({"spec": {"authProxyContainer": {"quiet": true}}}),
    );
    original.stop(&scene);
    let state = || {
        let kinds = [
            ("v1", "Pod"),
            ("apps/v1", "ReplicaSet"),
            ("apps/v1", "Deployment"),
        ];
        let mut all = kinds
            .map(|(api, kind)| cluster.list(scene.ns.all(api, kind)))
            .concat();
        all.extend([&web, &later, &drifted].map(|it| cluster.get(it)));
        let of = |it: &Object| {
            (
                it.uid().to_owned(),
                it["metadata"]["generation"].clone(),
                it.is_terminating(),
            )
        };
        Vec::from_iter(all.iter().map(of))
    };
    let before = state();

    let operator = scene.start(scene.installation.host(), &["--webhook-url", &relay.url]);
    operator.until_logged("leading");
    operator
        .run
        .until_answer("health", "/readyz", |_, why| why.contains(&relay.url));
    original.assert_untouched(&scene);
    relay.add(&operator);
    original.until_taken_over(&scene, &operator);
    operator.until_logged("admitting pods");

    let until_reason = |proxy: &Object, reason: &str| {
        cluster.until(proxy, |it| {
            it.is_observed() && it.text("/status/WorkloadStatus/0/conditions/0/reason") == reason
        })
    };
    assert!(until_reason(&web, "UpToDate").is("UpToDate"));
    assert!(until_reason(&later, "UpToDate").is("UpToDate"));
    until_reason(&drifted, "InheritedDrift");
    operator.until_renewal();
    assert_eq!(state(), before);

    assert_eq!(
        cluster.get(&default_image_record())["data"]["image"],
        OLD_IMAGE
    );
    let pods = scene.ns.deployment("web").pods();
    let gone = cluster.list(pods.clone());
    cluster.delete(&gone[0]);
    let fresh = cluster.until(pods, |it| gone.iter().all(|old| old.uid() != it.uid()));
    let [proxy] = &fresh.proxies()[..] else {
        panic!("{fresh:?}")
    };
    assert!(proxy["image"] == OLD_IMAGE && proxy["args"].is_array());
}
