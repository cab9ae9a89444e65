//! Repairs and statuses, in a cluster that has settled.

use std::time::Duration;

use jiff::Timestamp;
use serde_json::json;

use crate::harness::{openshift::*, *};

const RBAC: &str = "rbac.authorization.k8s.io/v1";

#[test]
fn edited_ports_and_a_wrong_role_are_put_right_and_no_burst_is_throttled() {
    let turn = Settled::take_turn();
    let cluster = &turn.world.cluster;
    cluster.patch(
        &ROUTE.service(),
        json!({"spec": {"ports": [{"name": "https", "port": 444}]}}),
    );
    cluster.until(&ROUTE.service(), |it| {
        it.list("/spec/ports").len() == 1 && it["spec"]["ports"][0]["port"] == 443
    });

    let binding = cluster_scoped(RBAC, "ClusterRoleBinding", "system:deployer");
    let paused = turn.operator.host.refuse_for_now(writing(&binding));
    cluster.delete(&binding);
    cluster.create(&binding.with(json!({"roleRef": {"kind": "ClusterRole", "name": "view"}})));
    paused.open();
    cluster.until(&binding, |it| it["roleRef"]["name"] == "system:deployer");

    for manager in [MAIN, ROUTE] {
        for kind in ["Role", "RoleBinding"].repeat(2) {
            cluster.assert_comes_back(&manager.ns().object(RBAC, kind, "prometheus-k8s"));
        }
    }
    turn.world.until_well();
}

#[test]
fn a_refused_role_degrades_its_own_condition_holds_up_no_workload_and_is_tried_again_unasked() {
    let turn = Settled::take_turn();
    let cluster = &turn.world.cluster;
    let role = cluster_scoped(
        RBAC,
        "ClusterRole",
        "system:openshift:tokenreview-openshift-controller-manager",
    );
    let refusal = turn.operator.host.refuse_for_now(writing(&role));
    cluster.delete(&role);
    let kind = "OpenshiftControllerManagerStaticResourcesDegraded";
    cluster
        .until_condition(&subject(), [kind, "True", "SyncError"])
        .assert_says(&["tokenreview", "not now"]);
    let borne = cluster.until(&report(), |it| {
        it.condition("Degraded")
            .text("/message")
            .contains("not now")
    });
    assert!(borne.is("Available") && !borne.is("Degraded"));
    cluster.assert_comes_back(&MAIN.deployment());
    refusal.open();
    cluster.until_present(&role);
    turn.world.until_well();
}

#[test]
fn degraded_shows_when_its_inertia_ends_with_nothing_else_happening() {
    let turn = Settled::take_turn();
    let cluster = &turn.world.cluster;
    let own = cluster.get(&subject()).list("/status/conditions").to_vec();
    let since = format!("{:.0}", Timestamp::now() - Duration::from_secs(118));
    let other = json!({"type": "OtherDegraded", "status": "True", "reason": "Why", "lastTransitionTime": since});
    cluster.set_status(
        &subject(),
        json!({"conditions": ([&own[..], &[other]].concat())}),
    );
    let degraded = cluster
        .until(&report(), |it| it.is("Degraded"))
        .condition("Degraded");
    let [since, shown] =
        [&since, degraded.text("/lastTransitionTime")].map(|it| it.parse::<Timestamp>().unwrap());
    assert!(shown.duration_since(since).as_secs() >= 120);
    assert_eq!(degraded["reason"], "Other_Why");
    cluster.set_status(&subject(), json!({"conditions": own}));
    turn.world.until_well();
}

#[test]
fn a_stuck_rollout_degrades_and_is_not_available_with_no_pod() {
    let turn = Settled::take_turn();
    let (cluster, deployment) = (&turn.world.cluster, ROUTE.deployment());
    let cordon = |is_on: bool| cluster.patch(&node(1), json!({"spec": {"unschedulable": is_on}}));
    cordon(true);
    cluster.patch(
        &ROUTE.certificate(),
        json!({"stringData": {"tls.crt": "stuck"}}),
    );
    cluster.until_condition(
        &subject(),
        [
            "RouteControllerManagerAvailable",
            "False",
            "NoPodsAvailable",
        ],
    );
    // The Deployment's controller would say so after ten minutes, and takes it back at each sign of progress.
    let stuck = json!({"conditions": [{"type": "Progressing", "status": "False", "reason": "ProgressDeadlineExceeded"}]});
    eventually("it degrades", || {
        cluster.set_status(&deployment, stuck.clone());
        let condition = cluster
            .get(&subject())
            .condition("RouteControllerManagerDegraded");
        (condition["reason"] == "ProgressDeadlineExceeded").then_some(())
    });
    cordon(false);
    turn.world.until_well();
}

#[test]
fn neither_its_management_state_nor_the_end_of_a_record_takes_the_operand_away() {
    let turn = Settled::take_turn();
    let cluster = &turn.world.cluster;
    let record = cluster_scoped(
        "windlass.dev/v1alpha1",
        "Component",
        "openshift-controller-manager.controller-manager",
    );
    let before = cluster.get(&MAIN.deployment());
    turn.world.assert_rolls([0, 0], || {
        cluster.patch(&subject(), json!({"spec": {"managementState": "Removed"}}));
        cluster.until_event(&subject(), "ManagementStateIgnored", &["Removed"]);
        cluster.assert_comes_back(&record);
        let user = turn.world.installation.scene();
        user.run(&["down", "--name", "openshift-controller-manager", "--yes"])
            .succeeds();
        cluster.until_present(&record);
    });
    assert_eq!(cluster.get(&before).uid(), before.uid());
    cluster.patch(&subject(), json!({"spec": {"managementState": "Managed"}}));
}
