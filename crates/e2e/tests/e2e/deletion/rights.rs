//! A run that acts as an account which its own blueprint declares.

use http::Method;
use serde_json::json;

use crate::harness::*;

const RBAC: &str = "rbac.authorization.k8s.io/v1";

/// A Namespace, an account in it, a role and its binding.
fn identity(scene: &Scene) -> [Object; 4] {
    let ns = scene.new_namespace();
    let everything = json!({"apiGroups": ["*"], "resources": ["*"], "verbs": ["*"]});
    let binding = json!({
        "subjects": [{"kind": "ServiceAccount", "namespace": ns.0, "name": "deployer"}],
        "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": scene.name},
    });
    [
        ns.manifest(),
        ns.object("v1", "ServiceAccount", "deployer"),
        cluster_scoped(RBAC, "ClusterRole", &scene.name).with(json!({"rules": [everything]})),
        cluster_scoped(RBAC, "ClusterRoleBinding", &scene.name).with(binding),
    ]
}

fn act_as(scene: &Scene, account: &Object) {
    let url = format!("{}/token", account.path());
    let answer = scene.cluster.send(Method::POST, &url, &json!({"spec": {}}));
    scene.log_in(scene.proxy.address(), answer.unwrap().text("/status/token"));
}

#[test]
fn down_deletes_its_own_rights_last_and_leaves_nothing() {
    let scene = Scene::new();
    let own = identity(&scene);
    let [namespace, account, role, binding] = &own;
    let (app, key) = (scene.ns.deployment("app"), scene.ns.secret("key", "k", "v"));
    scene.declare(&[
        component("app", &[&app, &key]),
        component("space", &[namespace, account]),
        component("rights", &[role, binding]).after("app"),
    ]);
    scene.up(&[]).succeeds();
    act_as(&scene, account);

    let order = scene.witness(deleting(binding), [&app, &key, &scene.lease()]);
    scene.down_by_name().succeeds();
    order.assert_all_were_gone();
    scene.cluster.assert_gone(&own.each_ref());
    scene.assert_forgotten();
}

#[test]
fn a_down_that_fails_keeps_the_rights_for_the_next() {
    let scene = Scene::new();
    let (own, stuck) = (identity(&scene), scene.ns.config_map("stuck"));
    scene.declare(&[
        component("app", &[&stuck]).set("deleteTimeout", "1s"),
        component("rights", &own.each_ref()),
    ]);
    scene.up(&[]).succeeds();
    act_as(&scene, &own[1]);
    scene.cluster.hold(&stuck);

    scene.down_by_name().fails();
    scene.cluster.assert_present(&own.each_ref());
    scene.cluster.release(&stuck);
    scene.down_by_name().succeeds();
    scene.cluster.assert_gone(&own.each_ref());
    scene.assert_forgotten();
}

#[test]
fn up_prunes_its_own_binding_after_all_its_other_writes() {
    let scene = Scene::new();
    let (own, stale) = (identity(&scene), scene.ns.deployment("stale"));
    let [namespace, account, role, binding] = &own;
    scene.declare(&[component("a", &[namespace, account, role, binding, &stale])]);
    scene.up(&[]).succeeds();
    act_as(&scene, account);

    scene.declare(&[component("a", &[namespace, account, role])]);
    let mut up = scene.up(&[]);
    let writes = up.succeeds().sent(Request::is_write);
    assert_eq!(writes.last(), Some(&format!("DELETE {}", binding.path())));
    scene.cluster.assert_gone(&[binding, &stale]);
}
