//! `crds`, `install` and `uninstall`, the chart, and the operator that the sandbox runs.

use std::{collections::BTreeMap, fs, process::Command};

use serde_json::json;
use tempfile::TempDir;

use crate::harness::*;

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");
const OPERATOR: &str = "windlass-operator";

fn system() -> Namespace {
    Namespace("windlass-system".into())
}

fn component_crd() -> Object {
    let name = "components.windlass.dev";
    cluster_scoped("apiextensions.k8s.io/v1", "CustomResourceDefinition", name)
}

fn by_name(yaml: &str) -> BTreeMap<String, Object> {
    let objects: Vec<Object> = serde_saphyr::from_multiple(yaml).unwrap();
    let objects = objects.into_iter().filter(|object| !object.is_null());
    objects.map(|object| (object.to_string(), object)).collect()
}

/// What the program prints with no cluster in reach.
fn printed(arguments: &[&str]) -> String {
    let home = TempDir::new().unwrap();
    let mut command = command(PROGRAM, home.path(), home.path());
    Run::start(command.args(arguments)).succeeds().stdout()
}

/// What `install` makes, but for the namespace and the CRDs.
fn installed_objects() -> Vec<Object> {
    let mut objects = by_name(&printed(&["install", "-o", "yaml"]));
    for shared in [system().manifest(), component_crd()] {
        objects.remove(&shared.to_string()).unwrap();
    }
    objects.into_values().collect()
}

fn uninstall(scene: &Scene, flags: &[&str]) -> Run {
    scene.run(&[&["uninstall", "-o", "json"], flags].concat())
}

#[track_caller]
fn assert_refused(scene: &Scene, flags: &[&str], words: &[&str]) {
    let mut run = uninstall(scene, flags);
    run.fails().blames(words).sent_no(Request::is_write);
}

fn helm_template(flags: &[&str]) -> Run {
    let tools = windlass_sandbox::tools::install(&["kubernetes-helm=4.2.0"]).unwrap();
    let home = TempDir::new().unwrap();
    let mut helm = Command::new(tools.join("helm"));
    helm.env_clear().env("HOME", home.path()).current_dir(ROOT);
    helm.args(["template", "windlass", "charts/windlass", "--include-crds"]);
    let mut run = Run::start(helm.args(flags));
    run.ended();
    run
}

#[test]
fn the_chart_makes_what_install_does() {
    let shipped = fs::read_to_string(format!("{ROOT}/charts/windlass/crds/crds.yaml")).unwrap();
    assert!(
        shipped.trim_end() == printed(&["crds"]),
        "run: cargo run -- crds > charts/windlass/crds/crds.yaml"
    );
    let chosen = (
        &["--set=image=example.test/w:2,controllers={component}"][..],
        &["--image=example.test/w:2", "--controllers=component"][..],
    );
    for (values, flags) in [(&[][..], &[][..]), chosen] {
        let mut expected = by_name(&printed(&[&["install", "-o", "yaml"], flags].concat()));
        // In the release, `helm uninstall` would delete it with every environment's payloads.
        expected.remove(&system().manifest().to_string()).unwrap();
        let mut helm = helm_template(&[&["--namespace=windlass-system"], values].concat());
        assert_eq!(by_name(&helm.succeeds().stdout()), expected);
    }
    let elsewhere = helm_template(&["--namespace=other"]).fails().stderr();
    assert!(elsewhere.contains("--namespace windlass-system"));
}

#[test]
fn bad_arguments_reach_no_cluster() {
    let scene = Scene::new();
    for line in [
        "install --controllers component,nonesuch",
        "install --image=",
        "uninstall -o yaml",
    ] {
        let mut run = scene.run(&Vec::from_iter(line.split(' ')));
        run.exits(2).sent_no(|_| true);
    }
}

