//! A volume goes before its driver, or is listed as kept.

use serde_json::json;

use crate::harness::*;

/// A StatefulSet whose generated claim is bound, in a component after the storage driver's.
struct Database {
    scene: Scene,
    driver: Object,
    claim: Object,
    volume: Object,
}

impl Database {
    fn up(scene: Scene, ns: Namespace, reclaim_policy: &str) -> Self {
        let class = storage_class(&scene.name, reclaim_policy);
        let driver = scene.ns.deployment("driver");
        let (database, namespace) = (ns.stateful_set("db", class.name()), ns.manifest());
        let mut objects = vec![&database];
        objects.extend((ns.0 != scene.ns.0).then_some(&namespace));
        scene.declare(&[
            component("storage", &[&class, &driver]),
            component("database", &objects).after("storage"),
        ]);
        let _provisioner = storage_driver(&scene.cluster, &ns, &class);
        scene.up(&[]).succeeds();

        let claim = scene.cluster.get(&ns.claim("data-db-0"));
        let volume = cluster_scoped("v1", "PersistentVolume", claim.text("/spec/volumeName"));
        Self {
            scene,
            driver,
            claim,
            volume,
        }
    }

    fn in_a_namespace_that_stays(reclaim_policy: &str) -> Self {
        let scene = Scene::new();
        let ns = scene.ns.clone();
        Self::up(scene, ns, reclaim_policy)
    }

    fn assert_data_goes_before_the_driver(&self, flags: &[&str]) -> Run {
        let Self {
            scene,
            driver,
            claim,
            volume,
        } = self;
        let order = scene.witness(deleting(driver), [claim, volume]);
        let mut down = scene.down(flags);
        scene
            .cluster
            .until(volume, |live| live["status"]["phase"] == "Released");
        down.until_waiting_for(&[volume.name()]);
        scene.cluster.assert_present(&[driver]);
        scene.cluster.delete(volume);

        down.succeeds();
        // Deleting the object would leave the disk behind: that is the driver's job.
        down.sent_no(writing(volume));
        order.assert_all_were_gone();
        down
    }
}

#[test]
fn volumes_go_before_their_driver_when_deletion_is_allowed() {
    Database::in_a_namespace_that_stays("Delete")
        .assert_data_goes_before_the_driver(&["--delete-volumes"])
        .reports("plan", &["data-db-0"]);
}

#[test]
fn volumes_that_a_namespace_takes_along_go_before_their_driver() {
    let scene = Scene::new();
    let ns = scene.new_namespace();
    Database::up(scene, ns, "Delete")
        .assert_data_goes_before_the_driver(&[])
        .reports("plan", &["data-db-0"]);
}

#[test]
fn generated_claims_are_kept_and_listed_by_default() {
    let Database {
        scene,
        driver,
        claim,
        volume,
    } = &Database::in_a_namespace_that_stays("Delete");
    scene.down(&[]).succeeds().keeps(claim);
    scene.cluster.assert_present(&[claim, volume]);
    scene.cluster.assert_gone(&[driver]);
}

#[test]
fn a_retained_volume_is_listed_and_not_awaited() {
    let Database {
        scene,
        driver,
        claim,
        volume,
    } = &Database::in_a_namespace_that_stays("Retain");
    scene.down(&["--delete-volumes"]).succeeds().keeps(volume);
    scene.cluster.assert_present(&[volume]);
    scene.cluster.assert_gone(&[driver, claim]);
}

#[test]
fn a_volume_whose_claim_a_killed_run_deleted_is_still_awaited() {
    let database = Database::in_a_namespace_that_stays("Delete");
    let mut first = database.scene.down(&["--delete-volumes"]);
    database.scene.cluster.until_gone(&database.claim);
    first.kill();
    database
        .assert_data_goes_before_the_driver(&["--delete-volumes"])
        .succeeds();
}

/// Binds a claim that is no component's, and gives its volume.
fn foreign_volume(scene: &Scene, ns: &Namespace) -> Object {
    let cluster = &scene.cluster;
    let class = cluster.create(&storage_class(&scene.name, "Delete"));
    let _provisioner = storage_driver(cluster, ns, &class);
    let claim = (ns.claim("theirs")).with(json!({"spec": {"storageClassName": class.name()}}));
    cluster.create(&claim);
    let claim = cluster.until(&claim, |live| live["status"]["phase"] == "Bound");
    cluster_scoped("v1", "PersistentVolume", claim.text("/spec/volumeName"))
}

#[test]
fn a_volume_is_awaited_although_somebody_else_deleted_its_namespace() {
    let scene = Scene::new();
    let (cluster, ns, crd) = (
        &scene.cluster,
        scene.new_namespace(),
        scene.new_kind().crd(),
    );
    let (namespace, driver) = (ns.manifest(), scene.ns.deployment("driver"));
    scene.declare(&[
        component("storage", &[&driver]),
        component("base", &[&namespace, &crd]).after("storage"),
    ]);
    scene.up(&[]).succeeds();
    let volume = foreign_volume(&scene, &ns);
    cluster.hold(&crd);

    let order = scene.witness(deleting(&driver), [&volume]);
    let mut down = scene.down(&[]);
    down.until_waiting_for(&[crd.name(), "finalizers"]);
    cluster.delete(&namespace);
    cluster.release(&crd);
    down.until_waiting_for(&[volume.name()]);
    cluster.until(&volume, |live| live["status"]["phase"] == "Released");
    cluster.delete(&volume);
    down.succeeds();
    order.assert_all_were_gone();
}

/// Kills a `down` that has recorded a claim, then drops an object of another namespace from the files.
/// Gives the claim's Namespace, the claim and its volume.
fn recorded_outside_a_pruning(scene: &Scene, delete_timeout: &str) -> [Object; 3] {
    let (ns, crd) = (scene.new_namespace(), scene.new_kind().crd());
    let (namespace, map) = (ns.manifest(), scene.ns.config_map("map"));
    scene.declare(&[component("base", &[&namespace, &crd, &map])]);
    scene.up(&[]).succeeds();
    let volume = foreign_volume(scene, &ns);
    let gate = scene.refuse_for_now(deleting(&crd));
    let mut down = scene.down(&[]);
    down.until_waiting_for(&[crd.name(), "not now"]);
    down.kill();
    gate.open();

    scene.declare(&[component("base", &[&namespace, &crd]).set("deleteTimeout", delete_timeout)]);
    [namespace, ns.claim("theirs"), volume]
}

#[test]
fn a_pruning_awaits_no_volume_whose_claim_a_killed_teardown_left() {
    let scene = Scene::new();
    let [namespace, claim, volume] = recorded_outside_a_pruning(&scene, "10s");
    scene.up(&[]).succeeds();
    scene.cluster.assert_present(&[&namespace, &claim, &volume]);
}

#[test]
fn a_pruning_awaits_the_volume_of_a_recorded_claim_that_is_terminating() {
    let scene = Scene::new();
    let [_, claim, volume] = recorded_outside_a_pruning(&scene, "60s");
    scene.cluster.hold(&claim);
    scene.cluster.delete(&claim);

    let mut up = scene.up(&[]);
    up.until_waiting_for(&[volume.name()]);
    scene.cluster.release(&claim);
    (scene.cluster).until(&volume, |live| live["status"]["phase"] == "Released");
    scene.cluster.delete(&volume);
    up.succeeds();
}
