//! Readiness waits for no progress that the spec rules out, and believes no failure of an earlier revision.

use serde_json::json;

use crate::{harness::*, plan::changes};

#[test]
fn what_is_declared_to_be_at_rest_is_ready_and_says_why() {
    let scene = Scene::new();
    let on_delete = json!({"kind": "DaemonSet", "spec": {"updateStrategy": {"type": "OnDelete"}}});
    let daemons = scene.ns.deployment("daemons").with(on_delete);
    scene.deploy(&daemons);
    let objects = [
        (
            daemons.running("app.example/main:2"),
            "only when they are deleted",
        ),
        (
            scene
                .ns
                .job("later")
                .with(json!({"spec": {"suspend": true}})),
            "declared suspended",
        ),
        (
            scene
                .ns
                .deployment("held")
                .with(json!({"spec": {"paused": true}})),
            "declared paused",
        ),
    ];
    scene.declare(&[component("app", &objects.each_ref().map(|it| &it.0))]);
    scene
        .up(&[])
        .succeeds()
        .reports("component", &objects.map(|it| it.1));
}

#[test]
fn a_claim_that_waits_for_its_first_pod_does_not_hold_that_pod_up() {
    let scene = Scene::new();
    let class = storage_class(&scene.name, "Delete")
        .with(json!({"volumeBindingMode": "WaitForFirstConsumer"}));
    let claim = scene
        .ns
        .claim("data")
        .with(json!({"spec": {"storageClassName": scene.name}}));
    let user = scene.ns.deployment("web").mounting(&claim);
    scene.declare(&[
        component("a", &[&class, &claim]),
        component("b", &[&user]).after("a").set("wait", false),
    ]);
    scene
        .up(&[])
        .succeeds()
        .reports("component", &["ready", "when a pod uses it"]);
}

#[test]
fn the_last_good_files_bring_a_deployment_back_that_has_missed_its_deadline() {
    let scene = Scene::new();
    let spec = json!({"spec": {"strategy": {"type": "Recreate"}}});
    let good = scene.ns.deployment("web").with(spec);
    let good = good.with_pods(json!({"metadata": {"annotations": {"sim/ready-after": "1"}}}));
    scene.deploy(&good);
    let bad = good
        .failing()
        .with(json!({"spec": {"progressDeadlineSeconds": 2}}));
    scene.declare(&[component("app", &[&bad])]);
    scene.up(&[]).fails().blames(&["timed out progressing"]);
    scene.up(&[]).fails().blames(&["timed out progressing"]);
    assert!(scene.deploy(&good).is("Available"));
}

#[test]
fn a_corrected_stateful_set_gets_rid_of_its_bad_pod_and_of_no_other() {
    let scene = Scene::new();
    let good = scene.ns.stateful_set("db", "standard");
    let good = good.with(json!({"spec": {"replicas": 2, "volumeClaimTemplates": null}}));
    let pod = |at: u8| scene.ns.object("v1", "Pod", &format!("db-{at}"));
    scene.deploy(&good);
    let healthy = scene.cluster.get(&pod(0));
    scene.declare(&[component("app", &[&good.failing()])]);
    let mut up = scene.up(&[]);
    scene.cluster.until(&pod(1), |it| {
        !it.text("/metadata/annotations/sim~1fail").is_empty()
    });
    up.interrupt().sent_no(Request::is_delete);

    scene.declare(&[component("app", &[&good])]);
    scene.up(&[]).succeeds().sent_no(deleting(&pod(0)));
    assert!(scene.cluster.get(&pod(1)).is("Ready"));
    assert_eq!(scene.cluster.get(&pod(0)).uid(), healthy.uid());
}

#[test]
fn a_failed_job_runs_once_more_at_each_up_unless_it_is_marked() {
    let scene = Scene::new();
    let job = scene.ns.job("migration");
    scene.declare(&[component("app", &[&job.failing()])]);
    scene.up(&[]).fails().sent_no(Request::is_delete);
    changes(&scene.plan(&[], 3))[0].assert_holds(&["replace", "runs again"]);
    assert_eq!(scene.up(&[]).fails().sent(deleting(&job)).len(), 1);

    scene.cluster.patch(
        &job,
        json!({"metadata": {"annotations": {"windlass.dev/prune": "disabled"}}}),
    );
    scene
        .up(&[])
        .fails()
        .blames(&["never to be deleted"])
        .sent_no(Request::is_delete);
    scene.declare(&[component("app", &[&job.failing()]).set("wait", false)]);
    scene.up(&[]).succeeds().sent_no(Request::is_delete);
    scene
        .cluster
        .patch(&job, json!({"metadata": {"annotations": null}}));
    assert!(scene.deploy(&job).is("Complete"));
}