#[test]
fn the_operator_is_installed_upgraded_and_removed_around_a_running_environment() {
    let scene = Scene::on(Cluster::private());
    let (cluster, objects) = (&scene.cluster, installed_objects());
    let (objects, operator) = (Vec::from_iter(&objects), system().deployment(OPERATOR));
    uninstall(&scene, &["--purge"])
        .succeeds()
        .sent_no(Request::is_write);

    // A pod that is not hardened would be refused, and `install` would time out.
    let enforce = "pod-security.kubernetes.io/enforce";
    cluster.create(&system().manifest().labelled(enforce, "restricted"));
    scene.run(&["install"]).succeeds();
    cluster.assert_present(&objects);
    assert!(cluster.get(&operator).is("Available"));
    for shared in [system().manifest(), component_crd()] {
        assert_eq!(cluster.get(&shared).owner(), "");
    }
    let mut again = scene.run(&["install"]);
    (again.succeeds()).sent_no(|it| it.is_write() && !it.to_string().contains("/leases"));
    scene
        .run(&["install", "--image=example.test/w:2"])
        .succeeds();
    let image = "/spec/template/spec/containers/0/image";
    assert_eq!(cluster.get(&operator).text(image), "example.test/w:2");

    let (app, secret) = (scene.ns.deployment("app"), scene.ns.secret("key", "a", "b"));
    scene.declare(&[component("app", &[&app, &secret])]);
    scene.up(&[]).succeeds();
    assert_refused(&scene, &["--purge"], &[scene.record("app").name()]);
    cluster.delete(&scene.record("app"));
    uninstall(&scene, &[])
        .succeeds()
        .reports("warning", &["down --component", scene.record("app").name()]);
    cluster.assert_gone(&objects);
    assert!(cluster.list(system().all("v1", "Pod")).is_empty());
    cluster.assert_present(&[&app, &secret, &component_crd(), &scene.payloads()[0]]);

    scene.down_by_name().succeeds();
    scene.run(&["install"]).succeeds();
    uninstall(&scene, &["--purge"])
        .succeeds()
        .reports("purged", &["Namespace"]);
    cluster.assert_gone(&[&objects[..], &[&system().manifest(), &component_crd()]].concat());
}

#[test]
fn uninstall_refuses_before_it_strands_or_deletes_what_is_not_its_own() {
    let scene = Scene::on(Cluster::private());
    let (cluster, settings) = (&scene.cluster, scene.ns.config_map("settings"));

    scene.declare(&[component("operator", &[&settings])]);
    scene.up(&["--name", "windlass-system"]).succeeds();
    assert_refused(&scene, &[], &["did not make", "windlass-system.operator"]);
    scene.run(&["install"]).fails().sent_no(Request::is_delete);
    scene.down(&["--name", "windlass-system"]).succeeds();

    for object in installed_objects() {
        cluster.create_as("kubectl-create", &object);
    }
    assert_refused(&scene, &[], &["did not make", "Deployment", OPERATOR]);
    scene.run(&["install"]).succeeds();

    let (kind, annotation) = (scene.new_kind(), "windlass.dev/operator-finalizer");
    let widget = kind.resource(&scene.ns, "held");
    let crd = kind.crd().annotated(annotation, HOLD);
    scene.declare(&[component("widgets", &[&crd, &widget])]);
    scene.up(&[]).succeeds();
    cluster.hold(&widget);
    assert_refused(&scene, &[], &["only the operator", "Widget", "held"]);
    cluster.release(&widget);
    scene.down(&[]).succeeds();

    let lodger = cluster.create(&system().secret("registry-login", "a", "b"));
    assert_refused(&scene, &["--purge"], &["Secret", "registry-login"]);
    cluster.delete(&lodger);
    let spec = json!({"holderIdentity": "ada", "leaseDurationSeconds": 15});
    cluster.create(&scene.lease().with(json!({"spec": spec})));
    assert_refused(&scene, &["--purge"], &[scene.lease().name(), "ada"]);
    uninstall(&scene, &[]).succeeds();
}
