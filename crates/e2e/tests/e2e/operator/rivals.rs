//! Others write the same objects.

use serde_json::json;

use crate::harness::*;

#[test]
fn what_others_add_survives_a_repair() {
    let scene = Operated::new();
    let cluster = &scene.cluster;
    let (settings, service) = (scene.ns.config_map("settings"), scene.ns.service("web"));
    cluster.bring_up(&scene.handwritten("app", &[&settings, &service]));
    let address = cluster.get(&service)["spec"]["clusterIP"].clone();

    cluster.patch(&settings, json!({"data": {"ca.crt": "injected"}}));
    cluster.assert_is_repaired(&settings);
    assert_eq!(cluster.get(&settings)["data"]["ca.crt"], "injected");
    assert_eq!(scene.operator.writes_of(&settings), 2);

    cluster.patch(&service, json!({"spec": {"selector": {"app": "other"}}}));
    let repaired = cluster.until(&service, |live| live["spec"]["selector"]["app"] == "web");
    assert_eq!(repaired["spec"]["clusterIP"], address);
}

#[test]
fn an_ignored_field_is_set_only_at_creation() {
    let scene = Operated::new();
    let (cluster, settings) = (&scene.cluster, scene.ns.config_map("settings"));
    let settings = settings.with(json!({"data": {"tuned": "default"}}));
    let settings = settings.annotated("windlass.dev/ignore-fields", "/data/tuned");
    cluster.bring_up(&scene.handwritten("app", &[&settings]));

    cluster.patch(&settings, json!({"data": {"tuned": "by hand"}}));
    cluster.assert_is_repaired(&settings);
    assert_eq!(cluster.get(&settings)["data"]["tuned"], "by hand");
    let restored = cluster.assert_comes_back(&settings);
    assert_eq!(restored["data"]["tuned"], "default");
}

#[test]
fn strict_mode_strips_additions_to_data_and_workloads() {
    let scene = Operated::new();
    let cluster = &scene.cluster;
    let (settings, web) = (scene.ns.config_map("settings"), scene.ns.deployment("web"));
    let record = scene.handwritten("app", &[&settings, &web]);
    cluster.bring_up(&record.with(json!({"spec": {"drift": {"strict": true}}})));

    let note = json!({"annotations": {"note": "kept"}});
    cluster.patch(&settings, json!({"metadata": note, "data": {"extra": "1"}}));
    let stripped = cluster.until(&settings, |live| live["data"] == settings["data"]);
    assert_eq!(stripped["metadata"]["annotations"]["note"], "kept");

    let debugged = web.with_container(json!({"env": [{"name": "DEBUG", "value": "1"}]}));
    cluster.patch(&web, json!({"spec": debugged["spec"]}));
    let env = "/spec/template/spec/containers/0/env";
    cluster.until(&web, |live| live.list(env).is_empty());
    cluster.until_ready(&record);
}

fn autoscaler(scene: &Scene, workload: &Object) -> Object {
    let name = workload.name();
    let target = json!({"apiVersion": "apps/v1", "kind": workload["kind"], "name": name});
    let autoscaler = scene
        .ns
        .object("autoscaling/v2", "HorizontalPodAutoscaler", name);
    autoscaler.with(json!({"spec": {"scaleTargetRef": target, "maxReplicas": 5}}))
}

#[test]
fn replicas_are_left_to_an_autoscaler_and_not_reset() {
    let scene = Operated::new();
    let (cluster, web) = (&scene.cluster, scene.ns.deployment("web"));
    let web = web.with(json!({"spec": {"replicas": 2}}));
    let record = scene.handwritten("app", &[&web]);
    cluster.bring_up(&record);
    let replicas_after_update = |image: &str| {
        cluster.patch(&record, declaring(&[&web.running(image)]));
        cluster.until_ready(&record);
        let live = cluster.get(&web);
        assert_eq!(live.image(), image);
        live["spec"]["replicas"].clone()
    };

    cluster.create(&autoscaler(&scene, &web));
    assert_eq!(replicas_after_update("app.example/main:2"), 2);

    cluster.patch(&web, json!({"spec": {"replicas": 3}}));
    assert_eq!(replicas_after_update("app.example/main:3"), 3);
}

#[test]
fn a_binding_with_another_role_is_made_again() {
    let scene = Operated::new();
    let group = "rbac.authorization.k8s.io";
    let binding = |role: &str| {
        let binding = scene
            .ns
            .object(&format!("{group}/v1"), "RoleBinding", "access");
        binding.with(json!({"roleRef": {"apiGroup": group, "kind": "ClusterRole", "name": role}}))
    };
    let record = scene.handwritten("app", &[&binding("view")]);
    scene.cluster.bring_up(&record);
    let old = scene.cluster.get(&binding("view"));

    scene.cluster.patch(&record, declaring(&[&binding("edit")]));
    assert_eq!(
        scene.cluster.until_replaced(&old)["roleRef"]["name"],
        "edit"
    );
    let requests = scene.operator.run.requests().into_iter();
    let deletes = requests.filter(deleting(&old));
    let uids = deletes.map(|delete| delete.body["preconditions"]["uid"].clone());
    assert_eq!(Vec::from_iter(uids), [old.uid()]);
}

