//! Taking over from the original, moving to another release, and clearing up.

use std::fs;

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::harness::{openshift::*, *};

const ORIGINAL: &str = "cluster-openshift-controller-manager-operator";

/// Has Windlass make the objects, and then makes each anew as the original would have left it.
fn as_the_original_left_it(world: &OpenShift) -> Vec<Object> {
    let (cluster, mut first) = (&world.cluster, world.operator("1"));
    world.until_well();
    first.run.terminate();
    let records = cluster.list(Selection::all("windlass.dev/v1alpha1", "Component", ""));
    records.iter().for_each(|it| cluster.delete(it));
    let declared = records
        .iter()
        .flat_map(|it| it.list("/spec/objects"))
        .cloned()
        .map(Object);
    let remake = |object: Object| {
        let hashes = match (object.text("/kind"), object.name()) {
            ("Namespace", _) => {
                cluster.patch(
                    &object,
                    json!({"metadata": {"labels": {"windlass.dev/component": null}}}),
                );
                return cluster.get(&object);
            }
            ("Deployment", _) => {
                json!({"spec": {"template": {"metadata": {"annotations": {"configmaps/config": "7"}}}}})
            }
            ("ConfigMap", "config") => json!({"data": {"client-ca.configmap": "hash"}}),
            _ => json!({}),
        };
        cluster.delete(&object);
        cluster.create_as(ORIGINAL, &object.with(hashes))
    };
    declared.map(remake).collect()
}

#[test]
fn a_takeover_waits_for_the_lease_recreates_nothing_and_rolls_once_and_the_version_follows_both() {
    let world = OpenShift::new();
    let (cluster, objects) = (&world.cluster, as_the_original_left_it(&world));
    let name = "openshift-controller-manager-operator";
    let lease =
        Namespace(name.into()).object("coordination.k8s.io/v1", "Lease", &format!("{name}-lock"));
    cluster.patch(&lease, json!({"spec": {"holderIdentity": "original", "renewTime": format!("{:.6}", Timestamp::now())}}));
    let daemons = MAIN
        .ns()
        .deployment("controller-manager")
        .with(json!({"kind": "DaemonSet"}));
    let name = "system:openshift:leader-locking-openshift-controller-manager";
    let role = Namespace("kube-system".into()).object("rbac.authorization.k8s.io/v1", "Role", name);
    let leftovers = [cluster.create(&daemons), cluster.create(&role)];

    let host = world.installation.host();
    let held = host.refuse_for_now(writing(&ROUTE.deployment()));
    fs::write(host.path("config.yaml"), "kind: GenericOperatorConfig").unwrap();
    let flags = [
        "--config=config.yaml",
        "--terminate-on-files=config.yaml",
        "--listen=127.0.0.1:0",
    ];
    let mut operator = world.operator_on(host, "2", |it| it.args(flags));
    operator
        .run
        .until_logged(1, |it| it["holder"] == "original");
    assert_eq!(operator.changes(), [""; 0]);
    cluster.patch(&lease, json!({"spec": {"holderIdentity": null}}));

    cluster.until_condition(
        &subject(),
        ["RouteControllerManagerDegraded", "True", "SyncError"],
    );
    let halfway = cluster.until(&subject(), |it| !it.is("Progressing"));
    assert!(cluster.get(&MAIN.deployment()).image().ends_with(":2"));
    assert_eq!(halfway["status"]["version"], "1");
    held.open();
    cluster.until(&report(), |it| {
        it["status"]["versions"][0]["version"] == "2"
    });
    assert_eq!(world.rollouts(), [1, 1]);
    for before in &objects {
        let live = cluster.get(before);
        assert!(
            live.uid() == before.uid() && !live.owner().is_empty(),
            "{before}"
        );
        assert_eq!(live["data"]["client-ca.configmap"], Value::Null);
        assert_eq!(
            live["spec"]["template"]["metadata"]["annotations"]["configmaps/config"],
            Value::Null
        );
    }
    leftovers.iter().for_each(|it| cluster.until_gone(it));
    assert!(
        cluster
            .get(&lease)
            .text("/spec/holderIdentity")
            .starts_with("the-pod")
    );

    fs::write(operator.host.path("config.yaml"), "").unwrap();
    operator.run.succeeds();
    assert_eq!(cluster.get(&lease).text("/spec/holderIdentity"), "");
    let host = world.installation.host();
    fs::write(
        host.path("config.yaml"),
        "leaderElection: {leaseDuration: 10s}",
    )
    .unwrap();
    let again = world.operator_on(host, "2", |it| it.args(flags));
    again.until_logged("leading");
    again.run.until_next(writing(&lease));
    let is_lease = |it: &String| it.contains("/leases/");
    assert!(
        again.changes().iter().all(is_lease),
        "{:?}",
        again.changes()
    );
}

