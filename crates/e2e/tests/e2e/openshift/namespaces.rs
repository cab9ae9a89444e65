//! The operand's namespaces come first, and come back.

use serde_json::json;

use crate::harness::{openshift::*, *};

#[test]
fn objects_come_in_order_and_every_deleted_namespace_and_the_report_come_back() {
    let world = OpenShift::new();
    let (cluster, host) = (&world.cluster, world.installation.host());
    let (rbac, policies) = ("rbac.authorization.k8s.io/v1", "networking.k8s.io/v1");
    let binding = MAIN.ns().object(
        rbac,
        "RoleBinding",
        "system:openshift:leader-locking-openshift-controller-manager",
    );
    let order = [
        host.witness(
            writing(&MAIN.ns().object(rbac, "Role", "prometheus-k8s")),
            [&MAIN.ns().manifest()],
        ),
        host.witness(writing(&MAIN.deployment()), [&binding]),
        host.witness(
            writing(&MAIN.ns().object(policies, "NetworkPolicy", "default-deny")),
            [&MAIN
                .ns()
                .object(policies, "NetworkPolicy", "allow-controller-manager")],
        ),
    ];
    let _operator = world.operator_on(host, "1", |it| it);
    let status = world.until_well();
    order.iter().for_each(|it| it.assert_at_first(|_| true));
    assert_eq!(
        status["status"]["versions"],
        json!([{"name": "operator", "version": "1"}])
    );
    assert_eq!(status.list("/status/relatedObjects").len(), 6);
    assert_eq!(
        cluster
            .get(&Namespace("openshift-infra".into()).manifest())
            .owner(),
        ""
    );

    // While it is held, the Deployment keeps a status that speaks of a pod.
    cluster.hold(&MAIN.deployment());
    for managers in [&[MAIN][..], &[ROUTE], &[MAIN, ROUTE]] {
        let old = Vec::from_iter(managers.iter().map(|it| cluster.get(&it.deployment())));
        managers
            .iter()
            .for_each(|it| cluster.delete(&it.ns().manifest()));
        let lacking = cluster.until(&report(), |it| !it.is("Available") && it.is("Progressing"));
        assert!(
            lacking
                .condition("Available")
                .text("/reason")
                .ends_with("_NoPodsAvailable")
        );
        if old[0].list("/metadata/finalizers") == [HOLD] {
            cluster.until(&report(), |it| {
                it.condition("Available").text("/message").contains(HOLD)
            });
            cluster.release(&MAIN.deployment());
        }
        old.iter().for_each(|it| drop(cluster.until_replaced(it)));
        world.until_well();
    }
    cluster.assert_comes_back(&report());
    world.until_well();

    let deployment = cluster.get(&MAIN.deployment());
    cluster.delete(&subject());
    cluster.until_gone(&report());
    assert_eq!(cluster.get(&deployment).uid(), deployment.uid());
}
