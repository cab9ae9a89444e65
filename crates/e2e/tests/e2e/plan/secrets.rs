//! A Secret's value stays out of a plan, wherever it has been put.

use super::changes;
use crate::harness::*;

#[track_caller]
fn assert_hides(plan: &Object) {
    let fields = changes(plan).into_iter().map(|it| it["fields"].to_string());
    assert!(String::from_iter(fields).contains("<hidden>"), "{plan:?}");
    assert!(
        !plan.0.to_string().to_lowercase().contains("hush"),
        "{plan:?}"
    );
}

#[test]
fn a_variable_is_hidden_when_it_is_dropped_or_changes_case() {
    let scene = Scene::new();
    let (source, map) = (
        scene.ns.secret("outside", "p", "HUSH-HUSH"),
        scene.ns.config_map("map"),
    );
    scene.cluster.create(&source);
    let reading = |text| component("a", &[&map.holding(text)]).variables_from(&source);
    scene.declare(&[reading("${p}")]);
    scene.up(&[]).succeeds();

    for edit in [reading("${p,,}"), reading("plain"), component("a", &[&map])] {
        scene.declare(&[edit]);
        assert_hides(&scene.plan(&[], 3));
    }
}

#[test]
fn a_secret_that_is_pruned_or_left_out_is_hidden_too() {
    let scene = Scene::new();
    let declare = |name: &str| {
        let value = format!("hush-hush-{name}");
        scene.declare(&[
            component("a", &[&scene.ns.secret(name, "p", &value)]),
            component(
                "b",
                &[&scene
                    .ns
                    .config_map("map")
                    .holding(&format!("pg://{value}@h"))],
            ),
        ]);
    };
    declare("old");
    scene.up(&[]).succeeds();
    declare("new");
    assert_hides(&scene.plan(&[], 3));
    assert_hides(&scene.plan(&["--only", "b"], 3));
}
