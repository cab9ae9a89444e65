//! The example that the README starts with.

use crate::harness::*;

const SHOP: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/shop");

#[test]
fn the_shop_goes_up_settles_upgrades_and_leaves_nothing() {
    let (scene, ns) = (Scene::new(), Namespace("shop".into()));
    let run = |arguments: &[&str]| scene.run(&[arguments, &[SHOP, "--name", &scene.name]].concat());
    let (storefront, backup) = (ns.deployment("storefront"), ns.job("final-backup"));

    run(&["up"]).succeeds();
    let records = scene.records();
    assert!(records.len() >= 6 && records.iter().all(|record| record.is("Ready")));
    assert!(scene.cluster.get(&storefront).is("Available"));
    run(&["up"]).succeeds().sent_no(scene.any_change());
    let mut status = scene.run(&["status", "--name", &scene.name]);
    status.succeeds().sent_no(Request::is_write);
    assert!(status.stdout().contains("storefront"));

    let migration = scene.witness(writing(&storefront), [ns.all("batch/v1", "Job")]);
    run(&["up", "--set", "VERSION=1.5.0"]).succeeds();
    migration
        .assert_at_first(|job| job.is("Complete") && job["spec"].to_string().contains("1.5.0"));

    let claim = scene.cluster.get(&ns.claim("data-postgres-0"));
    let volume = cluster_scoped("v1", "PersistentVolume", claim.text("/spec/volumeName"));
    let crd = cluster_scoped(
        "apiextensions.k8s.io/v1",
        "CustomResourceDefinition",
        "promotions.shop.example",
    );
    let backed_up = scene.witness(deleting(&backup), [&backup]);
    run(&["down", "--yes"]).succeeds();
    backed_up.assert_at_first(|job| job.is("Complete"));
    scene.cluster.assert_gone(&[&ns.manifest(), &crd, &volume]);
    scene.assert_forgotten();
}
