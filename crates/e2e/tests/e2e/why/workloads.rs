//! Why something is not ready.

use serde_json::{Value, json};

use crate::harness::*;

/// No simulated kubelet gets its pod, so the test can play that part.
fn with_container_status(scene: &Scene, app: &Object, status: Value) {
    scene
        .cluster
        .create(&app.with_pods(json!({"spec": {"schedulerName": "none"}})));
    let pod = scene.cluster.until_present(app.pods());
    let status = Object(json!({"name": "main", "image": app.image(), "imageID": "", "ready": false, "restartCount": 4})).with(status);
    scene
        .cluster
        .set_status(&pod, json!({"containerStatuses": [status]}));
}

#[test]
fn a_pod_that_cannot_be_scheduled_pull_or_stay_up() {
    let scene = Scene::new();
    scene.cluster.create(
        &scene
            .ns
            .deployment("big")
            .with_container(json!({"resources": {"requests": {"cpu": "1M"}}})),
    );
    scene.assert_why(
        "deploy/big",
        "Pod/big-",
        &["Insufficient cpu", "lower its requests"],
    );

    with_container_status(
        &scene,
        &scene.ns.deployment("unpulled"),
        json!({"state": {"waiting": {"reason": "ImagePullBackOff", "message": "not found"}}}),
    );
    scene.assert_why(
        "deployments.apps/unpulled",
        "Pod/unpulled-",
        &["cannot pull the image app.example/main:1"],
    );

    let ended =
        json!({"terminated": {"exitCode": 3, "reason": "Error", "message": "its last words"}});
    with_container_status(
        &scene,
        &scene.ns.deployment("crashing"),
        json!({"state": {"waiting": {"reason": "CrashLoopBackOff"}}, "lastState": ended}),
    );
    let answer = scene.assert_why(
        "Deployment/crashing",
        "Pod/crashing-",
        &["4 restarts", "exit code 3", "--previous"],
    );
    assert!(!answer.0.to_string().contains("last words"));
}

#[test]
fn a_missing_secret_or_key() {
    let scene = Scene::new();
    let (secret, reference) = (
        scene.ns.secret("login", "user", "a-secret-value"),
        json!({"name": "login", "key": "password"}),
    );
    let app = scene
        .ns
        .deployment("app")
        .with_container(json!({"env": [{"name": "P", "valueFrom": {"secretKeyRef": reference}}]}));
    with_container_status(
        &scene,
        &app,
        json!({"state": {"waiting": {"reason": "CreateContainerConfigError"}}}),
    );
    scene.cluster.create(&scene.ns.service("app"));
    scene.assert_why("svc/app", "Secret/login", &["it does not exist"]);
    scene.cluster.create(&secret);
    let answer = scene.assert_why(
        "deploy/app",
        "Secret/login",
        &["lacks the key password; it has user"],
    );
    assert!(!answer.0.to_string().contains("a-secret-value"));
}

#[test]
fn an_unbound_claim_and_its_class() {
    let scene = Scene::new();
    scene
        .cluster
        .create(&scene.ns.stateful_set("db", &scene.name));
    scene.assert_why(
        "sts/db",
        &format!("StorageClass/{}", scene.name),
        &["data-db-0", "not bound"],
    );
    scene.cluster.create(
        &storage_class(&scene.name, "Delete").with(json!({"provisioner": "nobody.example/disks"})),
    );
    let answer = scene.assert_why(
        "po/db-0",
        "PersistentVolumeClaim/data-db-0",
        &["nobody.example/disks"],
    );
    assert_eq!(answer["owners"][0]["kind"], "StatefulSet");
}

#[test]
fn a_quota_and_a_paused_rollout() {
    let scene = Scene::new();
    let app = scene.cluster.create(&scene.ns.deployment("paused"));
    scene.cluster.until(&app, |it| it.is("Available"));
    let answer = scene.run(&["why", "deploy", "paused"]).succeeds().stdout();
    assert_eq!(
        answer.trim(),
        format!("Deployment {}/paused: it is ready", scene.ns.0)
    );
    scene.cluster.patch(
        &app,
        scene
            .ns
            .deployment("paused")
            .running("next")
            .with(json!({"spec": {"paused": true}}))
            .0,
    );
    scene.assert_why(
        "deploy/paused",
        "Deployment/paused",
        &["kubectl rollout resume"],
    );

    let quota = scene
        .ns
        .object("v1", "ResourceQuota", "small")
        .with(json!({"spec": {"hard": {"pods": "1"}}}));
    scene.cluster.until(&scene.cluster.create(&quota), |it| {
        it["status"]["used"]["pods"] == "1"
    });
    scene.cluster.create(&scene.ns.deployment("more"));
    scene.cluster.create(&scene.ns.job("job"));
    scene.assert_why("deploy/more", "ResourceQuota/small", &["pods 1 of 1"]);
    scene.assert_why("job/job", "ResourceQuota/small", &[]);
}

#[test]
fn a_failed_stack_behind_a_missing_secret() {
    let scene = StackScene::new();
    let _operator = scene.operator(&[]);
    scene.aws.spoil("queue", "Topic", "the topic is taken");
    scene.cluster.create(
        &scene
            .ns
            .stack("queue")
            .with(json!({"spec": {"outputsTo": {"kind": "Secret", "name": "outputs"}}})),
    );
    scene.cluster.create(
        &scene
            .ns
            .deployment("app")
            .reading(&scene.ns.object("v1", "Secret", "outputs")),
    );
    scene.assert_why(
        "deploy/app",
        "Stack/queue",
        &["the topic is taken", "windlass.dev/retry"],
    );
    scene.assert_why("stack/queue", "Stack/queue", &["the topic is taken"]);
}

#[test]
fn an_unknown_kind_is_a_mistake_and_a_missing_object_an_answer() {
    let scene = Scene::new();
    scene.run(&["why", "nonsense/a"]).exits(2);
    scene.run(&["why", "deploy"]).exits(2);
    scene
        .run(&["why", "ns/default"])
        .succeeds()
        .sent_no(|it| it.method != "GET");
    scene.assert_why("cm/absent", "ConfigMap/absent", &["does not exist"]);
}

#[test]
fn after_a_rollback_the_abandoned_template_is_not_blamed() {
    let scene = Scene::new();
    let app = scene.ns.deployment("app");
    let app = app.reading(&scene.ns.secret("absent", "k", "v"));
    let nowhere = app.with_pods(json!({"spec": {"nodeSelector": {"zone": "nowhere"}}}));
    scene.cluster.apply(&app);
    scene.cluster.until_present(app.pods());
    for (template, rollouts) in [(&nowhere, 1), (&app, 2)] {
        scene.cluster.apply(template);
        scene.cluster.until_rollouts(&app, rollouts);
    }
    scene.assert_why("deploy/app", "Secret/absent", &[]);
}
