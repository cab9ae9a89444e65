//! A bad Component is refused, or stalls itself and no other.

use http::Method;
use serde_json::json;

use crate::harness::*;

#[test]
fn the_crd_refuses_what_can_never_work() {
    let scene = Operated::new();
    let record = scene.handwritten("app", &[&scene.ns.config_map("settings")]);
    let url = format!("{}?dryRun=All", record.collection_path());
    scene.cluster.send(Method::POST, &url, &record).unwrap();
    for (spec, field) in [
        (json!({"managementState": "Sometimes"}), "managementState"),
        (json!({"drift": {"mode": "Shrug"}}), "mode"),
        (
            json!({"drift": {"ignore": [{"paths": ["no.pointer"]}]}}),
            "paths",
        ),
        (json!({"timeout": "soon"}), "timeout"),
        (json!({"dependsOn": [record.name()]}), "depend"),
        (
            json!({"objects": [{"metadata": {"name": "kindless"}}]}),
            "objects",
        ),
    ] {
        let bad = record.with(json!({"spec": spec}));
        match scene.cluster.send(Method::POST, &url, &bad) {
            Err(kube::Error::Api(status)) if status.code == 422 => {
                assert!(status.message.contains(field), "{}", status.message);
            }
            answer => panic!("{spec} was answered with {answer:?}"),
        }
    }
}

#[test]
fn a_malformed_component_stalls_with_the_reason_until_it_is_mended() {
    let scene = Operated::new();
    let (cluster, settings) = (&scene.cluster, scene.ns.config_map("settings"));
    let invalid = scene
        .ns
        .service("web")
        .with(json!({"spec": {"ports": [{"port": 70000}]}}));
    let check = json!({"apiVersion": "v1", "kind": "ConfigMap", "current": "data.("});
    let rejected = scene.handwritten("rejected", &[&invalid]);
    let unreadable = scene.handwritten("unreadable", &[&settings]);

    cluster.create(&rejected);
    cluster.create(&unreadable.with(json!({"spec": {"healthCheckExprs": [check]}})));
    for (record, word) in [(&rejected, "70000"), (&unreadable, "healthCheckExprs")] {
        let stalled = cluster.until(record, |live| live.is("Stalled"));
        assert!(stalled.is("Degraded") && !stalled.is("Ready"));
        stalled.condition("Stalled").assert_says(&[word]);
    }
    scene.operator.catch_up();

    cluster.patch(&rejected, declaring(&[&scene.ns.service("web")]));
    cluster.patch(&unreadable, json!({"spec": {"healthCheckExprs": null}}));
    for record in [&rejected, &unreadable] {
        assert!(!cluster.until_ready(record).is("Stalled"));
    }
}

#[test]
fn components_that_wait_or_whose_requests_fail_delay_no_other() {
    let scene = Operated::new();
    let (cluster, refused) = (&scene.cluster, scene.ns.config_map("refused"));
    let recovered = Gate::default();
    let (outage, is_refused) = (recovered.clone(), writing(&refused));
    scene.operator.host.proxy.intercept(move |request| {
        if outage.is_shut() && is_refused(request) {
            return Verdict::Refuse(500, "the storage is away".into());
        }
        Verdict::Forward
    });
    let failing = cluster.create(&scene.handwritten("failing", &[&refused]));
    let waiting = Vec::from_iter((0..20).map(|number| {
        let name = format!("waiting{number}");
        let unbound = json!({"spec": {"volumeName": format!("{}-{name}", scene.name)}});
        let claim = scene.ns.claim(&name).with(unbound);
        cluster.create(&scene.handwritten(&name, &[&claim]))
    }));

    for record in &waiting {
        cluster.until(record, |live| live.is("Reconciling"));
    }
    let says_why = |live: &Object| live.condition("Ready").text("/message").contains("is away");
    cluster.until(&failing, says_why);
    scene.operator.catch_up();

    recovered.open();
    cluster.until_ready(&failing);
}