#[test]
fn another_immutable_field_degrades_until_replacing_is_allowed_and_a_claim_stays() {
    let scene = Operated::new();
    let cluster = &scene.cluster;
    let frozen = scene
        .ns
        .config_map("frozen")
        .with(json!({"immutable": true}));
    let claim = scene.ns.claim("data");
    let record = scene.handwritten("app", &[&frozen, &claim]);
    cluster.bring_up(&record);
    let (old, degraded) = (cluster.get(&frozen), ["Degraded", "True", "ImmutableField"]);

    let frozen = frozen.holding("second");
    cluster.patch(&record, declaring(&[&frozen, &claim]));
    cluster
        .until_condition(&record, degraded)
        .assert_says(&["frozen"]);
    assert_eq!(cluster.get(&frozen).uid(), old.uid());

    cluster.patch(&record, json!({"spec": {"force": true}}));
    assert_eq!(cluster.until_replaced(&old).value(), "second");
    cluster.until_ready(&record);

    let moved = claim.with(json!({"spec": {"storageClassName": "other"}}));
    cluster.patch(&record, declaring(&[&frozen, &moved]));
    cluster
        .until_condition(&record, degraded)
        .assert_says(&["storageClassName"]);
    assert_eq!(scene.operator.run.sent(deleting(&claim)), [""; 0]);
}

#[test]
fn a_fight_is_backed_off_and_reported_and_ends_when_the_field_is_ignored() {
    let scene = Operated::new();
    let (cluster, settings) = (&scene.cluster, scene.ns.config_map("settings"));
    let hook = Webhook::new().registration(&scene.new_namespace(), "", "pods");
    let record = scene.handwritten("app", &[&hook, &settings]);
    cluster.bring_up(&record);
    let resource = "/webhooks/0/rules/0/resources/0";
    let rewrite = || {
        let mut live = cluster.until(&hook, |live| live.text(resource) == "pods");
        *live.0.pointer_mut(resource).unwrap() = "secrets".into();
        cluster.patch(&hook, json!({"webhooks": live["webhooks"]}));
    };

    (0..7).for_each(|_| rewrite());
    let conflict = cluster.until_condition(&record, ["Degraded", "True", "FieldConflict"]);
    conflict.assert_says(&[hook.name(), "rules", "e2e"]);
    cluster.until_event(&record, "FieldConflict", &["rules", "e2e"]);
    cluster.assert_is_repaired(&settings);

    let ignore = json!([{"kind": hook["kind"], "paths": ["/webhooks/*/rules"]}]);
    rewrite();
    cluster.patch(&record, json!({"spec": {"drift": {"ignore": ignore}}}));
    cluster.until_ready(&record);
    let writes = scene.operator.writes_of(&hook);
    let mut live = cluster.get(&hook);
    *live.0.pointer_mut(resource).unwrap() = "services".into();
    cluster.patch(&hook, json!({"webhooks": live["webhooks"]}));
    cluster.assert_is_repaired(&settings);
    scene.operator.catch_up();
    assert_eq!(scene.operator.writes_of(&hook), writes);
    assert_eq!(cluster.get(&hook).text(resource), "services");
}

#[test]
fn of_two_components_that_declare_one_object_the_first_keeps_it() {
    let scene = Operated::new();
    let (cluster, shared) = (&scene.cluster, scene.ns.config_map("shared"));
    let first = scene.handwritten("first", &[&shared]);
    let second = scene.handwritten("second", &[&shared.holding("second")]);
    cluster.bring_up(&first);

    cluster.create(&second);
    let conflict = cluster.until_condition(&second, ["Degraded", "True", "OwnedByAnother"]);
    conflict.assert_says(&["shared", first.name()]);
    assert_eq!(scene.operator.writes_of(&shared), 1);
    assert_eq!(cluster.assert_comes_back(&shared).owner(), first.name());

    cluster.patch(&first, declaring(&[&scene.ns.config_map("other")]));
    cluster.until_ready(&second);
    let taken = cluster.get(&shared);
    assert_eq!((taken.owner(), taken.value()), (second.name(), "second"));
}

#[test]
fn replicas_are_restored_once_the_autoscaler_has_gone() {
    let scene = Operated::new();
    let (cluster, web) = (&scene.cluster, scene.ns.deployment("web"));
    let web = web.with(json!({"spec": {"replicas": 2}}));
    let autoscaler = cluster.create(&autoscaler(&scene, &web));
    let record = scene.handwritten("app", &[&web]);
    cluster.bring_up(&record);
    cluster.patch(&web, json!({"spec": {"replicas": 3}}));
    cluster.patch(&record, declaring(&[&web.running("app.example/main:2")]));
    cluster.until_ready(&record);
    assert_eq!(cluster.get(&web)["spec"]["replicas"], 3);

    cluster.delete(&autoscaler);
    cluster.until(&web, |live| live["spec"]["replicas"] == 2);
}
