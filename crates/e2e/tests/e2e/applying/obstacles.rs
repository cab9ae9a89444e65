//! An object that is valid by itself is applied in place, whatever the live one holds.

use http::Method;
use serde_json::json;

use super::{custom, idle};
use crate::harness::*;

#[test]
fn a_default_that_is_in_the_way_is_removed_and_named() {
    let scene = Scene::new();
    let bare = idle(&scene).with_pods(json!({"spec": {"volumes": [{"name": "v"}]}}));
    scene.deploy(&bare);
    let theirs = json!({"spec": {"minReadySeconds": 7}});
    scene.cluster.patch(&bare, theirs);
    let volume = json!({"name": "v", "configMap": {"name": "absent", "optional": true}});
    let changed = (bare.with_pods(json!({"spec": {"volumes": [volume]}})))
        .with(json!({"spec": {"strategy": {"type": "Recreate"}}}));
    let removed = [
        "spec.strategy.rollingUpdate",
        "volumes[v].emptyDir",
        "removed",
    ];
    let (live, mut up) = scene.change_to(&changed, &removed);
    up.reports("warning", &removed);
    assert_eq!(live["spec"]["strategy"], json!({"type": "Recreate"}));
    assert_eq!(live["spec"]["minReadySeconds"], 7);
}

#[test]
fn an_explicit_null_clears_the_way_too() {
    let scene = Scene::new();
    let set = scene
        .ns
        .stateful_set("db", "standard")
        .with(json!({"spec": {"replicas": 0}}));
    scene.deploy(&set);
    let mut changed = set.clone();
    changed.0["spec"]["updateStrategy"] = json!({"type": "OnDelete", "rollingUpdate": null});
    let (live, _) = scene.change_to(&changed, &["OnDelete"]);
    assert_eq!(live["spec"]["updateStrategy"], json!({"type": "OnDelete"}));
}

#[test]
fn healing_undoes_an_edit_that_clashes_with_the_declaration() {
    let scene = Operated::new();
    let env = |it| idle(&scene).with_container(json!({"env": [it]}));
    let web = env(json!({"name": "A", "value": "1"}));
    scene.cluster.bring_up(&scene.handwritten("app", &[&web]));
    let edited =
        env(json!({"name": "A", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}}));
    scene.cluster.patch(&web, json!({"spec": edited["spec"]}));
    let path = "/spec/template/spec/containers/0/env";
    scene
        .cluster
        .until(&web, |live| live.list(path) == web.list(path));
}

#[test]
fn an_object_that_is_invalid_by_itself_changes_nothing() {
    let scene = Scene::new();
    let before = scene.deploy(&idle(&scene));
    let recreate = idle(&scene).with(json!({"spec": {"strategy": {"type": "Recreate"}}}));
    for (spec, named) in [
        (json!({"minReadySeconds": -1}), "minReadySeconds"),
        (json!({"replcas": 1}), "replcas"),
    ] {
        scene.declare(&[component("app", &[&recreate.with(json!({"spec": spec}))])]);
        scene.up(&[]).fails().blames(&[named]);
        assert_eq!(scene.cluster.get(&before)["spec"], before["spec"]);
    }
}

#[test]
fn an_emptied_map_and_a_null_are_taken_as_kubectl_takes_them() {
    let scene = Scene::new();
    let auto = json!({"type": "object", "properties": {"heal": {"type": "boolean"}}});
    let free = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    let mut resource = custom(
        &scene,
        json!({"type": "object", "properties": {"auto": auto, "values": free}}),
    );
    resource.0["spec"] = json!({"auto": null, "values": {"unset": null}});
    assert_eq!(
        scene.deploy(&resource)["spec"],
        json!({"values": {"unset": null}})
    );

    for (auto, expected) in [(json!({}), Some(json!({}))), (json!(null), None)] {
        resource.0["spec"]["auto"] = json!({"heal": true});
        scene.deploy(&resource);
        resource.0["spec"]["auto"] = auto;
        let (live, _) = scene.change_to(&resource, &["spec.auto.heal"]);
        assert_eq!(live["spec"].get("auto"), expected.as_ref());
    }

    // Where the schema allows anything, a null in place of the map would not be refused.
    resource.0["spec"] = json!({"values": {"deep": {"a": 1}}});
    scene.deploy(&resource);
    resource.0["spec"] = json!({"values": {"deep": {}}});
    let (live, _) = scene.change_to(&resource, &["spec.values.deep.a"]);
    assert_eq!(live["spec"], resource["spec"]);
}

#[test]
fn of_two_variables_with_one_name_the_last_counts() {
    let scene = Scene::new();
    let [first, last] = ["1", "2"].map(|it| json!({"name": "A", "value": it}));
    let live = scene.deploy(&idle(&scene).with_container(json!({"env": [first, last]})));
    assert_eq!(live.list("/spec/template/spec/containers/0/env"), [last]);
}

