//! Which pods can start while no operator answers.

use serde_json::{Value, json};

use crate::harness::*;

#[track_caller]
fn assert_refused(scene: &Scene, pod: &Object) {
    let refusal = scene.dry_run(pod).unwrap_err().to_string();
    let words = ["failed calling webhook", "pod-needs-cloud-sql-proxy"];
    assert!(words.iter().all(|it| refusal.contains(it)), "{refusal}");
}

#[test]
fn selected_pods_wait_for_the_operator_and_the_healthy_ones_stay() {
    let scene = SoleProxyScene::new();
    let (cluster, ns, mut operator) = (&scene.cluster, &scene.ns, scene.operator(&[]));
    let (web, job) = (ns.deployment("web"), ns.job("migrate"));
    scene.create_proxy(&ns.proxy("jobs", &job));
    let proxy = scene.create_proxy(&ns.proxy("db", &web));
    scene.start_workload(&web);
    scene.until_reason(&proxy, &web, "UpToDate");
    let healthy = scene.pod_uids(&web);
    operator.run.kill();

    let restart = json!({"metadata": {"annotations": {"restarted": "now"}}});
    cluster.patch(&web, json!({"spec": {"template": restart}}));
    cluster.create(&job);
    cluster.until(&web, |it| it.is("ReplicaFailure"));
    scene.until_told(&job, "FailedCreate", &["pod-needs-cloud-sql-proxy"]);
    assert_eq!(scene.pod_uids(&web), healthy);
    assert_eq!(scene.pods(&job), []);
    scene.start_workload(&ns.deployment("web-cache"));
    cluster.until(&cluster.create(&ns.job("report")), |it| it.is("Complete"));

    let _operator = scene.operator(&[]);
    cluster.until(&job, |it| it.is("Complete"));
    assert_eq!(cluster.until_present(job.pods()).proxies().len(), 1);
    let fresh = cluster.until(web.pods(), |it| !healthy.contains(it.uid()));
    assert_eq!(fresh.proxies().len(), 1);
}

#[test]
fn only_pods_that_could_be_selected_depend_on_the_operator() {
    let scene = SoleProxyScene::new();
    let mut operator = scene.operator(&[]);
    let named = |kind: &str| json!({"kind": kind, "name": "a"});
    let labelled =
        |kind: &str, selector: Value| json!({"kind": kind, "name": null, "selector": selector});
    let tier = |operator: &str, values: &[&str]| json!({"matchExpressions": [{"key": "tier", "operator": operator, "values": values}]});
    let front = json!({"matchLabels": {"tier": "front"}});
    // A pod is `NAME`, with `tier=LABEL` or `KIND/OWNER`.
    let cases: [(Value, &[&str], &[&str]); 12] = [
        (named("Pod"), &["a", "b Pod/a"], &["b", "b Job/a"]),
        (
            named("Job"),
            &["b Job/a"],
            &["a", "b Job/b", "b DaemonSet/a"],
        ),
        (
            named("StatefulSet"),
            &["a-0 StatefulSet/a"],
            &["b-0 StatefulSet/b"],
        ),
        (
            named("ReplicaSet"),
            &["b ReplicaSet/a"],
            &["b ReplicaSet/a-5d8f"],
        ),
        (
            named("Deployment"),
            &["b ReplicaSet/a-5d8f"],
            &["b ReplicaSet/a-b-5d8f", "b ReplicaSet/b-5d8f"],
        ),
        (named("CronJob"), &["b Job/a-2934", "b Job/by-hand"], &["a"]),
        (
            labelled("Deployment", front.clone()),
            &["b ReplicaSet/b-5d8f"],
            &["b tier=front", "b Job/b"],
        ),
        (labelled("DaemonSet", json!({})), &["b DaemonSet/b"], &["b"]),
        (
            labelled("Pod", front),
            &["b tier=front"],
            &["b", "b tier=back"],
        ),
        (
            labelled("Pod", tier("NotIn", &["front"])),
            &["b", "b tier=back"],
            &["b tier=front"],
        ),
        (
            labelled("Pod", tier("DoesNotExist", &[])),
            &["b"],
            &["b tier=back"],
        ),
        (labelled("Pod", json!({})), &["b"], &[]),
    ];
    let mut numbers = 1..;
    let namespaces = cases.each_ref().map(|(selector, ..)| {
        let ns = Namespace(format!("{}-{}", scene.name, numbers.next().unwrap()));
        scene.cluster.create(&ns.manifest());
        (scene.cluster).until_present(&ns.object("v1", "ServiceAccount", "default"));
        let proxy = ns.proxy("db", &ns.pod("a"));
        (scene.cluster).create(&proxy.with(json!({"spec": {"workloadSelector": selector}})));
        ns
    });
    scene.cluster.until(&registration(MUTATING), |it| {
        let text = it["webhooks"].to_string();
        (namespaces.iter()).all(|ns| text.contains(&format!("\"{}\"", ns.0)))
    });
    scene.until_webhook_is_current();
    operator.run.kill();

    for ((selector, refused, admitted), ns) in cases.iter().zip(&namespaces) {
        eprintln!("{selector}");
        for line in *refused {
            assert_refused(&scene, &pod(ns, line));
        }
        for line in *admitted {
            let answer = scene.dry_run(&pod(ns, line));
            assert!(answer.is_ok(), "{line}: {answer:?}");
        }
    }
    scene.dry_run(&scene.ns.pod("a")).unwrap();
}

fn pod(ns: &Namespace, line: &str) -> Object {
    let (name, rest) = line.split_once(' ').unwrap_or((line, ""));
    let pod = ns.pod(name).with(json!({"metadata": {"labels": null}}));
    match (rest.split_once('='), rest.split_once('/')) {
        (Some((key, value)), _) => pod.labelled(key, value),
        (_, Some((kind, owner))) => {
            let owner = ns.object("apps/v1", kind, owner);
            pod.owned_by(&owner.with(json!({"metadata": {"uid": "1"}})))
        }
        _ => pod,
    }
}

#[test]
fn a_pod_whose_owner_cannot_be_read_is_refused_only_if_it_could_be_selected() {
    let scene = SoleProxyScene::new();
    let (host, ns) = (scene.installation.host(), &scene.ns);
    host.proxy
        .intercept(|request| match request.path.contains("/replicasets/") {
            true => Verdict::Refuse(403, "not now".into()),
            false => Verdict::Forward,
        });
    let operator = scene.start(host, &[]);
    operator.until_ready();
    scene.create_proxy(&ns.proxy("db", &ns.deployment("web")));

    let selected = pod(ns, "a ReplicaSet/web-5d8f");
    eventually("it is refused", || scene.dry_run(&selected).err());
    assert_refused(&scene, &selected);
    scene.dry_run(&pod(ns, "b ReplicaSet/other-5d8f")).unwrap();
}
