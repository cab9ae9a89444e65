//! What is deleted or edited comes back, and what is settled is left alone.

use base64::{Engine, engine::general_purpose::STANDARD};
use serde_json::json;

use crate::harness::*;

#[test]
fn a_deleted_object_is_restored_with_an_event() {
    let scene = Operated::new();
    let settings = scene.ns.config_map("settings");
    scene.declare(&[component("app", &[&settings])]);
    scene.up(&[]).succeeds();

    assert_eq!(scene.cluster.assert_comes_back(&settings).value(), "first");
    let record = scene.record("app");
    scene
        .cluster
        .until_event(&record, "Repaired", &["ConfigMap", "settings"]);
    scene.cluster.until_ready(&record);
}

#[test]
fn an_edit_is_undone_with_an_event_that_names_the_field_and_the_manager() {
    let scene = Operated::new();
    let settings = scene.ns.config_map("settings");
    let record = scene.handwritten("app", &[&settings]);
    scene.cluster.bring_up(&record);

    scene.cluster.assert_is_repaired(&settings);
    scene
        .cluster
        .until_event(&record, "Repaired", &["settings", "data.value", "e2e"]);
    assert_eq!(scene.operator.writes_of(&settings), 2);
}

#[test]
fn a_change_of_status_is_not_drift() {
    let scene = Operated::new();
    let web = scene.ns.deployment("web");
    let record = scene.handwritten("app", &[&web]);
    scene.cluster.bring_up(&record);

    let pod = scene.cluster.until_present(web.pods());
    scene.cluster.delete(&pod);
    let is_successor = |live: &Object| live.uid() != pod.uid() && live.is("Ready");
    scene.cluster.until(web.pods(), is_successor);
    scene.operator.catch_up();
    scene.cluster.until_ready(&record);
    assert_eq!(scene.operator.writes_of(&web), 1);
}

#[test]
fn a_secret_is_repaired_and_its_values_are_never_told() {
    let scene = Operated::new();
    let (declared, edited) = ("declared-7c1f09", "edited-b52e44");
    let login = scene.ns.secret("login", "password", declared);
    let web = scene.ns.deployment("web").reading(&login);
    scene.declare(&[component("app", &[&login, &web])]);
    scene.up(&[]).succeeds();

    let (cluster, record) = (&scene.cluster, scene.record("app"));
    cluster.patch(&login, json!({"stringData": {"password": edited}}));
    let encoded = STANDARD.encode(declared);
    cluster.until(&login, |live| live["data"]["password"] == encoded);
    cluster.until_event(&record, "Repaired", &["Secret", "login"]);
    let restored = cluster.assert_comes_back(&login);
    assert_eq!(restored["data"]["password"], encoded);
    scene.operator.catch_up();

    let public = json!([
        cluster.list(record.events()),
        cluster.get(&record),
        cluster.get(&web)
    ]);
    let told = format!("{public}{}", scene.operator.run.all_output());
    for value in [declared, edited, &encoded, &STANDARD.encode(edited)] {
        assert!(!told.contains(value), "{value} was told");
    }
}

#[test]
fn a_deleted_namespace_is_awaited_and_then_rebuilt() {
    let scene = Operated::new();
    let (cluster, ns) = (&scene.cluster, scene.new_namespace());
    let (namespace, outside) = (ns.manifest(), scene.ns.config_map("outside"));
    let (settings, login) = (
        ns.config_map("settings"),
        ns.secret("login", "user", "shop"),
    );
    let web = ns.deployment("web").reading(&settings);
    let objects = [&namespace, &settings, &login, &web, &outside];
    scene.declare(&[component("app", &objects)]);
    scene.up(&[]).succeeds();
    let (record, blocker) = (scene.record("app"), ns.config_map("blocker"));
    cluster.create(&blocker);
    cluster.hold(&blocker);

    let old = cluster.get(&namespace);
    cluster.delete(&namespace);
    cluster.until_condition(&record, ["Available", "False", "NamespaceTerminating"]);
    cluster.until_condition(&record, ["Progressing", "True", "NamespaceTerminating"]);
    let blames = |live: &Object| live.condition("Available").text("/message").contains(HOLD);
    assert!(!cluster.until(&record, blames).is("Ready"));
    cluster.until_gone(&settings);
    cluster.assert_is_repaired(&outside);
    assert_eq!(
        cluster.get(&blocker)["metadata"]["finalizers"],
        json!([HOLD])
    );
    let inside = |request: &Request| request.is_write() && request.path.contains(&ns.0);
    assert_eq!(scene.operator.run.sent(inside), [""; 0]);

    cluster.release(&blocker);
    cluster.until_replaced(&old);
    cluster.until_ready(&record);
    cluster.assert_present(&objects);
}

