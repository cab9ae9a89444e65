//! An AuthProxyWorkload stays until its proxy has left the pods, unless it never would.

use serde_json::{Value, json};

use crate::harness::*;

/// Starts a workload whose first pod has the proxy.
#[track_caller]
fn serve(scene: &Scene, workload: &Object) -> Object {
    let proxy = scene.create_proxy(&scene.ns.proxy(workload.name(), workload));
    scene.start_workload(workload);
    scene.until_reason(&proxy, workload, "UpToDate")
}

/// A finalizer would keep the pod's object, but not its containers running.
fn stopping_after(seconds: &str) -> Value {
    json!({"metadata": {"annotations": {"sim/stop-after": seconds}}})
}

#[test]
fn it_outlasts_the_last_pod_with_its_proxy() {
    let scene = ProxyScene::new();
    let (cluster, web) = (&scene.cluster, scene.ns.deployment("web"));
    let proxy = serve(&scene, &web);
    let pod = scene.pods(&web).remove(0);
    cluster.patch(&pod, stopping_after("600"));

    cluster.delete(&proxy);
    cluster.until(&pod, Object::is_terminating);
    scene.let_the_operator_catch_up();
    assert_eq!(scene.proxy_ports(&web), [""]);
    let finalizer = "cloudsql.cloud.google.com/AuthProxyWorkload-finalizer";
    assert_eq!(
        cluster.get(&proxy).list("/metadata/finalizers"),
        [finalizer]
    );

    cluster.patch(&pod, stopping_after("0"));
    cluster.until_gone(&proxy);
    assert_eq!(scene.rollouts(&web), 1);
}

#[test]
fn it_does_not_wait_for_a_paused_stalled_or_on_delete_workload_and_names_it() {
    let scene = ProxyScene::new();
    let (cluster, gate) = (&scene.cluster, scene.ns.config_map("gate"));
    cluster.create(&gate);
    let on_delete = json!({"updateStrategy": {"type": "OnDelete", "rollingUpdate": null}});
    let cases = [
        (scene.ns.deployment("paused"), json!({"paused": true})),
        (scene.ns.app("DaemonSet", "agent", 1), on_delete),
        (
            scene.ns.deployment("stalled").needing(&gate),
            json!({"progressDeadlineSeconds": 1}),
        ),
    ];
    let proxies = cases
        .each_ref()
        .map(|(workload, _)| serve(&scene, workload));
    cluster.delete(&gate);

    for ((workload, obstacle), proxy) in cases.iter().zip(&proxies) {
        cluster.patch(workload, json!({"spec": obstacle}));
        cluster.delete(proxy);
        cluster.until_gone(proxy);
        scene.until_told(proxy, "PodsRemain", &[workload.name()]);
        assert!(scene.proxy_ports(workload).contains(&"5000".to_owned()));
        let stamp = format!("cloudsql.cloud.google.com/{}", proxy.name());
        let marks = &cluster.get(workload)["spec"]["template"]["metadata"]["annotations"];
        assert!(
            marks[stamp]
                .as_str()
                .is_some_and(|it| it.contains("-deleted-")),
            "{workload}"
        );
    }
}

#[test]
fn it_does_not_hold_up_its_namespace() {
    let scene = ProxyScene::new();
    let (cluster, web) = (&scene.cluster, scene.ns.deployment("web"));
    let proxy = serve(&scene, &web);
    let pod = scene.pods(&web).remove(0);
    cluster.patch(&pod, stopping_after("600"));

    cluster.delete(&scene.ns.manifest());
    cluster.delete(&proxy);
    cluster.until_gone(&proxy);
    assert_eq!(cluster.get(&pod).proxies().len(), 1);
    cluster.patch(&pod, stopping_after("0"));
}
