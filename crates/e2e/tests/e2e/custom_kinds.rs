//! Kinds that the cluster has only just learnt of, or never does.

use serde_json::Value;

use crate::harness::*;

/// Until the gate opens, the CRD seems to have no status.
fn delay_establishment(scene: &Scene, crd: &Object) -> Gate {
    fn strip(document: &mut Value, name: &str) {
        match document {
            Value::Object(fields)
                if fields.get("metadata").is_some_and(|it| it["name"] == name) =>
            {
                fields.remove("status");
            }
            Value::Object(fields) => fields.values_mut().for_each(|field| strip(field, name)),
            Value::Array(items) => items.iter_mut().for_each(|item| strip(item, name)),
            _ => {}
        }
    }
    let (gate, name, crds) = (
        Gate::default(),
        crd.name().to_owned(),
        crd.collection_path(),
    );
    let delay = gate.clone();
    scene.proxy.edit_replies(
        move |request: &Request| request.path.starts_with(&crds),
        move |document| {
            if delay.is_shut() {
                strip(document, &name);
            }
        },
    );
    gate
}

/// Until the gate opens, the group is neither in discovery nor served.
fn delay_serving(scene: &Scene, group: &str) -> Gate {
    let gate = Gate::default();
    let (delay, name) = (gate.clone(), group.to_owned());
    scene.proxy.edit_replies(is_discovery, move |document| {
        if let Some(groups) = document["items"].as_array_mut().filter(|_| delay.is_shut()) {
            groups.retain(|group| group["metadata"]["name"] != name);
        }
    });
    let (delay, prefix) = (gate.clone(), format!("/apis/{group}"));
    scene.proxy.intercept(move |request| {
        if delay.is_shut() && request.path.starts_with(&prefix) {
            return Verdict::Refuse(
                404,
                "the server could not find the requested resource".into(),
            );
        }
        Verdict::Forward
    });
    gate
}

fn is_discovery(request: &Request) -> bool {
    request.path == "/apis"
}

#[test]
fn a_resource_waits_until_its_kind_is_established_and_served() {
    let scene = Scene::new();
    let kind = scene.new_kind();
    let (resource, crd) = (kind.resource(&scene.ns, "first"), kind.crd());
    scene.declare(&[component("both", &[&resource, &crd])]);
    let established = delay_establishment(&scene, &crd);
    let served = delay_serving(&scene, &kind.group);

    let mut up = scene.up(&[]);
    up.until_waiting_for(&[crd.name(), "established"]);
    scene.cluster.until(&crd, |live| live.is("Established"));
    up.sent_no(writing(&resource));
    established.open();
    // The event that would have told of it has passed already.
    scene
        .cluster
        .patch(&crd, crd.annotated("e2e.example/touched", "yes").0);
    up.until_waiting_for(&["Widget", "serve"]);
    served.open();
    up.succeeds();
    scene.cluster.assert_present(&[&resource]);
}

#[test]
fn a_kind_that_never_appears_is_named() {
    let scene = Scene::new();
    let kind = scene.new_kind();
    scene.declare(&[component("app", &[&kind.resource(&scene.ns, "first")]).set("timeout", "3s")]);
    scene.up(&[]).fails().blames(&["Widget", &kind.group]);
    let record = scene.cluster.get(&scene.record("app"));
    assert!(!record.is("Ready"));
    assert!(
        record["status"]["conditions"]
            .to_string()
            .contains("Widget")
    );

    scene.down(&[]).succeeds();
    scene.assert_forgotten();
}

#[test]
fn a_resource_follows_its_crd_and_namespace_with_no_declared_edge() {
    let scene = Scene::new();
    let (ns, kind) = (scene.new_namespace(), scene.new_kind());
    let (resource, crd, namespace) = (kind.resource(&ns, "first"), kind.crd(), ns.manifest());
    scene.declare(&[
        component("app", &[&resource]),
        component("api", &[&crd]),
        component("space", &[&namespace]),
    ]);
    let start = scene.witness(writing(&resource), [&crd]);
    let ends = [&crd, &namespace].map(|needed| scene.witness(deleting(needed), [&resource]));

    scene.up(&[]).succeeds();
    scene.down(&[]).succeeds();
    start.assert_at_first(|crd| crd.is("Established"));
    ends.iter().for_each(|order| order.assert_all_were_gone());
}

/// The garbage collector takes up to half a minute to notice a new kind.
#[test]
fn descendants_of_a_brand_new_kind_are_awaited() {
    let scene = Scene::new();
    let kind = scene.new_kind();
    let (resource, crd) = (kind.resource(&scene.ns, "parent"), kind.crd());
    scene.declare(&[component("api", &[&crd]), component("app", &[&resource])]);
    scene.up(&[]).succeeds();
    let cluster = &scene.cluster;
    let child = cluster.create(
        &scene
            .ns
            .config_map("child")
            .owned_by(&cluster.get(&resource)),
    );
    let grandchild = cluster.create(&scene.ns.config_map("grandchild").owned_by(&child));
    let order = scene.witness(deleting(&crd), [&resource, &child, &grandchild]);

    let mut down = scene.down(&[]);
    down.succeeds()
        .sent_no(|request| request.body["propagationPolicy"] == "Foreground");
    order.assert_all_were_gone();
}
