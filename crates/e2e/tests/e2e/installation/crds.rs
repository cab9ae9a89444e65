//! The controllers' CRDs, and what an earlier operator left of them.

use serde_json::json;

use super::{OPERATOR, printed_crds, system, uninstall};
use crate::harness::*;

const GROUP: &str = "cloudformation.services.k8s.aws.cuppett.dev";
const REVISION: &str = "windlass.dev/revision";
const CA_INJECTION: &str = "cert-manager.io/inject-ca-from";
const FLUX: &str = "kustomize.toolkit.fluxcd.io/name";

fn stack_crd() -> Object {
    let name = format!("stacks.{GROUP}");
    cluster_scoped("apiextensions.k8s.io/v1", "CustomResourceDefinition", &name)
}

/// With one version, the server never calls the conversion webhook.
fn originals_crd() -> Object {
    let template = json!({"type": "object", "properties": {"template": {"type": "string"}}});
    let schema = json!({"type": "object", "properties": {"spec": template}});
    let service = json!({"namespace": "earlier", "name": "webhook", "path": "/convert"});
    let webhook = json!({"conversionReviewVersions": ["v1"], "clientConfig": {"service": service}});
    let crd = stack_crd().annotated(CA_INJECTION, "earlier/certificate");
    crd.with(json!({"spec": {
        "group": GROUP,
        "scope": "Namespaced",
        "names": {"kind": "Stack", "plural": "stacks"},
        "conversion": {"strategy": "Webhook", "webhook": webhook},
        "versions": [{"name": "v1alpha1", "served": true, "storage": true, "schema": {"openAPIV3Schema": schema}}],
    }}))
}

fn held_stack(scene: &Scene) -> Object {
    let stack = (scene.ns).object(&format!("{GROUP}/v1alpha1"), "Stack", "bucket");
    let finalizers = [format!("{GROUP}/finalizer")];
    stack.with(json!({"metadata": {"finalizers": finalizers}, "spec": {"template": "{}"}}))
}

/// A registration for Stacks, whose Service does not exist.
fn registration(name: &str, path: &str) -> Object {
    let kind = "ValidatingWebhookConfiguration";
    cluster_scoped("admissionregistration.k8s.io/v1", kind, name).with(json!({"webhooks": [{
        "name": "check.e2e.example",
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "clientConfig": {"service": {"namespace": "earlier", "name": "webhook", "path": path}},
        "rules": [{"apiGroups": [GROUP], "apiVersions": ["*"], "resources": ["stacks"], "operations": ["UPDATE"]}],
    }]}))
}

fn install(scene: &Scene, flags: &[&str]) -> Run {
    scene.run(&[&["install", "-o", "json"], flags].concat())
}

#[test]
fn an_originals_crd_is_left_alone_until_it_is_upgraded_in_place() {
    let scene = Scene::on(Cluster::private());
    let cluster = &scene.cluster;
    let before = cluster.create(&originals_crd().labelled(FLUX, "aws"));
    cluster.until(&before, |crd| crd.is("Established"));
    let stack = cluster.create(&held_stack(&scene));
    let path = format!("/validate-{}-v1alpha1-stack", GROUP.replace('.', "-"));
    cluster.create(&registration("earlier", &path));
    cluster.create(&registration("policies", "/validate"));

    let mut without = install(&scene, &["--controllers=component"]);
    without.succeeds().sent_no(writing(&before));
    let mut purge = uninstall(&scene, &["--purge"]);
    purge.succeeds().sent_no(writing(&before));
    (install(&scene, &[]).fails())
        .blames(&[before.name(), "Flux Kustomization aws", "--adopt"])
        .sent_no(Request::is_write);

    let mut adopting = install(&scene, &["--adopt"]);
    let command = "kubectl delete validatingwebhookconfiguration earlier";
    (adopting.succeeds().sent_no(Request::is_delete))
        .reports("warning", &[before.name(), "deletes every Stack"])
        .reports("warning", &[command]);
    assert!(!adopting.all_output().contains("policies"));
    let (writes, ours) = (adopting.requests(), printed_crds());
    let last_crd = (writes.iter()).rposition(|it| ours.iter().any(|crd| writing(crd)(it)));
    let deployment = writes
        .iter()
        .position(writing(&system().deployment(OPERATOR)));
    assert!(last_crd.unwrap() < deployment.unwrap());

    let after = cluster.get(&before);
    let ours = ours.iter().find(|crd| crd.name() == after.name()).unwrap();
    assert_eq!(after.uid(), before.uid());
    assert_eq!(after["spec"]["conversion"], json!({"strategy": "None"}));
    assert_eq!(
        after["metadata"]["annotations"],
        ours["metadata"]["annotations"]
    );
    assert!(after["metadata"]["labels"][FLUX].is_null());
    let conditions =
        "/spec/versions/0/schema/openAPIV3Schema/properties/status/properties/conditions/type";
    assert_eq!(after.text(conditions), "array");
    assert_eq!(cluster.get(&stack)["metadata"], stack["metadata"]);
    assert_eq!(cluster.get(&stack)["spec"], stack["spec"]);
}

#[test]
fn a_crd_is_upgraded_but_never_downgraded_and_outlives_its_controller() {
    let scene = Scene::on(Cluster::private());
    let (cluster, crd) = (&scene.cluster, stack_crd());
    let set_revision =
        |it: &str| cluster.patch(&crd, json!({"metadata": {"annotations": {REVISION: it}}}));
    let revision = || cluster.get(&crd)["metadata"]["annotations"][REVISION].clone();
    install(&scene, &[]).succeeds();
    let current = revision();
    set_revision("0");
    assert!(install(&scene, &[]).succeeds().events("warning").is_empty());
    assert_eq!(revision(), current);
    set_revision("999");
    install(&scene, &[]).succeeds().sent_no(writing(&crd));

    let (stack, fewer) = (
        cluster.create(&held_stack(&scene)),
        ["--controllers=component"],
    );
    for mut run in [install(&scene, &fewer), uninstall(&scene, &[])] {
        run.fails().blames(&["Stack", "bucket"]);
        run.sent_no(Request::is_write);
    }

    cluster.patch(&stack, json!({"metadata": {"finalizers": null}}));
    install(&scene, &fewer).succeeds();
    let role = format!("{OPERATOR}-stack");
    cluster.assert_gone(&[&cluster_scoped(
        "rbac.authorization.k8s.io/v1",
        "ClusterRole",
        &role,
    )]);
    uninstall(&scene, &["--purge"])
        .fails()
        .blames(&["Stack", "bucket"]);
    uninstall(&scene, &[]).succeeds();
    cluster.assert_present(&[&crd, &stack]);
}