#[test]
fn managed_fields_of_an_old_version_do_not_block_an_edit() {
    for is_removed in [false, true] {
        let scene = Scene::new();
        let version = |name: &str, fields| {
            let spec = json!({"type": "object", "properties": fields});
            let schema =
                json!({"openAPIV3Schema": {"type": "object", "properties": {"spec": spec}}});
            json!({"name": name, "served": true, "storage": name == "v1", "schema": schema})
        };
        let size = json!({"size": {"type": "integer"}});
        let (old, kind) = (version("v1beta1", size.clone()), scene.new_kind());
        let crd = |versions| kind.crd().with(json!({"spec": {"versions": versions}}));
        let first = scene
            .cluster
            .create(&crd(json!([version("v1", size.clone()), old])));
        scene.cluster.until(&first, |it| it.is("Established"));
        let resource = kind.resource(&scene.ns, "one");
        scene.deploy(&resource);
        let at_old = resource.with(json!({"apiVersion": format!("{}/v1beta1", kind.group)}));
        let note = json!({"metadata": {"annotations": {"seen": "yes"}}});
        scene
            .cluster
            .send(Method::PATCH, &at_old.path(), &note)
            .unwrap();

        let fields = Object(size).with(json!({"mode": {"type": "string", "default": "a"}}));
        let versions = [version("v1", fields.0), old];
        let spec = json!({"spec": {"versions": versions[..if is_removed { 1 } else { 2 }]}});
        scene.cluster.patch(&first, spec);
        // A default appears without a write, so no watch tells of it.
        eventually("the new schema is served", || {
            (scene.cluster.get(&resource)["spec"]["mode"] == "a").then_some(())
        });
        let (live, _) =
            scene.change_to(&resource.with(json!({"spec": {"size": 2}})), &["spec.size"]);
        assert_eq!(live["spec"], json!({"size": 2, "mode": "a"}));
        assert_eq!(live.text("/metadata/annotations/seen"), "yes");
    }
}

#[test]
fn a_claim_that_has_grown_stays_so_and_holds_nothing_back() {
    let scene = Scene::new();
    let name = format!("{}-growing", scene.name);
    let class =
        json!({"provisioner": "sandbox.windlass.dev/volumes", "allowVolumeExpansion": true});
    scene
        .cluster
        .create(&storage_class(&name, "Delete").with(class));
    let claim = scene
        .ns
        .claim("data")
        .with(json!({"spec": {"storageClassName": name}}));
    scene.declare(&[component("app", &[&claim, &idle(&scene)])]);
    scene.up(&[]).succeeds();
    let size = json!({"storage": "5Gi"});
    scene
        .cluster
        .patch(&claim, json!({"spec": {"resources": {"requests": size}}}));
    scene.cluster.set_status(&claim, json!({"capacity": size}));

    let web = idle(&scene).running("app.example/main:2");
    scene.declare(&[component("app", &[&claim, &web])]);
    scene.plan(&[], 3).assert_holds(&["cannot shrink"]);
    scene
        .up(&[])
        .succeeds()
        .reports("warning", &["data", "5Gi"]);
    assert_eq!(
        scene.cluster.get(&claim)["spec"]["resources"]["requests"],
        size
    );
    assert_eq!(scene.cluster.get(&web).image(), web.image());
    scene.up(&[]).succeeds().sent_no(scene.any_change());
}

#[test]
fn of_what_others_have_added_only_the_part_in_the_way_goes() {
    let scene = Scene::new();
    let limited =
        |cpu: &str| idle(&scene).with_container(json!({"resources": {"limits": {"cpu": cpu}}}));
    let first =
        limited("1").with_pods(json!({"spec": {"volumes": [{"name": "v", "emptyDir": {}}]}}));
    let mut edited = scene.deploy(&first);
    let (pod, mount) = (
        &mut edited.0["spec"]["template"]["spec"],
        |it| json!({"name": it, "mountPath": format!("/{it}")}),
    );
    pod["containers"][0]["resources"]["requests"] = json!({"cpu": "900m", "memory": "1Gi"});
    let side = json!({"name": "side", "image": "app.example/side:1", "volumeMounts": [mount("v"), mount("w")]});
    pod["containers"].as_array_mut().unwrap().push(side);
    pod["volumes"]
        .as_array_mut()
        .unwrap()
        .push(json!({"name": "w", "emptyDir": {}}));
    scene.cluster.patch(&first, json!({"spec": edited["spec"]}));

    let (live, _) = scene.change_to(
        &limited("500m"),
        &["requests.cpu", "containers[side].volumeMounts"],
    );
    let containers = live.list("/spec/template/spec/containers");
    assert_eq!(
        containers[0]["resources"]["requests"],
        json!({"memory": "1Gi"})
    );
    assert_eq!(containers[1]["volumeMounts"], json!([mount("w")]));
}
