//! The operator has nobody to ask, so it never has consent to more than a deleted Component's own objects.

use http::Method;
use serde_json::json;

use crate::harness::*;

#[test]
fn it_prunes_no_data_and_what_is_in_use_only_once_it_is_not() {
    let scene = Operated::new();
    let (cluster, ns) = (&scene.cluster, &scene.ns);
    let (claim, used, rest) = (
        ns.claim("data"),
        ns.config_map("used"),
        ns.config_map("rest"),
    );
    let record = scene.handwritten("a", &[&claim, &used, &rest]);
    cluster.bring_up(&record);
    let theirs = cluster.create(&ns.deployment("theirs").reading(&used));

    cluster.patch(&record, declaring(&[&rest]));
    cluster.until_event(&record, "Kept", &["data", "up --prune"]);
    cluster.until_event(&record, "Kept", &["used", "theirs"]);
    cluster.until_ready(&record);
    cluster.assert_present(&[&claim, &used]);

    cluster.delete(&theirs);
    cluster.until_gone(&used);
    cluster.until_ready(&record);
    cluster.assert_present(&[&claim]);
    cluster.delete(&record);
    cluster.until_gone(&record);
    cluster.assert_gone(&[&claim]);
}

#[test]
fn after_a_failed_up_it_prunes_only_once_the_blueprint_is_ready() {
    let scene = Operated::new();
    let (cluster, ns) = (&scene.cluster, &scene.ns);
    let (old, rest, gate) = (
        ns.deployment("old"),
        ns.config_map("rest"),
        ns.config_map("gate"),
    );
    scene.declare(&[component("a", &[&old, &rest])]);
    scene.up(&[]).succeeds();

    let new = component("b", &[&ns.deployment("new").starting_after(&gate)]);
    scene.declare(&[component("a", &[&rest]), new.set("timeout", "1s")]);
    scene.up(&[]).fails();
    let waiting = cluster.until_condition(&scene.record("a"), ["Ready", "False", "Pruning"]);
    waiting.assert_says(&["ready"]);
    scene.operator.catch_up();
    cluster.assert_present(&[&old]);
    cluster.create(&gate);
    cluster.until_gone(&old);
}

#[test]
fn a_deleted_component_keeps_its_namespace_for_others_data_and_not_for_its_own() {
    for has_guest in [true, false] {
        let scene = Operated::new();
        let (cluster, ns) = (&scene.cluster, scene.new_namespace());
        let (namespace, own, theirs) = (ns.manifest(), ns.claim("own"), ns.claim("theirs"));
        let set = ns.stateful_set("db", "standard");
        let record = scene.handwritten("a", &[&namespace, &own, &set]);
        cluster.bring_up(&record);
        if has_guest {
            cluster.create(&theirs);
        }

        cluster.delete(&record);
        cluster.until_gone(&record);
        cluster.assert_gone(&[&own, &set]);
        if has_guest {
            cluster.until_event(&record, "Kept", &[&ns.0, "PersistentVolumeClaim"]);
            cluster.assert_present(&[&namespace, &theirs]);
        } else {
            cluster.assert_gone(&[&namespace]);
        }
    }
}

#[test]
fn a_delete_with_cascade_orphan_is_refused_with_the_annotation_that_lasts() {
    let installation = Installation::new();
    let scene = installation.scene();
    let (cluster, orphaning) = (&scene.cluster, json!({"propagationPolicy": "Orphan"}));
    let [a, b] = ["a", "b"].map(|it| scene.ns.config_map(it));
    scene.declare(&[component("a", &[&a]), component("b", &[&b])]);
    scene.up(&[]).succeeds();
    let [annotated, unguarded] = ["a", "b"].map(|it| scene.record(it));
    let dry_run = json!({"propagationPolicy": "Orphan", "dryRun": ["All"]});
    cluster.until_refused(
        Method::DELETE,
        &annotated.path(),
        &dry_run,
        "windlass.dev/orphan=true",
    );

    cluster.patch(
        &annotated,
        annotated.annotated("windlass.dev/orphan", "true").0,
    );
    cluster
        .send(Method::DELETE, &annotated.path(), &orphaning)
        .unwrap();
    let operator = installation.operator();
    cluster.until_gone(&annotated);

    // Where the policy could not be installed, an operator that runs sees the option itself.
    operator.catch_up();
    let kind = "ValidatingAdmissionPolicyBinding";
    cluster.delete(&cluster_scoped(
        "admissionregistration.k8s.io/v1",
        kind,
        "orphan.components.windlass.dev",
    ));
    eventually("the policy is lifted", || {
        cluster
            .send(Method::DELETE, &unguarded.path(), &orphaning)
            .ok()
    });
    cluster.until_gone(&unguarded);
    cluster.assert_present(&[&a, &b]);
}

#[test]
fn it_brings_nothing_back_when_the_lease_of_a_killed_down_is_lost() {
    let scene = Operated::new();
    let cluster = &scene.cluster;
    let [base, top] = ["base", "top"].map(|it| scene.ns.config_map(it));
    scene.declare(&[
        component("base", &[&base]),
        component("top", &[&top]).after("base"),
    ]);
    scene.up(&[]).succeeds();
    let gate = scene.refuse_for_now(writing(&scene.record("top")));
    let mut down = scene.down_by_name();
    cluster.until_gone(&top);
    down.kill();
    gate.open();

    cluster.delete(&scene.lease());
    scene.operator.catch_up();
    cluster.assert_gone(&[&top]);
    scene.up(&[]).succeeds();
    cluster.assert_comes_back(&top);
}

#[test]
fn a_deleted_component_waits_until_nothing_uses_its_last_object() {
    let scene = Operated::new();
    let (cluster, [used, rest]) = (
        &scene.cluster,
        ["used", "rest"].map(|it| scene.ns.config_map(it)),
    );
    let record = scene.handwritten("a", &[&used, &rest]);
    cluster.bring_up(&record);
    let theirs = cluster.create(&scene.ns.deployment("theirs").reading(&used));

    cluster.delete(&record);
    cluster.until(&record, |it| it["status"].to_string().contains("theirs"));
    cluster.assert_gone(&[&rest]);
    cluster.assert_present(&[&used]);
    cluster.delete(&theirs);
    cluster.until_gone(&record);
    cluster.assert_gone(&[&used]);
}
