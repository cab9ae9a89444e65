//! What a later `up` does with objects that exist.

use serde_json::json;

use crate::harness::*;

#[test]
fn what_the_server_respells_or_others_add_is_not_drift() {
    let scene = Scene::new();
    let resources = json!({"requests": {"cpu": 0.5, "memory": "1024Mi"}});
    let container = json!({"name": "main", "image": "main:1", "resources": resources, "env": []});
    let web = scene
        .ns
        .deployment("web")
        .with_pods(json!({"spec": {"containers": [container]}}));
    let service = scene.ns.service("web");
    scene.declare(&[component("app", &[&web, &service])]);
    scene.up(&[]).succeeds();
    scene.cluster.patch(&web, json!({"spec": {"replicas": 2}}));
    scene
        .cluster
        .patch(&service, json!({"metadata": {"labels": {"team": "shop"}}}));
    scene
        .cluster
        .until(&web, |live| live["status"]["availableReplicas"] == 2);

    scene.up(&[]).succeeds().sent_no(scene.any_change());
}

#[test]
fn a_field_that_is_no_longer_declared_is_removed() {
    let scene = Scene::new();
    let secret = scene.ns.secret("login", "user", "shop");
    let fuller = secret.with(json!({"stringData": {"password": "old"}}));
    for declared in [&fuller, &secret] {
        scene.declare(&[component("app", &[declared])]);
        scene.up(&[]).succeeds();
    }
    assert_eq!(
        scene.cluster.get(&secret)["data"],
        json!({"user": "c2hvcA=="})
    );
}

#[test]
fn an_object_moves_to_a_new_version_of_its_kind_in_place() {
    let scene = Scene::new();
    let kind = scene.new_kind();
    let (crd, resource) = (kind.crd(), kind.resource(&scene.ns, "queue"));
    scene.declare(&[component("app", &[&crd, &resource])]);
    scene.up(&[]).succeeds();
    let before = scene.cluster.get(&resource);

    let v1 = Object(crd["spec"]["versions"][0].clone());
    let versions = [
        v1.with(json!({"served": false, "storage": false})),
        v1.with(json!({"name": "v2"})),
    ];
    let crd = crd.with(json!({"spec": {"versions": versions}}));
    let resource =
        resource.with(json!({"apiVersion": format!("{}/v2", kind.group), "spec": {"size": 2}}));
    scene.declare(&[component("app", &[&crd, &resource])]);
    scene.up(&[]).succeeds().sent_no(Request::is_delete);
    let after = scene.cluster.get(&resource);
    assert_eq!(
        (after.uid(), &after["spec"]["size"]),
        (before.uid(), &json!(2))
    );

    scene.down_by_name().succeeds();
    scene.cluster.assert_gone(&[&crd]);
}

#[test]
fn a_namespace_that_is_being_deleted_is_awaited_and_made_again() {
    let scene = Scene::new();
    let ns = scene.new_namespace();
    let (namespace, settings) = (ns.manifest(), ns.config_map("settings"));
    scene.declare(&[
        component("space", &[&namespace]),
        component("app", &[&settings]),
    ]);
    scene.up(&[]).succeeds();
    scene.cluster.hold(&namespace);
    scene.cluster.delete(&namespace);

    let mut up = scene.up(&[]);
    up.until_waiting_for(&[namespace.name(), HOLD]);
    scene.cluster.release(&namespace);
    up.succeeds();
    scene.cluster.assert_present(&[&namespace, &settings]);
}