#[test]
fn pull_secrets_are_watched_and_cleared_only_with_the_registry_off() {
    let turn = Settled::take_turn();
    let (cluster, operator, scene) = (
        &turn.world.cluster,
        turn.operator,
        turn.world.installation.scene(),
    );
    operator
        .host
        .proxy
        .edit_replies(|it: &Request| it.path.ends_with("/secrets"), backdate);
    let [old, used, young] = ["old", "used", "young"].map(|name| {
        let secret = scene.ns.secret(&format!("{name}-dockercfg-x"), "k", "v");
        let listed = json!([{"name": secret.name()}, {"name": "own"}]);
        let account = scene
            .ns
            .object("v1", "ServiceAccount", name)
            .with(json!({"imagePullSecrets": listed}));
        [
            cluster.create(&secret.annotated("openshift.io/token-secret.name", name)),
            cluster.create(&account),
        ]
    });
    let token = scene.ns.secret("old", "k", "v").annotated(
        "kubernetes.io/created-by",
        "openshift.io/create-dockercfg-secrets",
    );
    cluster.create(&token);
    let user = scene
        .ns
        .deployment("user")
        .with_pods(json!({"spec": {"serviceAccountName": "used"}}));
    cluster.until_present(cluster.create(&user).pods());
    assert_eq!(operator.run.sent(|it| it.path == "/api/v1/pods"), [""; 0]);

    let registry = setting("ClusterOperator", "image-registry");
    turn.world.put(
        &registry
            .with(json!({"status": {"conditions": [{"type": "Available", "reason": "Removed"}]}})),
    );
    cluster.until(&old[1], |it| {
        it["imagePullSecrets"] == json!([{"name": "own"}])
    });
    cluster.assert_gone(&[&old[0], &token]);
    cluster.assert_present(&[&used[0], &young[0]]);
    cluster.delete(&user);
    cluster.until_gone(&used[0]);
    cluster.assert_present(&[&young[0]]);
    cluster.delete(&registry);
    turn.world.until_config(ROUTE, |it| {
        it.list("/controllers")
            .contains(&json!("openshift.io/serviceaccount-pull-secrets"))
    });
}

/// The server sets the time of creation, so the proxy makes all but one of them old.
fn backdate(value: &mut Value) {
    let name = value["metadata"]["name"].as_str().unwrap_or_default();
    if name.contains("-dockercfg-") && !name.starts_with("young") {
        value["metadata"]["creationTimestamp"] = "2020-01-01T00:00:00Z".into();
    }
    value.get_mut("object").into_iter().for_each(backdate);
    let items = value.get_mut("items").and_then(Value::as_array_mut);
    items.into_iter().flatten().for_each(backdate);
}

#[test]
fn the_daemon_set_stays_while_the_deployment_has_no_pod() {
    let turn = Settled::take_turn();
    let cluster = &turn.world.cluster;
    let label =
        |value: Value| cluster.patch(&node(1), json!({"metadata": {"labels": {MASTER: value}}}));
    label(Value::Null);
    cluster
        .until_condition(&subject(), ["Available", "False", "NoPodsAvailable"])
        .assert_says(&[MASTER]);
    let daemons = MAIN.ns().deployment("controller-manager");
    let daemons = cluster.create(&daemons.with(json!({"kind": "DaemonSet"})));
    // The same pass would have deleted both.
    let name = "system:openshift:leader-locking-openshift-controller-manager";
    let role = Namespace("kube-system".into()).object("rbac.authorization.k8s.io/v1", "Role", name);
    for _ in 0..2 {
        cluster.until_gone(&cluster.create(&role));
    }
    cluster.assert_present(&[&daemons]);
    label(json!(""));
    cluster.until_gone(&daemons);
    turn.world.until_well();
}