#[test]
fn a_terminating_object_counts_as_absent_and_is_made_again_once_gone() {
    let scene = Operated::new();
    let (cluster, settings) = (&scene.cluster, scene.ns.config_map("settings"));
    let record = scene.handwritten("app", &[&settings]);
    cluster.bring_up(&record);
    cluster.hold(&settings);

    cluster.delete(&settings);
    let waiting = cluster.until(&record, |live| !live.is("Available"));
    assert!(!waiting.is("Ready"));
    waiting.condition("Ready").assert_says(&["settings"]);
    let old = cluster.get(&settings);
    assert_eq!(old["metadata"]["finalizers"], json!([HOLD]));
    assert_eq!(scene.operator.writes_of(&settings), 1);

    cluster.release(&settings);
    cluster.until_replaced(&old);
    cluster.until_ready(&record);
}

#[test]
fn a_declared_crd_is_restored_with_its_objects() {
    let scene = Operated::new();
    let (cluster, kind) = (&scene.cluster, scene.new_kind());
    let (crd, queue) = (kind.crd(), kind.resource(&scene.ns, "queue"));
    cluster.bring_up(&scene.handwritten("app", &[&crd, &queue]));

    let old = cluster.get(&queue);
    cluster.assert_comes_back(&crd);
    cluster.until_replaced(&old);
    cluster.patch(&queue, json!({"spec": {"size": 9}}));
    cluster.until(&queue, |live| live["spec"]["size"] == 1);
}

#[test]
fn a_foreign_crd_is_awaited_and_then_its_objects_are_restored() {
    let scene = Operated::new();
    let (cluster, kind) = (&scene.cluster, scene.new_kind());
    let (crd, queue) = (kind.crd(), kind.resource(&scene.ns, "queue"));
    let record = scene.handwritten("app", &[&queue]);
    cluster.create(&crd);
    cluster.bring_up(&record);

    cluster.delete(&crd);
    cluster.until_gone(&crd);
    let waiting = cluster.until_condition(&record, ["Ready", "False", "KindNotServed"]);
    waiting.assert_says(&["Widget"]);

    cluster.create(&crd);
    cluster.until_ready(&record);
    cluster.assert_comes_back(&queue);
}

#[test]
fn what_up_has_settled_costs_the_operator_no_write() {
    let scene = Operated::new();
    let (ns, settings) = (&scene.ns, scene.ns.config_map("settings"));
    let half_a_core = json!({"resources": {"requests": {"cpu": 0.5}}});
    let web = ns.deployment("web").reading(&settings);
    scene.declare(&[
        component("a", &[&settings, &ns.secret("login", "user", "shop")]),
        component("b", &[&web.with_container(half_a_core), &ns.service("web")]).after("a"),
        component("c", &[&ns.job("migration")]).after("b"),
    ]);
    scene.up(&[]).succeeds();

    scene.operator.catch_up();
    scene.operator.until_renewal();
    scene.up(&[]).succeeds().sent_no(scene.any_change());
    scene.operator.catch_up();
    assert_eq!(scene.operator.changes_in(&scene), [""; 0]);
}

#[test]
fn the_operator_finishes_what_a_killed_up_has_stored() {
    let scene = Operated::new();
    let (gate, late) = (scene.ns.config_map("gate"), scene.ns.config_map("late"));
    let slow = scene.ns.deployment("slow").starting_after(&gate);
    scene.declare(&[
        component("a", &[&slow]),
        component("b", &[&late]).after("a"),
    ]);
    let mut up = scene.up(&[]);
    up.until_waiting_for(&["slow"]);
    scene.cluster.until_present(&scene.record("b"));

    up.kill();
    let soon_over = json!({"spec": {"leaseDurationSeconds": 2}});
    scene.cluster.patch(&scene.lease(), soon_over);
    scene.cluster.create(&gate);
    scene.cluster.until_ready(&scene.record("b"));
    scene.cluster.assert_present(&[&late]);
}
