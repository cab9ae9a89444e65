//! An object whose immutable field changes is replaced only with consent, and stored data needs its own.

use serde_json::json;

use crate::harness::*;

fn changed(job: &Object) -> Object {
    job.with_pods(json!({"metadata": {"annotations": {"version": "two"}}}))
}

#[test]
fn force_replaces_a_job_once_and_a_claim_only_with_its_own_consent() {
    let scene = Scene::new();
    let class = storage_class(&scene.name, "Delete")
        .with(json!({"provisioner": "sandbox.windlass.dev/volumes"}));
    scene.cluster.create(&class);
    let (job, claim) = (scene.ns.job("migration"), scene.ns.claim("data"));
    let declare =
        |objects: &[&Object]| scene.declare(&[component("app", objects).set("force", true)]);
    let uid = |object: &Object| scene.cluster.get(object).uid().to_owned();
    declare(&[&job, &claim]);
    scene.up(&[]).succeeds();
    let (first_job, first_claim) = (uid(&job), uid(&claim));
    scene.up(&[]).succeeds().sent_no(scene.any_change());

    let moved = claim.with(json!({"spec": {"storageClassName": class.name()}}));
    declare(&[&changed(&job), &moved]);
    let mut up = scene.up(&[]);
    up.fails()
        .blames(&["PersistentVolumeClaim", "data", "storageClassName"]);
    up.sent_no(deleting(&claim));
    assert_eq!(uid(&claim), first_claim);

    declare(&[
        &changed(&job),
        &moved.annotated("windlass.dev/force", "enabled"),
    ]);
    scene.up(&[]).succeeds();
    assert_eq!(up.sent(deleting(&job)).len(), 1);
    assert_ne!(uid(&job), first_job);
    assert_eq!(
        scene.cluster.get(&claim)["spec"]["storageClassName"],
        class.name()
    );
}

#[test]
fn without_force_only_an_object_that_consents_is_replaced() {
    let scene = Scene::new();
    let job = scene.ns.job("migration");
    scene.declare(&[component("app", &[&job])]);
    scene.up(&[]).succeeds();
    let first = scene.cluster.get(&job);

    scene.declare(&[component("app", &[&changed(&job)])]);
    scene
        .up(&[])
        .fails()
        .blames(&["migration", "spec.template"])
        .sent_no(Request::is_delete);

    let consenting = changed(&job).annotated("kustomize.toolkit.fluxcd.io/force", "enabled");
    scene.declare(&[component("app", &[&consenting])]);
    scene.up(&[]).succeeds();
    let second = scene.cluster.get(&job);
    assert!(second.uid() != first.uid() && second.is("Complete"));
}

#[test]
fn a_completed_job_that_has_removed_itself_does_not_run_again() {
    let scene = Scene::new();
    let job = scene
        .ns
        .job("migration")
        .with(json!({"spec": {"ttlSecondsAfterFinished": 3600}}));
    scene.declare(&[component("app", &[&job])]);
    scene.up(&[]).succeeds();
    scene.cluster.delete(&job);
    scene.cluster.until_gone(&job);

    scene.up(&[]).succeeds().sent_no(writing(&job));
}
