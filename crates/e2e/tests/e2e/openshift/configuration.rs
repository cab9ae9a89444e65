//! Every source is watched, and each real change is rolled out once.

use serde_json::{Value, json};

use crate::harness::{openshift::*, *};

#[test]
fn a_source_counts_from_the_moment_its_kind_exists_and_an_invalid_one_changes_nothing() {
    let turn = Settled::take_turn();
    let (world, cluster) = (turn.world, &turn.world.cluster);
    let network = |ranges: &[&str]| {
        setting("Network", "cluster")
            .with(json!({"spec": {"externalIP": {"autoAssignCIDRs": ranges}}}))
    };
    let has_range =
        |range: &'static str| move |it: &Object| it["ingress"]["ingressIPNetworkCIDR"] == range;
    world.assert_rolls([1, 1], || {
        world.define(&[&network(&[])]);
        world.put(&network(&["10.1.0.0/24"]));
    });
    world.assert_rolls([0, 0], || {
        world.put(&network(&["10.2.0.0/24", "10.3.0.0/24"]));
        cluster
            .until_condition(&subject(), ["ConfigObservationDegraded", "True", "Error"])
            .assert_says(&["Network", "only one"]);
        world.until_config(ROUTE, has_range("10.1.0.0/24"));
        world.put(&network(&["10.1.0.0/24"]));
    });
    world.assert_rolls([1, 1], || cluster.delete(&network(&[])));
    world.until_config(MAIN, has_range(""));
}

#[test]
fn a_capability_that_is_turned_on_needs_no_restart() {
    let turn = Settled::take_turn();
    let (world, cluster) = (turn.world, &turn.world.cluster);
    let build =
        setting("Build", "cluster").with(json!({"spec": {"buildOverrides": {"forcePull": true}}}));
    world.assert_rolls([0, 0], || {
        world.define(&[&build]);
        world.put(&build);
    });
    let all = capabilities(&["Build", "DeploymentConfig", "ImageRegistry"]);
    world.assert_rolls([1, 1], || {
        cluster.set_status(&setting("ClusterVersion", "version"), all)
    });
    let config = world.until_config(MAIN, |it| {
        it["build"]["buildOverrides"]["forcePull"] == true
    });
    assert!(
        config
            .list("/controllers")
            .contains(&json!("openshift.io/build"))
    );
    assert_eq!(turn.operator.times_logged("controller started"), 1);
}

#[test]
fn invalid_overrides_keep_the_last_good_file_even_when_that_is_deleted() {
    let turn = Settled::take_turn();
    let (world, cluster) = (turn.world, &turn.world.cluster);
    let set = |overrides: Value| {
        cluster.patch(
            &subject(),
            json!({"spec": {"unsupportedConfigOverrides": overrides}}),
        )
    };
    world.assert_rolls([1, 1], || set(json!({"extra": "good"})));
    world.assert_rolls([0, 0], || {
        set(json!({"extra": "bad", "kind": "Other"}));
        cluster
            .until_condition(&subject(), ["WorkloadDegraded", "True", "SyncError"])
            .assert_says(&["Other"]);
        assert!(
            cluster
                .assert_comes_back(&MAIN.map("config"))
                .text("/data/config.yaml")
                .contains("good")
        );
        set(json!({"extra": "good", "kind": null}));
    });
}

#[test]
fn secrets_nodes_and_copies_are_watched_and_only_data_rolls() {
    let turn = Settled::take_turn();
    let (world, cluster) = (turn.world, &turn.world.cluster);
    world.assert_rolls([1, 1], || {
        cluster.patch(&client_ca(), json!({"data": {"value": "second"}}))
    });
    assert_eq!(cluster.get(&ROUTE.map("client-ca")).value(), "second");
    world.assert_rolls([1, 0], || {
        cluster.patch(
            &MAIN.certificate(),
            json!({"stringData": {"tls.crt": "second"}}),
        )
    });
    world.assert_rolls([1, 0], || cluster.edit(&MAIN.map("openshift-service-ca")));
    assert_eq!(
        cluster.get(&MAIN.map("openshift-service-ca")).value(),
        "edited"
    );
    world.assert_rolls([0, 0], || {
        cluster.patch(&client_ca(), json!({"metadata": {"labels": {"a": "b"}}}));
        cluster.patch(&subject(), json!({"spec": {"operatorLogLevel": "Debug"}}));
        for (label, replicas) in [(json!(""), 2), (Value::Null, 1)] {
            cluster.patch(&node(2), json!({"metadata": {"labels": {MASTER: label}}}));
            cluster.until(&MAIN.deployment(), |it| it["spec"]["replicas"] == replicas);
        }
        turn.operator
            .run
            .until_logged(1, |it| it["level"] == "DEBUG");
        cluster.patch(&subject(), json!({"spec": {"operatorLogLevel": "Normal"}}));
    });
}

#[test]
fn the_proxy_gives_variables_and_a_copy_that_goes_with_its_source() {
    let turn = Settled::take_turn();
    let (world, cluster) = (turn.world, &turn.world.cluster);
    let (proxy, bundle) = (
        setting("Proxy", "cluster"),
        Namespace("openshift-config".into()).config_map("bundle"),
    );
    world.assert_rolls([1, 0], || {
        cluster.create(&bundle);
        world.define(&[&proxy]);
        world.put(&proxy.with(json!({"spec": {"trustedCA": {"name": "bundle"}}})));
    });
    assert_eq!(cluster.get(&MAIN.map("openshift-user-ca")).value(), "first");
    world.assert_rolls([1, 0], || {
        cluster.set_status(&proxy, json!({"httpProxy": "http://proxy.example"}))
    });
    let variable = json!({"name": "HTTP_PROXY", "value": "http://proxy.example"});
    assert!(
        cluster
            .get(&MAIN.deployment())
            .list("/spec/template/spec/containers/0/env")
            .contains(&variable)
    );
    world.assert_rolls([1, 0], || cluster.delete(&bundle));
    cluster.until_gone(&MAIN.map("openshift-user-ca"));
}

#[test]
fn a_missing_source_is_named_and_a_bundle_that_is_filled_again_rolls_nothing() {
    let turn = Settled::take_turn();
    let (world, cluster) = (turn.world, &turn.world.cluster);
    let bundle = MAIN.map("openshift-global-ca");
    world.assert_rolls([0, 0], || {
        cluster.assert_comes_back(&bundle);
        cluster.until(&bundle, |it| !it["data"].is_null());

        let source = client_ca().with(json!({"data": cluster.get(&client_ca())["data"]}));
        cluster.delete(&source);
        cluster
            .until_condition(
                &subject(),
                ["ResourceSyncControllerDegraded", "True", "Error"],
            )
            .assert_says(&["openshift-kube-apiserver/client-ca is missing"]);
        cluster.until_gone(&ROUTE.map("client-ca"));
        cluster.create(&source);
    });
}

#[test]
fn a_copy_that_no_record_tracks_goes_if_it_has_no_source() {
    let turn = Settled::take_turn();
    let cluster = &turn.world.cluster;
    cluster.until_gone(&cluster.create(&MAIN.ns().config_map("openshift-user-ca")));
}
