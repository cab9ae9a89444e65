//! An object that is looked for in the wrong namespace, and a namespace that does not exist.

use super::roots;
use crate::harness::*;

#[test]
fn an_object_in_another_namespace_is_pointed_to() {
    let scene = Scene::new();
    scene.cluster.create(&scene.ns.config_map(&scene.name));
    let help = |name: &str, namespace: &str| {
        let mut run = scene.run(&["why", "cm", name, "-n", namespace, "-o", "json"]);
        let answer = run.succeeds().events("why").remove(0);
        answer.text("/help").to_owned()
    };

    for namespace in ["default", scene.new_namespace().0.as_str()] {
        let said = help(&scene.name, namespace);
        assert!(
            said.contains(&format!("pass `-n {}`", scene.ns.0)),
            "{said}"
        );
    }
    let said = help(&format!("{}-absent", scene.name), "default");
    assert!(said.starts_with("create it"), "{said}");
}

#[test]
fn a_component_that_waits_for_its_namespace_is_told_to_add_or_create_it() {
    let scene = Scene::new();
    let absent = scene.new_namespace();
    scene.declare(&[component("app", &[&absent.config_map("app")]).set("timeout", "1s")]);
    let root = format!("Namespace/{}", absent.0);
    let command = format!("kubectl create namespace {}", absent.0);
    let advice = ["add a Namespace manifest", command.as_str()];

    let why = scene.up(&[]).fails().events("why").remove(0);
    assert_eq!(roots(&why), [root.as_str()]);
    why.assert_holds(&advice);
    scene.assert_why(&format!("component/{}.app", scene.name), &root, &advice);
}
