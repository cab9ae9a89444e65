//! A kind that is not served names what usually serves it.

use crate::harness::*;

#[test]
fn up_names_the_product_of_a_custom_kind_and_the_version_of_a_built_in_one() {
    let scene = Scene::new();
    let scaled = scene.ns.object("keda.sh/v1alpha1", "ScaledObject", "app");
    let old = scene.ns.object("batch/v1beta1", "CronJob", "app");
    scene.declare(&[component("a", &[&scaled]), component("b", &[&old])]);
    let mut up = scene.up(&[]);
    for advice in ["comes with KEDA", "use `apiVersion: batch/v1`"] {
        up.until_event(advice, |it| it.text("/message").contains(advice));
    }
    up.interrupt();
}

#[test]
fn why_names_the_product_of_a_kind_that_is_given_with_its_group() {
    let scene = Scene::new();
    let said = scene
        .run(&["why", "scaledobjects.keda.sh/app"])
        .exits(2)
        .stderr();
    assert!(said.contains("comes with KEDA"), "{said}");
}
