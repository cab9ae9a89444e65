//! A run that fails or times out explains itself as `why` does.

use serde_json::json;

use super::roots;
use crate::harness::*;

#[test]
fn up_that_times_out_names_the_root_and_so_does_why_for_a_component_behind_it() {
    let scene = Scene::new();
    let app = scene
        .ns
        .deployment("app")
        .reading(&scene.ns.secret("absent", "k", "v"));
    scene.declare(&[
        component("app", &[&app]),
        component("next", &[&scene.ns.config_map("next")]).after("app"),
    ]);
    let mut first = scene.up(&[]);
    first.until_waiting_for(&["Deployment"]);
    scene.assert_why(
        &format!("component/{}.next", scene.name),
        "Secret/absent",
        &["Pod"],
    );
    first.interrupt();
    scene.declare(&[component("app", &[&app]).set("timeout", "1s")]);
    assert_eq!(
        roots(&scene.up(&[]).fails().events("why")[0]),
        ["Secret/absent"]
    );
    let said = scene.run(&["up", "files"]).fails().stderr();
    assert!(
        said.contains(&format!(
            "└─ Secret {}/absent: it does not exist",
            scene.ns.0
        )),
        "{said}"
    );
}

#[test]
fn down_that_times_out_names_the_finalizer() {
    let scene = Scene::new();
    let map = scene.ns.config_map("held");
    scene.declare(&[component("app", &[&map]).set("deleteTimeout", "1s")]);
    scene.up(&[]).succeeds();
    scene.cluster.hold(&map);
    assert_eq!(
        roots(&scene.down(&[]).fails().events("why")[0]),
        ["ConfigMap/held"]
    );
    scene.cluster.release(&map);
}

#[test]
fn a_dead_webhook_leads_to_its_backend() {
    let scene = Scene::new();
    let (checked, backend) = (
        scene.ns.service("checked"),
        json!({"url": null, "service": {"namespace": scene.ns.0, "name": "backend"}}),
    );
    let mut registration = Webhook::new().registration(&scene.ns, "", "services");
    let namesake = Webhook::new().registration(&scene.ns, "", "endpoints");
    let name = format!("a-{}", scene.name);
    let namesake = scene
        .cluster
        .create(&namesake.with(json!({"metadata": {"name": name}})));
    registration.0["webhooks"][0]["clientConfig"] = backend;
    scene.cluster.create(&registration);
    scene.cluster.until_refused(
        http::Method::POST,
        &checked.collection_path(),
        &checked,
        "check.e2e.example",
    );
    scene.declare(&[component("app", &[&checked]).set("timeout", "1s")]);
    let why = scene.up(&[]).fails().events("why").remove(0);
    assert_eq!(roots(&why), ["Service/backend"]);
    why.assert_holds(&["ValidatingWebhookConfiguration", "does not answer"]);
    scene.cluster.delete(&registration);
    scene.cluster.delete(&namesake);
}
